"""What a change does to a source's stored state."""

from collections.abc import Iterator

from pz_pure.artifacts.outline import Entry
from pz_pure.codes import Code
from pz_pure.review.diff.hazard import Hazard, place
from pz_pure.review.diff.refresh import Refresh
from pz_pure.sqltext import fold

_MODES = {"cdc": "the database's log", "feed": "its record of what it has read"}


def source_hazards(old: Entry, new: Entry | None, refresh: Refresh) -> Iterator[Hazard]:
    """`old` is incremental, and `new` is what became of it."""
    was = old.get("entity")
    if new and new.get("sync") and new.name != old.name:
        yield _renamed(old, new)
    elif new:
        yield from _cursor(old, new, refresh)
    if old.get("sync") == "cdc" and not (
        new and all(old.get(k) == new.get(k) for k in ("entity", "sync", "sync.slot"))
    ):
        cause = f"the capture of {was} is left behind, and the server keeps its log for it"
        yield Hazard(Code.CURSOR_CHANGED, old.name, cause, f"run `pz cdc drop {was}` after the base's last run")


def _renamed(old: Entry, new: Entry) -> Hazard:
    key, was = new.get("entity"), old.get("entity")
    other = "expect repeats in an append"
    if new.get("sync.cursor") and fold(new.get("sync.cursor")) == fold(old.get("sync.cursor") or ""):
        other = "if that is the same data, " * (place(old) != place(new))
        other += f"copy the watermark with `pz state show {was}` and `pz state set {key}`"
    cause = f"{key} takes the place of {was} without its state, so all its rows are read again"
    return Hazard(Code.ENTITY_RENAMED, new.name, cause, f"keep the name, or {other}")


def _cursor(old: Entry, new: Entry, refresh: Refresh) -> Iterator[Hazard]:
    def cursor(entry: Entry) -> str:
        name = fold(entry.get("sync.cursor") or "")
        kind = next((kind for each, kind in (entry.contract or {}).items() if fold(each) == name), None)
        typed = f" ({kind})" if old.contract and new.contract else ""
        return f"column '{name}'{typed}" if name else _MODES.get(entry.get("sync"), "its state")

    key = new.get("entity")
    if not new.get("sync"):
        remedy = "every run will read all its rows, so make sure that no append is below it"
        yield Hazard(Code.CURSOR_CHANGED, new.name, f"it no longer resumes from {cursor(old)}", remedy)
    elif cursor(old) != cursor(new):
        by_hand = "use `pz state clear` and `pz state set`, or " * bool(new.get("sync.cursor"))
        remedy = f"the stored state of {key} no longer applies, so {by_hand}{refresh(new.name)}"
        yield Hazard(Code.CURSOR_CHANGED, new.name, f"it resumes from {cursor(new)} instead of {cursor(old)}", remedy)
    elif place(old) != place(new):
        cause = f"it reads {place(new)}, but resumes from where it was in {place(old)}"
        yield Hazard(Code.CURSOR_CHANGED, new.name, cause, f"unless that is the same data, {refresh(new.name)}")
