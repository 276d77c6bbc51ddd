"""Cursor values. They are kept as exact text and compared by value."""

import re
from decimal import ROUND_FLOOR, Decimal
from typing import Literal, NamedTuple

from pz_pure.columns.types import INTEGERS, MOMENTS, DataType

CURSOR_TYPES = ("int", "bigint", "decimal", "date", "timestamp")
_NUMBER = re.compile(r"\+?(-?)0*([0-9]{1,39}(?:\.[0-9]{1,38})?)")
_TIME = re.compile(
    r"([0-9]{4})-(0[1-9]|1[0-2])-([0-3][0-9])"
    r"(?:[T ]((?:[01][0-9]|2[0-3]):[0-5][0-9])(:[0-5][0-9])?(?:\.([0-9]{1,9}))?(?:Z|\+00(?::00)?)?)?"
)
_MIDNIGHT, _LAST_MOMENT = "T00:00:00.000000", "T23:59:59.999999"


class Mark(NamedTuple):
    """Digits, `YYYY-MM-DD`, or `YYYY-MM-DDTHH:MM:SS.ffffff` in UTC, with three more digits if they are not zero."""

    kind: Literal["number", "date", "timestamp"]
    text: str

    @property
    def is_time(self) -> bool:
        return self.kind != "number"

    @property
    def value(self) -> Decimal:
        """For comparing two numbers, or two times."""
        return Decimal(
            re.sub(r"[-T:]", "", self.text) + "000000" * (self.kind == "date") if self.is_time else self.text
        )

    @property
    def sql(self) -> str:
        if self.kind == "number":
            return f"({self.text})" if "." in self.text else f"({self.text})::HUGEINT"
        kind = "DATE" if self.kind == "date" else "TIMESTAMP_NS" if len(self.text) > 26 else "TIMESTAMP"
        return f"{kind} '{self.text}'"

    @property
    def shown(self) -> str:
        """For people: a time ends in Z, and has a fraction only if it is not zero."""
        return self.text.removesuffix(".000000") + "Z" * (self.kind == "timestamp")

    def floored(self, cursor_type: str) -> "Mark":
        """The greatest value of the cursor's type that is not above this one."""
        if cursor_type == "date":
            return Mark("date", self.text[:10])
        if cursor_type == "timestamp":
            return Mark("timestamp", self.text + _MIDNIGHT * (self.kind == "date"))
        return self if cursor_type == "decimal" else Mark("number", f"{self.value.to_integral_value(ROUND_FLOOR):f}")


def parse_mark(text: str) -> Mark | None:
    if number := _NUMBER.fullmatch(text):
        return Mark("number", number[1] + number[2])
    if (time := _TIME.fullmatch(text)) is None:
        return None
    year, month, day = map(int, time.groups()[:3])
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not (year and 1 <= day <= (28 + leap if month == 2 else 30 + (month + month // 8) % 2)):
        return None
    if time[4] is None:
        return Mark("date", text)
    fraction = (time[6] or "").ljust(9, "0").removesuffix("000")
    return Mark("timestamp", f"{text[:10]}T{time[4]}{time[5] or ':00'}.{fraction}")


def range_ends(ends: tuple[str, str]) -> tuple[Mark | None, Mark | None]:
    """Of `--from` and `--to`. A bare date stands for its whole day."""
    first, last = map(parse_mark, ends)
    return first, Mark("timestamp", last.text + _LAST_MOMENT) if last and last.kind == "date" else last


def mark_of(text: str, cursor_type: str) -> Mark | None:
    """The canonical form, if the text is exactly a value of the type."""
    mark = parse_mark(text)
    if mark is None or mark.is_time != is_time(cursor_type):
        return None
    return floored if (floored := mark.floored(cursor_type)).value == mark.value else None


def is_time(cursor_type: str) -> bool:
    return cursor_type in ("date", "timestamp")


def cursor_type_of(column: DataType) -> str | None:
    """The type as state names it. None if a column of this type cannot be a cursor."""
    if column.name in MOMENTS:
        return "date" if column.name == "DATE" else "timestamp"
    if column.name == "DECIMAL":
        return "decimal"
    return ("int" if column.name == "INTEGER" else "bigint") if column.name in INTEGERS else None
