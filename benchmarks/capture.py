"""Draining a PostgreSQL log into staging, beside pg_recvlogical dumping the same log raw."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks import stores
from benchmarks.measure import Contender, once
from benchmarks.projects import pz_project
from tests.servers import postgres_programs

_CHANGES = 500_000
_SQL = (
    "INSERT INTO {{ sink('pg', 'copy', strategy: 'merge', keys: ['id'], on_delete: 'delete') }}\n"
    "select * from {{ source('pg', 'captured', sync: {mode: 'cdc'} ) }}"
)


def table(job: Path, bins: Mapping[str, Path], runs: int) -> Iterator[str]:
    """`pz test` lands the changes and leaves the slot where it is, so every run drains the same log."""
    database = stores.filled("postgres", "seed", stores.orders_file(job.parent / "data", _CHANGES * 3 // 5))
    database("CREATE TABLE captured (LIKE seed INCLUDING ALL)", "CREATE PUBLICATION pz_pg FOR TABLE captured")
    check = {"pipelines/configs/t.yml": "pipeline: t\nchecks: [{not_null: [id]}]\n"}
    project = pz_project(job, {"connections.yml": database.yaml("pg"), "pipelines/t.sql": _SQL, **check})
    once(Contender("pz", project, ["pz", "run"], (), bool), bins)
    database(
        "INSERT INTO captured TABLE seed",
        f"UPDATE captured SET quantity = quantity + 1 WHERE id < {_CHANGES * 3 // 10}",
        f"DELETE FROM captured WHERE id >= {_CHANGES // 2}",
    )
    ((end,),) = database("SELECT pg_current_wal_flush_lsn()::text")
    dump = [postgres_programs() / "pg_recvlogical", "-d", stores.url("postgres"), "-S", "raw", "--start", "-E", end]
    dump += ["-o", "proto_version=1", "-o", "publication_names=pz_pg", "-f", job / "raw", "--no-loop", "-F", "0"]
    ours, theirs, peaks = [], [], []
    for _ in range(runs):
        seconds, peak = once(Contender("pz", project, ["pz", "test"], (".pz/runs",), bool), bins)
        ours.append(seconds)
        peaks.append(peak)
        database("SELECT pg_copy_logical_replication_slot('pz_pg_captured', 'raw')")
        os.sync()
        began = time.perf_counter()
        subprocess.run(dump, check=True)
        theirs.append(time.perf_counter() - began)
        (job / "raw").unlink()
        while database("SELECT 1 FROM pg_replication_slots WHERE active"):
            time.sleep(0.05)
        database("SELECT pg_drop_replication_slot('raw')")
    counts = json.loads(next(project.glob(".pz/runs/*/run_results.json")).read_text())["nodes"][0]["cdc"]
    if counts["inserts"] + counts["updates"] + counts["deletes"] != _CHANGES:
        raise SystemExit(f"pz landed {counts}")
    yield from (f"| {_CHANGES:,} changes | Time | Changes a second | Peak memory |", "|---|--:|--:|--:|")
    for tool, times, memory in (
        ("pz, decoded in staging", ours, f"{statistics.median(peaks) / 2**20:.0f} MiB"),
        ("pg_recvlogical, raw", theirs, ""),
    ):
        yield f"| {tool} | {statistics.median(times):.2f} s | {_CHANGES / statistics.median(times):,.0f} | {memory} |"
