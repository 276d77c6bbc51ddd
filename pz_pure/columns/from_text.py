"""SQL that turns text into a typed value exactly, or fails.

DuckDB's own casts round, truncate and drop offsets, so each is fenced by a pattern or checked afterwards.
"""

from collections.abc import Callable
from typing import TypeAlias

from pz_pure.columns.infer import Style
from pz_pure.columns.shapes import (
    CLOCK,
    EXPONENT,
    GROUP_MARK,
    ISO_DAY,
    PATTERNS,
    SIGN,
    ZONE,
    Shape,
    matches,
    trimmed,
)
from pz_pure.columns.types import FLOATS, INTEGERS, MOMENTS, NUMBERS, VARCHAR, ZONED, DataType
from pz_pure.sqltext import literal

Fail: TypeAlias = Callable[[str], str]
"""From the SQL of a value that does not fit, to SQL that raises."""

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_SPELLED = ("%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%B-%Y", "%b %d, %Y", "%B %d, %Y")
_NATURAL = r"-?(?:0|[1-9]\d*)"


def from_text(text: str, target: DataType, style: Style, fail: Fail) -> str:
    """Blank text is NULL in every type but VARCHAR."""
    if target == VARCHAR:
        return text
    value = trimmed(text)
    careful = f"coalesce({_any(value, target, style)}, CASE WHEN {value} <> '' THEN {fail(text)} END)"
    careful = f"CASE WHEN {text} IS NOT NULL THEN {careful} END"
    plain = _respelled(text, target, style)
    cast = f"TRY_CAST(p AS {target})"
    if plain is None or not (tests := _plain("p", cast, target, False)):
        return careful
    quick = _let("p", plain, f"CASE {_arms(tests, cast)}END")
    return f"coalesce({quick}, {careful})"


def _respelled(text: str, target: DataType, style: Style) -> str | None:
    """The file's usual way of writing a value, as the plain spelling. It spares most values the careful way."""
    if target.name in NUMBERS:
        commas = f"CASE WHEN NOT contains({text}, '.') THEN replace({text}, ',', '.') END"
        return {".": text, ",": commas}.get(style.decimal_separator or "")
    if target.name not in MOMENTS:
        return text
    if style.date_format:
        return None
    if style.day_first is None:
        return text
    order = r"\3-\2-\1" if style.day_first else r"\3-\1-\2"
    return rf"regexp_replace({text}, '^(\d\d)[-/.](\d\d)[-/.](\d{{4}})( |$)', '{order}\4')"


def from_plain_text(text: str, cast: str, target: DataType, declared: bool, fail: Fail) -> str:
    """Takes only the commonest spellings, at little cost. Where it succeeds, it agrees with `from_text`.

    `cast` names the text's TRY_CAST to the type, so that it is computed once.
    """
    if tests := _plain(text, cast, target, declared):
        return f"CASE {_arms(tests, cast)}WHEN {text} <> '' THEN {fail(text)} END"
    return from_text(text, target, Style(), fail)


def _arms(tests: tuple[str, ...], cast: str) -> str:
    return "".join(f"WHEN {test} THEN {cast} " for test in tests)


def _plain(text: str, cast: str, target: DataType, declared: bool) -> tuple[str, ...]:
    """Tests, cheapest first, any of which proves the cast exact.

    Unless the type is `declared`, they also prove that the text looks like one: 007 is no number, and `yes` no boolean.
    """
    same = f"{cast}::VARCHAR = {text}"

    def shaped(pattern: str) -> str:
        return f"{cast} IS NOT NULL AND {matches(text, pattern)}"

    clock = rf"{ISO_DAY}[ T]\d\d:\d\d:\d\d(?:\.\d{{1,6}})?"
    match target.name:
        case "DECIMAL" if target.params[1] != "0":
            return same, shaped(rf"{_NATURAL}(?:\.\d{{1,{target.params[1]}}})?")
        case name if name in INTEGERS or name == "DECIMAL":
            return (same,)
        case "DOUBLE":
            # Any 15 digits survive a double, unless the exponent is out of range.
            sane = f"abs({cast}) BETWEEN 1e-300 AND 1e300 AND NOT contains({text}, '_')"
            short = (*([sane] if declared else []), matches(text, rf"{_NATURAL}(?:\.\d+)?"))
            return *(f"strlen({text}) <= 15 AND {test}" for test in short), same
        case "BOOLEAN":
            return (f"{cast} IS NOT NULL",) if declared else (same, f"lower({text}) IN ('true', 'false')")
        case "DATE":
            return (f"{same} AND strlen({text}) = 10",)
        case "TIMESTAMP":
            return f"{text} LIKE '2___-__-__ __:__:__' AND {cast} IS NOT NULL", shaped(f"{clock}|{ISO_DAY}")
        case "TIMESTAMPTZ":
            return (shaped(rf"{clock}(?:Z|[-+]\d\d(?::\d\d)?)"),)
    return ()


def _any(value: str, target: DataType, style: Style) -> str:
    """NULL where the trimmed text is not exactly a value of the type."""
    if target.name in NUMBERS:
        return _let("t", value, _let("n", _number_text("t", style), _exact_number("n", target)))
    if target.name in MOMENTS:
        return _let("t", value, _let("m", _iso_text("t", style), _exact_moment("m", target)))
    clock = {
        "TIME": _clock(6),
        "TIMETZ": f"{_clock(6)}(?:{ZONE})?",
        "TIME_NS": CLOCK,
        "INTERVAL": r"(?:[^.]|\.\d{0,6}0*(?:\D|$))+",
    }.get(target.name)
    cast = f"TRY_CAST({value} AS {target})"
    return f"CASE WHEN {matches(value, clock)} THEN {cast} END" if clock else cast


def _let(name: str, value: str, body: str) -> str:
    """`body` with `name` bound to `value`, which is then computed once however often the body uses it."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def _clock(digits: int) -> str:
    return rf"\d\d?:\d\d(?::\d\d(?:\.\d{{0,{digits}}}0*)?)?"


def _number_text(text: str, style: Style) -> str:
    """The number with a decimal point and no grouping."""
    point, other = (",", "[.]") if style.decimal_separator == "," else ("[.]", ",")
    bare = rf"{SIGN}(?:\d+{point}?\d*|{point}\d+){EXPONENT}|{PATTERNS[Shape.NOT_FINITE]}"
    grouped = rf"{SIGN}[1-9]\d{{0,2}}(?:(?:{other}|{GROUP_MARK})\d{{3}})+(?:{point}\d+)?"
    ungrouped = f"regexp_replace({text}, {literal(f'{other}|{GROUP_MARK}')}, '', 'g')"
    unclear = matches(text, f"{PATTERNS[Shape.DOT_THREE]}|{PATTERNS[Shape.COMMA_THREE]}")
    refuse = f"WHEN {unclear} THEN NULL " if style.decimal_separator is None else ""
    digits = f"CASE {refuse}WHEN {matches(text, bare)} THEN {text} WHEN {matches(text, grouped)} THEN {ungrouped} END"
    return f"replace(replace({digits}, ',', '.'), '\u2212', '-')"


def _digits(number: str) -> str:
    """The significant digits. Rounding, overflow and underflow all change them."""
    return rf"regexp_replace(replace({number}, '.', ''), '^[-+]?0*|0*(?:[eE].*)?$', '', 'g')"


def _exact_number(number: str, target: DataType) -> str:
    cast = f"TRY_CAST({number} AS {target})"
    spellings = [f"{cast}::VARCHAR"]
    special = ""
    if target.name in FLOATS:
        # Other programs print a float with 9, 17 or 19 digits, where DuckDB prints the fewest that identify it.
        spellings += [f"printf('%.{digits}e', {cast})" for digits in (8 if target.name == "FLOAT" else 15, 16, 18)]
        special = f"WHEN {matches(number, PATTERNS[Shape.NOT_FINITE])} THEN {cast} "
    return f"CASE {special}WHEN {_digits(number)} IN ({', '.join(map(_digits, spellings))}) THEN {cast} END"


def _iso_text(text: str, style: Style) -> str:
    """The day or moment in ISO 8601."""

    def parsed(days: tuple[str, ...], clocks: tuple[str, ...] = _CLOCKS) -> str:
        formats = ", ".join(literal(day + clock) for clock in clocks for day in days)
        return f"try_strptime({text}, [{formats}])::VARCHAR"

    iso = f"regexp_replace({text}, ' ([-+][0-9:]+|Z)$', '\\1')"
    if style.date_format:
        given = parsed(
            (style.date_format,), ("",) if "%M" in style.date_format or "%H" in style.date_format else _CLOCKS
        )
        # strptime reads the year of 3/4/26 as 26 AD, which nobody means.
        return f"coalesce(CASE WHEN {given} >= '0100' THEN {given} END, {iso})"
    arms = f"WHEN {matches(text, PATTERNS[Shape.SPELLED])} THEN {parsed(_SPELLED)}"
    if style.day_first is not None:
        order = "%d/%m/%Y" if style.day_first else "%m/%d/%Y"
        pattern = "|".join(PATTERNS[shape] for shape in (Shape.DAY_FIRST, Shape.MONTH_FIRST, Shape.EITHER_FIRST))
        arms += f" WHEN {matches(text, pattern)} THEN {parsed(tuple(order.replace('/', mark) for mark in '/.-'))}"
    return f"CASE {arms} ELSE {iso} END"


def _exact_moment(iso: str, target: DataType) -> str:
    """Text with no offset is in UTC, and text with one is converted to UTC, whatever the session's time zone."""
    day = r"\d{4}-\d\d?-\d\d?"
    if target.name == "DATE":
        midnight = matches(iso, rf"{day}(?:[ T]00?:00(?::00(?:\.0*)?)?(?:Z|\+00(?::?00)?)?)?|(?i:-?infinity)")
        return f"CASE WHEN {midnight} THEN TRY_CAST({iso} AS DATE) END"
    digits = {"S": 0, "MS": 3, "NS": 9}.get(target.name.rpartition("_")[2], 6)
    naive, zoned = ("TIMESTAMP_NS", "TIMESTAMPTZ_NS") if digits == 9 else ("TIMESTAMP", "TIMESTAMPTZ")
    moment = f"{day}[ T]{_clock(digits)}"
    # An offset is read only after seconds.
    with_seconds = rf"regexp_replace({iso}, '([ T]\d\d?:\d\d)([^:]|$)', '\1:00\2')"
    instant = (
        f"CASE WHEN {matches(iso, f'{moment}{ZONE}|(?i:-?infinity)')} THEN TRY_CAST({with_seconds} AS {zoned})"
        f" WHEN {matches(iso, moment)} THEN TRY_CAST({with_seconds} || '+00' AS {zoned})"
        f" WHEN {matches(iso, day)} THEN TRY_CAST({iso} || ' 00:00:00+00' AS {zoned}) END"
    )
    if target.name in ZONED:
        return instant
    utc = f"make_timestamp_ns(epoch_ns({instant}))" if naive == "TIMESTAMP_NS" else f"timezone('UTC', {instant})"
    return f"TRY_CAST({utc} AS {target})"
