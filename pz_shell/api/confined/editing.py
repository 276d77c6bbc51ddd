"""The verbs that write a project's files. A failure means that nothing was written."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from returns.result import Failure, Result, Success

from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.mcp import clients, connection_edits, paths, pipeline_edits
from pz_pure.mcp.connection_edits import Change, Edited
from pz_pure.mcp.pipeline_edits import as_loaded
from pz_pure.mcp.templates import environment_uses
from pz_pure.problems import Place, Problem, Problems, Refusal, in_order, listed
from pz_pure.project import connections, settings
from pz_pure.project.load import NO_PROJECT
from pz_shell.api import scaffold
from pz_shell.api.compiling import Workspace, available_specs
from pz_shell.api.confined import fence
from pz_shell.api.confined.fence import Seen, unless
from pz_shell.api.confined.inspecting import Checked, offline, validate
from pz_shell.store.user_files import as_saved, save

T = TypeVar("T")
_SET_UP = (*(client.file for client in clients.CLIENTS.values()), *clients.SKILL_FOLDERS.values())
_NOT_A_PROJECT = {".git", ".pz", *(path.partition("/")[0] for path in _SET_UP)}


class Applied(NamedTuple, Generic[T]):
    value: T
    checked: Result[Checked, Problems]
    """The project as it now is, validated offline."""


class Written(NamedTuple):
    sql_file: str
    checks_file: str | None


def init(workspace: Workspace, template: str) -> Result[Applied[list[str]], Problems]:
    """The files made. What `pz mcp init` and git put in the directory does not count against it, and stays."""
    directory = workspace.directory
    names = sorted(path.name for path in directory.iterdir()) if directory.is_dir() else []
    if others := [name for name in names if name not in _NOT_A_PROJECT and not name.startswith(".env")]:
        hint = "use the project that is there, or ask the user to start the server in an empty directory"
        return Failure((Problem(Code.PROJECT_NOT_EMPTY, f"the directory holds {listed(others, 3)}", None, hint),))

    def copied(source: Path) -> Result[list[str], Problems]:
        files = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
        made = sorted(str(f) for f in files if not f.name.startswith(".env") and not (directory / f).exists())
        if found := tuple(fence.link_problems(directory, made)):
            return Failure(found)
        for name in made:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, directory / name)
        return Success(made)

    with tempfile.TemporaryDirectory(prefix="pz-") as scratch:
        source = Path(scratch, directory.name)
        return (
            scaffold.init(source, template)
            .bind(lambda _: copied(source))
            .map(lambda made: Applied(made, validate(workspace)))
        )


def _edit(
    workspace: Workspace, decide: Callable[[Mapping[str, str]], Result[tuple[T, Mapping[str, str | None]], Problems]]
) -> Result[Applied[T], Problems]:
    """`decide` gives the new text of each file, or None for one to delete. It may raise Refusal."""

    def write(files: Mapping[str, str], value: T, changes: Mapping[str, str | None]) -> Result[Applied[T], Problems]:
        if large := [p for p, text in changes.items() if len((text or "").encode()) > limits.PROJECT_FILE_BYTES]:
            raise Refusal(Code.PAST_LIMIT, "the file would be too large", Place(large[0]), "move data into a source")
        after = {path: as_loaded(text) for path, text in {**files, **changes}.items() if text is not None}
        proposed = fence.admit(workspace, after)
        if found := (
            *fence.link_problems(workspace.directory, changes),
            *_objections(workspace, files, changes, proposed),
        ):
            return Failure(in_order(found))
        save({workspace.directory / path: text for path, text in changes.items()})
        return Success(Applied(value, proposed.bind(offline)))

    try:
        return Result.do(
            done
            for files in fence.texts(workspace)
            for _ in unless([NO_PROJECT] * (settings.FILE not in files), None)
            for value, changes in decide(files)
            for done in write(files, value, changes)
        )
    except Refusal as refusal:
        return Failure((refusal.problem,))


def _objections(
    workspace: Workspace, files: Mapping[str, str], changes: Collection[str], proposed: Result[Seen, Problems]
) -> Problems:
    """To the project as it would be. A mere mistake is none, since mending one may take several edits."""
    if isinstance(proposed, Failure):
        return tuple(problem for problem in proposed.failure() if problem.code is Code.OUTSIDE_PROJECT)

    def reaching(seen: Seen) -> list[Problem]:
        named = paths.key_files(filter(None, seen.project.connections.values()))
        return [
            *fence.path_problems(workspace.directory, named),
            *(p for p in seen.unsound.values() if p.code is not Code.BAD_SQL),
        ]

    if not (found := reaching(proposed.unwrap())):
        return ()
    before = fence.admit(workspace, files).value_or(None)
    known = {problem.message for problem in reaching(before)} if before else set()
    compiled = before and isinstance(before.manifest, Success)

    def is_the_clients(problem: Problem) -> bool:
        file = problem.at.file if problem.at else ""
        rewritten = file in changes and file != connections.FILE
        return rewritten or (problem.message not in known and bool(compiled or file in changes))

    return tuple(filter(is_the_clients, found))


def edit_connections(workspace: Workspace, change: Change) -> Result[Applied[Edited], Problems]:
    def decide(files: Mapping[str, str]) -> Result[tuple[Edited, Mapping[str, str | None]], Problems]:
        text, (specs, _) = as_saved(workspace.directory / connections.FILE), available_specs(workspace, files)
        return connection_edits.edit(text or "", change, specs).map(lambda new: (new, {connections.FILE: new.text}))

    return _edit(workspace, decide)


def write_pipeline(
    workspace: Workspace, name: str, sql: str, sidecar: str | None
) -> Result[Applied[Written], Problems]:
    """Without `sidecar`, one that exists stays."""

    def decide(files: Mapping[str, str]) -> Result[tuple[Written, Mapping[str, str | None]], Problems]:
        places, query = pipeline_edits.files_of(name, files), pipeline_edits.as_query(sql)
        texts = {places.sql: query}
        if sidecar is not None:
            pipeline_edits.check_sidecar(name, places.sidecar, sidecar, files)
            texts[places.sidecar] = pipeline_edits.keeping_link(places.sidecar, files.get(places.sidecar), sidecar)
        changes = {
            path: pipeline_edits.saved_like(as_saved(workspace.directory / path) if path in files else None, text)
            for path, text in texts.items()
        }
        written = Written(places.sql, None if sidecar is None else places.sidecar)
        return unless(environment_uses(places.sql, as_loaded(query), files), (written, changes))

    return _edit(workspace, decide)


def remove_pipeline(workspace: Workspace, name: str) -> Result[Applied[Written], Problems]:
    def decide(files: Mapping[str, str]) -> Result[tuple[Written, Mapping[str, str | None]], Problems]:
        sql, sidecar = pipeline_edits.files_of(name, files)
        pipeline_edits.check_exists(name, files)
        gone = Written(sql, sidecar if pipeline_edits.is_own_sidecar(name, sidecar, files) else None)
        return Success((gone, dict.fromkeys(filter(None, gone))))

    return _edit(workspace, decide)
