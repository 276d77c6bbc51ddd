"""Which side of a read or a write held it up."""

from typing import NamedTuple

from pz_pure.run.results import NodeResult

_SHARE, _SHORTEST_MS = 0.6, 500
_LABELS = {"SourceLoad": ("ingest-bound", "source-bound"), "SinkWrite": ("sink-bound", "staging-bound")}
"""When the producer waited, and when the consumer did."""
_ADVICE = {
    "source-bound": "the source; read fewer rows or columns, or more at once",
    "ingest-bound": "staging; give DuckDB more threads or a faster disk",
    "staging-bound": "the rows to write; look at the query or the source above",
    "sink-bound": "the target; look at its load, a table's indexes, or the number of files or requests",
}


class Stall(NamedTuple):
    label: str
    percent: int

    def __str__(self) -> str:
        return f"{self.label} — {self.percent}% of its time went on waiting for {_ADVICE[self.label]}"


def stall_of(result: NodeResult) -> Stall | None:
    """Time with a request under way counts as a wait for the remote side."""
    work, kind = result.work, result.node.kind
    if kind not in _LABELS or result.status != "success" or work.duration_ms < _SHORTEST_MS:
        return None
    waits = list(zip(work.stalls_ms or (0, 0), _LABELS[kind], strict=True))
    waited, label = max(*waits, (work.requesting_ms, _LABELS[kind][kind == "SourceLoad"]))
    return Stall(label, min(100, 100 * waited // work.duration_ms)) if waited >= _SHARE * work.duration_ms else None
