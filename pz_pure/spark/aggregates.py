"""Aggregate functions, over a group or a window."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from pz_pure.columns.types import BIGINT, BOOLEAN, DOUBLE, VARCHAR, DataType, decimal, list_of
from pz_pure.spark.casts import cast
from pz_pure.spark.conditions import group_key, sort_key
from pz_pure.spark.ordering import Key
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules, call, overloads
from pz_pure.spark.types import digits
from pz_pure.spark.values import HUGEINT, INTEGER, OPEN, Value, fill, held, text

ORDER_MATTERS = "Spark keeps no order of rows, so give it an ORDER BY"
_ORDERED = ("first", "last", "arbitrary", "list", "array_agg", "string_agg", "group_concat", "listagg")
_SPREADS = {"stddev stddev_samp": "stddev_samp", "stddev_pop": "stddev_pop", "variance var_samp": "var_samp"}
_SPREADS |= {"var_pop": "var_pop"}


class Use(NamedTuple):
    """How an aggregate is called."""

    place: Callable[[str], str]
    """From a call of Spark's aggregate to what stands for its result."""
    distinct: bool = False
    order: Sequence[Key] = ()
    windowed: bool = False

    def of(self, name: str, *arguments: str) -> str:
        if self.distinct and self.windowed:
            raise Refused("DISTINCT in a window function other than count()", "remove the duplicates in a CTE first")
        return self.place(f"{name}({'DISTINCT ' * self.distinct}{', '.join(arguments)})")


def _plain(use: Use, name: str, type: DataType | None, value: Value) -> Value:
    return Value(use.of(name, value.sql), type or value.type)


def _count(use: Use, value: Value) -> Value:
    if use.distinct and use.windowed:
        return Value(f"CAST(size({use.place(f'collect_set({_flat(value).sql})')}) AS BIGINT)", BIGINT)
    return Value(use.of("count", group_key(value) if use.distinct else value.sql), BIGINT)


def _flat(value: Value) -> Value:
    if value.type.children:
        raise Refused(f"this aggregate of {value.type}", "aggregate its fields or elements")
    return value


def _sum(use: Use, value: Value) -> Value:
    value = cast(value, INTEGER) if value.type == BOOLEAN else value
    type = decimal(38, digits(value.type)[1]) if value.type.name == "DECIMAL" else HUGEINT
    wide = cast(value, decimal(19, 0)) if value.type == BIGINT else value
    return Value(f"CAST({use.of('sum', wide.sql)} AS {held(type)})", type)


def _mean(use: Use, value: Value) -> Value:
    """One division of whole numbers, so that the mean of equal values is that value."""
    total, count, scale = f"double({_sum(use, value).sql})", use.of("count", value.sql), digits(value.type)[1]
    total, count = (f"rint({total} * 1e{scale}D)", f"{count} * 1e{scale}D") if scale else (total, count)
    return Value(f"try_divide({total}, {count})", DOUBLE)


def _spread(use: Use, name: str, value: Value) -> Value:
    result = use.of(name, value.sql)
    return Value(f"IF({use.of('count', value.sql)} = 1, 0D, {result})" if name.endswith("pop") else result, DOUBLE)


def _decimal_median(use: Use, value: Value) -> Value:
    """Halfway between the middle two, cut towards zero."""
    both = "(get(@0, int((size(@0) - 1) div 2)) + get(@0, int(size(@0) div 2)))"
    pair = fill(both, f"sort_array({use.of('collect_list', value.sql)})")
    return Value(fill(f"CAST((@0 - @0 % 2e-{digits(value.type)[1]}BD) * 0.5BD AS {value.type})", pair), value.type)


def _quantile(use: Use, value: Value, share: Value | None = None) -> Value:
    if value.type.name in ("DECIMAL", "FLOAT"):
        raise Refused(f"a median or quantile of {value.type}", "cast it to DOUBLE")
    if share and not 0 <= float(share.constant or 0) <= 1:
        raise Refused("a quantile outside 0 to 1", "give a share such as 0.95")
    return Value(use.of("percentile", cast(value, DOUBLE).sql, share.sql if share else "0.5D"), DOUBLE)


def _at_extreme(use: Use, name: str, value: Value, by: Value) -> Value:
    return Value(use.of(name, value.sql, f"IF({value.sql} IS NULL, NULL, {sort_key(by)})"), value.type)


def _ranks(key: Key) -> tuple[str, str]:
    """Two values that sort in the key's direction."""
    return f"{key.value.sql} IS {'NOT ' * (key.nulls_first != key.descending)}NULL", sort_key(key.value)


def _end(use: Use, last: bool, value: Value) -> Value:
    if len({key.descending for key in use.order}) > 1:
        return Value(f"try_element_at({_list(use, value).sql}, {-1 if last else 1})", value.type)
    ranks = ", ".join(rank for key in use.order for rank in _ranks(key))
    name = "max_by" if use.order[0].descending != last else "min_by"
    return Value(use.of(name, value.sql, f"struct({ranks})"), value.type)


def _list(use: Use, value: Value) -> Value:
    ranks = "".join(f", 'k{at}', struct({', '.join(_ranks(key))})" for at, key in enumerate(use.order))
    rows = use.of("collect_list", f"named_struct('v', {value.sql}{ranks})")
    cases = " ".join(
        f"WHEN _a.k{at} < _b.k{at} THEN {sign * -1} WHEN _a.k{at} > _b.k{at} THEN {sign}"
        for at, sign in enumerate(-1 if key.descending else 1 for key in use.order)
    )
    template = f"IF(size(@0) = 0, NULL, array_sort(@0, (_a, _b) -> CASE {cases} ELSE 0 END).v)"
    return Value(fill(template, rows), list_of(value.type))


def _joined(use: Use, value: Value, separator: Value | None = None) -> Value:
    items = _list(use, cast(value, VARCHAR))
    return Value(fill("IF(array_max(@0) IS NULL, NULL, array_join(@0, @1))", items, separator or text(",")), VARCHAR)


def _rules(use: Use) -> Rules:
    return {
        "count count_star()": lambda: Value(use.of("count", "1"), BIGINT),
        "count(any)": partial(_count, use),
        "count_if countif(bool)": partial(_sum, use),
        **{f"sum({kind})": partial(_sum, use) for kind in ("integer", "decimal", "bool")},
        "sum(double)": partial(_plain, use, "sum", DOUBLE),
        **{f"avg mean({kind})": partial(_mean, use) for kind in ("integer", "decimal")},
        "avg mean(double)": partial(_plain, use, "avg", DOUBLE),
        "min(any)": lambda value: _plain(use, "min", None, _flat(value)),
        "max(any)": lambda value: _plain(use, "max", None, _flat(value)),
        "bool_and(bool)": partial(_plain, use, "bool_and", BOOLEAN),
        "bool_or(bool)": partial(_plain, use, "bool_or", BOOLEAN),
        **{f"{names}(double)": partial(_spread, use, name) for names, name in _SPREADS.items()},
        "median(integer)": partial(_quantile, use),
        "median(decimal)": partial(_decimal_median, use),
        "median(number)": partial(_quantile, use),
        "quantile_cont(number, DOUBLE)": partial(_quantile, use),
        "any_value(any)": lambda value: Value(use.of("any_value", value.sql, "TRUE"), value.type),
        "arg_max argmax max_by(any, any)": partial(_at_extreme, use, "max_by"),
        "arg_min argmin min_by(any, any)": partial(_at_extreme, use, "min_by"),
        "first arbitrary(any)": partial(_end, use, False),
        "last(any)": partial(_end, use, True),
        "list array_agg(any)": partial(_list, use),
        "string_agg group_concat listagg(any)": partial(_joined, use),
        "string_agg group_concat listagg(any, TEXT)": partial(_joined, use),
    }


AGGREGATES = frozenset(overloads(_rules(Use(str))))


def aggregate(name: str, arguments: Sequence[Value], use: Use) -> Value:
    if name in _ORDERED and not use.order:
        raise Refused(f"{name}() without an order", f"{ORDER_MATTERS}, as in {name}(x ORDER BY y)")
    if use.order and name not in _ORDERED:
        raise Refused(f"ORDER BY in {name}()", "leave it out, or use first()")
    if any(each.type == OPEN for each in arguments):
        return Value(
            use.place(f"{name}({'DISTINCT ' * use.distinct}{', '.join(each.sql for each in arguments)})"), OPEN
        )
    return call(name, overloads(_rules(use))[name], arguments)
