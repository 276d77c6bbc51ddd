"""run_results.json. Each node is encoded once, and the file is those pieces joined."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pz_pure.run.results import NodeResult, RunStatus
from pz_pure.run.stalls import stall_of
from pz_pure.state.entries import FULL_SCHEMA, columns_json, watermark_of

_COMPACT = json.JSONEncoder(separators=(",", ":"))
_REMOTE = ("requests", "wireBytes", "remoteMs", "throttled")
_ALWAYS_CHEAP = 256 * 2**10


class RunHeader(NamedTuple):
    run_id: str
    started_at: str
    status: RunStatus = "running"
    finished_at: str | None = None
    phases_ms: Mapping[str, int] | None = None


def timings(result: NodeResult) -> dict[str, int] | None:
    stalls = result.work.stalls_ms
    return {"producerStallMs": stalls[0], "consumerStallMs": stalls[1]} if stalls else None


def details(result: NodeResult) -> dict[str, object]:
    """The fields that a node has only where they apply. Its `node_completed` event has them too."""
    work = result.work
    stages = {f"{stage.name}Ms": stage.ms for stage in work.stages}
    stages |= {f"{stage.name}StartMs": stage.start_ms for stage in work.stages}
    files = [
        {"path": f.path, "size": f.size, "modifiedNs": f.modified_ns, "changedNs": f.changed_ns, "inode": f.inode}
        for f in work.files
    ]
    caught_up = work.progress.caught_up if work.progress and not work.provenance else None
    captured = work.progress and work.progress.captured
    sent = work.delivery if work.delivery and (work.delivery.resumed or result.status != "success") else None
    stall = stall_of(result)
    fields: dict[str, object] = {
        "delivery": sent and {"abort_semantics": "none", "rows_visible": sent.confirmed, "resumed_rows": sent.resumed},
        "quarantine": None
        if work.rejected is None
        else {"read": work.read, "passed": work.rows, "rejected": work.rejected},
        "provenance": work.provenance,
        "cdc": captured and {key: getattr(captured, key) for key in ("inserts", "updates", "deletes", "position")},
        "caughtUp": caught_up,
        "connector": result.connector,
        "connection": result.connector and result.node.connection,
        "strategy": result.strategy and result.strategy.removesuffix("_stream"),
        "stages": stages,
        "attempts": result.attempts,
        "remote": {key: math.ceil(value) for key, value in zip(_REMOTE, work.remote, strict=True) if value},
        "stallHint": stall and stall.label,
        "stagedAs": work.staged_as,
        "inPlaceFiles": files,
    }
    return {key: value for key, value in fields.items() if value or value is False}


def outcome(result: NodeResult) -> dict[str, object]:
    node, work = result.node, result.work
    return {
        "kind": node.kind,
        "name": node.name,
        "status": result.status,
        "rows": work.rows,
        "durationMs": work.duration_ms,
    }


def node_json(result: NodeResult) -> str:
    error = result.error and {"code": result.error.code, "message": result.error.text}
    work, progress = result.work, result.work.progress
    mark = watermark_of(progress.watermark) if progress and progress.watermark else None
    recorded = {
        "startMs": result.start_ms,
        "timings": timings(result),
        "ops": work.operations and work.operations._asdict(),
        "observed_schema": work.observed and {"columns": columns_json(work.observed), "hintsHash": FULL_SCHEMA},
        "watermark": mark and mark.mark and {"cursor": mark.cursor, "type": mark.type, "value": mark.mark.text},
    }
    present = {key: value for key, value in recorded.items() if value or value == 0}
    return _COMPACT.encode({"id": result.node.id, **outcome(result), "error": error, **present, **details(result)})


def phases_json(phases_ms: Mapping[str, int]) -> dict[str, int]:
    order = ("load", "compile", "validate", "restoreCheck", "plan", "execute", "finalize")
    return {f"{phase}Ms": phases_ms.get(phase, 0) for phase in order if phase in phases_ms or phase != "finalize"}


def results_json(header: RunHeader, nodes: Sequence[str]) -> str:
    top = {"version": 1, "runId": header.run_id, "status": header.status, "startedAt": header.started_at}
    top |= {"finishedAt": header.finished_at} if header.finished_at else {}
    phases = f',"phases":{_COMPACT.encode(phases_json(header.phases_ms))}' if header.phases_ms else ""
    return f'{_COMPACT.encode(top)[:-1]},"nodes":[{",".join(nodes)}]{phases}}}\n'


def rewrite_delay(size: int, last_cost: float, committed: bool) -> float:
    """How many seconds after one write the next is due.

    Writing takes at most a twentieth of the run's time, so its cost is not quadratic. While the file is small, a
    sink's commit is recorded at once.
    """
    if committed:
        return 0 if size <= _ALWAYS_CHEAP else 20 * last_cost
    return max(0.1, 20 * last_cost)
