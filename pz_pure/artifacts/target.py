"""The files under .pz/target. The same project gives the same bytes, on any machine."""

import json

from pz_pure.artifacts.outline import bounds_text, entry_json, outline_of
from pz_pure.compile.endpoints import location
from pz_pure.compile.manifest import Manifest, Pipeline, SinkWrite, SourceLoad, Work
from pz_pure.hidden import show
from pz_pure.project.model import Incremental


def pretty(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def manifest_json(manifest: Manifest) -> str:
    outline = outline_of(manifest)
    nodes = [entry_json(outline[name], outline, node.tags) for name, node in manifest.nodes.items()]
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
    return f"-- incremental: {load.key} ({bounds_text(sync)})\n"


def _output(name: str, sink: SinkWrite, manifest: Manifest) -> str:
    connection = manifest.connections[sink.connection]
    place = location(sink, connection)
    return f"-- output: {name} ({(place and place.format) or connection.spec.name}, {sink.write.strategy})\n"
