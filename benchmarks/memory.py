"""Peak memory beside the plan's budget, on 10M rows through each database."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.measure import Contender, once
from benchmarks.projects import PZ_LEFTOVERS
from benchmarks.transfers import End, pz_transfer, source_of

_ROWS = 10_000_000
_LIMIT = "engine: {duckdb: {memory_limit: 512MiB}}\n"


def table(job: Path, bins: Mapping[str, Path], runs: int) -> Iterator[str]:
    """One run each, whatever `runs` says."""
    yield from ("| 10M rows | Time | Peak memory | Budget |", "|---|--:|--:|--:|")
    for kind in ("postgres", "mysql", "sqlite", "duckdb"):
        file = job / f"orders.{kind}" if kind in ("sqlite", "duckdb") else None
        if file:
            file.unlink(missing_ok=True)
        database = End(kind, "many", file)
        merge = "strategy: 'merge', keys: ['id']"
        for title, source, target, options in (
            (f"CSV to {kind}", source_of(job, "csv", _ROWS), database, merge),
            (f"{kind} to Parquet", database, End("parquet"), ""),
        ):
            project = pz_transfer(job, source, target, "many", options, _LIMIT)
            seconds, peak = once(Contender("pz", project, ["pz", "run"], PZ_LEFTOVERS, bool), bins)
            budget = json.loads((project / ".pz/target/plan.json").read_text())["memoryBudget"]["totalBytes"]
            yield f"| {title} | {seconds:.1f} s | {peak / 2**20:.0f} MiB | {budget / 2**20:.0f} MiB |"
