"""The verbs for AI agents."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from returns.result import Result

from pz_pure.codes import Code
from pz_pure.problems import Problems
from pz_shell.cli.common import UNSET, finish, refuse, usage
from pz_shell.report.output import say

if TYPE_CHECKING:
    from pz_shell.api.compiling import Workspace


def mcp(*, project: str = ".", env: str = UNSET, allow_run: bool = False) -> int:
    """Serve the project to an AI agent, over MCP on stdin and stdout.

    The tools inspect and edit the project. Without --allow-run none moves data or shows a row.

    Examples:
      pz mcp
      pz mcp --project shop --env test --allow-run
    """
    from importlib.util import find_spec

    if not find_spec("mcp_types"):
        return usage("`pz mcp` needs version 2 of the MCP SDK", "pip install 'pz[mcp]'", Code.EXTRA_MISSING)
    from pz_pure.project.environments import for_libraries
    from pz_shell.api.compiling import open_project
    from pz_shell.cli.signals import StopRequest
    from pz_shell.mcp.server import serve

    stop, real = StopRequest(), os.environ.copy()

    def for_drivers(workspace: "Workspace") -> "Workspace":
        """What an earlier `.env` gave them goes again."""
        wanted, present = for_libraries(workspace.environ), for_libraries(os.environ.copy())
        for name in present.keys() - wanted.keys():
            os.environ.pop(name, None)
        os.environ.update(wanted.items() - present.items())
        return workspace

    def opened() -> "Result[Workspace, Problems]":
        return open_project(project, env=None if env == UNSET else env, environ=real).map(for_drivers)

    stop.listen()
    return finish(opened(), lambda _: serve(opened, allow_run, stop.made))


def mcp_init(
    *clients: str,
    project: str = ".",
    env: str = UNSET,
    all: bool = False,
    allow_run: bool = False,
    skill_locations: str = UNSET,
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
    name, locations = (None if each == UNSET else each for each in (env, skill_locations))
    return finish(
        mcp_setup.mcp_init(Path(project), clients, every=all, allow_run=allow_run, env=name, skill_locations=locations),
        show,
    )
