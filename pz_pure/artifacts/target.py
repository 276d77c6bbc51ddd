"""The files under .pz/target. The same project gives the same bytes, on any machine."""

import json
import re

from pz_pure.compile.endpoints import location
from pz_pure.compile.manifest import Check, Manifest, Node, Pipeline, SinkWrite, SourceLoad, Work
from pz_pure.hidden import show
from pz_pure.project import connections
from pz_pure.project.model import NOW, WATERMARK, Incremental


def pretty(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def snake_kind(node: Node) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", node.kind).lower()


def manifest_json(manifest: Manifest) -> str:
    def file(node: Node) -> str:
        work = manifest.nodes[node.work.pipeline].work if isinstance(node.work, Check) else node.work
        return work.origin.file if isinstance(work, Pipeline) else connections.FILE

    nodes = [
        {
            "id": node.id,
            "kind": snake_kind(node),
            "name": node.name,
            "dependsOn": [manifest.nodes[parent].id for parent in node.parents],
            "tags": node.tags,
            "file": file(node),
            "fingerprint": node.fingerprint,
        }
        for node in manifest.nodes.values()
    ]
    return pretty({"project": manifest.project, "version": manifest.version, "generatedBy": "pz", "nodes": nodes})


def compiled_sql(manifest: Manifest) -> dict[str, str]:
    """Each pipeline's query by file name, under one comment per output."""
    files = {}
    for node in manifest.nodes.values():
        if isinstance(node.work, Pipeline):
            below = (manifest.nodes[child] for child in manifest.children[node.name])
            outputs = (
                _output(child.name, child.work, manifest) for child in below if isinstance(child.work, SinkWrite)
            )
            cursors = (_cursor(manifest.nodes[parent].work) for parent in node.parents)
            files[f"{node.name}.sql"] = "".join((*outputs, *cursors)) + show(node.work.sql) + "\n"
    return files


def _cursor(load: Work) -> str:
    """The bounds are applied as the source lands, so the query shows `true` in their place."""
    if not (isinstance(load, SourceLoad) and isinstance(sync := load.read.sync, Incremental)):
        return ""
    bounds = " and ".join(
        " ".join(f"{sync.cursor} {b.operator} {show(b.sql)}".split()) for b in sync.floors + sync.ceilings
    )
    return f"-- incremental: {load.key} ({bounds.replace(WATERMARK, 'watermark').replace(NOW, 'run_started_at')})\n"


def _output(name: str, sink: SinkWrite, manifest: Manifest) -> str:
    connection = manifest.connections[sink.connection]
    place = location(sink, connection)
    return f"-- output: {name} ({(place and place.format) or connection.spec.name}, {sink.write.strategy})\n"
