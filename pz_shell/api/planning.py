"""`plan`."""

from collections.abc import Collection
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.artifacts.plan_json import plan_json
from pz_pure.compile.manifest import Manifest
from pz_pure.plan import plan as planner
from pz_pure.plan.plan import Plan, Step
from pz_pure.plan.selection import Selection
from pz_pure.problems import Problems, in_order
from pz_shell.api.compiling import EVERYTHING, Workspace, ls
from pz_shell.store.target import write_artifact, write_manifest, write_queries


class Planned(NamedTuple):
    plan: Plan
    steps: tuple[Step, ...]
    """The selected ones."""


def write_target(workspace: Workspace, whole: Plan) -> Plan:
    write_manifest(workspace.directory, whole.manifest)
    write_artifact(workspace.directory, "plan.json", plan_json(whole))
    return whole


def _for_backend(workspace: Workspace, whole: Plan, selected: Collection[str]) -> Result[Plan, Problems]:
    """For Spark, the selected nodes must translate. What does is written to .pz/target/spark."""
    if whole.manifest.engine.backend != "spark":
        return Success(whole)
    from pz_pure.spark.planning import on_spark, translations
    from pz_shell.execute.rehearse import rehearse

    manifest = whole.manifest
    rehearsal = rehearse(manifest, manifest.nodes, workspace.directory, describe=manifest.nodes)
    queries, refused = translations(manifest, rehearsal.columns)
    write_queries(workspace.directory, "spark", queries)
    problems = in_order(problem for name, problem in refused.items() if name in selected)
    return Failure(problems) if problems else Success(on_spark(whole))


def planned_for(workspace: Workspace, manifest: Manifest, selected: Collection[str]) -> Result[Plan, Problems]:
    return (
        planner.plan(manifest)
        .bind(lambda whole: _for_backend(workspace, whole, selected))
        .map(lambda whole: write_target(workspace, whole))
    )


def plan(workspace: Workspace, selection: Selection = EVERYTHING) -> Result[Planned, Problems]:
    """Plans the whole project, whatever is selected."""
    return Result.do(
        Planned(whole, tuple(whole.steps[node.name] for node in compiled.nodes))
        for compiled in ls(workspace, selection)
        for whole in planned_for(workspace, compiled.manifest, compiled.manifest.nodes)
    )
