"""The verbs that move data, or show what a run said about it."""

from collections.abc import Mapping
from typing import Any

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest
from pz_pure.plan.selection import Selection
from pz_pure.problems import Problem, Problems, in_order, listed
from pz_shell.api import retrying, running
from pz_shell.api.compiling import Workspace
from pz_shell.api.confined.fence import sql_problems, unless, use_problems
from pz_shell.api.confined.inspecting import store_admitted
from pz_shell.api.retrying import Retried
from pz_shell.api.running import Controls, Outcome
from pz_shell.api.stores import using_store
from pz_shell.store.history import results
from pz_shell.store.local import LocalStore


def another_run(name: str = "a run") -> Problem:
    return Problem(Code.ANOTHER_RUN, f"{name} is live", None, "wait for it to end")


def _when_idle(workspace: Workspace) -> Result[Mapping[str, str], Problems]:
    def idle(store: LocalStore) -> Result[None, Problems]:
        with store.live_runs() as live:
            return unless([another_run(f"run {listed(sorted(live))}")] if live else [], None)

    return Result.do(files for files in store_admitted(workspace) for _ in using_store(workspace, idle))


def _guarded(workspace: Workspace, files: Mapping[str, str], controls: Controls) -> Controls:
    """It is the run's own manifest that is judged, since a template may render otherwise in a run."""

    def veto(manifest: Manifest, selected: frozenset[str]) -> Problems:
        unsound = sql_problems(workspace, manifest, selected).values()
        return in_order((*unsound, *use_problems(workspace, files, manifest, selected)))

    return controls._replace(veto=veto)


def run(
    workspace: Workspace, selection: Selection, controls: Controls, full_refresh: bool
) -> Result[Outcome, Problems]:
    return _when_idle(workspace).bind(
        lambda files: running.run(workspace, selection, _guarded(workspace, files, controls), full_refresh=full_refresh)
    )


def retry(workspace: Workspace, controls: Controls, full_refresh: bool) -> Result[Retried, Problems]:
    return _when_idle(workspace).bind(
        lambda files: retrying.retry(workspace, _guarded(workspace, files, controls), full_refresh=full_refresh)
    )


def run_results(workspace: Workspace, run_id: str | None) -> Result[Mapping[str, Any], Problems]:
    """That run's run_results.json, or the newest one's."""

    def found(store: LocalStore) -> Result[Mapping[str, Any], Problems]:
        if run := next((each for each in results(store) if run_id in (None, each["runId"])), None):
            return Success(run)
        message = "there has been no run" if run_id is None else f"there is no run {run_id!r}"
        return Failure((Problem(Code.NO_RUN, message, None, "pz_state names the latest run, and pz_run starts one"),))

    return _when_idle(workspace).bind(lambda _: using_store(workspace, found))
