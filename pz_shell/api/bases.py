"""The version that a project is compared with: a git ref, or a saved manifest."""

from collections import ChainMap
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from returns.result import Failure, Result, Success

from pz_pure.artifacts.outline import Outline, Settings, outline_of, parse_manifest
from pz_pure.artifacts.plan_json import parse_steps
from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.project import compile_project
from pz_pure.compile.render import Trees
from pz_pure.plan.selection import Selection, refs_in
from pz_pure.problems import Place, Problem, Problems
from pz_pure.project import settings
from pz_pure.project.load import load
from pz_pure.review.diff.changes import classify
from pz_pure.review.diff.state_home import state_home
from pz_shell.api.compiling import Workspace
from pz_shell.store.git import read_project_at


class Base(NamedTuple):
    outline: Outline
    manifest: Manifest | None
    """None for a saved manifest, and at a ref that has no project."""
    steps: dict[str, Settings] | None = None
    """For a saved manifest, what the plan.json beside it says."""
    state: Settings | None = None


def base_of(
    workspace: Workspace, head: Manifest, ref: str, trees: Trees | None = None, run: RunConstants | None = None
) -> Result[Base, Problems]:
    """A manifest's path starts at the current directory. A ref is compiled with the head's restored connectors."""
    if ref.endswith(".json"):
        return _saved(Path(ref))

    def compiled(files: dict[str, str]) -> Result[Base, Problems]:
        if settings.FILE not in files:
            return Success(Base({}, None))
        specs = ChainMap(
            {each.spec.name: each.spec for each in head.connections.values()}, cast("Any", workspace.registry)
        )
        return Result.do(
            Base(outline_of(manifest), manifest, state=state_home(files[settings.FILE], workspace.environ))
            for project in load(files, specs, workspace.vars, workspace.environ)
            for manifest in compile_project(project, workspace.environ, run or RunConstants(), trees)
        )

    def at_ref(problems: Problems) -> Problems:
        return tuple(replace(p, at=Place(f"{ref}:{p.at.file}", p.at.line)) if p.at else p for p in problems)

    return read_project_at(workspace.directory, ref).bind(compiled).alt(at_ref)


def _saved(file: Path) -> Result[Base, Problems]:
    try:
        outline, cause = parse_manifest(file.read_text("utf-8-sig", "replace")), "this is not a pz manifest"
    except OSError as error:
        outline, cause = None, f"cannot read this: {error.strerror}"
    if outline is None:
        hint = "give a copy of the .pz/target/manifest.json that `pz compile` writes"
        return Failure((Problem(Code.NO_BASE, cause, Place(str(file)), hint),))
    with suppress(OSError):
        steps = parse_steps(file.with_name("plan.json").read_text("utf-8-sig", "replace"), outline)
        return Success(Base(outline, None, steps))
    return Success(Base(outline, None, {}))


def with_changes(workspace: Workspace, manifest: Manifest, selection: Selection) -> Result[Selection, Problems]:
    """The selection, knowing which nodes each `changed:REF` in it stands for."""
    head, changed = outline_of(manifest), []
    for ref in refs_in(selection):
        if isinstance(base := base_of(workspace, manifest, ref), Failure):
            return Failure(base.failure())
        changed.append((ref, tuple(name for name in classify(base.unwrap().outline, head) if name in head)))
    return Success(selection._replace(changed=tuple(changed)))
