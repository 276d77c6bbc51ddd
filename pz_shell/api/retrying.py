"""`retry`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

from returns.result import Failure, Result, Success

from pz_connectors.abi import WriteRequest
from pz_pure.codes import Code
from pz_pure.compile.manifest import SinkWrite
from pz_pure.problems import Problem, Problems
from pz_pure.project.settings import parse_vars
from pz_pure.run.doubts import settled, to_ask
from pz_pure.run.history import run_to_retry, unresolved
from pz_pure.run.journal import Intent, Record
from pz_pure.run.resume import resume, with_present_names
from pz_pure.state.advance import scope_of
from pz_shell.api.compiling import Workspace
from pz_shell.api.launching import launch
from pz_shell.api.observing import observed
from pz_shell.api.running import QUIETLY
from pz_shell.api.stores import using_store
from pz_shell.execute.failures import failure_of
from pz_shell.execute.run import Controls, Outcome, Ready
from pz_shell.store.history import records
from pz_shell.store.local import LocalStore


class Retried(NamedTuple):
    outcome: Outcome | None
    """None if there was nothing to retry."""
    newest: str
    waiting: tuple[str, ...]
    """Other runs that still have work undone."""


@observed("retry")
def retry(
    workspace: Workspace,
    controls: Controls = QUIETLY,
    *,
    run_id: str | None = None,
    full_refresh: bool = False,
    committed: Mapping[str, bool] | None = None,
) -> Result[Retried, Problems]:
    """`committed` says, of appends whose outcome pz cannot establish, whether they took effect."""

    def again(earlier: Record | None) -> Result[Outcome | None, Problems]:
        if earlier is None:
            return Success(None)
        request = earlier.request._replace(full_refresh=earlier.request.full_refresh or full_refresh)
        asked = replace(workspace, backend=workspace.backend or request.backend)

        def adjust(ready: Ready) -> Result[Ready, Problems]:
            # Another run may have come and gone before the locks were ours.
            if _choose(ready.store, earlier.run_id) != Success(earlier):
                message = f"another run has changed what run {earlier.run_id} left"
                return Failure((Problem(Code.OVERTAKEN, message, None, "run `pz retry` again"),))
            return _settled(with_present_names(earlier, ready.connections.targets), ready, committed or {}).map(
                lambda record: _resumed(ready, record, full_refresh)
            )

        def named(problems: Problems) -> Problems:
            hint = f"run {earlier.run_id} selected it; retry another with --run, or use `pz run --all`"
            return tuple(replace(each, hint=hint) if each.code is Code.NO_MATCH else each for each in problems)

        values = parse_vars(request.variables)
        return values.bind(lambda v: launch(replace(asked, vars=v), request, controls, adjust, retrying=True)).alt(
            named
        )

    def summed_up(outcome: Outcome | None, store: LocalStore) -> Result[Retried, Problems]:
        history = list(records(store, store.run_ids()))
        waiting = tuple(
            record.run_id for record in unresolved(history) if not outcome or record.run_id != outcome.run_id
        )
        return Success(Retried(outcome, run_id or history[0].run_id, waiting))

    def reported(outcome: Outcome | None) -> Result[Retried, Problems]:
        """A run must not be reported as refused because its store went away."""
        summary = using_store(workspace, partial(summed_up, outcome))
        return Success(Retried(outcome, outcome.run_id, ())) if outcome and isinstance(summary, Failure) else summary

    return using_store(workspace, lambda store: _choose(store, run_id)).bind(again).bind(reported)


def _choose(store: LocalStore, run_id: str | None) -> Result[Record | None, Problems]:
    if not (ids := store.run_ids()):
        return run_to_retry([], run_id)
    with store.live_runs() as live:
        chosen = run_to_retry(list(records(store, ids)), run_id, store.home.env)
    if (record := chosen.value_or(None)) and record.run_id in live:
        return Failure(
            (
                Problem(
                    Code.BUSY, f"run {record.run_id} is still running", None, "wait for it, or pick another with --run"
                ),
            )
        )
    return chosen


def _settled(earlier: Record, ready: Ready, told: Mapping[str, bool]) -> Result[Record, Problems]:
    def answer(name: str, intent: Intent) -> bool | str | None:
        node = ready.plan.manifest.nodes[name]
        sink = cast(SinkWrite, node.work)
        try:
            request = WriteRequest(sink.entity, sink.write, intent.token, receipt=intent.receipt)
            return ready.connections.connectors[sink.connection]().settle(request)
        except Exception as error:
            return ready.connections.mask(failure_of(error, node).message)

    return settled(earlier, told, {n: answer(n, each) for n, each in to_ask(earlier, ready.selected, told).items()})


def _resumed(ready: Ready, earlier: Record, refresh: bool) -> Ready:
    loads = ready.plan.manifest.sources(ready.selected)
    stored = {name: ready.state[scope].get(load.key) for name, load in loads.items() if (scope := scope_of(load))}
    return ready._replace(
        resumption=resume(ready.plan, ready.selected, earlier, ready.identities, stored, refresh),
        retry_of=earlier.run_id,
    )
