"""Reads files of any format."""

from collections.abc import Sequence

from pz_connectors.abi import Context, Query, ReadRequest, Scan, Stream, proved
from pz_connectors.files.binding import bind
from pz_connectors.files.scanning import first_scan
from pz_connectors.files.tables import DataFile, Table
from pz_pure.columns.infer import Habits, strptime_format
from pz_pure.project.model import Read


def read_files(files: Sequence[DataFile], kind: str, request: ReadRequest, context: Context) -> Scan | Stream:
    tables = _tables(files, kind, request.read, context)
    scan = first_scan(tables, bind(tables, request.read.contract, request.pushdown, kind == "json", context), context)
    if request.native:
        return scan
    # A stream cannot change its types once it has begun, so they are proved first.
    scan = proved(scan, context.sql)
    return context.sql.stream(Query(scan.sql, scan.columns), request.batch_bytes)


def _tables(files: Sequence[DataFile], kind: str, read: Read, context: Context) -> list[Table]:
    """Each format's module is imported only if it is used."""
    options, names = read.options, [column.name for column in read.contract or ()]
    pattern = options.text("date_format")
    habits = Habits(options.text("decimal_separator"), strptime_format(pattern) if pattern else None)
    if kind == "parquet":
        from pz_connectors.files.parquet import open_parquet

        return open_parquet(files, habits, context)
    if kind == "json":
        from pz_connectors.files.json_files import open_json

        return open_json(files, read, habits, context)
    if kind == "xlsx":
        from pz_connectors.files.workbook import open_workbook

        return [open_workbook(file, options, names, habits, context) for file in files]
    from pz_connectors.files.delimited import open_delimited

    return [open_delimited(file, kind == "tsv", options, names, habits, context) for file in files]
