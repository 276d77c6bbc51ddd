"""Operators and functions on numbers."""

from functools import partial

from pz_pure.columns.types import BIGINT, BOOLEAN, DOUBLE, FLOATS, DataType, decimal
from pz_pure.spark.casts import cast, within
from pz_pure.spark.coercion import adapts, common_type
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.types import digits
from pz_pure.spark.values import FLOAT, HUGEINT, RANGES, TINYINT, Value, failure, fill, held

_FLOOR = "IF(rint(@0) > @0, rint(@0) - 1, rint(@0))"
_CEILING = "(-IF(rint(@0) < @0, -rint(@0) - 1, -rint(@0)))"
_BY_ZERO = failure("division by zero")


def _typed(sql: str, type: DataType) -> Value:
    return Value(within(f"CAST({sql} AS {held(type)})", type), type)


def _operand_type(left: Value, right: Value) -> DataType:
    type = common_type([left, right], comparing=True)
    # DuckDB's operators prefer BIGINT to any type that neither side has.
    widened = type.name in RANGES and type not in (left.type, right.type) and type != HUGEINT
    return BIGINT if widened and not adapts(left, type) else type


def _plain(operator: str, left: Value, right: Value, type: DataType) -> Value:
    sql = f"({cast(left, type).sql} {operator} {cast(right, type).sql})"
    return _typed(sql, type) if held(type).startswith("DECIMAL") else Value(within(sql, type), type)


def _sum(operator: str, left: Value, right: Value) -> Value:
    type = _operand_type(left, right)
    if type.name != "DECIMAL":
        return _plain(operator, left, right, type)
    precision, scale = digits(type)
    if precision == 38:
        return _plain(operator, left, right, type)
    return _typed(f"{left.sql} {operator} {right.sql}", decimal(precision + 1, scale))


def _product(left: Value, right: Value) -> Value:
    type = _operand_type(left, right)
    if type.name != "DECIMAL":
        return _plain("*", left, right, type)
    (p1, s1), (p2, s2) = digits(left.type), digits(right.type)
    if s1 + s2 > 38:
        raise Refused("a product with more than 38 decimal places", "cast one side to DOUBLE")
    most = 18 if max(p1, p2) <= 18 and s1 + s2 < 18 else 38
    return _typed(f"{left.sql} * {right.sql}", decimal(min(p1 + p2, most), s1 + s2))


def _floating(template: str, by_zero: str, left: Value, right: Value) -> Value:
    type = FLOAT if _operand_type(left, right) == FLOAT else DOUBLE
    guarded = template if right.constant else f"IF(@1 = 0, {by_zero}, {template})"
    sql = fill(guarded, cast(left, type), cast(right, type))
    return _typed(sql, type) if type == FLOAT else Value(sql, type)


def _quotient(left: Value, right: Value) -> Value:
    type = _operand_type(left, right)
    if type.name not in RANGES:
        return _floating("(@0 / @1)", f"IF(@0 IS NULL, NULL, {_BY_ZERO})", left, right)
    # Spark's `div` gives a BIGINT, and wraps around when a decimal's quotient is larger.
    template = "(@0 - @0 % @1) / @1" if held(type).startswith("DECIMAL") else "@0 div @1"
    return _typed(fill(f"({template})", cast(left, type), cast(right, type)), type)


def _remainder(left: Value, right: Value) -> Value:
    type = _operand_type(left, right)
    if type.name == "DECIMAL" and max(p - s for p, s in map(digits, (left.type, right.type))) + digits(type)[1] > 38:
        left, type = cast(left, DOUBLE), DOUBLE
    if type.name in FLOATS:
        return _floating("(@0 % @1)", "@0 * double('nan')", left, right)
    return _plain("%", left, right, type)


def _bits(operator: str, left: Value, right: Value) -> Value:
    type = _operand_type(left, right)
    if held(type).startswith("DECIMAL"):
        raise Refused(f"{operator} on {type}", "cast to BIGINT")
    return _plain(operator, left, right, type)


def _negated(value: Value) -> Value:
    return Value(within(f"(-{value.sql})", value.type), value.type)


def _rounded(places: int) -> str:
    """DuckDB scales in floating point. Spark would go by the printed digits, and lose the sign of zero."""
    power = f"1e{abs(places)}D"
    if places > 0:
        # A half that only the multiplication made goes down. Dekker's split gives that product's error.
        scaled, high = f"abs(@0) * {power}", "(abs(@0) * 134217729 - (abs(@0) * 134217729 - abs(@0)))"
        short = f"{high} * {power} - {scaled} + (abs(@0) - {high}) * {power} < 0"
        size = f"IF({scaled} % 1 = 0.5D, {scaled} + IF({short}, -0.5D, 0.5D), rint({scaled})) / {power}"
        return f"IF({scaled} < double('inf'), signum(@0) * ({size}), @0)"
    return f"(signum(@0) * round(abs(@0) / {power}) * {power})" if places else "(signum(@0) * round(abs(@0)))"


def _round(value: Value, places: Value | None = None) -> Value:
    count, type = int(places.constant or 0) if places else 0, value.type
    if abs(count) > (11 if type.name in FLOATS else 38):
        raise Refused(f"round() of {type} to {count} places", "round to fewer")
    if type.name in FLOATS:
        return _typed(fill(_rounded(count), cast(value, DOUBLE)), type)
    precision, scale = digits(type)
    if type.name == "DECIMAL":
        type = decimal(min(precision + (count < 0 and not scale), 38), max(min(count, scale), 0))
    elif not RANGES[type.name].start:
        raise Refused(f"round({type})", "cast to BIGINT")
    return _typed(f"round({value.sql}, {min(count, scale)})", type)


def _whole(of_float: str, of_decimal: str, value: Value) -> Value:
    if value.type.name == "DECIMAL":
        return _typed(fill(of_decimal, value), decimal(digits(value.type)[0], 0))
    type = FLOAT if value.type == FLOAT else DOUBLE
    return _typed(fill(of_float, cast(value, DOUBLE)), type)


def _logarithm(template: str) -> str:
    return f"CASE WHEN @0 = 0 THEN double('-inf') WHEN @0 < 0 THEN double('nan') ELSE {template} END"


_divide = partial(_floating, "(@0 / @1)", "@0 * pow(@1, -1)")

RULES: Rules = {
    "+(number, number)": partial(_sum, "+"),
    "-(number, number)": partial(_sum, "-"),
    "-(number)": _negated,
    "*(number, number)": _product,
    "/(number, number)": _divide,
    "//(number, number)": _quotient,
    "% mod(number, number)": _remainder,
    "&(integer, integer)": partial(_bits, "&"),
    "|(integer, integer)": partial(_bits, "|"),
    "xor(integer, integer)": partial(_bits, "^"),
    "abs(number)": (None, "abs(@0)"),
    "sign(number)": (TINYINT, "CAST(IF(isnan(@0), 0, signum(@0)) AS TINYINT)"),
    "round(number)": _round,
    "round(number, INT32)": _round,
    "floor(number)": partial(_whole, _FLOOR, "floor(@0)"),
    "ceil ceiling(number)": partial(_whole, _CEILING, "ceil(@0)"),
    "trunc(integer)": (None, "@0"),
    "trunc(number)": partial(_whole, f"IF(@0 < 0, {_CEILING}, {_FLOOR})", "IF(@0 < 0, ceil(@0), floor(@0))"),
    "pow power(double, double)": (
        DOUBLE,
        "IF(@1 IS NOT NULL AND (@0 = 1 OR @0 = -1 AND abs(@1) = double('inf')), 1D, pow(@0, @1))",
    ),
    "ln(double)": (DOUBLE, _logarithm("ln(@0)")),
    "log log10(double)": (DOUBLE, _logarithm("log10(@0)")),
    "log2(double)": (DOUBLE, _logarithm("IF(pow(2, rint(log2(@0))) = @0, rint(log2(@0)), log2(@0))")),
    "pi()": (DOUBLE, "pi()"),
    "atan2(double, double)": (DOUBLE, "atan2(@0, @1)"),
    "isnan(double)": (BOOLEAN, "(@0 = double('nan'))"),
    "isinf(double)": (BOOLEAN, "(abs(@0) = double('inf'))"),
    "isfinite(double)": (BOOLEAN, "(abs(@0) < double('inf'))"),
    **{
        f"{name}(double)": (DOUBLE, f"{name}(@0)")
        for name in ("sqrt", "cbrt", "exp", "sin", "cos", "tan", "asin", "acos", "atan", "radians", "degrees")
    },
}
