"""SQL Server's types and statements.

The driver keeps six digits of a second, so a time with seven travels as text. Its bulk copy opens a connection of
its own, so rows always go through a global temporary table.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from pz_connectors.abi import ConnectorError
from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Carrier, Field, Shape, as_text, decimal_field, split_type, within_years
from pz_connectors.databases.options import Table
from pz_pure.codes import Code
from pz_pure.columns.types import FLOATS, MOMENTS, VARCHAR, ZONED, DataType
from pz_pure.columns.widening import digits, fraction
from pz_pure.state.marks import Mark

_PLAIN = {"bit": "BOOLEAN", "tinyint": "UTINYINT", "smallint": "SMALLINT", "int": "INTEGER", "bigint": "BIGINT"}
_PLAIN |= {"real": "FLOAT", "float": "DOUBLE", "date": "DATE", "uniqueidentifier": "UUID"}
_FRACTIONAL = {"time": "TIME", "datetime2": "TIMESTAMP", "datetimeoffset": "TIMESTAMPTZ"}
_TYPES = _PLAIN | _FRACTIONAL | {"datetime": "TIMESTAMP", "smalldatetime": "TIMESTAMP"}
_TYPES |= dict.fromkeys(("binary", "varbinary", "image", "timestamp", "rowversion"), "BLOB")
_NATIVES = {name: kind for kind, name in _PLAIN.items()} | {"TIME": "time(6)", "TIME_NS": "time(7)", "GEOMETRY": ""}
_NATIVES |= {"TINYINT": "smallint", "USMALLINT": "int", "UINTEGER": "bigint", "BIGNUM": "decimal(38,0)"}
_MONEY = {"money": (19, 4), "smallmoney": (10, 4)}
_TEXTS = ("char", "varchar", "nchar", "nvarchar")
_SIZES = (16, 32, 64, 128, 256, 512, 1000, 2000, 4000)
_KEY_CHARACTERS = 450
"""A clustered index holds 900 bytes."""
_WINDOWS_1252 = bytes(range(128, 256)).decode("cp1252", "ignore")
_BINARY = "Latin1_General_100_BIN2"


class SqlServer(Dialect):
    default_schema = "dbo"
    longest_name = 128
    begin = ("BEGIN TRANSACTION",)
    commit = "COMMIT TRANSACTION"
    loads_in_transaction = False
    sizes_text = True
    sized_text = "nvarchar"
    deletes_by_join = True
    now = "TODATETIMEOFFSET(SYSUTCDATETIME(), 0)"
    widening_kinds = frozenset({*_PLAIN, *_FRACTIONAL, "decimal", "numeric", "varchar", "nvarchar", "varbinary"})
    unbounded_text = "nvarchar(max)"

    def quote(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def text(self, text: str) -> str:
        """A backslash before a line break would join the two lines."""
        return "N" + super().text(text.replace("\\\n", "\\\\\n\n").replace("\\\r\n", "\\\\\r\n\r\n"))

    def moment(self, mark: Mark) -> str:
        return f"CAST('{mark.text[:27]}' AS {'date' if mark.kind == 'date' else 'datetime2'})"

    def boolean(self, truth: bool) -> str:
        return str(int(truth))

    def to_text(self, column: str) -> str:
        return f"CONVERT(nvarchar(4000), {column}, 126)"

    def first_row(self, select: str) -> str:
        return select.replace("SELECT", "SELECT TOP 1", 1)

    def tables_in(self, schema: str) -> str:
        return f"SELECT name FROM sys.objects WHERE type IN ('U', 'V') AND schema_id = SCHEMA_ID({self.text(schema)})"

    def has_schema(self, schema: str) -> str:
        return f"SELECT 1 AS found FROM sys.schemas WHERE name = {self.text(schema)}"

    def create_schema(self, schema: str) -> str | None:
        return f"CREATE SCHEMA {self.quote(schema)}"

    def field(self, name: str, native: str) -> Field:
        kind, params = split_type(native.lower().replace("(max)", ""))
        field = Field(name, native, kind, DataType(_TYPES.get(kind, "VARCHAR")))
        if kind in ("decimal", "numeric", *_MONEY):
            return decimal_field(field, _MONEY.get(kind, params))
        if kind in _FRACTIONAL:
            return field._replace(size=(size := (*params, 7)[0]), open=size == 7)
        return field._replace(size=params[0]) if params and kind != "float" else field

    def native(self, kind: DataType, shape: Shape) -> str | None:
        if kind.name in _NATIVES:
            return _NATIVES[kind.name] or None
        if kind.name in MOMENTS:
            return f"{'datetimeoffset' if kind.name in ZONED else 'datetime2'}({7 if fraction(kind) > 6 else 6})"
        if places := digits(kind):
            return f"decimal({min(sum(places), 38)},{places[1]})"
        if shape.keys:
            size = (_KEY_CHARACTERS - 9 * shape.other_keys) // shape.keys
            return f"varbinary({2 * size})" if kind.name == "BLOB" else f"nvarchar({size})"
        if kind != VARCHAR or (shape.longest or 0) > _SIZES[-1]:
            return "varbinary(max)" if kind.name == "BLOB" else self.unbounded_text
        needed = _SIZES[-1] if shape.longest is None else min(2 * shape.longest, _SIZES[-1])
        return f"nvarchar({next(size for size in _SIZES if size >= needed)})"

    def grows(self, field: Field) -> bool:
        return field.kind == "nvarchar" and field.size in _SIZES

    def widened(self, field: Field, kind: DataType, shape: Shape) -> str | None:
        if field.kind in _FRACTIONAL:
            return f"{field.kind}({7 if fraction(kind) > 6 or field.open else 6})"
        if field.type == VARCHAR:
            shape = Shape(max(shape.longest or 0, (field.size or 2**31) // 2 + 1) if field.size else 2**31)
        native = super().widened(field, kind, shape)
        too_short = native and field.type == VARCHAR and (self.field("", native).size or 2**31) < (field.size or 0)
        return self.unbounded_text if too_short else native

    def wire(self, field: Field) -> str | None:
        """The type that the server must convert the column to, if the driver would not read it faithfully."""
        if field.kind == "sql_variant":
            message = f"column '{field.name}' is a sql_variant, whose values have no one type"
            raise ConnectorError(Code.INEXACT_VALUE, message, "cast it in a `query`, or leave it out of `columns`")
        if field.open:
            return "nvarchar(40)"
        if field.type != VARCHAR or field.kind in ("nchar", "nvarchar"):
            return {"image": "varbinary(max)", "timestamp": "varbinary(8)"}.get(field.kind)
        return f"nvarchar({field.size})" if field.size and field.size <= _SIZES[-1] else self.unbounded_text

    def carrier(self, field: Field, column: str, declared: DataType | None) -> Carrier:
        sent = f"CAST({column} AS {wire})" if (wire := self.wire(field)) else column
        return as_text(field, sent, declared) if field.open else Carrier(field.name, sent, field.type, field.type)

    def survey(self, field: Field, value: str) -> str:
        return rf"bool_or(regexp_matches({value}, '\.\d{{6}}[1-9]'))"

    def inferred(self, field: Field, survey: Any, known: DataType | None) -> DataType:
        finer = DataType(f"{field.type.name}_NS")
        return finer if survey or known == finer else field.type

    def operand(self, field: Field, column: str, exact: bool) -> str | None:
        """Text comparisons ignore trailing blanks under every collation, so only equality is safe."""
        return None if field.type == VARCHAR and (exact or field.kind not in _TEXTS) else column

    def is_coarse(self, field: Field) -> bool:
        """A datetime counts in 300ths of a second, and arrives rounded."""
        return field.kind == "datetime"

    def holding(self, field: Field, kind: DataType) -> DataType:
        return DataType(f"{field.type.name}_NS") if field.open and kind.name.endswith("_NS") else field.type

    def limits(self, field: Field, value: str) -> list[str]:
        if field.open:
            return [*within_years(field, value), rf"NOT regexp_matches({value}::VARCHAR, '\.\d{{7}}\d*[1-9]')"]
        tests = super().limits(field, value) + within_years(field, value)
        if field.kind in ("char", "varchar", "text") and "UTF8" not in (collation := field.collation or ""):
            latin = _WINDOWS_1252 if "CP1_" in collation or collation.startswith("Latin1") else ""
            tests.append(rf"regexp_full_match({value}, '[\x00-\x7f{latin}]*')")
        own = {
            "datetime": f"microsecond({value}) % 10000 IN (0, 3000, 7000) AND year({value}) >= 1753",
            "smalldatetime": f"microsecond({value}) = 0",
            "binary": f"octet_length({value}) = {field.size}",
        }
        tests += [own[field.kind]] if field.kind in own else []
        return [f"isfinite({value})"] if field.type.name in FLOATS else tests

    def length(self, field: Field, value: str) -> str:
        if field.kind in ("nchar", "nvarchar"):  # In UTF-16 units.
            return rf"length(regexp_replace({value}, '[^\x00-\x{{FFFF}}]', '..', 'g'))"
        return f"strlen({value})" if "UTF8" in (field.collation or "") else super().length(field, value)

    def encoded(self, field: Field, value: str, kind: DataType) -> str:
        return f"{value}::VARCHAR" if kind.name == "UUID" else value

    def key_collation(self, field: Field) -> str | None:
        return _BINARY if field.type == VARCHAR else None

    def stage(self, token: str) -> Table:
        return Table("", f"##pz_{token}")

    def create_stage(self, stage: Table, fields: Sequence[Field], keys: Sequence[Field]) -> str:
        """Text is staged as Unicode, and under the target's collation in place of tempdb's."""
        texts = {
            f.name: f"nvarchar({f.size if f.size and f.size <= _SIZES[-1] else 'max'})"
            for f in fields
            if f.type == VARCHAR
        }
        staged = (
            f._replace(native=texts[f.name], collation=f.collation or "DATABASE_DEFAULT") if f.name in texts else f
            for f in fields
        )
        return f"CREATE TABLE {self.table(stage)} ({', '.join(self.definition(field) + ' NULL' for field in staged)})"

    def from_stage(self, field: Field, column: str) -> str:
        return f"CAST({column} AS {field.native})" if field.kind in ("char", "varchar") else column

    def widening(self, table: Table, target: object, fields: Sequence[Field]) -> list[str]:
        """ALTER COLUMN forgets the collation and NOT NULL unless they are repeated."""
        changes = (self.definition(field) + (" NOT NULL" if field.required else " NULL") for field in fields)
        return [f"ALTER TABLE {self.table(table)} ALTER COLUMN {change}" for change in changes]

    def cascades(self, table: Table) -> str | None:
        this = f"OBJECT_ID({self.text(self.table(table))})"
        return (
            "SELECT DISTINCT OBJECT_NAME(parent_object_id) AS name FROM sys.foreign_keys WHERE is_disabled = 0"
            f" AND delete_referential_action <> 0 AND referenced_object_id = {this} AND parent_object_id <> {this}"
        )

    def inserting(self, table: Table, fields: Sequence[Field], select: str, tablock: bool) -> list[str]:
        name, columns = self.table(table), ", ".join(self.quote(field.name) for field in fields)
        insert = f"INSERT INTO {name}{' WITH (TABLOCK)' * tablock} ({columns}) {select}"
        return [f"SET IDENTITY_INSERT {name} ON", insert] if any(field.identity for field in fields) else [insert]

    def updating(self, table: Table, stage: Table, values: Sequence[tuple[str, str]], where: str) -> str:
        changes = ", ".join(f"{name} = {value}" for name, value in values)
        tables = f"{self.table(table)} AS t WITH (HOLDLOCK) JOIN {self.table(stage)} AS s"
        return f"UPDATE t SET {changes} FROM {tables} ON {where}"

    def lock(self, name: str, release: bool = False) -> str:
        resource = f"@Resource = N'pz_{sha256(name.encode()).hexdigest()}', @LockOwner = 'Session'"
        call = (
            f"sp_releaseapplock {resource}"
            if release
            else f"sp_getapplock {resource}, @LockMode = 'Exclusive', @LockTimeout = 0"
        )
        return f"DECLARE @code int; EXEC @code = {call}; SELECT CASE WHEN @code >= 0 THEN 1 ELSE 0 END AS done"

    def ordered(self, field: Field, column: str) -> str:
        return f"{column} COLLATE {_BINARY}" if field.kind in _TEXTS else column

    def exact(self, field: Field, column: str) -> str | None:
        if field.kind not in _TEXTS:
            return None
        # The mark at the end makes trailing blanks count.
        return f"CAST({column} AS nvarchar(max)) + N'|' COLLATE {_BINARY}"
