"""Reads files of any format."""

from collections.abc import Iterator, Sequence
from typing import Any

from pz_connectors.abi import ConnectorError, Context, Query, ReadRequest, Scan, SqlError, Stream, persisting, proved
from pz_connectors.files.binding import Wanted, bind
from pz_connectors.files.fetching import fetched, sampled
from pz_connectors.files.rejects import Tolerance
from pz_connectors.files.scanning import first_scan
from pz_connectors.files.tables import DataFile, Table
from pz_pure.codes import Code
from pz_pure.columns.infer import Habits, strptime_format
from pz_pure.columns.types import Column, header_key, select_nulls
from pz_pure.plan.pushdown import Pushdown
from pz_pure.project.model import Read
from pz_pure.run.landing import landing
from pz_pure.run.results import NodeError
from pz_pure.sqltext import fold

_AT_A_TIME = 4


def read_files(files: Sequence[DataFile], kind: str, request: ReadRequest, context: Context) -> Scan | Stream:
    scan = _first_match(files, kind, request, context) if request.any_row else scan_files(files, kind, request, context)
    return in_tier(scan, request, context)


def in_tier(scan: Scan, request: ReadRequest, context: Context) -> Scan | Stream:
    if request.native:
        return scan
    # A stream cannot change its types once it has begun, so they are proved first.
    scan = proved(scan, context.sql)
    stream = persisting(scan, lambda each: context.sql.stream(Query(each.sql, each.columns), request.batch_bytes))

    def explained() -> Iterator[Any]:
        try:
            yield from stream.batches
        except SqlError as error:
            # What was not proved may meet a damaged file. A stream's errors have no kind to tell that by.
            if scan.otherwise and not scan.guarded and not str(error).startswith("Out of Memory"):
                scan.otherwise(SqlError(str(error), "input"))
            raise

    return stream._replace(batches=explained())


def no_rows(columns: Sequence[Column]) -> Scan:
    return Scan(f"{select_nulls(columns)} LIMIT 0", tuple(columns))


def scan_files(files: Sequence[DataFile], kind: str, request: ReadRequest, context: Context) -> Scan:
    if cluster := context.cluster:
        from pz_connectors.files.spreading import spread

        if scan := spread(files, kind, request, context, cluster, lambda few: _bound(few, kind, request, context)[:2]):
            return scan
    tables, wanted, tolerance = _bound(files, kind, request, context)
    return first_scan(tables, wanted, request.read.options.text("file_column"), context, tolerance)


def _bound(
    files: Sequence[DataFile], kind: str, request: ReadRequest, context: Context
) -> tuple[Sequence[Table], list[Wanted], Tolerance | None]:
    read, pushdown, added = request.read, request.pushdown, request.read.options.text("file_column")
    if added:
        own = read.contract and tuple(
            column for column in read.contract if header_key(column.name) != header_key(added)
        )
        read, pushdown = read._replace(contract=own), pushdown._replace(aliases=(*pushdown.aliases, fold(added)))
    tolerance = None if read.max_rejects is None else Tolerance(read.max_rejects, request.bounds, request.any_row, {})
    # A rejected row is kept whole, and with its number in the file.
    in_parts = kind == "parquet" and any(file.remote for file in files) and (tolerance is None or request.any_row)
    if in_parts:
        from pz_connectors.files import remote_parquet

        remote_parquet.fetch_footers(files, context)
    tables = _tables(files if in_parts else fetched(sampled(files, request), context), kind, read, context, tolerance)
    for table in tables if added else ():
        if added and header_key(added) in (header_key(field.name) for field in table.reader.fields):
            raise ConnectorError(Code.BAD_OPTION, f"{table.file.name} has a column '{added}'", "rename `file_column`")
    continued = bool(request.token or (request.bounds and request.bounds.lower))
    known = {header_key(column.name): column.type for column in request.known}
    wanted = bind(tables, read.contract, pushdown, kind == "json", continued, context)
    if added and kind in ("csv", "tsv") and pushdown.columns == (fold(added),):
        wanted = []  # DuckDB would drop an unused cell, and with it the look for empty rows.
    if in_parts:
        remote_parquet.fetch_chunks(tables, wanted, request, context)
    if kind == "parquet":
        from pz_connectors.files.int96 import with_nanoseconds

        tables, wanted = with_nanoseconds(tables, wanted, context)
    return tables, [each._replace(earlier=known.get(header_key(each.name))) for each in wanted], tolerance


def _first_match(files: Sequence[DataFile], kind: str, request: ReadRequest, context: Context) -> Scan:
    """Opens few files, as long as one of the first has a row within the bounds."""

    def matching(scan: Scan) -> Scan | None:
        query = landing(scan.sql, scan.columns, None, Pushdown(), scan.guarded, request.bounds)
        return (
            scan if isinstance(query, NodeError) or context.sql.rows(f"SELECT 1 FROM ({query.sql}) LIMIT 1") else None
        )

    while len(files) > _AT_A_TIME:
        if found := persisting(scan_files(files[:_AT_A_TIME], kind, request, context), matching):
            return found
        files = files[_AT_A_TIME:]
    return scan_files(files, kind, request, context)


def _tables(
    files: Sequence[DataFile], kind: str, read: Read, context: Context, tolerance: Tolerance | None
) -> list[Table]:
    """Each format's module is imported only if it is used."""
    options, names = read.options, [column.name for column in read.contract or ()]
    pattern = options.text("date_format")
    habits = Habits(options.text("decimal_separator"), strptime_format(pattern) if pattern else None)
    if kind == "parquet":
        from pz_connectors.files.parquet import open_parquet

        return open_parquet(files, habits, context)
    if kind == "json":
        from pz_connectors.files.json_files import open_json

        return open_json(files, read, habits, context, tolerance)
    if kind == "xlsx":
        from pz_connectors.files.workbook import open_workbook

        return [open_workbook(file, options, read.contract or (), habits, context, tolerance) for file in files]
    from pz_connectors.files.delimited import open_delimited

    return open_delimited(files, kind == "tsv", options, names, habits, context, tolerance)
