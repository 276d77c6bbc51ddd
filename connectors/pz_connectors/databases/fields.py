"""The values that describe a database's columns and how they travel, with helpers that dialects share."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pz_pure.columns.conform import conform, unless_null
from pz_pure.columns.from_text import Fail
from pz_pure.columns.types import MOMENTS, VARCHAR, DataType, decimal


class Field(NamedTuple):
    """A column in the database."""

    name: str
    native: str
    kind: str
    """`native` in lower case, without its parameters."""
    type: DataType
    open: bool = False
    """Whether only its values can show which type holds them. `type` is then the one to start from."""
    size: int | None = None
    """The most characters or bytes, or digits after the point."""
    collation: str | None = None
    required: bool = False
    identity: bool = False
    """Whether the database numbers it, and refuses to update it."""
    fixed: bool = False
    """Whether something other than its kind keeps its type from being changed."""


class Target(NamedTuple):
    fields: tuple[Field, ...]
    definition: str = ""
    takes_bulk: bool = True
    """Whether a bulk load into it behaves as an INSERT does."""
    unsafe: str | None = None
    """Why a write to it could not be rolled back."""
    unique: tuple[frozenset[str], ...] = ()
    """Sets of columns on which `INSERT ... ON CONFLICT` can match."""
    hides_rows: bool = False
    refers_only_to_itself: bool = False
    """Whether foreign keys point at it, and all of them are its own."""


class Carrier(NamedTuple):
    """How a column travels: the database sends it as `wire`, and DuckDB decodes that to `type`."""

    name: str
    sent: str
    wire: DataType
    type: DataType
    decode: Callable[[str, Fail], str] = lambda value, _: value


class Shape(NamedTuple):
    """What a new column must allow for, besides its type."""

    longest: int | None = None
    keys: int = 0
    """If it is a merge key, how many of those are text."""
    other_keys: int = 0


def split_type(native: str) -> tuple[str, list[int]]:
    """`numeric(12, 2) unsigned` gives `numeric unsigned` and [12, 2]."""
    found = re.search(r"\(\s*(-?\d+)\s*(?:,\s*(-?\d+)\s*)?\)", native)
    kind = native.replace(found[0], " ", 1) if found else native
    return " ".join(kind.lower().split()), [int(number) for number in found.groups() if number] if found else []


def decimal_field(field: Field, params: Sequence[int]) -> Field:
    precision, scale = (*params, 0)[:2] if params else (99, 9)
    if 0 <= scale <= precision <= 38:
        return field._replace(type=decimal(precision, scale))
    return field._replace(type=decimal(38, max(0, min(scale, 9))), open=True, size=scale if params else None)


def trusted_cast(value: str, kind: DataType, fail: Fail) -> str:
    """For text that a server wrote for a type that `kind` matches, so that a cast is exact or fails."""
    return f"coalesce(TRY_CAST({value} AS {kind}), {unless_null(value, fail)})"


def as_text(field: Field, sent: str, declared: DataType | None) -> Carrier:
    """A contract can take text that the field's own type would refuse, such as NaN or a zero date."""
    kind = declared if declared and (field.open or declared.name in ("VARCHAR", "INTERVAL")) else field.type
    if field.open or kind != field.type or kind == VARCHAR:
        return Carrier(field.name, sent, VARCHAR, kind, lambda value, fail: conform(value, VARCHAR, kind, fail))
    return Carrier(field.name, sent, VARCHAR, kind, lambda value, fail: trusted_cast(value, kind, fail))


def within_years(field: Field, value: str) -> list[str]:
    """Years 1 to 9999, which rules out infinity too."""
    return [f"{value}::DATE BETWEEN '0001-01-01' AND '9999-12-31'"] if field.type.name in MOMENTS else []
