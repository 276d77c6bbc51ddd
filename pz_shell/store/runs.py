""".pz/runs/<id>: a run's staging database, scratch space and results."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from pz_pure.artifacts.run_results import RunHeader, node_json, results_json, rewrite_delay
from pz_pure.compile.manifest import SinkWrite
from pz_pure.run.results import NodeResult
from pz_shell.store.atomic import replace_text

RUNS = Path(".pz/runs")


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def new_run_id(moment: datetime) -> str:
    return timestamp(moment).translate(str.maketrans("", "", "-:.")) + "-" + os.urandom(2).hex()


class RunDirectory:
    def __init__(self, project: Path, header: RunHeader) -> None:
        self.header = header
        self.results_file = RUNS / header.run_id / "run_results.json"
        self._results = project / self.results_file
        self.staging = self._results.with_name("staging.duckdb")
        self.scratch = self._results.with_name("tmp")
        self._nodes: list[str] = []
        self._size = 0
        self._written = self._cost = 0.0
        self._due: float | None = None
        self._results.parent.mkdir(parents=True)
        self._write()

    def record(self, result: NodeResult) -> None:
        self._nodes.append(node_json(result))
        committed = isinstance(result.node.work, SinkWrite) and result.status == "success"
        due = self._written + rewrite_delay(self._size, self._cost, committed)
        self._due = min(due, self._due or due)
        self.flush_if_due()

    def flush_if_due(self) -> None:
        """A failure here does not stop the run. If it lasts, `finish` reports it."""
        if self._due is not None and time.monotonic() >= self._due:
            try:
                self._write()
            except OSError:
                self._due = time.monotonic() + 1

    def finish(self, header: RunHeader) -> None:
        self.header = header
        self._write()

    def _write(self) -> None:
        began = time.monotonic()
        text = results_json(self.header, self._nodes)
        replace_text(self._results, text)
        self._written, self._size, self._due = time.monotonic(), len(text), None
        self._cost = self._written - began
