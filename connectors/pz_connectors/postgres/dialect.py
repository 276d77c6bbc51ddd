"""PostgreSQL's types and statements.

The driver wraps infinite times, flattens arrays and returns unknown types as raw bytes. So the server sends those in
another form. A binary COPY does not cast, so each value is encoded for just the type of the column that receives it.
"""

import re
from collections.abc import Sequence
from hashlib import sha256

from pz_connectors.databases.dialect import (
    Carrier,
    Dialect,
    Field,
    Shape,
    Target,
    as_text,
    decimal_field,
    split_type,
    trusted_cast,
)
from pz_connectors.databases.options import Table
from pz_pure.columns.conform import conform
from pz_pure.columns.from_text import Fail
from pz_pure.columns.types import JSON, MOMENTS, VARCHAR, ZONED, DataType, list_of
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
_EPOCH_MICROSECONDS = 946_684_800_000_000


def _from_text(value: str, kind: DataType, fail: Fail) -> str:
    """For the text that the server writes under pz's settings."""
    if kind.name == "BLOB":
        return f"unhex({value}[3:])"
    if kind.name in MOMENTS:
        value = rf"regexp_replace({value}, '^(\S+)(.*) BC$', '\1 (BC)\2')"
    return trusted_cast(f"replace({value}, '+', '')" if kind.name == "INTERVAL" else value, kind, fail)


def _to_text(value: str, kind: DataType, depth: int = 0) -> str:
    if kind.name == "LIST":
        item = f"e{depth}"
        text = _to_text(item, kind.children[0].type, depth + 1)
        if kind.children[0].type.name != "LIST":
            text = rf"""'"' || replace(replace({text}, '\', '\\'), '"', '\"') || '"'"""
        items = f"list_transform({value}, lambda {item}: coalesce({text}, 'NULL'))"
        return f"CASE WHEN {value} IS NOT NULL THEN '{{' || coalesce(array_to_string({items}, ','), '') || '}}' END"
    if kind.name == "BLOB":
        return rf"'\x' || hex({value})"
    text = f"{value}::VARCHAR"
    return rf"regexp_replace({text}, ' \(BC\)(.*)', '\1 BC')" if kind.name in MOMENTS else text


def _moment(field: Field, column: str) -> Carrier:
    """Infinities travel as the two ends of a range, and a finite time outside it as the day after."""
    low, high, beyond = (f"'{day}'::{field.type}" for day in ("4713-01-01 BC", "294000-01-01", "294000-01-02"))
    sent = (
        f"CASE WHEN {column} > {low} AND {column} < {high} THEN {column} WHEN {column} = 'infinity' THEN {high}"
        f" WHEN {column} = '-infinity' THEN {low} WHEN {column} IS NOT NULL THEN {beyond} END"
    )
    first = low.replace("BC", "(BC)")

    def decode(value: str, fail: Fail) -> str:
        return (
            f"CASE WHEN {value} > {first} AND {value} < {high} THEN {value} WHEN {value} = {high} THEN 'infinity'"
            f" WHEN {value} = {first} THEN '-infinity' WHEN {value} IS NOT NULL THEN {fail('''chr(8230)''')} END"
        )

    return Carrier(field.name, sent, field.type, field.type, decode)


def _item(value: str, field: Field, fail: Fail) -> str:
    kind = field.type.children[0].type
    return conform(value, VARCHAR, kind, fail) if kind.name == "DECIMAL" else _from_text(value, kind, fail)


def _from_literal(value: str, field: Field, fail: Fail) -> str:
    """An array as the server spells it, if it has one dimension that starts at 1."""
    word = r'"(?:[^"\\]|\\.)*"|' + ("[^;]+" if field.kind == "box[]" else "[^,]+")
    words = f"regexp_extract_all({value}[2:-2], '{word}', 0, 's')"
    text = r"""CASE WHEN w[1] = '"' THEN regexp_replace(w[2:-2], '\\(.)', '\1', 'gs') WHEN w <> 'NULL' THEN w END"""
    items = f"list_transform(list_transform({words}, lambda w: {text}), lambda e: {_item('e', field, fail)})"
    return f"CASE WHEN {value}[1] = '{{' AND {value}[2] <> '{{' THEN {items} WHEN {value} <> '' THEN {fail(value)} END"


def _array(field: Field, column: str, declared: DataType | None) -> Carrier:
    """An array that a list cannot stand for arrives in the server's own spelling, which fails as JSON."""
    if declared == VARCHAR:
        return Carrier(field.name, f"{column}::text", VARCHAR, VARCHAR)
    flat = f"array_ndims({column}) = 1 AND array_lower({column}, 1) = 1 OR cardinality({column}) = 0"
    if declared and declared != field.type:
        sent = f"CASE WHEN array_dims({column}) ~ '\\[(?!1:)' THEN {column}::text ELSE to_json({column})::text END"
        return Carrier(field.name, sent, VARCHAR, JSON, lambda value, fail: trusted_cast(value, JSON, fail))

    def decode(value: str, fail: Fail) -> str:
        each = _item("e", field, fail)
        items = f"list_transform(from_json({value}, '[\"VARCHAR\"]'), lambda e: {each})"
        return (
            f"CASE WHEN json_valid({value}) AND {value}[1] = '[' THEN {items} WHEN {value} <> '' THEN {fail(value)} END"
        )

    sent = f"CASE WHEN {flat} THEN to_json({column}::text[])::text ELSE {column}::text END"
    return Carrier(field.name, sent, VARCHAR, field.type, decode)


class Postgres(Dialect):
    default_schema = "public"
    longest_name = 63
    stages_in_transaction = True
    widening_kinds = frozenset({*_BINARY, "numeric"})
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
            return _array(field, column, declared)
        if field.kind in _BINARY:
            return (
                _moment(field, column)
                if field.type.name in MOMENTS
                else Carrier(field.name, column, field.type, field.type)
            )
        return self.written_carrier(field, declared)._replace(sent=self._shown(field, column))

    def _shown(self, field: Field, column: str) -> str:
        return {"inet": f"abbrev({column})", "money": f"{column}::numeric::text"}.get(field.kind, f"{column}::text")

    def written_carrier(self, field: Field, declared: DataType | None) -> Carrier:
        if field.type.name == "LIST" and declared != VARCHAR:
            return Carrier(field.name, "", VARCHAR, field.type, lambda value, fail: _from_literal(value, field, fail))
        if field.kind == "money":
            digits = as_text(field, "", declared)
            plain = r"CASE WHEN regexp_full_match({0}, '-?\$[\d,]+\.\d\d') THEN translate({0}, '$,', '') ELSE {0} END"
            return digits._replace(decode=lambda value, fail: digits.decode(plain.format(value), fail))
        if field.open or field.type == VARCHAR or declared == VARCHAR:
            return as_text(field, "", declared)
        return Carrier(field.name, "", VARCHAR, field.type, lambda value, fail: _from_text(value, field.type, fail))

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
            return _to_text(value, kind)
        if kind.name in MOMENTS:
            wire, bits = ("INTEGER", 31) if kind.name == "DATE" else ("BIGINT", 63)
            since = f"{value} - DATE '2000-01-01'" if bits == 31 else f"epoch_us({value}) - {_EPOCH_MICROSECONDS}"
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

    def cascades(self, table: Table) -> str | None:
        this = f"{self.text(self.table(table))}::regclass"
        family = f"(SELECT {this} UNION SELECT relid FROM pg_partition_tree({this}))"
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
