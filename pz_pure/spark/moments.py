"""Functions on dates and timestamps. The session is in UTC, so a TIMESTAMPTZ has the fields of its TIMESTAMP."""

import re
from functools import partial

from pz_pure.columns.types import BIGINT, DATE, DOUBLE, TIMESTAMP, TIMESTAMPTZ, VARCHAR
from pz_pure.spark.intervals import DAY, MICROS, MICROS_OF, MONTHS, interval_part, unit_of
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.values import Value, fill, held

_PARTS = {
    **{name: f"{name}(@0)" for name in ("year", "quarter", "month", "day", "hour", "minute", "second")},
    "dayofmonth": "day(@0)",
    **dict.fromkeys(("week", "weekofyear"), "weekofyear(@0)"),
    **dict.fromkeys(("dow", "dayofweek", "weekday"), "dayofweek(@0) - 1"),
    **dict.fromkeys(("doy", "dayofyear"), "dayofyear(@0)"),
    "isodow": "weekday(@0) + 1",
    "isoyear": "extract(YEAROFWEEK FROM @0)",
    "yearweek": "extract(YEAROFWEEK FROM @0) * 100 + weekofyear(@0)",
    "decade": "year(@0) div 10",
    "millisecond": f"pmod({MICROS_OF}, 60000000) div 1000",
    "microsecond": f"pmod({MICROS_OF}, 60000000)",
}
_NAIVE = "CAST({} AS TIMESTAMP_NTZ)".format
_ZONE = re.compile(r"UTC|(Africa|America|Antarctica|Asia|Atlantic|Australia|Europe|Indian|Pacific)(/[A-Z][A-Za-z_-]+)+")


def _part(unit: str, moment: Value) -> Value:
    if unit == "epoch":
        rest = f"pmod({MICROS_OF}, 1000)"
        zoned = f"(({MICROS_OF} - {rest}) div 1000 / 1e3D + {rest} / 1e6D)"
        return Value(fill(zoned if moment.type == TIMESTAMPTZ else f"({MICROS_OF} / 1e6D)", moment), DOUBLE)
    if unit not in _PARTS:
        raise Refused(f"the date part '{unit}'")
    return Value(f"CAST({fill(_PARTS[unit], moment)} AS BIGINT)", BIGINT)


def _truncated(spelled: Value, moment: Value) -> Value:
    unit = unit_of(spelled.constant)
    if unit not in (*MICROS, *MONTHS, "day", "week"):
        raise Refused(f"date_trunc() to '{unit}'")
    return Value(f"CAST(date_trunc('{unit}', CAST({moment.sql} AS TIMESTAMP)) AS {held(moment.type)})", moment.type)


def _boundaries(spelled: Value, start: Value, end: Value) -> Value:
    """date_diff counts the boundaries crossed, but whole weeks."""
    unit = unit_of(spelled.constant)
    if unit in ("day", "week"):
        return Value(f"(datediff({end.sql}, {start.sql}) div {7 if unit == 'week' else 1})", BIGINT)
    if unit in MONTHS:
        index = f"(year(@0) * 12 + month(@0) - 1) div {MONTHS[unit]}"
    elif unit in MICROS:
        index = f"({MICROS_OF} - pmod({MICROS_OF}, {MICROS[unit]})) div {MICROS[unit]}"
    else:
        raise Refused(f"date_diff() in '{unit}'")
    return Value(f"({fill(f'({index})', end)} - {fill(f'({index})', start)})", BIGINT)


def _whole_units(spelled: Value, start: Value, end: Value) -> Value:
    unit = unit_of(spelled.constant)
    if not (size := {**MICROS, "day": DAY, "week": 7 * DAY}.get(unit)):
        raise Refused(f"date_sub() in '{unit}'", "use weeks or less, or date_diff()")
    return Value(f"(({fill(MICROS_OF, end)} - {fill(MICROS_OF, start)}) div {size}L)", BIGINT)


def _in_zone(zone: Value, moment: Value) -> Value:
    if not _ZONE.fullmatch(str(zone.constant)):
        raise Refused(f"the time zone '{zone.constant}'", "name it as 'Europe/Paris' or 'UTC'")
    if moment.type == TIMESTAMPTZ:
        return Value(f"convert_timezone('UTC', {zone.sql}, {_NAIVE(moment.sql)})", TIMESTAMP)
    # Of a local time that happens twice, DuckDB takes the later and Spark the earlier.
    later = "convert_timezone(@1, 'UTC', @0 + INTERVAL 1 DAY) - INTERVAL 1 DAY"
    instant = f"IF(convert_timezone('UTC', @1, {later}) = @0, {later}, convert_timezone(@1, 'UTC', @0))"
    return Value(fill(f"CAST({instant} AS TIMESTAMP)", moment, zone), TIMESTAMPTZ)


RULES: Rules = {
    "now get_current_timestamp transaction_timestamp()": (TIMESTAMPTZ, "current_timestamp()"),
    "today current_date()": (DATE, "current_date()"),
    "date_part datepart(TEXT, zoned)": lambda unit, moment: _part(unit_of(unit.constant), moment),
    "date_part datepart(TEXT, moment)": lambda unit, moment: _part(unit_of(unit.constant), moment),
    "epoch(zoned)": partial(_part, "epoch"),
    "date_part datepart(TEXT, interval)": lambda unit, interval: interval_part(unit_of(unit.constant), interval),
    **{f"{unit}(moment)": partial(_part, unit) for unit in (*_PARTS, "epoch") if unit not in ("dow", "doy")},
    **{
        f"{unit}(interval)": partial(interval_part, unit)
        for unit in ("epoch", "year", "month", "day", "hour", "minute", "second")
    },
    "date_trunc datetrunc(TEXT, zoned)": _truncated,
    "date_trunc datetrunc(TEXT, moment)": _truncated,
    "date_diff datediff(TEXT, moment, moment)": _boundaries,
    "date_sub datesub(TEXT, naive, naive)": _whole_units,
    "timezone(TEXT, zoned)": _in_zone,
    "timezone(TEXT, moment)": _in_zone,
    "last_day(moment)": (DATE, "last_day(@0)"),
    "dayname(moment)": (VARCHAR, "date_format(@0, 'EEEE')"),
    "monthname(moment)": (VARCHAR, "date_format(@0, 'MMMM')"),
    "make_date(int, int, int)": (DATE, "make_date(@0, @1, @2)"),
    "make_timestamp(int)": (TIMESTAMP, _NAIVE("timestamp_micros(@0)")),
    "epoch_us(moment)": (BIGINT, MICROS_OF),
    "epoch_ms(moment)": (BIGINT, f"(round({MICROS_OF}, -3) div 1000)"),
    "epoch_ms(int)": (TIMESTAMP, _NAIVE("timestamp_millis(@0)")),
    "to_timestamp(double)": (TIMESTAMPTZ, "timestamp_micros(CAST(rint(@0 * 1e6D) AS BIGINT))"),
}
