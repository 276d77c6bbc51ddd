"""`rejects`. It needs no connection or state store, and the project need not be sound."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from returns.result import Failure, Result, Success

from pz_connectors.abi import SqlError
from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants, source_table
from pz_pure.compile.project import compile_project
from pz_pure.masking import Masker
from pz_pure.problems import Problem, Problems, suggest
from pz_pure.run.rejects import COLUMNS, Reject
from pz_pure.run.showing import shown
from pz_pure.samples.marks import Marked
from pz_pure.samples.privacy import redactions, secrets_of
from pz_pure.sqltext import fold, identifier
from pz_shell.api.compiling import Workspace, load_project
from pz_shell.execute.connections import close_hosted
from pz_shell.store.local import LocalStore
from pz_shell.store.rejects import Batch, batches
from pz_shell.workbench.protocol import Session
from pz_shell.workbench.sealed import modest_workbench

T = TypeVar("T")
LATEST = "latest"
DEFAULT_ROWS = 50


class Listed(NamedTuple):
    """What one node rejected in one run."""

    run_id: str
    node: str
    rows: int
    reason: str
    """The commonest."""
    path: str


class Shown(NamedTuple):
    rows: tuple[Reject, ...]
    total: int


def list_rejects(
    workspace: Workspace, run_id: str | None = None, limit: int | None = None
) -> Result[list[Listed], Problems]:
    """The newest run first."""

    def listed(batch: Batch, session: Session) -> Listed:
        [(rows, reason)] = session.rows(f"SELECT count(*), mode(reason) {batch.sql}")
        path = batch.path.relative_to(workspace.directory).as_posix()
        return Listed(batch.run_id, batch.node, rows, reason, path)

    return _chosen(workspace, None, run_id).bind(lambda chosen: _each(workspace, chosen[:limit], listed))


def show_rejects(
    workspace: Workspace, node: str, run_id: str | None = None, limit: int = DEFAULT_ROWS
) -> Result[Shown, Problems]:
    """The newest run first, without redacted values or secrets. A source also answers to `connection.entity`."""
    name = source_table(*node.split(".", 1)) if "." in node else node
    project = load_project(workspace).value_or(None)
    manifest = compile_project(project, workspace.environ, RunConstants()).value_or(None) if project else None
    if manifest:
        close_hosted(manifest)
    marks = redactions({}, project, manifest).get(fold(name), [])
    mask = Masker(secrets_of(project, workspace.environ) if project else (), {})
    rows: list[Reject] = []

    def take(batch: Batch, session: Session) -> int:
        redacted, columns = (
            [*marks, Marked("", batch.redacted(session))],
            ", ".join(identifier(c.name) for c in COLUMNS),
        )
        found = session.rows(f"SELECT {columns} {batch.sql} LIMIT {max(0, limit - len(rows))}")
        rows.extend(shown(Reject(*row), redacted, mask) for row in found)
        return int(session.rows(f"SELECT count(*) {batch.sql}")[0][0])

    counts = _chosen(workspace, name, run_id).bind(lambda chosen: _each(workspace, chosen, take))
    return counts.map(lambda each: Shown(tuple(rows), sum(each)))


def _chosen(workspace: Workspace, node: str | None, run_id: str | None) -> Result[list[Batch], Problems]:
    store = LocalStore(workspace.home)
    every = list(batches(store.rejects))
    if not (every or (workspace.directory / "project.yml").is_file()):
        return load_project(workspace).map(lambda _: every)  # It says that this is no project.
    if node and node not in (nodes := {batch.node for batch in every}):
        hint = suggest(node, nodes, "see `pz rejects`")
        return Failure((Problem(Code.NO_REJECTS, f"no run here has stored rejects of {node!r}", None, hint),))
    ids = {*store.run_ids(), *(batch.run_id for batch in every)}
    if run_id == LATEST:
        run_id = max(ids, default=None)
    if run_id is not None and run_id not in ids:
        return Failure((Problem(Code.NO_REJECTS, f"there is no run {run_id!r} here", None, "see `pz rejects`"),))
    return Success([batch for batch in every if node in (None, batch.node) and run_id in (None, batch.run_id)])


def _each(workspace: Workspace, chosen: list[Batch], read: Callable[[Batch, Session], T]) -> Result[list[T], Problems]:
    found = []
    with modest_workbench(workspace.directory, None) as (_, session, _):
        for batch in chosen:
            try:
                found.append(read(batch, session))
            except SqlError as error:
                message = f"{batch.path} cannot be read: {str(error).splitlines()[0]}"
                return Failure((Problem(Code.NO_REJECTS, message, None, "restore the file, or move it away"),))
    return Success(found)
