"""source() and sink() calls become nodes, each with its options from exactly one place."""

from collections.abc import Iterable, Mapping

from pz_pure.codes import Code
from pz_pure.compile.calls import EntityCall, source_table
from pz_pure.compile.manifest import Node, SinkWrite, SourceLoad, Work
from pz_pure.document import value_of
from pz_pure.problems import Place, Problem, suggest
from pz_pure.project.connections import secrets_in
from pz_pure.project.entities import check_entity_name, read_side, write_side
from pz_pure.project.model import Connection, Project
from pz_pure.spec import Location, Side


def source_nodes(calls: Iterable[EntityCall], project: Project, found: list[Problem]) -> dict[str, Node]:
    """One node per entity, however many calls read it."""
    by_entity: dict[tuple[str, str], list[EntityCall]] = {}
    for call in calls:
        if _connection(call, "source", project, found):
            by_entity.setdefault((call.connection, call.entity), []).append(call)
    taken = {name.lower(): Place(pipeline.file, 1) for name, pipeline in project.pipelines.items()}
    nodes: dict[str, Node] = {}
    folded: dict[str, str] = {}
    for (name, entity), readers in sorted(by_entity.items()):
        key, table = f"{name}.{entity}", source_table(name, entity)
        if (load := _source(readers, project, found)) is None:
            continue
        if table.lower() in taken:
            message = f"this pipeline has the name of the staging table of {key}"
            found.append(Problem(Code.STAGING_NAME_TAKEN, message, taken[table.lower()], "rename the pipeline"))
        if (first := folded.setdefault(table.lower(), key)) != key:
            message = f"{first} and {key} would both be staged as {table}"
            found.append(Problem(Code.DUPLICATE_NAME, message, load.at, "rename one entity, and give it a `path`"))
        nodes[table] = Node(table, load, ())
    return nodes


def sink_nodes(calls: Mapping[str, list[EntityCall]], project: Project, found: list[Problem]) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    sinks: dict[str, SinkWrite] = {}
    targets: dict[str, object] = {}
    for pipeline, call in ((pipeline, call) for pipeline, own in calls.items() for call in own):
        if (connection := _connection(call, "sink", project, found)) is None:
            continue
        key, at = f"{call.connection}.{call.entity}", call.options.at
        if write := connection.writes.get(call.entity):
            _only_in_yaml([call], "write", write.options.doc.at, found)
        else:
            write = write_side(call.options, key, call.entity, connection, found)
        sink = SinkWrite(call.connection, call.entity, write, at, pipeline)
        label = key if key not in sinks else f"{key} {len(sinks)}"
        sinks[label], targets[label] = sink, (connection.spec.name, location(sink, connection) or key)
        nodes[key] = Node(key, sink, (pipeline,))
    by_name = {label: f"{sink.connection}.{sink.entity}".lower() for label, sink in sinks.items()}
    found += two_writers(sinks, by_name) + two_writers(sinks, targets)
    return nodes


def two_writers(sinks: Mapping[str, SinkWrite], targets: Mapping[str, object]) -> list[Problem]:
    found, writers = [], dict[object, SinkWrite]()
    for label, sink in sinks.items():
        if (first := writers.setdefault(targets[label], sink)) is not sink:
            other = f"as {first.connection}.{first.entity}, at {first.at}"
            message = f"{sink.connection}.{sink.entity} is written here and, {other}"
            found.append(Problem(Code.TWO_WRITERS, message, sink.at, "write it from one pipeline, with UNION ALL"))
    return found


def location(work: SourceLoad | SinkWrite, connection: Connection) -> Location | None:
    if connection.spec.locate is None:
        return None
    if isinstance(work, SourceLoad):
        return connection.spec.locate(Side("read", work.entity, work.read.options, connection.options))
    write = work.write
    return connection.spec.locate(Side("write", work.entity, write.options, connection.options, write.partition_by))


def own_secrets(work: Work, connections: Mapping[str, Connection]) -> list[str]:
    """Those among a read's or a write's own options."""
    match work:
        case SourceLoad(connection, _, read):
            return secrets_in(read.options, connections[connection].spec.read)
        case SinkWrite(connection, _, write):
            return secrets_in(write.options, connections[connection].spec.write)
    return []


def _connection(call: EntityCall, function: str, project: Project, found: list[Problem]) -> Connection | None:
    check_entity_name(call.entity, call.options.at, found)
    if call.connection not in project.connections:
        hint = suggest(call.connection, project.connections, "declare it in connections.yml")
        message = f"{function}() names the unknown connection '{call.connection}'"
        found.append(Problem(Code.BAD_REFERENCE, message, call.options.at, hint))
    return project.connections.get(call.connection)


def _source(calls: list[EntityCall], project: Project, found: list[Problem]) -> SourceLoad | None:
    name, entity, _ = calls[0]
    if (connection := project.connections[name]) is None:
        return None
    if read := connection.reads.get(entity):
        _only_in_yaml(calls, "read", read.options.doc.at, found)
        return SourceLoad(name, entity, read, read.options.doc.at)
    declaring = [call.options for call in calls if call.options.entries] or [calls[0].options]
    read = read_side(declaring[0], f"{name}.{entity}", entity, connection, found)
    for doc in declaring:
        if value_of(doc) != value_of(declaring[0]):
            message = f"the read of {name}.{entity} has different options at {declaring[0].at}"
            found.append(Problem(Code.TWO_SURFACES, message, doc.at, "give them once, in connections.yml"))
    return SourceLoad(name, entity, read, declaring[0].at)


def _only_in_yaml(calls: list[EntityCall], side: str, declared: Place, found: list[Problem]) -> None:
    for name, entity, options in calls:
        if options.entries:
            message = f"the {side} of {name}.{entity} has options both here and at {declared}"
            found.append(Problem(Code.TWO_SURFACES, message, options.at, "keep all of them in one of the two places"))
