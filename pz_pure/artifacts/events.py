"""The event stream of a run. The console, NDJSON and API callers all see these values."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.artifacts.run_results import details, outcome, phases_json, timings
from pz_pure.compile.manifest import Check, Node, Pipeline
from pz_pure.hidden import show
from pz_pure.problems import Problem
from pz_pure.project.model import CheckRule, CustomSql
from pz_pure.run.messages import BreakerChanged, RetryScheduled
from pz_pure.run.results import NodeResult, RunStatus, Tally
from pz_pure.state.drift import Drift
from pz_pure.state.entries import FULL_SCHEMA, columns_json

_LONGEST_SQL = 65536


class RunStarted(NamedTuple):
    project: str
    nodes: tuple[Node, ...]


class NodeStarted(NamedTuple):
    node: Node


class NodeSql(NamedTuple):
    node: Node
    attempt: int
    sql: str


class NodeProgress(NamedTuple):
    node: Node
    rows: int
    bytes: int
    batches: int


class NodeCompleted(NamedTuple):
    result: NodeResult


class Notice(NamedTuple):
    """Something the user should know. It is a `connector_log` event if it is about a connection."""

    level: Literal["note", "warning"]
    message: str
    connection: str | None = None


class AmbiguousDates(NamedTuple):
    node: Node
    entity: str
    columns: tuple[str, ...]


class SourceDrifted(NamedTuple):
    node: Node
    entity: str
    policy: str
    changes: tuple[Drift, ...]
    observed: tuple[tuple[str, str], ...]


class KeysCollapsed(NamedTuple):
    node: Node
    keys: tuple[str, ...]
    groups: int
    extra_rows: int


class RetentionSwept(NamedTuple):
    runs: int = 0
    workdirs: int = 0
    bytes: int = 0
    failures: int = 0


class RunCompleted(NamedTuple):
    status: RunStatus
    counts: Tally
    duration_ms: int
    phases_ms: Mapping[str, int]
    results_file: str


Happening: TypeAlias = (
    RunStarted
    | NodeStarted
    | NodeSql
    | NodeProgress
    | NodeCompleted
    | Notice
    | AmbiguousDates
    | RunCompleted
    | Problem
    | SourceDrifted
    | KeysCollapsed
    | RetryScheduled
    | BreakerChanged
    | RetentionSwept
)


class RunEvent(NamedTuple):
    at: str
    run_id: str
    what: Happening
    env: str = ""


def node_sql(node: Node, attempt: int) -> NodeSql | None:
    """The SQL that the user wrote for the node, with `${NAME}` for each value from the environment."""
    match node.work:
        case Pipeline(sql=sql) | Check(check=CheckRule(rule=CustomSql(sql=sql))):
            return NodeSql(node, attempt, str(show(sql)))
    return None


def masked(what: Happening, mask: Callable[[str], str]) -> Happening:
    """Every event passes through here before anyone sees it. Only free text can hold a secret."""
    match what:
        case NodeCompleted(result):
            error = result.error
            if error:
                error = error._replace(message=mask(error.message), hint=error.hint and mask(error.hint))
            files = tuple(file._replace(path=mask(file.path)) for file in result.work.files)
            return NodeCompleted(result._replace(error=error, work=result.work._replace(files=files)))
        case RetryScheduled():
            return what._replace(reason=mask(what.reason))
        case NodeSql():
            return what._replace(sql=mask(what.sql))
        case Notice():
            return what._replace(message=mask(what.message))
    return what


def is_failure(what: Happening) -> bool:
    """What `--quiet` still shows."""
    match what:
        case NodeCompleted(result):
            return result.status == "failed"
        case RunCompleted(status):
            return status != "success"
    return isinstance(what, Problem) and not what.code.is_warning


def event_json(event: RunEvent) -> dict[str, object] | None:
    """A line of NDJSON, if the event has one."""
    named = event_fields(event.what)
    return named and {"event": named[0], "at": event.at, "runId": event.run_id, **named[1]}


def event_fields(what: Happening) -> tuple[str, dict[str, object]] | None:
    """The event's name and fields in NDJSON. Warnings about the project are not events."""
    match what:
        case RunStarted(project, nodes):
            return "run_started", {"projectName": project, "nodeCount": len(nodes)}
        case NodeStarted(node):
            return "node_started", {"nodeId": node.id, "kind": node.kind, "name": node.name}
        case NodeSql(node, attempt, sql):
            text = {"sql": sql[:_LONGEST_SQL], "truncated": len(sql) > _LONGEST_SQL, "chars": len(sql)}
            return "node_sql", {"nodeId": node.id, "kind": node.kind, "name": node.name, "attempt": attempt, **text}
        case NodeProgress(node, rows, size, batches):
            return "node_progress", {
                "nodeId": node.id,
                "name": node.name,
                "rows": rows,
                "bytes": size,
                "batches": batches,
            }
        case NodeCompleted(result):
            error = {
                "errorCode": result.error and result.error.code,
                "errorMessage": result.error and result.error.text,
            }
            fields = {"nodeId": result.node.id, **outcome(result), **error, "timings": timings(result)}
            if operations := result.work.operations:
                fields["ops"] = dict(zip(("executed", "retried", "throttleWaitMs"), operations, strict=True))
            fields |= details(result)
            if isinstance(sent := fields.get("delivery"), dict):
                fields["delivery"] = dict(
                    zip(("abortSemantics", "rowsVisible", "resumedRows"), sent.values(), strict=True)
                )
            return "node_completed", fields
        case RetryScheduled(node, attempt, most, delay_ms, reason):
            counts = {"attempt": attempt, "maxAttempts": most, "delayMs": delay_ms}
            return "retry_scheduled", {"nodeId": node.id, "name": node.name, **counts, "reason": reason}
        case BreakerChanged(connection, old, new, trigger, cool_down_ms):
            states = {"instance": f"conn:{connection}", "oldState": old, "newState": new}
            return "breaker_state_changed", {**states, "trigger": trigger, "coolDownMs": cool_down_ms}
        case SourceDrifted(node, entity, policy, changes, observed):
            return "source_drift_detected", {
                "nodeId": node.id,
                "connection": node.connection,
                "entity": entity,
                "policy": policy,
                "changes": [dict(zip(("kind", "column", "from", "to"), change, strict=True)) for change in changes],
                "observed": columns_json(observed),
                "hintsHash": FULL_SCHEMA,
            }
        case KeysCollapsed(node, keys, groups, extra_rows):
            merged: dict[str, object] = {"nodeId": node.id, "output": node.name, "keys": keys}
            return "merge_key_duplicates_detected", merged | {"duplicateGroups": groups, "extraRows": extra_rows}
        case RetentionSwept(runs, _, size, failures):
            return "retention_swept", {"runsSwept": runs, "bytesFreed": size, "failures": failures}
        case Notice(_, message, connection) if connection:
            return "connector_log", {"level": "warn", "connection": connection, "message": message}
        case AmbiguousDates(node, entity, columns):
            subject: dict[str, object] = {"nodeId": node.id, "connection": node.connection, "entity": entity}
            return "ambiguous_date_inference_detected", subject | {"columns": columns, "format": "text"}
        case RunCompleted(status, ended, duration_ms, phases_ms):
            phases = phases_json({phase: ms for phase, ms in phases_ms.items() if phase != "finalize"})
            return "run_completed", {"status": status, **ended._asdict(), "durationMs": duration_ms, "phases": phases}
    return None
