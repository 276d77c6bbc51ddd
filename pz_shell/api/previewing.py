"""`preview --fresh`. It reads no state, runs no check or sink, and writes nothing under the project."""

from returns.result import Failure, Result

from pz_pure.artifacts.events import AmbiguousDates, Happening, Notice
from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.ephemerals import ephemerals, with_tables
from pz_pure.compile.project import compile_project
from pz_pure.plan.plan import Plan
from pz_pure.problems import Problems
from pz_pure.project.model import Project
from pz_pure.run.results import NodeError
from pz_pure.samples.cells import DEFAULT_ROWS, MOST_ROWS
from pz_pure.samples.choosing import DEFAULT_SLICE, MOST_SLICE, first_rows, previewed
from pz_pure.samples.marks import followed_marks, marks_of
from pz_pure.samples.privacy import secrets_of, without_values
from pz_pure.sqltext import staged
from pz_shell.api.compiling import Workspace, load_project
from pz_shell.api.looking import Preview, Private, out_of_range, take_sample
from pz_shell.execute import fresh
from pz_shell.execute.aside import run_aside
from pz_shell.execute.connections import Connections, connections_for
from pz_shell.execute.stoppable import stoppable
from pz_shell.workbench.sealed import modest_workbench


def preview_fresh(
    workspace: Workspace, node: str, limit: int = DEFAULT_ROWS, slice_rows: int = DEFAULT_SLICE
) -> Result[Preview | NodeError, Problems]:
    """A failure means that nothing ran. If a node fails, the value is its error."""
    problems = out_of_range("--limit", limit, MOST_ROWS, Code.PREVIEW_ARGUMENTS)
    if problems := problems + out_of_range("--slice", slice_rows, MOST_SLICE, Code.PREVIEW_ARGUMENTS):
        return Failure(problems)
    environ = workspace.environ

    def connected(plan: Plan) -> Result[Connections, Problems]:
        names = (load.connection for load in plan.manifest.sources(plan.steps).values())
        return connections_for(plan.manifest, names, workspace.registry, workspace.directory, environ)

    return Result.do(
        _run(workspace, project, plan, connections, name, limit, slice_rows)
        for project in load_project(workspace)
        for manifest in compile_project(with_tables(project, ephemerals(project) & {node}), environ, RunConstants())
        for name in previewed(marks_of(manifest), node)
        # One row more shows whether the source goes on.
        for plan in first_rows(manifest, name, slice_rows + 1)
        for connections in connected(plan)
    )


def _run(
    workspace: Workspace, project: Project, plan: Plan, connections: Connections, name: str, limit: int, rows: int
) -> Preview | NodeError:
    manifest, marks, notes = plan.manifest, followed_marks(plan.manifest), list[str]()
    sensitive = any(marked.redacted for marked in marks.values())

    def safe(text: str) -> str:
        return connections.mask(without_values(text) if sensitive else text)

    def hear(what: Happening) -> None:
        if isinstance(what, Notice) and what.level == "warning":
            notes.append(safe(what.message))
        elif isinstance(what, AmbiguousDates):
            notes.append(f"{what.node.name}: {', '.join(what.columns)} stays text until `date_format` is set")

    with modest_workbench(workspace.directory, manifest.engine) as (workbench, session, scratch):
        error = run_aside(plan, manifest.sources(plan.steps), workbench, scratch, connections, hear)
        cut = [] if error else [fresh.trim(session, source, rows) for source in manifest.sources(plan.steps)]
        if error := error or stoppable(lambda: fresh.build_pipelines(plan, session), session.interrupt):
            return NodeError(error.code, safe(error.message), error.hint and safe(error.hint))
        private = Private({}, secrets_of(project, workspace.environ), manifest.variables)
        sample = take_sample(session, f"FROM {staged(name)}", limit, [marks[name]], private)
    return Preview(name, sample, sliced=any(cut), notes=tuple(notes))
