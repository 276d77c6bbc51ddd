"""The comparison of two versions, as a value."""

from typing import NamedTuple

from pz_pure.artifacts.outline import Settings
from pz_pure.compile.manifest import Manifest, SinkWrite
from pz_pure.project.model import Engine
from pz_pure.review.diff.changes import Difference, NodeChange, Version, node_changes
from pz_pure.review.diff.hazard import Hazard
from pz_pure.review.diff.hazards import hazards
from pz_pure.review.diff.rows import SinkRows
from pz_pure.spec import Capability


class Report(NamedTuple):
    nodes: tuple[NodeChange, ...]
    hazards: tuple[Hazard, ...]
    engine: tuple[Difference, ...] = ()
    """Settings that change the plan and no node."""
    data: tuple[SinkRows, ...] | None = None
    only_ids: bool = False
    """Whether the base is a manifest that says nothing else of its nodes."""
    no_project: bool = False
    """Whether the base is a commit with no project in this folder."""

    @property
    def is_empty(self) -> bool:
        return not (self.nodes or self.hazards or self.engine)


def compare(base: Version, head: Version) -> Report:
    nodes = node_changes(base, head)
    if any(entry.options is None for entry in base.outline.values()):
        return Report(nodes, (), only_ids=True)
    return Report(nodes, hazards(base, head, nodes))


def table_sinks(manifest: Manifest) -> frozenset[str]:
    """Files cannot merge, and an API cannot replace."""
    both = {Capability.MERGE, Capability.REPLACE}
    databases = {name for name, each in manifest.connections.items() if both <= each.spec.capabilities}
    nodes = manifest.nodes.values()
    return frozenset(node.name for node in nodes if isinstance(node.work, SinkWrite) and node.connection in databases)


def engine_settings(engine: Engine) -> Settings:
    return {
        "backend": engine.backend,
        "force_universal": engine.force_universal,
        "pushdown": engine.pushdown,
        "stage": "always" if engine.always_stage else "auto",
        "on_source_drift": engine.on_source_drift,
    }
