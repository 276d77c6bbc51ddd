"""`run` and `test`."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

from returns.result import Failure, Result, Success

from pz_pure.artifacts.events import Happening, NodeCompleted, RunCompleted, RunEvent, RunStarted, masked
from pz_pure.artifacts.run_results import RunHeader
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.project import compile_project
from pz_pure.plan.budget import memory_limit
from pz_pure.plan.plan import Plan, plan
from pz_pure.plan.selection import Selection, checks_in, select, with_ancestors
from pz_pure.problems import Problem, Problems, has_errors, in_order
from pz_pure.run.results import NodeResult, RunStatus, tally, verdict
from pz_shell.api.compiling import EVERYTHING, Workspace, load_project
from pz_shell.api.planning import write_target
from pz_shell.execute.connections import Connections, connections_for
from pz_shell.execute.failures import failure_of
from pz_shell.execute.pool import in_background
from pz_shell.execute.rehearse import rehearse
from pz_shell.execute.runner import Runner, Surroundings
from pz_shell.store.machine import available_memory
from pz_shell.store.runs import RunDirectory, new_run_id, timestamp
from pz_shell.workbench.duck import open_staging

T = TypeVar("T")


class Outcome(NamedTuple):
    run_id: str
    status: RunStatus
    exit_code: int
    results: tuple[NodeResult, ...]
    results_file: Path


class Controls(NamedTuple):
    """`on_event` is called on the run's own thread, so it must not block. `cancelled` is polled."""

    fail_fast: bool = False
    on_event: Callable[[RunEvent], None] = lambda _: None
    cancelled: Callable[[], bool] = lambda: False
    on_start: Callable[[], None] = lambda: None
    """Called once the project is found sound, before the run's directory is made."""


QUIETLY = Controls()


def run(
    workspace: Workspace, selection: Selection = EVERYTHING, controls: Controls = QUIETLY
) -> Result[Outcome, Problems]:
    """A failure means that nothing ran, and that no run directory was made."""
    return _Run(workspace, controls).go(lambda manifest: select(manifest, selection, one_flow=True))


def test(
    workspace: Workspace, selection: Selection = EVERYTHING, controls: Controls = QUIETLY
) -> Result[Outcome, Problems]:
    """Runs checks and what they need, and never a sink."""
    return _Run(workspace, controls).go(
        lambda manifest: select(manifest, selection).map(lambda s: checks_in(manifest, s))
    )


class _Ready(NamedTuple):
    plan: Plan
    selected: frozenset[str]
    connections: Connections
    warnings: Problems


class _Run:
    def __init__(self, workspace: Workspace, controls: Controls) -> None:
        self._workspace, self._controls = workspace, controls
        self._started = datetime.now(UTC)
        self._id = new_run_id(self._started)
        self._began = self._mark = time.perf_counter()
        self._phases: dict[str, int] = {}

    def _after(self, phase: str, value: T) -> T:
        now = time.perf_counter()
        self._phases[phase], self._mark = int((now - self._mark) * 1000), now
        return value

    def go(self, choose: Callable[[Manifest], Result[frozenset[str], Problems]]) -> Result[Outcome, Problems]:
        constants = RunConstants(self._id, self._started.strftime("%Y-%m-%dT%H:%M:%S.%f0+00:00"))
        return Result.do(
            self._execute(ready)
            for project in self._after("load", load_project(self._workspace))
            for manifest in self._after("compile", compile_project(project, self._workspace.environ, constants))
            for chosen in choose(manifest)
            for ready in self._after("validate", self._prepare(manifest, with_ancestors(manifest, chosen)))
        )

    def _prepare(self, manifest: Manifest, selected: frozenset[str]) -> Result[_Ready, Problems]:
        """The dry compile is DuckDB's work and planning is Python's, so they run side by side."""
        workspace = self._workspace
        rehearsal = in_background(lambda: rehearse(manifest, selected, workspace.directory))
        used = (connection for name in selected if (connection := manifest.nodes[name].connection))
        opened = connections_for(manifest, used, workspace.registry, workspace.directory, workspace.environ)
        planned = self._after("plan", plan(manifest).map(lambda whole: write_target(workspace, whole)))
        found = [*manifest.warnings, *rehearsal().problems]
        found += (
            problem for result in (opened, planned) if isinstance(result, Failure) for problem in result.failure()
        )
        if has_errors(found):
            return Failure(in_order(found))
        return Success(_Ready(planned.unwrap(), selected, opened.unwrap(), in_order(found)))

    def _execute(self, ready: _Ready) -> Outcome:
        whole, manifest, controls = ready.plan, ready.plan.manifest, self._controls
        controls.on_start()
        directory = RunDirectory(self._workspace.directory, RunHeader(self._id, timestamp(self._started)))
        results: list[NodeResult] = []

        def emit(unmasked: Happening) -> None:
            what = masked(unmasked, ready.connections.mask)
            if isinstance(what, NodeCompleted):
                results.append(what.result)
                directory.record(what.result)
            controls.on_event(RunEvent(timestamp(), self._id, what))

        for warning in ready.warnings:
            emit(warning)
        emit(
            RunStarted(manifest.project, tuple(node for name, node in manifest.nodes.items() if name in ready.selected))
        )
        status: RunStatus = "fatal"
        code = 3
        try:
            status, code = self._dispatch(whole, ready, directory, emit)
        except Exception as error:
            emit(_problem(error, ready))
        try:
            phases = self._after("finalize", self._phases)
            directory.finish(directory.header._replace(status=status, finished_at=timestamp(), phases_ms=phases))
        except OSError as error:
            emit(_problem(error, ready))
            status, code = "fatal", code or 3
        duration = int((time.perf_counter() - self._began) * 1000)
        emit(RunCompleted(status, tally(results), duration, self._phases, directory.results_file.as_posix()))
        return Outcome(self._id, status, code, tuple(results), self._workspace.directory / directory.results_file)

    def _dispatch(
        self, whole: Plan, ready: _Ready, directory: RunDirectory, emit: Callable[[Happening], None]
    ) -> tuple[RunStatus, int]:
        engine, project = whole.manifest.engine, self._workspace.directory
        # Runs that share a temp_directory would otherwise overwrite each other's spill files.
        spill = project / engine.temp_directory / f"pz-{self._id}" if engine.temp_directory else directory.scratch
        spill.mkdir(parents=True)
        limit = memory_limit(engine, available_memory())
        workbench = open_staging(directory.staging, project, spill, engine, limit, len(ready.selected))
        started_ms = int(self._started.timestamp() * 1000)
        around = Surroundings(
            self._id,
            started_ms,
            workbench,
            spill,
            ready.connections.connectors,
            emit,
            directory.flush_if_due,
            self._controls.cancelled,
        )
        runner = Runner(whole, around)
        cancelled = self._after("execute", runner.run(ready.selected, self._controls.fail_fast))
        if not runner.abandoned:  # Closing would wait for them.
            with suppress(Exception):  # The log beside the file still holds whatever could not be checkpointed.
                workbench.close()
        shutil.rmtree(spill, ignore_errors=True)
        return verdict(runner.results, cancelled)


def _problem(error: Exception, ready: _Ready) -> Problem:
    failure = failure_of(error)
    return Problem(failure.code, ready.connections.mask(failure.message), None, failure.hint or "")
