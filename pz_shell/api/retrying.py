"""`retry`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_connectors.abi import WriteRequest
from pz_pure.codes import Code
from pz_pure.compile.manifest import SinkWrite
from pz_pure.problems import Problem, Problems
from pz_pure.project.settings import parse_vars
from pz_pure.run.history import run_to_retry, unresolved
from pz_pure.run.journal import Record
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
    """Finds out what became of each append that was cut off in its commit. Any other write is resumed or done again."""
    done, intents, found = dict(earlier.done), dict(earlier.intents), []
    for name, intent in sorted(earlier.intents.items()):
        if not intent.appends or not intent.rows or (intent.confirmed is not None and name not in told):
            continue
        if intent.confirmed is not None:
            del intents[name]
        outcome, cause = told.get(name), ""
        node = ready.plan.manifest.nodes[name] if name in ready.selected else None
        # An append that looks absent may only be waiting, and the next write would finish it.
        if not outcome and node and isinstance(sink := node.work, SinkWrite):
            try:
                known = ready.connections.connectors[sink.connection]().settle(
                    WriteRequest(sink.entity, sink.write, intent.token, receipt=intent.receipt)
                )
                outcome = outcome if known is None else known
            except Exception as error:
                cause = ": " + ready.connections.mask(failure_of(error, node).message)
        if outcome is None and node:
            message = f"it is not known if run {earlier.run_id} appended its {intent.rows} row(s) to {name}{cause}"
            hint = f"look at the target, then add --assume-committed {name} or --assume-not-committed {name}"
            found.append(Problem(Code.COMMIT_IN_DOUBT, message, None, hint))
        done |= {name: intent.rows} if outcome else {}
    for name in sorted(told.keys() - earlier.intents.keys()):
        found.append(Problem(Code.USAGE, f"no commit of {name} is in doubt", None, "leave the flag out"))
    return Failure(tuple(found)) if found else Success(replace(earlier, done=done, intents=intents))


def _resumed(ready: Ready, earlier: Record, refresh: bool) -> Ready:
    loads = ready.plan.manifest.sources(ready.selected)
    stored = {name: ready.state[scope].get(load.key) for name, load in loads.items() if (scope := scope_of(load))}
    return ready._replace(
        resumption=resume(ready.plan, ready.selected, earlier, ready.identities, stored, refresh),
        retry_of=earlier.run_id,
    )
