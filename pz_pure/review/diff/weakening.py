"""Whether a project still checks all that it did. Checks are compared by what they prove, not by name."""

from collections.abc import Iterator, Sequence

from pz_pure.artifacts.outline import Entry, Outline
from pz_pure.sqltext import fold, meaning

_FORCE = {"warn": 0, "alarm": 1, "quarantine": 2, "block": 3}


def _folded(check: Entry, option: str) -> set[str]:
    value = check.get(option) or []
    return set(map(fold, [value] if isinstance(value, str) else value))


def _at_most(new: int | None, old: int | None) -> bool:
    return old is None or (new is not None and new <= old)


def _as_forceful(new: Entry, old: Entry) -> bool:
    """An alarm fails the run at the first bad row, and a quarantine does not."""
    now, was = new.get("on_fail"), old.get("on_fail")
    if now == "quarantine" and was != "warn":
        return was == now and _at_most(new.get("max_rejects"), old.get("max_rejects"))
    return _FORCE[now] >= _FORCE[was]


def _loosening(old: Entry, checks: Sequence[Entry]) -> str:
    """For a check whose rule still holds."""
    if _implied(old, [new for new in checks if new.get("on_fail") in ("quarantine", "block")]):
        return (
            "now quarantines more rows" if old.get("max_rejects") is not None else "now quarantines instead of failing"
        )
    lost = {"block": "no longer blocks the sinks below", "quarantine": "no longer keeps its rows from the sinks below"}
    return lost.get(old.get("on_fail"), "now only warns")


def _reads(base: Outline, head: Outline) -> Iterator[tuple[str, str]]:
    """A read checks its rows too."""
    for name, new in head.items():
        if new.get("on_error") and new.get("max_rejects") and name in base and base[name].options is not None:
            if (most := base[name].get("max_rejects")) is None:
                yield name, "of its rows now quarantines instead of failing"
            elif new.get("max_rejects") > most:
                yield name, "of its rows now quarantines more of them"


def _implied(old: Entry, checks: Sequence[Entry]) -> bool:
    """Whether data that passes all the checks passes the old one."""
    alike = [new for new in checks if new.get("type") == old.get("type")]
    beside = [new for new in alike if _folded(new, "column") == _folded(old, "column")]
    match old.get("type"):
        case "not_null":
            return _folded(old, "columns") <= {name for new in alike for name in _folded(new, "columns")}
        case "unique":
            return any(_folded(new, "columns") <= _folded(old, "columns") for new in alike)
        case "row_count":
            least = max((new.get("minimum") or 0 for new in alike), default=0)
            most = min((new.get("maximum") for new in alike if new.get("maximum") is not None), default=None)
            return least >= (old.get("minimum") or 0) and _at_most(most, old.get("maximum"))
        case "freshness":
            return any(_at_most(new.get("max_age_ms"), old.get("max_age_ms")) for new in beside)
        case "accepted_values":
            return any(set(new.get("values") or ()) <= set(old.get("values") or ()) for new in beside)
    return any(meaning(new.sql or "") == meaning(old.sql or "") for new in alike)


def weakened(base: Outline, head: Outline) -> Iterator[tuple[str, str]]:
    """Each check of the base that no longer holds as it did, with what became of it."""
    yield from _reads(base, head)
    checks: dict[str, list[Entry]] = {}
    for entry in (entry for entry in head.values() if entry.kind == "check"):
        # A pipeline that is new may be an old one under another name.
        for home in (entry.parents[0], *([""] if entry.parents[0] not in base else [])):
            checks.setdefault(home, []).append(entry)
    ungated: dict[str, list[str]] = {}
    gates: dict[str, set[str]] = {}
    for sink in (entry for entry in base.values() if entry.kind == "sink_write" and entry.name in head):
        if sink.parents != (parents := head[sink.name].parents) and (lost := {*sink.parents}.difference(parents)):
            gates[sink.name] = set(parents)
            for parent in lost:
                ungated.setdefault(parent, []).append(sink.name)
    for old in (entry for entry in base.values() if entry.kind == "check"):
        pipeline, sinks = old.parents[0], ungated.get(old.name, [])
        if pipeline not in head and not sinks:
            continue
        now = checks.get(pipeline if pipeline in head else "", [])
        forceful = [new for new in now if _as_forceful(new, old)]
        if not _implied(old, now):
            rewritten = "was rewritten, and may pass more" if old.sql else "now passes more"
            yield old.name, rewritten if old.name in head else "was removed"
        elif not _implied(old, forceful):
            yield old.name, _loosening(old, now)
        else:
            for name in sinks:
                # The same rule on some other pipeline says nothing of these rows.
                near = (*now, *checks.get(head[name].get("pipeline"), ()))
                if not _implied(old, [new for new in near if new.name in gates[name]]):
                    yield old.name, f"no longer gates {name}"
