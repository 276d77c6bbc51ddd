"""Intervals, and arithmetic on dates and timestamps."""

import re
from functools import partial, reduce

from pz_pure.columns.types import BIGINT, DATE, DOUBLE, TIMESTAMPTZ, VARCHAR
from pz_pure.spark.casts import cast
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.values import INTERVAL, OPEN, RANGES, Span, Value, fill, integer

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


def _sql(field: int | str) -> str:
    return field if isinstance(field, str) else _number(field).sql


def _number(field: int | str) -> Value:
    if isinstance(field, int) and field not in RANGES["BIGINT"]:
        raise Refused("an INTERVAL this long", "shorten it")
    return Value(field, BIGINT) if isinstance(field, str) else integer(field, BIGINT)


def _field(count: Value) -> int | str:
    return count.constant if isinstance(count.constant, int) else count.sql


def _times(field: int | str, factor: int | str) -> int | str:
    if isinstance(field, int) and isinstance(factor, int):
        return field * factor
    return field if field == 0 or factor == 1 else f"({_sql(field)} * {_sql(factor)})"


def _plus(one: int | str, other: int | str) -> int | str:
    if isinstance(one, int) and isinstance(other, int):
        return one + other
    return f"({_sql(one)} + {_sql(other)})" if one and other else one or other


def counted(unit: str, count: Value) -> Value:
    """INTERVAL (count) unit"""
    if count.type == VARCHAR and re.fullmatch(r"-?[0-9]{1,18}", str(count.constant)):
        count = integer(int(str(count.constant)), BIGINT)
    if count.type.name not in RANGES and count.type != OPEN:
        raise Refused("an INTERVAL that is not a whole number of its unit", "use a smaller unit, or cast to BIGINT")
    for field, units in _FIELDS.items():
        if factor := units.get(unit_of(unit)):
            return _interval(Span(**{field: _times(_field(cast(count, BIGINT)), factor)}))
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
    return _interval(Span(*map(_plus, left.span, right.span)))


def _scaled(interval: Value, factor: Value) -> Value:
    return _interval(Span(*(_times(field, _field(factor)) for field in interval.span)))


def _negated(interval: Value) -> Value:
    return _scaled(interval, integer(-1, BIGINT))


def magnitude(interval: Value) -> Value:
    """In microseconds, with the 30-day months by which DuckDB compares intervals."""
    return _number(reduce(_plus, map(_times, interval.span, (30 * DAY, DAY, 1))))


def _shifted(moment: Value, interval: Value) -> Value:
    months, *smaller = interval.span
    if moment.type == TIMESTAMPTZ and months and any(smaller):
        raise Refused("adding months and smaller units to a TIMESTAMPTZ at once", "add one interval after the other")
    sql = moment.sql
    for unit, field in zip(("MONTH", "DAY", "MICROSECOND"), interval.span, strict=True):
        sql = f"timestampadd({unit}, {_sql(field)}, {sql})" if field else sql
    return Value(sql, moment.type)


def _elapsed(end: Value, start: Value) -> Value:
    micros = f"({fill(MICROS_OF, end)} - {fill(MICROS_OF, start)})"
    return _interval(Span(0, f"({micros} div {DAY}L)", f"({micros} % {DAY}L)"))


def interval_part(unit: str, interval: Value) -> Value:
    months, days, micros = map(_sql, interval.span)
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
    size = magnitude(width)
    if width.span.months or (width.span.days and width.span.micros) or int(size.constant or 0) <= 0:
        raise Refused("time_bucket() of this width", "write a fixed number of days or less, or use date_trunc()")
    start = fill(f"timestamp_micros({MICROS_OF} - pmod({MICROS_OF} - 946857600000000L, {size.sql}))", moment)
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
