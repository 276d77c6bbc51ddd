"""A run's warnings of partial results. Tracing lineage takes a parser, so only SQL that could be at fault is traced."""

from collections.abc import Collection
from dataclasses import replace

from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Manifest, Pipeline
from pz_pure.plan.needs import of_plain_copy
from pz_pure.plan.selection import with_ancestors
from pz_pure.problems import Problems


def partial_results_in(manifest: Manifest, selected: Collection[str]) -> Problems:
    slices = (name for name, load in manifest.sources(selected).items() if load.read.sync)
    below = reachable(slices, manifest.children.__getitem__).intersection(selected)
    if all(of_plain_copy(work.sql) for name in below if isinstance(work := manifest.nodes[name].work, Pipeline)):
        return ()
    from pz_pure.review.lineage.partial import partial_results

    kept = with_ancestors(manifest, below)
    return partial_results(
        replace(manifest, nodes={name: node for name, node in manifest.nodes.items() if name in kept})
    )
