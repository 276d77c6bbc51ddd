"""`plan`."""

from typing import NamedTuple

from returns.result import Result

from pz_pure.artifacts.plan_json import plan_json
from pz_pure.plan import plan as planner
from pz_pure.plan.plan import Plan, Step
from pz_pure.plan.selection import Selection
from pz_pure.problems import Problems
from pz_shell.api.compiling import EVERYTHING, Workspace, ls
from pz_shell.store.target import write_artifact, write_manifest


class Planned(NamedTuple):
    plan: Plan
    steps: tuple[Step, ...]
    """The selected ones."""


def write_target(workspace: Workspace, whole: Plan) -> Plan:
    write_manifest(workspace.directory, whole.manifest)
    write_artifact(workspace.directory, "plan.json", plan_json(whole))
    return whole


def plan(workspace: Workspace, selection: Selection = EVERYTHING) -> Result[Planned, Problems]:
    """Plans the whole project, whatever is selected."""
    return Result.do(
        Planned(write_target(workspace, whole), tuple(whole.steps[node.name] for node in compiled.nodes))
        for compiled in ls(workspace, selection)
        for whole in planner.plan(compiled.manifest)
    )
