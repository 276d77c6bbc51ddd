"""The types and statements of MySQL and MariaDB. Values travel as text, both ways.

These servers round, cut and pad without a word, so `limits` refuses such values before they are sent.
"""

from collections.abc import Sequence

from pz_connectors.databases.definitions import retyped
from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import (
    Carrier,
    Field,
    Shape,
    Target,
    as_text,
    decimal_field,
    split_type,
    within_years,
)
from pz_connectors.databases.options import Table
from pz_pure.columns.types import FLOATS, MOMENTS, VARCHAR, ZONED, DataType
from pz_pure.columns.widening import digits, fraction

_INTEGERS = {"tinyint": "TINYINT", "smallint": "SMALLINT", "int": "INTEGER", "bigint": "BIGINT"}
_INTEGERS |= {f"{kind} unsigned": f"U{name}" for kind, name in _INTEGERS.items()}
_TIMES = {"date": "DATE", "datetime": "TIMESTAMP", "timestamp": "TIMESTAMPTZ", "time": "TIME"}
_BLOBS = ("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector")
_SHAPES = ("geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon")
_TYPES = _INTEGERS | _TIMES | dict.fromkeys((*_BLOBS, *_SHAPES, "geometrycollection", "geomcollection"), "BLOB")
_TYPES |= {"mediumint": "INTEGER", "mediumint unsigned": "INTEGER", "year": "SMALLINT", "bit": "UBIGINT"}
_TYPES |= {"float": "FLOAT", "double": "DOUBLE", "json": "JSON", "uuid": "UUID"}
_NATIVES = {name: kind for kind, name in _INTEGERS.items()}
_NATIVES |= {"FLOAT": "float", "DOUBLE": "double", "BOOLEAN": "tinyint(1)", "DATE": "date", "UUID": "char(36)"}
_NATIVES |= {"TIME": "time(6)", "TIME_NS": "time(6)", "BIGNUM": "decimal(65,0)"}
_BYTES = {"tiny": 255, "": 65535, "medium": 2**24 - 1}
_BYTES = {f"{size}{kind}": most for size, most in _BYTES.items() for kind in ("text", "blob")}
_TEXTS = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext")
_RANGES = {"mediumint": (-(2**23), 2**23 - 1), "mediumint unsigned": (0, 2**24 - 1), "year": (1901, 2155)}
_KEY_CHARACTERS = 760
"""An index holds 3,072 bytes."""


class MySql(Dialect):
    longest_name = 64
    transactional_ddl = False
    begin = ("START TRANSACTION",)
    widening_kinds = frozenset({*_INTEGERS, *_RANGES, *_TIMES, *_TEXTS, *_BYTES, "varbinary", "decimal", "float"}) - {
        "year"
    }
    unbounded_text = "longtext"
    deletes_by_join = needs_index_to_join = True
    now = "now(6)"

    def __init__(self, database: str, mariadb: bool) -> None:
        self.default_schema, self._mariadb = database, mariadb

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, text: str) -> str:
        return f"_utf8mb4 X'{text.encode().hex()}'" if "\\" in text else super().text(text)

    def to_text(self, column: str) -> str:
        return f"CAST({column} AS char)"

    def field(self, name: str, native: str) -> Field:
        kind, params = (native.partition("(")[0], []) if "'" in native else split_type(native)
        kind = kind.partition(" /*")[0].removesuffix(" zerofill")
        kind = kind if "int" in kind else kind.removesuffix(" unsigned")
        field = Field(name, native, kind, DataType(_TYPES.get(kind, "VARCHAR")))
        if kind == "decimal":
            return decimal_field(field, params)
        if kind in ("datetime", "timestamp", "time"):
            return field._replace(size=(*params, 0)[0])
        sized = params and kind in ("char", "varchar", "binary", "varbinary", "float", "double")
        return field._replace(size=params[-1] if sized else _BYTES.get(kind))

    def native(self, kind: DataType, shape: Shape) -> str | None:
        if kind.name in _NATIVES:
            return _NATIVES[kind.name]
        if kind.name in MOMENTS:
            return "datetime(6)"
        if places := digits(kind):
            return f"decimal({sum(places)},{min(places[1], 38 if self._mariadb else 30)})"
        if shape.keys:
            size = (_KEY_CHARACTERS - 5 * shape.other_keys) // shape.keys
            return f"varbinary({size})" if kind.name == "BLOB" else f"varchar({size})"
        # MySQL's own json would turn a long number into a double.
        if self._mariadb and (kind.children or kind.name in ("JSON", "VARIANT")):
            return "json"
        return None if kind.name == "GEOMETRY" else "longblob" if kind.name == "BLOB" else "longtext"

    def widened(self, field: Field, kind: DataType, shape: Shape) -> str | None:
        if field.kind in ("timestamp", "time") or (field.kind == "datetime" and kind.name in MOMENTS):
            return f"{field.kind}(6)" if fraction(kind) > (field.size or 0) else None
        if field.kind in ("char", "varchar") and shape.longest and shape.longest <= 1000:
            return f"varchar({max(field.size or 0, min(2 * shape.longest, max(shape.longest, _KEY_CHARACTERS)))})"
        return super().widened(field, kind, Shape())

    def carrier(self, field: Field, column: str, declared: DataType | None) -> Carrier:
        if field.type.name == "BLOB":
            return Carrier(field.name, column, field.type, field.type)
        if field.kind == "bit":  # A column of bits is sent as bytes, but an expression of them as digits.
            return as_text(field, f"{column} + 0", declared)
        # A float is printed with six digits, and a double with all of them.
        return as_text(
            field,
            f"{column} * 1e0" if field.type.name in FLOATS and (field.size or field.kind == "float") else column,
            declared,
        )

    def operand(self, field: Field, column: str, exact: bool) -> str | None:
        if field.kind in ("year", "bit"):
            return f"{column} + 0"
        if field.type == VARCHAR and (exact or field.kind not in _TEXTS):
            return f"CAST(CONVERT({column} USING utf8mb4) AS binary)"
        return column

    def scale(self, field: Field, column: str) -> str | None:
        return f"max(length(trim(TRAILING '0' FROM right({column}, {field.size}))))"

    def unordered(self, field: Field, column: str) -> str | None:
        return f"{column} < DATE '0001-01-01'"

    def limits(self, field: Field, value: str) -> list[str]:
        if field.type.name in FLOATS:
            return [f"isfinite({value})", *([] if field.size is None else [f"round({value}, {field.size}) = {value}"])]
        tests = super().limits(field, value) + within_years(field, value)
        if field.kind in _RANGES:
            tests.append("{} BETWEEN {} AND {}".format(value, *_RANGES[field.kind]))
        labels = field.native.removeprefix(field.kind).replace("\\\\", "\\")
        members = f"list_filter([{labels[1:-1]}], lambda m: m IN split({value}, ','))"
        own = {
            "char": f"NOT ends_with({value}, ' ')",
            "binary": f"octet_length({value}) = {field.size}",
            "enum": f"{value} IN {labels}",
            "set": f"{value} IN ('', array_to_string({members}, ','))",
        }
        return [*tests, own[field.kind]] if field.kind in own else tests

    def length(self, field: Field, value: str) -> str:
        return f"strlen({value})" if field.kind.endswith("text") else super().length(field, value)

    def encoded(self, field: Field, value: str, kind: DataType) -> str:
        """Escaped so that it can stand in a LOAD DATA file, and between quotes in an INSERT."""
        if kind.name == "BLOB":
            return f"hex({value})"
        if kind.name not in ("VARCHAR", "JSON"):
            plain = (
                f"timezone('UTC', {value})"
                if kind.name in ZONED
                else f"{value}::DOUBLE"
                if kind.name == "FLOAT"
                else value
            )
            return f"{plain}::VARCHAR"
        escaped = f"{value}::VARCHAR"
        for code, letter in ((92, "\\"), (9, "t"), (10, "n"), (0, "0"), (39, "''")):
            escaped = f"replace({escaped}, chr({code}), '\\{letter}')"
        return escaped

    def definition(self, field: Field) -> str:
        return super().definition(field) + " CHARACTER SET utf8mb4" * (field.kind in _TEXTS and not field.collation)

    def key_collation(self, field: Field) -> str | None:
        return ("utf8mb4_nopad_bin" if self._mariadb else "utf8mb4_0900_bin") if field.kind in _TEXTS else None

    def create(self, table: Table, fields: Sequence[Field], keys: Sequence[str]) -> str:
        return super().create(table, fields, keys) + " ENGINE = InnoDB"

    def publishing(self, unpublished: Table, table: Table) -> str:
        return f"RENAME TABLE {self.table(unpublished)} TO {self.table(table)}"

    def create_stage(self, stage: Table, fields: Sequence[Field], keys: Sequence[Field]) -> str:
        """With an index, since the server joins by nested loops and the target may have none."""
        parts = [self.definition(field) + " NULL" for field in fields]
        prefix, indexed = min(190, 700 // max(1, len(keys))), []
        for key in keys[:16]:
            long = (
                key.type.name in ("VARCHAR", "BLOB") and key.kind not in ("enum", "set") and (key.size or 999) > prefix
            )
            indexed.append(self.quote(key.name) + f"({prefix})" * long)
        parts += [f"KEY ({', '.join(indexed)})"] if keys else []
        return f"CREATE TEMPORARY TABLE {self.table(stage)} ({', '.join(parts)})"

    def widening(self, table: Table, target: Target, fields: Sequence[Field]) -> list[str]:
        """MODIFY forgets whatever it does not repeat."""
        old = {field.name: field.native for field in target.fields}
        changes = (f"MODIFY {retyped(target.definition, f.name, old[f.name], f.native)[0]}" for f in fields)
        return [f"ALTER TABLE {self.table(table)} {', '.join(changes)}"]

    def entanglements(self, table: Table) -> str:
        schema, name = map(self.text, table)
        return (
            "SELECT 1 FROM information_schema.triggers"
            f" WHERE event_object_schema = {schema} AND event_object_table = {name}"
            f" UNION SELECT 1 FROM information_schema.referential_constraints WHERE ({schema}, {name})"
            " IN ((constraint_schema, table_name), (unique_constraint_schema, referenced_table_name))"
        )

    def cascades(self, table: Table) -> str | None:
        schema, name = map(self.text, table)
        return (
            "SELECT DISTINCT table_name FROM information_schema.referential_constraints"
            f" WHERE unique_constraint_schema = {schema} AND referenced_table_name = {name}"
            f" AND delete_rule NOT IN ('RESTRICT', 'NO ACTION')"
            f" AND (constraint_schema, table_name) <> ({schema}, {name})"
        )

    def clearing(self, table: Table, target: Target) -> list[str]:
        """The server checks each row as it goes, so a parent would block its own child's turn."""
        delete = super().clearing(table, target)
        return (
            ["SET foreign_key_checks = 0", *delete, "SET foreign_key_checks = 1"]
            if target.refers_only_to_itself
            else delete
        )

    def updating(self, table: Table, stage: Table, values: Sequence[tuple[str, str]], where: str) -> str:
        changes = ", ".join(f"t.{name} = {value}" for name, value in values)
        return f"UPDATE {self.table(table)} AS t JOIN {self.table(stage)} AS s ON {where} SET {changes}"

    def exact(self, field: Field, column: str) -> str | None:
        return self.operand(field, column, True) if field.type == VARCHAR else None
