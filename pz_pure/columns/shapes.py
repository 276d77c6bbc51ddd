"""What a piece of text looks like. One table of patterns classifies a sample in Python and a whole file in SQL."""

import re
from collections.abc import Iterable
from enum import IntFlag, auto
from functools import cache

from pz_pure.sqltext import literal


class Shape(IntFlag):
    NONE = 0
    WHOLE = auto()
    DOT_THREE = auto()  # 1.234: a fraction or a thousand
    COMMA_THREE = auto()  # 1,234: likewise
    POINT = auto()  # 2.5, 1,234.5
    COMMA = auto()  # 2,5, 1.234,5
    COMMA_GROUPS = auto()  # 1,234,567, which may also be a list
    DOT_GROUPS = auto()  # 1.234.567, which may also be an address
    BLANK_GROUPS = auto()  # 1 234, which may also be a phone number
    NOT_FINITE = auto()
    BOOLEAN = auto()
    DAY = auto()
    MOMENT = auto()
    ZONED = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()
    SPELLED = auto()  # 2024/01/31, 31 Jan 2024
    OTHER = auto()


BLANKS = " \t\xa0\u202f"
GROUP_MARK = "[ \xa0\u202f']"
SIGN = "[-+\u2212]?"
EXPONENT = r"(?:[eE][-+]?\d+)?"
ISO_DAY = r"\d{4}-\d\d-\d\d"
CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?"
ZONE = r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"
LOCAL_CLOCK = r"(?: \d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?(?: [AaPp][Mm])?)?"
_NATURAL = r"(?:0|[1-9]\d*)"
_LEAD = rf"{SIGN}[1-9]\d{{0,2}}"
_LOW, _HIGH = r"(?:0?[1-9]|1[0-2])", r"(?:1[3-9]|2\d|3[01])"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

PATTERNS = {
    Shape.WHOLE: f"[-\u2212]?{_NATURAL}",
    Shape.DOT_THREE: rf"{_LEAD}\.\d{{3}}",
    Shape.POINT: rf"{SIGN}(?:{_NATURAL}?\.\d+{EXPONENT}|\d[eE][-+]\d+)|{_LEAD}(?:(?:,|{GROUP_MARK})\d{{3}})+\.\d+",
    Shape.DAY: ISO_DAY,
    Shape.MOMENT: f"{ISO_DAY}[ T]{CLOCK}",
    Shape.ZONED: f"{ISO_DAY}[ T]{CLOCK}{ZONE}",
    Shape.BOOLEAN: "(?i:true|false)",
    Shape.COMMA_THREE: rf"{_LEAD},\d{{3}}",
    Shape.COMMA: rf"{SIGN}{_NATURAL},\d+{EXPONENT}|{_LEAD}(?:(?:\.|{GROUP_MARK})\d{{3}})+,\d+",
    Shape.COMMA_GROUPS: rf"{_LEAD}(?:,\d{{3}})+",
    Shape.DOT_GROUPS: rf"{_LEAD}(?:\.\d{{3}})+",
    Shape.BLANK_GROUPS: rf"{_LEAD}(?:{GROUP_MARK}\d{{3}})+",
    Shape.NOT_FINITE: "[-+]?(?i:nan|inf|infinity)",
    Shape.DAY_FIRST: rf"{_HIGH}[-/.]{_LOW}[-/.]\d{{4}}{LOCAL_CLOCK}",
    Shape.MONTH_FIRST: rf"{_LOW}[-/.]{_HIGH}[-/.]\d{{4}}{LOCAL_CLOCK}",
    Shape.EITHER_FIRST: rf"{_LOW}[-/.]{_LOW}[-/.]\d{{4}}{LOCAL_CLOCK}",
    Shape.SPELLED: rf"(?:\d{{4}}/\d\d?/\d\d?|\d\d?[- ]{_MONTH}[- ]\d{{4}}|{_MONTH} \d\d?, \d{{4}}){LOCAL_CLOCK}",
}
"""The first pattern that matches decides. Each means the same to Python and to RE2."""


@cache
def _classifier() -> re.Pattern[str]:
    return re.compile("|".join(f"({pattern})" for pattern in PATTERNS.values()), re.ASCII)


def shape_of(values: Iterable[str]) -> Shape:
    """Every shape among the values that are not blank."""
    match, order = _classifier().fullmatch, (Shape.OTHER, *PATTERNS)
    groups = {found.lastindex if (found := match(text)) else 0 for value in values if (text := value.strip(BLANKS))}
    return Shape(sum(order[group or 0] for group in groups))


def trimmed(text: str) -> str:
    """SQL for `text` without the blanks around it. `trim` is slow, so most values go round it."""
    return f"CASE WHEN regexp_matches({text}, '^[{BLANKS}]|[{BLANKS}]$') THEN trim({text}, '{BLANKS}') ELSE {text} END"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def shape_sql(text: str) -> str:
    """SQL for the shape of one trimmed value."""
    arms = " ".join(f"WHEN {matches(text, pattern)} THEN {shape.value}" for shape, pattern in PATTERNS.items())
    return f"CASE WHEN {text} IS NULL OR {text} = '' THEN 0 {arms} ELSE {Shape.OTHER.value} END"
