"""SQLite's types and statements.

A declared type binds no value, so each is checked against it. Where the declaration says too little, a value travels
as text after the first letter of its storage class, and the type is inferred from all of them.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from pz_connectors.databases.definitions import retyped
from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import (
    Carrier,
    Field,
    Shape,
    Target,
    decimal_field,
    split_type,
    trusted_cast,
    within_years,
)
from pz_connectors.databases.options import Table
from pz_pure.columns.conform import conform, unless_null
from pz_pure.columns.from_text import Fail
from pz_pure.columns.types import BIGINT, DOUBLE, FLOATS, MOMENTS, VARCHAR, ZONED, DataType
from pz_pure.columns.widening import RANGES, digits, wider
from pz_pure.state.marks import Mark

BLOB = DataType("BLOB")
_NAMED = {"boolean": "BOOLEAN", "bool": "BOOLEAN", "date": "DATE", "datetime": "TIMESTAMP", "timestamp": "TIMESTAMP"}
_NAMED |= {"timestamptz": "TIMESTAMPTZ", "timestamp_ns": "TIMESTAMP_NS", "time": "TIME", "uuid": "UUID"}
_NAMED |= {"json_text": "JSON"}
_AFFINITIES = (("int", BIGINT), ("char|clob|text", VARCHAR), ("blob", BLOB), ("real|floa|doub", DOUBLE))
_EXACT_DIGITS = 15
"""A column that is not text keeps a fraction as a double."""


def _untagged(value: str, kind: DataType, fail: Fail) -> str:
    text = f"{value}[2:]"
    if kind == BLOB:
        other = unless_null(text, fail)
        return f"CASE {value}[1] WHEN 'b' THEN unhex({text}) WHEN 't' THEN encode({text}) ELSE {other} END"
    # SQLite prints some doubles with more digits than identify them.
    number = f"CASE WHEN {value}[1] = 'r' THEN {text}::DOUBLE::VARCHAR ELSE {text} END"
    return f"CASE WHEN {value}[1] = 'b' THEN {fail(text)} ELSE {conform(f'({number})', VARCHAR, kind, fail)} END"


class Sqlite(Dialect):
    begin = ("BEGIN IMMEDIATE", "PRAGMA defer_foreign_keys = ON")
    wide_integers = False
    now = "strftime('%Y-%m-%d %H:%M:%f+00:00')"

    def moment(self, mark: Mark) -> str:
        return self.text(mark.text)

    def tables_in(self, schema: str) -> str:
        return "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')"

    def field(self, name: str, native: str) -> Field:
        kind, params = split_type(native)
        field = Field(name, native, kind, VARCHAR)
        if kind in _NAMED:
            return field._replace(type=DataType(_NAMED[kind]))
        if (
            kind in ("decimal", "numeric", "decimal_text")
            and params
            and not (exact := decimal_field(field, params)).open
        ):
            return exact
        found = next((held for pattern, held in _AFFINITIES if re.search(pattern, kind)), None)
        return field._replace(type=found) if found else field._replace(open=True)

    def native(self, kind: DataType, shape: Shape) -> str | None:
        if kind.name in RANGES and RANGES[kind.name][-1] in RANGES["BIGINT"]:
            return "INTEGER"
        if places := digits(kind):
            return f"DECIMAL{'_TEXT' * (sum(places) > _EXACT_DIGITS)}({min(sum(places), 38)},{places[1]})"
        if kind.children or kind.name in ("JSON", "VARIANT"):
            return "JSON_TEXT"
        if kind.name in _NAMED.values() or kind == BLOB:
            return kind.name
        return {"FLOAT": "REAL", "DOUBLE": "REAL", "GEOMETRY": None}.get(
            kind.name, "TIMESTAMP" if kind.name in MOMENTS else "TEXT"
        )

    def widened(self, field: Field, kind: DataType, shape: Shape) -> str | None:
        """Only the declaration changes, so the column must go on storing values as it does."""
        if field.fixed or field.open or (both := wider(field.type, kind)) is None:
            return None
        if both.name in MOMENTS:
            return self.native(both, shape)
        if field.kind == "decimal_text" or (field.type.name == both.name == "DECIMAL"):
            return f"{field.kind.upper()}({','.join(both.params)})"
        return "NUMERIC" if field.type == BIGINT else None

    def carrier(self, field: Field, column: str, declared: DataType | None) -> Carrier:
        own, kind = field.type, declared or field.type
        plain = kind == own or own == VARCHAR or (own == BIGINT and kind.name in RANGES)
        if field.open or not plain or own == BLOB or (own.name == "DECIMAL" and field.kind != "decimal_text"):
            other = f"substr(typeof({column}), 1, 1) || {column}"
            tagged = f"CASE typeof({column}) WHEN 'blob' THEN 'b' || hex({column}) ELSE {other} END"
            return Carrier(field.name, tagged, VARCHAR, kind, lambda value, fail: _untagged(value, kind, fail))
        if own in (BIGINT, DOUBLE, VARCHAR):
            return Carrier(field.name, column, own, own)
        if own.name in ("JSON", "BOOLEAN"):
            return Carrier(field.name, column, VARCHAR, own, lambda value, fail: trusted_cast(value, own, fail))
        return Carrier(field.name, column, VARCHAR, own, lambda value, fail: conform(value, VARCHAR, own, fail))

    def written_carrier(self, field: Field, declared: DataType | None) -> Carrier:
        return Carrier(field.name, "", field.type, field.type)

    def survey(self, field: Field, value: str) -> str:
        return f"string_agg(DISTINCT {value}[1], '')"

    def inferred(self, field: Field, survey: Any, known: DataType | None) -> DataType:
        classes = (
            set(survey or "") | {{BIGINT: "i", DOUBLE: "r", BLOB: "b"}.get(known, "t")} if known else set(survey or "")
        )
        return (
            BLOB
            if "b" in classes
            else VARCHAR
            if "t" in classes or not classes
            else DOUBLE
            if "r" in classes
            else BIGINT
        )

    def operand(self, field: Field, column: str, exact: bool) -> str | None:
        if field.open or field.kind == "decimal_text" or field.type.name in ("BOOLEAN", "UUID"):
            return None
        return column + " COLLATE BINARY" * (exact and field.collation is not None)

    def filters(self, fields: Sequence[Field]) -> bool:
        return not any(field.open for field in fields)

    def is_coarse(self, field: Field) -> bool:
        """Times are text, in several spellings and with any offset."""
        return field.type.name in MOMENTS | {"VARCHAR"}

    def unordered(self, field: Field, column: str) -> str | None:
        return f"{column} NOT GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"

    def holding(self, field: Field, kind: DataType) -> DataType:
        if not field.open:
            return field.type
        return (
            DOUBLE
            if kind.name in FLOATS or kind.name == "DECIMAL"
            else self.field("", self.native(kind, Shape()) or "TEXT").type
        )

    def limits(self, field: Field, value: str) -> list[str]:
        text = f"{value}::VARCHAR"
        if field.type.name == "DECIMAL" and field.kind != "decimal_text" and int(field.type.params[0]) > _EXACT_DIGITS:
            significant = rf"ltrim(replace(regexp_replace({text}, '(\.\d*?)0+$', '\1'), '.', ''), '-0')"
            return [f"strlen({significant}) <= {_EXACT_DIGITS}"]
        if field.open:  # NaN would be stored as NULL, and with any declared type, text that looks like a number as one.
            numeric = (
                f"typeof({value}) IN ('VARCHAR', 'JSON') AND TRY_CAST({text} AS DOUBLE) IS NOT NULL"
                if field.kind
                else "false"
            )
            return [f"NOT (typeof({value}) = 'DOUBLE' AND {text} LIKE '%nan' OR {numeric})"]
        return [f"NOT isnan({value})"] if field.type == DOUBLE else within_years(field, value)

    def encoded(self, field: Field, value: str, kind: DataType) -> str:
        if kind.name == "BOOLEAN":
            return f"{value}::BIGINT"
        if kind.name in ZONED:  # SQLite's date functions need the minutes of an offset.
            return f"replace({value}::VARCHAR, '+00', '+00:00')"
        return value if kind in (BIGINT, DOUBLE, BLOB) else f"{value}::VARCHAR"

    def create_schema(self, schema: str) -> str | None:
        return None

    def after_staging(self, stage: Table, table: Table, keys: Sequence[Field]) -> list[str]:
        """A time or a UUID has several spellings, so a staged key takes the one that the target has for it."""

        def value(key: Field, side: str) -> str:
            column = side + self.quote(key.name)
            return (
                f"lower({column})" if key.type.name == "UUID" else self.ordered(key, column) if key in loose else column
            )

        def index(kind: str, columns: Iterable[str]) -> str:
            return f"CREATE INDEX {self.quote(f'{stage.name}_{kind}')} ON {self.table(stage)} ({', '.join(columns)})"

        loose = [key for key in keys if key.type.name in MOMENTS | {"UUID"}]
        plain = index("key", (self.quote(key.name) for key in keys))
        if not loose:
            return [plain]
        changes = ", ".join(f"{self.quote(key.name)} = t.{self.quote(key.name)}" for key in loose)
        same = " AND ".join(f"{value(key, 's.')} = {value(key, 't.')}" for key in keys)
        respell = f"UPDATE {self.table(stage)} AS s SET {changes} FROM {self.table(table)} AS t WHERE {same}"
        return [index("value", (value(key, "") for key in keys)), respell, plain]

    def inserting(self, table: Table, fields: Sequence[Field], select: str, tablock: bool) -> list[str]:
        """A table's own ON CONFLICT clause would skip or replace rows."""
        return [
            sql.replace("INSERT", "INSERT OR ABORT", 1) for sql in super().inserting(table, fields, select, tablock)
        ]

    def updating(self, table: Table, stage: Table, values: Sequence[tuple[str, str]], where: str) -> str:
        return super().updating(table, stage, values, where).replace("UPDATE", "UPDATE OR ABORT", 1)

    def deleting(self, table: Table, stage: Table, keys: Sequence[Field], where: str) -> str:
        names, staged = ", ".join(self.quote(key.name) for key in keys), self.table(stage)
        found = f"({names}) IN (SELECT {names} FROM {staged}) AND EXISTS (SELECT 1 FROM {staged} AS s WHERE {where})"
        return f"DELETE FROM {self.table(table)} AS t WHERE {found}"

    def widening(self, table: Table, target: Target, fields: Sequence[Field]) -> list[str]:
        """SQLite has no ALTER for this. Its docs allow editing a definition where nothing stored is affected."""
        definition, old = target.definition, {field.name: field.native for field in target.fields}
        for field in fields:
            definition = retyped(definition, field.name, old[field.name], field.native)[1]
        this = f"type = 'table' AND name = {self.text(table.name)} COLLATE NOCASE"
        return [
            "PRAGMA writable_schema = ON",
            f"UPDATE sqlite_schema SET sql = {self.text(definition)} WHERE {this}",
            "PRAGMA writable_schema = RESET",
            # Any DDL raises the schema's version, which makes other connections read it again.
            "CREATE VIEW pz_widening AS SELECT 1",
            "DROP VIEW pz_widening",
        ]

    def cascades(self, table: Table) -> str | None:
        name = f"{self.text(table.name)} COLLATE NOCASE"
        return (
            "SELECT DISTINCT t.name FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS k"
            " WHERE t.type = 'table'"
            f" AND k.\"table\" = {name} AND t.name <> {name} AND k.on_delete NOT IN ('RESTRICT', 'NO ACTION')"
        )

    def ordered(self, field: Field, column: str) -> str:
        if field.type.name in MOMENTS:
            # The second in UTC, then its fraction.
            digits = f"CASE substr({column}, 20, 1) WHEN '.' THEN CAST(substr({column}, 20) AS REAL) ELSE 0 END"
            whole = f"datetime({column}, 'auto')"
            return f"({whole} || substr(printf('%.9f', {digits}), 2))"
        return f"CAST({column} AS NUMERIC)" if field.kind == "decimal_text" else super().ordered(field, column)

    def exact(self, field: Field, column: str) -> str | None:
        return f"{column} COLLATE BINARY" if field.collation else None
