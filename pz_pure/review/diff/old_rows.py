"""Sinks that a change reaches only with new rows. A source that is incremental and has a sink in the base is taken to
have advanced."""

from collections.abc import Iterator, Mapping

from pz_pure.artifacts.outline import Entry, Outline
from pz_pure.codes import Code
from pz_pure.review.diff.above import above, named
from pz_pure.review.diff.changes import NodeChange, column_changes, differences, inputs
from pz_pure.review.diff.hazard import Hazard, place
from pz_pure.review.diff.refresh import Refresh
from pz_pure.review.diff.renames import words

_NOT_LOGIC = (
    "sync",
    "connection.",
    "entity",
    "partition",
    "publication",
    "capture_instance",
    "on_error",
    "max_rejects",
)
"""Options that start with these change how rows are fetched, and not what they are."""
_PLACE = ("location", "path", "connector")
"""An incremental source that moves has a hazard of its own."""


def old_rows(
    old: Outline, new: Outline, changes: Mapping[str, NodeChange], former: Mapping[str, str], refresh: Refresh
) -> Iterator[Hazard]:
    pairs = ((name, former.get(name, name)) for name in sorted(new) if new[name].get("sync"))
    sources = {name: was for name, was in pairs if was in old and old[was].get("sync")}
    if not (sources and changes):
        return
    fed, fed_before = above(new, [*sources]), above(old, [*sources.values()])
    advanced = 0
    for name in (name for name, entry in old.items() if entry.kind == "sink_write"):
        advanced |= fed_before[name]
    # A renamed source starts again, and change capture takes a snapshot for a new sink by itself.
    resumes = sum(1 << at for at, name in enumerate(sources) if name in old and new[name].get("sync") != "cdc")
    keys, edited = [new[name].get("entity") for name in sources], _edited(old, new, changes, former)
    edits = above(new, edited)
    for sink in (new[name] for name in changes if name in new and new[name].kind == "sink_write"):
        was = old.get(former.get(sink.name, sink.name))
        had = fed_before[was.name] if was and (was.name == sink.name or place(was) == place(sink)) else 0
        if fed[sink.name] & had and edits[sink.name]:
            cause = f"{named(edits[sink.name], edited)} changed, but only new rows pass through"
            yield Hazard(
                Code.NEEDS_REFRESH, sink.name, f"{cause}, so old rows keep the old logic", _redo(sink, refresh)
            )
        if late := fed[sink.name] & advanced & resumes & ~had:
            cause = f"{named(late, keys)} has already advanced, so this sink gets only rows from now on"
            repeats = had and sink.get("strategy") == "append"
            remedy = _redo(sink, refresh) if repeats else f"to fill it, {refresh(sink.name)}"
            yield Hazard(Code.LATE_SINK, sink.name, cause, remedy)


def _redo(sink: Entry, refresh: Refresh) -> str:
    if sink.get("strategy") == "append":
        return f"only if the source still holds every row, empty the target and {refresh(sink.name)}"
    stay = "; rows that the pipeline no longer returns will stay" * (sink.get("on_delete") in (None, "ignore"))
    return f"to bring them in line, {refresh(sink.name)}{stay}"


def _edited(old: Outline, new: Outline, changes: Mapping[str, NodeChange], former: Mapping[str, str]) -> list[str]:
    """The nodes that make other rows of the same input. A name is no logic."""
    tables = {name.lower(): was.lower() for name, was in former.items()}
    nodes = [node for node in changes.values() if node.name in new]
    reshaped = {parent for node in nodes if node.columns for parent in inputs(new[node.name], new)}

    def is_edited(entry: Entry) -> bool:
        if (was := old.get(former.get(entry.name, entry.name))) is None:
            return entry.kind == "pipeline"
        if entry.kind == "pipeline":
            return words(was, {}) != words(entry, tables)
        if entry.kind == "sink_write":
            pipeline = former.get(entry.get("pipeline"), entry.get("pipeline"))
            return pipeline in old and pipeline != was.get("pipeline")
        skipped = _NOT_LOGIC + _PLACE * bool(entry.get("sync"))
        options = differences(was.options or {}, entry.options or {})
        columns = column_changes(was.contract, entry.contract)
        return any(not each.name.startswith(skipped) for each in options) or any(
            each.change != "added" or entry.name in reshaped for each in columns
        )

    return sorted(n.name for n in nodes if n.change != "downstream" and n.kind != "check" and is_edited(new[n.name]))
