"""The type in which DuckDB makes values meet."""

from collections.abc import Sequence
from functools import reduce

from pz_pure.columns.types import BOOLEAN, DOUBLE, FLOATS, NUMBERS, VARCHAR, DataType, decimal, list_of
from pz_pure.spark.casts import cast
from pz_pure.spark.refusals import Refused
from pz_pure.spark.types import digits
from pz_pure.spark.values import FLOAT, NULL, OPEN, RANGES, Value

_MOMENTS = ("DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMPTZ")


def mismatch(*types: DataType) -> Refused:
    return Refused(f"mixing {' and '.join(map(str, types))}", "cast them to one type")


def adapts(value: Value, type: DataType) -> bool:
    """Whether it is a literal that takes this type."""
    if isinstance(value.constant, str):
        return value.literal
    return value.literal and type.name in RANGES and value.constant in RANGES[type.name]


def _integers(left: DataType, right: DataType) -> DataType:
    both = RANGES[left.name], RANGES[right.name]
    least, most = min(each.start for each in both), max(each.stop for each in both) - 1
    fitting = (name for name, each in RANGES.items() if least in each and most in each)
    return DataType(min(fitting, key=lambda name: RANGES[name].stop - RANGES[name].start))


def _decimals(left: DataType, right: DataType, comparing: bool) -> DataType:
    (p1, s1), (p2, s2) = digits(left), digits(right)
    whole, scale = max(p1 - s1, p2 - s2), max(s1, s2)
    if whole + scale > 38 and not comparing and left.name == right.name:
        scale = 38 - whole
    return decimal(min(whole + scale, 38), scale)


def _meet(left: Value, right: Value, comparing: bool) -> DataType:
    one, other = left.type, right.type
    names = {one.name, other.name}
    if OPEN in (one, other):
        return OPEN
    if one == other or NULL in (one, other):
        return other if one == NULL else one
    if left.literal and right.literal and VARCHAR in (one, other):
        return other if one == VARCHAR else one
    if not right.literal and adapts(left, other):
        return other
    if not left.literal and adapts(right, one):
        return one
    if names <= RANGES.keys():
        return _integers(one, other)
    if names <= NUMBERS:
        return (DOUBLE if DOUBLE in (one, other) else FLOAT) if names & FLOATS else _decimals(one, other, comparing)
    if BOOLEAN in (one, other) and names & RANGES.keys():
        return other if one == BOOLEAN else one
    if names <= set(_MOMENTS):
        return DataType(max(names, key=_MOMENTS.index))
    if names == {"LIST"}:
        return list_of(_meet(Value("", one.children[0].type), Value("", other.children[0].type), comparing))
    raise mismatch(one, other)


def common_type(values: Sequence[Value], comparing: bool = False) -> DataType:
    """From left to right, since a literal adapts only to its first partner."""

    def met(left: Value, right: Value) -> Value:
        still_text = comparing and all(each.literal and each.type == VARCHAR for each in (left, right))
        return left if still_text else Value("", _meet(left, right, comparing))

    return reduce(met, values).type


def unified(values: Sequence[Value], comparing: bool = False) -> list[Value]:
    type = common_type(values, comparing)
    return [cast(value, type) for value in values]
