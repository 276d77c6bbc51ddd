"""Which types hold all the values of others."""

from pz_pure.columns.types import DOUBLE, FLOATS, MOMENTS, TIMESTAMP, VARCHAR, ZONED, DataType, decimal

_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
RANGES = {name: range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for name, bits in _BITS.items()}
RANGES |= {f"U{name}": range(2**bits) for name, bits in _BITS.items()}
_FRACTIONS = {"DATE": -1, "TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP_NS": 9, "TIMESTAMPTZ_NS": 9}


def digits(kind: DataType) -> tuple[int, int] | None:
    """Before and after the point, for an integer or a decimal."""
    if kind.name == "DECIMAL":
        return int(kind.params[0]) - int(kind.params[1]), int(kind.params[1])
    return (len(str(RANGES[kind.name][-1])), 0) if kind.name in RANGES else None


def fraction(kind: DataType) -> int:
    """The digits of a second that a time type keeps."""
    return _FRACTIONS.get(kind.name, 6)


def wider(old: DataType, new: DataType) -> DataType | None:
    """A type of the same family as `old` that holds its values, and as many of `new`'s as one can."""
    if old in (new, VARCHAR):
        return old
    if old.name in RANGES and new.name in RANGES:
        low, high = min(RANGES[old.name][0], RANGES[new.name][0]), max(RANGES[old.name][-1], RANGES[new.name][-1])
        holding = (name for name in (old.name, new.name, *_BITS) if low in RANGES[name] and high in RANGES[name])
        return DataType(next(holding, "HUGEINT")) if old.name != "UHUGEINT" else old
    if (first := digits(old)) and (second := digits(new)):
        scale = min(max(first[1], second[1]), 38 - first[0])
        return decimal(min(38, max(first[0], second[0]) + scale), scale) if scale >= first[1] else None
    if new.name in FLOATS and first:
        return DOUBLE if old.name in RANGES and first[0] <= 15 else wider(old, decimal(38, 18))
    if old.name in FLOATS and (new.name in FLOATS or digits(new)):
        return DOUBLE
    if old.name in MOMENTS and new.name in MOMENTS and fraction(old) <= 6:
        return old if old.name in ZONED else new if old.name == "DATE" and new.name == "TIMESTAMPTZ" else TIMESTAMP
    return None
