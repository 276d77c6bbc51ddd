"""What its own process costs a connector: the authoring guide's example, restored and installed beside pz."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.environments import CHECKOUT
from benchmarks.jobs import orders_query
from benchmarks.measure import Contender, race
from benchmarks.projects import pz_project

_EXAMPLE = CHECKOUT / "examples/pz-feather"
_LISTED = f"connectors: [{{package: pz-feather, path: {json.dumps(str(_EXAMPLE))}}}]\n"


def _rows_moved(project: Path) -> list[int]:
    results = json.loads(max(project.glob(".pz/runs/*/run_results.json")).read_text())
    return [node["rows"] for node in results["nodes"]]


def table(job: Path, bins: Mapping[str, Path], runs: int) -> Iterator[str]:
    files = {"connections.yml": "files: {connector: feather}\n"}
    for rows in (1000, 5_000_000):
        sink = f"sink('files', 'e{rows}', strategy: 'replace')"
        files[f"pipelines/write_{rows}.sql"] = f"INSERT INTO {{{{ {sink} }}}} {orders_query(rows)}"
        files[f"pipelines/read_{rows}.sql"] = f"FROM {{{{ source('files', 'e{rows}') }}}}"
        files[f"pipelines/configs/{rows}.yml"] = f"pipeline: read_{rows}\nmaterialization: view\n"
    projects = {
        label: pz_project(job / label, {**files, "project.yml": f"name: bench\nversion: 1\n{entry}"})
        for label, entry in (("beside", ""), ("restored", _LISTED))
    }
    subprocess.run([bins["pz"] / "pip", "install", "--quiet", "--force-reinstall", _EXAMPLE], check=True)
    subprocess.run([bins["pz"] / "pz", "restore"], cwd=projects["restored"], check=True, capture_output=True)
    commands = {
        f"{verb.title()} {rows:,} rows": ["pz", "run", f"{verb}_{rows}"]
        for rows in (1000, 5_000_000)
        for verb in ("write", "read")
    }
    yield from ("| Job | Inside pz | In its own process | Cost |", "|---|--:|--:|--:|")
    for title, command in {**commands, "`pz plan`": ["pz", "plan"]}.items():
        leftovers = [".pz/runs"] * ("run" in command)
        pair = [Contender("pz", at, command, leftovers, _rows_moved, label=label) for label, at in projects.items()]
        inside, hosted = (each.seconds for each in race(pair, bins, runs).values())
        yield f"| {title} | {inside:.2f} s | {hosted:.2f} s | {hosted - inside:+.2f} s |"
    subprocess.run([bins["pz"] / "pip", "uninstall", "--quiet", "--yes", "pz-feather"], check=True)
