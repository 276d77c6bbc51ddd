"""Which nodes a command is about: names and their flows, or a selector."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Check, Manifest, Pipeline, SourceLoad
from pz_pure.problems import Problem, Problems, listed, suggest

_ATOM = re.compile(r"(?P<up>\+?)(?:(?P<method>tag|source|changed):)?(?P<pattern>[^+]+)(?P<down>\+?)")
_GRAMMAR = "use NAME, tag:TAG, source:CONNECTION.ENTITY or changed:REF, with * as a wildcard and + before or after"


class Selection(NamedTuple):
    names: tuple[str, ...] = ()
    selector: str | None = None
    everything: bool = False
    changed: Sequence[tuple[str, Sequence[str]]] = ()
    """Each ref of a `changed:REF` in the selector, with the nodes that differ from it."""


def _terms(selector: str) -> list[list[str]]:
    return [term.split(",") for term in re.sub(r"\s*,\s*", ",", selector).split() or [""]]


def refs_in(selection: Selection) -> list[str]:
    atoms = (_ATOM.fullmatch(atom) for term in _terms(selection.selector or "") for atom in term)
    return sorted({atom["pattern"] for atom in atoms if atom and atom["method"] == "changed"})


def select(manifest: Manifest, selection: Selection, *, one_flow: bool = False) -> Result[frozenset[str], Problems]:
    """An empty selection means everything. With `one_flow`, it does so only if the project is a single flow."""
    if sum((bool(selection.names), selection.selector is not None, selection.everything)) > 1:
        message = "names, --select and --all exclude each other"
        return Failure((Problem(Code.SEVERAL_SELECTIONS, message, None, "use one of them"),))
    if selection.selector is not None:
        return _by_selector(manifest, selection.selector, dict(selection.changed))
    if unknown := [name for name in selection.names if name not in manifest.nodes]:
        flows = f"the flows are: {_flow_names(manifest)}"
        hints = (suggest(name, manifest.nodes, "name one of them, or see `pz ls`") for name in unknown)
        messages = (f"no node is named '{name}'; {flows}" for name in unknown)
        return Failure(tuple(Problem(Code.NO_MATCH, m, None, hint) for m, hint in zip(messages, hints, strict=True)))
    if selection.names:
        return Success(_flow(manifest, selection.names))
    if one_flow and not selection.everything and len(every := flows_of(manifest)) > 1:
        message = f"the project has {len(every)} flows: {_flow_names(manifest)}"
        return Failure((Problem(Code.SEVERAL_FLOWS, message, None, "run one with `pz run NAME`, or all with --all"),))
    return Success(frozenset(manifest.nodes))


def with_ancestors(manifest: Manifest, names: Iterable[str]) -> frozenset[str]:
    """Staging starts empty, so whatever runs needs all that is above it, the checks that gate a sink included."""
    return frozenset(reachable(names, lambda name: manifest.nodes[name].parents))


def checks_in(manifest: Manifest, names: frozenset[str]) -> frozenset[str]:
    """The selected checks, and the checks of the selected pipelines."""
    return frozenset(
        name
        for name, node in manifest.nodes.items()
        if isinstance(node.work, Check) and (name in names or node.work.pipeline in names)
    )


def flows_of(manifest: Manifest) -> list[frozenset[str]]:
    """The graph's connected components."""
    flows, seen = [], set[str]()
    for name in manifest.nodes:
        if name not in seen:
            flows.append(_flow(manifest, [name]))
            seen |= flows[-1]
    return flows


def _flow(manifest: Manifest, names: Iterable[str]) -> frozenset[str]:
    return frozenset(reachable(names, lambda name: (*manifest.nodes[name].parents, *manifest.children[name])))


def _flow_names(manifest: Manifest) -> str:
    """Each flow by its last pipelines."""

    def is_pipeline(name: str) -> bool:
        return isinstance(manifest.nodes[name].work, Pipeline)

    ends = (
        sorted(name for name in flow if is_pipeline(name) and not any(map(is_pipeline, manifest.children[name])))
        for flow in flows_of(manifest)
    )
    return listed(sorted(names[0] + (f" (with {listed(names[1:], 3)})" if names[1:] else "") for names in ends))


def _by_selector(
    manifest: Manifest, selector: str, changed: Mapping[str, Sequence[str]]
) -> Result[frozenset[str], Problems]:
    """It is no mistake if a change touches nothing."""
    found: list[Problem] = []
    chosen = set[str]()
    for term in _terms(selector):
        first, *others = (_atom(manifest, atom, changed, found) for atom in term)
        chosen |= first.intersection(*others)
    if not (chosen or found or changed):
        hint = "a comma keeps only what both sides match; a blank joins them"
        found.append(Problem(Code.NO_MATCH, f"selector '{selector}' matches nothing", None, hint))
    return Failure(tuple(found)) if found else Success(frozenset(chosen))


def _atom(manifest: Manifest, text: str, changed: Mapping[str, Sequence[str]], found: list[Problem]) -> set[str]:
    atom = _ATOM.fullmatch(text)
    if atom is None:
        found.append(Problem(Code.NO_MATCH, f"'{text}' is not a selector", None, _GRAMMAR))
        return set()
    if atom["method"] == "changed":
        base = manifest.nodes.keys() & changed.get(atom["pattern"], ())
    else:
        base = _labelled(manifest, atom, found)
    below = reachable(base, manifest.children.__getitem__) if atom["down"] else base
    return below.union(with_ancestors(manifest, base) if atom["up"] else ())


def _labelled(manifest: Manifest, atom: re.Match[str], found: list[Problem]) -> set[str]:
    labelled: list[tuple[str, str]] = []
    for name, node in manifest.nodes.items():
        if atom["method"] is None:
            labelled.append((name, name))
        elif atom["method"] == "tag":
            labelled += ((tag, name) for tag in node.tags)
        elif isinstance(node.work, SourceLoad):
            labelled.append((f"{node.work.connection}.{node.work.entity}", name))
    base = {name for label, name in labelled if _matches(atom["pattern"], label)}
    if not base:
        hint = suggest(atom["pattern"], (label for label, _ in labelled), f"see `pz ls`; {_GRAMMAR}")
        found.append(Problem(Code.NO_MATCH, f"selector '{atom[0]}' matches nothing", None, hint))
    return base


def _matches(pattern: str, label: str) -> bool:
    from fnmatch import fnmatchcase

    return fnmatchcase(label, re.sub(r"[\[?]", r"[\g<0>]", pattern))
