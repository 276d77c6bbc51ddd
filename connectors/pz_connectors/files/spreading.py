"""Hands a read to a cluster. pz opens only the first lines of each file, or its footer.

Headers and types come from those lines by the usual rules. The executors then prove that all rows are as plain.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from pz_connectors.abi import Cluster, ConnectorError, Context, ReadRequest, Scan, identity_of
from pz_connectors.files.binding import Wanted
from pz_connectors.files.csv_rows import BundleReader, CsvReader
from pz_connectors.files.delimited import HEAD_LINES
from pz_connectors.files.evidence import Evidence
from pz_connectors.files.json_rows import JsonReader
from pz_connectors.files.options import is_packed
from pz_connectors.files.parquet import ParquetReader
from pz_connectors.files.scanning import first_scan
from pz_connectors.files.tables import DataFile, Table, path_list
from pz_pure.codes import Code
from pz_pure.columns.types import VARCHAR, Column
from pz_pure.spark.reading import Cell, FileGroup, Layout, obstacle

_LONGEST_LINE = 2**16


class _Unusual(Exception):
    """Its text says why the executors cannot take the read."""


def spread(
    files: Sequence[DataFile],
    kind: str,
    request: ReadRequest,
    context: Context,
    cluster: Cluster,
    bind: Callable[[Sequence[DataFile]], tuple[Sequence[Table], Sequence[Wanted]]],
) -> Scan | None:
    """None if DuckDB must read the files after all. It is also DuckDB that finds the line of a fault."""
    added = request.read.options.text("file_column")
    try:
        if request.read.options.text("encoding") or any(is_packed(file.key) for file in files):
            raise _Unusual("executors read only plain UTF-8 files")
        tables, wanted = bind(files if kind == "parquet" else [_head(file, context) for file in files])
        columns = [Evidence.of(column, tables) for column in wanted]
        if doubtful := next((column.name for column in columns if not column.can_guess), None):
            raise _Unusual(f"how to read column '{doubtful}' depends on all its values")
        layouts: dict[Layout, list[DataFile]] = {}
        whole = {file.key: file for file in files}
        for number, table in enumerate(tables):
            layouts.setdefault(_layout(table, number, columns, added), []).append(whole[table.file.key])
        if reason := next(filter(None, map(obstacle, layouts)), None):
            raise _Unusual(reason)
        if kind == "parquet":
            _check_finite(files, context)
        own = first_scan(tables, wanted, added, context)
    except _Unusual as unusual:
        cluster.decline(str(unusual))
        return None
    except ConnectorError:
        cluster.decline("the files are not laid out plainly")
        return None
    groups = [
        FileGroup(layout, tuple(identity_of(f.path) for f in alike), tuple(f.key for f in alike))
        for layout, alike in layouts.items()
    ]
    scan = cluster.read(groups, own)
    for file in files:
        if file.identity != identity_of(file.path):
            message = f"{file.name} changed while the run was reading it"
            raise ConnectorError(Code.FILE_CHANGED, message, "run again once it is complete")
    return scan


def _head(file: DataFile, context: Context) -> DataFile:
    """More lines than any format samples."""
    context.checkpoint()
    with file.path.open("rb") as raw:
        lines = list(islice(iter(lambda: raw.readline(_LONGEST_LINE), b""), 2 * HEAD_LINES))
    if any(len(line) == _LONGEST_LINE for line in lines):
        raise _Unusual(f"{file.name} has very long lines")
    (path := context.scratch()).write_bytes(b"".join(lines))
    return file._replace(path=path)


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        return text.readline().rstrip("\n")


def _layout(table: Table, number: int, columns: Sequence[Evidence], added: str | None) -> Layout:
    reader = table.reader.each if isinstance(table.reader, BundleReader) else table.reader
    cells = tuple(_cell(column, number) for column in columns)
    fields = tuple(Column(field.name, field.type) for field in reader.fields)
    if isinstance(reader, ParquetReader) and not reader.split:
        return Layout("parquet", fields, cells, added)
    if isinstance(reader, JsonReader) and reader.layout == "newline_delimited" and fields:
        return Layout("json", fields, cells, added)
    if isinstance(reader, CsvReader) and (table.path, reader.skip, reader.width) == (table.file.path, 1, len(fields)):
        return Layout("csv", fields, cells, added, reader.delimiter, _first_line(table.path))
    raise _Unusual(f"{table.file.name} is not laid out plainly")


def _cell(column: Evidence, table: int) -> Cell:
    own = Column(column.name, column.type)
    if (cell := column.cells.get(table)) is None:
        return Cell(own, None)
    holds: str = cell.field.holds
    if column.type == VARCHAR and holds in ("number", "json"):
        raise _Unusual(f"column '{column.name}' is text, but its values are not strings")
    if column.type == VARCHAR and column.needs_look:
        holds = "nothing"
    elif column.declared and column.type != VARCHAR and holds != "typed":
        holds = "any"
    return Cell(own, cell.position, holds)


def _check_finite(files: Sequence[DataFile], context: Context) -> None:
    statistics = f"parquet_metadata({path_list([file.path for file in files])}) WHERE type LIKE 'INT%'"
    endless = "(stats_max_value LIKE '%infinity%' OR stats_min_value LIKE '%infinity%')"
    for (name,) in context.sql.rows(f"SELECT path_in_schema FROM {statistics} AND {endless} LIMIT 1"):
        raise _Unusual(f"column '{name}' holds an infinite date or time")
