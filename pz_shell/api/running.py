"""`run` and `test`. A failure from either means that nothing ran, and that no run directory was made."""

from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.plan.selection import Selection
from pz_pure.problems import Problems
from pz_pure.run.journal import Request, vars_json
from pz_pure.run.passes import ending
from pz_shell.api.compiling import EVERYTHING, Workspace
from pz_shell.api.launching import launch
from pz_shell.api.observing import observed
from pz_shell.execute.run import Controls, Outcome

__all__ = ["Controls", "Outcome", "Passes", "run", "run_until_caught_up", "test"]
QUIETLY = Controls()


class Passes(NamedTuple):
    last: Outcome
    number: int
    reason: str
    exit_code: int


@observed("run")
def run(
    workspace: Workspace,
    selection: Selection = EVERYTHING,
    controls: Controls = QUIETLY,
    *,
    full_refresh: bool = False,
    cursor_range: tuple[str, str] | None = None,
) -> Result[Outcome, Problems]:
    return launch(workspace, Request("run", selection, vars_json(workspace.vars), full_refresh, cursor_range), controls)


@observed("test")
def test(
    workspace: Workspace, selection: Selection = EVERYTHING, controls: Controls = QUIETLY
) -> Result[Outcome, Problems]:
    """Runs checks and what they need, and never a sink."""
    return launch(workspace, Request("test", selection, vars_json(workspace.vars)), controls)


@observed("run")
def run_until_caught_up(
    workspace: Workspace,
    selection: Selection = EVERYTHING,
    controls: Controls = QUIETLY,
    *,
    full_refresh: bool = False,
    max_runs: int = 100,
) -> Result[Passes, Problems]:
    """Whole runs, one after another, while any window is behind. Only the first is a full refresh."""
    number = 0
    while True:
        number += 1
        result = run(workspace, selection, controls, full_refresh=full_refresh and number == 1)
        if isinstance(result, Failure):
            return Failure(result.failure())
        last = result.unwrap()
        cancelled, left = controls.cancelled(), max_runs - number
        if end := ending(
            last.exit_code, behind=last.behind, advanced=last.advanced, cancelled=cancelled, passes_left=left
        ):
            return Success(Passes(last, number, *end))
