"""Which of an incremental source's given rows a run would deliver, from the watermark that a case names."""

from collections.abc import Sequence

from pz_pure.cases.reading import mistake
from pz_pure.columns.types import Column
from pz_pure.document import Scalar, is_null
from pz_pure.sqltext import fold
from pz_pure.state.entries import Watermark
from pz_pure.state.marks import cursor_type_of, is_time, parse_mark
from pz_pure.state.slices import Slice, tests_of


def stored_watermark(written: Scalar, cursor: str, columns: Sequence[Column]) -> tuple[str, Watermark | None]:
    """The cursor's type, and the state that the case stands for. Raises Refusal."""
    kind = next((cursor_type_of(column.type) for column in columns if fold(column.name) == fold(cursor)), None)
    if kind is None:
        message = f"the rows have no numbers, dates or times in the cursor '{cursor}'"
        raise mistake(message, written.at, "give it values, or a type under `columns`")
    if is_null(written):
        return kind, None
    mark = parse_mark(written.text)
    if mark is None or mark.is_time != is_time(kind) or mark.floored(kind).value != mark.value:
        hint = "write a number, a date, or a time in UTC such as 2026-03-01T10:00:00, to suit the cursor"
        raise mistake(f"{written.text!r} is not a value of the {kind} cursor '{cursor}'", written.at, hint)
    return kind, Watermark(cursor, kind, mark.floored(kind), "")


def not_delivered(piece: Slice, cursor_type: str) -> str:
    """A test on a row. One that ties with the watermark counts as delivered by the run that stored it."""
    tied = tests_of(piece, cursor_type).tied if piece.rereads_ties else "false"
    return f"NOT coalesce({piece.bounds.sql(is_time(cursor_type))}, false) OR {tied}"
