"""Intervals, and arithmetic on dates and timestamps."""

import re
from functools import partial

from pz_pure.columns.types import BIGINT, DATE, DOUBLE, TIMESTAMPTZ, VARCHAR
from pz_pure.spark.casts import cast
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.values import INTERVAL, OPEN, RANGES, Span, Value, fill

DAY = 86_400_000_000
MICROS = {"microsecond": 1, "millisecond": 1000, "second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
_FIELDS = {"months": MONTHS, "days": {"day": 1, "week": 7}, "micros": MICROS}
_SHORT = {"y": "year", "yr": "year", "mon": "month", "w": "week", "d": "day", "h": "hour", "hr": "hour"}
_SHORT |= {"m": "minute", "min": "minute", "s": "second", "sec": "second", "ms": "millisecond", "us": "microsecond"}
MICROS_OF = "unix_micros(CAST(@0 AS TIMESTAMP))"


def unit_of(spelled: object) -> str:
    word = str(spelled).lower()
    return _SHORT.get(word) or _SHORT.get(word[:-1] if word[2:] and word[-1] == "s" else "") or word.removesuffix("s")


def _interval(span: Span) -> Value:
    return Value("", INTERVAL, span=span)


def _times(field: str, factor: str) -> str:
    if field == "0" or factor == "1":
        return field
    return f"({field} * {factor})"


def counted(unit: str, count: Value) -> Value:
    """INTERVAL (count) unit"""
    if count.type == VARCHAR and re.fullmatch(r"-?[0-9]{1,18}", str(count.constant)):
        count = Value(f"({count.constant}L)", BIGINT)
    if count.type.name not in RANGES and count.type != OPEN:
        raise Refused("an INTERVAL that is not a whole number of its unit", "use a smaller unit, or cast to BIGINT")
    for field, units in _FIELDS.items():
        if factor := units.get(unit_of(unit)):
            return _interval(Span(**{field: _times(cast(count, BIGINT).sql, str(factor))}))
    raise Refused(f"an INTERVAL in {unit}", "use years, months, weeks, days, hours, minutes or seconds")


def spelled_out(text: str) -> Value:
    """INTERVAL '1 day 2 hours'"""
    if not re.fullmatch(r"( *-?[0-9]+ *[a-zA-Z]+(?![a-zA-Z]))+ *", text):
        raise Refused(f"INTERVAL '{text}'", "write whole numbers with units, as in INTERVAL '1 day 2 hours'")
    total = _interval(Span())
    for count, unit in re.findall(r"(-?\d+) *([a-zA-Z]+)", text):
        total = _added(total, counted(unit, Value("", VARCHAR, count)))
    return total


def _added(left: Value, right: Value) -> Value:
    pairs = zip(left.span, right.span, strict=True)
    return _interval(Span(*(b if a == "0" else a if b == "0" else f"({a} + {b})" for a, b in pairs)))


def _scaled(interval: Value, factor: Value) -> Value:
    return _interval(Span(*(_times(field, factor.sql) for field in interval.span)))


def _negated(interval: Value) -> Value:
    return _interval(Span(*(field if field == "0" else f"(-{field})" for field in interval.span)))


def magnitude(interval: Value) -> Value:
    """In microseconds, with the 30-day months by which DuckDB compares intervals."""
    months, days, micros = interval.span
    return Value(f"({_times(months, f'{30 * DAY}L')} + {_times(days, f'{DAY}L')} + {micros})", BIGINT)


def _shifted(moment: Value, interval: Value) -> Value:
    months, *smaller = interval.span
    if moment.type == TIMESTAMPTZ and months != "0" and smaller != ["0", "0"]:
        raise Refused("adding months and smaller units to a TIMESTAMPTZ at once", "add one interval after the other")
    sql = moment.sql
    for unit, field in zip(("MONTH", "DAY", "MICROSECOND"), interval.span, strict=True):
        sql = sql if field == "0" else f"timestampadd({unit}, {field}, {sql})"
    return Value(sql, moment.type)


def _elapsed(end: Value, start: Value) -> Value:
    micros = f"({fill(MICROS_OF, end)} - {fill(MICROS_OF, start)})"
    return _interval(Span("0", f"({micros} div {DAY}L)", f"({micros} % {DAY}L)"))


def interval_part(unit: str, interval: Value) -> Value:
    months, days, micros = interval.span
    if unit == "epoch":
        whole_days = f"{months} div 12 * 365.25D + {months} % 12 * 30 + {days}"
        return Value(f"(({whole_days}) * 86400 + {micros} / 1e6D)", DOUBLE)
    parts = {"year": f"{months} div 12", "month": f"{months} % 12", "day": days}
    parts |= {"hour": f"{micros} div {MICROS['hour']}", "minute": f"{micros} div 60000000 % 60"}
    parts |= {"second": f"{micros} div 1000000 % 60"}
    if unit not in parts:
        raise Refused(f"the {unit} of an INTERVAL", "use epoch() or date_diff()")
    return Value(f"CAST({parts[unit]} + 0 * {magnitude(interval).sql} AS BIGINT)", BIGINT)


def _bucket(width: Value, moment: Value) -> Value:
    """Buckets count from Monday, 2000-01-03."""
    if width.span.months != "0" or "`" in "".join(width.span):
        raise Refused("time_bucket() in months or of a computed width", "use date_trunc()")
    size = magnitude(width).sql
    checked = f"IF({size} > 0, {size}, raise_error('the width of a bucket must be positive'))"
    start = fill(f"timestamp_micros({MICROS_OF} - pmod({MICROS_OF} - 946857600000000L, {checked}))", moment)
    return cast(Value(start, TIMESTAMPTZ), moment.type)


RULES: Rules = {
    "+ date_add(date, int32)": (DATE, "date_add(@0, @1)"),
    "+(int32, date)": (DATE, "date_add(@1, @0)"),
    "-(date, int32)": (DATE, "date_sub(@0, @1)"),
    "-(date, date)": (BIGINT, "CAST(datediff(@0, @1) AS BIGINT)"),
    "+ date_add(zoned, interval)": _shifted,
    "+ date_add(moment, interval)": _shifted,
    "+(interval, zoned)": lambda interval, moment: _shifted(moment, interval),
    "+(interval, moment)": lambda interval, moment: _shifted(moment, interval),
    "-(zoned, interval)": lambda moment, interval: _shifted(moment, _negated(interval)),
    "-(moment, interval)": lambda moment, interval: _shifted(moment, _negated(interval)),
    "-(moment, moment)": _elapsed,
    "+(interval, interval)": _added,
    "-(interval, interval)": lambda left, right: _added(left, _negated(right)),
    "-(interval)": _negated,
    "*(interval, int)": _scaled,
    "*(int, interval)": lambda factor, interval: _scaled(interval, factor),
    "time_bucket(interval, date)": _bucket,
    "time_bucket(interval, zoned)": _bucket,
    "time_bucket(interval, moment)": _bucket,
    **{f"to_{unit}s(int)": partial(counted, unit) for units in _FIELDS.values() for unit in units},
}
