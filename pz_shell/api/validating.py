"""`validate`."""

from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_connectors.abi import Connector, ReadRequest, Stream, proved
from pz_pure.artifacts.target import pretty
from pz_pure.codes import Code
from pz_pure.columns.types import Column
from pz_pure.compile.manifest import Pipeline, SinkWrite, SourceLoad
from pz_pure.plan.plan import Plan, Step, plan
from pz_pure.problems import Place, Problem, Problems, has_errors, in_order
from pz_pure.run.landing import contract_mismatch
from pz_pure.run.results import NodeError
from pz_shell.api.compiling import Workspace, manifest_of
from pz_shell.execute.connections import Connections, connections_for
from pz_shell.execute.failures import failure_of
from pz_shell.execute.lone import lone_job
from pz_shell.execute.rehearse import rehearse
from pz_shell.store.target import write_artifact

_PROBED_ROWS = 10_000


class Validated(NamedTuple):
    pipelines: int
    connections: int
    unbound: tuple[str, ...]
    """Pipelines whose SQL was parsed but not bound, since their input's columns are unknown."""
    warnings: Problems


def validate(workspace: Workspace, connect: bool = False) -> Result[Validated, Problems]:
    return manifest_of(workspace).bind(plan).bind(lambda whole: _validate(workspace, whole, connect))


def _validate(workspace: Workspace, whole: Plan, connect: bool) -> Result[Validated, Problems]:
    manifest = whole.manifest
    rehearsal = rehearse(manifest, manifest.nodes, workspace.directory)
    found = [*manifest.warnings, *rehearsal.problems]
    if connect and not has_errors(found):
        opened = connections_for(
            manifest, manifest.connections, workspace.registry, workspace.directory, workspace.environ
        )
        live: dict[str, tuple[Column, ...]] = {}
        found += _probe(workspace, whole, opened.unwrap(), live) if isinstance(opened, Success) else opened.failure()
        if live:
            rehearsal = rehearse(manifest, manifest.nodes, workspace.directory, live)
            found += rehearsal.problems
    if has_errors(found):
        return Failure(in_order(found))
    pipelines = sum(isinstance(node.work, Pipeline) for node in manifest.nodes.values())
    return Success(Validated(pipelines, len(manifest.connections), rehearsal.unbound, in_order(found)))


def _probe(
    workspace: Workspace, whole: Plan, connections: Connections, live: dict[str, tuple[Column, ...]]
) -> list[Problem]:
    """Adds to `live` the columns of each source that has no contract."""
    manifest, found, schemas = whole.manifest, [], {}

    def report(error: NodeError, subject: str, at: Place) -> None:
        code = error.code if error.code is Code.SCHEMA_MISMATCH else Code.PROBE_FAILED
        mask = connections.mask
        found.append(Problem(code, f"{subject}: {mask(error.message)}", at, mask(error.hint or "check its options")))

    for name, connection in manifest.connections.items():
        nodes = [node for node in manifest.nodes.values() if node.connection == name]
        try:
            connections.connectors[name]().probe(
                writes=not nodes or any(isinstance(node.work, SinkWrite) for node in nodes)
            )
        except Exception as error:
            report(failure_of(error, connector=True), f"connection {name}", connection.options.doc.at)
            continue
        for node in nodes:
            if isinstance(load := node.work, SourceLoad):
                key = f"{name}.{load.entity}"
                try:
                    columns = _live_columns(workspace, whole.steps[node.name], load, connections.connectors[name]())
                except Exception as error:
                    failure = failure_of(error, node)
                    misfit = failure.code is Code.INEXACT_VALUE
                    report(failure._replace(code=Code.SCHEMA_MISMATCH) if misfit else failure, key, load.at)
                    continue
                if load.read.contract is None:
                    live[node.name] = columns
                    schemas[key] = {"columns": [{"name": column.name, "type": str(column.type)} for column in columns]}
                elif mismatch := contract_mismatch(load.read.contract, columns):
                    report(mismatch, key, load.at)
    write_artifact(
        workspace.directory, "schemas.json", pretty({"version": 1, "schemas": dict(sorted(schemas.items()))})
    )
    return found


def _live_columns(workspace: Workspace, step: Step, load: SourceLoad, connector: Connector) -> tuple[Column, ...]:
    with lone_job(workspace.directory) as job:
        data = connector.read(ReadRequest(load.entity, load.read, native=step.strategy == "native_scan"), job)
        return (
            job.staging.receive(data) if isinstance(data, Stream) else proved(data, job.staging, _PROBED_ROWS)
        ).columns
