"""What a name means at a place in a query. Every column is written with its table, so Spark's own rules never apply."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from pz_pure.columns.types import Column
from pz_pure.spark.refusals import Refused
from pz_pure.spark.types import quoted
from pz_pure.spark.values import OPEN, Value
from pz_pure.sqltext import fold


class Query(NamedTuple):
    sql: str
    columns: tuple[Column, ...]
    """With distinct names."""
    open: bool = False
    """It has further columns, which are not known yet."""


class Field(NamedTuple):
    table: str
    name: str
    value: Value
    merged: bool = False
    """USING has replaced it, so only `table.name` finds it."""


def occurrences(texts: Sequence[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    return re.compile(rf"(?<![\w`.])(?:{choices or '(?!)'})(?![\w`])")


def reads(sql: str, fields: Sequence[Field]) -> Field | None:
    """One of the fields that the expression uses."""
    present = {each.value.sql: each for each in fields if each.table and each.value.sql in sql}
    found = occurrences(list(present)).search(sql)
    return present[found[0]] if found else None


@dataclass
class Statement:
    """What all scopes share."""

    tables: Mapping[str, Sequence[Column] | None]
    spell: Callable[[str], str]
    query: "Callable[[exp.Expr, Scope], Query]"
    provisional: bool = False
    taken: set[str] = field(default_factory=set)
    unnamed: dict[str, exp.Expr] = field(default_factory=dict)
    """The stand-ins for column names that only DuckDB could spell."""

    def alias(self, wanted: str) -> str:
        """Quoted, and unlike any other."""
        name, count = wanted, 1
        while name.lower() in self.taken:
            count += 1
            name = f"{wanted}_{count}"
        self.taken.add(name.lower())
        return quoted(name)


@dataclass
class Gathered:
    """What a SELECT's expressions need computed beneath them, each with the name of its result."""

    alias: str
    aggregates: dict[str, str] = field(default_factory=dict)
    unnested: dict[str, str] = field(default_factory=dict)
    windows: int = 0

    def aggregate(self, sql: str) -> str:
        return f"{self.alias}.{self.aggregates.setdefault(sql, f'a{len(self.aggregates) + 1}')}"


@dataclass(frozen=True)
class Scope:
    statement: Statement
    ctes: Mapping[str, Query] = field(default_factory=dict)
    outer: "Scope | None" = None
    fields: Sequence[Field] = ()
    open: Mapping[str, str] = field(default_factory=dict)
    """The tables with unknown columns, and their aliases in Spark."""
    aliases: Mapping[str, Value] = field(default_factory=dict)
    aliases_first: frozenset[str] = frozenset()
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    gathered: Gathered | None = None
    """None where no aggregate or window function may stand."""

    def own(self, table: str, name: str) -> Field | None:
        """A known column of this SELECT's FROM clause."""
        named = [each for each in self.fields if fold(each.name) == fold(name)]
        found = [each for each in named if (each.table == fold(table) if table else not each.merged)]
        if found[1:]:
            raise Refused(f"the ambiguous column '{name}'", "put its table's name before it")
        return found[0] if found else None

    def find(self, table: str, name: str) -> Field | None:
        alias = None if table else self.aliases.get(fold(name))
        if not (alias and fold(name) in self.aliases_first):
            if found := self.own(table, name):
                return found
            if fold(table) in self.open:
                return Field(table, name, Value(f"{self.open[fold(table)]}.{quoted(name)}", OPEN))
            if self.open and not table:
                return Field(table, name, Value(quoted(name), OPEN))
        if alias:
            return Field("", name, alias._replace(literal=False))
        return self.outer.find(table, name) if self.outer else None

    @property
    def outer_fields(self) -> list[Field]:
        return [*self.outer.fields, *self.outer.outer_fields] if self.outer else []

    def has_table(self, table: str) -> bool:
        here = fold(table) in self.open or any(each.table == fold(table) for each in self.fields)
        return here or bool(self.outer and self.outer.has_table(table))
