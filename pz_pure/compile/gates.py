"""Checks become nodes, and gate every sink below their pipeline."""

import re
from collections.abc import Iterable, Mapping

from pz_pure.codes import Code
from pz_pure.compile.graph import members, reachable, topological
from pz_pure.compile.manifest import Check, Manifest, Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.compile.query import query_of
from pz_pure.problems import Problem, Refusal
from pz_pure.project.model import (
    AcceptedValues,
    CheckRule,
    CustomSql,
    Freshness,
    NotNull,
    PipelineFile,
    RowCount,
    Unique,
)
from pz_pure.samples.marks import redacted_in_read, redacted_in_sidecar


def check_nodes(pipelines: Iterable[PipelineFile], taken: Iterable[str], found: list[Problem]) -> dict[str, Node]:
    used = set(taken)
    nodes = {}
    for pipeline in pipelines:
        redacted = tuple(name for name, _ in pipeline.sidecar.redacted)
        for check in pipeline.sidecar.checks:
            if pipeline.sidecar.materialization == "ephemeral":
                hint = "make it a table or a view, or check its consumer"
                found.append(Problem(Code.EPHEMERAL_CHECKS, f"ephemeral '{pipeline.name}' has checks", check.at, hint))
                break
            name = base = re.sub(r"\W", "_", "_".join(("check", pipeline.name, *_subject(check))))
            count = 1
            while name in used:
                count += 1
                name = f"{base}_{count}"
            used.add(name)
            nodes[name] = Node(name, Check(pipeline.name, _as_one_query(check, found), redacted), (pipeline.name,))
    return nodes


def _subject(check: CheckRule) -> tuple[str, ...]:
    match check.rule:
        case NotNull(columns) | Unique(columns):
            return check.type, *columns
        case Freshness(column) | AcceptedValues(column):
            return check.type, column
        case RowCount():
            return (check.type,)
        case CustomSql(name):
            return (name,)


def _as_one_query(check: CheckRule, found: list[Problem]) -> CheckRule:
    if not isinstance(check.rule, CustomSql):
        return check
    try:
        return check._replace(rule=check.rule._replace(sql=query_of(check.rule.sql, [], lambda *_: check.at)))
    except Refusal as refusal:
        found.append(Problem(Code.BAD_CHECK, f"custom_sql: {refusal.problem.message}", check.at, refusal.problem.hint))
        return check


def gate_sinks(nodes: Mapping[str, Node]) -> dict[str, Node]:
    """Make each sink depend on the blocking checks of every pipeline above it."""
    own: dict[str, list[str]] = {}
    for node in nodes.values():
        if isinstance(node.work, Check) and node.work.check.gates:
            own.setdefault(node.work.pipeline, []).append(node.name)
    if not own:
        return dict(nodes)
    gates = [name for names in own.values() for name in names]
    bit = {name: 1 << index for index, name in enumerate(gates)}
    # Sets of checks are bit masks, so that a long chain does not copy its set at every step.
    above: dict[str, int] = {}
    gated = {}
    for name in topological({name: node.parents for name, node in nodes.items()}, lambda _: 0):
        node, mask = nodes[name], sum(bit[check] for check in own.get(name, ()))
        for parent in node.parents:
            mask |= above[parent]
        above[name] = mask
        if isinstance(node.work, SinkWrite):
            checks = sorted(gates[index] for index in members(mask))
            node = node._replace(parents=(*node.parents, *checks))
        gated[name] = node
    return gated


def redacted_by(node: Node) -> tuple[str, ...]:
    match node.work:
        case SourceLoad(read=read):
            return redacted_in_read(read)
        case Pipeline(_, origin, inlined):
            return tuple(name for each in (origin, *inlined) for name in redacted_in_sidecar(each))
    return ()


def redacted_above(manifest: Manifest, sink: SinkWrite) -> tuple[str, ...]:
    """The names that a sink's pipeline, or anything above it, marks as sensitive."""
    above = reachable([sink.pipeline], lambda name: manifest.nodes[name].parents)
    return tuple(sorted({column for name in above for column in redacted_by(manifest.nodes[name])}))
