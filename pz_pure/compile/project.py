"""The compiler's driver: Project -> Manifest."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.calls import Calls, RunConstants, source_table
from pz_pure.compile.capture import with_routes
from pz_pure.compile.delivery import delivery_problems, with_watermarks
from pz_pure.compile.endpoints import sink_nodes, source_nodes
from pz_pure.compile.gates import check_nodes, gate_sinks
from pz_pure.compile.graph import cycles, reachable, topological
from pz_pure.compile.ids import identify
from pz_pure.compile.manifest import KINDS, Check, Manifest, Node, Pipeline
from pz_pure.compile.query import inline, query_of, source_line
from pz_pure.compile.rejects import deleting_problems, racing_problems, sieves_of, unknown_rejects
from pz_pure.compile.render import Renderer, Trees
from pz_pure.compile.watermarks import Comparison, lift
from pz_pure.problems import Place, Problem, Problems, Refusal, has_errors, in_order, listed
from pz_pure.project.model import CheckRule, CustomSql, PipelineFile, Project
from pz_pure.sqltext import meaning, named_tables


def compile_project(
    project: Project, environ: Mapping[str, str], run: RunConstants, trees: Trees | None = None
) -> Result[Manifest, Problems]:
    found = list(project.findings)
    renderer = Renderer(project, environ, run, trees)
    found += renderer.share_macros()
    queries: dict[str, str] = {}
    calls: dict[str, Calls] = {}
    reads: dict[str, list[list[Comparison]]] = {}
    for name, pipeline in project.pipelines.items():
        text, calls[name] = renderer.render(pipeline)
        found += calls[name].found
        if text is not None:
            try:
                sinks = [sink.options.at for sink in calls[name].sinks]
                queries[name] = query_of(text, sinks, partial(_place_in, pipeline))
                if calls[name].watermarks:
                    queries[name], reads[name] = lift(queries[name], calls[name].watermarks)
            except Refusal as refusal:
                found.append(refusal.problem)

    ephemeral = {name for name, each in project.pipelines.items() if each.sidecar.materialization == "ephemeral"}
    found += _ephemeral_problems(ephemeral, calls) + _cycle_problems(calls)
    sources = source_nodes((call for own in calls.values() for call in own.sources), project, found)
    sources = with_watermarks(sources, reads, calls, found)
    nodes = sources | sink_nodes({name: own.sinks for name, own in calls.items()}, project, found)
    nodes |= check_nodes(project.pipelines.values(), project.pipelines, found)
    found += () if has_errors(found) else unknown_rejects(calls, nodes)
    if has_errors(found):
        return Failure(in_order(found))

    sieves = sieves_of(nodes)
    for name in project.pipelines:
        if name not in ephemeral:
            nodes[name] = _pipeline_node(name, ephemeral, project, queries, calls, sieves.get(name, ()))
    nodes = gate_sinks(with_routes(nodes, found))
    order = topological(
        {name: node.parents for name, node in nodes.items()}, lambda n: KINDS.index(type(nodes[n].work))
    )
    connections = {name: connection for name, connection in sorted(project.connections.items()) if connection}
    found += _unused(project, calls) + _hidden_dependencies(nodes)
    found += delivery_problems(nodes, connections)
    found += (*deleting_problems(nodes), *racing_problems(nodes)) if sieves else ()
    if has_errors(found):
        return Failure(in_order(found))
    return Success(
        Manifest(
            project.name,
            project.version,
            project.engine,
            connections,
            identify((nodes[name] for name in order), connections),
            _mentions(sources, nodes),
            {**project.variables, **{key: value for own in calls.values() for key, value in own.variables.items()}},
            in_order(found),
        )
    )


def _place_in(pipeline: PipelineFile, text: str, offset: int) -> Place:
    return Place(pipeline.file, source_line(pipeline.template, text, text.count("\n", 0, offset) + 1))


def _pipeline_node(
    name: str,
    ephemeral: set[str],
    project: Project,
    queries: Mapping[str, str],
    calls: Mapping[str, Calls],
    sieves: tuple[tuple[str, CheckRule], ...],
) -> Node:
    inlined = sorted(ephemeral.intersection(calls[name].refs))
    parents = set()
    for own in (calls[each] for each in (name, *inlined)):
        parents |= {source_table(call.connection, call.entity) for call in own.sources} | (own.refs.keys() - inlined)
    aside = sorted({node for each in (name, *inlined) for node in calls[each].rejects} - parents)
    sql = inline(queries[name], {each: queries[each] for each in inlined})
    work = Pipeline(
        sql, project.pipelines[name], tuple(project.pipelines[each] for each in inlined), sieves, tuple(aside)
    )
    return Node(name, work, tuple(sorted(parents.union(aside))))


def _ephemeral_problems(ephemeral: set[str], calls: Mapping[str, Calls]) -> list[Problem]:
    found = []
    for name in ephemeral:
        for target in ephemeral.intersection(calls[name].refs):
            message = f"ephemeral '{name}' refers to ephemeral '{target}'"
            found.append(Problem(Code.EPHEMERAL_CHAIN, message, calls[name].refs[target], "make one of them a view"))
        for sink in calls[name].sinks:
            message = f"ephemeral '{name}' has a sink"
            found.append(Problem(Code.BAD_SINK, message, sink.options.at, "make it a table or a view"))
    return found


def _cycle_problems(calls: Mapping[str, Calls]) -> list[Problem]:
    found = []
    reads = {
        name: {node: at for node, (_, at) in own.rejects.items() if node in calls} | own.refs
        for name, own in calls.items()
    }
    for cycle in cycles({name: list(own) for name, own in reads.items()}):
        path = [*cycle, cycle[0]]
        message = "pipelines refer to each other in a cycle: " + listed(path, 100).replace(", ", " -> ")
        found.append(Problem(Code.CYCLE, message, reads[path[0]][path[1]], "remove one of these ref() calls"))
    return found


def _unused(project: Project, calls: Mapping[str, Calls]) -> list[Problem]:
    consumed = {target for own in calls.values() for target in own.refs}
    hint = "add INSERT INTO {{ sink(...) }}, ref() it from another pipeline, or delete it"
    return [
        Problem(Code.UNUSED_PIPELINE, f"pipeline '{name}' has no sink and no consumer", Place(pipeline.file, 1), hint)
        for name, pipeline in project.pipelines.items()
        if name not in consumed and not calls[name].sinks
    ]


def _hidden_dependencies(nodes: Mapping[str, Node]) -> list[Problem]:
    found = []
    tables = {name.lower(): name for name in nodes}
    for node in nodes.values():
        if not isinstance(node.work, Pipeline):
            continue
        sql, known = node.work.sql, {name.lower() for name in (node.name, *node.parents)}
        # The pattern is a cheap first look; the lexer then rules out comments and strings.
        for match in re.finditer(r'(?i)\bstaging\."?(\w+)', sql):
            if (named := match[1].lower()) in tables and named not in known and named in named_tables(sql):
                if tables[named] in reachable([node.name], lambda name: nodes[name].parents):
                    continue
                at = _place_in(node.work.origin, sql, match.start())
                message = f"staging.{tables[named]} is named directly, so it and its checks may not have run"
                found.append(Problem(Code.HIDDEN_DEPENDENCY, message, at, "name it with ref() or source()"))
    return found


def _mentions(sources: Mapping[str, Node], nodes: Mapping[str, Node]) -> dict[str, int]:
    counts = Counter[str]()
    for node in nodes.values():
        match node.work:
            case Pipeline(sql) | Check(check=CheckRule(rule=CustomSql(sql=sql))) if "src_" in sql.lower():
                counts.update(re.findall(r"\bsrc_\w+", " ".join(meaning(sql)).lower()))
    return {name: counts[name.lower()] for name in sources}
