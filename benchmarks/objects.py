"""The jobs that read or write S3, beside dlt. The store is moto's server, which shares the cores."""

import atexit
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.jobs import ORDERS, orders_csv, orders_query
from benchmarks.measure import Contender, Job
from benchmarks.projects import LOCAL, PZ_LEFTOVERS, pz_project, rows, write
from tests import objects, servers

_FILES = 8
_NARROW = ("customer_id", "amount")
_DLT_START = """
import dlt

keys = dlt.sources.credentials.AwsCredentials(
    aws_access_key_id="bench", aws_secret_access_key="bench", region_name="us-east-1", endpoint_url={endpoint!r}
)
"""
_DLT_UPLOAD = """
from pyarrow import csv

@dlt.resource(write_disposition="replace")
def orders():
    yield from csv.open_csv("../data/orders.csv", read_options=csv.ReadOptions(block_size=16 << 20))

lake = dlt.destinations.filesystem("s3://{bucket}/dlt", credentials=keys)
"""
# dlt's own read_parquet takes no columns, so it gets a transformer that reads only these.
_DLT_SELECT = """
from dlt.sources.filesystem import filesystem
from pyarrow import parquet

@dlt.transformer(write_disposition="replace")
def narrow(files):
    for file in files:
        with file.open(cache_type="none") as raw:
            yield parquet.ParquetFile(raw, pre_buffer=True).read({columns!r})

def orders():
    return (filesystem("s3://{bucket}/orders", keys, "*.parquet") | narrow).with_name("orders")

lake = dlt.destinations.filesystem("out")
"""
_DLT_END = """
pipeline = dlt.pipeline("bench", destination=lake, dataset_name="lake", pipelines_dir="work")
pipeline.run(orders(), loader_file_format="parquet")
"""


@cache
def _port() -> int:
    running = servers.moto()
    atexit.register(running.close)
    return int(next(running))


def _dlt(job: Path, bucket: Any, script: str) -> Path:
    own = {"endpoint": f"http://127.0.0.1:{bucket.port}", "bucket": bucket.name, "columns": list(_NARROW)}
    return write(job / "dlt", {"load.py": (_DLT_START + script + _DLT_END).format(**own)})


def _pz(job: Path, bucket: Any, sql: str) -> Path:
    return pz_project(job, {"connections.yml": LOCAL + bucket.yaml("s3", retry=None), "pipelines/orders.sql": sql})


def _digest(folder: Path, columns: Sequence[str]) -> object:
    typed = ", ".join(f"{name}::{ORDERS[name][0]}" for name in columns)
    return rows(f"SELECT count(*), sum(hash({typed})) FROM '{folder}/**/*.parquet'")


def csv_to_s3(job: Path) -> list[Contender]:
    bucket, source = objects.S3(_port()).create(), f"source('raw', 'orders', columns: {orders_csv(job)} )"
    sql = (
        f"INSERT INTO {{{{ sink('s3', 'orders', strategy: 'replace', path: 'pz') }}}}\nselect * from {{{{ {source} }}}}"
    )

    def answer(directory: Path) -> object:
        folder = write(directory / "out", {"empty": ""})
        for number, key in enumerate(bucket.names()):
            if key.startswith(f"{directory.name}/") and key.endswith(".parquet"):
                (folder / f"{number}.parquet").write_bytes(bucket.get(key))
        return _digest(folder, list(ORDERS))

    def contender(tool: str, directory: Path, command: list[str]) -> Contender:
        def empty() -> None:
            for key in bucket.names():
                bucket.delete(key) if key.startswith(f"{tool}/") else None

        return Contender(tool, directory, command, (*PZ_LEFTOVERS, "work"), answer, reset=empty)

    return [
        contender("pz", _pz(job, bucket, sql), ["pz", "run"]),
        contender("dlt", _dlt(job, bucket, _DLT_UPLOAD), ["python", "load.py"]),
    ]


def narrow_select(job: Path) -> list[Contender]:
    bucket, file = objects.S3(_port()).create(), job / "part.parquet"
    job.mkdir(parents=True, exist_ok=True)
    size = 2_000_000 // _FILES
    for number in range(_FILES):
        rows(f"COPY ({orders_query(size, number * size)}) TO '{file}'")
        bucket.put(f"orders/{number}.parquet", file.read_bytes())
    sql = "INSERT INTO {{ sink('lake', 'orders', strategy: 'replace') }}\n"
    sql += f"select {', '.join(_NARROW)} from {{{{ source('s3', 'orders', path: 'orders/*.parquet') }}}}"

    def answer(directory: Path) -> object:
        return _digest(directory / "out", _NARROW)

    return [
        Contender("pz", _pz(job, bucket, sql), ["pz", "run"], PZ_LEFTOVERS, answer),
        Contender("dlt", _dlt(job, bucket, _DLT_SELECT), ["python", "load.py"], ("out", "work"), answer),
    ]


JOBS = {
    "csv_s3": Job("CSV to Parquet on S3, 2M rows", 2, csv_to_s3),
    "s3_select": Job("Two of nine Parquet columns from S3, 2M rows", 2, narrow_select),
}
