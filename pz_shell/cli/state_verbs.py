"""The verbs about state and past runs."""

import re
import sys
from json import dumps
from typing import TYPE_CHECKING

from returns.result import Failure, Result

from pz_pure.codes import Code
from pz_pure.problems import Problems
from pz_pure.state.marks import parse_mark
from pz_pure.units import duration_ms
from pz_shell.cli.common import UNSET, finish, refuse, usage, whole_number, workspace_at
from pz_shell.report.output import say, table

if TYPE_CHECKING:
    from pz_pure.state.drift import Drift
    from pz_pure.state.edits import Edit
    from pz_pure.state.entries import Watermark


def _time(text: str) -> str:
    return re.sub(r"\.\d+Z$", "Z", text)


def _value(watermark: "Watermark | None") -> str:
    return watermark.mark.shown if watermark and watermark.mark else "(none)"


def _logged(text: str | None) -> str:
    return mark.shown if (mark := parse_mark(text or "")) else "(none)"


def runs(
    *, project: str = ".", env: str = UNSET, state_url: str = UNSET, json: bool = False, limit: str = UNSET
) -> int:
    """List the runs, newest first.

    Examples:
      pz runs --limit 5
      pz runs --json
    """
    from pz_shell.api import housekeeping

    if (most := whole_number(limit, 1)) is None and limit != UNSET:
        return usage("--limit must be a whole number of at least 1", "correct it, or leave it out", Code.BAD_LIMIT)

    def show(summaries: list[housekeeping.RunSummary]) -> None:
        rows = [("run", "status", "started", "duration", "succeeded", "failed", "skipped")]
        for run in summaries:
            if json:
                say(
                    dumps(
                        {re.sub("_(.)", lambda m: m[1].upper(), k): v for k, v in run._asdict().items() if k != "live"},
                        separators=(",", ":"),
                    )
                )
            status = "crashed" if run.status == "running" and not run.live else run.status
            duration = "-" if run.duration_ms is None else f"{run.duration_ms}ms"
            rows.append(
                (
                    run.run_id,
                    status,
                    _time(run.started_at),
                    duration,
                    str(run.succeeded),
                    str(run.failed),
                    str(run.skipped),
                )
            )
        if not json:
            say(table(rows) if summaries else "no runs found")

    return finish(housekeeping.runs(workspace_at(project, env, state_url), most), show)


def clean(
    *,
    project: str = ".",
    env: str = UNSET,
    state_url: str = UNSET,
    keep_last: str = UNSET,
    older_than: str = UNSET,
    purge: bool = False,
    dry_run: bool = False,
) -> int:
    """Delete the staging of old runs.

    Never touches a live run, the state or .pz/target. A retry of a cleaned run extracts its sources again.

    Examples:
      pz clean
      pz clean --older-than 30d --purge
    """
    from pz_shell.api import housekeeping
    from pz_shell.report.plain import swept_line

    if UNSET not in (keep_last, older_than):
        return usage("--keep-last and --older-than exclude each other", "use one", Code.CLEAN_SELECTORS)
    kept, age = whole_number("1" if keep_last == UNSET else keep_last, 0), duration_ms(older_than)
    if kept is None or (older_than != UNSET and not age):
        return usage("the value is not valid", "write it like --keep-last 5 or --older-than 30d", Code.CLEAN_VALUE)
    swept = housekeeping.clean(
        workspace_at(project, env, state_url), keep_last=kept, older_than_ms=age, purge=purge, dry_run=dry_run
    )
    return finish(
        swept, lambda result: say(swept_line(result, "dry run: would have cleaned" if dry_run else "cleaned"))
    )


def state_show(only: str = "", *, project: str = ".", env: str = UNSET, state_url: str = UNSET) -> int:
    """Show the watermarks and sync tokens.

    KEY is CONNECTION.ENTITY. With it, also shows the value that each run arrived at, and the edits made by hand.

    Examples:
      pz state show
      pz state show raw.orders
    """
    from pz_shell.api import state

    result = state.show(workspace_at(project, env, state_url), only or None)
    if isinstance(result, Failure):
        return 1 if refuse(result.failure()) and result.failure()[0].code is Code.BAD_STATE else 2
    watermarks, tokens, history, edits = result.unwrap()
    lines = [
        f"{key} — cursor {w.cursor} ({w.type})\n  current  {_value(w)}  run {w.run_id}" for key, w in watermarks.items()
    ]
    lines += (f"{key} — sync token\n  current  {len(t.token)} characters  run {t.run_id}" for key, t in tokens.items())
    lines = lines or ["no watermark state"]
    if history:
        lines += (
            "history",
            table([(f"  {_time(r.started_at)}", _value(r.watermark), f"run {r.run_id}", r.status) for r in history]),
        )
    if edits:
        rows = [
            (
                f"  {_time(e['ts'])}",
                e["action"],
                f"{_logged(e.get('from'))} -> {_logged(e.get('to'))}",
                e.get("reason", ""),
            )
            for e in edits
        ]
        lines += ("edits", table(rows))
    say("\n".join(lines))
    return 0


def _confirm(
    proposed: "Result[Edit, Problems]", project: str, env: str, state_url: str, reason: str, dry_run: bool, yes: bool
) -> int:
    from pz_shell.api import state

    def ask(edit: "Edit") -> int:
        say(f"{edit.key}: {_value(edit.old)} -> {_value(edit.new)}\n{edit.effect}")
        if not (dry_run or yes or (sys.stdin and sys.stdin.isatty())):
            return usage("there is no terminal to ask on", "add --yes", Code.STATE_ARGUMENTS)
        if not (dry_run or yes):
            say("apply? [y/N]")
        if dry_run or not (yes or sys.stdin.readline().strip().lower() in ("y", "yes")):
            say("nothing was changed")
            return 0
        return finish(state.apply(workspace_at(project, env, state_url), edit, reason or None), lambda _: say("done"))

    return finish(proposed, ask)


def state_set(
    key: str,
    *,
    project: str = ".",
    env: str = UNSET,
    state_url: str = UNSET,
    value: str = "",
    cursor: str = "",
    type: str = "",
    reason: str = "",
    dry_run: bool = False,
    yes: bool = False,
) -> int:
    """Set a watermark, forward or back.

    Examples:
      pz state set raw.orders --value 2026-08-30T11:04:00Z --reason "reload after the outage"
      pz state set raw.events --value 0 --cursor id --type bigint --yes
    """
    from pz_shell.api import state

    if not value:
        return usage("--value is missing", "give the new watermark", Code.STATE_ARGUMENTS)
    return _confirm(
        state.propose_set(workspace_at(project, env, state_url), key, value, cursor or None, type or None),
        project,
        env,
        state_url,
        reason,
        dry_run,
        yes,
    )


def state_rollback(
    key: str,
    *,
    project: str = ".",
    env: str = UNSET,
    state_url: str = UNSET,
    to_run: str = "",
    reason: str = "",
    dry_run: bool = False,
    yes: bool = False,
) -> int:
    """Put a watermark back to where an earlier run left it.

    Examples:
      pz state rollback raw.orders --to-run 20260830T110400000Z-1a2b
    """
    from pz_shell.api import state

    if not to_run:
        return usage("--to-run is missing", f"pick a run from `pz state show {key}`", Code.STATE_ARGUMENTS)
    return _confirm(
        state.propose_rollback(workspace_at(project, env, state_url), key, to_run),
        project,
        env,
        state_url,
        reason,
        dry_run,
        yes,
    )


def state_clear(
    key: str,
    *,
    project: str = ".",
    env: str = UNSET,
    state_url: str = UNSET,
    reason: str = "",
    dry_run: bool = False,
    yes: bool = False,
) -> int:
    """Remove a watermark, so that the next run reads everything.

    Examples:
      pz state clear raw.orders --dry-run
    """
    from pz_shell.api import state

    return _confirm(
        state.propose_clear(workspace_at(project, env, state_url), key), project, env, state_url, reason, dry_run, yes
    )


def schema_accept(*keys: str, project: str = ".", env: str = UNSET, state_url: str = UNSET) -> int:
    """Make the columns that sources showed last their drift baseline.

    With no KEY, accepts every source that differs. It opens no connection.

    Examples:
      pz schema accept
      pz schema accept raw.orders
    """
    from pz_shell.api import state

    def show(accepted: "dict[str, tuple[Drift, ...]]") -> None:
        lines = [f"{key}: {change}" for key, changes in accepted.items() for change in changes]
        say("\n".join([*lines, f"accepted {len(lines)} schema change(s)" if lines else "nothing to accept"]))

    return finish(state.accept_schemas(workspace_at(project, env, state_url), keys), show)
