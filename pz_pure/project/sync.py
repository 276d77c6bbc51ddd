"""A read's `sync:` block. A YAML window becomes the same bounds that `watermark()` would declare."""

import re
from collections.abc import Sequence

from pz_pure.codes import Code
from pz_pure.columns.types import Column, header_key
from pz_pure.document import Entries
from pz_pure.options import Option, Options, read_options
from pz_pure.problems import Place, Problem, Refusal, suggest
from pz_pure.project.model import NOW, WATERMARK, Bound, Capture, Feed, Incremental
from pz_pure.state.marks import cursor_type_of, is_time, mark_of
from pz_pure.units import duration_ms

SYNC = (
    Option(
        "mode",
        "text",
        "incremental, files, cdc, or auto, which reads everything",
        required=True,
        choices=("incremental", "files", "cdc", "auto"),
    ),
    Option("cursor", "text", "incremental: the column that grows, an integer, decimal, date or timestamp"),
    Option("lookback", "text", "incremental: a margin below the watermark to read again; a duration or a number"),
    Option("max_window", "text", "incremental: the most that one run covers; a duration or a number"),
    Option("initial", "text", "incremental: the first window starts just above this"),
    Option("until", "text", "incremental: the last value to read, or `now`"),
    Option("slot", "text", "cdc on PostgreSQL: the replication slot; unset, pz_<connection>_<entity>"),
)
_DAY_MS = 86_400_000


def read_sync(
    doc: Entries, contract: Sequence[Column] | None, found: list[Problem]
) -> Incremental | Feed | Capture | None:
    before = len(found)
    options = read_options(doc, SYNC, "sync", Code.BAD_WRITE_OPTION, found)
    if len(found) > before:
        return None
    mode = options.text("mode")
    try:
        for key in sorted(options.values.keys() - {"mode"}):
            if (home := "cdc" if key == "slot" else "incremental") != mode:
                message = f"'{key}' belongs to sync mode {home}"
                raise Refusal(Code.BAD_WRITE_OPTION, message, options.at(key), "remove it, or change the mode")
        if mode == "incremental":
            return _incremental(options, contract)
        if (slot := options.text("slot")) is not None and not re.fullmatch("[a-z0-9_]{1,63}", slot):
            hint = "use at most 63 lower-case letters, digits and underscores"
            raise Refusal(Code.BAD_WRITE_OPTION, "'slot' is not a slot's name", options.at("slot"), hint)
    except Refusal as refusal:
        found.append(refusal.problem)
        return None
    return Capture(slot, doc.at) if mode == "cdc" else Feed(doc.at) if mode == "files" else None


def declared_cursor(cursor: str, contract: Sequence[Column], code: Code, at: Place) -> tuple[str, str]:
    """The cursor's name as the contract spells it, and its type. Raises Refusal."""
    column = next((column for column in contract if header_key(column.name) == header_key(cursor)), None)
    if column is None:
        hint = suggest(cursor, (column.name for column in contract), "add it to `columns`")
        raise Refusal(code, f"the cursor '{cursor}' is not in the contract", at, hint)
    if (kind := cursor_type_of(column.type)) is None:
        hint = "a cursor is an integer, a decimal, a date or a timestamp"
        raise Refusal(code, f"the cursor '{cursor}' is {column.type}", at, hint)
    return column.name, kind


def _incremental(options: Options, contract: Sequence[Column] | None) -> Incremental:
    at, kind = options.doc.at, None
    if not (cursor := options.text("cursor")):
        raise Refusal(Code.BAD_WRITE_OPTION, "an incremental read needs 'cursor'", at, "name the column that grows")
    if contract:
        cursor, kind = declared_cursor(cursor, contract, Code.BAD_CURSOR, options.at("cursor"))
    margin = f" - {_amount(options, 'lookback', kind, Code.BAD_WRITE_OPTION)}" if "lookback" in options.values else ""
    if not {"initial", "max_window", "until"} & options.values.keys():
        return Incremental(cursor, (Bound(">", WATERMARK + margin),), (), None, at)
    if not {"initial", "max_window"} <= options.values.keys():
        raise Refusal(Code.BAD_WINDOW, "a window needs both 'initial' and 'max_window'", at, "add the missing one")
    if kind is None:
        raise Refusal(Code.BAD_WINDOW, "a window needs the cursor's type", at, "declare the read's `columns`")
    initial, until = (mark_of(options.text(key) or "", kind) for key in ("initial", "until"))
    if initial is None:
        raise Refusal(
            Code.BAD_WINDOW,
            f"'initial' is not a {kind}",
            options.at("initial"),
            "write times in UTC, as 2026-08-30T11:04:00Z",
        )
    width = _amount(options, "max_window", kind, Code.BAD_WINDOW)
    ceilings, stop = [Bound("<=", f"coalesce({WATERMARK}, {initial.sql}) + {width}")], None
    if options.text("until") == "now" and is_time(kind):
        stop = f"{NOW}::DATE - 1" if kind == "date" else NOW
        ceilings.append(Bound("<=" if kind == "date" else "<", stop))
    elif until and until.value > initial.value:
        ceilings.append(Bound("<=", stop := until.sql))
    elif "until" in options.values:
        hint = f"give a value of type {kind} above 'initial'" + (", or `now`" if is_time(kind) else "")
        raise Refusal(Code.BAD_WINDOW, "'until' is not valid", options.at("until"), hint)
    floor = Bound(
        ">", f"greatest({WATERMARK}{margin}, {initial.sql})" if margin else f"coalesce({WATERMARK}, {initial.sql})"
    )
    return Incremental(cursor, (floor,), tuple(ceilings), stop, at)


def _amount(options: Options, key: str, kind: str | None, code: Code) -> str:
    text = options.text(key) or ""
    if re.fullmatch(r"[1-9][0-9]{0,30}", text) and not (kind and is_time(kind)):
        return text
    span = duration_ms(text)
    if span and (kind is None or kind == "timestamp" or (kind == "date" and span % _DAY_MS == 0)):
        return f"to_milliseconds({span})"
    wanted = {"date": "whole days, such as 7d", "timestamp": "a duration, such as 6h"}.get(kind or "", "a whole number")
    raise Refusal(code, f"'{key}' does not fit the cursor", options.at(key), f"give {wanted}, above zero")
