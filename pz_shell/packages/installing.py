"""Installs one package into a folder, and pins what went in."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from pz_connectors.abi import ConnectorError
from pz_pure.codes import Code
from pz_pure.project.packages import Package
from pz_pure.restore import pinning
from pz_pure.restore.lock import FILE, Pin, entry_digest
from pz_pure.restore.messages import raised_at
from pz_pure.restore.pinning import Mode
from pz_shell.hosting.connector import Described
from pz_shell.hosting.host import Host
from pz_shell.packages.contents import content_hash, copied, located
from pz_shell.packages.environments import record_connectors
from pz_shell.packages.tools import Tools


@contextmanager
def tools_for(package: Package, environ: Mapping[str, str]) -> Iterator[Tools]:
    with tempfile.TemporaryDirectory(prefix="pz-", ignore_cleanup_errors=True) as scratch:
        yield Tools(package, Path(scratch), environ)


def install(tools: Tools, package: Package, old: Pin | None, mode: Mode, project: Path, target: Path) -> Pin:
    """A failure is a Refusal."""
    held = None if mode == "resolve" else old
    source = commit = content = None
    if package.source == "git":
        source, commit = tools.checkout(project, held.commit if held else None)
    elif package.source == "path":
        source = copied(located(package, project, Code.RESTORE_FAILED), project, tools.scratch / "copy")
        content = content_hash(source, project)
        if held and content != held.content:
            raise tools.refusal(f"has files whose hash differs from the one in {FILE}", pinning.update_hint(package))
    built = tools.named(tools.build(source)) if source else None
    wanted = pinning.requirements(package, old, mode, tools.stand_in, built)
    report = tools.install(wanted, pinning.constraints(old, mode), target, mode == "pinned")
    releases = pinning.releases_in(report, package)
    pin = pinning.repinned(
        package, Pin(entry_digest(package), releases.pop(package.name), releases, commit, content), old, mode
    )
    record_connectors(target, _described(tools, package, target))
    return pin


def _described(tools: Tools, package: Package, environment: Path) -> list[Described]:
    with closing(Host(package.name, environment)) as host:
        try:
            found = [Described(*each) for each in host.call("describe", package.name)]
        except ConnectorError as error:
            raise tools.refusal(f"cannot be loaded: {error}", "correct the package, or tell its author") from None
        except Exception as error:
            hint = "check that it declares its dependencies, and that it is written for this version of pz"
            where = raised_at("".join(getattr(error, "__notes__", ())), str(environment))
            raise tools.refusal(f"cannot be loaded: {type(error).__name__}: {error}{where}", hint) from None
    if not found:
        raise tools.refusal("has no `pz.connectors` entry point", "check that it is a connector for pz")
    return found
