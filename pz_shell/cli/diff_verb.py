"""`pz diff`."""

from typing import TYPE_CHECKING

from pz_shell.cli.common import UNSET, finish, usage, workspace_of
from pz_shell.report.output import complain, say

if TYPE_CHECKING:
    from pz_pure.review.diff.report import Report


def diff(
    *,
    project: str = ".",
    env: str = UNSET,
    vars: str = "{}",
    base: str = "HEAD",
    format: str = "text",
    exit_code: bool = False,
    data: bool = False,
    run: str = UNSET,
    state_url: str = UNSET,
) -> int:
    """Show what a change does to the graph and to the data, hazards first.

    Compares the working tree with a git ref or a saved manifest. Without --data it needs no credentials.

    Examples:
      pz diff
      pz diff --base origin/main --format markdown
      pz diff --data --run 20260830T110400123Z-1a2b
    """
    from pz_pure.review.diff import as_json, as_markdown, as_text
    from pz_shell.api import diffing

    formats = {"text": as_text.diff_text, "markdown": as_markdown.diff_markdown, "json": as_json.diff_json}
    if format not in formats:
        return usage("--format must be text, markdown or json", "see `pz diff --help`")
    if run != UNSET and not (data and run):
        return usage("--run takes a run's id, and needs --data", "see `pz diff --help`")

    def show(report: "Report") -> int:
        if report.only_ids:
            complain("note: that manifest has only ids, so nothing else is compared; save it again with `pz compile`")
        if report.no_project:
            complain(f"note: {base} has no project in this folder; if it has moved, give a saved manifest as --base")
        say(formats[format](report).removesuffix("\n"))
        return int(exit_code and not report.is_empty)

    run_id = None if run == UNSET else run
    return finish(
        workspace_of(project, env, vars, state_url).bind(lambda w: diffing.diff(w, base, data=data, run_id=run_id)),
        show,
    )
