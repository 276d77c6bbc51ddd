"""Which nodes differ between two versions of a project, and how."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.artifacts.outline import Columns, Entry, Outline, Settings
from pz_pure.document import Value
from pz_pure.review.diff.sql_lines import sql_difference
from pz_pure.sqltext import fold

Change: TypeAlias = Literal["added", "removed", "changed", "downstream"]


class Version(NamedTuple):
    """Beside the outline, what is known of the nodes that a change touches."""

    outline: Outline
    columns: Mapping[str, Columns] = {}
    errors: Mapping[str, str] = {}
    """Why a node's SQL does not bind."""
    steps: Mapping[str, Settings] = {}
    """The plan's choices for sources and sinks."""
    tables: frozenset[str] = frozenset()
    """The sinks whose targets have columns of their own."""
    state: Settings | None = None
    """Where its state is kept."""


class Difference(NamedTuple):
    """None is a side on which it is absent."""

    name: str
    before: Value
    after: Value


class ColumnChange(NamedTuple):
    name: str
    change: Literal["added", "removed", "retyped"]
    before: str | None
    after: str | None


class NodeChange(NamedTuple):
    name: str
    kind: str
    change: Change
    file: str
    sql: tuple[str, ...] = ()
    options: tuple[Difference, ...] = ()
    plan: tuple[Difference, ...] = ()
    columns: tuple[ColumnChange, ...] = ()


def inputs(entry: Entry, outline: Outline) -> tuple[str, ...]:
    """The parents that rows come from, so not the checks that gate a sink."""
    return tuple(name for name in entry.parents if outline[name].kind != "check")


def readers(outline: Outline) -> Mapping[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in outline}
    for entry in outline.values():
        for parent in inputs(entry, outline):
            found[parent].append(entry.name)
    return found


def classify(base: Outline, head: Outline) -> dict[str, Change]:
    """Exactly the nodes whose ids differ: the head's in its order, then those that are gone."""
    found: dict[str, Change] = {}
    for name, new in head.items():
        if (old := base.get(name)) is None:
            found[name] = "added"
        elif old.id != new.id:
            same = old.fingerprint == new.fingerprint and inputs(old, base) == inputs(new, head)
            found[name] = "downstream" if same else "changed"
    return found | {name: "removed" for name in base if name not in head}


def differences(before: Settings, after: Settings, prefix: str = "") -> tuple[Difference, ...]:
    pairs = ((key, before.get(key), after.get(key)) for key in sorted({*before, *after}))
    # To Python, 1 is True.
    return tuple(
        Difference(prefix + key, a, b) for key, a, b in pairs if a != b or (type(a) is bool) != (type(b) is bool)
    )


def column_changes(before: Columns | None, after: Columns | None) -> tuple[ColumnChange, ...]:
    """Columns bind by name, so their order and case are no change."""
    if before is None or after is None:
        return ()
    old, new = ({fold(name): (name, kind) for name, kind in side.items()} for side in (before, after))
    found = [ColumnChange(name, "removed", kind, None) for key, (name, kind) in old.items() if key not in new]
    for key, (name, kind) in new.items():
        if key not in old:
            found.append(ColumnChange(name, "added", None, kind))
        elif kind and old[key][1] not in (None, kind):
            found.append(ColumnChange(name, "retyped", old[key][1], kind))
    return tuple(found)


def planned_for(name: str, base: Outline, head: Outline) -> list[str]:
    """The sources and sinks whose steps are shown with this node. A pipeline answers for what its sources stage."""
    near = {each for side in (base, head) if name in side for each in (name, *side[name].parents)}
    kinds = ("source_load", "sink_write")
    return sorted(each for each in near if each in base and each in head and head[each].kind in kinds)


def node_changes(base: Version, head: Version) -> tuple[NodeChange, ...]:
    return tuple(_node(name, change, base, head) for name, change in classify(base.outline, head.outline).items())


def _node(name: str, change: Change, base: Version, head: Version) -> NodeChange:
    old, new = base.outline.get(name), head.outline.get(name)
    entry = new or base.outline[name]
    node = NodeChange(name, entry.kind, change, entry.file)
    if any(side.options is None for side in (old, new) if side):
        return node
    before, after = (side.columns.get(name) if name in side.outline else {} for side in (base, head))
    planned = [] if change == "downstream" else planned_for(name, base.outline, head.outline)
    return node._replace(
        sql=sql_difference((old and old.sql) or "", (new and new.sql) or ""),
        options=differences((old and old.options) or {}, (new and new.options) or {}),
        plan=tuple(
            difference
            for each in planned
            if each in base.steps and each in head.steps
            for difference in differences(base.steps[each], head.steps[each], f"{each}." * (each != name))
        ),
        columns=column_changes(before, after),
    )
