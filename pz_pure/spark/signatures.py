"""Picks a function's overload and converts its arguments, as DuckDB's binder does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from pz_pure.columns.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    FLOATS,
    MOMENTS,
    NUMBERS,
    TIMESTAMP,
    TIMESTAMPTZ,
    VARCHAR,
    ZONED,
    DataType,
    decimal,
    list_of,
)
from pz_pure.spark.casts import cast
from pz_pure.spark.refusals import Refused
from pz_pure.spark.values import FLOAT, INTEGER, INTERVAL, NULL, OPEN, RANGES, Value, fill, held

Body = tuple[DataType | None, str] | Callable[..., Value]
"""A result type (None: the first argument's) and a template, or a function of the arguments."""
Rules = Mapping[str, Body]
"""By signature, as in `substr substring(text, int)`. A kind in capitals must be a constant, and `...` repeats one."""


class _Kind(NamedTuple):
    accepts: Iterable[str] | None
    default: DataType
    converts: bool = False


_KINDS = {
    "text": _Kind(("VARCHAR", "JSON"), VARCHAR, converts=True),
    "bool": _Kind(("BOOLEAN",), BOOLEAN),
    "int": _Kind(RANGES.keys() - {"HUGEINT", "UBIGINT"}, BIGINT, converts=True),
    "int32": _Kind(("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT"), INTEGER, converts=True),
    "integer": _Kind(RANGES, BIGINT),
    "decimal": _Kind(("DECIMAL",), decimal(18, 3)),
    "float": _Kind(FLOATS, FLOAT),
    "double": _Kind(NUMBERS, DOUBLE, converts=True),
    "number": _Kind(NUMBERS, BIGINT),
    "date": _Kind(("DATE",), DATE),
    "zoned": _Kind(("TIMESTAMPTZ",), TIMESTAMPTZ),
    "moment": _Kind(MOMENTS, TIMESTAMP, converts=True),
    "naive": _Kind(MOMENTS - ZONED, TIMESTAMP, converts=True),
    "interval": _Kind(("INTERVAL",), INTERVAL),
    "blob": _Kind(("BLOB",), DataType("BLOB")),
    "list": _Kind(("LIST",), list_of(INTEGER)),
    "struct": _Kind(("STRUCT",), OPEN),
    "any": _Kind(None, NULL),
}


class Overload(NamedTuple):
    kinds: tuple[str, ...]
    body: Body


def overloads(*tables: Rules) -> dict[str, list[Overload]]:
    found: dict[str, list[Overload]] = {}
    for signature, body in (rule for table in tables for rule in table.items()):
        names, _, kinds = signature.removesuffix(")").partition("(")
        for name in names.split():
            found.setdefault(name, []).append(Overload(tuple(kinds.split(", ")) if kinds else (), body))
    return found


def _spread(kinds: tuple[str, ...], count: int) -> tuple[str, ...]:
    return (*kinds[:-1], *kinds[-2:-1] * (count - len(kinds) + 1)) if kinds[-1:] == ("...",) else kinds


def _takes(kind: str, value: Value) -> bool:
    accepts = _KINDS[kind.lower()].accepts
    if kind.isupper() and value.constant is None:
        return False
    return value.type in (NULL, OPEN) or accepts is None or value.type.name in accepts


def _argument(name: str, value: Value) -> Value:
    kind = _KINDS[name.lower()]
    if name == "interval":
        return value if value.type == INTERVAL else Value("", INTERVAL, span=value.span._replace(days="int(NULL)"))
    held(value.type)
    return cast(value, kind.default) if kind.converts or (value.type in (NULL, OPEN) and kind.accepts) else value


def call(name: str, candidates: Sequence[Overload], arguments: Sequence[Value]) -> Value:
    """An open argument takes the first overload that could fit, and leaves the result's type open."""
    is_open = any(each.type == OPEN for each in arguments)
    sized = [
        (kinds, body) for spec, body in candidates if len(kinds := _spread(spec, len(arguments))) == len(arguments)
    ]
    for kinds, body in sized:
        if not all(map(_takes, kinds, arguments)):
            continue
        # Constants, such as patterns and formats, can be judged already. Anything else could be misjudged.
        if is_open and callable(body) and "TEXT" not in kinds:
            texts = [each.sql or "INTERVAL" for each in arguments]
            return Value(f"{name}({', '.join(texts)})" if name[0].isalpha() else f"({f' {name} '.join(texts)})", OPEN)
        given = list(map(_argument, kinds, arguments))
        result = body(*given) if callable(body) else Value(fill(body[1], *given), body[0] or given[0].type)
        return Value(result.sql, OPEN) if is_open else result
    if any(all(map(_takes, map(str.lower, kinds), arguments)) for kinds, _ in sized):
        raise Refused(f"{name}() with a computed argument", "write its pattern, format, unit or count as a literal")
    types = ", ".join(str(each.type) for each in arguments)
    raise Refused(f"{name}({types})", "cast the arguments, or see docs/spark-sql.md for the forms that translate")
