"""The verbs for AI agents."""

from pathlib import Path

from pz_pure.codes import Code
from pz_shell.cli.common import UNSET, finish, refuse, usage, workspace_at
from pz_shell.report.output import say


def mcp(*, project: str = ".", allow_run: bool = False) -> int:
    """Serve the project to an AI agent, over MCP on stdin and stdout.

    The tools inspect and edit the project. Without --allow-run none moves data or shows a row.

    Examples:
      pz mcp
      pz mcp --project shop --allow-run
    """
    from importlib.util import find_spec

    if not find_spec("mcp_types"):
        return usage("`pz mcp` needs version 2 of the MCP SDK", "pip install 'pz[mcp]'", Code.EXTRA_MISSING)
    from pz_shell.cli.signals import StopRequest
    from pz_shell.mcp.server import serve

    stop = StopRequest()
    stop.listen()
    return serve(lambda: workspace_at(project), allow_run, stop.made)


def mcp_init(
    *clients: str, project: str = ".", all: bool = False, allow_run: bool = False, skill_locations: str = UNSET
) -> int:
    """Add pz to an AI agent's servers, and install the pz-pipelines skill.

    CLIENT is vscode, claude-code, copilot-cli or opencode. Only the `pz` entry of its file changes.

    Examples:
      pz mcp init claude-code
      pz mcp init --all --allow-run --skill-locations none
    """
    from pz_shell.api import mcp_setup

    def show(done: mcp_setup.SetUp) -> int:
        for name, written in done.files.items():
            say(f"{'wrote' if written else 'unchanged'} {name}")
        return refuse(done.problems) if done.problems else 0

    if not Path(project).is_dir():
        return usage(f"{project} is not a directory", "correct --project", Code.BAD_CLIENT_SETUP)
    locations = None if skill_locations == UNSET else skill_locations
    return finish(
        mcp_setup.mcp_init(Path(project), clients, every=all, allow_run=allow_run, skill_locations=locations), show
    )
