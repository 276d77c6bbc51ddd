"""The keys of an ORDER BY."""

from collections.abc import Callable
from typing import NamedTuple

from sqlglot import exp

from pz_pure.spark.refusals import only
from pz_pure.spark.values import Value


class Key(NamedTuple):
    value: Value
    descending: bool
    nulls_first: bool

    @property
    def direction(self) -> str:
        """Always spelled out, since Spark's NULLs are the least by default."""
        return f"{'DESC' if self.descending else 'ASC'} NULLS {'FIRST' if self.nulls_first else 'LAST'}"


def key(ordered: exp.Expr, value: Value) -> Key:
    only(ordered, "this", "desc", "nulls_first")
    return Key(value, bool(ordered.args.get("desc")), bool(ordered.args.get("nulls_first")))


def keys(order: exp.Expr | None, translate: Callable[[exp.Expr], Value]) -> list[Key]:
    return [key(each, translate(each.this)) for each in order.expressions] if order else []
