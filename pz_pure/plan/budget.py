"""The memory budget."""

from typing import NamedTuple

from pz_pure.compile.manifest import Manifest
from pz_pure.units import percentage, size_bytes

QUEUE_BATCHES = 4
OVERHEAD_BYTES = 256 * 2**20
_DEFAULT_SHARE = 70
_LEAST_BYTES = 128 * 2**20


class Budget(NamedTuple):
    duckdb_bytes: int | None
    """None if it depends on the machine."""
    channel_bytes: int
    connector_bytes: int

    @property
    def total_bytes(self) -> int:
        return (self.duckdb_bytes or 0) + self.channel_bytes + self.connector_bytes + OVERHEAD_BYTES


def budget_for(manifest: Manifest) -> Budget:
    """A running node holds a full queue, and one more batch at each end of it."""
    engine = manifest.engine
    own = sum(each.spec.memory(each.options) for each in manifest.connections.values() if each.spec.memory)
    return Budget(size_bytes(engine.memory_limit or ""), engine.threads * (QUEUE_BATCHES + 2) * engine.batch_bytes, own)


def memory_limit(manifest: Manifest, available: int) -> int:
    """DuckDB's limit on a machine, or in a container, with `available` bytes."""
    budget = budget_for(manifest)
    if budget.duckdb_bytes is not None:
        return budget.duckdb_bytes
    if share := percentage(manifest.engine.memory_limit or ""):
        return available * share // 100
    return max(available * _DEFAULT_SHARE // 100 - budget.total_bytes, available // 4, _LEAST_BYTES)
