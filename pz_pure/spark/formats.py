"""strftime and strptime."""

import re
from functools import partial

from pz_pure.columns.types import TIMESTAMP, VARCHAR
from pz_pure.spark.from_text import rejection
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.values import Value, fill, string

_PIECES = re.compile(r"%-?.?|[^%]+", re.DOTALL)
_PATTERNS = {"Y": "yyyy", "y": "yy", "m": "MM", "-m": "M", "d": "dd", "-d": "d", "j": "DDD", "-j": "D"}
_PATTERNS |= {"H": "HH", "-H": "H", "I": "hh", "-I": "h", "M": "mm", "-M": "m", "S": "ss", "-S": "s", "p": "a"}
_PATTERNS |= {"f": "SSSSSS", "g": "SSS", "a": "EEE", "A": "EEEE", "b": "MMM", "B": "MMMM"}
_WRITTEN = {f"%{code}": f"date_format(@0, '{pattern}')" for code, pattern in _PATTERNS.items()} | {
    "%%": "'%'",
    "%w": "string(dayofweek(@0) - 1)",
    "%u": "string(weekday(@0) + 1)",
    "%V": "lpad(weekofyear(@0), 2, '0')",
    "%G": "lpad(extract(YEAROFWEEK FROM @0), 4, '0')",
}
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_SHORT_MONTHS = [name[:3] for name in _MONTHS.split("|")]
_NAMED = f"array_position(array({', '.join(map(string, _SHORT_MONTHS))}), lower(left({{}}, 3)))"
_READ = {
    "%Y": ("year", r"\d{1,4}+", "int({})"),
    "%y": ("year", r"\d{1,2}+", "(int({}) + 31) % 100 + 1969"),
    "%m": ("month", r"\d{1,2}+", "int({})"),
    "%b": ("month", f"(?i:{'|'.join(_SHORT_MONTHS)})", _NAMED),
    "%B": ("month", f"(?i:{_MONTHS})", _NAMED),
    "%d": ("day", r"\d{1,2}+", "int({})"),
    "%H": ("hour", r"(?>[01]\d|2[0-3]|\d(?!\d))", "int({})"),
    "%M": ("minute", r"(?>[0-5]\d|\d(?!\d))", "int({})"),
    "%S": ("second", r"(?>[0-5]\d|\d(?!\d))", "int({})"),
    "%f": ("micros", r"\d{1,6}+", "int(rpad({}, 6, '0'))"),
}
_DEFAULTS = {"year": "1900", "month": "1", "day": "1", "hour": "0", "minute": "0", "second": "0", "micros": "0"}
_SPECIAL = string(r"\A\s*-?(?i:infinity|epoch)")


def _unknown(function: str, piece: str) -> Refused:
    return Refused(f"{piece} in the format of {function}()", "see docs/spark-sql.md for the codes that translate")


def _write(moment: Value, format: Value) -> Value:
    pieces = _PIECES.findall(str(format.constant))
    if odd := next((piece for piece in pieces if piece[0] == "%" and piece not in _WRITTEN), None):
        raise _unknown("strftime", odd)
    parts = ", ".join(_WRITTEN.get(piece) or string(piece) for piece in pieces or [""])
    template = f"concat({parts})" if "(@0" in parts else f"IF(@0 IS NULL, NULL, concat({parts}))"
    return Value(fill(template, f"CAST({moment.sql} AS TIMESTAMP)"), VARCHAR)


def _read(lenient: bool, value: Value, format: Value) -> Value:
    """A pattern finds the fields, since Java's parsers differ from DuckDB's on widths, blanks and case."""
    pattern = ""
    groups: dict[str, str] = {}
    for piece in _PIECES.findall(str(format.constant)):
        if piece[0] != "%":
            pattern += "".join(
                r"\s++" if part.isspace() else rf"\x{{{ord(part):x}}}"
                for part in re.findall(r"\s+|.", piece, re.ASCII | re.DOTALL)
            )
            continue
        field, digits, number = _READ.get(piece.replace("-", ""), ("", "", ""))
        if not field or field in groups:
            raise _unknown("strptime", piece)
        pattern += f"({digits})"
        groups[field] = number.format(f"regexp_extract(@0, @1, {len(groups) + 1})")
    *fields, micros = (_DEFAULTS | groups).values()
    made = f"timestampadd(MICROSECOND, {micros}, {'try_' * lenient}make_timestamp_ntz({', '.join(fields)}))"
    unread = f"@0 RLIKE {_SPECIAL}" if lenient else "@0 IS NOT NULL"
    template = f"CASE WHEN @0 RLIKE @1 THEN {made} WHEN {unread} THEN {rejection(str(format.constant))} END"
    return Value(fill(template.replace("@1", string(rf"\A\s*+{pattern}\s*\z")), value), TIMESTAMP)


RULES: Rules = {
    "strftime(moment, TEXT)": _write,
    "strftime(TEXT, moment)": lambda format, moment: _write(moment, format),
    "strptime(text, TEXT)": partial(_read, False),
    "try_strptime(text, TEXT)": partial(_read, True),
}
