"""Row filters that can be handed to a source. Each compares one column with constants."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.sqltext import identifier, literal


class Constant(NamedTuple):
    kind: Literal["text", "number", "boolean", "DATE", "TIMESTAMP", "TIMESTAMPTZ"]
    text: str


class Compare(NamedTuple):
    column: str
    operator: Literal["=", "<>", "<", "<=", ">", ">=", "LIKE", "IN", "IS NULL"]
    values: tuple[Constant, ...]


class Combine(NamedTuple):
    operator: Literal["AND", "OR", "NOT"]
    parts: "tuple[Predicate, ...]"


Predicate: TypeAlias = Compare | Combine


def combine(operator: Literal["AND", "OR"], parts: list[Predicate]) -> Predicate | None:
    distinct = tuple(dict.fromkeys(parts))
    return Combine(operator, distinct) if len(distinct) > 1 else next(iter(distinct), None)


def columns_of(predicate: Predicate) -> Iterator[str]:
    if isinstance(predicate, Compare):
        yield predicate.column
    else:
        for part in predicate.parts:
            yield from columns_of(part)


def to_sql(predicate: Predicate) -> str:
    """In DuckDB's dialect."""
    if isinstance(predicate, Combine):
        joined = f" {predicate.operator} ".join(map(to_sql, predicate.parts))
        return f"(NOT {joined})" if predicate.operator == "NOT" else f"({joined})"
    values = ", ".join(map(_constant, predicate.values))
    return f"({identifier(predicate.column)} {predicate.operator} {f'({values})' if values else ''})"


def _constant(constant: Constant) -> str:
    if constant.kind in ("number", "boolean"):
        return constant.text
    return literal(constant.text) if constant.kind == "text" else f"{constant.kind} {literal(constant.text)}"
