"""What differs between databases, as pure functions. The defaults are standard SQL, and a dialect overrides the rest.

Arguments named `column` are SQL for the database. Those named `value` are SQL for DuckDB.
"""

from collections.abc import Sequence
from typing import Any

from pz_connectors.databases.fields import Carrier, Field, Shape, Target
from pz_connectors.databases.options import Table
from pz_pure.columns.types import MOMENTS, VARCHAR, DataType, decimal
from pz_pure.columns.widening import digits, wider
from pz_pure.sqltext import identifier
from pz_pure.state.marks import Mark


class Dialect:
    default_schema = "main"
    longest_name = 2**16
    begin: Sequence[str] = ("BEGIN",)
    commit = "COMMIT"
    transactional_ddl = True
    stages_in_transaction = False
    loads_in_transaction = True
    """Whether a bulk load is part of the link's transaction, so that it may go straight into the target."""
    sizes_text = False
    deletes_by_join = False
    needs_index_to_join = False
    """Whether an outer join to a target that has no index would take for ever."""
    wide_integers = True
    widening_kinds: frozenset[str] = frozenset()
    unbounded_text = "text"
    sized_text = "varchar"
    before_commit: Sequence[str] = ()
    now = "now()"
    staying_connected: Sequence[str] = ()
    """Keeps the server from ending a session that is idle."""

    # Spelling

    def quote(self, name: str) -> str:
        return identifier(name)

    def table(self, table: Table) -> str:
        return ".".join(self.quote(part) for part in table if part)

    def text(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def moment(self, mark: Mark) -> str:
        return f"{mark.kind.upper()} '{mark.text.replace('T', ' ')}'"

    def boolean(self, truth: bool) -> str:
        return str(truth).upper()

    def to_text(self, column: str) -> str:
        return f"CAST({column} AS {self.unbounded_text})"

    def first_row(self, select: str) -> str:
        return f"{select} LIMIT 1"

    def name_length(self, name: str) -> int:
        return len(name)

    def tables_in(self, schema: str) -> str:
        return f"SELECT table_name FROM information_schema.tables WHERE table_schema = {self.text(schema)}"

    # Types

    def field(self, name: str, native: str) -> Field:
        raise NotImplementedError

    def native(self, kind: DataType, shape: Shape) -> str | None:
        """The type of a new column."""
        raise NotImplementedError

    def grows(self, field: Field) -> bool:
        """Whether pz sized the column itself, and so widens it under any policy."""
        return False

    def widened(self, field: Field, kind: DataType, shape: Shape) -> str | None:
        """A type that holds the field's values, and is better suited to data of this kind."""
        if field.fixed or field.kind not in self.widening_kinds:
            return None
        if field.type == VARCHAR:
            return self.native(VARCHAR, shape)
        return self.native(both, shape) if (both := wider(field.type, kind)) else None

    # Reading

    def carrier(self, field: Field, column: str, declared: DataType | None) -> Carrier:
        raise NotImplementedError

    def written_carrier(self, field: Field, declared: DataType | None) -> Carrier:
        """For a statement that runs as it was written."""
        return self.carrier(field, "", declared)

    def survey(self, field: Field, value: str) -> str:
        """An aggregate over what an open field sent, for `inferred`."""
        whole, part = f"split_part({value}, '.', 1)", f"split_part({value}, '.', 2)"
        return f"[max(strlen(ltrim({whole}, '-0'))), max(strlen(rtrim({part}, '0')))]"

    def scale(self, field: Field, column: str) -> str | None:
        """An aggregate for the most digits that an open decimal has after its point, in the database's own SQL."""
        return None

    def inferred(self, field: Field, survey: Any, known: DataType | None) -> DataType:
        """If no type holds all the values, the first that does not fit fails the read."""
        before, after = (number or 0 for number in survey or (0, 0))
        usual = (known and digits(known)) or digits(field.type) or (0, 0)
        return decimal(38, max(0, min(max(after, usual[1]), 38 - before)))

    def operand(self, field: Field, column: str, exact: bool) -> str | None:
        """SQL that compares as DuckDB compares the staged value. Unless `exact`, more texts may count as equal."""
        return column

    def filters(self, fields: Sequence[Field]) -> bool:
        """Whether the types of these fields stay the same when rows are left out."""
        return True

    def is_coarse(self, field: Field) -> bool:
        """Whether a time may compare as up to a day off. Such a field is filtered with a margin."""
        return False

    def unordered(self, field: Field, column: str) -> str | None:
        """A test for stored times that comparisons would misplace. They are always read."""
        return None

    def extremes(self, field: Field, column: str) -> str:
        return f"{self.to_text(f'min({column})')} AS low, {self.to_text(f'max({column})')} AS high"

    # Writing

    def holding(self, field: Field, kind: DataType) -> DataType:
        """What data of this kind must convert to, exactly, on its way into the field."""
        return kind if field.open and digits(kind) else field.type

    def limits(self, field: Field, value: str) -> list[str]:
        """Tests that a converted value must also pass."""
        if field.size is None:
            return []
        if field.type.name == "DECIMAL":
            return [f"strlen(rtrim(split_part({value}::VARCHAR, '.', 2), '0')) <= {field.size}"]
        if field.type.name in MOMENTS | {"TIME"}:
            return [f"coalesce(microsecond({value}) % {10 ** (6 - field.size)}, 0) = 0"] if field.size < 6 else []
        return [f"{self.length(field, value)} <= {field.size}"]

    def length(self, field: Field, value: str) -> str:
        return f"octet_length({value})" if field.type.name == "BLOB" else f"length({value})"

    def encoded(self, field: Field, value: str, kind: DataType) -> str:
        """A converted value, of the type that `holding` gave, as the link's bulk load takes it."""
        raise NotImplementedError

    def loads_directly(self, field: Field) -> bool:
        return True

    def definition(self, field: Field) -> str:
        return f"{self.quote(field.name)} {field.native}" + (f" COLLATE {field.collation}" if field.collation else "")

    def key_collation(self, field: Field) -> str | None:
        """For a key of a new table, if the default would take distinct texts for one."""
        return None

    def create_schema(self, schema: str) -> str | None:
        return f"CREATE SCHEMA IF NOT EXISTS {self.quote(schema)}"

    def has_schema(self, schema: str) -> str:
        return f"SELECT 1 AS found FROM information_schema.schemata WHERE schema_name = {self.text(schema)}"

    def create(self, table: Table, fields: Sequence[Field], keys: Sequence[str]) -> str:
        parts = [self.definition(field) + " NOT NULL" * (field.name in keys) for field in fields]
        parts += [f"PRIMARY KEY ({', '.join(map(self.quote, keys))})"] if keys else []
        return f"CREATE TABLE {self.table(table)} ({', '.join(parts)})"

    def publishing(self, unpublished: Table, table: Table) -> str:
        """Where DDL is not transactional, a new table is filled under another name."""
        raise NotImplementedError

    def stage(self, token: str) -> Table:
        return Table("", f"pz_{token}")

    def create_stage(self, stage: Table, fields: Sequence[Field], keys: Sequence[Field]) -> str:
        return f"CREATE TEMPORARY TABLE {self.table(stage)} ({', '.join(map(self.definition, fields))})"

    def after_staging(self, stage: Table, table: Table, keys: Sequence[Field]) -> list[str]:
        return []

    def from_stage(self, field: Field, column: str) -> str:
        return column

    def altered(self, field: Field, column: str) -> str | None:
        """A test for a staged value that the field would change, where only the database can tell."""
        return None

    def adding(self, table: Table, field: Field) -> str:
        return f"ALTER TABLE {self.table(table)} ADD {self.definition(field)}"

    def widening(self, table: Table, target: Target, fields: Sequence[Field]) -> list[str]:
        changes = (f"{self.quote(field.name)} TYPE {field.native}" for field in fields)
        return [f"ALTER TABLE {self.table(table)} ALTER COLUMN {change}" for change in changes]

    def entanglements(self, table: Table) -> str:
        """Returns a row unless the table is known to have no trigger and no foreign key, either way."""
        return "SELECT 1"

    def cascades(self, table: Table) -> str | None:
        """Returns the other tables that a DELETE from this one would change."""
        return None

    def clearing(self, table: Table, target: Target) -> list[str]:
        return [f"DELETE FROM {self.table(table)}"]

    def inserting(self, table: Table, fields: Sequence[Field], select: str, tablock: bool) -> list[str]:
        return [f"INSERT INTO {self.table(table)} ({', '.join(self.quote(f.name) for f in fields)}) {select}"]

    def updating(self, table: Table, stage: Table, values: Sequence[tuple[str, str]], where: str) -> str:
        """The target is `t` and the stage is `s`."""
        changes = ", ".join(f"{name} = {value}" for name, value in values)
        return f"UPDATE {self.table(table)} AS t SET {changes} FROM {self.table(stage)} AS s WHERE {where}"

    def upserting(
        self,
        table: Table,
        fields: Sequence[Field],
        select: str,
        keys: Sequence[str],
        values: Sequence[tuple[str, str]],
        tests: Sequence[str],
    ) -> str:
        """Where a target reports `unique`."""
        raise NotImplementedError

    def deleting(self, table: Table, stage: Table, keys: Sequence[Field], where: str) -> str:
        tables = self.table(table), self.table(stage)
        return (
            "DELETE t FROM {} AS t JOIN {} AS s ON "
            if self.deletes_by_join
            else "DELETE FROM {} AS t USING {} AS s WHERE "
        ).format(*tables) + where

    def lock(self, name: str, release: bool = False) -> str:
        """Takes a lock for the session if it is free, and returns 1 if so. Only where pz can keep its state."""
        raise NotImplementedError

    def ordered(self, field: Field, column: str) -> str:
        """SQL that sorts as DuckDB sorts the staged value."""
        return self.operand(field, column, True) or column

    def exact(self, field: Field, column: str) -> str | None:
        """For text under a collation that may fold it, SQL that is equal only for the same text."""
        return None
