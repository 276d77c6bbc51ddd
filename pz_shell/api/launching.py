"""What `run`, `test` and `retry` share: everything up to the point where a run may begin."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.project import compile_project
from pz_pure.plan.plan import Plan
from pz_pure.plan.selection import checks_in, select, with_ancestors
from pz_pure.problems import Problem, Problems, has_errors, in_order, listed
from pz_pure.review.partial import partial_results_in
from pz_pure.run.journal import Request
from pz_pure.run.resume import Resumption, source_identity
from pz_pure.state.advance import claims, range_problems, scopes_needed
from pz_shell.api.compiling import Workspace, load_project, settled
from pz_shell.api.planning import planned_for
from pz_shell.api.stores import using_store
from pz_shell.execute.connections import Connections, close_hosted, connections_for
from pz_shell.execute.pool import in_background
from pz_shell.execute.rehearse import rehearse
from pz_shell.execute.run import Controls, Outcome, Ready, Run, Stopwatch
from pz_shell.store.local import LocalStore


class _Sound(NamedTuple):
    plan: Plan
    selected: frozenset[str]
    connections: Connections
    warnings: Problems


def launch(
    workspace: Workspace,
    request: Request,
    controls: Controls,
    adjust: Callable[[Ready], Result[Ready, Problems]] = Success,
    retrying: bool = False,
) -> Result[Outcome, Problems]:
    """A failure means that nothing ran, and that no run directory was made. `adjust` is called with the locks held."""
    watch, request = Stopwatch(), request._replace(backend=workspace.backend)
    constants = RunConstants(watch.run_id, watch.started.strftime("%Y-%m-%dT%H:%M:%S.%f0+00:00"))

    def exclusively(request: Request, sound: _Sound, store: LocalStore) -> Result[Outcome, Problems]:
        writes = request.verb == "run"
        wanted = claims(sound.plan.manifest, sound.selected, sound.connections.targets) if writes else {}
        with ExitStack() as stack, store.claiming(watch.run_id, wanted) as taken:
            stack.callback(close_hosted, sound.plan.manifest)
            if taken:
                message = f"run {listed(sorted(set(taken.values())))} is working on {listed(sorted(taken))}"
                return Failure((Problem(Code.BUSY, message, None, "wait for it to end; nothing was read or written"),))
            return adjust(_ready(workspace, request, sound, store)).map(lambda ready: Run(ready, controls, watch).go())

    return Result.do(
        outcome
        for project in watch.after("load", load_project(workspace))
        for manifest in watch.after("compile", compile_project(project, workspace.environ, constants))
        for selection in settled(workspace, manifest, request.selection)
        for chosen in select(manifest, selection, one_flow=request.verb == "run" and not retrying)
        for vetoed in Success(controls.veto(manifest, with_ancestors(manifest, chosen)))
        for _ in (Failure(vetoed) if vetoed else Success(None))
        for sound in watch.after("validate", _check(workspace, request, manifest, chosen, watch))
        for outcome in using_store(workspace, partial(exclusively, request._replace(selection=selection), sound))
    )


def _check(
    workspace: Workspace, request: Request, manifest: Manifest, chosen: frozenset[str], watch: Stopwatch
) -> Result[_Sound, Problems]:
    """The dry compile is DuckDB's work and planning is Python's, so they run side by side."""
    selected = with_ancestors(manifest, checks_in(manifest, chosen) if request.verb == "test" else chosen)
    rehearsal = in_background(lambda: rehearse(manifest, selected, workspace.directory))
    used = (connection for name in selected if (connection := manifest.nodes[name].connection))
    opened = connections_for(manifest, used, workspace.registry, workspace.directory, workspace.environ)
    planned = watch.after("plan", planned_for(workspace, manifest, selected))
    found = [*manifest.warnings, *partial_results_in(manifest, selected), *rehearsal().problems]
    found += (problem for result in (opened, planned) if isinstance(result, Failure) for problem in result.failure())
    found += range_problems(manifest, selected, request.cursor_range) if request.cursor_range else ()
    if manifest.engine.backend == "spark":
        from pz_shell.workbench.spark import obstacles

        found += obstacles(manifest.engine.spark, workspace.environ)
    if has_errors(found):
        return Failure(in_order(found))
    return Success(_Sound(planned.unwrap(), selected, opened.unwrap(), in_order(found)))


def _ready(workspace: Workspace, request: Request, sound: _Sound, store: LocalStore) -> Ready:
    whole, selected, connections, warnings = sound
    loads = whole.manifest.sources(selected)
    identities = {
        name: source_identity(whole.steps[name], whole.manifest, connections.options[load.connection])
        for name, load in loads.items()
    }
    state = {scope: store.read(scope) for scope in sorted(scopes_needed(whole.manifest, selected))}
    store.check_keys(load.key for load in loads.values() if state)
    warnings += store.warnings
    ready = Ready(
        workspace.directory,
        whole,
        request,
        selected,
        connections,
        warnings,
        store,
        state,
        identities,
        Resumption(selected),
    )
    if whole.manifest.engine.backend != "spark":
        return ready
    from pz_shell.workbench.spark import on_spark

    return ready._replace(backend=partial(on_spark, whole, workspace.directory, workspace.environ))
