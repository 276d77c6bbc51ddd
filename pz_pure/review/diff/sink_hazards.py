"""What a change of a sink's own rules, place or columns does to its target."""

from collections.abc import Iterator

from pz_pure.artifacts.outline import Entry
from pz_pure.codes import Code
from pz_pure.problems import listed
from pz_pure.review.diff.changes import ColumnChange
from pz_pure.review.diff.hazard import Hazard, place
from pz_pure.review.diff.refresh import Refresh
from pz_pure.sqltext import fold

_STRATEGIES = {
    "replace": "the next run deletes every row that it does not deliver again, so back up what must stay",
    "append": "each run will add to the rows that are there, so make sure that it delivers only new ones",
    "merge": "rows that leave the source will stay, and the target must hold each key only once",
}


def _shown(value: object) -> str:
    return listed(value) if isinstance(value, list) else "none" if value is None else str(value)


def _differs(old: Entry, new: Entry, option: str) -> str | None:
    before, after = old.get(option), new.get(option)
    if option in ("keys", "order_by"):
        gather = sorted if option == "keys" else list
        same = gather(map(fold, before or ())) == gather(map(fold, after or ()))
    else:
        same = before == after
    return None if same else f"`{option}` changes from {_shown(before)} to {_shown(after)}"


def sink_hazards(old: Entry | None, new: Entry, refresh: Refresh) -> Iterator[Hazard]:
    if new.get("duplicates") == "accept" and not (old and old.get("duplicates") == "accept"):
        remedy = "make sure that its readers can take that, or merge on keys"
        yield Hazard(Code.DUPLICATES_ACCEPTED, new.name, "it now accepts a row being written twice", remedy)
    if old is None:
        return
    if cause := _differs(old, new, "strategy"):
        yield Hazard(Code.STRATEGY_CHANGED, new.name, cause, _STRATEGIES[new.get("strategy")])
    else:
        yield from _merge_rules(old, new, refresh)
    moved = place(old) != place(new) and f"it writes to {place(new)} instead of {place(old)}"
    if cause := moved or _differs(old, new, "partition_by") or _differs(old, new, "format") or None:
        remedy = "what it wrote stays behind, so repoint its readers, and move the rows that are still needed"
        remedy += f", or {refresh(new.name)}" if refresh.is_incremental(new.name) else ""
        yield Hazard(Code.LOCATION_CHANGED, new.name, cause, remedy)


def _merge_rules(old: Entry, new: Entry, refresh: Refresh) -> Iterator[Hazard]:
    for option in ("keys", "order_by", "on_delete"):
        if not (cause := _differs(old, new, option)):
            continue
        remedy = {
            "keys": "give the target the new key, which its rows must not repeat",
            "order_by": "the target's rows won by the old order, and stay until their keys come again",
            "on_delete": "from now on, rows that leave the source stay in the target; tell its readers",
        }[option]
        if option == "on_delete" and new.get(option) in ("delete", "soft"):
            remedy = "the next run applies it to every target row that the pipeline does not return, so back those up"
        elif option != "on_delete" and new.get("on_delete") is None and refresh.is_incremental(new.name):
            remedy += f"; to merge the source's old rows by the new rule, {refresh(new.name)}"
        yield Hazard(Code.KEYS_CHANGED, new.name, cause, remedy)
    if old.get("duplicates") == "fail" != new.get("duplicates"):
        remedy = "restore `duplicates: fail`, or make sure that only the latest row of a key matters"
        yield Hazard(Code.CHECK_WEAKENED, new.name, "a repeated key no longer fails the write", remedy)


def column_hazards(sink: Entry, columns: tuple[ColumnChange, ...], is_table: bool) -> Iterator[Hazard]:
    """`is_table` says that the target is a table which the base has made."""
    needed = {fold(name): key for key in ("partition_by", "order_by", "keys") for name in sink.get(key) or ()}
    for column in columns:
        if column.change == "removed":
            remedy = "tell its readers; a table keeps the column, with old values or NULL"
            if option := needed.get(fold(column.name)):
                remedy = f"the write will fail, so bring it back, or take it out of `{option}`"
            yield Hazard(Code.COLUMN_CHANGED, sink.name, f"column '{column.name}' is dropped", remedy)
        elif column.change == "retyped":
            cause = f"column '{column.name}' changes from {column.before} to {column.after}"
            remedy = "cast it back, or alter the target and tell its readers"
            yield Hazard(Code.COLUMN_CHANGED, sink.name, cause, remedy)
        elif is_table and sink.get("schema_policy") == "fail_on_change":
            cause = f"column '{column.name}' is new, and the write fails until the table has it"
            yield Hazard(Code.SCHEMA_MISMATCH, sink.name, cause, "add it there, or set `schema_policy: additive`")
