"""Which nodes set rows aside, and which pipelines read those rows."""

from collections.abc import Iterator, Mapping

from pz_pure.codes import Code
from pz_pure.compile.calls import Calls
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Check, Manifest, Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.problems import Problem, suggest
from pz_pure.project.model import CheckRule, CustomSql
from pz_pure.sqltext import fold, named_tables, rejects_table


def sieves_of(nodes: Mapping[str, Node]) -> dict[str, tuple[tuple[str, CheckRule], ...]]:
    """By pipeline, its checks that quarantine, each with its node's name."""
    sieves: dict[str, tuple[tuple[str, CheckRule], ...]] = {}
    for name, node in nodes.items():
        if isinstance(work := node.work, Check) and work.check.max_rejects is not None:
            sieves[work.pipeline] = (*sieves.get(work.pipeline, ()), (name, work.check))
    return sieves


def unknown_rejects(calls: Mapping[str, Calls], nodes: Mapping[str, Node]) -> Iterator[Problem]:
    """`nodes` has the sources and the checks."""
    if not any(own.rejects for own in calls.values()):
        return
    loads = {name: node.work for name, node in nodes.items() if isinstance(node.work, SourceLoad)}
    sifting = {*sieves_of(nodes), *(name for name in loads if nodes[name].quarantines)}
    for name, (label, at) in (each for own in calls.values() for each in own.rejects.items()):
        if name in sifting:
            continue
        if name in loads or name in calls:
            option = "`on_error: quarantine` on its read" if name in loads else "`on_fail: quarantine` on a check"
            yield Problem(Code.BAD_QUARANTINE, f"rejects() names {label}, which rejects no rows", at, f"set {option}")
        else:
            hint = suggest(label, [*calls, *(load.key for load in loads.values())], "correct the name")
            message = f"rejects() names {label}, which is neither a pipeline nor a source that one reads"
            yield Problem(Code.BAD_REFERENCE, message, at, hint)


def racing_problems(nodes: Mapping[str, Node]) -> Iterator[Problem]:
    """A check takes its rows out as its pipeline is built, when any table but those above may be absent or unsifted."""
    owners = {fold(table): name for name in nodes for table in (name, rejects_table(name))}
    for pipeline, sieves in sieves_of(nodes).items():
        for _, check in sieves:
            named = named_tables(check.rule.sql) if isinstance(check.rule, CustomSql) else ()
            if others := {owners[table] for table in named if table in owners} - {pipeline}:
                above = reachable([pipeline] if pipeline in nodes else [], lambda each: nodes[each].parents)
                for other in sorted(others - above):
                    message = f"this check quarantines by staging.{other}, which may not be built before {pipeline}"
                    hint = f"join it in {pipeline} with ref() or source(), and check the joined column"
                    yield Problem(Code.BAD_QUARANTINE, message, check.at, hint)


def is_routed(manifest: Manifest, name: str) -> bool:
    """Whether the node's rejects reach a sink."""
    table, nodes = fold(rejects_table(name)), manifest.nodes
    children = ((child, nodes[child].work) for child in manifest.children[name])
    readers = [child for child, work in children if isinstance(work, Pipeline) and table in named_tables(work.sql)]
    return any(nodes[each].kind == "SinkWrite" for each in reachable(readers, manifest.children.__getitem__))


def row_parents(node: Node) -> list[str]:
    """The parents whose own rows it reads, and not only their rejects."""
    aside = node.work.only_rejects_of if isinstance(node.work, Pipeline) else ()
    return [parent for parent in node.parents if parent not in aside]


def deleting_problems(nodes: Mapping[str, Node]) -> Iterator[Problem]:
    """A changed row that a pipeline leaves out is deleted from the target, and a rejected one must not be."""
    for name, node in nodes.items():
        if isinstance(sink := node.work, SinkWrite) and sink.route:
            for above in sorted(reachable([sink.pipeline], lambda each: row_parents(nodes[each]))):
                work = nodes[above].work
                if isinstance(work, Pipeline) and work.sieves:
                    if sink.route.source not in reachable([above], lambda each: row_parents(nodes[each])):
                        continue
                    message = f"a change that this check rejects would delete its row from {name}"
                    hint = "let the check block, or use `on_delete: ignore`"
                    yield Problem(Code.BAD_QUARANTINE, message, work.sieves[0][1].at, hint)
