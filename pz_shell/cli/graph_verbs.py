"""The verbs that show how a project hangs together."""

from pathlib import Path
from typing import TYPE_CHECKING

from pz_pure.problems import suggest
from pz_shell.cli.common import UNSET, finish, usage, warn, workspace_of
from pz_shell.report.output import say

if TYPE_CHECKING:
    from pz_shell.api.lineage import Traced

_FORMATS = ("text", "json", "mermaid")


def lineage(
    around: str = UNSET,
    *,
    project: str = ".",
    env: str = UNSET,
    vars: str = "{}",
    column: str = UNSET,
    format: str = "text",
) -> int:
    """Trace nodes and columns from source to sink, and back.

    Shows all that is above and below NODE, or the whole project. What pz cannot resolve is shown as unknown. It needs
    no credentials.

    Examples:
      pz lineage orders_enriched
      pz lineage raw.orders --column amount
      pz lineage --format mermaid
    """
    if format not in _FORMATS:
        return usage(f"'{format}' is not a format", suggest(format, _FORMATS))
    from pz_pure.review.lineage import formats
    from pz_shell.api import lineage as api

    def show(traced: "Traced") -> None:
        warn(traced.warnings)
        if format == "mermaid":
            say(formats.as_mermaid(traced.tables, columns=column != UNSET))
        else:
            say(formats.as_json(traced.tables) if format == "json" else formats.as_text(traced.tables))

    asked = (None if each == UNSET else each for each in (around, column))
    return finish(workspace_of(project, env, vars).bind(lambda workspace: api.lineage(workspace, *asked)), show)


def docs(*, project: str = ".", env: str = UNSET, vars: str = "{}", output: str = UNSET, no_run: bool = False) -> int:
    """Write the project's graph as one HTML page that works offline.

    The page has each node's SQL, columns, lineage and checks, and the latest run. It needs no credentials.

    Examples:
      pz docs
      pz docs --output site/index.html --no-run
    """
    from pz_shell.api import docs as api

    def show(page: api.Page) -> None:
        warn(page.warnings)
        shown = page.file.relative_to(Path.cwd()) if page.file.is_relative_to(Path.cwd()) else page.file
        say(f"wrote {shown} ({f'with run {page.run_id}' if page.run_id else 'with no run'})")

    file = None if output == UNSET else Path(output)
    return finish(workspace_of(project, env, vars).bind(lambda workspace: api.docs(workspace, file, not no_run)), show)
