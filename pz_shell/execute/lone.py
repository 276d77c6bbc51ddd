"""A connector's context outside a run, for probes and conformance trials."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pz_pure.compile.manifest import Node, SourceLoad
from pz_pure.options import Options
from pz_pure.problems import Place
from pz_pure.project.model import Read
from pz_shell.execute.clock import SystemClock
from pz_shell.execute.job import Job
from pz_shell.execute.requests import Requests
from pz_shell.workbench.duck import open_in_memory

_NOBODY = Node("", SourceLoad("", "", Read(None, Options()), Place("")), ())


@contextmanager
def lone_job(project: Path) -> Iterator[Job]:
    """It has a database of its own, and its notes go nowhere."""
    requests = Requests(_NOBODY, 0, "", SystemClock(), None, lambda _: None)
    with (
        tempfile.TemporaryDirectory(prefix="pz-") as scratch,
        closing(open_in_memory(project, Path(scratch))) as workbench,
        closing(Job(_NOBODY, workbench, Path(scratch), lambda _: None, requests)) as job,
    ):
        yield job
