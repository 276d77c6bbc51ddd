"""The verbs that show rows."""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from returns.result import Failure

from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems, listed
from pz_shell.cli.common import UNSET, refuse, whole_number, workspace_at, workspace_of
from pz_shell.report.output import complain, say, table

if TYPE_CHECKING:
    from pz_shell.api.looking import Preview

_WHICH_RUN = "`--run latest` reads the newest run"


def preview(
    node: str,
    *,
    project: str = ".",
    env: str = UNSET,
    run: str = UNSET,
    run_dir: str = UNSET,
    fresh: bool = False,
    limit: str = UNSET,
    slice: str = UNSET,
    vars: str = UNSET,
    json: bool = False,
) -> int:
    """Show the first rows of a source or a pipeline.

    They come from a run that has ended, or with --fresh from today's SQL. Nothing is written, and no state moves.

    Examples:
      pz preview stg_orders --run latest
      pz preview order_totals --fresh --vars '{"min_amount": 50}'
      pz preview raw.orders --fresh --limit 5 --json
    """
    from pz_pure.run.results import NodeError
    from pz_pure.samples.cells import DEFAULT_ROWS
    from pz_pure.samples.choosing import DEFAULT_SLICE

    code, most, rows = Code.PREVIEW_ARGUMENTS, _number(limit, DEFAULT_ROWS), _number(slice, DEFAULT_SLICE)
    if (run != UNSET) + (run_dir != UNSET) + fresh != 1 or "" in (run, run_dir):
        return _refuse((Problem(code, "give one of --run ID, --run-dir PATH and --fresh", None, _WHICH_RUN),), json)
    if not fresh and (slice, vars) != (UNSET, UNSET):
        return _refuse((Problem(code, "--slice and --vars need --fresh", None, "leave them out"),), json)
    if fresh:
        from pz_shell.api.previewing import preview_fresh

        result = workspace_of(project, env, "{}" if vars == UNSET else vars).bind(
            lambda workspace: preview_fresh(workspace, node, most, rows)
        )
    else:
        from pz_shell.api import looking

        result = looking.preview(workspace_at(project, env), node, _which(run, run_dir), most)
    if isinstance(result, Failure):
        return _refuse(result.failure(), json)
    if isinstance(shown := result.unwrap(), NodeError):
        _refuse((Problem(shown.code, shown.message, None, shown.hint or "remove the cause"),), json)
        return 1
    for note in shown.notes:
        complain(f"warning: {note}")
    say(_preview_json(shown, most, run != UNSET) if json else _preview_text(shown, rows))
    return 0


def staging_query(
    *,
    project: str = ".",
    env: str = UNSET,
    run: str = UNSET,
    run_dir: str = UNSET,
    sql: str = "",
    limit: str = UNSET,
    json: bool = False,
) -> int:
    """Run one SELECT on the staging of a run that has ended.

    It can neither write, nor open other files. A redacted column reads as masked text.

    Examples:
      pz staging query --run latest --sql 'select status, count(*) from staging.stg_orders group by all'
      pz staging query --run latest --sql 'show tables from staging'
    """
    from pz_pure.samples.cells import DEFAULT_ROWS, REDACTED, document, grid
    from pz_shell.api import looking

    code, most = Code.QUERY_ARGUMENTS, _number(limit, DEFAULT_ROWS)
    if (run == UNSET) == (run_dir == UNSET) or "" in (run, run_dir):
        return _refuse((Problem(code, "give one of --run ID and --run-dir PATH", None, _WHICH_RUN),), json)
    if not sql.strip():
        return _refuse((Problem(code, "there is no query", None, "add --sql 'select * from staging.NAME'"),), json)
    result = looking.staging_query(workspace_at(project, env), sql, _which(run, run_dir), most)
    if isinstance(result, Failure):
        return _refuse(result.failure(), json)
    run_id, sample, masked = result.unwrap()
    if masked:
        complain(f"note: {listed(masked)} read as {REDACTED} or NULL, in filters and joins too")
    if json:
        columns = [{"name": column.name, "type": str(column.type)} for column in sample.columns]
        before = {"runId": None if run == UNSET else run_id, "columns": columns}
        say(document(before, sample, {"limit": most, "truncated": sample.truncated}))
    else:
        say(f"{table(grid(sample))}\n{len(sample.rows)} rows{' (there are more)' * sample.truncated}")
    return 0


def _number(text: str, default: int) -> int:
    """Text that is no number becomes one that is out of range."""
    return default if text == UNSET else whole_number(text, 1) or 0


def _which(run: str, run_dir: str) -> str | Path:
    return Path(run_dir) if run == UNSET else run


def _refuse(problems: Problems, json: bool) -> int:
    if json:
        first = next(problem for problem in problems if not problem.code.is_warning)
        say(dumps({"error": {"code": first.code, "message": first.message}}, separators=(",", ":")))
    return refuse(problems)


def _preview_json(shown: "Preview", limit: int, by_id: bool) -> str:
    from pz_pure.samples.cells import document

    before = {
        "node": shown.node,
        "mode": "run" if shown.run_id else "fresh",
        "runId": shown.run_id if by_id else None,
        "columns": [{**column._asdict(), "type": str(column.type)} for column in shown.sample.columns],
    }
    return document(before, shown.sample, {"totalRows": shown.total_rows, "limit": limit, "sliced": shown.sliced})


def _preview_text(shown: "Preview", slice_rows: int) -> str:
    from pz_pure.samples.cells import grid

    count = len(shown.sample.rows)
    more = " (there are more)" * shown.sample.truncated
    sliced = f", from the first {slice_rows} of each source" * shown.sliced
    footer = f"{count} of {shown.total_rows} rows" if shown.run_id else f"{count} rows{more}{sliced}"
    return f"{table(grid(shown.sample))}\n{footer}"
