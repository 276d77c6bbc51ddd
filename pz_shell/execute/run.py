"""One run, from its directory to its state: dispatch, record, advance, sweep."""

import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from pz_connectors.abi import Capturing, ConnectorError, ReadRequest
from pz_pure.artifacts.events import (
    Happening,
    NodeCompleted,
    NodeSql,
    NodeStarted,
    Notice,
    RunCompleted,
    RunEvent,
    RunStarted,
    masked,
)
from pz_pure.artifacts.run_results import RunHeader
from pz_pure.compile.manifest import Manifest, SinkWrite, SourceLoad
from pz_pure.plan.budget import memory_limit
from pz_pure.plan.plan import Plan
from pz_pure.plan.selection import with_ancestors
from pz_pure.problems import Problem, Problems
from pz_pure.project.model import Capture
from pz_pure.run.journal import Intent, Request, blocked_line, line
from pz_pure.run.results import NodeResult, RunStatus, Work, tally, verdict
from pz_pure.run.resume import SPOOL, Resumption, first_record, progress_that_counts, spool_name, staged_entry
from pz_pure.samples.marks import MARKS, followed_marks, marks_sql
from pz_pure.spec import Capability
from pz_pure.state.advance import advance, first_baselines, followers, scope_of
from pz_pure.state.entries import Change, Payload, Scope, token_of
from pz_shell.execute.clock import Clock, SystemClock
from pz_shell.execute.connections import Connections
from pz_shell.execute.extract import Memory
from pz_shell.execute.failures import failure_of
from pz_shell.execute.keeping import Keeper
from pz_shell.execute.moments import now_and_horizon
from pz_shell.execute.runner import Runner, Surroundings
from pz_shell.store.history import sweep
from pz_shell.store.local import LocalStore, StoreError
from pz_shell.store.machine import available_memory
from pz_shell.store.runs import STAGING, RunDirectory, new_run_id, timestamp
from pz_shell.workbench.duck import DuckWorkbench, open_staging
from pz_shell.workbench.protocol import Workbench

T = TypeVar("T")


class Outcome(NamedTuple):
    run_id: str
    status: RunStatus
    exit_code: int
    results: tuple[NodeResult, ...]
    results_file: Path
    advanced: bool
    """Whether any watermark or token moved."""

    @property
    def behind(self) -> bool:
        return any(result.work.progress and result.work.progress.caught_up is False for result in self.results)


class Controls(NamedTuple):
    """`on_event` is called on the caller's thread, so it must not block. `cancelled` is polled.

    If `on_event` raises, or the caller is interrupted, the run is cancelled, and that exception is raised once it ends.
    """

    fail_fast: bool = False
    on_event: Callable[[RunEvent], None] = lambda _: None
    cancelled: Callable[[], bool] = lambda: False
    on_start: Callable[[], None] = lambda: None
    """Called once the project is found sound, before the run's directory is made."""
    clock: Clock = SystemClock()
    log_sql: bool = False
    veto: Callable[[Manifest, frozenset[str]], Problems] = lambda _manifest, _selected: ()
    """Sees the compiled project and the nodes to run, before any SQL is bound. A problem stops the run."""


class Stopwatch:
    """A run's id, its start, and the time that each phase took."""

    def __init__(self) -> None:
        self.started = datetime.now(UTC)
        self.run_id = new_run_id(self.started)
        self.began = self._mark = time.perf_counter()
        self.phases: dict[str, int] = {}

    def after(self, phase: str, value: T) -> T:
        now = time.perf_counter()
        self.phases[phase], self._mark = int((now - self._mark) * 1000), now
        return value


class Ready(NamedTuple):
    """A run that has passed every check, and holds its locks."""

    project: Path
    plan: Plan
    request: Request
    selected: frozenset[str]
    connections: Connections
    warnings: Problems
    store: LocalStore
    state: Mapping[Scope, Mapping[str, Payload]]
    identities: Mapping[str, str]
    resumption: Resumption
    retry_of: str | None = None
    backend: Callable[[DuckWorkbench, Path], Workbench] = lambda local, _: local
    """From the run's DuckDB and its directory, to the workbench that its nodes use."""


class Run:
    def __init__(self, ready: Ready, controls: Controls, watch: Stopwatch) -> None:
        self._ready, self._controls, self._watch, self._manifest = ready, controls, watch, ready.plan.manifest
        resumption, nodes = ready.resumption, self._manifest.nodes
        self._results: list[NodeResult] = []
        self._starts: dict[str, int] = {}
        self._progress = {
            n: s.progress for n, s in resumption.staged.items() if s.progress and n not in resumption.to_run
        }
        self._state = {scope: dict(entries) for scope, entries in ready.state.items()}
        self._advanced = False
        self._committing: set[str] = set()
        self._journal_error: OSError | None = None
        self._raised: BaseException | None = None
        self._sinks = [
            name for name, node in nodes.items() if name in ready.selected and isinstance(node.work, SinkWrite)
        ]
        record = first_record(
            watch.run_id,
            ready.request,
            self._manifest,
            ready.selected,
            ready.connections.targets,
            resumption,
            ready.retry_of,
        )
        controls.on_start()
        self._mirror = ready.store.mirror(watch.run_id)
        self._directory = RunDirectory(
            ready.store.home, RunHeader(watch.run_id, timestamp(watch.started)), record, self._mirror
        )

    def _emit(self, unmasked: Happening) -> None:
        if isinstance(unmasked, NodeStarted):
            self._starts[unmasked.node.name] = int((time.perf_counter() - self._watch.began) * 1000)
        if isinstance(unmasked, NodeCompleted):
            self._journal(unmasked.result)
        what = masked(unmasked, self._ready.connections.mask)
        if isinstance(what, NodeCompleted):
            self._results.append(what.result)
            self._directory.record(what.result._replace(start_ms=self._starts.get(what.result.node.name)))
        event = RunEvent(timestamp(), self._watch.run_id, what, self._ready.store.home.env)
        if not isinstance(what, NodeSql):
            self._mirror.event(event)
        try:
            self._controls.on_event(event)
        except BaseException as error:
            self._raised = self._raised or error

    def _interrupted(self, error: BaseException) -> None:
        """As with signals, a second one does not wait."""
        if self._raised:
            raise error
        self._raised = error

    def _cancelled(self) -> bool:
        return self._raised is not None or self._controls.cancelled()

    def _journal(self, result: NodeResult) -> None:
        name, ready = result.node.name, self._ready
        if blocked := blocked_line(result):
            with suppress(OSError):  # Without it, a retry judges the same rows once more.
                self._directory.append(blocked)
        if result.status != "success" or name not in ready.resumption.to_run:
            return
        lines = line("done", name, result.work.rows)
        if isinstance(result.node.work, SourceLoad):
            progress = progress_that_counts(self._manifest, name, result.work, ready.resumption)
            if progress:
                self._progress[name] = progress
            if progress and progress != result.work.progress:
                self._emit(
                    Notice(
                        "note",
                        f"the state of {result.node.work.key} stays: a carried sink lacks these rows",
                    )
                )
            work = result.work._replace(progress=progress)
            lines = (
                line(
                    "staged",
                    name,
                    staged_entry(ready.plan.steps[name], self._watch.run_id, ready.identities[name], work),
                )
                + lines
            )
        # A lost line makes a retry do more, never less. No sink commits after one: its source may be unrecorded.
        try:
            self._directory.append(lines)
        except OSError as error:
            self._journal_error = error

    def _record_intent(self, name: str, intent: Intent) -> None:
        if self._journal_error:
            raise self._journal_error
        if not intent.confirmed or name not in self._committing:
            above = with_ancestors(self._manifest, [name]) if self._progress else ()
            self._ready.store.verify(
                [made.change for source, made in list(self._progress.items()) if made.change and source in above]
            )
        self._committing.add(name)
        self._directory.append(line("intent", name, intent), durable=intent.appends, commits=True)

    def _save_early(self, change: Change) -> None:
        assert change.new
        self._ready.store.swap(change)
        self._state[change.scope][change.key] = change.new

    def go(self) -> Outcome:
        ready, watch, directory = self._ready, self._watch, self._directory
        status: RunStatus = "fatal"
        code = 3
        with closing(directory):
            self._announce()
            try:
                status, code = self._dispatch()
                if not self._save_state():
                    status, code = ("completed_with_failures" if code == 0 else status), code or 1
            except Exception as error:
                self._emit(self._problem(error))
                status, code = "fatal", 3
            try:
                phases = watch.after("finalize", watch.phases)
                directory.finish(directory.header._replace(status=status, finished_at=timestamp(), phases_ms=phases))
            except (OSError, StoreError) as error:
                self._emit(self._problem(error))
                status, code = "fatal", code or 3
        duration = int((time.perf_counter() - watch.began) * 1000)
        self._emit(
            RunCompleted(
                status, tally(self._results), duration, watch.phases, ready.store.home.shown(directory.results_file)
            )
        )
        if (keep_last := self._manifest.engine.keep_last) and not self._cancelled():
            with suppress(OSError, ValueError, StoreError):
                if any(swept := sweep(ready.store, keep_last, automatic=True)):
                    self._emit(swept)
        with suppress(StoreError):
            self._mirror.flush()
        if self._raised:
            raise self._raised
        return Outcome(watch.run_id, status, code, tuple(self._results), directory.results_file, self._advanced)

    def _announce(self) -> None:
        ready, nodes = self._ready, self._manifest.nodes
        to_run, done, staged, reasons, *_ = ready.resumption
        for warning in ready.warnings:
            self._emit(warning)
        self._emit(RunStarted(self._manifest.project, tuple(node for name, node in nodes.items() if name in to_run)))
        carried = [name for name in self._sinks if name in done]
        notes = [f"{name} is extracted again: {reason}" for name, reason in sorted(reasons.items())]
        if reused := len(to_run.intersection(staged)):
            notes.append(f"reusing staged data for {reused} source load(s) from run {ready.retry_of}")
        if carried:
            notes.append(f"carrying forward {len(carried)} committed sink write(s) from run {ready.retry_of}")
        for note in notes:
            self._emit(Notice("note", note))
        for name in carried:
            self._emit(
                NodeCompleted(NodeResult(nodes[name], "success", Work(done[name], provenance="carried_forward")))
            )

    def _spools(self) -> dict[str, Path]:
        """A folder for each read that can be resumed. A retry takes over what the run before it left."""
        ready, spools = self._ready, {}
        for name, load in self._manifest.sources(ready.resumption.to_run).items():
            if self._manifest.connections[load.connection].spec.can(Capability.CHECKPOINTABLE_READS):
                stored = ready.state[scope].get(load.key) if (scope := scope_of(load)) else None
                folder = spool_name(ready.identities[name], stored, ready.request)
                spools[name] = self._directory.staging.with_name(SPOOL) / folder
                if ready.retry_of:
                    with suppress(OSError):
                        spools[name].parent.mkdir(exist_ok=True)
                        (ready.store.home.runs / ready.retry_of / SPOOL / folder).rename(spools[name])
        return spools

    def _dispatch(self) -> tuple[RunStatus, int]:
        ready, watch, directory, engine = self._ready, self._watch, self._directory, self._manifest.engine
        # Runs that share a temp_directory would otherwise overwrite each other's spill files.
        spill = (
            ready.project / engine.temp_directory / f"pz-{watch.run_id}" if engine.temp_directory else directory.scratch
        )
        spill.mkdir(parents=True)
        limit = memory_limit(self._manifest, available_memory())
        local = open_staging(directory.staging, ready.project, spill, engine, limit, len(ready.selected))
        marks, env = followed_marks(self._manifest), ready.store.home.env
        with closing(local.session()) as session:
            session.create_view(MARKS, marks_sql(marks))
        workbench = ready.backend(local, directory.staging.parent)
        kept_in = ready.store.rejects if ready.request.verb == "run" else None
        mask, is_remote = ready.connections.mask, type(ready.store) is not LocalStore
        keeper = Keeper(kept_in, watch.run_id, bool(ready.retry_of), env, marks, mask, self._manifest, is_remote)
        memory = Memory(
            watch.run_id,
            ready.request,
            *now_and_horizon(watch.started),
            self._state,
            ready.resumption.staged,
            lambda run_id: ready.store.home.runs / run_id / STAGING,
            lambda source: followers(self._manifest, source, ready.selected, ready.connections.targets),
            self._save_early,
            {name: connection.spec for name, connection in self._manifest.connections.items()},
            self._spools(),
            ready.resumption.doubts,
            env,
            keeper.keep,
            marks,
        )
        around = Surroundings(
            memory,
            int(watch.started.timestamp() * 1000),
            workbench,
            spill,
            ready.connections.connectors,
            self._controls.clock,
            self._emit,
            self._record_intent,
            directory.flush_if_due,
            self._cancelled,
            self._interrupted,
            self._controls.log_sql,
        )
        runner = Runner(ready.plan, around)
        runner.run(ready.resumption.to_run, self._controls.fail_fast)
        watch.after("execute", None)
        if not runner.abandoned:  # Closing would wait for them.
            with suppress(Exception):  # The log beside the file still holds whatever could not be checkpointed.
                workbench.close()
        shutil.rmtree(spill, ignore_errors=True)
        with suppress(OSError):  # It is empty unless a read failed.
            directory.staging.with_name(SPOOL).rmdir()
        return verdict(runner.results)

    def _save_state(self) -> bool:
        ready, saved = self._ready, True
        committed = {result.node.name for result in self._results if result.status == "success"}
        settled = advance(self._manifest, self._progress, committed)
        changes = [change for change in settled.values() if change.new != change.expected]
        self._advanced = bool(changes)
        if ready.request.verb == "run":
            changes += first_baselines(self._results, ready.state.get("schemas", {}), self._watch.run_id)
        loads = self._manifest.sources(settled).values()
        captured = {("sync-state", load.key): load for load in loads if isinstance(load.read.sync, Capture)}
        for change in changes:
            try:
                ready.store.swap(change)
            except StoreError as error:
                saved = False
                self._emit(error.problem)
            else:
                if change.new and (load := captured.get((change.scope, change.key))):
                    self._confirm(load, change.new)
        if saved:
            with suppress(OSError):
                self._directory.append(line("finished", list(settled)))
        return saved

    def _confirm(self, load: SourceLoad, stored: Payload) -> None:
        """The next run does this too, so a failure only holds the source's log a while longer."""
        token, env = token_of(stored).token, self._ready.store.home.env
        request = ReadRequest(load.entity, load.read, token=token, connection=load.connection, env=env)
        try:
            cast("Capturing", self._ready.connections.connectors[load.connection]()).confirm(request)
        except ConnectorError as error:
            self._emit(Notice("warning", f"{load.key} keeps its log until the next run: {error}"))

    def _problem(self, error: Exception) -> Problem:
        failure = failure_of(error)
        return Problem(failure.code, self._ready.connections.mask(failure.message), None, failure.hint or "")
