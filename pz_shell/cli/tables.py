"""The tables that `plan` and `connectors` print."""

from typing import TYPE_CHECKING

from pz_pure.spec import Capability, ConnectorSpec
from pz_shell.report.output import table

if TYPE_CHECKING:
    from pz_pure.plan.plan import Step
    from pz_shell.api.connectors import Installed
    from pz_shell.api.planning import Planned


def plan_text(planned: "Planned") -> str:
    from pz_pure.artifacts.plan_json import NO_LIMIT, NO_THREADS
    from pz_pure.compile.manifest import SourceLoad
    from pz_pure.plan.budget import OVERHEAD_BYTES
    from pz_pure.project.model import RetryPolicy
    from pz_pure.run.dispatcher import retry_policy

    manifest, budget = planned.plan.manifest, planned.plan.budget
    total, duckdb, channels = (
        f"{size / 2**30:.2f} GB" for size in (budget.total_bytes, budget.duckdb_bytes or 0, budget.channel_bytes)
    )
    own = f" + connectors {budget.connector_bytes / 2**30:.2f} GB" if budget.connector_bytes else ""
    lines = [
        table(
            [("strategy", "node", "reason"), *((s.strategy, s.node.name, s.reason + _pushed(s)) for s in planned.steps)]
        ),
        f"memory budget: ~{total} (duckdb {duckdb} + channels {channels}{own} + overhead {OVERHEAD_BYTES // 2**20}MB)",
    ]
    if manifest.engine.backend == "spark":
        lines.append("note: that budget is for the pz process alone; the Spark SQL is in .pz/target/spark")
    lines += [f"note: {NO_LIMIT}"] if budget.duckdb_bytes is None else []
    lines += [f"note: {NO_THREADS}"] if manifest.engine.duckdb_threads is None else []
    lines += (
        f"max_concurrency: {c.name} {c.max_concurrency}" for c in manifest.connections.values() if c.max_concurrency
    )
    policies = {
        f"retry: {'source' if isinstance(node.work, SourceLoad) else 'sink'} {node.connection}"
        f" max_attempts={policy.max_attempts} base_delay={_span(policy.base_ms)} max_delay={_span(policy.max_ms)}"
        f" backoff={policy.backoff}"
        for node in (step.node for step in planned.steps)
        if (policy := retry_policy(node)) != RetryPolicy()
    }
    return "\n".join(lines + sorted(policies))


def _span(ms: int) -> str:
    return f"{ms}ms" if ms % 1000 else f"{ms // 1000}s"


def _pushed(step: "Step") -> str:
    columns, predicate = step.pushdown.columns, step.pushdown.predicate
    parts = [*([] if columns is None else [f"{max(len(columns), 1)} columns"]), *(["filter"] if predicate else [])]
    return f" [pushed: {' + '.join(parts)}]" if parts else ""


def connectors_text(installed: "list[Installed]") -> str:
    rows = [("connector", "package", "version", "tiers", "capabilities")]
    for name, package, version, spec in installed:
        details = (
            ("-", f"cannot be imported: {spec}")
            if isinstance(spec, str)
            else (_tiers(spec), ",".join(sorted(spec.capabilities)))
        )
        rows.append((name, package, version, *details))
    return table(rows)


def _tiers(spec: ConnectorSpec) -> str:
    words = {(True, True): "native+arrow", (True, False): "native-only", (False, True): "arrow"}
    sides = {
        "src": (Capability.NATIVE_SCAN, Capability.ARROW_READ),
        "snk": (Capability.NATIVE_COPY, Capability.ARROW_WRITE),
    }
    return " ".join(
        f"{side}:{word}"
        for side, (native, arrow) in sides.items()
        if (word := words.get((spec.can(native), spec.can(arrow))))
    )
