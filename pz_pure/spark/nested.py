"""Lists and structs."""

from functools import partial

from pz_pure.columns.types import BIGINT, BOOLEAN, VARCHAR, Column, DataType, list_of
from pz_pure.spark.casts import cast
from pz_pure.spark.coercion import common_type, unified
from pz_pure.spark.intervals import magnitude
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.types import quoted
from pz_pure.spark.values import INTEGER, INTERVAL, NULL, OPEN, Value, fill, held, integer, string
from pz_pure.sqltext import fold

_ONE = integer(1, BIGINT)


def item_type(value: Value) -> DataType:
    if value.type != OPEN and value.type.name != "LIST":
        raise Refused(f"{value.type} in place of a list")
    return value.type.children[0].type if value.type.children else OPEN


def field(value: Value, name: str) -> Value:
    if value.type == OPEN:
        return Value(f"{value.sql}.{quoted(name)}", OPEN)
    for child in value.type.children if value.type.name == "STRUCT" else ():
        if fold(child.name) == fold(name):
            return Value(f"{value.sql}.{quoted(child.name)}", child.type)
    raise Refused(f"the field '{name}' of {value.type}", "name a field of a STRUCT")


def struct(fields: list[tuple[str, Value]]) -> Value:
    members = [(name, cast(value, INTEGER) if value.type == NULL else value) for name, value in fields]
    type = DataType("STRUCT", (), tuple(Column(name, value.type) for name, value in members))
    sql = f"named_struct({', '.join(f'{string(name)}, {value.sql}' for name, value in members)})"
    if any(value.type == OPEN for _, value in members):
        return Value(sql, OPEN)
    held(type)
    return Value(sql, type)


def _list(*items: Value) -> Value:
    same = unified(items)
    if same[0].type == NULL:
        raise Refused("a list of no type", "cast one of its elements")
    return Value(f"array({', '.join(each.sql for each in same)})", list_of(same[0].type))


def _element(items: Value, index: Value) -> Value:
    return Value(fill("try_element_at(@0, int(nullif(@1, 0)))", items, index), item_type(items))


def _contains(items: Value, wanted: Value) -> Value:
    type = common_type([Value("", item_type(items)), wanted])
    if type.children:
        raise Refused(f"searching a list for {type}", "compare its fields or elements")
    template = "IF(@0 IS NULL OR @1 IS NULL AND size(@0) > 0, NULL, coalesce(array_contains(@0, @1), FALSE))"
    return Value(fill(template, cast(items, list_of(type)), cast(wanted, type)), BOOLEAN)


def _joined(items: Value, separator: Value) -> Value:
    template = "IF(size(@0) > 0 AND array_max(@0) IS NULL, NULL, array_join(@0, @1))"
    return Value(fill(template, cast(items, list_of(VARCHAR)), separator), VARCHAR)


def _slice(cut: str, size: str) -> str:
    first = f"greatest(IF(@1 < 0, {size}(@0) + @1 + 1, @1), 1)"
    last = f"IF(@2 < 0, {size}(@0) + @2 + 1, least(@2, {size}(@0)))"
    sliced = f"{cut}(@0, int({first}), int(greatest({last} - {first} + 1, 0)))"
    return f"IF(@1 IS NULL OR @2 IS NULL, NULL, {sliced})"


def _series(closed: bool, start: Value, stop: Value, step: Value = _ONE) -> Value:
    size = magnitude(step).constant if step.type == INTERVAL and not step.span.months else step.constant
    if not size:
        raise Refused("a series with this step", "write a fixed number, or an INTERVAL of days or less")
    by = f"make_dt_interval(0, 0, 0, {size}e-6BD)" if step.type == INTERVAL else step.sql
    ahead = f"{'<' if int(size) > 0 else '>'}{'=' * closed}"
    items = f"sequence(@0, @1, {by})" if closed else f"array_remove(sequence(@0, @1, {by}), @1)"
    template = f"CASE WHEN @0 {ahead} @1 THEN {items} WHEN NOT @0 {ahead} @1 THEN array() END"
    return Value(fill(template, start, stop), list_of(start.type))


RULES: Rules = {
    "array_slice list_slice(text, int, int)": (VARCHAR, _slice("substring", "length")),
    "array_slice list_slice(list, int, int)": (None, _slice("slice", "size")),
    **{
        f"{name}({kinds})": body
        for name, series in (("range", partial(_series, False)), ("generate_series", partial(_series, True)))
        for kinds, body in (
            ("int", partial(series, integer(0, BIGINT))),
            ("int, int", series),
            ("int, int, int", series),
            ("naive, naive, interval", series),
        )
    },
    "list_value(any, ...)": _list,
    "length len array_length(list)": (BIGINT, "CAST(array_size(@0) AS BIGINT)"),
    "array_extract list_extract list_element(list, int)": _element,
    "array_extract(text, int)": (VARCHAR, "substring(@0, @1, IF(@1 = 0, 0, 1))"),
    "array_extract struct_extract(struct, TEXT)": lambda value, name: field(value, name.constant),
    "list_contains array_contains list_has array_has contains(list, any)": _contains,
    "array_to_string(list, TEXT)": _joined,
}
