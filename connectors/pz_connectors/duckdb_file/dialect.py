"""The types and statements of a DuckDB file. Every type stays as it is."""

from collections.abc import Sequence

from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Carrier, Field, Shape
from pz_connectors.databases.options import Table
from pz_pure.columns.export import for_arrow
from pz_pure.columns.types import VARCHAR, DataType, reported_type
from pz_pure.columns.widening import wider


def _carried(kind: DataType) -> DataType:
    """Arrow's types are too narrow for the extremes of these."""
    return kind.replacing(lambda flat: VARCHAR if flat.name in ("HUGEINT", "INTERVAL", "ENUM") else for_arrow(flat))


class DuckDb(Dialect):
    unbounded_text = "VARCHAR"

    def tables_in(self, schema: str) -> str:
        return f"{super().tables_in(schema)} AND table_catalog = current_database()"

    def field(self, name: str, native: str) -> Field:
        kind = reported_type(native)
        return Field(name, str(kind), kind.name.lower(), kind)

    def native(self, kind: DataType, shape: Shape) -> str | None:
        return str(kind)

    def widened(self, field: Field, kind: DataType, shape: Shape) -> str | None:
        return str(both) if (both := wider(field.type, kind)) else None

    def carrier(self, field: Field, column: str, declared: DataType | None) -> Carrier:
        return Carrier(field.name, f"{column}::{_carried(field.type)}", _carried(field.type), field.type)

    def operand(self, field: Field, column: str, exact: bool) -> str | None:
        return f'{column} COLLATE "binary"' if field.type == VARCHAR and exact else column

    def encoded(self, field: Field, value: str, kind: DataType) -> str:
        return f"{value}::{_carried(kind)}"

    def create(self, table: Table, fields: Sequence[Field], keys: Sequence[str]) -> str:
        """With no primary key, since its index would have to fit in memory."""
        return super().create(table, fields, ())

    def exact(self, field: Field, column: str) -> str | None:
        return f"encode({column})" if field.collation else None
