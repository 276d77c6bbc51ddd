"""PostgreSQL tables of other shapes to Parquet, beside dlt and Sling."""

import json
from collections.abc import Mapping
from pathlib import Path

from benchmarks import stores
from benchmarks.measure import Contender, Job
from benchmarks.projects import LAKE, PZ_LEFTOVERS, copying, dlt_load, pz_project, rows, write
from benchmarks.shapes import wide, wide_query

_DLT = """
from dlt.sources.sql_database import sql_table
from sqlalchemy import create_engine

engine = create_engine({url!r})
fast = dict(backend="connectorx", chunk_size=100_000, backend_kwargs=dict(conn={url!r}, return_type="arrow_stream"))
resources = [sql_table(engine, table=table, included_columns=columns, **fast) for table, columns in {wanted!r}.items()]
resources = [each.parallelize() for each in resources] if len(resources) > 1 else resources
"""


def _contenders(job: Path, wanted: Mapping[str, list[str] | None], digest: str) -> list[Contender]:
    """`wanted` has each table's columns, or None for all."""
    url = stores.url("postgres")
    files = {"connections.yml": stores.server("postgres").yaml("pg") + LAKE}
    for table, columns in wanted.items():
        files[f"pipelines/{table}.sql"] = copying(f"'lake', '{table}'", f"'pg', '{table}'", ", ".join(columns or "*"))
    target = {"mode": "full-refresh", "object": f"file://{job}/sling/out/{{stream_table}}.parquet"}
    streams = {f"public.{table}": {"select": columns or []} for table, columns in wanted.items()}
    replication = {"source": f"{url}?sslmode=disable", "target": "file://", "defaults": target, "streams": streams}
    sling = write(job / "sling", {"all.json": json.dumps(replication)})

    def answer(directory: Path) -> object:
        return rows(f"SELECT COLUMNS(*)::HUGEINT FROM (SELECT {digest} FROM '{directory}/out/**/*.parquet')")

    return [
        Contender("pz", pz_project(job, files), ["pz", "run", "--all"], PZ_LEFTOVERS, answer),
        dlt_load(job, _DLT.format(url=url, wanted=dict(wanted)), answer),
        Contender("sling", sling, ["sling", "run", "-r", "all.json"], ("out",), answer),
    ]


def _narrow(job: Path) -> list[Contender]:
    database = stores.server("postgres")
    file, columns = database.home / "wide.csv", ", ".join(f"{name} {kind}" for name, (kind, _) in wide(100).items())
    rows(f"COPY ({wide_query(100, 500_000)}) TO '{file}'")
    create = f"CREATE TABLE wide ({columns.replace('double', 'float8')})"
    database(create, f"COPY wide FROM '{file}' (FORMAT csv, HEADER)", "VACUUM ANALYZE wide")
    file.unlink()
    return _contenders(job, {"wide": ["c0", "c42", "c97"]}, "count(*), sum(c0), sum(length(c42)), sum(c97)")


def _fifty(job: Path) -> list[Contender]:
    for number in range(50):
        stores.filled("postgres", f"small_{number}", stores.orders_file(job.parent / "data", 1000, number * 1000))
    digest = stores.DIGEST.replace("amount", "amount::DOUBLE").replace("discount", "discount::DOUBLE")
    return _contenders(job, {f"small_{number}": None for number in range(50)}, digest)


JOBS = {
    "narrow": Job("3 of 100 Postgres columns, 500k rows", 2, _narrow),
    "fifty": Job("50 Postgres tables of 1,000 rows", 2, _fifty),
}
