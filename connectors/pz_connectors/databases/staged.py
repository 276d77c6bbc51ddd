"""The statements that take rows from a temporary table, `s`, to the target, `t`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Field, Target
from pz_connectors.databases.fitting import Fit
from pz_connectors.databases.options import Table
from pz_pure.codes import Code
from pz_pure.columns.types import VARCHAR

T = TypeVar("T")
_Side = Callable[[Field], str]


class Veto(NamedTuple):
    """A query that stops the write if it returns a row. The row has the values of `names`, for the message."""

    sql: str
    names: Sequence[str]
    code: Code
    cause: str
    hint: str


class Provided(NamedTuple):
    """Statements that run only if the query returns a row."""

    sql: str
    statements: Sequence[str]


class Staged(NamedTuple):
    dialect: Dialect
    table: Table
    stage: Table
    fits: Sequence[Fit]
    keys: Sequence[Fit]
    """Those to match the target's rows on."""

    def _old(self, field: Field) -> str:
        return f"t.{self.dialect.quote(field.name)}"

    def _new(self, field: Field) -> str:
        return self.dialect.from_stage(field, f"s.{self.dialect.quote(field.name)}")

    def _match(self, old: _Side | None = None, exact: bool = False) -> str:
        sides = [(key.field, (old or self._old)(key.field), self._new(key.field)) for key in self.keys]
        tests = [f"{theirs} = {ours}" for _, theirs, ours in sides]
        spelled = (
            (self.dialect.exact(field, theirs), self.dialect.exact(field, ours)) for field, theirs, ours in sides
        )
        return " AND ".join([*tests, *(f"{theirs} = {ours}" for theirs, ours in spelled if exact and ours)])

    def _from(self, join: str = "") -> str:
        staged = f"{self.dialect.table(self.stage)} AS s"
        return (
            f"{staged} {join} {self.dialect.table(self.table)} AS t ON {self._match()}"
            if self.keys and join
            else staged
        )

    def filled(self, load: T, keys: Sequence[Fit]) -> list[str | T]:
        dialect, matched = self.dialect, [key.field for key in self.keys if key.change != "add"]
        create = dialect.create_stage(self.stage, [fit.field for fit in self.fits], [key.field for key in keys])
        return [create, load, *(dialect.after_staging(self.stage, self.table, matched) if matched else ())]

    def _veto(self, fits: Sequence[Fit], rest: str, code: Code, cause: str, hint: str) -> Veto:
        shown = ", ".join(f"{self.dialect.to_text(self._new(fit.field))} AS k{at}" for at, fit in enumerate(fits))
        return Veto(
            self.dialect.first_row(f"SELECT {shown} FROM {rest}"), [f.column.name for f in fits], code, cause, hint
        )

    def _folded(self, keys: Sequence[Fit], rest: str) -> Veto:
        hint = "spell the keys alike in the pipeline, or give the column a binary collation; nothing was written"
        return self._veto(keys, rest, Code.FOLDED_KEYS, "takes this key for another that is spelled differently", hint)

    def vetoes_of_itself(self, keys: Sequence[Fit]) -> list[Veto]:
        dialect, found = self.dialect, []
        for fit in self.fits:
            if test := dialect.altered(fit.field, f"s.{dialect.quote(fit.field.name)}"):
                cause = f"would round or cut a value in its column of type {fit.field.native}"
                found.append(
                    self._veto([fit], f"{self._from()} WHERE {test}", Code.SCHEMA_MISMATCH, cause, "widen the column")
                )
        if any(dialect.exact(key.field, "") or key.column.type == VARCHAR != key.field.type for key in keys):
            groups = ", ".join(self._new(key.field) for key in keys)
            found.append(self._folded(keys, f"{self._from()} GROUP BY {groups} HAVING count(*) > 1"))
        return found

    def vetoes_of_target(self) -> list[Veto]:
        spelled = (
            [self.dialect.exact(key.field, side(key.field)) for side in (self._new, self._old)] for key in self.keys
        )
        differs = " OR ".join(f"{new} <> {old}" for new, old in spelled if new)
        found = [self._folded(self.keys, f"{self._from('JOIN')} WHERE {differs}")] if differs else []
        for fit in (fit for fit in self.fits if self.keys and fit.field.identity and fit not in self.keys):
            rest = f"{self._from('JOIN')} WHERE {self._new(fit.field)} <> {self._old(fit.field)}"
            cause, hint = "cannot change the identity of a row that it has", "leave that column out, or merge on it"
            found.append(self._veto([fit], rest, Code.SCHEMA_MISMATCH, cause, hint))
        return found

    def _is_older(self, order: Sequence[Field], incoming: _Side) -> str:
        """NULL is the lowest value."""
        new, old = (self.dialect.ordered(order[0], side(order[0])) for side in (incoming, self._old))
        test = f"{new} < {old} OR ({new} IS NULL AND {old} IS NOT NULL)"
        tied = f"({new} = {old} OR ({new} IS NULL AND {old} IS NULL))"
        return f"{test} OR ({tied} AND ({self._is_older(order[1:], incoming)}))" if order[1:] else test

    def _changes(self, order: Sequence[Field], incoming: _Side) -> tuple[list[tuple[str, str]], list[str]]:
        """The columns to set, and the test that a row must pass to set them."""
        fields = (fit.field for fit in self.fits if fit not in self.keys and not fit.field.identity)
        values = [(self.dialect.quote(field.name), incoming(field)) for field in fields]
        return values, [f"CASE WHEN {self._is_older(order, incoming)} THEN 1 ELSE 0 END = 0"] if order else []

    def written(self, target: Target | None, order: Sequence[Field], tablock: bool) -> Sequence[str | Provided]:
        dialect, fields = self.dialect, [fit.field for fit in self.fits]
        select = f"SELECT {', '.join(map(self._new, fields))} FROM"
        if not (target and self.keys):
            return dialect.inserting(self.table, fields, f"{select} {self._from()}", tablock)
        keys = [key.field.name for key in self.keys]
        # An upsert is faster, but it would compute the defaults of the columns that it leaves out, even for old rows.
        if frozenset(keys) in target.unique and {field.name for field in target.fields} <= {
            field.name for field in fields
        }:
            values, tests = self._changes(order, lambda field: f"excluded.{dialect.quote(field.name)}")
            return [dialect.upserting(self.table, fields, f"{select} {self._from()}", keys, values, tests)]
        values, tests = self._changes(order, self._new)
        update = (
            [dialect.updating(self.table, self.stage, values, " AND ".join([self._match(), *tests]))] if values else []
        )
        unmatched = f"{self._from('LEFT JOIN')} WHERE {self._old(self.keys[0].field)} IS NULL"
        if dialect.needs_index_to_join:
            update, unmatched = [*update, f"DELETE s FROM {self._from('JOIN')}"], self._from()
        insert = dialect.inserting(self.table, fields, f"{select} {unmatched}", tablock)
        # MySQL refuses an INSERT that lacks a required column, even if it has no rows.
        if any(field.required and field.name not in {each.name for each in fields} for field in target.fields):
            return [*update, Provided(dialect.first_row(f"SELECT 1 AS found FROM {unmatched}"), insert)]
        return [*update, *insert]

    def removing(self, marker: Field | None) -> str:
        """The target's rows that have a staged key. With a marker, they are marked instead."""
        dialect, match = self.dialect, self._match(exact=True)
        if marker is None:
            return dialect.deleting(self.table, self.stage, [key.field for key in self.keys], match)
        unmarked = f"{match} AND {self._old(marker)} IS NULL"
        return dialect.updating(self.table, self.stage, [(dialect.quote(marker.name), dialect.now)], unmarked)

    def removing_others(self, marker: Field | None) -> str:
        dialect, name = self.dialect, self.dialect.table(self.table)
        match = self._match(lambda field: f"{name}.{dialect.quote(field.name)}", exact=True)
        absent = f"NOT EXISTS (SELECT 1 FROM {self._from()} WHERE {match})"
        if marker is None:
            return f"DELETE FROM {name} WHERE {absent}"
        column = dialect.quote(marker.name)
        return f"UPDATE {name} SET {column} = {dialect.now} WHERE {column} IS NULL AND {absent}"
