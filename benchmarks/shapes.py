"""Files of many shapes to Parquet, beside dlt, dbt-duckdb and one bare DuckDB statement."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.jobs import CONTRACT, ORDERS, TYPED, orders_query, typed
from benchmarks.measure import Contender, Job
from benchmarks.projects import (
    DBT_LEFTOVERS,
    PZ_LEFTOVERS,
    bare_duckdb,
    copying,
    dbt_command,
    dbt_external,
    dbt_project,
    dlt_load,
    pz_project,
    rows,
    write,
)

DLT_CSV = "csv.open_csv(PATH, read_options=csv.ReadOptions(block_size=16 << 20))"
_DLT = """
import glob
import pyarrow as pa
from pyarrow import csv, json

@dlt.resource
def rows():
    yield from {}

resources = rows()
"""
_DLT_MANY = "[pa.concat_tables(map(csv.read_csv, glob.glob(PATH)))]"
_DLT_TEXT = DLT_CSV.replace("PATH", "PATH, parse_options=csv.ParseOptions(newlines_in_values=True)")
_DLT_JSON = "json.open_json(PATH, read_options=json.ReadOptions(block_size=16 << 20))"


class Shape(NamedTuple):
    title: str
    query: str
    """Of the rows."""
    path: str
    dlt: str | None
    """Arrow batches, as Python. None if dlt cannot do the job."""
    compared: str = TYPED
    options: str = ""
    """Of pz's read."""
    partition: str = ""
    split: Callable[[Path], None] = lambda _: None


def _split(file: Path) -> None:
    header, *lines = file.read_text().splitlines(keepends=True)
    parts = {f"{at:06}.csv": header + "".join(lines[at : at + 100]) for at in range(0, len(lines), 100)}
    write(file.parent, parts)


def _contenders(shape: Shape, job: Path) -> list[Contender]:
    data, path = write(job / "data", {".keep": ""}), f"../data/{shape.path}"
    rows(f"COPY ({shape.query}) TO '{(file := data / shape.path.replace('*', 'all'))}'")
    shape.split(file)

    def answer(directory: Path) -> object:
        return rows(f"SELECT count(*), sum(hash({shape.compared})) FROM '{directory}/out/**/*.parquet'")

    by, target = shape.partition, "out/rows" if shape.partition else "out/rows.parquet"
    sink = "'lake', 'rows'" + f", partition_by: '{by}'" * bool(by)
    source = f"'raw', 'rows', path: '{shape.path}'{shape.options}"
    unsniffed = f"read_csv('{path}', auto_detect = false, header = true, columns = {CONTRACT})"
    read = unsniffed if shape.options or "*" in path else repr(path)
    model = dbt_external(target, f"'partition_by': '{by}'" * bool(by)) + f"select * from {read}"
    dbt = dbt_project(job, {"models/rows.sql": model, "out/.keep": ""})
    copy = f"COPY (FROM {read}) TO '{target}' (FORMAT parquet{f', PARTITION_BY {by}' * bool(by)})"
    pz = pz_project(job, {"pipelines/rows.sql": copying(sink, source)})
    return [
        Contender("pz", pz, ["pz", "run"], PZ_LEFTOVERS, answer),
        *([dlt_load(job, _DLT.format(shape.dlt.replace("PATH", repr(path))), answer)] if shape.dlt else []),
        Contender("dbt", dbt, dbt_command("run"), (*DBT_LEFTOVERS, target), answer),
        bare_duckdb(job, copy, answer),
    ]


def wide(columns: int) -> dict[str, tuple[str, str]]:
    """The orders' columns over and over, with other values each time. The long text is there once."""
    short = [column for name, column in ORDERS.items() if name != "note"]
    picked = (ORDERS["note"] if at == 8 else short[at % len(short)] for at in range(columns))
    return {f"c{at}": (kind, sql.replace("hash(i", f"hash({at}, i")) for at, (kind, sql) in enumerate(picked)}


def wide_query(columns: int, count: int) -> str:
    return orders_query(count, columns=wide(columns))


_WIDE = typed(wide(300))
_PARAGRAPH = """'He said, "' || md5((i + n)::varchar) || '", and left it at that.'"""
_TEXT = f"""SELECT i AS id, list_transform(range(20 + i % 100), lambda n: {_PARAGRAPH}).array_to_string(chr(10)) AS body
FROM range(50000) t(i)"""
_NESTED = f"""SELECT id, status, note,
customer: {{id: customer_id, address: {{city: 'city ' || id % 500, floor: quantity}}}},
items: [{{sku: 'sku-' || (id + n) % 9000, quantity: quantity, price: amount}} FOR n IN range(1 + id % 4)]
FROM ({orders_query(500_000)})"""
_ORDERS = orders_query(2_000_000)
_SHAPES = {
    "csv": Shape("CSV to Parquet, 2M rows", _ORDERS, "rows.csv", DLT_CSV, options=f", columns: {CONTRACT}"),
    "inferred": Shape("CSV with no contract, 2M rows", _ORDERS, "rows.csv", DLT_CSV),
    "wide": Shape("CSV of 300 columns, 100k rows", wide_query(300, 100_000), "rows.csv", DLT_CSV, _WIDE),
    "text": Shape("CSV of long text, 50k rows of 4 KB", _TEXT, "rows.csv", _DLT_TEXT, "id, body"),
    "nested": Shape("Nested JSON, 500k records", _NESTED, "rows.json", _DLT_JSON, "id, status, customer, items, note"),
    "small_files": Shape("5,000 CSV files of 100 rows", orders_query(500_000), "*.csv", _DLT_MANY, split=_split),
    "partitioned": Shape(
        "Parquet to 52 partitions, 2M rows",
        f"SELECT *, week(created_at) AS week FROM ({_ORDERS})",
        "rows.parquet",
        None,
        f"{TYPED}, week::bigint",
        partition="week",
    ),
}
JOBS = {name: Job(shape.title, 2, partial(_contenders, shape)) for name, shape in _SHAPES.items()}
