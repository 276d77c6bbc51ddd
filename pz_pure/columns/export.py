"""The casts that keep a value whole on its way out of DuckDB."""

from collections.abc import Callable, Sequence

from pz_pure.columns.conform import conform, failing
from pz_pure.columns.types import VARCHAR, Column, DataType, decimal
from pz_pure.sqltext import identifier, subquery


def for_parquet(flat: DataType) -> DataType:
    """DuckDB writes 128-bit integers, such as any sum of integers, as doubles. It cuts intervals to milliseconds."""
    if flat.name in ("HUGEINT", "UHUGEINT"):
        return decimal(38, 0)
    return VARCHAR if flat.name in ("INTERVAL", "TIMETZ") else flat


def for_arrow(flat: DataType) -> DataType:
    """Arrow has no plain type for these, so they travel as text."""
    if flat.name == "HUGEINT":
        return decimal(38, 0)
    return VARCHAR if flat.name in ("UHUGEINT", "BIGNUM", "BIT", "TIMETZ") else flat


def exported(column: Column, carrier: Callable[[DataType], DataType]) -> str:
    """The column as a SELECT item, with each flat type in it replaced by the one that carries it."""
    name, target = identifier(column.name), column.type.replacing(carrier)
    return f"{conform(name, column.type, target, failing(Column(column.name, target)))} AS {name}"


def exporting(sql: str, columns: Sequence[Column], carrier: Callable[[DataType], DataType]) -> str:
    return f"SELECT {', '.join(exported(column, carrier) for column in columns)} FROM {subquery(sql)}"


def restoring(relation: str, columns: Sequence[Column], values: Sequence[str] = ()) -> str:
    """Undoes `for_arrow`, unless `values` has other SQL for the columns."""
    names = [identifier(column.name) for column in columns]
    items = (f"({v})::{c.type} AS {name}" for v, c, name in zip(values or names, columns, names, strict=True))
    return f"SELECT {', '.join(items)} FROM {relation}"
