"""The benchmark's command line."""

import os
import platform
from pathlib import Path

from clize import ArgumentError, run

from benchmarks import api, capture, hosting, memory, objects, recovery, review, transfers
from benchmarks import jobs as races
from benchmarks.environments import SLING, install, version
from benchmarks.measure import race

JOBS = races.JOBS | recovery.JOBS | transfers.JOBS | review.JOBS | api.JOBS | objects.JOBS
_TABLES = {"memory": memory.table, "cdc": capture.table, "hosting": hosting.table}
_PACKAGES = {"pz": "pz", "dlt": "dlt", "dbt": "dbt-core", "sling": SLING}


def main(*jobs: str, runs: int = 5, work: str = str(Path(__file__).with_name(".work"))) -> None:
    """Time pz beside its peers.

    :param jobs: tiny, compile, run, csv, quiet, retry, diff, pg_parquet, pg_pg, merge, mysql_pg, csv_mysql,
        sqlite_parquet, api, csv_s3 or s3_select, all of them if none is named; or only one of memory, cdc and hosting
    :param runs: how many runs each median is of
    :param work: where environments, data and outputs go
    """
    if len(jobs) == 1 and (own := _TABLES.get(jobs[0])):
        print("\n".join(own(Path(work).resolve() / jobs[0], {"pz": install("pz", Path(work).resolve())}, runs)))
        return
    if unknown := set(jobs) - JOBS.keys():
        raise ArgumentError(f"unknown job: {', '.join(sorted(unknown))}")
    home = Path(work).resolve()
    bins: dict[str, Path] = {}
    lines = ["| Job | Tool | Time | Peak memory | Time over the first's | Target |", "|---|---|--:|--:|--:|---|"]
    for name in jobs or JOBS:
        job = JOBS[name]
        contenders = job.prepare(home / name)
        bins |= {each.tool: install(each.tool, home) for each in contenders if each.tool not in bins}
        measures = race(contenders, bins, runs)
        ours = contenders[0].name
        ratios = {tool: measure.seconds / measures[ours].seconds for tool, measure in measures.items()}
        peers = {each.name for each in contenders if each.tool != "pz"} or ratios.keys() - {ours}
        fastest = min(peers, key=ratios.__getitem__)
        for tool, (seconds, peak) in measures.items():
            verdict = (
                f"{job.target:.3g}x, {'met' if ratios[tool] >= job.target else 'missed'}" if tool == fastest else ""
            )
            title, ratio = (job.title, "") if tool == ours else ("", f"{ratios[tool]:.2f}x")
            lines.append(f"| {title} | {tool} | {seconds:.2f} s | {peak / 2**20:.0f} MiB | {ratio} | {verdict} |")
    print("\n".join(lines))
    tools = ", ".join(f"{_PACKAGES[tool]} {version(at, _PACKAGES[tool])}" for tool, at in bins.items())
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    print(f"\nMedians of {runs} runs on {machine}; {tools}. The outputs agree.")


run(main)
