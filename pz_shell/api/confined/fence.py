"""The checks that every confined verb starts with."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from returns.result import Failure, Result, Success

from pz_connectors.files.globs import WILDCARD, matching
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Manifest, Work
from pz_pure.compile.project import compile_project
from pz_pure.compile.render import Trees
from pz_pure.masking import Masker
from pz_pure.mcp import holds, paths, queries
from pz_pure.problems import Place, Problem, Problems, in_order
from pz_pure.project import connections, settings
from pz_pure.project.load import FOLDERS, SUFFIXES, TOP_FILES, load
from pz_pure.project.model import Connection, Project
from pz_pure.project.state import CONNECTION_STRING, TOKEN
from pz_pure.samples.privacy import secrets_of
from pz_pure.sqltext import literal
from pz_shell.api.compiling import Workspace, available_specs
from pz_shell.store.project_files import read_project

T = TypeVar("T")
_PARSED_AT_ONCE = 200
_VARIABLE = re.compile(r"""(?:\$\{|env\(\s*['"])(\w+)""")


@dataclass
class Seen:
    workspace: Workspace
    files: Mapping[str, str]
    project: Project
    manifest: Result[Manifest, Problems]

    @cached_property
    def unsound(self) -> Mapping[str, Problem]:
        """By node, the SQL that may not be bound."""
        return self.manifest.map(lambda whole: sql_problems(self.workspace, whole, whole.nodes)).value_or({})


def unless(problems: Iterable[Problem], value: T) -> Result[T, Problems]:
    return Failure(found) if (found := in_order(problems)) else Success(value)


def _inside(directory: Path, path: Path) -> tuple[str, ...] | None:
    real = Path(os.path.realpath(path))
    return real.relative_to(directory).parts if real.is_relative_to(directory) else None


def link_problems(directory: Path, names: Iterable[str]) -> Iterator[Problem]:
    for name in names:
        parts = _inside(directory, directory / name)
        if parts is None or any(part.lower().startswith(".env") for part in parts):
            yield paths.escape("a link", Place(name), parts is not None)


def _links(directory: Path, folder: str, walked: set[str]) -> Iterator[Problem]:
    if found := list(link_problems(directory, [folder])):
        yield from found
    elif (real := os.path.realpath(directory / folder)) not in walked:
        walked.add(real)
        with suppress(OSError):
            for entry in (each for each in list(os.scandir(real)) if not each.name.startswith(".")):
                if entry.is_dir():
                    yield from _links(directory, f"{folder}/{entry.name}", walked)
                elif entry.is_symlink() and entry.name.lower().endswith(SUFFIXES):
                    yield from link_problems(directory, [f"{folder}/{entry.name}"])


def texts(workspace: Workspace) -> Result[dict[str, str], Problems]:
    """Nothing is read until the links are known to stay inside."""
    directory = workspace.directory
    found = [*link_problems(directory, TOP_FILES), *(p for folder in FOLDERS for p in _links(directory, folder, set()))]
    return unless(found, directory).bind(read_project)


class _Watched:
    """The disk, for a pattern's search. It notes each place that the search comes to, and enters none outside."""

    def __init__(self, directory: Path, secret: Collection[object]) -> None:
        self._directory, self._secret = directory, secret
        self.reserved = self.outside = False

    def visit(self, path: Path) -> bool:
        parts = _inside(self._directory, path)
        self.outside |= parts is None
        self.reserved |= parts is not None and (paths.is_reserved(parts) or parts in self._secret)
        return not (self.outside or self.reserved)

    def is_file(self, path: Path) -> bool:
        self.visit(path)
        return False

    def exists(self, path: Path) -> bool:
        return self.visit(path) and os.path.exists(path)

    def children(self, folder: Path) -> dict[str, bool]:
        with suppress(OSError), os.scandir(folder if self.visit(folder) else "") as listing:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        return {}


def path_problems(directory: Path, named: Iterable[paths.Named], search: bool = False) -> Iterator[Problem]:
    """With `search`, every match of a pattern is looked at, since it may be a link."""
    secret = {_inside(directory, file) for file in directory.glob(".env*")}  # They may be links.
    for what, path, at in dict.fromkeys(named):
        disk, place = _Watched(directory, secret), os.path.expanduser(path.replace("\0", ""))
        if disk.visit(directory / place) and search and WILDCARD.search(place):
            matching(disk, directory, place, lambda: None)
        if disk.outside or disk.reserved:
            yield paths.escape(what, at, not disk.outside)


def place_problems(
    workspace: Workspace, files: Mapping[str, str], used: Iterable[Connection], works: Iterable[Work], search: bool
) -> Iterator[Problem]:
    named = paths.local_paths(used, works, workspace.environ, holds.held(files.get(connections.FILE, "")))
    return path_problems(workspace.directory, named, search)


def admit(
    workspace: Workspace, files: Mapping[str, str], run: RunConstants | None = None, trees: Trees | None = None
) -> Result[Seen, Problems]:
    """The project that these texts make, unless it cannot be loaded or names a place outside itself."""

    def placed(project: Project) -> Result[Seen, Problems]:
        manifest = compile_project(project, workspace.environ, run or RunConstants(), trees)
        works = manifest.map(lambda whole: [node.work for node in whole.nodes.values()]).value_or([])
        found = place_problems(workspace, files, filter(None, project.connections.values()), works, False)
        return unless(found, Seen(workspace, files, project, manifest))

    specs, unrestored = available_specs(workspace, files)
    return load(files, specs, workspace.vars, workspace.environ, unrestored).bind(placed)


def look(workspace: Workspace, run: RunConstants | None = None, trees: Trees | None = None) -> Result[Seen, Problems]:
    return texts(workspace).bind(lambda files: admit(workspace, files, run, trees))


def without_pipelines(workspace: Workspace, files: Mapping[str, str]) -> Result[Seen, Problems]:
    """The settings and the connections, which cost next to nothing."""
    return admit(workspace, {name: files[name] for name in TOP_FILES if name in files})


def sql_problems(workspace: Workspace, manifest: Manifest, names: Iterable[str]) -> dict[str, Problem]:
    """By node. The SQL is only parsed."""
    from pz_shell.workbench.duck import open_in_memory

    with closing(open_in_memory(workspace.directory)) as workbench, closing(workbench.session()) as session:

        def serialize(every: Sequence[str]) -> Iterator[str]:
            for start in range(0, len(every), _PARSED_AT_ONCE):
                listed = ", ".join(map(literal, every[start : start + _PARSED_AT_ONCE]))
                rows = session.rows(f"SELECT json_serialize_sql(unnest([{listed}]), skip_null := true)")
                yield from (tree for (tree,) in rows)

        system = "SELECT view_name FROM duckdb_views() WHERE schema_name != 'information_schema'"
        parser = queries.Parser(serialize, {name for (name,) in session.rows(system)})
        return queries.sql_problems(manifest, names, parser)


def store_problems(files: Mapping[str, str]) -> Problems:
    return holds.waiting(files.get(connections.FILE, ""), holds.state_connection(files.get(settings.FILE, "")))


def use_problems(workspace: Workspace, files: Mapping[str, str], manifest: Manifest, names: Iterable[str]) -> Problems:
    """What keeps the connections of these nodes from being opened."""
    nodes = [manifest.nodes[name] for name in names]
    used = {node.connection: manifest.connections[node.connection] for node in nodes if node.connection}
    return (
        *holds.waiting(files.get(connections.FILE, ""), used),
        *place_problems(workspace, files, used.values(), (node.work for node in nodes), True),
    )


def mask_for(workspace: Workspace) -> Masker:
    """For text that no verb has masked."""
    environ, files = workspace.environ, texts(workspace).value_or({})
    secrets = {environ.get(TOKEN, ""), environ.get(CONNECTION_STRING, "")}
    if seen := without_pipelines(workspace, files).value_or(None):
        secrets |= secrets_of(seen.project, environ)
    named = {name for text in files.values() for name in _VARIABLE.findall(text)}
    return Masker(secrets, {name: environ[name] for name in named & environ.keys()})
