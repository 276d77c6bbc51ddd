"""Jobs that compare pz with itself: a night with nothing new, and a retry."""

import json
import shutil
from pathlib import Path
from typing import Any

from benchmarks.environments import CHECKOUT
from benchmarks.jobs import orders_csv
from benchmarks.measure import Contender, Job
from benchmarks.projects import PZ_LEFTOVERS, pz_project


def _newest(directory: Path) -> Any:
    return json.loads(max(directory.glob(".pz/runs/*/run_results.json")).read_text())


def quiet(job: Path) -> list[Contender]:
    shutil.rmtree(job, ignore_errors=True)
    night, tiny = (shutil.copytree(CHECKOUT / "templates" / name, job / name) for name in ("incremental", "sample"))

    def landed_nothing(directory: Path) -> object:
        return not any(node["rows"] for node in _newest(directory)["nodes"])

    return [
        Contender("pz", night, ["pz", "run"], PZ_LEFTOVERS, landed_nothing, ["pz", "run"]),
        Contender(
            "pz",
            tiny,
            ["pz", "run", "--all"],
            PZ_LEFTOVERS,
            lambda at: _newest(at)["status"] == "success",
            label="pz, tiny project",
        ),
    ]


def retry(job: Path) -> list[Contender]:
    """The first run lands 2M rows and then fails to write, since a file is in the way of its folder."""
    source = f"source('raw', 'orders', columns: {orders_csv(job)} )"
    files = {
        "pipelines/totals.sql": "INSERT INTO {{ sink('lake', 'totals', strategy: 'replace') }}\n"
        f"select status, count(distinct note) as notes, sum(amount) as amount from {{{{ {source} }}}} group by all",
    }
    first, second = pz_project(job, files), job / "again"
    shutil.rmtree(second, ignore_errors=True)
    shutil.copytree(first, second)
    fail_once = "import pathlib, subprocess, sys; broken = pathlib.Path('out'); broken.touch();"
    fail_once += " subprocess.run([pathlib.Path(sys.executable).with_name('pz'), 'run']); broken.unlink()"

    def reused(directory: Path) -> object:
        return _newest(directory)["nodes"][0].get("provenance") == "reused"

    return [
        Contender("pz", first, ["pz", "retry"], PZ_LEFTOVERS, reused, ["python", "-c", fail_once]),
        Contender("pz", second, ["pz", "run"], PZ_LEFTOVERS, lambda at: not reused(at), label="pz, a new run"),
    ]


JOBS = {
    "quiet": Job("Incremental run, nothing new", 1 / 1.2, quiet),
    "retry": Job("Retry on 2M staged rows", 1, retry),
}
