"""Which nodes a case's rows stand in for, and which pipelines then run."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pz_pure.cases.reading import Case, Fixture
from pz_pure.codes import Code
from pz_pure.compile.graph import reachable, topological
from pz_pure.compile.manifest import Manifest, Node, SourceLoad
from pz_pure.plan.selection import with_ancestors
from pz_pure.problems import Problem, listed, suggest
from pz_pure.project.model import Incremental, Project

_CALL = re.compile(r"""ref\(\s*(['"])(.*)\1\s*\)|source\(\s*(['"])(.*?)\3\s*,\s*(['"])(.*)\5\s*\)""")


class Wired(NamedTuple):
    case: Case
    manifest: Manifest
    given: Mapping[str, Fixture]
    """By node."""
    pipelines: tuple[str, ...]
    """Those to run, parents first and the tested one last."""


def label(node: Node) -> str:
    return node.work.key if isinstance(node.work, SourceLoad) else node.name


def _plain(written: str) -> str:
    call = _CALL.fullmatch(written)
    return written if call is None else call[2] if call[1] else f"{call[4]}.{call[6]}"


def wire(case: Case, manifest: Manifest, found: list[Problem]) -> Wired | None:
    """A pipeline that is not given is computed from what is given above it. Ephemerals must be nodes here."""
    nodes, before = manifest.nodes, len(found)
    labels = {label(nodes[name]): name for name in with_ancestors(manifest, nodes[case.pipeline].parents)}
    given: dict[str, Fixture] = {}

    def refuse(message: str, fixture: Fixture | None, hint: str) -> None:
        found.append(Problem(Code.BAD_TEST, message, fixture.at if fixture else case.at, hint))

    for written, fixture in case.given.items():
        name = labels.get(_plain(written), written)
        if name not in labels.values():
            refuse(f"{case.pipeline} does not read {written!r}", fixture, suggest(_plain(written), labels))
        elif given.setdefault(name, fixture) is not fixture:
            refuse(f"{label(nodes[name])} is given twice", fixture, "keep one of the two")
        elif fixture.watermark and not _is_incremental(nodes[name]):
            refuse(f"{label(nodes[name])} is not an incremental source", fixture, "remove `watermark`")
    if len(found) > before:
        return None

    def inputs(name: str) -> tuple[str, ...]:
        return () if name in given else nodes[name].parents

    used = reachable([case.pipeline], inputs)
    for name in given.keys() - used:
        refuse(f"{label(nodes[name])} is never read, since what reads it is given too", given[name], "remove one")
    if missing := sorted(set(_missing(manifest, case.pipeline, given))):
        hint = "add the rows under `given`, or [] for none"
        refuse(f"test {case.name!r} gives no rows for {listed(label(nodes[name]) for name in missing)}", None, hint)
    order = topological({name: inputs(name) for name in used}, lambda _: 0)
    return None if found[before:] else Wired(case, manifest, given, tuple(n for n in order if n not in given))


def _is_incremental(node: Node) -> bool:
    return isinstance(node.work, SourceLoad) and isinstance(node.work.read.sync, Incremental)


def _missing(manifest: Manifest, pipeline: str, given: Mapping[str, Fixture]) -> Iterator[str]:
    """The nearest inputs that need a source, with nothing given at or above them."""
    fed = reachable(given, manifest.children.__getitem__) | {pipeline}

    def computed(name: str) -> tuple[str, ...]:
        return manifest.nodes[name].parents if name in fed and name not in given else ()

    for name in reachable([pipeline], computed) - fed:
        if manifest.sources(with_ancestors(manifest, [name])):
            yield name


def unknown_vars(case: Case, project: Project) -> list[Problem]:
    """A misspelt one would leave the real one as it is. One with a default in `var()` need not be declared."""
    texts = (*(each.template for each in project.pipelines.values()), *project.macros.values())
    return [
        Problem(Code.BAD_TEST, f"the project has no variable {entry.key!r}", entry.at, suggest(entry.key, project.vars))
        for entry in case.vars.entries
        if entry.key not in project.vars
        and not any(re.search(rf"""var\(\s*['"]{re.escape(entry.key)}['"]""", text) for text in texts)
    ]
