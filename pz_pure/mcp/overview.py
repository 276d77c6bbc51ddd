"""What a client is told of a project and of its connectors. No option's value is in it."""

from collections.abc import Mapping, Sequence

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.render import Renderer, Trees
from pz_pure.document import Doc, Entries
from pz_pure.mcp import connection_edits, holds
from pz_pure.plan.selection import flows_of
from pz_pure.problems import Problem, Problems, suggest
from pz_pure.project import connections
from pz_pure.project.editors import connector_schemas
from pz_pure.project.model import Project
from pz_pure.spec import Capability, ConnectorSpec


def _under(doc: Doc, key: str) -> Doc | None:
    return entry.value if isinstance(doc, Entries) and (entry := doc.find(key)) else None


def _connections(project: Project, text: str) -> list[dict[str, object]]:
    found: list[dict[str, object]] = []
    held = holds.held(text)
    for _, name, doc in connection_edits.declared(text).map(lambda every: every.entries).value_or(()):
        declared, connection = _under(doc, "entities"), project.connections.get(name)
        own = [
            {"name": entity, **{f"has_{side}": _under(body, side) is not None for side in ("read", "write")}}
            for _, entity, body in (declared.entries if isinstance(declared, Entries) else ())
        ]
        found.append({"name": name, "connector": connection and connection.spec.name, "entities": own})
        found[-1] |= {"held": True} if name in held else {}
    return found


def _flows(manifest: Manifest) -> list[str]:
    """Each by the first of its last pipelines, which is a name that selects it."""
    pipelines = {name for name, node in manifest.nodes.items() if node.kind == "Pipeline"}
    ends = {name for name in pipelines if pipelines.isdisjoint(manifest.children[name])}
    return sorted(min(flow & ends or flow) for flow in flows_of(manifest))


def overview(
    project: Project, files: Mapping[str, str], manifest: Manifest | None, environ: Mapping[str, str], trees: Trees
) -> dict[str, object]:
    """It needs no manifest to say what each pipeline calls."""
    renderer, pipelines = Renderer(project, environ, RunConstants(), trees), []
    renderer.share_macros()
    for name, pipeline in project.pipelines.items():
        _, calls = renderer.render(pipeline)
        sources, sinks = (sorted({f"{c.connection}.{c.entity}" for c in own}) for own in (calls.sources, calls.sinks))
        pipelines.append({"name": name, "refs": sorted(calls.refs), "sources": sources, "sinks": sinks})
        if calls.rejects:
            pipelines[-1]["rejects"] = sorted(label for label, _ in calls.rejects.values())
    return {
        "name": project.name,
        "flows": _flows(manifest) if manifest else [],
        "connections": _connections(project, files.get(connections.FILE, "")),
        "pipelines": pipelines,
    }


def _connector(spec: ConnectorSpec) -> dict[str, object]:
    reads = spec.can(Capability.NATIVE_SCAN, Capability.ARROW_READ)
    writes = spec.can(Capability.NATIVE_COPY, Capability.ARROW_WRITE, Capability.QUERY_WRITE)
    connection, read, write = connector_schemas(spec)
    required = [option.name for option in spec.connection if option.required]  # `connector` is an input of its own.
    return {
        "name": spec.name,
        "source": reads,
        "sink": writes,
        "capabilities": ", ".join(sorted(spec.capabilities)),
        "connection_schema": connection | {"required": required},
        "dataset_schema": read if reads else None,
        "write_schema": write if writes else None,
    }


def connector_reference(specs: Sequence[ConnectorSpec], only: str | None) -> Result[list[dict[str, object]], Problems]:
    if only is not None and only not in (names := [spec.name for spec in specs]):
        return Failure(
            (Problem(Code.CONNECTOR_MISSING, f"there is no connector {only!r}", None, suggest(only, names)),)
        )
    return Success([_connector(spec) for spec in specs if only in (None, spec.name)])
