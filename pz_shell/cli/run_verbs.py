"""The verbs that run nodes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeVar

from clize import Clize, parameters
from returns.result import Result

from pz_pure.problems import Problems, listed
from pz_shell.cli.common import UNSET, finish, selection_of, usage, whole_number, workspace_of
from pz_shell.cli.otel_flags import with_otel_flags
from pz_shell.cli.printing import Printing, printing_of
from pz_shell.report.output import Relay

if TYPE_CHECKING:
    from pz_shell.api.compiling import Workspace
    from pz_shell.api.running import Controls, Outcome

T = TypeVar("T")
_Repeated = Annotated[Sequence[str], Clize[parameters.multi(), str]]


@with_otel_flags
def run(
    *names: str,
    project: str = ".",
    env: str = UNSET,
    state_url: str = UNSET,
    backend: str = UNSET,
    vars: str = "{}",
    select: str = UNSET,
    all: bool = False,
    fail_fast: bool = False,
    full_refresh: bool = False,
    until_caught_up: bool = False,
    max_runs: str = UNSET,
    from_: str = UNSET,
    to: str = UNSET,
    log_format: str = "text",
    log_sql: bool = False,
    quiet: bool = False,
    no_lock_check: bool = False,
) -> int:
    """Load the sources, run the pipelines and checks, and write the sinks.

    NAME runs the whole flow that a node is in. With no selection, the project must be a single flow. Whatever is
    selected runs with everything above it, the checks that gate it included.

    Examples:
      pz run --all
      pz run orders_enriched
      pz run --select '+order_totals+' --log-format json
      pz run events --until-caught-up
      pz run orders --from 2026-03-01 --to 2026-03-08
    """
    from pz_shell.api import running

    chosen, span = selection_of(select, names, all), None if from_ == to == UNSET else (from_, to)
    if span and (UNSET in span or full_refresh or until_caught_up):
        return usage(
            "--from and --to go together, and with neither --full-refresh nor --until-caught-up", "see `pz run --help`"
        )
    most = whole_number("100" if max_runs == UNSET else max_runs, 1)
    if most is None or (max_runs != UNSET and not until_caught_up):
        return usage("--max-runs takes a number of at least 1, and needs --until-caught-up", "see `pz run --help`")
    printing, workspace = printing_of(log_format, quiet, log_sql), workspace_of(project, env, vars, state_url, backend)
    if not until_caught_up:
        once = partial(running.run, full_refresh=full_refresh, cursor_range=span)
        return finish(_watched(lambda w, c: once(w, chosen, c), workspace, printing, fail_fast), _exit_code)

    def show(passes: running.Passes) -> int:
        printing.note(f"note: until-caught-up: {passes.number} pass(es); {passes.reason}")
        return passes.exit_code

    repeatedly = partial(running.run_until_caught_up, full_refresh=full_refresh, max_runs=most)
    return finish(_watched(lambda w, c: repeatedly(w, chosen, c), workspace, printing, fail_fast), show)


@with_otel_flags
def test(
    *,
    project: str = ".",
    env: str = UNSET,
    state_url: str = UNSET,
    backend: str = UNSET,
    vars: str = "{}",
    select: str = UNSET,
    unit: bool = False,
    log_format: str = "text",
    log_sql: bool = False,
    quiet: bool = False,
    no_lock_check: bool = False,
) -> int:
    """Run the checks, and what they need, without writing any sink or state.

    Examples:
      pz test
      pz test --select tag:daily
      pz test --unit
    """
    if unit:
        from pz_shell.cli.unit_report import test_units

        return test_units(project, env, vars, select, log_format, quiet)
    from pz_shell.api import running

    printing, workspace = printing_of(log_format, quiet, log_sql), workspace_of(project, env, vars, state_url, backend)
    return finish(_watched(lambda w, c: running.test(w, selection_of(select), c), workspace, printing), _exit_code)


@with_otel_flags
def retry(
    *,
    project: str = ".",
    env: str = UNSET,
    state_url: str = UNSET,
    backend: str = UNSET,
    run: str = UNSET,
    fail_fast: bool = False,
    full_refresh: bool = False,
    assume_committed: _Repeated = (),
    assume_not_committed: _Repeated = (),
    log_format: str = "text",
    log_sql: bool = False,
    quiet: bool = False,
    no_lock_check: bool = False,
) -> int:
    """Finish a run that failed, crashed or was cancelled.

    Runs what did not succeed, with that run's selection and vars and today's SQL. It reuses the sources that were
    staged, and never repeats a sink that committed.

    Examples:
      pz retry
      pz retry --run 20260830T110400000Z-1a2b
    """
    from pz_shell.api import retrying

    told = dict.fromkeys(assume_committed, True) | dict.fromkeys(assume_not_committed, False)
    if len(told) < len(assume_committed) + len(assume_not_committed):
        return usage("a sink is named twice", "say once whether it committed")

    printing = printing_of(log_format, quiet, log_sql)

    def show(retried: retrying.Retried) -> int:
        if retried.outcome is None:
            printing.note(f"nothing to retry (run {retried.newest} succeeded)")
        elif retried.outcome.behind:
            printing.note("note: a window has not caught up; `pz run --until-caught-up` goes on from here")
        if retried.waiting:
            printing.note(
                f"note: other runs also have work undone; see `pz retry --run ID` for {listed(retried.waiting, 5)}",
            )
        return retried.outcome.exit_code if retried.outcome else 0

    again = partial(retrying.retry, run_id=None if run == UNSET else run, full_refresh=full_refresh, committed=told)
    return finish(_watched(again, workspace_of(project, env, "{}", state_url, backend), printing, fail_fast), show)


def _exit_code(outcome: "Outcome") -> int:
    return outcome.exit_code


def _watched(
    verb: "Callable[[Workspace, Controls], Result[T, Problems]]",
    workspace: "Result[Workspace, Problems]",
    printing: Printing,
    fail_fast: bool = False,
) -> Result[T, Problems]:
    """Calls the verb with its events shown and signals heard."""
    from pz_shell.api.running import Controls
    from pz_shell.cli.signals import StopRequest

    stop, relay = StopRequest(), Relay(printing.view())
    controls = Controls(fail_fast, relay, stop.made, stop.listen, log_sql=printing.log_sql)
    try:
        return workspace.bind(lambda opened: verb(opened, controls))
    finally:
        relay.finish(give_up=stop.made)
