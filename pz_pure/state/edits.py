"""Changes that a person makes to a watermark."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems, suggest
from pz_pure.sqltext import fold
from pz_pure.state.entries import Change, Payload, Watermark, watermark_of
from pz_pure.state.marks import CURSOR_TYPES, is_time, mark_of

_FORMS = {"date": "2026-08-30", "timestamp": "2026-08-30T11:04:00Z", "decimal": "12.50"}


class Edit(NamedTuple):
    action: str
    key: str
    stored: Payload | None
    new: Watermark | None
    target: str | None = None

    @property
    def old(self) -> Watermark | None:
        return watermark_of(self.stored) if self.stored else None

    @property
    def change(self) -> Change:
        return Change("watermarks", self.key, self.stored, self.new and self.new.payload)

    @property
    def effect(self) -> str:
        before, after = self.old and self.old.mark, self.new and self.new.mark
        if after is None:
            return "the next run re-reads every row"
        if before is None or after.value > before.value:
            return f"rows below {after.shown} that were not loaded yet will be skipped for good"
        return f"the next run re-reads rows from {after.shown} on; an append gets them a second time"

    def audit_line(self, at: str, reason: str | None) -> str:
        old, subject = self.old, self.new or self.old
        fields = {
            "ts": at,
            "action": self.action,
            "key": self.key,
            "cursor": subject and subject.cursor,
            "type": subject and subject.type,
            "from": old and old.mark and old.mark.text,
            "fromRunId": old and old.run_id,
            "to": self.new and self.new.mark and self.new.mark.text,
            "target": self.target,
            "reason": reason,
        }
        return json.dumps({key: value for key, value in fields.items() if value is not None}, separators=(",", ":"))


def _refuse(code: Code, message: str, hint: str) -> Result[Edit, Problems]:
    return Failure((Problem(code, message, None, hint),))


def no_such_key(
    key: str,
    known: Mapping[str, Payload],
    otherwise: str = "see `pz state show`; `pz run --full-refresh` starts a drop folder over",
) -> Problem:
    return Problem(Code.NO_WATERMARK, f"no watermark is stored for '{key}'", None, suggest(key, known, otherwise))


def clear(key: str, stored: Mapping[str, Payload]) -> Result[Edit, Problems]:
    return Success(Edit("clear", key, stored[key], None)) if key in stored else Failure((no_such_key(key, stored),))


def set_value(
    key: str, stored: Mapping[str, Payload], value: str, cursor: str | None, kind: str | None
) -> Result[Edit, Problems]:
    if key in stored:
        old = watermark_of(stored[key])
        if fold(cursor or old.cursor) != fold(old.cursor) or (kind or old.type) != old.type:
            message = f"the watermark of {key} is on {old.cursor} ({old.type})"
            return _refuse(Code.STATE_ARGUMENTS, message, "leave out --cursor and --type, or clear it first")
        cursor, kind = old.cursor, old.type
    if not cursor or not kind or "." not in key:
        return Failure((no_such_key(key, stored, "to create one, give CONNECTION.ENTITY, --cursor and --type"),))
    if kind not in CURSOR_TYPES:
        return _refuse(Code.BAD_STATE_VALUE, f"'{kind}' is not a cursor type", suggest(kind, CURSOR_TYPES))
    if (mark := mark_of(value, kind)) is None:
        hint = f"write it like {_FORMS.get(kind, '42')}" + (", in UTC" if is_time(kind) else "")
        return _refuse(Code.BAD_STATE_VALUE, f"'{value}' is not a {kind}", hint)
    return Success(Edit("set", key, stored.get(key), Watermark(cursor, kind, mark, "manual"), "value"))


def rollback(
    key: str, stored: Mapping[str, Payload], run_id: str, recorded: Watermark | None
) -> Result[Edit, Problems]:
    """`recorded` is the watermark that the run's read arrived at."""
    if key not in stored:
        return Failure((no_such_key(key, stored),))
    old = watermark_of(stored[key])
    if (
        not recorded
        or not recorded.mark
        or fold(recorded.cursor) != fold(old.cursor)
        or is_time(recorded.type) != is_time(old.type)
    ):
        message = f"run {run_id} recorded no value of {old.cursor} for {key}"
        return _refuse(Code.NO_RECORDED_VALUE, message, f"pick a run from `pz state show {key}`")
    if old.mark is None or recorded.mark.value > old.mark.value:
        message = f"run {run_id} recorded {recorded.mark.shown}, which is ahead of the watermark"
        return _refuse(Code.BAD_STATE_VALUE, message, "a rollback only goes back; `pz state set` can go forward")
    # The rows that tied then may not all have been delivered, so the sets are left unknown.
    new = Watermark(old.cursor, recorded.type, recorded.mark, "manual")
    return Success(Edit("rollback", key, stored[key], new, f"run:{run_id}"))
