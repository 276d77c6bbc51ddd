"""Comparisons, and choices between values."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from pz_pure.columns.types import BOOLEAN, VARCHAR, DataType
from pz_pure.spark.casts import cast
from pz_pure.spark.coercion import common_type, unified
from pz_pure.spark.intervals import magnitude
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.types import digits, quoted
from pz_pure.spark.values import INTERVAL, NULL, OPEN, Value, fill, held, text, truth

_EQUALITIES = ("=", "<>", "<=>")


def condition(value: Value) -> str:
    return value.sql if value.type == OPEN else cast(value, BOOLEAN).sql


def _fits(value: Value, type: DataType) -> bool:
    if type.name != "DECIMAL" or value.type.name not in ("DECIMAL", "INTEGER") or value.constant is None:
        return False
    precision, scale = digits(type)
    return digits(value.type)[1] <= scale and abs(Decimal(value.constant)) < 10 ** (precision - scale)


def comparable(values: Sequence[Value], equality: bool = False) -> list[Value]:
    """In one type. Where it changes no answer the first keeps its own, so that Spark can push the test to a file."""
    if any(each.type == OPEN for each in values):
        return [Value(each.sql or "INTERVAL", OPEN) for each in values]
    if all(each.type == INTERVAL for each in values):
        return [magnitude(each) for each in values]
    if nested := next((each.type for each in values if each.type.children), None):
        raise Refused(f"comparing {nested}", "compare its fields or elements")
    typed = [each for each in values if each.type != VARCHAR]
    if equality and typed and typed[0].type != NULL:
        values = [cast(each, typed[0].type) if each.type == VARCHAR else each for each in values]
    if all(_fits(each, values[0].type) for each in values[1:]):
        return [cast(each, values[0].type) for each in values]
    return unified(values, comparing=True)


def compare(operator: str, left: Value, right: Value) -> Value:
    if operator == "=" and isinstance(left.constant, str) and isinstance(right.constant, str):
        return truth(left.constant == right.constant)
    one, other = comparable([left, right], operator in _EQUALITIES)
    return Value(f"({one.sql} {operator} {other.sql})", BOOLEAN)


def between(value: Value, low: Value, high: Value) -> Value:
    return Value(fill("(@0 >= @1 AND @0 <= @2)", *comparable([value, low, high])), BOOLEAN)


def among(value: Value, options: Sequence[Value]) -> Value:
    if all(isinstance(each.constant, str) for each in (value, *options)):
        return truth(value.constant in [each.constant for each in options])
    first, *rest = comparable([value, *options])
    return Value(f"({first.sql} IN ({', '.join(each.sql for each in rest)}))", BOOLEAN)


def choose(branches: Sequence[tuple[Value, Value]], otherwise: Value) -> Value:
    """CASE. DuckDB starts from the type of ELSE."""
    type = common_type([otherwise, *(result for _, result in branches)])
    cases = []
    for test, result in branches:
        if test.constant is True:
            otherwise = result
            break
        if test.constant is not False:
            cases.append(f"WHEN {condition(test)} THEN {cast(result, type).sql}")
    last = cast(otherwise, type).sql
    return Value(f"CASE {' '.join(cases)} ELSE {last} END" if cases else last, type)


def _merged(name: str, *values: Value) -> Value:
    same = unified(values)
    if name != "coalesce" and same[0].type.children:
        raise Refused(f"{name}() of {same[0].type}", "compare its fields or elements")
    return Value(f"{name}({', '.join(each.sql for each in same)})" if same[1:] else same[0].sql, same[0].type)


def _nullif(value: Value, other: Value) -> Value:
    return Value(f"IF({compare('=', value, other).sql}, NULL, {value.sql})", value.type)


def _type_name(value: Value) -> Value:
    if value.type.children:
        return text(str(value.type))._replace(literal=False)
    return text(str(value.type).replace("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"))._replace(literal=False)


def sort_key(value: Value) -> str:
    """Sorts as the value does in DuckDB, where a NULL inside a list or struct is the greatest."""

    def member(sql: str, type: DataType) -> str:
        return f"struct({sql} IS NULL, {sort_key(Value(sql, type))})"

    held(value.type)
    children = value.type.children
    if value.type.name == "LIST":
        return fill("transform(@0, _item -> @1)", value, member("_item", children[0].type))
    if value.type.name == "MAP":
        pair = f"struct({member('_pair.key', children[0].type)}, {member('_pair.value', children[1].type)})"
        return fill("transform(map_entries(@0), _pair -> @1)", value, pair)
    fields = ", ".join(member(f"{value.sql}.{quoted(child.name)}", child.type) for child in children)
    return f"IF({value.sql} IS NULL, NULL, struct({fields}))" if children else value.sql


def group_key(value: Value) -> str:
    if "MAP<" in held(value.type):
        raise Refused("telling rows apart by a MAP", "leave that column out, or cast it to VARCHAR")
    return value.sql


RULES: Rules = {
    "coalesce(any, ...)": partial(_merged, "coalesce"),
    "ifnull(any, any)": partial(_merged, "coalesce"),
    "greatest(any, ...)": partial(_merged, "greatest"),
    "least(any, ...)": partial(_merged, "least"),
    "nullif(any, any)": _nullif,
    "typeof(any)": _type_name,
    "error(text)": (NULL, "IF(@0 IS NULL, NULL, raise_error(@0))"),
}
