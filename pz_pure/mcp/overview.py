"""What a client is told of a project and of its connectors. No option's value is in it."""

from collections.abc import Mapping, Sequence

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.render import Renderer
from pz_pure.document import Doc, Entries
from pz_pure.mcp import connection_edits, holds
from pz_pure.plan.selection import flows_of
from pz_pure.problems import Problem, Problems, suggest
from pz_pure.project import connections, entities
from pz_pure.project.model import Project
from pz_pure.schemas import options_schema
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
    project: Project, files: Mapping[str, str], manifest: Manifest | None, environ: Mapping[str, str]
) -> dict[str, object]:
    """It needs no manifest to say what each pipeline calls."""
    renderer, pipelines = Renderer(project, environ, RunConstants(), None), []
    renderer.share_macros()
    for name, pipeline in project.pipelines.items():
        _, calls = renderer.render(pipeline)
        sources, sinks = (sorted({f"{c.connection}.{c.entity}" for c in own}) for own in (calls.sources, calls.sinks))
        pipelines.append({"name": name, "refs": sorted(calls.refs), "sources": sources, "sinks": sinks})
    return {
        "name": project.name,
        "flows": _flows(manifest) if manifest else [],
        "connections": _connections(project, files.get(connections.FILE, "")),
        "pipelines": pipelines,
    }


def _connector(spec: ConnectorSpec) -> dict[str, object]:
    reads = spec.can(Capability.NATIVE_SCAN, Capability.ARROW_READ)
    writes = spec.can(Capability.NATIVE_COPY, Capability.ARROW_WRITE, Capability.QUERY_WRITE)
    shared = (option for option in connections.CONNECTION if option.name not in ("connector", "entities"))
    return {
        "name": spec.name,
        "source": reads,
        "sink": writes,
        "capabilities": ", ".join(sorted(spec.capabilities)),
        "connection_schema": options_schema((*spec.connection, *shared), references=True),
        "dataset_schema": options_schema((*spec.read, *entities.READ)) if reads else None,
        "write_schema": options_schema((*spec.write, *entities.WRITE)) if writes else None,
    }


def connector_reference(specs: Sequence[ConnectorSpec], only: str | None) -> Result[list[dict[str, object]], Problems]:
    if only is not None and only not in (names := [spec.name for spec in specs]):
        return Failure(
            (Problem(Code.CONNECTOR_MISSING, f"there is no connector {only!r}", None, suggest(only, names)),)
        )
    return Success([_connector(spec) for spec in specs if only in (None, spec.name)])
