"""Stores a node's rejects before the node ends, and so before any sink below it commits or any state moves."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pz_pure.artifacts.events import Notice
from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.rejects import is_routed
from pz_pure.samples.marks import Marks
from pz_pure.sqltext import staged
from pz_shell.execute.job import Job
from pz_shell.execute.quarantine import examples


class Keeper(NamedTuple):
    folder: Path | None
    """None for `pz test`, which delivers nothing, so that the next run meets the same rows."""
    run_id: str
    retrying: bool
    env: str
    marks: Marks
    mask: Callable[[str], str]
    manifest: Manifest
    state_is_remote: bool
    """The machine may then be one that starts empty."""

    def keep(self, job: Job, rows: int) -> None:
        from pz_shell.store import rejects

        name, staging = job.node.name, job.staging
        where = "a test stores none"
        if self.folder:
            if not (run_id := self.retrying and rejects.holder(self.folder, staging, name)):
                run_id = self.run_id
                hidden = self.marks[name].hidden([column.name for column in staging.columns(f"FROM {staged(name)}")])
                rejects.store(self.folder, staging, run_id, name, hidden, self.mask)
            where = f"see `pz rejects {name} --run {run_id}{self.env and f' --env {self.env}'}`"
            if self.state_is_remote and not is_routed(self.manifest, name):
                where += "; they are only on this machine's disk, so send them to a sink with rejects()"
        first = examples(staging, name, 1)[0].summary
        job.emit(Notice("warning", f"{Code.ROWS_REJECTED}: {name} rejected {rows} row(s), first {first}; {where}"))
