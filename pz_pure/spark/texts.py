"""Functions on text."""

import re
from functools import partial

from pz_pure.columns.types import BIGINT, BOOLEAN, VARCHAR, list_of
from pz_pure.spark.casts import cast
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.values import INTEGER, Value, failure, fill, string

_BLANKS = (
    "' \\u00a0\\u1680" + "".join(f"\\u{code:x}" for code in (*range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000)) + "'"
)
# DuckDB maps each character to one other. Spark also looks at its neighbours, and may give several.
_LOWER = "lower(replace(replace(@0, '\u0130', 'i'), '\u03a3', '\u03c3'))"
_IOTAS = [chr(code) for start in (0x1F80, 0x1F90, 0x1FA0) for code in range(start, start + 8)] + list("ᾳῃῳ")
_SINGLE = f"translate(@0, 'ß{''.join(_IOTAS)}', 'ẞ{''.join(each.title() for each in _IOTAS)}')"
_EACH = f"array_join(transform(split({_SINGLE}, ''), _c -> IF(length(upper(_c)) = 1, upper(_c), _c)), '')"
_UPPER = f"IF(length(upper(@0)) = length(@0), upper(@0), {_EACH})"
_SPLIT = (
    "CASE WHEN @0 IS NULL THEN NULL WHEN @0 = '' AND @1 = '' THEN array() WHEN @1 IS NULL THEN array(@0)"
    r" ELSE split(@0, regexp_replace(@1, '([\\p{Punct}])', '\\\\$1')) END"
)
_NO_PADDING = failure("the padding is empty")


def _substring(value: Value, start: Value, length: Value | None = None) -> Value:
    """DuckDB counts 0 as the place before the first, and reads backwards for a negative length."""
    forwards = length is None or (isinstance(length.constant, int) and 0 <= length.constant < 2**30)
    if isinstance(start.constant, int) and 0 < start.constant < 2**30 and forwards:
        return Value(f"substring({value.sql}, {start.constant}{f', {length.constant}' if length else ''})", VARCHAR)
    if length is None:
        return Value(fill("substring(@0, @1)", value, start), VARCHAR)
    place = "IF(@1 < 0, length(@0) + @1 + 1, @1)"
    first = f"greatest({place} + least(@2, 0), 1)"
    return Value(fill(f"substring(@0, {first}, {place} + IF(@2 < 0, 0, @2) - {first})", value, start, length), VARCHAR)


def _texts(values: tuple[Value, ...]) -> list[str]:
    if any(each.type.name in ("LIST", "BLOB") for each in values):
        raise Refused("joining a list or a BLOB as text", "use array_to_string(), or cast it to VARCHAR")
    return [cast(each, VARCHAR).sql for each in values]


def _joined(separator: Value, *values: Value) -> Value:
    return Value(f"concat_ws({separator.sql}, {', '.join(_texts(values))})", VARCHAR)


def _piece(value: Value, separator: Value, index: Value) -> Value:
    if separator.constant and index.constant:
        return Value(fill("split_part(@0, @1, @2)", value, separator, index), VARCHAR)
    found = f"coalesce(try_element_at({_SPLIT}, int(nullif(@2, 0))), '')"
    return Value(fill(f"IF(@0 IS NULL OR @1 IS NULL OR @2 IS NULL, NULL, {found})", value, separator, index), VARCHAR)


def _like(folded: bool, value: Value, pattern: Value, escape: Value | None = None) -> Value:
    """In DuckDB a backslash is an ordinary character, and an escape may stand before any other."""
    if escape is None or not escape.constant:
        known = pattern.constant
        spelled = (
            string(known.replace("\\", "\\\\")) if isinstance(known, str) else rf"replace({pattern.sql}, '\\', '\\\\')"
        )
    else:
        mark = re.escape(str(escape.constant))
        if len(str(escape.constant).encode()) > 1 or not re.fullmatch(
            f"(?s:{mark}.|[^{mark}])*", str(pattern.constant)
        ):
            raise Refused("this ESCAPE", "escape with one ASCII character, which does not end the pattern")

        def respelled(found: re.Match[str]) -> str:
            return "\\" * (found[0][-1] in "%_\\") + found[0][-1]

        spelled = string(re.sub(rf"(?s:{mark}.|\\)", respelled, str(pattern.constant)))
    sides = [fill(_LOWER, each) if folded else each for each in (value.sql, spelled)]
    return Value(f"({sides[0]} LIKE {sides[1]})", BOOLEAN)


def _padding(name: str) -> str:
    return f"IF(@2 = '' AND @1 > length(@0), {_NO_PADDING}, {name}(@0, @1, @2))"


RULES: Rules = {
    "length len char_length character_length(text)": (BIGINT, "CAST(length(@0) AS BIGINT)"),
    "strlen(text)": (BIGINT, "CAST(octet_length(@0) AS BIGINT)"),
    "octet_length(blob)": (BIGINT, "CAST(octet_length(@0) AS BIGINT)"),
    "lower lcase(text)": (VARCHAR, _LOWER),
    "upper ucase(text)": (VARCHAR, _UPPER),
    "substr substring(text, int)": _substring,
    "substr substring(text, int, int)": _substring,
    "left(text, int)": (VARCHAR, "left(@0, IF(@1 < 0, length(@0) + @1, @1))"),
    "right(text, int)": (VARCHAR, "right(@0, IF(@1 < 0, length(@0) + @1, @1))"),
    **{
        f"{name}(text{', text' * given})": (VARCHAR, f"trim({side} {'@1' if given else _BLANKS} FROM @0)")
        for name, side in (("trim", "BOTH"), ("ltrim", "LEADING"), ("rtrim", "TRAILING"))
        for given in (False, True)
    },
    "lpad(text, int32, text)": (VARCHAR, _padding("lpad")),
    "rpad(text, int32, text)": (VARCHAR, _padding("rpad")),
    "repeat(text, int)": (VARCHAR, "repeat(@0, @1)"),
    "replace(text, text, text)": (VARCHAR, "replace(@0, @1, @2)"),
    "translate(text, text, text)": (VARCHAR, "translate(@0, @1, @2)"),
    "strpos instr(text, text)": (BIGINT, "CAST(instr(@0, @1) AS BIGINT)"),
    "contains(text, text)": (BOOLEAN, "contains(@0, @1)"),
    "starts_with prefix(text, text)": (BOOLEAN, "startswith(@0, @1)"),
    "ends_with suffix(text, text)": (BOOLEAN, "endswith(@0, @1)"),
    "||(any, any)": lambda *values: Value(f"concat({', '.join(_texts(values))})", VARCHAR),
    "concat(any, ...)": partial(_joined, Value("''", VARCHAR)),
    "concat_ws(text, any, ...)": _joined,
    "split_part(text, text, int)": _piece,
    "string_split str_split string_to_array split(text, text)": (list_of(VARCHAR), _SPLIT),
    "like(text, text)": partial(_like, False),
    "like(text, TEXT, TEXT)": partial(_like, False),
    "ilike(text, text)": partial(_like, True),
    "ilike(text, TEXT, TEXT)": partial(_like, True),
    "ascii(text)": (INTEGER, "ascii(@0)"),
    "unicode ord(text)": (INTEGER, "IF(@0 = '', -1, ascii(@0))"),
    "chr(INT32)": lambda code: Value(string(_character(code.constant)), VARCHAR),
    **{
        f"{name}({kind})": (VARCHAR, template)
        for name, template in (
            ("md5", "md5(@0)"),
            ("sha1", "sha1(@0)"),
            ("sha256", "sha2(@0, 256)"),
            ("hex", "hex(@0)"),
        )
        for kind in ("text", "blob")
    },
}


def _character(code: int) -> str:
    if not 0 <= code < 0x110000 or 0xD800 <= code < 0xE000:
        raise Refused(f"chr({code})", "give the number of a Unicode character")
    return chr(code)
