"""From the shapes in a column to the types it may have, and to the way its numbers and dates are written."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pz_pure.columns.shapes import Shape, shape_of
from pz_pure.columns.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    INTEGERS,
    JSON,
    MOMENTS,
    NUMBERS,
    TIMESTAMP,
    TIMESTAMPTZ,
    UNKNOWN,
    VARCHAR,
    Column,
    DataType,
    decimal,
    list_of,
)
from pz_pure.limits import NESTING

_POINTS = Shape.POINT | Shape.COMMA_GROUPS
_COMMAS = Shape.COMMA | Shape.DOT_GROUPS
_FRACTIONS = Shape.POINT | Shape.COMMA | Shape.DOT_THREE | Shape.COMMA_THREE
_NUMERIC = Shape.WHOLE | _FRACTIONS | _POINTS | _COMMAS | Shape.BLANK_GROUPS | Shape.NOT_FINITE
_NAIVE = Shape.DAY | Shape.MOMENT | Shape.DAY_FIRST | Shape.MONTH_FIRST | Shape.EITHER_FIRST | Shape.SPELLED
_WIDEST_STRUCT = 200
_DIGITS = {"%Y": r"(?:19|20)\d\d", "%m": r"(?:0\d|1[0-2])", "%d": r"[0-3]\d"} | dict.fromkeys(
    ("%H", "%M", "%S"), r"\d\d"
)


class Habits(NamedTuple):
    """What is known of a file before its values are looked at."""

    decimal_separator: str | None = None
    date_format: str | None = None
    point_by_default: bool = True
    """Whether 1.234, with nothing else to go by, is a fraction."""


class Style(NamedTuple):
    """How one file writes one column. Values that need a choice which was left as None do not convert."""

    decimal_separator: str | None = "."
    date_format: str | None = None
    day_first: bool | None = None


def _within(shapes: Shape, family: Shape) -> bool:
    return shapes | family == family


def is_text(shapes: Shape) -> bool:
    """Whether the column is text, whatever more rows may hold."""
    return not any(
        _within(shapes, family)
        for family in (_NUMERIC, _NAIVE | Shape.NOT_FINITE, Shape.ZONED | Shape.NOT_FINITE, Shape.BOOLEAN)
    )


def candidates(shapes: Shape, scale: int, habits: Habits, *, numbers: bool = True) -> tuple[DataType, ...]:
    """The types to try, narrowest first. `scale` is the longest fraction. The last one always fits.

    Without `numbers`, the values are known to be strings, so only dates and times are recognised.
    """
    types: list[DataType] = []
    if shapes & (_NAIVE | Shape.ZONED):
        shapes &= ~Shape.NOT_FINITE  # Times have an infinity too.
    if not shapes:
        pass
    elif shapes == Shape.ZONED:
        types = [TIMESTAMPTZ, DataType("TIMESTAMPTZ_NS")]
    elif _within(shapes, _NAIVE) or (habits.date_format and not _within(shapes, _NUMERIC | Shape.BOOLEAN)):
        types = [*([] if Shape.MOMENT in shapes else [DATE]), TIMESTAMP, DataType("TIMESTAMP_NS")]
    elif not numbers:
        pass
    elif shapes == Shape.BOOLEAN:
        types = [BOOLEAN]
    elif shapes == Shape.WHOLE:
        types = [BIGINT, decimal(38, 0)]
    elif _within(shapes, _NUMERIC) and (shapes & _FRACTIONS or _within(Shape.WHOLE | Shape.NOT_FINITE, shapes)):
        types = [DOUBLE, *([decimal(38, scale)] if scale <= 38 else [])]
    return (*types, VARCHAR)


def preferring(earlier: DataType | None, found: tuple[DataType, ...], shapes: Shape) -> tuple[DataType, ...]:
    """A column keeps its earlier type if today's values show none, or only a narrower one. Text stays text."""
    if earlier == VARCHAR:
        return (VARCHAR,)
    if earlier is None or earlier.children or earlier in (UNKNOWN, JSON):
        return found
    wider = (found[0] == BIGINT and earlier.name in ("DOUBLE", "DECIMAL")) or (found[0], earlier) == (DATE, TIMESTAMP)
    return (earlier, *found) if wider or not shapes else found


def spell_dates(sample: Sequence[str], date_format: str | None) -> bool:
    """Whether whole numbers are all dates in a format of bare digits. With a short year, too many numbers would be."""
    if not date_format or "%Y" not in date_format:
        return False
    pattern = re.sub("%?.", lambda part: _DIGITS.get(part[0], "(?!)"), date_format)
    values = [value.strip() for value in sample if value.strip()]
    return bool(values) and all(re.fullmatch(pattern, value) for value in values)


def stray_value(sample: Sequence[str]) -> str | None:
    """In a text column that is mostly numbers or dates, a value that is neither, such as a total row's label."""
    values = [value for value in sample if value.strip()]
    strays = [value for value in values if shape_of([value]) == Shape.OTHER]
    codes = all(re.fullmatch(r"\+?[0-9]+", value.strip()) for value in strays)
    return strays[0] if not codes and 2 * len(strays) < len(values) else None


def style_for(target: DataType, shapes: Shape, habits: Habits) -> Style:
    if target.name in MOMENTS:
        decided = (Shape.DAY_FIRST in shapes) != (Shape.MONTH_FIRST in shapes)
        return Style(date_format=habits.date_format, day_first=Shape.DAY_FIRST in shapes if decided else None)
    if target.name not in NUMBERS:
        return Style(date_format=habits.date_format)
    if habits.decimal_separator:
        return Style(habits.decimal_separator)
    if shapes & (_POINTS | _COMMAS):
        return Style("." if shapes & _POINTS else ",")
    fraction = habits.point_by_default and target.name not in INTEGERS
    return Style(None if Shape.COMMA_THREE in shapes or (Shape.DOT_THREE in shapes and not fraction) else ".")


def point_by_default(delimiter: str, shapes: Shape) -> bool:
    """From all the columns of a file's first rows. Semicolons part the fields where commas part the fractions."""
    return Shape.COMMA not in shapes and (delimiter != ";" or Shape.POINT in shapes)


def strptime_format(text: str) -> str | None:
    """`date_format`, spelled either `%d/%m/%Y` or `dd/MM/yyyy`, in the first spelling. None if it names no full day."""
    if "%" not in text:
        codes = {"yyyy": "Y", "yy": "y", "MMMM": "B", "MMM": "b", "MM": "m", "M": "m", "dd": "d", "d": "d"}
        codes |= {"YYYY": "Y", "DD": "d", "HH": "H", "H": "H", "mm": "M", "ss": "S"}
        text = re.sub(r"([A-SU-Za-z])\1*", lambda run: "%" + codes.get(run[0], "?"), text)
    used = re.findall("%-?(.?)", text)
    complete = all(sum(map(used.count, part)) == 1 for part in ("Yy", "mbB", "d"))
    return text if complete and set(used) <= set("YymbBdHIMSfpzaA") else None


def json_type(structure: object, example: object, depth: int = 0) -> DataType:
    """The type for a structure from DuckDB's `json_group_structure`. Fields follow their order in `example`."""
    match structure:
        case [item] if depth < NESTING:
            return list_of(json_type(item, example[0] if isinstance(example, list) and example else None, depth + 1))
        case dict() if depth < NESTING and len({key.lower() for key in structure if key}) == len(structure):
            if not 0 < len(structure) <= _WIDEST_STRUCT:
                return JSON
            known = example if isinstance(example, dict) else {}
            fields = (Column(k, json_type(structure[k], known.get(k), depth + 1)) for k in key_order(structure, known))
            return DataType("STRUCT", (), tuple(fields))
        case "BIGINT" | "UBIGINT" | "HUGEINT":
            return BIGINT
        case "DOUBLE" | "BOOLEAN" | "VARCHAR":
            return DataType(str(structure))
        case "NULL":
            return VARCHAR
    return JSON


def key_order(structure: Mapping[str, object], example: Mapping[str, object]) -> list[str]:
    """The example's keys first and the rest sorted, since DuckDB's own order depends on its threads."""
    return [*(key for key in example if key in structure), *sorted(structure.keys() - example.keys())]
