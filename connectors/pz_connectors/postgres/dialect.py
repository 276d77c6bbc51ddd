"""PostgreSQL's types and statements.

The driver wraps infinite times, flattens arrays and returns unknown types as raw bytes. So the server sends those in
another form. A binary COPY does not cast, so each value is encoded for just the type of the column that receives it.
"""

import re
from collections.abc import Sequence
from hashlib import sha256

from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import (
    Carrier,
    Field,
    Shape,
    Target,
    as_text,
    decimal_field,
    split_type,
)
from pz_connectors.databases.options import Table
from pz_connectors.postgres.spelling import array_carrier, from_literal, from_text, moment_carrier, to_text
from pz_pure.columns.types import MOMENTS, VARCHAR, ZONED, DataType, list_of
from pz_pure.columns.widening import digits

_BINARY = {
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "boolean": "BOOLEAN",
    "bytea": "BLOB",
    "date": "DATE",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMPTZ",
    "time without time zone": "TIME",
    "text": "VARCHAR",
    "character varying": "VARCHAR",
    "character": "VARCHAR",
}
"""The kinds that the driver reads as they are."""
_TYPES = _BINARY | {
    "uuid": "UUID",
    "json": "JSON",
    "jsonb": "JSON",
    "interval": "INTERVAL",
    "time with time zone": "TIMETZ",
}
_NATIVES = {name: kind for kind, name in reversed(_TYPES.items())}
_NATIVES |= {"TINYINT": "smallint", "UTINYINT": "smallint", "USMALLINT": "integer", "UINTEGER": "bigint"}
_NATIVES |= {"BIGNUM": "numeric", "ENUM": "text", "BIT": "bit varying", "TIME_NS": _NATIVES["TIME"]}
_UNSIZED = {"character": "bpchar", "bit": "varbit", "money": "numeric", "name": "text", '"char"': "text"}
"""An explicit cast to a sized type cuts a value short, where an assignment fails."""
EPOCH_MICROSECONDS = 946_684_800_000_000


class Postgres(Dialect):
    default_schema = "public"
    longest_name = 63
    stages_in_transaction = True
    widening_kinds = frozenset({*_BINARY, "numeric"})
    staying_connected = ("SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'",)
    before_commit = ("SET CONSTRAINTS ALL IMMEDIATE",)
    settings = (
        "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';"
        " SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'"
    )
    begin = (f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings}",)

    def text(self, text: str) -> str:
        return "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)

    def name_length(self, name: str) -> int:
        return len(name.encode())

    def has_schema(self, schema: str) -> str:
        return f"SELECT 1 FROM pg_namespace WHERE nspname = {self.text(schema)}"

    def tables_in(self, schema: str) -> str:
        return super().tables_in(schema).replace("SELECT table_name", "SELECT table_name::text")

    def field(self, name: str, native: str) -> Field:
        if native.endswith("[]"):
            item = self.field(name, native[:-2])
            return Field(name, native, f"{item.kind}[]", list_of(item.type))
        kind, params = split_type(native)
        kind = "interval" if kind.startswith("interval ") else kind
        field = Field(name, native, kind, DataType(_TYPES.get(kind, "VARCHAR")))
        if kind in ("numeric", "money"):
            return decimal_field(field, params if kind == "numeric" else (99, 2))
        return field._replace(size=params[0]) if params and kind in _BINARY else field

    def native(self, kind: DataType, shape: Shape) -> str | None:
        if kind.name in ("LIST", "ARRAY") and not kind.children[0].type.children:
            return (item := self.native(kind.children[0].type, shape)) and f"{item}[]"
        if kind.name in MOMENTS - {"DATE"}:
            return _NATIVES["TIMESTAMPTZ" if kind.name in ZONED else "TIMESTAMP"]
        if kind.name not in _NATIVES and (places := digits(kind)):
            return f"numeric({sum(places)},{places[1]})"
        return "jsonb" if kind.children or kind.name == "VARIANT" else _NATIVES.get(kind.name)

    def carrier(self, field: Field, column: str, declared: DataType | None) -> Carrier:
        if field.type.name == "LIST":
            return array_carrier(field, column, declared)
        if field.kind in _BINARY:
            return (
                moment_carrier(field, column)
                if field.type.name in MOMENTS
                else Carrier(field.name, column, field.type, field.type)
            )
        return self.written_carrier(field, declared)._replace(sent=self._shown(field, column))

    def _shown(self, field: Field, column: str) -> str:
        return {"inet": f"abbrev({column})", "money": f"{column}::numeric::text"}.get(field.kind, f"{column}::text")

    def written_carrier(self, field: Field, declared: DataType | None) -> Carrier:
        if field.type.name == "LIST" and declared != VARCHAR:
            return Carrier(field.name, "", VARCHAR, field.type, lambda value, fail: from_literal(value, field, fail))
        if field.kind == "money":
            digits = as_text(field, "", declared)
            plain = r"CASE WHEN regexp_full_match({0}, '-?\$[\d,]+\.\d\d') THEN translate({0}, '$,', '') ELSE {0} END"
            return digits._replace(decode=lambda value, fail: digits.decode(plain.format(value), fail))
        if field.open or field.type == VARCHAR or declared == VARCHAR:
            return as_text(field, "", declared)
        return Carrier(field.name, "", VARCHAR, field.type, lambda value, fail: from_text(value, field.type, fail))

    def operand(self, field: Field, column: str, exact: bool) -> str | None:
        if field.kind in ("character", "money"):
            return None
        if field.type != VARCHAR:
            return column
        return (column if field.kind in _BINARY else self._shown(field, column)) + ' COLLATE "C"' * exact

    def scale(self, field: Field, column: str) -> str | None:
        return f"max(length(rtrim(split_part({self._shown(field, column)}, '.', 2), '0')))"

    def extremes(self, field: Field, column: str) -> str:
        finite = f" FILTER (WHERE isfinite({column}))" if field.type.name in MOMENTS else ""
        return f"(min({column}){finite})::text AS low, (max({column}){finite})::text AS high"

    def holding(self, field: Field, kind: DataType) -> DataType:
        if field.type.name == "LIST" and kind.name in ("LIST", "ARRAY"):
            item = kind.children[0].type
            if item.name in ("LIST", "ARRAY"):
                return list_of(self.holding(field, item))
            return list_of(self.holding(self.field("", field.native[:-2]), item))
        if field.native == "numeric" and kind.name in ("FLOAT", "DOUBLE", "BIGNUM", "VARCHAR"):
            return kind
        return super().holding(field, kind)

    def limits(self, field: Field, value: str) -> list[str]:
        no_nul = [f"NOT contains({value}, chr(0))"] if field.type == VARCHAR else []
        return no_nul + super().limits(field, value)

    def loads_directly(self, field: Field) -> bool:
        return field.kind in _BINARY or (field.kind in ("uuid", "json", "jsonb", "numeric") and not field.open)

    def encoded(self, field: Field, value: str, kind: DataType) -> str:
        if not self.loads_directly(field):
            return to_text(value, kind)
        if kind.name in MOMENTS:
            wire, bits = ("INTEGER", 31) if kind.name == "DATE" else ("BIGINT", 63)
            since = f"{value} - DATE '2000-01-01'" if bits == 31 else f"epoch_us({value}) - {EPOCH_MICROSECONDS}"
            ends = f"WHEN {value} = 'infinity' THEN '{2**bits - 1}' WHEN {value} = '-infinity' THEN '{-(2**bits)}'"
            return f"CASE WHEN isfinite({value}) THEN ({since})::{wire} {ends} END"
        return {
            "time without time zone": f"epoch_us({value})",
            "uuid": f"unhex(replace({value}::VARCHAR, '-', ''))",
            "json": f"{value}::VARCHAR",
            "jsonb": f"chr(1) || {value}::VARCHAR",
        }.get(field.kind, value)

    def create_stage(self, stage: Table, fields: Sequence[Field], keys: Sequence[Field]) -> str:
        carried = [each if self.loads_directly(each) else self.field(each.name, "text") for each in fields]
        return super().create_stage(stage, carried, keys) + " ON COMMIT DROP"

    def after_staging(self, stage: Table, table: Table, keys: Sequence[Field]) -> list[str]:
        return [f"ANALYZE {self.table(stage)} ({', '.join(self.quote(key.name) for key in keys)})"]

    def from_stage(self, field: Field, column: str) -> str:
        if self.loads_directly(field):
            return column
        bare = re.sub(r"\(-?\d+(,-?\d+)?\)|\[\]$|(?<=^interval) [a-z ]+", "", field.native)
        return f"{column}::{_UNSIZED.get(bare, bare)}" + "[]" * (field.type.name == "LIST")

    def altered(self, field: Field, column: str) -> str | None:
        whole, cast = self.from_stage(field, column), f"{column}::{field.native}"
        loose = field.kind.removesuffix("[]") in ("name", '"char"')
        if self.loads_directly(field) or whole == cast or field.kind.startswith(("money", "numeric")):
            return None
        return (
            f"{cast}::{whole.removeprefix(f'{column}::')} <> {whole}"
            if loose or field.type.name != "VARCHAR" or field.kind.startswith("bit")
            else None
        )

    def widening(self, table: Table, target: Target, fields: Sequence[Field]) -> list[str]:
        """In one statement, since each may rewrite the table."""
        changes = (f"ALTER {self.definition(f._replace(native=f'TYPE {f.native}'))}" for f in fields)
        return [f"ALTER TABLE {self.table(table)} {', '.join(changes)}"]

    def _with_partitions(self, table: Table) -> tuple[str, str]:
        this = f"{self.text(self.table(table))}::regclass"
        return this, f"(SELECT {this} UNION SELECT relid FROM pg_partition_tree({this}))"

    def entanglements(self, table: Table) -> str:
        """Foreign keys are made of triggers."""
        return f"SELECT 1 FROM pg_trigger WHERE tgrelid IN {self._with_partitions(table)[1]}"

    def cascades(self, table: Table) -> str | None:
        this, family = self._with_partitions(table)
        return (
            "SELECT DISTINCT conrelid::regclass::text FROM pg_constraint WHERE contype = 'f'"
            f" AND confdeltype IN ('c', 'n', 'd') AND confrelid IN {family} AND conrelid NOT IN {family}"
            f" UNION SELECT inhrelid::regclass::text FROM pg_inherits"
            f" WHERE inhparent = {this} AND inhrelid NOT IN {family}"
        )

    def clearing(self, table: Table, target: Target) -> list[str]:
        """The lock keeps other writers out, and lets readers in."""
        lock = f"LOCK TABLE {self.table(table)} IN SHARE ROW EXCLUSIVE MODE"
        return [f"{lock}; SET CONSTRAINTS ALL DEFERRED", *super().clearing(table, target)]

    def inserting(self, table: Table, fields: Sequence[Field], select: str, tablock: bool) -> list[str]:
        return super().inserting(table, fields, f"OVERRIDING SYSTEM VALUE {select}", tablock)

    def upserting(
        self,
        table: Table,
        fields: Sequence[Field],
        select: str,
        keys: Sequence[str],
        values: Sequence[tuple[str, str]],
        tests: Sequence[str],
    ) -> str:
        changes = ", ".join(f"{name} = {value}" for name, value in values)
        action = " WHERE ".join([f"UPDATE SET {changes}", *tests]) if values else "NOTHING"
        into = f"{self.table(table)} AS t ({', '.join(self.quote(field.name) for field in fields)})"
        conflict = f"ON CONFLICT ({', '.join(map(self.quote, keys))}) DO {action}"
        return f"INSERT INTO {into} OVERRIDING SYSTEM VALUE {select} {conflict}"

    def lock(self, name: str, release: bool = False) -> str:
        number = int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)
        return f"SELECT pg_{'advisory_unlock' if release else 'try_advisory_lock'}({number})::int"

    def exact(self, field: Field, column: str) -> str | None:
        folds = field.type == VARCHAR and (field.collation or field.kind not in ("text", "character varying"))
        return f'{column}::text COLLATE "C"' if folds else None
