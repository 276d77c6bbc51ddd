"""Turns rows into files, one for each folder that receives any. Where their bytes go is the store's business."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote

from pz_connectors.abi import ConnectorError, Context, Query, Stream, WriteRequest
from pz_connectors.files.options import DATE_TOKENS, TOKEN, Target, is_packed
from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.columns.export import exporting, for_parquet
from pz_pure.columns.types import MOMENTS, Column
from pz_pure.options import Options
from pz_pure.problems import suggest
from pz_pure.sqltext import fold, identifier, literal, subquery

_DICTIONARY_ENTRIES = 8192
"""A third of DuckDB's default, which it fills in vain for every column of mostly distinct values."""
_GROUP_BYTES = 32 * 2**20
"""A row group waits whole in memory, and by default has 122,880 rows however long they are."""
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
Fill: TypeAlias = Callable[[Path, bool], int]
"""Writes one file to the path, from start to end and gzipped if told to, and returns its rows."""


def file_name(target: Target, request: WriteRequest) -> str:
    return target.stem + (f"-{request.token}" if request.write.strategy == "append" else "") + target.suffix


def appended_names(target: Target) -> re.Pattern[str]:
    """Exactly the names that appends to this target have."""
    return re.compile(f"{re.escape(target.stem)}-[0-9a-f]{{32}}{re.escape(target.suffix)}")


def own_paths(target: Target, partition_by: Sequence[str]) -> re.Pattern[str]:
    """Exactly the paths under the fixed folder that writes to this target have."""
    pieces = TOKEN.split(below_fixed(target, target.folder))
    dated = "".join(f"[0-9]{{{len(piece)}}}" if n % 2 else re.escape(piece) for n, piece in enumerate(pieces))
    keyed = [f"(?i:{re.escape(quote(name, safe=''))})=[^/]*" for name in partition_by]
    name = f"{re.escape(target.stem)}(?:-[0-9a-f]{{32}})?{re.escape(target.suffix)}"
    return re.compile("/".join((*([dated] if pieces[1:] else keyed), name)))


def below_fixed(target: Target, path: str) -> str:
    """A path that starts with the fixed folder, as seen from there."""
    return posixpath.normpath(path.removeprefix(fixed_folder(target)).lstrip("/"))


def fixed_folder(target: Target) -> str:
    """The part of the folder above its first date token."""
    token = TOKEN.search(target.folder)
    return posixpath.dirname(target.folder[: token.start()]) if token else target.folder


def write_pieces(
    data: Query | Stream, target: Target, request: WriteRequest, put: Callable[[str, Fill], int], context: Context
) -> int:
    """Calls `put` with each folder, and returns the rows."""
    query = context.sql.receive(data) if isinstance(data, Stream) else data

    def copy(sql: str, path: Path, packed: bool) -> int:
        statement = _copy_sql(Query(sql, query.columns), path, packed, target, request.write.options)
        return int(context.sql.rows(statement)[0][0])

    columns = [_partition_column(name, query.columns) for name in request.write.partition_by]
    dated = bool(columns and TOKEN.search(target.folder))
    keys = [f"{identifier(column.name)}::VARCHAR" for column in columns]
    keys = [_dated_folder(columns[0], target.folder, context.cluster is not None)] if dated else keys

    def folder_of(values: Sequence[str | None]) -> str:
        return str(values[0]) if dated else _keyed_folder(target.folder, columns, values) if values else target.folder

    if cluster := context.cluster:
        from pz_pure.spark.writing import encoding_of

        encoding = encoding_of(target.format, request.write.options, is_packed(file_name(target, request)))
        if (pieces := cluster.write(query, encoding, keys)) is not None:
            return sum(put(folder_of(values), fill) for values, fill in pieces)
    if not keys:
        return put(target.folder, partial(copy, query.sql))
    # Sorted by partition, each file's rows lie together, and one file is open at a time however many there are.
    table, key, part, turn = (f"pz_{word}_{request.token}" for word in ("rows", "key", "part", "turn"))
    keyed = f"SELECT [{', '.join(keys)}] AS {key}, row_number() OVER () AS {turn}, * FROM {subquery(query.sql)}"
    context.sql.rows(
        f"CREATE TEMP TABLE {table} AS SELECT hash({key}) AS {part}, * FROM ({keyed}) ORDER BY {part}, {turn}"
    )
    found = context.sql.rows(f"SELECT DISTINCT {key}, {part} FROM {table} ORDER BY 1 LIMIT {limits.PARTITIONS + 1}")
    if len(found) > limits.PARTITIONS:
        message = f"the rows fall into more than {limits.PARTITIONS} partitions"
        raise ConnectorError(Code.PAST_LIMIT, message, "partition by a coarser column")
    total = 0
    for values, digest in found:
        exact = ", ".join("NULL" if value is None else literal(value) for value in values)
        chosen = f"{part} = {digest}::UBIGINT AND {key} IS NOT DISTINCT FROM [{exact}]"
        rows = f"SELECT * EXCLUDE ({key}, {part}, {turn}) FROM {table} WHERE {chosen}"
        total += put(folder_of(values), partial(copy, rows))
    context.sql.rows(f"DROP TABLE {table}")
    return total


def _partition_column(name: str, columns: Sequence[Column]) -> Column:
    column = next((column for column in columns if fold(column.name) == fold(name)), None)
    if column is None:
        hint = suggest(name, (column.name for column in columns))
        raise ConnectorError(Code.BAD_PARTITION_BY, f"the pipeline returns no column '{name}'", hint)
    return column


def _dated_folder(column: Column, folder: str, finite: bool) -> str:
    """On a cluster every time is `finite`."""
    if column.type.name not in MOMENTS:
        message = f"column '{column.name}' is {column.type}, but date tokens need a date or a timestamp"
        raise ConnectorError(Code.BAD_PARTITION_BY, message, "cast it in the pipeline")
    name, pattern = identifier(column.name), TOKEN.sub(lambda token: DATE_TOKENS[token[1]], folder.replace("%", "%%"))
    undated = literal(f"{Code.BAD_PARTITION_BY} column '{column.name}' holds NULL or infinity, so a row has no folder")
    known = f"{name} IS NOT NULL" if finite else f"isfinite({name})"
    return f"CASE WHEN {known} THEN strftime({name}, {literal(pattern)}) ELSE error({undated}) END"


def _keyed_folder(folder: str, columns: Sequence[Column], values: Sequence[str | None]) -> str:
    def escaped(value: str | None) -> str:
        # Text that readers would take for NULL is kept apart from it by escaping its first character.
        if value is not None and (value == _NULL_FOLDER or value.lower() == "null"):
            return f"%{ord(value[0]):02X}{value[1:]}"
        return _NULL_FOLDER if value is None else quote(value, safe="")

    parts = (f"{quote(column.name, safe='')}={escaped(value)}" for column, value in zip(columns, values, strict=True))
    return "/".join((folder or ".", *parts))


def _copy_sql(query: Query, path: Path, packed: bool, target: Target, options: Options) -> str:
    sql = query.sql
    compression = "gzip" if packed else "none"
    if target.format == "parquet":
        sql = exporting(sql, query.columns, for_parquet)
        settings = f"FORMAT parquet, DICTIONARY_SIZE_LIMIT {_DICTIONARY_ENTRIES}, ROW_GROUP_SIZE_BYTES {_GROUP_BYTES}"
    elif target.format == "json":
        settings = f"FORMAT json, ARRAY {options.text('layout') == 'array'}, COMPRESSION '{compression}'"
    else:
        names = [(identifier(column.name), column.type.children) for column in query.columns]
        items = ", ".join(f"to_json({name}) AS {name}" if nested else name for name, nested in names)
        delimiter = literal("\t" if target.format == "tsv" else options.text("delimiter") or ",")
        sql = f"SELECT {items} FROM {subquery(sql)}"
        settings = f"FORMAT csv, HEADER true, DELIMITER {delimiter}, COMPRESSION '{compression}'"
    return f"COPY {subquery(sql)} TO {literal(str(path))} ({settings}, USE_TMP_FILE false)"
