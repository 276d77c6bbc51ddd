"""What a name in a SELECT refers to, by DuckDB's rules."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from pz_pure.review.lineage.model import How, Input, Partial
from pz_pure.review.lineage.shapes import EITHER, Shape, Trace, either, mixed
from pz_pure.sqltext import fold

HIDDEN = "part of the SQL comes from the environment"
_CALL = re.compile(r"current_(date|time|timestamp|user|role|schema|catalog)|localtime(stamp)?|session_user")


class Cursor(NamedTuple):
    """Rows that agree on this folded column arrive in the same run."""

    column: str
    is_date: bool


class Aggregate(NamedTuple):
    values: Trace
    counts_repeats: bool


class Surroundings(NamedTuple):
    """What is the same throughout one pipeline."""

    sql: str
    table: Callable[[exp.Table], Shape | None]
    parents: Sequence[str]
    cursors: Mapping[str, Cursor]

    def unknown(self, why: str) -> Trace:
        return Trace(frozenset(Input(node, None, why) for node in self.parents or [""]), How.COMPUTED)


@dataclass
class Scope:
    """One SELECT. It fills up as its clauses are read."""

    around: Surroundings
    query: "Callable[[exp.Expr, Scope], Shape]"
    ctes: Mapping[str, Shape]
    outer: "Scope | None" = None
    joined: Shape = field(default_factory=Shape)
    """All that FROM gives."""
    relations: dict[str, Shape] = field(default_factory=dict)
    aliases: dict[str, Trace] = field(default_factory=dict)
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    late: bool = False
    """In the clauses after GROUP BY, where an alias can win over a column."""
    rows: list[Trace] = field(default_factory=list)
    matched: list[tuple[Trace, Trace]] = field(default_factory=list)
    """The pairs that joins and filters require to be equal."""
    sliced: list[Shape] = field(default_factory=list)
    """The relations that hold only new rows."""
    aggregates: dict[Partial, Aggregate] = field(default_factory=dict)
    consulted: list[str] = field(default_factory=list)
    """The incremental sources that its subqueries and semi joins read."""
    narrowing: list[Trace] = field(default_factory=list)
    """The conditions by which new rows choose among those of tables that are read in full."""
    padded: list[Partial] = field(default_factory=list)
    """The outer joins that keep such a table's rows for which there is no new row."""

    def inner(self) -> "Scope":
        return Scope(self.around, self.query, self.ctes, self)

    def column(self, parts: Sequence[str]) -> Trace:
        """From `a`, `t.a`, `staging.t.a`, or any of them with a struct's fields after it."""
        if any("${" in part for part in parts):
            return self.around.unknown(HIDDEN)
        if len(parts) > 2 and fold(parts[0]) == "staging" and self.relation(parts[1]):
            parts = parts[1:]
        relation = self.relation(parts[0]) if parts[1:] else None
        found, path = relation.find(parts[1]) if relation else None, parts[2:]
        if found is None:
            found, path = self._bare(parts[0]), parts[1:]
        if found is None and fold(parts[0]) == "user":  # It is a function only where no table can have it.
            return Trace()
        if found is None:
            return self.around.unknown(f"pz finds no column '{'.'.join(parts)}'")
        return mixed([found]) if path else found

    def relation(self, name: str) -> Shape | None:
        return self.relations.get(fold(name)) or (self.outer.relation(name) if self.outer else None)

    def _bare(self, name: str) -> Trace | None:
        key = fold(name)
        alias = self.aliases.get(key)
        if named := self.joined.named.get(key):
            return either([named.trace, alias]) if alias and self.late else named.trace
        if _CALL.fullmatch(key):
            return Trace()
        if key == "rowid":
            return None
        if (row := self.relations.get(key)) and not alias:
            return row.everything()
        column = self.joined.find(name)
        if column and alias and column.inputs <= alias.inputs:  # The alias itself reads it, so it exists.
            return either([column, alias]) if self.late else column
        other = alias or (self.outer._bare(name) if self.outer else None)
        if column and other and column.inputs != other.inputs:
            why = "it may be an alias, or a column of a source with no contract" if alias else EITHER
            return either([column, other]).doubted(why)._replace(copy_of=(alias or column).copy_of)
        return column or other
