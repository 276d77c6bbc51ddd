"""`runs` and `clean`."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from returns.result import Result, Success

from pz_pure.artifacts.events import RetentionSwept
from pz_pure.problems import Problems
from pz_shell.api.compiling import Workspace
from pz_shell.api.stores import using_store
from pz_shell.store.history import results, sweep
from pz_shell.store.local import LocalStore
from pz_shell.store.runs import new_run_id


class RunSummary(NamedTuple):
    run_id: str
    status: str
    started_at: str
    finished_at: str | None
    duration_ms: int | None
    succeeded: int
    failed: int
    skipped: int
    reused: int
    carried_forward: int
    live: bool


def _summary(run: dict[str, Any], live: bool) -> RunSummary:
    words = [word for node in run["nodes"] for word in (node["status"], node.get("provenance"))]
    start, end = run["startedAt"], run.get("finishedAt")
    duration = (
        (datetime.fromisoformat(end) - datetime.fromisoformat(start)) // timedelta(milliseconds=1) if end else None
    )
    succeeded, failed, skipped, reused, carried = map(
        words.count, ("success", "failed", "skipped", "reused", "carried_forward")
    )
    return RunSummary(
        run["runId"], run["status"], start, end, duration, succeeded, failed, skipped, reused, carried, live
    )


def runs(workspace: Workspace, limit: int | None = None) -> Result[list[RunSummary], Problems]:
    """Newest first."""

    def listing(store: LocalStore) -> Result[list[RunSummary], Problems]:
        with store.live_runs() as live:
            alive = set(live)
        return Success([_summary(run, run["runId"] in alive) for run in islice(results(store), limit)])

    return using_store(workspace, listing)


def clean(
    workspace: Workspace,
    *,
    keep_last: int = 1,
    older_than_ms: int | None = None,
    purge: bool = False,
    dry_run: bool = False,
) -> Result[RetentionSwept, Problems]:
    """Deletes the staging of all but the newest runs; with `purge`, their whole directories."""
    age = older_than_ms and timedelta(milliseconds=min(older_than_ms, 10**13))
    cutoff = new_run_id(datetime.now(UTC) - age) if age else None
    return using_store(workspace, lambda store: Success(sweep(store, keep_last, cutoff, purge=purge, dry_run=dry_run)))
