"""The tools that only look at the project."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Annotated

from returns.result import Success

from pz_pure.artifacts.plan_json import plan_json
from pz_pure.compile.render import Trees
from pz_pure.mcp.overview import connector_reference, overview
from pz_pure.plan.plan import Plan
from pz_pure.review.diff.as_json import diff_json
from pz_pure.review.diff.report import Report
from pz_pure.review.lineage.formats import table_json
from pz_pure.spec import ConnectorSpec
from pz_pure.state.entries import Payload, Scope, baseline_of, columns_json, token_of, watermark_of
from pz_shell.api.confined import describing, fence, inspecting
from pz_shell.api.connectors import available, connectors
from pz_shell.mcp.replies import errors, graph, present, refused, reply, warnings
from pz_shell.mcp.tools import WITH_RUNS, Call, Json


def pz_project_overview(call: Call) -> Json:
    """Start here. The project's flows, connections, entities, pipelines and graph, without any option's value."""
    trees: Trees = {}
    if not isinstance(result := fence.look(call.workspace, trees=trees), Success):
        return refused(result.failure())
    seen = result.unwrap()
    dag = {"nodes": seen.manifest.map(graph).value_or([])}
    summary = overview(seen.project, seen.files, seen.manifest.value_or(None), call.workspace.environ, trees)
    return {"ok": True, **errors(seen.manifest.swap().value_or(())), "result": summary | {"dag": dag}}


def pz_connector_reference(
    call: Call, connector: Annotated[str | None, "Only this connector, which makes for a far shorter reply"] = None
) -> Json:
    """Each connector's capabilities, and JSON Schemas of its connection's and its entities' options."""
    workspace = call.workspace
    found = available(workspace)[0] if isinstance(fence.texts(workspace), Success) else connectors(workspace.registry)
    specs = [each.spec for each in found if isinstance(each.spec, ConnectorSpec)]
    return reply(connector_reference(specs, connector), lambda described: {"connectors": described})


def pz_entity_schema(
    call: Call,
    connection: Annotated[str, "A connection's name"],
    entity: Annotated[str, "A table or a file's name; it need not be in connections.yml"],
) -> Json:
    """An entity's columns and types, fetched from its source or taken from its contract. It returns no rows."""
    return reply(
        describing.entity_schema(call.workspace, connection, entity, call.allow_run),
        lambda found: {
            "columns": columns_json((column.name, str(column.type)) for column in found.columns),
            "source": "fetched" if found.fetched else "declared_contract",
        },
    )


def pz_state(call: Call) -> Json:
    """The stored watermarks, sync tokens and schema baselines, and how the latest run ended."""

    def shape(stored: inspecting.Stored) -> Json:
        mask, run = fence.mask_for(call.workspace), stored.latest_run

        def watermark(payload: Payload) -> Json:
            each = watermark_of(payload)
            value = each.mark and each.mark.text
            return {"cursor": each.cursor, "type": each.type, "value": value, "run_id": each.run_id}

        def token(payload: Payload) -> Json:
            return {"token": mask((each := token_of(payload)).token), "run_id": each.run_id}

        def baseline(payload: Payload) -> Json:
            each = baseline_of(payload)
            return {"hints_hash": each.hints, "run_id": each.run_id, "columns": columns_json(each.columns)}

        def section(scope: Scope, entry: Callable[[Payload], Json]) -> Json:
            found = stored.scopes[scope]
            entries = [{"key": key, **entry(payload)} for key, payload in sorted((found or {}).items())]
            return {"corrupt": found is None, "entries": entries}

        counts = Counter(node["status"] for node in run["nodes"]) if run else {}
        return {
            "watermarks": section("watermarks", watermark),
            "sync_state": section("sync-state", token),
            "schema_baselines": section("schemas", baseline),
            "latest_run": run and {"run_id": run["runId"], "status": run["status"], "node_counts": counts},
        }

    return reply(inspecting.state(call.workspace), shape)


def pz_compile(call: Call) -> Json:
    """Render the SQL and build the graph. It needs no credentials."""
    return reply(
        inspecting.compile(call.workspace),
        lambda manifest: {"nodes": graph(manifest), "notices": [], "warnings": warnings(manifest.warnings)},
    )


def pz_validate(call: Call, connect: Annotated[bool, "Also reach every connection"] = False) -> Json:
    """Check every option, template and dependency, and bind each query against empty tables."""

    def shape(checked: inspecting.Checked) -> Json:
        manifest = checked.manifest
        loads = manifest.sources(manifest.nodes).values()
        return {
            "pipelines": sum(node.kind == "Pipeline" for node in manifest.nodes.values()),
            "connections_checked": len(manifest.connections),
            "undeclared_datasets": [load.key for load in loads if load.read.contract is None],
            **present(only_parsed=checked.unbound, not_read=checked.unread, warnings=warnings(checked.warnings)),
        }

    return reply(inspecting.validate(call.workspace, connect, call.allow_run), shape)


def pz_plan(call: Call) -> Json:
    """How each node would run, what is pushed down to its source, and the memory budget."""

    def step(node: Json) -> Json:
        pushdown = {key: node[key] for key in ("columns_pushed", "predicate_pushed") if node.get(key) is not None}
        return {
            "node": node["name"],
            "strategy": node["strategy"],
            "reason": node["reason"],
            **present(pushdown=pushdown),
        }

    def shape(plan: Plan) -> Json:
        steps = json.loads(plan_json(plan))["nodes"]
        return {"nodes": [*map(step, steps)], "memory_budget_bytes": plan.budget.total_bytes}

    return reply(inspecting.plan(call.workspace), shape)


def pz_diff(
    call: Call,
    base: Annotated[str, "A git branch, tag or commit"] = "HEAD",
    data: Annotated[bool, "Also run both versions, and compare the rows that each sink would get", WITH_RUNS] = False,
) -> Json:
    """What the working tree changes in the graph and in each sink's columns, with the hazards to the data."""

    def shape(report: Report) -> Json:
        note = "the base has no project in this folder" * report.no_project
        return {**json.loads(diff_json(report)), **present(note=note)}

    return reply(inspecting.diff(call.workspace, base, data), shape)


def pz_lineage(
    call: Call,
    node: Annotated[str | None, "A pipeline, or connection.entity; unset, the whole project"] = None,
    column: Annotated[str | None, "Only this column of the node, with those that it comes from and goes to"] = None,
) -> Json:
    """Trace nodes and columns from source to sink, and back."""
    return reply(
        inspecting.lineage(call.workspace, node, column),
        lambda traced: {
            "nodes": [*map(table_json, traced.tables.values())],
            **present(warnings=warnings(traced.warnings)),
        },
    )
