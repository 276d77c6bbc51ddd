"""Carries out the dispatcher's commands, and feeds back what happened."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import cast

from pz_connectors.abi import Cancelled, Connector, ConnectorError
from pz_pure.artifacts.events import AmbiguousDates, Happening, NodeCompleted, NodeStarted, Notice, node_sql
from pz_pure.compile.manifest import Check, Pipeline, SinkWrite, SourceLoad
from pz_pure.plan.plan import Plan
from pz_pure.plan.selection import with_ancestors
from pz_pure.run import dispatcher
from pz_pure.run.checks import leniency
from pz_pure.run.journal import Intent
from pz_pure.run.messages import (
    Abort,
    BreakerChanged,
    Cancel,
    Command,
    Commit,
    Event,
    Failed,
    Flowing,
    Interrupt,
    Outcome,
    Prepared,
    Report,
    RetryScheduled,
    Start,
    Stopped,
    Tick,
)
from pz_pure.run.results import NodeResult, Work, write_token
from pz_pure.samples.privacy import discreet
from pz_shell.execute.clock import POLL_MS, Clock
from pz_shell.execute.early import Arrivals, Follower
from pz_shell.execute.extract import Extraction, Memory
from pz_shell.execute.failures import failure_of
from pz_shell.execute.job import Job
from pz_shell.execute.pipeline import build_pipeline, run_check
from pz_shell.execute.pool import Pool
from pz_shell.execute.requests import Bucket, Requests
from pz_shell.execute.sink import OpenWrite
from pz_shell.workbench.protocol import Workbench

_GRACE = 1.2
"""Seconds that an interrupted node gets to stop before the run ends without it."""


@dataclass(frozen=True)
class Surroundings:
    memory: Memory
    started_ms: int
    workbench: Workbench
    scratch: Path
    connectors: Mapping[str, Callable[[], Connector]]
    clock: Clock
    emit: Callable[[Happening], None]
    record_intent: Callable[[str, Intent], None]
    tick: Callable[[], None]
    """Called between turns, and at least every few hundredths of a second."""
    cancelled: Callable[[], bool]
    interrupted: Callable[[BaseException], None] | None = None
    """Takes a KeyboardInterrupt or the like, which then cancels the run."""
    log_sql: bool = False


@dataclass(frozen=True)
class _Told:
    what: Happening


class Runner:
    """Everything here but `_attempt` and `_execute` runs on the caller's thread."""

    def __init__(self, plan: Plan, around: Surroundings) -> None:
        self._plan, self._around = plan, around
        self._inbox: SimpleQueue[Outcome | Flowing | _Told] = SimpleQueue()
        self._jobs: dict[str, Job] = {}
        self._writes: dict[str, OpenWrite] = {}
        self._deadlines: dict[str, float] = {}
        self._sources: dict[str, Work] = {}
        """Those that the nodes below must know of: read in place, or incrementally."""
        self._buckets = {name: Bucket(c.rate_limit) for name, c in plan.manifest.connections.items() if c.rate_limit}
        self._busy: set[str] = set()
        self._started: set[str] = set()
        self._told: set[object] = set()
        self.results: list[NodeResult] = []
        self.abandoned: set[str] = set()

    def run(self, selected: frozenset[str], fail_fast: bool) -> None:
        pool = Pool(min(self._plan.manifest.engine.threads, len(selected)))
        clock = self._around.clock
        state, commands = dispatcher.begin(self._plan, selected, fail_fast, self._around.memory.run_id, clock.now_ms())
        try:
            while True:
                for command in commands:
                    self._obey(command, pool)
                if state.done:
                    return
                state, commands = dispatcher.step(state, self._awaited(state), clock.now_ms())
        finally:
            for job in self._jobs.values():
                job.interrupt()
            pool.close()

    def _awaited(self, state: dispatcher.RunState) -> Event:
        while True:
            try:
                return self._next_event(state)
            except BaseException as error:
                if isinstance(error, Exception) or not self._around.interrupted:
                    raise
                self._around.interrupted(error)

    def _next_event(self, state: dispatcher.RunState) -> Event:
        clock, wake_at = self._around.clock, state.wake_at
        while True:
            self._around.tick()
            if not state.cancelled and self._around.cancelled():
                return Cancel()
            for name, deadline in self._deadlines.items():
                self._jobs[name].interrupt()  # Again, since DuckDB forgets one that comes before its statement.
                if time.monotonic() > deadline and state.may_abandon(name):
                    self.abandoned.add(name)
                    return self._heard(Stopped(name, self._jobs[name].work(), abandoned=True))
            pause = POLL_MS if wake_at is None else min(POLL_MS, wake_at - clock.now_ms())
            if pause <= 0:
                return Tick()
            if not self._busy:
                clock.sleep(pause)
                continue
            with suppress(Empty):
                item = self._inbox.get(timeout=pause / 1000)
                if isinstance(item, _Told):
                    self._tell(item.what)
                elif item.node not in self.abandoned:
                    return item if isinstance(item, Flowing) else self._heard(item)

    def _heard(self, outcome: Outcome) -> Outcome:
        self._deadlines.pop(outcome.node, None)
        self._busy.discard(outcome.node)
        return outcome

    def _tell(self, what: Happening) -> None:
        """A node that runs again would give the same notes again."""
        if isinstance(what, Notice | AmbiguousDates):
            key = what if isinstance(what, Notice) else (what.node.name, what.columns)
            if key in self._told:
                return
            self._told.add(key)
        self._around.emit(what)

    def _sources_above(self, name: str) -> list[Work]:
        above = with_ancestors(self._plan.manifest, [name]) if self._sources else ()
        return [work for source, work in self._sources.items() if source in above]

    def _submit(self, pool: Pool, name: str, action: Callable[[], Outcome]) -> None:
        self._busy.add(name)
        pool.submit(partial(self._attempt, self._jobs[name], action))

    def _obey(self, command: Command, pool: Pool) -> None:
        around = self._around
        match command:
            case Start(name, failures=failures):
                node = self._plan.manifest.nodes[name]
                if name not in self._started:
                    self._started.add(name)
                    around.emit(NodeStarted(node))
                if around.log_sql and (logged := node_sql(node, command.attempt)):
                    around.emit(logged)

                def tell(what: Happening) -> None:
                    self._inbox.put(_Told(what))

                bucket = self._buckets.get(node.connection or "")
                requests = Requests(node, failures, around.memory.run_id + name, around.clock, bucket, tell)
                if earlier := self._jobs.get(name):
                    requests.remote = earlier.requests.remote
                job = self._jobs[name] = Job(node, around.workbench, around.scratch, tell, requests)
                if command.followed:
                    job.arrivals = Arrivals(partial(self._inbox.put, Flowing(name)))
                if command.early and (follows := self._plan.steps[name].follows):
                    job.follower = Follower(follows, cast(Arrivals, self._jobs[follows.source].arrivals))
                judges = isinstance(node.work, Check | SinkWrite) or node.quarantines
                above = self._sources_above(name) if judges else []
                self._submit(pool, name, partial(self._execute, job, command, above))
            case Commit(name):
                files = [file for work in self._sources_above(name) for file in work.files]
                self._submit(
                    pool, name, partial(self._writes.pop(name).commit, files, partial(around.record_intent, name))
                )
            case Abort(name):
                self._submit(pool, name, self._writes.pop(name).abort)
            case Interrupt(name):
                self._jobs[name].interrupt()
                self._deadlines.setdefault(name, time.monotonic() + _GRACE)
            case Report(result):
                self._jobs.pop(result.node.name, None)
                self.results.append(result)
                if result.work.files or result.work.progress:
                    self._sources[result.node.name] = result.work
                around.emit(NodeCompleted(result))
            case RetryScheduled() | BreakerChanged():
                around.emit(command)

    def _attempt(self, job: Job, action: Callable[[], Outcome]) -> None:
        event: Outcome
        try:
            event = action()
        except Cancelled:
            event = Stopped(job.node.name, job.work())
        except BaseException as error:  # A driver's panic is not an Exception.
            transient = error.transient if isinstance(error, ConnectorError) else None
            failure = discreet(failure_of(error, job.node), self._plan.manifest, job.node)
            event = Failed(job.node.name, job.work(), failure, transient, job.requests.spent)
        if not isinstance(event, Prepared):
            with suppress(Exception):
                job.close()
        self._inbox.put(event)

    def _execute(self, job: Job, start: Start, above: list[Work]) -> Outcome:
        around, step, engine = self._around, self._plan.steps[start.node], self._plan.manifest.engine
        match work := step.node.work:
            case SourceLoad():
                return Extraction(job, step, work, start, engine, around.memory).run(around.connectors[work.connection])
            case Pipeline():
                return build_pipeline(job, work, start, around.memory.run_id, around.memory.keep, leniency(above))
            case Check():
                return run_check(job, work, self._plan.manifest, around.started_ms, leniency(above))
            case SinkWrite():
                token = write_token(around.memory.run_id, step.node)
                connector = around.connectors[work.connection]()
                earlier = around.memory.unfinished.get(start.node)
                marked = around.memory.marks[work.pipeline]
                write = OpenWrite(job, work, self._plan.manifest, connector, token, above, marked, earlier)
                self._writes[start.node] = write
                return write.prepare(step.native)
