"""Carries out the dispatcher's commands, and feeds back what happened."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from pz_connectors.abi import Cancelled, Connector
from pz_pure.artifacts.events import AmbiguousDates, Happening, NodeCompleted, NodeProgress, NodeStarted
from pz_pure.compile.manifest import Check, Pipeline, SinkWrite, SourceLoad
from pz_pure.plan.plan import Plan
from pz_pure.plan.selection import with_ancestors
from pz_pure.run import dispatcher
from pz_pure.run.dispatcher import Abort, Cancel, Commit, Event, Failed, Interrupt, Prepared, Report, Start, Stopped
from pz_pure.run.results import FileIdentity, NodeResult, write_token
from pz_shell.execute.failures import failure_of
from pz_shell.execute.job import Job
from pz_shell.execute.pipeline import build_pipeline, run_check
from pz_shell.execute.pool import Pool
from pz_shell.execute.sink import OpenWrite
from pz_shell.execute.source import load_source
from pz_shell.workbench.protocol import Workbench

_TICK = 0.05
_GRACE = 1.2
"""Seconds that an interrupted node gets to stop before the run ends without it."""


@dataclass(frozen=True)
class Surroundings:
    run_id: str
    started_ms: int
    workbench: Workbench
    scratch: Path
    connectors: Mapping[str, Callable[[], Connector]]
    emit: Callable[[Happening], None]
    tick: Callable[[], None]
    """Called between turns, and at least every few hundredths of a second."""
    cancelled: Callable[[], bool]


@dataclass(frozen=True)
class _Told:
    what: Happening


class Runner:
    """Everything here but `_attempt` and `_execute` runs on the caller's thread."""

    def __init__(self, plan: Plan, around: Surroundings) -> None:
        self._plan, self._around = plan, around
        self._inbox: SimpleQueue[Event | _Told] = SimpleQueue()
        self._jobs: dict[str, Job] = {}
        self._writes: dict[str, OpenWrite] = {}
        self._deadlines: dict[str, float] = {}
        self._in_place: dict[str, tuple[FileIdentity, ...]] = {}
        self._told: set[object] = set()
        self.results: list[NodeResult] = []
        self.abandoned: set[str] = set()

    def run(self, selected: frozenset[str], fail_fast: bool) -> bool:
        """Returns whether the run was cancelled."""
        pool = Pool(min(self._plan.manifest.engine.threads, len(selected)))
        state, commands = dispatcher.begin(self._plan, selected, fail_fast)
        try:
            while True:
                for command in commands:
                    self._obey(command, pool)
                if state.done:
                    return state.cancelled
                state, commands = dispatcher.step(state, self._next_event(state.cancelled))
        finally:
            for job in self._jobs.values():
                job.interrupt()
            pool.close()

    def _next_event(self, cancelled: bool) -> Event:
        while True:
            self._around.tick()
            if not cancelled and self._around.cancelled():
                return Cancel()
            for name, deadline in self._deadlines.items():
                self._jobs[name].interrupt()  # Again, since DuckDB forgets one that comes before its statement.
                if time.monotonic() > deadline:
                    self.abandoned.add(name)
                    del self._deadlines[name]
                    return Stopped(name, self._jobs[name].work())
            with suppress(Empty):
                item = self._inbox.get(timeout=_TICK)
                if isinstance(item, _Told):
                    self._tell(item.what)
                elif not isinstance(item, Cancel) and item.node not in self.abandoned:
                    self._deadlines.pop(item.node, None)
                    return item

    def _tell(self, what: Happening) -> None:
        """A node that runs again would say the same again."""
        key = (what.node.name, *what[1:]) if isinstance(what, NodeProgress | AmbiguousDates) else what
        if key not in self._told:
            self._told.add(key)
            self._around.emit(what)

    def _obey(self, command: dispatcher.Command, pool: Pool) -> None:
        match command:
            case Start(name, attempt):
                node = self._plan.manifest.nodes[name]
                if attempt == 1:
                    self._around.emit(NodeStarted(node))
                job = Job(node, self._around.workbench, self._around.scratch, lambda what: self._inbox.put(_Told(what)))
                self._jobs[name] = job
                pool.submit(partial(self._attempt, job, partial(self._execute, job, command)))
            case Commit(name):
                above = with_ancestors(self._plan.manifest, [name]) if self._in_place else ()
                files = [file for source, own in self._in_place.items() if source in above for file in own]
                pool.submit(partial(self._attempt, self._jobs[name], partial(self._writes.pop(name).commit, files)))
            case Abort(name):
                pool.submit(partial(self._attempt, self._jobs[name], self._writes.pop(name).abort))
            case Interrupt(name):
                self._jobs[name].interrupt()
                self._deadlines[name] = time.monotonic() + _GRACE
            case Report(result):
                self._jobs.pop(result.node.name, None)
                self.results.append(result)
                if result.work.files:
                    self._in_place[result.node.name] = result.work.files
                self._around.emit(NodeCompleted(result))

    def _attempt(self, job: Job, action: Callable[[], Event]) -> None:
        event: Event
        try:
            event = action()
        except Cancelled:
            event = Stopped(job.node.name, job.work())
        except BaseException as error:  # A driver's panic is not an Exception.
            event = Failed(job.node.name, job.work(), failure_of(error, job.node))
        if not isinstance(event, Prepared):
            with suppress(Exception):
                job.close()
        self._inbox.put(event)

    def _execute(self, job: Job, start: Start) -> Event:
        around, step = self._around, self._plan.steps[start.node]
        batch_bytes = self._plan.manifest.engine.batch_bytes
        match work := step.node.work:
            case SourceLoad():
                return load_source(job, step, work, start, around.connectors[work.connection](), batch_bytes)
            case Pipeline():
                return build_pipeline(job, work, start)
            case Check():
                return run_check(job, work, around.started_ms)
            case SinkWrite():
                write = OpenWrite(
                    job, work, around.connectors[work.connection](), write_token(around.run_id, step.node)
                )
                self._writes[start.node] = write
                return write.prepare(step.strategy == "native_copy", batch_bytes)
