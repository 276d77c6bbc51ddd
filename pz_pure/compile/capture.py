"""Which writes may follow a change-captured read, and the route of each one's deletes."""

from collections.abc import Mapping

from pz_pure.codes import Code
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Node, Route, SinkWrite, SourceLoad
from pz_pure.compile.rejects import row_parents
from pz_pure.problems import Problem, Refusal, listed
from pz_pure.project.model import Capture


def with_routes(nodes: Mapping[str, Node], found: list[Problem]) -> dict[str, Node]:
    loads = {
        name: node.work for name, node in nodes.items() if isinstance(node.work, SourceLoad) and node.work.read.sync
    }
    any_captured = any(isinstance(load.read.sync, Capture) for load in loads.values())
    routed, slots = dict(nodes), dict[tuple[str, str], SourceLoad]()
    for load in loads.values():
        if (
            isinstance(sync := load.read.sync, Capture)
            and sync.slot
            and (first := slots.setdefault((load.connection, sync.slot), load)) is not load
        ):
            found.append(
                Problem(Code.DUPLICATE_NAME, f"{first.key} has the slot {sync.slot} too", sync.at, "give each its own")
            )
    for name, node in nodes.items():
        if isinstance(sink := node.work, SinkWrite) and (any_captured or sink.write.on_delete):
            above = sorted(reachable([sink.pipeline], lambda each: row_parents(nodes[each])) & loads.keys())
            try:
                route = _route(name, sink, nodes, {source: loads[source] for source in above})
                routed[name] = node._replace(work=sink._replace(route=route))
            except Refusal as refusal:
                found.append(refusal.problem)
    return routed


def _route(name: str, sink: SinkWrite, nodes: Mapping[str, Node], loads: Mapping[str, SourceLoad]) -> Route | None:
    """`loads` are those above the sink that read only what is new."""
    write = sink.write
    source = next((source for source, load in loads.items() if isinstance(load.read.sync, Capture)), None)
    if source is None:
        if write.on_delete:
            message = f"{name} has on_delete, but no source above it captures changes"
            raise Refusal(Code.UNROUTABLE_DELETES, message, sink.at, "remove it, or set `sync: {mode: cdc}`")
        return None
    key = loads[source].key
    if write.strategy != "merge":
        raise Refusal(Code.BAD_PAIRING, f"{name} gets the changes of {key}, but is not a merge", sink.at, "make it one")
    if write.on_delete is None:
        message = f"{name} does not say what a row deleted from {key} does to it"
        raise Refusal(Code.NO_ON_DELETE, message, sink.at, "set `on_delete` to delete, soft or ignore")
    from pz_pure.compile.routes import Mixing, Untraceable, trace  # It imports sqlglot.

    try:
        if len(loads) > 1:
            raise Untraceable(
                f"it combines {listed(load.key for load in loads.values())}, and sees only the new rows of each"
            )
        route = Route(source, tuple(trace(nodes, source, sink.pipeline, each) for each in write.keys))
        return None if write.on_delete == "ignore" else route
    except Untraceable as reason:
        hint = "merge the rows on the source's key into a table, and do the rest in a flow that reads that table"
        if write.on_delete == "ignore":
            if isinstance(reason, Mixing):
                raise Refusal(
                    Code.PARTIAL_RESULT, f"{name} gets only the changes of {key}, but {reason}", sink.at, hint
                ) from None
            return None
        raise Refusal(
            Code.UNROUTABLE_DELETES, f"the deletes of {key} cannot reach {name}: {reason}", sink.at, hint
        ) from None
