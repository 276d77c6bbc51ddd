"""A run's events become spans and measurements. Only names, codes and figures pass, never a message or a value."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from pyrsistent import PSet, pmap, pset

from pz_pure.artifacts.events import Happening, NodeCompleted, NodeStarted, RunCompleted, RunStarted, event_fields
from pz_pure.compile.manifest import Node, SinkWrite, SourceLoad
from pz_pure.problems import Problem
from pz_pure.run.messages import BreakerChanged, RetryScheduled
from pz_pure.run.results import NodeResult

Attributes: TypeAlias = Mapping[str, str | int | bool]


class Open(NamedTuple):
    """A span starts. Its key is its own among those that are open."""

    key: str
    name: str
    parent: str | None
    at_ms: int
    attributes: Attributes = pmap()


class Mark(NamedTuple):
    key: str
    name: str
    at_ms: int
    attributes: Attributes


class Close(NamedTuple):
    key: str
    at_ms: int
    attributes: Attributes = pmap()
    error: str | None = None


class Measure(NamedTuple):
    name: str
    value: int
    labels: Attributes


Signal: TypeAlias = Open | Mark | Close | Measure


class Trace(NamedTuple):
    """One run so far. It has no id if it stops before it starts."""

    verb: str
    run_id: str
    began_ms: int
    started: bool = False
    running: PSet[str] = pset()
    code: str | None = None
    """Of its first error."""
    last_ms: int = 0


RUN, EXECUTE = "run", "phase.execute"
DURATION = "pz.node.duration"
METRICS = {
    "pz.run.completed": ("{run}", "Runs that ended"),
    DURATION: ("ms", "How long a node took"),
    "pz.rows_moved": ("{row}", "Rows that sources read and sinks wrote"),
    "pz.rows_rejected": ("{row}", "Rows put in quarantine"),
    "pz.bytes_moved": ("By", "Bytes that sources and sinks streamed"),
    "pz.batches": ("{batch}", "Batches that sources and sinks streamed"),
    "pz.remote.requests": ("{request}", "Requests to a server"),
    "pz.remote.wire_bytes": ("By", "Bytes to and from a server"),
    "pz.remote.remote_ms": ("ms", "Time spent waiting for a server"),
    "pz.remote.throttled": ("{request}", "Requests that a server throttled"),
}
NODE_ATTRIBUTES = {
    "status": "pz.node.status",
    "rows": "pz.node.rows",
    "quarantine.rejected": "pz.node.rejected",
    "strategy": "pz.node.strategy",
    "attempts": "pz.node.attempts",
    "provenance": "pz.node.provenance",
    "caughtUp": "pz.node.caught_up",
    "stagedAs": "pz.node.staged_as",
    "connector": "pz.connector",
    "connection": "pz.connection",
    **{f"stages.{stage}Ms": f"pz.stage.{stage}_ms" for stage in ("extract", "ingest", "egress", "write")},
    **{f"timings.{side}StallMs": f"pz.stall.{side}_ms" for side in ("producer", "consumer")},
    **{f"cdc.{change}": f"pz.cdc.{change}" for change in ("inserts", "updates", "deletes")},
    "ops.executed": "pz.ops.executed",
    "ops.retried": "pz.ops.retried",
    "ops.throttleWaitMs": "pz.ops.throttle_wait_ms",
    "delivery.abortSemantics": "pz.delivery.abort_semantics",
    "delivery.rowsVisible": "pz.delivery.rows_visible",
    "delivery.resumedRows": "pz.delivery.resumed_rows",
    "remote.requests": "pz.remote.requests",
    "remote.wireBytes": "pz.remote.wire_bytes",
    "remote.remoteMs": "pz.remote.remote_ms",
    "remote.throttled": "pz.remote.throttled",
}
"""By their paths in the `node_completed` event. Nothing else in it reaches a span."""
_RETRY = {"attempt": "attempt", "maxAttempts": "max_attempts", "delayMs": "delay_ms"}
_BREAKER = {"instance": "instance", "oldState": "old_state", "newState": "new_state", "coolDownMs": "cool_down_ms"}


def step(trace: Trace, what: Happening, at_ms: int) -> tuple[Trace | None, Sequence[Signal]]:
    """The trace is None once the run has ended. Times never go back, even if the clock does."""
    at_ms = max(at_ms, trace.last_ms, trace.began_ms)
    match what:
        case RunStarted(project, nodes):
            about: Attributes = {"pz.project": project, "pz.run.node_count": len(nodes)}
            opened = _open_run(trace, about), Open(EXECUTE, EXECUTE, RUN, at_ms)
            return trace._replace(started=True, last_ms=at_ms), opened
        case NodeStarted(node):
            return trace._replace(running=trace.running.add(_key(node)), last_ms=at_ms), [_open_node(node, at_ms)]
        case RetryScheduled(node) if _key(node) in trace.running:
            return trace, [Mark(_key(node), "retry_scheduled", at_ms, allowed(_fields(what), _RETRY))]
        case BreakerChanged():
            return trace, [Mark(RUN, "breaker.state_changed", at_ms, allowed(_fields(what), _BREAKER))]
        case NodeCompleted(result):
            code, running = trace.code or _code(result), trace.running.discard(_key(result.node))
            return trace._replace(running=running, code=code, last_ms=at_ms), [*_node_ended(trace, result, at_ms)]
        case Problem(code=found) if not found.is_warning:
            return trace._replace(code=trace.code or found.value), ()
        case RunCompleted(status, counts, _, phases_ms):
            tally = {f"pz.run.nodes.{name}": count for name, count in counts._asdict().items()}
            return None, [*_phases(trace, phases_ms, at_ms), *_run_ended(trace, status, at_ms, tally)]
    return trace, ()


def cut_short(trace: Trace, problems: Sequence[Problem] | None, at_ms: int) -> Sequence[Signal]:
    """Ends a run that sent no `run_completed`: `problems` refused it, or with None, an exception ended it."""
    at_ms = max(at_ms, trace.last_ms, trace.began_ms)
    code = next((each.code.value for each in problems or () if not each.code.is_warning), trace.code)
    status = "fatal" if problems is None or trace.started else "not_started"
    before = [*_abandoned(trace, at_ms), Close(EXECUTE, at_ms)] if trace.started else [_open_run(trace, {})]
    return [*before, *_run_ended(trace._replace(code=code), status, at_ms, {})]


def allowed(fields: Mapping[str, object], names: Mapping[str, str]) -> Attributes:
    """The single values that lie at these dotted paths, under their new names."""
    found = {}
    for path, name in names.items():
        value: object = fields
        for key in path.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        if isinstance(value, str | int):
            found[name] = value
    return found


def _fields(what: Happening) -> Mapping[str, object]:
    return named[1] if (named := event_fields(what)) else {}


def _key(node: Node) -> str:
    return f"node {node.name}"


def _code(result: NodeResult) -> str | None:
    return result.error.code.value if result.error and result.status == "failed" else None


def _run_label(trace: Trace) -> Attributes:
    return {"pz.run.id": trace.run_id} if trace.run_id else {}


def _open_run(trace: Trace, about: Attributes) -> Open:
    return Open(RUN, RUN, None, trace.began_ms, {**_run_label(trace), "pz.run.verb": trace.verb, **about})


def _open_node(node: Node, at_ms: int) -> Open:
    return Open(_key(node), f"node.{node.kind}", EXECUTE, at_ms, {"pz.node.id": node.id, "pz.node.name": node.name})


def _abandoned(trace: Trace, at_ms: int) -> list[Close]:
    return [Close(key, at_ms, error="fatal") for key in sorted(trace.running)]


def _node_ended(trace: Trace, result: NodeResult, at_ms: int) -> Iterator[Signal]:
    node, work, code = result.node, result.work, _code(result)
    attributes = allowed(_fields(NodeCompleted(result)), NODE_ATTRIBUTES)
    if _key(node) not in trace.running:
        yield _open_node(node, at_ms)
    if code:
        yield Mark(_key(node), "exception", at_ms, {"exception.type": code, "pz.error.code": code})
    yield Close(_key(node), at_ms, {**attributes, **({"error.type": code} if code else {})}, code)

    labels = {**_run_label(trace), "pz.node.kind": node.kind}
    if result.status != "skipped" and work.provenance != "carried_forward":
        yield Measure(DURATION, work.duration_ms, labels)
    counts: dict[str, object] = {name: value for name, value in attributes.items() if name in METRICS}
    if not work.provenance:
        counts["pz.rows_rejected"] = attributes.get("pz.node.rejected")
        if result.status == "success" and isinstance(node.work, SourceLoad | SinkWrite):
            counts |= {"pz.rows_moved": work.rows, "pz.bytes_moved": work.streamed[0], "pz.batches": work.streamed[1]}
    yield from (Measure(name, count, labels) for name, count in counts.items() if isinstance(count, int))


def _phases(trace: Trace, phases_ms: Mapping[str, int], at_ms: int) -> Iterator[Signal]:
    """Only their lengths are known. Those before `execute` ran back to back, in this order."""
    began = trace.began_ms
    for name, length in phases_ms.items():
        if name not in ("execute", "finalize"):
            yield Open(key := f"phase.{name}", key, RUN, began)
            yield Close(key, began := min(began + length, at_ms))
    executed = max(trace.last_ms, at_ms - phases_ms.get("finalize", 0))
    yield from _abandoned(trace, executed)
    yield Close(EXECUTE, executed)
    yield Open("phase.finalize", "phase.finalize", RUN, executed)
    yield Close("phase.finalize", at_ms)


def _run_ended(trace: Trace, status: str, at_ms: int, tally: Attributes) -> Iterator[Signal]:
    error = None if status == "success" else trace.code or status
    yield Close(RUN, at_ms, {"pz.run.status": status, **tally, **({"error.type": error} if error else {})}, error)
    yield Measure("pz.run.completed", 1, {**_run_label(trace), "pz.run.status": status})
