""".pz/runs/<id>: a run's staging database, scratch space, journal and results."""

import errno
import os
import time
from datetime import UTC, datetime
from pathlib import Path

from pz_connectors.durable import replace_text, sync
from pz_pure.artifacts.run_results import RunHeader, node_json, results_json, rewrite_delay
from pz_pure.compile.manifest import SinkWrite
from pz_pure.run.journal import Record, begin_line
from pz_pure.run.results import NodeResult
from pz_shell.store.home import Home
from pz_shell.store.local import JOURNAL, RESULTS, Mirror, StoreError

STAGING, SCRATCH = "staging.duckdb", "tmp"
SHARED = "shared"
"""After a run on Spark, a link to its folder in `engine.spark.staging`."""


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def start_of(run_id: str) -> datetime:
    return datetime.strptime(run_id.partition("-")[0], "%Y%m%dT%H%M%S%f%z")


def new_run_id(moment: datetime) -> str:
    return timestamp(moment).translate(str.maketrans("", "", "-:.")) + "-" + os.urandom(2).hex()


def shared_name(run_id: str) -> str:
    return f"pz-{run_id}"


def shared_folder(run: Path) -> list[Path]:
    """None, or one. A link to any other folder than the run's own is not followed."""
    link = run / SHARED
    return [link.readlink()] if link.is_symlink() and link.readlink().name == shared_name(run.name) else []


class RunDirectory:
    def __init__(self, home: Home, header: RunHeader, record: Record, mirror: Mirror) -> None:
        self.header, self._mirror = header, mirror
        self.results_file = home.runs / header.run_id / RESULTS
        self.staging = self.results_file.with_name(STAGING)
        self.scratch = self.results_file.with_name(SCRATCH)
        self._nodes: list[str] = []
        self._size = 0
        self._written = self._cost = 0.0
        self._due: float | None = None
        mirror.results(results_json(header, ()))
        mirror.journal(begin_line(record), durable=True)
        self.results_file.parent.mkdir(parents=True)
        replace_text(self.results_file.with_name(JOURNAL), begin_line(record), durable=True)
        sync(home.runs)
        self._journal = os.open(self.results_file.with_name(JOURNAL), os.O_WRONLY | os.O_APPEND)
        self._write()

    def append(self, line: str, durable: bool = False, commits: bool = False) -> None:
        """To the journal, from any thread. If a sink `commits` next, the store must have the line first."""
        self._mirror.journal(line, commits)
        data = line.encode()
        if os.write(self._journal, data) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if durable:
            os.fsync(self._journal)

    def close(self) -> None:
        os.close(self._journal)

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
            except (OSError, StoreError):
                self._due = time.monotonic() + 1

    def finish(self, header: RunHeader) -> None:
        self.header = header
        self._write()

    def _write(self) -> None:
        began = time.monotonic()
        text = results_json(self.header, self._nodes)
        replace_text(self.results_file, text)
        self._mirror.results(text)
        self._mirror.flush()
        self._written, self._size, self._due = time.monotonic(), len(text), None
        self._cost = self._written - began
