"""`pz rejects`."""

from json import dumps
from typing import TYPE_CHECKING

from pz_pure.codes import Code
from pz_shell.cli.common import UNSET, finish, usage, whole_number, workspace_at
from pz_shell.report.output import complain, say, table

if TYPE_CHECKING:
    from pz_shell.api.rejects import Listed, Shown


def rejects(
    name: str = UNSET, *, project: str = ".", env: str = UNSET, run: str = UNSET, limit: str = UNSET, json: bool = False
) -> int:
    """List the rows that runs have quarantined, or show those of one node.

    The newest run comes first. Redacted columns and secrets are hidden.

    Examples:
      pz rejects
      pz rejects raw.orders --run latest
      pz rejects stg_orders --limit 1000 --json
    """
    from pz_shell.api.rejects import DEFAULT_ROWS, list_rejects, show_rejects

    if (most := whole_number(limit, 1)) is None and limit != UNSET:
        return usage("--limit must be a whole number of at least 1", "correct it, or leave it out", Code.BAD_LIMIT)
    workspace, run_id = workspace_at(project, env), None if run == UNSET else run
    if name == UNSET:
        return finish(list_rejects(workspace, run_id, most), lambda found: _list(found, json))
    return finish(show_rejects(workspace, name, run_id, most or DEFAULT_ROWS), lambda found: _show(found, json))


def _as_json(fields: dict[str, object]) -> str:
    return dumps({"runId": fields.pop("run_id"), **fields}, separators=(",", ":"))


def _list(found: "list[Listed]", json: bool) -> None:
    if json:
        for each in found:
            say(_as_json(each._asdict()))
    else:
        rows = [(each.run_id, each.node, str(each.rows), each.reason) for each in found]
        say(table([("run", "node", "rows", "commonest reason"), *rows]) if rows else "no rejects found")


def _show(found: "Shown", json: bool) -> None:
    from pz_pure.samples.cells import escaped

    for row in found.rows:
        say(_as_json(row._asdict()) if json else f"{row.run_id}  {escaped(row.summary)}\n  {escaped(row.record)}")
    if not json:
        say(f"{len(found.rows)} of {found.total} rows")
    elif found.total > len(found.rows):
        complain(f"note: these are {len(found.rows)} of {found.total} rows; raise --limit for more")
