"""`restore`. Writing the lock file is the one step that switches a project over, so a restore can stop anywhere."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_connectors.durable import replace_text
from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems, Refusal, in_order, suggest
from pz_pure.project.load import declared_packages
from pz_pure.project.packages import Package, normal_name
from pz_pure.restore.hosting import clashes
from pz_pure.restore.lock import FILE, Lock, Pin, lock_json
from pz_pure.restore.pinning import Mode, mode_of
from pz_shell.api.compiling import Workspace
from pz_shell.packages.environments import PACKAGES, connectors_in, environment_of, lock_of
from pz_shell.packages.installing import install, tools_for
from pz_shell.packages.restored import specs_of
from pz_shell.store.home import homes
from pz_shell.store.locks import live_runs, locked
from pz_shell.store.project_files import read_project


class Restored(NamedTuple):
    name: str
    pin: Pin
    connectors: tuple[str, ...]
    installed: bool
    """False if it was there already."""


def restore(
    workspace: Workspace, *, update: bool = False, only: Sequence[str] = (), add_platform: bool = False
) -> Result[list[Restored], Problems]:
    """`update` chooses versions and commits afresh, for the packages in `only` or else for all."""

    def restored(packages: tuple[Package, ...]) -> Result[list[Restored], Problems]:
        project, names = workspace.directory, [package.name for package in packages]
        if unknown := [name for name in only if normal_name(name) not in names]:
            message, hint = f"project.yml lists no package '{unknown[0]}'", suggest(unknown[0], names)
            return Failure((Problem(Code.USAGE, message, None, hint),))
        if not packages and not lock_of(project).value_or(None):  # Any lock file there is may be PipelineZ's.
            return Success([])
        updated = {*map(normal_name, only or names)} if update else set()
        with locked(project / PACKAGES / ".lock"):
            lock = lock_of(project)
            if isinstance(lock, Failure) and not updated.issuperset(names):
                return Failure((lock.failure(),))
            pins = lock.value_or({})
            modes = {each: mode_of(each, pins.get(each.name), each.name in updated, add_platform) for each in packages}
            return _restore_all(workspace, modes, pins)

    return read_project(workspace.directory).bind(declared_packages).bind(restored)


def _restore_all(workspace: Workspace, modes: dict[Package, Mode], old: Lock) -> Result[list[Restored], Problems]:
    project, done, found = workspace.directory, dict[Package, Restored](), list[Problem]()
    for package, mode in modes.items():
        try:
            done[package] = _restore(workspace, package, old.get(package.name), mode)
        except Refusal as refusal:
            found.append(refusal.problem)
    found += clashes({package: each.connectors for package, each in done.items()}, workspace.registry.built_in)
    if found:
        return Failure(in_order(found))
    lock = {each.name: each.pin for each in done.values()}
    if lock != old:
        replace_text(project / FILE, lock_json(lock), durable=True)
    _prune(project, lock)
    return Success(list(done.values()))


def _restore(workspace: Workspace, package: Package, old: Pin | None, mode: Mode) -> Restored:
    project = workspace.directory
    if old and mode == "pinned":
        with suppress(Refusal):
            return Restored(package.name, old, tuple(spec.name for spec in specs_of(package, old, project)), False)
    partial, replaced = project / PACKAGES / f".new-{token_hex(4)}", project / PACKAGES / f".old-{token_hex(4)}"
    try:
        with tools_for(package, workspace.environ) as tools:
            pin = install(tools, package, old, mode, project, partial)
        environment = environment_of(project, package.name, pin)
        with suppress(FileNotFoundError):
            environment.rename(replaced)
        partial.rename(environment)
    finally:
        for folder in (partial, replaced):
            shutil.rmtree(folder, ignore_errors=True)
    return Restored(package.name, pin, tuple(each.spec.name for each in connectors_in(environment)), True)


def _prune(project: Path, lock: Lock) -> None:
    """A live run may still start processes in the environments that it began with."""
    needed = {environment_of(project, name, pin) for name, pin in lock.items()}
    with ExitStack() as stack:
        live = [run for home in homes(project) for run in stack.enter_context(live_runs(home.folder))]
        unused = [] if live else [path for path in (project / PACKAGES).iterdir() if path.is_dir()]
    for path in set(unused) - needed:
        shutil.rmtree(path.rename(path.with_name(f".old-{token_hex(4)}")), ignore_errors=True)
