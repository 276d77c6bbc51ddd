"""Casts that round, overflow and fail as DuckDB's do."""

from pz_pure.columns.types import BOOLEAN, DATE, DOUBLE, FLOATS, NUMBERS, VARCHAR, DataType
from pz_pure.spark.from_text import from_text
from pz_pure.spark.refusals import Refused
from pz_pure.spark.to_text import to_text
from pz_pure.spark.types import digits
from pz_pure.spark.values import FLOAT, NULL, OPEN, RANGES, Value, failure, fill, held, integer

_EXACT_MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")


def cast(value: Value, to: DataType, lenient: bool = False) -> Value:
    """`lenient` is TRY_CAST."""
    if to == OPEN:
        return Value(value.sql, OPEN)
    target, _ = held(to), held(value.type)
    if value.type == to:
        return value._replace(literal=False)
    if value.type in (NULL, OPEN):
        return Value(f"CAST({value.sql} AS {target})", to)
    if value.type.name in RANGES and isinstance(value.constant, int) and value.constant in RANGES.get(to.name, ()):
        return integer(value.constant, to)
    converted = Value(_converted(value, to, lenient), to)
    return converted._replace(constant=value.constant) if to == DOUBLE and value.type.name in NUMBERS else converted


def _converted(value: Value, to: DataType, lenient: bool) -> str:
    source = value.type
    if lenient and to.name == "HUGEINT":
        raise Refused("TRY_CAST to HUGEINT", "Spark holds only 38 of its digits; use DECIMAL(38,0)")
    if to == VARCHAR:
        return to_text(value)
    if source == VARCHAR and (parsed := from_text(value, to, lenient)):
        return within(parsed, to, lenient)
    if source.name in NUMBERS and to == BOOLEAN:
        return f"({value.sql} <> 0)"
    if (source.name in NUMBERS or source == BOOLEAN) and to.name in NUMBERS:
        return within(_number(value, to, lenient), to, lenient)
    if (source == DATE or source.name.startswith("TIMESTAMP")) and to.name in _EXACT_MOMENTS:
        return f"CAST({value.sql} AS {held(to)})"
    if source.name == to.name == "LIST":
        item = cast(Value("_item", source.children[0].type), to.children[0].type, lenient)
        return fill("transform(@0, _item -> @1)", value, item)
    raise Refused(f"a cast from {source} to {to}")


def _bad(to: DataType, lenient: bool) -> str:
    return "NULL" if lenient else failure(f"a value is out of range for {to}")


def within(sql: str, to: DataType, lenient: bool = False) -> str:
    """Spark holds an unsigned integer in a wider type, which does not check its range."""
    if to.name not in RANGES or RANGES[to.name].start:
        return sql
    return fill(f"IF(@0 < 0 OR @0 > {RANGES[to.name].stop - 1}, {_bad(to, lenient)}, @0)", sql)


def _number(value: Value, to: DataType, lenient: bool) -> str:
    source, verb, sql = value.type, "TRY_CAST" if lenient else "CAST", value.sql
    if source == DOUBLE and to == FLOAT:
        overflows = "abs(CAST(@0 AS FLOAT)) = double('inf') AND abs(@0) < double('inf')"
        return fill(f"IF({overflows}, {_bad(to, lenient)}, CAST(@0 AS FLOAT))", sql)
    if source.name in FLOATS and to.name not in FLOATS:
        sql = _from_float(f"CAST({sql} AS DOUBLE)" if source == FLOAT else sql, to, lenient)
    elif source.name == "DECIMAL" and to.name in RANGES:
        sql = f"round({sql})"
    return f"{verb}({sql} AS {held(to)})"


def _from_float(sql: str, to: DataType, lenient: bool) -> str:
    """DuckDB scales in floating point and takes the exact integer. Spark would go by the printed digits."""
    precision, scale = digits(to)
    whole = fill("round(@0 * @1)", sql, f"1e{scale}D") if to.name == "DECIMAL" else f"rint({sql})"
    if precision <= 18 or to.name == "BIGINT":
        fits, exact = "@0 >= -9223372036854775808D AND @0 < 9223372036854775808D", "CAST(@0 AS BIGINT)"
    else:
        shift = "CAST(greatest(log2(abs(@0)) - 58, 0) / 2 AS INT)"
        fits = "abs(@0) < 1e38D"
        exact = f"CAST(CAST(@0 / pow(4, {shift}) AS BIGINT) AS DECIMAL(38,0))" + f" * shiftleft(1L, {shift})" * 2
    scaled = f"{exact} * 1e-{scale}BD" if scale else exact
    return fill(f"IF(NOT ({fits}), {_bad(to, lenient)}, {scaled})", whole)
