"""Ten times the rows: how the time grows, and peak memory beside the plan's budget."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.measure import Contender, once
from benchmarks.projects import PZ_LEFTOVERS
from benchmarks.transfers import End, pz_transfer, source_of

_COUNTS = (1_000_000, 10_000_000)
_MOST_GROWTH = 11
_LIMIT = "engine: {batch_bytes: 4194304, duckdb: {memory_limit: 100MiB}}\n"
"""A tenth of the larger table as CSV. Small batches keep the whole budget below half of it."""


def _transfers(job: Path, count: int) -> Iterator[tuple[str, End, End]]:
    yield "CSV to Parquet", (csv := source_of(job, "csv", count)), End("parquet")
    for kind in ("postgres", "mysql", "sqlite", "duckdb"):
        file = job / f"orders.{kind}" if kind in ("sqlite", "duckdb") else None
        if file:
            file.unlink(missing_ok=True)
        yield f"CSV to {kind}", csv, (database := End(kind, f"rows_{count}", file))
        yield f"{kind} to Parquet", database, End("parquet")


def table(job: Path, bins: Mapping[str, Path], runs: int) -> Iterator[str]:
    """One run each, whatever `runs` says."""
    yield f"| Job | 1M rows | 10M rows | Growth (at most {_MOST_GROWTH}x) | Peak memory | Budget |"
    yield "|---|--:|--:|--:|--:|--:|"
    smaller: dict[str, float] = {}
    for count in _COUNTS:
        for title, source, target in _transfers(job, count):
            project = pz_transfer(job, source, target, f"rows_{count}", "strategy: 'replace'", _LIMIT)
            seconds, peak = once(Contender("pz", project, ["pz", "run"], PZ_LEFTOVERS, bool), bins)
            results = json.loads(next(project.glob(".pz/runs/*/run_results.json")).read_text())
            if {node["rows"] for node in results["nodes"]} != {count}:
                raise SystemExit(f"{title} did not move {count} rows")
            before = smaller.setdefault(title, seconds)
            if count == _COUNTS[-1]:
                budget = json.loads((project / ".pz/target/plan.json").read_text())["memoryBudget"]["totalBytes"]
                growth = f"{seconds / before:.1f}x" + ", **missed**" * (seconds > _MOST_GROWTH * before)
                memory = f"{peak / 2**20:.0f} MiB | {budget / 2**20:.0f} MiB" + ", **missed**" * (peak > budget)
                yield f"| {title} | {before:.2f} s | {seconds:.1f} s | {growth} | {memory} |"
