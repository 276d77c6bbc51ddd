"""The verbs for connectors and their packages."""

from pathlib import Path

from pz_shell.cli.common import UNSET, finish, usage, warn, workspace_at, workspace_of
from pz_shell.report.output import say


def restore(
    *packages: str, project: str = ".", env: str = UNSET, update: bool = False, add_platform: bool = False
) -> int:
    """Install the connector packages that project.yml lists.

    Each gets its own environment under .pz/packages, and is pinned with hashes in pz.lock.json. A package that is
    already pinned is installed exactly so.

    Examples:
      pz restore
      pz restore --update pz-feather
    """
    from pz_shell.api import restoring

    def show(restored: list[restoring.Restored]) -> None:
        for name, pin, offered, installed in restored:
            at = f" at {pin.commit[:12]}" if pin.commit else ""
            say(f"{'installed' if installed else 'kept'} {name} {pin.own.version}{at}: {', '.join(offered)}")
        say(f"{len(restored)} package(s) pinned in pz.lock.json" if restored else "no packages to restore")

    if packages and not update:
        return usage("only --update takes the names of packages", "add it, or leave them out")
    if update and add_platform:
        return usage("--update moves versions, and --add-platform keeps them", "use one at a time")
    return finish(
        restoring.restore(workspace_at(project, env), update=update, only=packages, add_platform=add_platform), show
    )


def connectors(*, project: str = ".", env: str = UNSET, vars: str = "{}") -> int:
    """List the installed and restored connectors, and what they can do.

    Examples:
      pz connectors
    """
    from pz_pure.problems import Problems
    from pz_shell.api import connectors as api
    from pz_shell.cli.tables import connectors_text

    def show(found: tuple[list[api.Installed], Problems]) -> int:
        say(connectors_text(found[0]))
        warn(found[1])
        return 2 if found[1] else 0

    return finish(workspace_of(project, env, vars).map(api.available), show)


def connector_test(target: str, *, config: str = UNSET, project: str = ".", env: str = UNSET) -> int:
    """Run the conformance suite on a connector.

    TARGET is a name that `pz connectors` lists, or a package's folder, wheel or sdist. The suite writes entities whose
    names start with pz_test_, and leaves them behind. It exits 1 if a vector fails.

    Examples:
      pz connector test ./pz-feather
      pz connector test postgres --config scratch.yml
    """
    from pz_shell.api.connector_testing import Verdict, test_connector

    def tell(verdict: Verdict) -> None:
        say(f"{verdict.status} {verdict.vector}" + (f": {verdict.detail}" if verdict.detail else ""))

    def show(verdicts: list[Verdict]) -> int:
        passed, failed, skipped = map([str(verdict.status) for verdict in verdicts].count, ("PASS", "FAIL", "SKIP"))
        say(f"{passed} passed, {failed} failed, {skipped} skipped")
        return int(failed > 0)

    return finish(
        test_connector(workspace_at(project, env), target, None if config == UNSET else Path(config), tell), show
    )
