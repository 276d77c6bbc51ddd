"""Which reads are incremental, and which writes may follow them."""

from collections.abc import Iterator, Mapping, Sequence

from pz_pure.codes import Code
from pz_pure.compile.calls import Calls, source_table
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Node, SinkWrite, SourceLoad
from pz_pure.compile.watermarks import Comparison
from pz_pure.hidden import show
from pz_pure.problems import Problem, Refusal
from pz_pure.project.model import Capture, Connection, Feed, Incremental, Read
from pz_pure.project.sync import declared_cursor
from pz_pure.spec import Capability, Side
from pz_pure.sqltext import fold, meaning
from pz_pure.state.marks import cursor_type_of

Reads = Mapping[str, Sequence[Sequence[Comparison]]]
"""By pipeline, the comparisons at each place where it reads a table with a watermark."""


def with_watermarks(
    sources: Mapping[str, Node], reads: Reads, calls: Mapping[str, Calls], found: list[Problem]
) -> dict[str, Node]:
    by_table: dict[str, dict[str, list[Sequence[Comparison]]]] = {}
    for pipeline, own in reads.items():
        for comparisons in own:
            by_table.setdefault(comparisons[0].table, {}).setdefault(pipeline, []).append(comparisons)
    for pipeline, called in calls.items():
        for call in called.sources:
            readers = by_table.get(source_table(call.connection, call.entity))
            if readers and pipeline not in readers and not any(mark[:2] == call[:2] for mark in called.watermarks):
                message = f"{call.connection}.{call.entity} is read whole here, but with a watermark in {min(readers)}"
                hint = "add the same comparison, or read the whole table through a second entity with the same path"
                found.append(Problem(Code.READERS_DISAGREE, message, call.options.at, hint))
    nodes = dict(sources)
    for table, readers in by_table.items():
        if table in sources and isinstance(load := sources[table].work, SourceLoad):
            try:
                sync = _declared(load.read, [each for own in readers.values() for each in own])
                nodes[table] = sources[table]._replace(work=load._replace(read=load.read._replace(sync=sync)))
            except Refusal as refusal:
                found.append(refusal.problem)
    return nodes


def _declared(read: Read, places: Sequence[Sequence[Comparison]]) -> Incremental:
    first, at = places[0], places[0][0].at
    if entry := read.options.doc.find("sync"):
        code = Code.TWO_SYNCS if isinstance(read.sync, Incremental) else Code.TWO_MECHANISMS
        raise Refusal(code, f"the entity has both watermark() and `sync` at {entry.at}", at, "keep one of the two")
    if read.sync:
        message = f"the entity has watermark(), but the option at {read.sync.at} makes it a feed"
        raise Refusal(Code.TWO_MECHANISMS, message, at, "keep one of the two")

    def essence(comparisons: Sequence[Comparison]) -> set[object]:
        return {(fold(c.column), c.bound.operator, tuple(w.lower() for w in meaning(c.bound.sql))) for c in comparisons}

    for comparisons in places:
        if len({fold(comparison.column) for comparison in comparisons}) > 1:
            raise Refusal(
                Code.TWO_CURSORS, "watermark() is compared with different columns", comparisons[-1].at, "use one cursor"
            )
        if essence(comparisons) != essence(first):
            message = f"the entity's watermark is used differently at {at}"
            raise Refusal(Code.READERS_DISAGREE, message, comparisons[0].at, "use the same comparisons in every reader")
    bounds = sorted((c.bound for c in first), key=lambda bound: (bound.operator, meaning(show(bound.sql))))
    floors, ceilings = (tuple(bound for bound in bounds if bound.operator[0] == side) for side in "><")
    if not floors:
        raise Refusal(Code.CEILING_ONLY, "the watermark has a ceiling but no floor", at, "add `column > watermark`")
    cursor = (
        declared_cursor(first[0].column, read.contract, Code.BAD_SQL_CURSOR, at)[0]
        if read.contract
        else first[0].column
    )
    stops = [comparison.stop for comparison in first if comparison.stop]
    return Incremental(cursor, floors, ceilings, f"least({', '.join(stops)})" if stops else None, at)


def contract_cursor_type(read: Read) -> str | None:
    cursor = read.sync.cursor if isinstance(read.sync, Incremental) else None
    return next((cursor_type_of(column.type) for column in read.contract or () if column.name == cursor), None)


def delivery_problems(nodes: Mapping[str, Node], connections: Mapping[str, Connection]) -> Iterator[Problem]:
    children: dict[str, list[str]] = {}
    for node in nodes.values():
        for parent in node.parents:
            children.setdefault(parent, []).append(node.name)
    for node in nodes.values():
        if not isinstance(load := node.work, SourceLoad):
            continue
        connection, sync = connections[load.connection], load.read.sync
        if connection.spec.review_sync:
            side = Side("read", load.entity, load.read.options, connection.options, captures=isinstance(sync, Capture))
            side = side._replace(
                contract=load.read.contract, cursor=sync.cursor if isinstance(sync, Incremental) else None
            )
            windowed = isinstance(sync, Incremental) and bool(sync.ceilings)
            kind = (contract_cursor_type(load.read) or "unknown") if isinstance(sync, Incremental) else None
            yield from connection.spec.review_sync(side, kind, windowed)
        if isinstance(sync, Feed) and sync.of_files and not connection.spec.can(Capability.TRACKS_FILES):
            message = f"connector {connection.spec.name} has no sync mode files"
            yield Problem(Code.BAD_WRITE_OPTION, message, sync.at, "use mode incremental")
        if isinstance(sync, Capture):
            if not connection.spec.can(Capability.CHANGE_CAPTURE):
                message = f"connector {connection.spec.name} cannot capture changes"
                yield Problem(Code.CANNOT_CAPTURE, message, sync.at, "use mode incremental")
            continue
        for name in sorted(reachable([node.name], lambda each: children.get(each, ()))) if sync else ():
            if isinstance(sink := nodes[name].work, SinkWrite):
                yield from _pairing(load.key, name, sink)


def _pairing(source: str, name: str, sink: SinkWrite) -> Iterator[Problem]:
    if sink.write.strategy == "replace":
        message = f"{name} would be replaced by only the new rows of {source}"
        hint = "merge or append, or read the source in full; for totals, merge the rows into a table and read that"
        yield Problem(Code.BAD_PAIRING, message, sink.at, hint)
    elif sink.write.strategy == "append" and sink.write.duplicates != "accept":
        message = f"{name} appends the new rows of {source}, and a failure or a tie can deliver a row twice"
        yield Problem(Code.APPEND_CONSENT, message, sink.at, "merge on keys, or consent with `duplicates: 'accept'`")
