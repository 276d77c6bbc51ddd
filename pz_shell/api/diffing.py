"""`diff`. Without `data` it needs no credentials. It writes nothing in the project."""

from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import cache

from returns.result import Failure, Result, Success

from pz_connectors.abi import SqlError
from pz_pure.artifacts.outline import Columns, Outline, Settings, outline_of
from pz_pure.artifacts.plan_json import step_settings
from pz_pure.codes import Code
from pz_pure.columns.types import Column, reported_type, select_nulls
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.project import compile_project
from pz_pure.compile.render import Trees
from pz_pure.plan.plan import endpoint_steps
from pz_pure.problems import Problem, Problems
from pz_pure.project import settings
from pz_pure.review.diff.changes import Version, classify, differences, planned_for
from pz_pure.review.diff.outputs import with_outputs
from pz_pure.review.diff.report import Report, compare, engine_settings, table_sinks
from pz_pure.review.diff.state_home import state_home
from pz_pure.sqltext import staged
from pz_shell.api.bases import Base, base_of
from pz_shell.api.compiling import Workspace, load_project
from pz_shell.store.runs import start_of
from pz_shell.workbench.protocol import Session


def diff(
    workspace: Workspace,
    base: str = "HEAD",
    *,
    data: bool = False,
    run_id: str | None = None,
) -> Result[Report, Problems]:
    """`base` is a git ref, or the path of a saved manifest. `run_id` names the run whose source rows `data` takes."""

    def with_data(old: Base, new: Manifest, report: Report) -> Result[Report, Problems]:
        if not data:
            return Success(report)
        if old.steps is not None:
            return Failure(
                (Problem(Code.USAGE, "a saved manifest cannot be run", None, "give --data a git ref as --base"),)
            )
        from pz_shell.api.trying import compared_rows

        return compared_rows(workspace, old.manifest, new, run_id).map(lambda rows: report._replace(data=rows))

    trees: Trees = {}
    constants = as_of(run_id) if data else RunConstants()
    return Result.do(
        report
        for project in load_project(workspace)
        for head in compile_project(project, workspace.environ, constants, trees)
        for old in base_of(workspace, head, base, trees, constants)
        for report in with_data(old, head, report_of(workspace, old, head))
    )


def as_of(run_id: str | None) -> RunConstants:
    """Both versions start when that run did, or else now."""
    started = datetime.now(UTC)
    with suppress(ValueError):
        started = start_of(run_id or "")
    return RunConstants(run_started_at=f"{started:%Y-%m-%dT%H:%M:%S.%f}0+00:00")


def report_of(workspace: Workspace, base: Base, head: Manifest) -> Report:
    outline = outline_of(head)
    old, new = _bound(workspace, base.outline, outline)
    edited = (name for name, change in classify(base.outline, outline).items() if change != "downstream")
    near = {each for name in edited for each in planned_for(name, base.outline, outline)}

    def steps(manifest: Manifest) -> dict[str, Settings]:
        return {step.node.name: step_settings(step) for step in endpoint_steps(manifest, near)}

    before = steps(base.manifest) if base.manifest else base.steps or {}
    state = state_home((workspace.directory / settings.FILE).read_text("utf-8-sig", "replace"), workspace.environ)
    new = new._replace(steps=steps(head) if before else {}, tables=table_sinks(head), state=state)
    report = compare(old._replace(steps=before, state=base.state), new)
    engine = base.manifest and differences(engine_settings(base.manifest.engine), engine_settings(head.engine))
    return report._replace(engine=engine or (), no_project=base.manifest is None and base.steps is None)


def _bound(workspace: Workspace, base: Outline, head: Outline) -> tuple[Version, Version]:
    """DuckDB binds each query over views that have only their columns."""
    views: dict[str, str] = {}

    @cache
    def session() -> Session:
        from pz_shell.workbench.duck import open_in_memory

        workbench = stack.enter_context(closing(open_in_memory(workspace.directory)))
        return stack.enter_context(closing(workbench.session()))

    def bind(sql: str, tables: Mapping[str, Columns]) -> Columns | str:
        try:
            for name, columns in tables.items():
                view = select_nulls(Column(column, reported_type(kind or "")) for column, kind in columns.items())
                if views.get(name) != view:
                    session().rows(f"CREATE OR REPLACE VIEW {staged(name)} AS {view}")
                    views[name] = view
            return {column.name: str(column.type) for column in session().columns(sql)}
        except SqlError as error:
            return str(error).partition("\n")[0]

    with ExitStack() as stack:
        return with_outputs(base, head, bind)
