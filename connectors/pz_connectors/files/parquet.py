"""Parquet. Files are grouped by schema, because DuckDB would cast them all to the first one's."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pz_connectors.abi import ConnectorError, Context, SqlError
from pz_connectors.files.tables import Cells, DataFile, Field, Table, blame, numbers_sql, path_list
from pz_pure.codes import Code
from pz_pure.columns.infer import Habits
from pz_pure.columns.types import Column, DataType
from pz_pure.run.rejects import record_sql
from pz_pure.sqltext import identifier

_ROW = identifier("pz:row")


def _call(paths: Sequence[Path], int96_as: str = "timestamp") -> str:
    """Statistics leave out NaN. Unless told so, DuckDB skips row groups whose NaN would pass a filter."""
    return f"read_parquet({path_list(paths)}, hive_partitioning = false, can_have_nan = true, int96_as = '{int96_as}')"


class ParquetReader(NamedTuple):
    fields: tuple[Field, ...]
    habits: Habits
    only: Path | None = None
    """Set where a real column hides DuckDB's `file_index`, so that the file is read on its own."""
    split: tuple[DataType, ...] = ()
    """If the files have INT96 timestamps, the fields' types when those are split into day and time."""

    def rows(self, paths: Sequence[Path], cells: Cells, numbered: bool, int96_as: str = "timestamp") -> str:
        items = "".join(f", {identifier(self.fields[index].name)} AS c{index}" for index in cells)
        file = "0" if self.only else "file_index"
        items += ", row_number() OVER () AS ordinality" * numbered
        return f"SELECT {file} AS file_index{items} FROM {_call(paths, int96_as)}"


def open_parquet(files: Sequence[DataFile], habits: Habits, context: Context) -> list[Table]:
    leaf = "(name, type, type_length, repetition_type, num_children, converted_type, scale, precision, logical_type)"

    def describe(*paths: Path) -> list[tuple[Any, ...]]:
        return context.sql.rows(
            f"SELECT file_name, list({leaf} ORDER BY column_id)::VARCHAR, any_value(name) FILTER (precision > 38)"
            f" FROM parquet_schema({path_list(paths)}) GROUP BY file_name"
        )

    try:
        schemas = describe(*(file.path for file in files))
    except SqlError as error:
        if error.kind != "input":
            raise
        name, cause = blame(error, {file.path: file.name for file in files}, describe)
        message = f"{name} is not a whole Parquet file: {cause}"
        raise ConnectorError(Code.MALFORMED_FILE, message, "export it again, or set `format`") from None
    by_path = {path: (schema, too_wide) for path, schema, too_wide in schemas}
    readers: dict[str, ParquetReader] = {}
    tables = []
    for file in files:
        schema, too_wide = by_path[str(file.path)]
        if too_wide:
            message = f"{file.name}: column '{too_wide}' is a decimal of more than 38 digits, which DuckDB would round"
            raise ConnectorError(Code.INEXACT_VALUE, message, "write it as text")
        if schema not in readers:
            columns = context.sql.columns(f"FROM {_call([file.path])}")
            split = context.sql.columns(f"FROM {_call([file.path], 'struct')}") if "INT96" in schema else ()
            fields = tuple(Field(c.name, "typed", c.type) for c in columns)
            readers[schema] = ParquetReader(fields, habits, split=tuple(c.type for c in split))
        hides = any(field.name.lower() == "file_index" for field in readers[schema].fields)
        reader = readers[schema]._replace(only=file.path) if hides else readers[schema]
        tables.append(
            Table(
                file,
                file.path,
                reader,
                partial("{}, row {}".format, file.name),
                records=partial(_records, file.path, reader, context),
            )
        )
    return tables


def _records(path: Path, reader: ParquetReader, context: Context, rows: Sequence[int]) -> list[tuple[int, str]]:
    def read(int96_as: str, changes: str = "") -> list[tuple[int, str]]:
        record = record_sql([Column(field.name, field.type) for field in reader.fields], _ROW)
        whole = f"(SELECT *{changes} FROM {_call([path], int96_as)})"
        numbered = f"SELECT row_number() OVER () AS n, {_ROW} FROM {whole} AS {_ROW}"
        return context.sql.rows(f"SELECT n, {record} FROM ({numbered}) WHERE n IN {numbers_sql(rows)} ORDER BY n")

    if not reader.split:
        return read("timestamp")
    from pz_connectors.files.int96 import with_exact_text

    return with_exact_text(reader, read)
