"""The state store's tables and statements, in the dialect of its database."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.options import Table

LONGEST_PROJECT, LONGEST_KEY = 100, 320
"""SQL Server's index holds 900 bytes."""
_KEY_SIZES = {"project": LONGEST_PROJECT, "scope": 16, "state_key": LONGEST_KEY, "run_id": 32}
_NUMBERS = ("version", "seq", "events_dropped")
MIGRATIONS: tuple[Mapping[str, tuple[str, str]], ...] = (
    {"state": ("project scope state_key", "payload updated_at"), "live_runs": ("project run_id", "claims")},
    {
        "runs": ("project run_id", "results events_dropped"),
        "run_journal": ("project run_id seq", "lines"),
        "run_events": ("project run_id seq", "event"),
    },
)
"""The tables that each version adds, with their key and other columns. A released version is never edited."""
VERSION_TABLE = "pz_version"
Value = str | int


class Tables(NamedTuple):
    dialect: Dialect
    schema: str
    project: str

    def name(self, table: str) -> str:
        return self.dialect.table(Table(self.schema, table))

    def _literal(self, value: Value) -> str:
        return self.dialect.text(value) if isinstance(value, str) else str(value)

    def _create(self, table: str, keys: Sequence[str], others: Sequence[str]) -> str:
        dialect = self.dialect
        fields = [
            dialect.field(
                name,
                "int"
                if name in _NUMBERS
                else f"{dialect.sized_text}({_KEY_SIZES[name]})"
                if name in keys
                else dialect.unbounded_text,
            )
            for name in (*keys, *others)
        ]
        exact = [
            field._replace(collation=dialect.key_collation(field)) if field.name in keys else field for field in fields
        ]
        return dialect.create(Table(self.schema, table), exact, keys)

    def migrating(self, version: int) -> list[str]:
        """From that version to the newest. Version 0 has no tables."""
        versions = self.name(VERSION_TABLE)
        statements = [f"DELETE FROM {versions}" if version else self._create(VERSION_TABLE, (), ("version",))]
        for tables in MIGRATIONS[version:]:
            statements += (
                self._create(table, keys.split(), others.split()) for table, (keys, others) in tables.items()
            )
        return [*statements, f"INSERT INTO {versions} (version) VALUES ({len(MIGRATIONS)})"]

    def _where(self, tests: Mapping[str, Value | Sequence[str]]) -> str:
        def test(name: str, value: Value | Sequence[str]) -> str:
            if isinstance(value, str | int):
                return f"{name} = {self._literal(value)}"
            return f"{name} IN ({', '.join(map(self._literal, value))})"

        return " AND ".join(test(*each) for each in {"project": self.project, **tests}.items())

    def select(self, columns: str, table: str, **tests: Value | Sequence[str]) -> str:
        return f"SELECT {columns} FROM {self.name(table)} WHERE {self._where(tests)}"

    def delete(self, table: str, **tests: Value) -> str:
        return f"DELETE FROM {self.name(table)} WHERE {self._where(tests)}"

    def update(self, table: str, values: Mapping[str, Value], **tests: Value) -> str:
        changes = ", ".join(f"{name} = {self._literal(value)}" for name, value in values.items())
        return f"UPDATE {self.name(table)} SET {changes} WHERE {self._where(tests)}"

    def insert(self, table: str, *rows: Mapping[str, Value]) -> str:
        """SQL Server takes a thousand rows at most."""
        values = (f"({', '.join(map(self._literal, (self.project, *row.values())))})" for row in rows)
        return f"INSERT INTO {self.name(table)} (project, {', '.join(rows[0])}) VALUES {', '.join(values)}"
