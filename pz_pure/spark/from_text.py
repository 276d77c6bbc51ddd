"""Text as another type. Each engine accepts spellings that the other rejects, so a pattern decides.

A spelling is plain (converted), rare (DuckDB may accept it: an error even under TRY_CAST), or bad.
"""

import re

from pz_pure.columns.types import FLOATS, DataType
from pz_pure.spark.types import digits
from pz_pure.spark.values import RANGES, Value, fill, held, string

_DIGITS = r"\d+(?:_\d+)*"
_NUMBER = rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})"
_RARE_EXACT = r"[-+]?(?:0[xXbB][\da-fA-F_]+|[\d_.]+[eE][-+]?[\d_.]+|\.)|[-+]\s+"
_FLOAT = rf"{_NUMBER}(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity)|(?i:nan)"
_RARE_FLOAT = r"\+-.*|[-+]?(?i:nan).*|[-+]?[\d_.]+[eE][-+]?\d+_[\d_]+"
_DAY = r"(\d{4})([-/ ])(\d\d?)\2(\d\d?)"
_TIME = r"(?!24)\d\d?:\d\d?"
_MOMENT = rf"{_DAY}(?:([T ]{_TIME}:\d\d?(?:\.\d+)?)(Z|[-+](?:0\d|1[0-7])(?::?[0-5]\d)?)?\s*|([T ]{_TIME}))?"
_RARE_MOMENT = r"(?s:-?\d{2,}([-/\\ ])\d\d?\1\d\d?(?!\d).*)|-?(?i:inf|infinity|epoch)"
_UUID = r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
_RARE_UUID = r"\{?-*(?i:[\da-f]-*){32}\}?"
_CANONICAL = re.compile(r"(?!0000)\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])", re.ASCII)


def _whole(pattern: str) -> str:
    return string(rf"\A\s*(?:{pattern})\s*\z")


def rejection(what: str, lenient: bool = False) -> str:
    """For the text in slot 0."""
    return "NULL" if lenient else f"raise_error(concat({string(f'cannot read as {what}: ')}, @0))"


def _guarded(value: Value, to: DataType, lenient: bool, plain: str, converted: str, rare: str) -> str:
    unread = f"WHEN @0 RLIKE {_whole(rare)} THEN {rejection(f'{to} on Spark')} " if lenient else ""
    otherwise = "" if lenient else f"WHEN @0 IS NOT NULL THEN {rejection(str(to))} "
    return fill(f"CASE WHEN @0 RLIKE {plain} THEN {converted} {unread}{otherwise}END", value)


def from_text(value: Value, to: DataType, lenient: bool) -> str | None:
    verb, target = "TRY_CAST" if lenient else "CAST", held(to)
    tidy = "regexp_replace(@0, '[\\\\s_]', '')"
    if to.name in RANGES or to.name == "DECIMAL":
        unsigned = to.name in RANGES and not RANGES[to.name].start
        # DuckDB rejects some numbers with an exponent that would fit, depending on their digits.
        scientific = r"|[-+]?\d(?:\.\d{1,18})?[eE][-+]?[01]?\d" * (len(set(digits(to))) > 1)
        plain = "(?!-)" * unsigned + f"(?:{_NUMBER}{scientific})"
        rare = _RARE_EXACT + r"|-[0._]+[\d_]*" * unsigned
        exact = f"{verb}({tidy} AS {target if to.name == 'DECIMAL' else 'DECIMAL(38,0)'})"
        return _guarded(value, to, lenient, _whole(plain), f"{verb}({exact} AS {target})", rare)
    if to.name in FLOATS:
        return _guarded(value, to, lenient, _whole(_FLOAT), f"{verb}({tidy} AS {target})", _RARE_FLOAT)
    if to.name in ("DATE", "TIMESTAMP", "TIMESTAMPTZ"):
        if isinstance(value.constant, str) and _CANONICAL.fullmatch(value.constant):
            return f"CAST({value.sql} AS {target})"
        plain = string(rf"\A\s*{_MOMENT}{' *' * (to.name == 'DATE')}\z")
        spelled = f"regexp_replace(@0, {plain}, '$1-$3-$4$5$7{'$6' * (to.name == 'TIMESTAMPTZ')}')"
        moment = f"{verb}({spelled} AS {'TIMESTAMP_NTZ' if to.name == 'DATE' else target})"
        return _guarded(value, to, lenient, plain, f"CAST({moment} AS {target})", _RARE_MOMENT)
    if to.name == "JSON" and not lenient:
        return fill("IF(parse_json(@0) IS NULL, NULL, @0)", value)
    if to.name == "UUID":
        return _guarded(value, to, lenient, string(rf"\A{_UUID}\z"), "lower(@0)", _RARE_UUID)
    if to.name == "BOOLEAN":
        true, false = (string(rf"\A(?i:{words})\z") for words in ("t|true|y|yes|1", "f|false|n|no|0"))
        cases = f"WHEN @0 RLIKE {true} THEN TRUE WHEN @0 RLIKE {false} THEN FALSE"
        return fill(f"CASE {cases} WHEN @0 IS NOT NULL THEN {rejection('BOOLEAN', lenient)} END", value)
    return None
