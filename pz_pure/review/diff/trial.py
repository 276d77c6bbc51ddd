"""What `pz diff --data` builds: the base's tables, then those of the head that differ. All else is built once, so both
versions see the same rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Check, Manifest, Pipeline, SinkWrite, SourceLoad
from pz_pure.plan.plan import Plan, Step
from pz_pure.plan.predicate import combine
from pz_pure.plan.pushdown import Pushdown
from pz_pure.problems import Problem
from pz_pure.project.model import Unique
from pz_pure.run.journal import Record
from pz_pure.run.resume import shortfall
from pz_pure.sqltext import fold


class Trial(NamedTuple):
    sinks: tuple[str, ...]
    base: Plan
    head: Plan
    displaced: tuple[str, ...]
    """The base's tables that the head builds again."""


def pipeline_of(sink: str, manifest: Manifest) -> str | None:
    work = manifest.nodes[sink].work if sink in manifest.nodes else None
    return work.pipeline if isinstance(work, SinkWrite) else None


def trial(base: Plan, head: Plan) -> Trial:
    def given(sink: str, plan: Plan) -> object:
        """All that decides which rows a sink gets."""
        work = plan.steps[sink].node.work if sink in plan.steps else None
        if not isinstance(work, SinkWrite):
            return None
        return plan.steps[work.pipeline].node.id, sorted(map(fold, work.write.keys)), work.write.order_by

    def needed(plan: Plan) -> set[str]:
        pipelines = filter(None, (pipeline_of(sink, plan.manifest) for sink in sinks))
        return reachable(pipelines, lambda name: plan.manifest.nodes[name].parents)

    sinks = sorted(name for name in {*base.steps, *head.steps} if given(name, base) != given(name, head))
    old, new = needed(base), needed(head)
    shared = {name for name in old & new if base.steps[name].node.id == head.steps[name].node.id}
    both = {name: _either(base.steps[name].pushdown, head.steps[name].pushdown) for name in shared}
    again = {name.lower() for name in new - shared}
    displaced = tuple(sorted(name for name in old if name.lower() in again))
    return Trial(tuple(sinks), part_of(base, old, both), part_of(head, new - shared), displaced)


def _either(first: Pushdown, second: Pushdown) -> Pushdown:
    columns = None if first.columns is None or second.columns is None else {*first.columns, *second.columns}
    predicate = first.predicate and second.predicate and combine("OR", [first.predicate, second.predicate])
    aliases = tuple(sorted({*first.aliases, *second.aliases}))
    return Pushdown(None if columns is None else tuple(sorted(columns)), predicate, False, aliases)


def part_of(plan: Plan, names: Collection[str], pushdowns: Mapping[str, Pushdown] | None = None) -> Plan:
    """A plan that builds just these nodes, as tables, on top of the others."""
    steps: dict[str, Step] = {}
    for name, step in plan.steps.items():
        if name in names:
            node = step.node._replace(parents=tuple(parent for parent in step.node.parents if parent in names))
            if isinstance(work := node.work, Pipeline):
                origin = work.origin._replace(sidecar=work.origin.sidecar._replace(materialization="table"))
                node = node._replace(work=work._replace(origin=origin))
            steps[name] = Step(node, step.strategy, step.reason, (pushdowns or {}).get(name, step.pushdown))
    return Plan(replace(plan.manifest, nodes={name: step.node for name, step in steps.items()}), steps, plan.budget)


def key_candidates(sink: str, manifests: Iterable[Manifest]) -> list[tuple[str, ...]]:
    """What may identify a sink's rows: its merge keys, or else a `unique` check of its pipeline."""
    keys, unique = [], []
    for manifest in manifests:
        if pipeline := pipeline_of(sink, manifest):
            for name in manifest.children[pipeline]:
                match manifest.nodes[name].work:
                    case SinkWrite(write=write) if name == sink:
                        keys.append(write.keys)
                    case Check(check=check) if isinstance(check.rule, Unique):
                        unique.append(check.rule.columns)
    return keys + unique


def reuse_problems(planned: Trial, record: Record, ids: Mapping[str, str]) -> list[Problem]:
    """Why a run's staged sources cannot stand in for a read. `ids` are those that its nodes had."""
    found = []
    for name, step in (*planned.base.steps.items(), *planned.head.steps.items()):
        if isinstance(step.node.work, SourceLoad):
            if (staged := record.staged.get(name)) is None:
                cause: str | None = "it was not staged"
            else:
                cause = "its options differ" if ids.get(name, step.node.id) != step.node.id else shortfall(staged, step)
            if cause:
                message = f"run {record.run_id} cannot supply {name} to both versions: {cause}"
                found.append(Problem(Code.NO_RUN, message, None, "leave out --run, so that the sources are read"))
    return found
