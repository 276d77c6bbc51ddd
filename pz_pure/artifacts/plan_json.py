"""plan.json."""

import json

from pz_pure.artifacts.outline import Outline, Settings
from pz_pure.artifacts.target import pretty
from pz_pure.plan.budget import OVERHEAD_BYTES
from pz_pure.plan.plan import Plan, Step
from pz_pure.plan.predicate import to_sql

NO_LIMIT = "engine.duckdb.memory_limit is not a fixed size, so pz sets it from the machine's memory when it runs"
NO_THREADS = "engine.duckdb.threads is not set, so DuckDB uses one thread per core"


def plan_json(plan: Plan) -> str:
    budget = plan.budget
    memory = {
        "duckdbBytes": budget.duckdb_bytes,
        "duckdbDisclaimer": NO_LIMIT if budget.duckdb_bytes is None else None,
        "channelBytes": budget.channel_bytes,
        **({"connectorBytes": budget.connector_bytes} if budget.connector_bytes else {}),
        "fixedOverheadBytes": OVERHEAD_BYTES,
        "totalBytes": budget.total_bytes,
        "duckdbThreadsDisclaimer": NO_THREADS if plan.manifest.engine.duckdb_threads is None else None,
    }
    return pretty({"version": 1, "nodes": [_step(step) for step in plan.steps.values()], "memoryBudget": memory})


def _step(step: Step) -> dict[str, object]:
    node, columns, predicate = step.node, step.pushdown.columns, step.pushdown.predicate
    entry: dict[str, object] = {"id": node.id, "kind": node.kind, "name": node.name, "strategy": step.strategy}
    entry |= {"partitions": step.partitions, "reason": step.reason}
    if columns is not None or predicate is not None:
        entry["columns_pushed"] = None if columns is None else max(len(columns), 1)
        entry["predicate_pushed"] = predicate is not None
    return entry | {key: value for key, value in step_settings(step).items() if value is not None}


def step_settings(step: Step) -> Settings:
    columns, predicate = step.pushdown.columns, step.pushdown.predicate
    return {
        "strategy": step.strategy,
        "pushed_columns": None if columns is None else list(columns),
        "pushed_filter": predicate and to_sql(predicate),
    }


def parse_steps(text: str, outline: Outline) -> dict[str, Settings]:
    """Each node's `step_settings`, if the text is the DuckDB plan of just that outline."""
    try:
        nodes = json.loads(text)["nodes"]
        on_spark = any(node["strategy"] == "spark_sql" for node in nodes)
        if not on_spark and [node["id"] for node in nodes] == [entry.id for entry in outline.values()]:
            return {
                n["name"]: {key: n.get(key) for key in ("strategy", "pushed_columns", "pushed_filter")} for n in nodes
            }
    except (ValueError, LookupError, TypeError):
        pass
    return {}
