"""Fetches only what a read needs of remote Parquet files: the footers, then some chunks of some row groups.

Each goes to its own offset in a scratch file, whose footer then lists only the row groups that were fetched. So
DuckDB reads it by the same rules as a local file.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pz_connectors.abi import Context, ReadRequest, SqlError
from pz_connectors.files.binding import Wanted
from pz_connectors.files.fetching import Span, fetch, size_of
from pz_connectors.files.footer import Extent, footer_start, leaves, spans_of, with_row_groups
from pz_connectors.files.skipping import compared_as, may_match
from pz_connectors.files.tables import DataFile, Field, Table, path_list
from pz_pure.columns.types import Column

_TAIL = 64 * 2**10


class _Group(NamedTuple):
    number: int
    rows: int
    needed: bool
    chunks: list[list[Any]]
    """By column: its start and size, and those of its bloom filter."""


def _tail(file: DataFile) -> int:
    return max(0, size_of(file) - _TAIL)


def _footer_start(file: DataFile) -> int:
    """Of what is not Parquet, the tail is enough for DuckDB to say so."""
    with file.path.open("rb") as raw:
        raw.seek(max(0, size_of(file) - 8))
        return footer_start(raw.read(), size_of(file)) or _tail(file)


def fetch_footers(files: Sequence[DataFile], context: Context) -> None:
    fetch([(file, [(_tail(file), size_of(file))]) for file in files], context)
    fetch([(file, [(_footer_start(file), _tail(file))]) for file in files], context)


def _columns(alike: Sequence[Table], wanted: Sequence[Wanted]) -> list[Column] | None:
    """None if no row group may be skipped."""
    columns = []
    for column in wanted:
        types = {table.reader.fields[at].type for table in alike if (at := column.index_in(table)) is not None}
        if (kind := compared_as(types, column.declared)) is None:
            return None
        columns.append(Column(column.name, kind))
    return columns


def _groups(
    tables: Sequence[Table], chunks: Sequence[range], columns: Sequence[Column], test: str, context: Context
) -> dict[str, list[_Group]]:
    """By file. `chunks` has those of each column."""
    statistics = ""
    for n in sorted(set(map(int, re.findall(r"\bnulls([0-9]+) [<>]", test))).intersection(range(len(columns)))):
        # INT96 has no defined order, and a bound that is not whole UTF-8 comes escaped.
        own = f"column_id = {chunks[n].start if chunks[n] else -1}"
        for name, bound in (("low", "stats_min_value"), ("high", "stats_max_value")):
            sound = f"{own} AND type <> 'INT96' AND NOT contains({bound}, '\\x')"
            statistics += f", TRY_CAST(any_value({bound}) FILTER ({sound}) AS {columns[n].type}) AS {name}{n}"
        statistics += f", any_value(stats_null_count) FILTER ({own}) AS nulls{n}"
    start = "least(nullif(dictionary_page_offset, 0), nullif(data_page_offset, 0))"
    sql = (
        f"SELECT file_name, row_group_id, total, {test}, chunks FROM (SELECT file_name, row_group_id,"
        f" list([{start}, total_compressed_size, bloom_filter_offset, bloom_filter_length] ORDER BY column_id)"
        f" AS chunks, any_value(row_group_num_rows) AS total{statistics}"
        f" FROM parquet_metadata({path_list([table.path for table in tables])}) GROUP BY file_name, row_group_id)"
    )
    try:
        rows = context.sql.rows(sql)
    except SqlError as error:
        if error.kind != "binding" or test == "true":
            raise
        return _groups(tables, chunks, columns, "true", context)
    found: dict[str, list[_Group]] = {}
    for file, *group in rows:
        found.setdefault(file, []).append(_Group(*group))
    return found


def _extents(groups: Sequence[_Group], chunks: set[int]) -> Iterator[Extent]:
    for group in groups:
        for number, chunk in enumerate(group.chunks):
            wanted = group.needed and number in chunks
            yield from (Extent(start, size, wanted) for start, size in (chunk[:2], chunk[2:]) if start)


def _trim(file: DataFile, kept: Sequence[_Group]) -> None:
    start = _footer_start(file)
    with file.path.open("r+b") as raw:
        raw.seek(start)
        ending = with_row_groups(raw.read(), {group.number for group in kept}, sum(group.rows for group in kept))
        raw.seek(start)
        raw.write(ending)
        raw.truncate()


def fetch_chunks(tables: Sequence[Table], wanted: Sequence[Wanted], request: ReadRequest, context: Context) -> None:
    schemas = f"parquet_schema({path_list([table.path for table in tables])})"
    shapes = dict(
        context.sql.rows(f"SELECT file_name, list(num_children ORDER BY column_id) FROM {schemas} GROUP BY 1")
    )
    # The same fields may take other chunks: a variant has some for each part that its writer has shredded.
    by_layout: dict[tuple[tuple[Field, ...], tuple[range, ...]], list[Table]] = {}
    for table in tables:
        by_layout.setdefault((table.reader.fields, tuple(leaves(shapes[str(table.path)]))), []).append(table)
    columns = _columns([alike[0] for alike in by_layout.values()], wanted)
    test = may_match(columns or (), request.pushdown.predicate, request.bounds)
    spans: list[tuple[DataFile, list[Span]]] = []
    for (_, fields), alike in by_layout.items():
        chunks = [range(0) if (at := column.index_in(alike[0])) is None else fields[at] for column in wanted]
        by_file = _groups(alike, chunks, columns or (), test, context)
        for file, *_ in alike:
            groups = by_file.get(str(file.path), [])
            if request.only_columns:  # One row group is enough to try the contract on.
                groups = [g._replace(needed=not (columns or spans or g.number)) for g in groups]
            extents = list(_extents(groups, {number for own in chunks for number in own}))
            spans.append((file, spans_of(extents, min(_tail(file), _footer_start(file)))))
            if len(kept := [group for group in groups if group.needed]) < len(groups):
                _trim(file, kept)
    fetch(spans, context)
