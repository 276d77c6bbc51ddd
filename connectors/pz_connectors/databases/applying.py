"""The statements of a write, as a value.

Rows go straight into the target, inside the transaction, where the database allows it. Otherwise they go into a
temporary table and are applied from there. Either way nobody sees them before the commit.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

from pz_connectors.abi import ConnectorError
from pz_connectors.databases.dialect import Dialect, Field, Target
from pz_connectors.databases.fitting import Fit
from pz_connectors.databases.options import Table
from pz_pure.codes import Code
from pz_pure.columns.types import VARCHAR
from pz_pure.project.model import Write


class Script(NamedTuple):
    before: list[str]
    into: Table
    staged: bool
    folded_keys: list[str]
    """Each returns a key that the database takes for another, if there is one."""
    after: list[str]
    commit: list[str]
    leftover: Table | None = None
    """What a rollback does not remove."""


def check_names(dialect: Dialect, table: Table, fits: Sequence[Fit]) -> None:
    """Postgres would cut a long name short, and then not find it again."""
    for name in (*table, *(fit.field.name for fit in fits)):
        if dialect.name_length(name) > dialect.longest_name:
            message = f"the name '{name}' is longer than the database's limit of {dialect.longest_name}"
            raise ConnectorError(Code.BAD_ENTITY_NAME, message, "shorten it")


def script(
    dialect: Dialect, table: Table, target: Target | None, fits: Sequence[Fit], write: Write, token: str
) -> Script:
    fields, by_name = [fit.field for fit in fits], {fit.column.name: fit for fit in fits}
    keys, order = ([by_name[name] for name in names] for names in (write.keys, write.order_by))
    home, commit, leftover = table, [dialect.commit], None
    if target is None and not dialect.transactional_ddl:
        home = leftover = Table(table.schema, f"pz_new_{sha256(table.name.encode()).hexdigest()[:16]}")
        commit.append(dialect.publishing(home, table))
    ddl = [f"DROP TABLE IF EXISTS {dialect.table(leftover)}"] if leftover else []
    if target is None:
        ddl.append(dialect.create(home, fields, [key.field.name for key in keys]))
    else:
        widened = [fit.field for fit in fits if fit.change == "widen"]
        ddl += dialect.widening(table, target, widened) if widened else []
        ddl += [dialect.adding(table, fit.field) for fit in fits if fit.change == "add"]
    clear = []
    if target and write.strategy == "replace":
        clear = (
            [f"TRUNCATE TABLE {dialect.table(table)}"] if write.options.flag("truncate") else dialect.clearing(table)
        )
    begin = list(dialect.begin)
    opening = [*begin, *ddl] if dialect.transactional_ddl else [*ddl, *begin]
    direct = dialect.loads_in_transaction and all(map(dialect.loads_directly, fields))
    if direct and not (target and (keys or not target.takes_bulk or (ddl and not dialect.transactional_ddl))):
        return Script([*opening, *clear], home, False, [], list(dialect.before_commit), commit, leftover)
    stage = dialect.stage(token)
    before = [dialect.create_stage(stage, fields, [key.field for key in keys])]
    if dialect.stages_in_transaction:
        before, opening = [*begin, *before], ddl
    apply = _Apply(dialect, home, stage, fields, [key.field for key in keys] if target else [])
    after, ranking = [*opening, *clear], [fit.field for fit in order]
    # An upsert is faster, but it would compute the defaults of the columns that it leaves out, even for old rows.
    whole = target and {field.name for field in target.fields} <= {field.name for field in fields}
    if target and whole and frozenset(key.name for key in apply.keys) in target.unique:
        after.append(apply.upsert(ranking))
    else:
        after += dialect.after_staging(stage, apply.keys) if apply.keys else []
        after += [*apply.updates(ranking), *apply.inserts(write.options.flag("tablock"))]
    folded = apply.folded_keys(keys, target is not None)
    return Script(before, stage, True, folded, [*after, *dialect.before_commit], commit, leftover)


class _Apply(NamedTuple):
    dialect: Dialect
    table: Table
    stage: Table
    fields: Sequence[Field]
    keys: Sequence[Field]

    def _old(self, field: Field) -> str:
        return f"t.{self.dialect.quote(field.name)}"

    def _new(self, field: Field) -> str:
        return self.dialect.from_stage(field, f"s.{self.dialect.quote(field.name)}")

    @property
    def _match(self) -> str:
        return " AND ".join(f"{self._old(key)} = {self._new(key)}" for key in self.keys)

    def _joined(self, how: str) -> str:
        staged = f"{self.dialect.table(self.stage)} AS s"
        return f"{staged} {how} {self.dialect.table(self.table)} AS t ON {self._match}" if self.keys and how else staged

    def _is_older(self, order: Sequence[Field], incoming: Callable[[Field], str]) -> str:
        """NULL is the lowest value."""
        new, old = (self.dialect.ordered(order[0], side(order[0])) for side in (incoming, self._old))
        test = f"{new} < {old} OR ({new} IS NULL AND {old} IS NOT NULL)"
        tied = f"({new} = {old} OR ({new} IS NULL AND {old} IS NULL))"
        return f"{test} OR ({tied} AND ({self._is_older(order[1:], incoming)}))" if order[1:] else test

    def _changes(
        self, order: Sequence[Field], incoming: Callable[[Field], str]
    ) -> tuple[list[tuple[str, str]], list[str]]:
        """The columns to set, and the test that a row must pass to set them."""
        values = [(self.dialect.quote(field.name), incoming(field)) for field in self.fields if field not in self.keys]
        return values, [f"CASE WHEN {self._is_older(order, incoming)} THEN 1 ELSE 0 END = 0"] if order else []

    def updates(self, order: Sequence[Field]) -> list[str]:
        values, tests = self._changes(order, self._new)
        where = " AND ".join([self._match, *tests])
        return [self.dialect.updating(self.table, self.stage, values, where)] if self.keys and values else []

    def upsert(self, order: Sequence[Field]) -> str:
        quote = self.dialect.quote
        values, tests = self._changes(order, lambda field: f"excluded.{quote(field.name)}")
        changes = ", ".join(f"{name} = {value}" for name, value in values)
        action = " WHERE ".join([f"UPDATE SET {changes}", *tests]) if values else "NOTHING"
        names, keys = (", ".join(quote(field.name) for field in each) for each in (self.fields, self.keys))
        return (
            f"INSERT INTO {self.dialect.table(self.table)} AS t ({names}) OVERRIDING SYSTEM VALUE"
            f" SELECT {', '.join(map(self._new, self.fields))} FROM {self._joined('')} ON CONFLICT ({keys}) DO {action}"
        )

    def inserts(self, tablock: bool) -> list[str]:
        select = f"SELECT {', '.join(map(self._new, self.fields))} FROM {self._joined('LEFT JOIN')}"
        unmatched = f" WHERE {self._old(self.keys[0])} IS NULL" if self.keys else ""
        return self.dialect.inserting(self.table, self.fields, select + unmatched, tablock)

    def folded_keys(self, keys: Sequence[Fit], has_rows: bool) -> list[str]:
        dialect, tests = self.dialect, []
        values = [self._new(key.field) for key in keys]
        shown = ", ".join(f"{dialect.to_text(value)} AS k{at}" for at, value in enumerate(values))
        differs = [
            f"{new} <> {dialect.exact(key.field, self._old(key.field))}"
            for key, value in zip(keys, values, strict=True)
            if (new := dialect.exact(key.field, value))
        ]
        if differs or any(key.column.type == VARCHAR != key.field.type for key in keys):
            tests.append(f"SELECT {shown} FROM {self._joined('')} GROUP BY {', '.join(values)} HAVING count(*) > 1")
        if differs and has_rows and all(key.change != "add" for key in keys):
            tests.append(f"SELECT {shown} FROM {self._joined('JOIN')} WHERE {' OR '.join(differs)}")
        return [dialect.first_row(test) for test in tests]
