"""`compile` and `ls`, and the first steps of every verb that reads a project."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_connectors.registry import Registry
from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Manifest, Node
from pz_pure.compile.project import compile_project
from pz_pure.compile.render import Trees
from pz_pure.document import Value
from pz_pure.plan.selection import Selection, refs_in, select
from pz_pure.problems import Problem, Problems
from pz_pure.project.environments import name_problem
from pz_pure.project.load import load, settings_with_packages
from pz_pure.project.model import Project
from pz_pure.project.settings import BACKENDS
from pz_pure.spec import Specs
from pz_shell.store.home import Home
from pz_shell.store.project_files import read_project
from pz_shell.store.target import write_manifest
from pz_shell.store.variables import read_variables

EVERYTHING = Selection()


@dataclass(frozen=True)
class Workspace:
    """A project's directory, and what it is read with."""

    path: Path = Path()
    vars: Mapping[str, Value] = field(default_factory=dict)
    environ: Mapping[str, str] = field(default_factory=os.environ.copy, repr=False)
    registry: Registry = field(default_factory=Registry, repr=False)
    state_url: str | None = None
    env: str = ""
    backend: str | None = None
    """Overrides `engine.backend`."""

    @property
    def directory(self) -> Path:
        return self.path.resolve()

    @property
    def home(self) -> Home:
        return Home(self.directory, self.env)


def open_project(
    path: str | os.PathLike[str] = ".",
    *,
    env: str | None = None,
    vars: Mapping[str, Value] | None = None,
    environ: Mapping[str, str] | None = None,
    state_url: str | None = None,
    backend: str | None = None,
) -> Result[Workspace, Problems]:
    """`environ`, by default the process's, wins over the variables in `.env`, or in `.env.<env>`."""
    if env is not None and (problem := name_problem(env)):
        return Failure((problem,))
    folder, given = Path(path).absolute(), os.environ if environ is None else environ
    return read_variables(folder, env or "").map(
        lambda own: Workspace(
            folder, dict(vars or {}), {**own, **given}, state_url=state_url, env=env or "", backend=backend
        )
    )


class Compiled(NamedTuple):
    manifest: Manifest
    nodes: tuple[Node, ...]
    """The selected ones, in topological order."""


def available_specs(workspace: Workspace, files: Mapping[str, str]) -> tuple[Specs, Problems]:
    """The project's restored connectors, then those beside pz; and what keeps a package from being used."""
    if (settings := settings_with_packages(files)) is None:
        return workspace.registry, ()
    from pz_shell.packages.restored import with_restored

    return with_restored(workspace.registry, workspace.directory, settings)


def load_project(workspace: Workspace) -> Result[Project, Problems]:
    def loaded(files: Mapping[str, str]) -> Result[Project, Problems]:
        specs, unrestored = available_specs(workspace, files)
        return load(files, specs, workspace.vars, workspace.environ, unrestored)

    def overridden(project: Project) -> Project:
        return replace(project, engine=replace(project.engine, backend=workspace.backend or project.engine.backend))

    if workspace.backend not in (None, *BACKENDS):
        message = f"{workspace.backend!r} is not a backend"
        return Failure((Problem(Code.BAD_SPARK, message, None, f"choose {' or '.join(BACKENDS)}"),))
    return read_project(workspace.directory).bind(loaded).map(overridden)


def manifest_of(workspace: Workspace, trees: Trees | None = None) -> Result[Manifest, Problems]:
    return load_project(workspace).bind(
        lambda project: compile_project(project, workspace.environ, RunConstants(), trees)
    )


def settled(workspace: Workspace, manifest: Manifest, selection: Selection) -> Result[Selection, Problems]:
    """A retry's selection is settled already, so that it keeps its nodes after a commit."""
    if selection.changed or not refs_in(selection):
        return Success(selection)
    from pz_shell.api.bases import with_changes

    return with_changes(workspace, manifest, selection)


def ls(workspace: Workspace, selection: Selection = EVERYTHING) -> Result[Compiled, Problems]:
    return Result.do(
        Compiled(manifest, tuple(node for name, node in manifest.nodes.items() if name in names))
        for manifest in manifest_of(workspace)
        for chosen in settled(workspace, manifest, selection)
        for names in select(manifest, chosen)
    )


def compile(workspace: Workspace, selection: Selection = EVERYTHING) -> Result[Compiled, Problems]:
    """Writes the whole project's manifest and SQL, whatever is selected."""

    def written(compiled: Compiled) -> Compiled:
        write_manifest(workspace.directory, compiled.manifest)
        return compiled

    return ls(workspace, selection).map(written)
