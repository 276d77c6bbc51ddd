"""What a change may do to data that has already been delivered. No state is read: a source of the base that is
incremental and has a sink is taken to have advanced."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pz_pure.artifacts.outline import Entry, Outline
from pz_pure.codes import Code
from pz_pure.compile.graph import reachable
from pz_pure.problems import listed
from pz_pure.review.diff.changes import NodeChange, Version, inputs
from pz_pure.review.diff.weakening import weakened
from pz_pure.sqltext import fold

_REFRESH = "run once with --full-refresh"
_NOT_LOGIC = ("sync", "connection.", "materialization", "partition", "publication", "capture_instance")
"""Options that start with these change how rows are fetched or held, and not what they are."""


class Hazard(NamedTuple):
    code: Code
    node: str
    cause: str
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.remedy}"


def hazards(base: Version, head: Version, nodes: tuple[NodeChange, ...]) -> tuple[Hazard, ...]:
    old, new, changes = base.outline, head.outline, {node.name: node for node in nodes}
    found = [*_renamed_sources(old, new), *_renamed_sinks(old, new), *_incremental(old, new, changes)]
    for name, what in weakened(old, new):
        found.append(
            Hazard(
                Code.CHECK_WEAKENED,
                name,
                f"the check {what}",
                "restore it, or make sure that the rows it stopped may be written",
            )
        )
    for name, error in head.errors.items():
        if name not in base.errors:
            found.append(
                Hazard(Code.BAD_SQL, name, f"its SQL does not bind: {error}", "mend it, or the pipeline above")
            )
    for name, entry in new.items():
        if entry.kind == "sink_write":
            found += _sink(old.get(name), entry, changes.get(name))
        elif entry.kind == "source_load" and name in old:
            found += _cursor(old[name], entry)
    return tuple(sorted(set(found)))


def _shown(value: object) -> str:
    return listed(value) if isinstance(value, list) else "none" if value is None else str(value)


def _place(entry: Entry) -> str:
    return f"{entry.get('connector')}:{entry.get('location') or entry.get('entity')}"


def _sink(old: Entry | None, new: Entry, change: NodeChange | None) -> Iterator[Hazard]:
    if new.get("duplicates") == "accept" and not (old and old.get("duplicates") == "accept"):
        remedy = "make sure that its readers can take that, or merge on keys"
        yield Hazard(Code.DUPLICATES_ACCEPTED, new.name, "it now accepts a row being written twice", remedy)
    if old is None:
        return

    def differs(option: str) -> str | None:
        before, after = old.get(option), new.get(option)
        same = {*map(fold, before or ())} == {*map(fold, after or ())} if option == "keys" else before == after
        return None if same else f"`{option}` changes from {_shown(before)} to {_shown(after)}"

    if cause := differs("strategy"):
        effects = {
            "replace": "the next run deletes every row that it does not deliver again, so back up what must stay",
            "append": "each run will add to the rows that are there, so make sure that it delivers only new ones",
            "merge": "rows that leave the source will stay, and the target must hold each key only once",
        }
        yield Hazard(Code.STRATEGY_CHANGED, new.name, cause, effects[new.get("strategy")])
    else:
        for cause in filter(None, map(differs, ("keys", "order_by", "on_delete"))):
            remedy = f"the target's rows were merged by the old rule, so empty it, mend its key and {_REFRESH}"
            yield Hazard(Code.KEYS_CHANGED, new.name, cause, remedy)
    moved = _place(old) != _place(new) and f"it writes to {_place(new)} instead of {_place(old)}"
    if cause := moved or differs("partition_by") or differs("format") or None:
        yield _moved(new.name, cause)
    for column in change.columns if change else ():
        if column.change == "removed":
            remedy = "tell its readers; a table keeps the column, with old values or NULL"
            yield Hazard(Code.COLUMN_CHANGED, new.name, f"column '{column.name}' is dropped", remedy)
        elif column.change == "retyped":
            cause = f"column '{column.name}' changes from {column.before} to {column.after}"
            yield Hazard(Code.COLUMN_CHANGED, new.name, cause, "cast it back, or alter the target and tell its readers")


def _moved(name: str, cause: str) -> Hazard:
    remedy = (
        f"what it wrote stays behind, so move or remove that, repoint its readers, and if rows are missing {_REFRESH}"
    )
    return Hazard(Code.LOCATION_CHANGED, name, cause, remedy)


def _only_in(side: Outline, other: Outline, kind: str) -> list[Entry]:
    return [entry for name, entry in side.items() if entry.kind == kind and name not in other]


def _renamed_sinks(old: Outline, new: Outline) -> Iterator[Hazard]:
    """A sink that goes and one that comes, below the same pipeline or at the same place, are the same sink."""
    gone = _only_in(old, new, "sink_write")
    by_place, by_pipeline = {_place(each): each for each in gone}, {each.get("pipeline"): each for each in gone}
    for entry in _only_in(new, old, "sink_write"):
        if before := by_place.get(_place(entry)) or by_pipeline.get(entry.get("pipeline")):
            yield from _sink(before, entry, None)


def _cursor(old: Entry, new: Entry) -> Iterator[Hazard]:
    def cursor(entry: Entry) -> str:
        name = fold(entry.get("sync.cursor") or "")
        kind = next((kind for each, kind in (entry.contract or {}).items() if fold(each) == name), None)
        typed = f" ({kind})" if old.contract and new.contract else ""
        return f"column '{name}'{typed}" if name else f"sync mode {entry.get('sync')}"

    key = new.get("entity")
    if not old.get("sync"):
        return
    if not new.get("sync"):
        remedy = "every run will read all its rows, so make sure that no append is below it"
        yield Hazard(Code.CURSOR_CHANGED, new.name, f"it no longer resumes from {cursor(old)}", remedy)
    elif cursor(old) != cursor(new):
        remedy = (
            f"the stored state of {key} no longer applies, so {_REFRESH}, or use `pz state clear` and `pz state set`"
        )
        yield Hazard(Code.CURSOR_CHANGED, new.name, f"it resumes from {cursor(new)} instead of {cursor(old)}", remedy)
    elif _place(old) != _place(new):
        cause = f"it reads {_place(new)}, but resumes from where it was in {_place(old)}"
        yield Hazard(Code.CURSOR_CHANGED, new.name, cause, f"unless that is the same data, {_REFRESH}")


def _readers(outline: Outline) -> Mapping[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in outline}
    for entry in outline.values():
        for parent in inputs(entry, outline):
            found[parent].append(entry.name)
    return found


def _renamed_sources(old: Outline, new: Outline) -> Iterator[Hazard]:
    if not (gone := [entry for entry in _only_in(old, new, "source_load") if entry.get("sync")]):
        return
    old_readers, new_readers = _readers(old), _readers(new)
    by_place = {_place(entry): entry for entry in gone}
    by_reader = {reader: entry for entry in gone for reader in old_readers[entry.name]}
    for entry in (entry for entry in _only_in(new, old, "source_load") if entry.get("sync")):
        alike = [by_place.get(_place(entry)), *map(by_reader.get, new_readers[entry.name])]
        if before := next(filter(None, alike), None):
            key, was = entry.get("entity"), before.get("entity")
            carry = f"copy the watermark with `pz state show {was}` and `pz state set {key}`"
            other = f"drop the old slot with `pz cdc drop {was}`" if before.get("sync") == "cdc" else "expect repeats"
            remedy = f"keep the name, or {carry if entry.get('sync.cursor') else other}"
            cause = f"{key} takes the place of {was} without its state, so all its rows are read again"
            yield Hazard(Code.ENTITY_RENAMED, entry.name, cause, remedy)


def _incremental(old: Outline, new: Outline, changes: Mapping[str, NodeChange]) -> Iterator[Hazard]:
    sources = [name for name, entry in new.items() if entry.get("sync") and name in old and old[name].get("sync")]
    if not (sources and changes):
        return
    old_readers, new_readers = _readers(old), _readers(new)

    def sinks_below(name: str, outline: Outline, readers: Mapping[str, list[str]]) -> set[str]:
        return {each for each in reachable([name], readers.__getitem__) if outline[each].kind == "sink_write"}

    def is_logic(node: NodeChange) -> bool:
        if node.kind == "sink_write":
            return any(option.name == "pipeline" for option in node.options)
        options = (option for option in node.options if not option.name.startswith(_NOT_LOGIC))
        return bool(node.sql or node.columns or any(options))

    edited = {name for name, node in changes.items() if node.change == "changed" and is_logic(node)}
    for source in sources:
        fed, key = sinks_below(source, old, old_readers), new[source].get("entity")
        places = {_place(old[name]) for name in fed}
        for name in sinks_below(source, new, new_readers).intersection(changes) if fed else ():
            appends = "empty the target and " * (new[name].get("strategy") == "append")
            if name in fed or _place(new[name]) in places:
                if above := sorted(edited & reachable([name], lambda each: inputs(new[each], new))):
                    cause = (
                        f"{listed(above, 5)} changed, but only new rows pass through, so old rows keep the old logic"
                    )
                    yield Hazard(Code.NEEDS_REFRESH, name, cause, f"to bring them in line, {appends}{_REFRESH}")
            elif new[source].get("sync") != "cdc":  # Change capture takes a snapshot for a new sink by itself.
                remedy = f"{_REFRESH} to fill it, which also repeats the rows of any other append below {key}"
                cause = f"{key} has already advanced, so this sink gets only rows from now on"
                yield Hazard(Code.LATE_SINK, name, cause, remedy)
