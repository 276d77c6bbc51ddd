"""Sets up a trial for the connectors' conformance suite."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from pz_connectors.abi import Plugin
from pz_connectors.conformance import Trial
from pz_pure.codes import Code
from pz_pure.document import Entries, Entry, Value, doc_of
from pz_pure.options import Options, Schema, read_options
from pz_pure.problems import Place, Problem
from pz_shell.execute.lone import lone_job

Settings = Mapping[str, Value]


def trial(
    plugin: Plugin,
    directory: Path,
    connection: Settings,
    *,
    native: bool,
    read: Callable[[str], Settings] = lambda _: {},
    write: Callable[[str], Settings] = lambda _: {},
    witness: Callable[[str], Sequence[object]] | None = None,
    prefix: str = "",
    sample: str | None = None,
) -> Trial:
    """The target must hold no entity that starts with `prefix`. `read` and `write` give an entity's options."""
    spec = plugin.spec
    return Trial(
        spec,
        plugin.connect(_checked(connection, spec.connection), directory),
        native,
        partial(lone_job, directory),
        lambda entity: _checked(read(entity), spec.read),
        lambda entity: _checked(write(entity), spec.write),
        witness,
        prefix,
        sample,
    )


def _checked(settings: Settings, schema: Schema) -> Options:
    at, found = Place("the trial"), list[Problem]()
    doc = Entries(at, tuple(Entry(at, key, doc_of(value, at)) for key, value in settings.items()))
    options = read_options(doc, schema, "the options", Code.BAD_OPTION, found)
    if found:
        raise ValueError("\n".join(map(str, found)))
    return options
