"""The benchmark's command line."""

import json
import os
import platform
from collections.abc import Mapping
from pathlib import Path

from clize import ArgumentError, run

from benchmarks import (
    api,
    capture,
    hosting,
    memory,
    mixed,
    objects,
    recovery,
    report,
    review,
    scale,
    shapes,
    spark,
    tables,
    tpch,
    transfers,
)
from benchmarks import jobs as projects
from benchmarks.environments import SLING, install, version
from benchmarks.measure import Contender, race
from benchmarks.projects import PZ_LEFTOVERS, pz_project
from benchmarks.report import Result, Timing

_MODULES = (projects, tpch, shapes, transfers, tables, objects, api, mixed, recovery, review)
JOBS = {name: job for module in _MODULES for name, job in module.JOBS.items()}
_TABLES = {
    "scale": scale.table,
    "memory": memory.table,
    "cdc": capture.table,
    "hosting": hosting.table,
    "spark": spark.table,
}
_PACKAGES = {"dbt": "dbt-core", "sling": SLING}


def _start_up(home: Path, bins: Mapping[str, Path], runs: int) -> float:
    one_row = "INSERT INTO {{ sink('lake', 'one', strategy: 'replace') }} select 1"
    ours = Contender(
        "pz", pz_project(home / "start", {"pipelines/one.sql": one_row}), ["pz", "run"], PZ_LEFTOVERS, bool
    )
    bare = ours._replace(command=["python", "-c", "import duckdb"], label="import", role="floor")
    whole, imports = race([ours, bare], bins, runs).values()
    return whole.seconds - imports.seconds


def _load(file: Path) -> Result:
    title, target, start_up, timings, runs = json.loads(file.read_text())
    return Result(title, target, start_up, [Timing(*each) for each in timings], runs)


def main(*jobs: str, runs: int = report.RUNS, work: str = str(Path(__file__).with_name(".work"))) -> None:
    """Time pz beside its peers, and print the latest result of every job that has run.

    :param jobs: the jobs to run, or else all; or only one of the tables scale, memory, cdc, hosting and spark
    :param runs: how many runs each median is of
    :param work: where environments, data, outputs and the chart go
    """
    home, own = Path(work).resolve(), _TABLES.get(jobs[0]) if len(jobs) == 1 else None
    if not own and (unknown := set(jobs) - JOBS.keys()):
        raise ArgumentError(f"unknown job: {', '.join(sorted(unknown))}; the jobs are {', '.join(JOBS)}")
    bins = {"pz": install("pz", home)}
    if own:
        return print("\n".join(own(home / jobs[0], bins, runs)))
    start_up, saved = _start_up(home, bins, runs), {name: home / f"{name}.json" for name in JOBS}
    for name in jobs or JOBS:
        contenders = JOBS[name].prepare(home / name)
        bins |= {each.tool: install(each.tool, home) for each in contenders if each.tool not in bins}
        measures = race(contenders, bins, runs)
        timings = [Timing(each.name, each.role, each.tool != "pz", *measures[each.name]) for each in contenders]
        saved[name].write_text(json.dumps(Result(JOBS[name].title, JOBS[name].target, start_up, timings, runs)))
    results = [_load(file) for file in saved.values() if file.exists()]
    (home / "speed.svg").write_text("\n".join(report.chart(results)) + "\n")
    print("\n".join(report.table(results)))
    tools = ", ".join(f"{tool} {version(at, _PACKAGES.get(tool, tool))}" for tool, at in bins.items())
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    print(f"\nThe jobs just run had {machine}, {tools}. Start-up is {start_up:.2f} s. The outputs agree.")


run(main)
