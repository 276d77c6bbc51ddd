"""The verbs that set up an editor or a shell."""

from pz_pure.codes import Code
from pz_pure.problems import listed, suggest
from pz_shell.cli.common import UNSET, finish, usage, workspace_at
from pz_shell.report.output import say


def editor_setup(*, project: str = ".", env: str = UNSET) -> int:
    """Write the JSON Schemas that let an editor complete and check the YAML files.

    They go in .schemas, and each YAML file gets a comment that points there. `pz init` does this too. Run it again
    after adding a sidecar, restoring a connector or upgrading pz.

    Examples:
      pz editor setup
    """
    from pz_shell.api import editors

    return finish(
        editors.setup(workspace_at(project, env)),
        lambda changed: say(f"wrote {listed(changed)}" if changed else "the schemas and their links are up to date"),
    )


def completion(shell: str) -> int:
    """Print the script that completes pz's commands in a shell.

    Examples:
      pz completion fish | source
      eval "$(pz completion bash)"
      eval "$(pz completion zsh)"
    """
    from pz_shell.cli.completion import SCRIPTS

    if shell not in SCRIPTS:
        return usage(f"there is no completion for {shell!r}", suggest(shell, SCRIPTS), Code.UNKNOWN_SHELL)
    say(SCRIPTS[shell])
    return 0
