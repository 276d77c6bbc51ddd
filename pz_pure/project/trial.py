"""The `--config` file of `pz connector test`."""

from collections.abc import Mapping
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Items
from pz_pure.options import Option, Options, Schema, as_map, read_options
from pz_pure.problems import Problem, Problems, in_order
from pz_pure.project.variables import expand, missing, references
from pz_pure.spec import ConnectorSpec

ENTITY = "{entity}"
TRIAL = (
    Option("connector", "text", "which one, if the package has several"),
    Option("connection", "map", "the connection's options"),
    Option("read", "map", f"each read's options, in which `{ENTITY}` is the entity's name"),
    Option("write", "map", "each write's options, likewise"),
    Option("sample", "text", "an entity that already holds rows, for a connector that only reads"),
)


class TrialConfig(NamedTuple):
    spec: ConnectorSpec
    connection: Options
    read: Entries
    write: Entries
    sample: str | None
    variables: Mapping[str, str]


def _for_entity(doc: Doc, entity: str) -> Doc:
    match doc:
        case Items():
            return doc._replace(items=tuple(_for_entity(item, entity) for item in doc.items))
        case Entries():
            return doc._replace(entries=tuple(e._replace(value=_for_entity(e.value, entity)) for e in doc.entries))
    text = doc.text.replace(ENTITY, entity)
    return doc._replace(text=text, value=text) if ENTITY in doc.text else doc


def side_options(doc: Entries, schema: Schema, entity: str, found: list[Problem]) -> Options:
    what = "the options to test with"
    return read_options(
        as_map(_for_entity(doc, entity), what, Code.BAD_YAML, found), schema, what, Code.BAD_OPTION, found
    )


def read_trial(
    doc: Doc, specs: Mapping[str, ConnectorSpec], environ: Mapping[str, str]
) -> Result[TrialConfig, Problems]:
    """`specs` are the connectors that the target offers."""
    if found := missing(doc, environ):
        return Failure(in_order(found))
    what = "the test's configuration"
    choice = TRIAL[0]._replace(choices=tuple(specs), required=len(specs) > 1)
    entries = as_map(expand(doc, environ), what, Code.BAD_YAML, found)
    top = read_options(entries, (choice, *TRIAL[1:]), what, Code.BAD_YAML, found)
    if found:
        return Failure(in_order(found))
    spec = specs[top.text("connector") or next(iter(specs))]
    connection = read_options(top.section("connection"), spec.connection, "the connection", Code.BAD_OPTION, found)
    for side, schema in (("read", spec.read), ("write", spec.write)):
        side_options(top.section(side), schema, "t", found)
    variables = {name: environ[name] for name, _ in references(doc)}
    config = TrialConfig(spec, connection, top.section("read"), top.section("write"), top.text("sample"), variables)
    return Failure(in_order(found)) if found else Success(config)
