"""A table in shared staging: Parquet files whose types Spark can read, and a view that gives DuckDB its own back."""

from collections.abc import Sequence

from pz_pure.codes import Code
from pz_pure.columns.types import MOMENTS, TIMESTAMP, TIMESTAMPTZ, VARCHAR, Column, DataType, reported_type
from pz_pure.spark.types import quoted, spark_type
from pz_pure.sqltext import identifier, literal, subquery


def _carrier(flat: DataType) -> DataType:
    held = spark_type(flat)
    return {"TIMESTAMP": TIMESTAMPTZ, "TIMESTAMP_NTZ": TIMESTAMP}.get(held, reported_type(held)) if held else VARCHAR


def is_native(type: DataType) -> bool:
    """Whether Spark and DuckDB mean the same Parquet type by it."""
    return spark_type(type) is not None and type.replacing(_carrier) == type


def _endless(value: str, type: DataType, depth: int = 0) -> str | None:
    """A test for an infinite date or time anywhere in the value."""
    if type.name == "STRUCT":
        tests = (_endless(f"({value}).{identifier(child.name)}", child.type, depth) for child in type.children)
        return " OR ".join(filter(None, tests)) or None
    if type.name == "MAP":
        value, type = f"map_entries({value})", DataType("STRUCT", (), _named(type.children, ("key", "value")))
    elif type.name == "LIST":
        type = type.children[0].type
    else:
        return f"isinf({value})" if type.name in MOMENTS else None
    test = _endless(f"e{depth}", type, depth + 1)
    return test and f"list_bool_or(list_transform({value}, lambda e{depth}: {test}))"


def _named(columns: Sequence[Column], names: Sequence[str]) -> tuple[Column, ...]:
    return tuple(column._replace(name=name) for column, name in zip(columns, names, strict=True))


def carried_sql(sql: str, columns: Sequence[Column]) -> str:
    """For DuckDB to write. Spark would take an infinite time for a very late one, and compute with it."""

    def item(column: Column) -> str:
        name = identifier(column.name)
        value = f"{name}::{column.type.replacing(_carrier)}"
        if spark_type(column.type) and (test := _endless(name, column.type)):
            message = f"{Code.INEXACT_VALUE} column '{column.name}' holds an infinite date or time, which Spark has not"
            value = f"CASE WHEN {test} THEN error({literal(message)}) ELSE {value} END"
        return f"{value} AS {name}"

    return f"SELECT {', '.join(map(item, columns))} FROM {subquery(sql)}"


def spark_schema(columns: Sequence[Column]) -> str:
    """Without the columns that Spark has no type for. The translator refuses a query that uses one."""
    return ", ".join(f"{quoted(name)} {held}" for name, type in columns if (held := spark_type(type)))


def spark_items(columns: Sequence[Column]) -> list[str]:
    """Parquet's statistics leave out NaN, so a filter on a float must not reach them."""
    names = ((quoted(name), type.name in ("FLOAT", "DOUBLE")) for name, type in columns if spark_type(type))
    return [f"nanvl({name}, {name}) AS {name}" if floats else name for name, floats in names]


def text_literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
