"""`validate`."""

from collections.abc import Mapping
from typing import NamedTuple, cast

from returns.result import Failure, Result, Success

from pz_connectors.abi import Capturing, Connector, ReadRequest, Scan, Stream, WriteRequest, proved
from pz_connectors.probing import ProbesTargets
from pz_pure.artifacts.target import pretty
from pz_pure.codes import Code
from pz_pure.columns.types import VARCHAR, Column, reported_type
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import Pipeline, SinkWrite, SourceLoad
from pz_pure.compile.project import compile_project
from pz_pure.plan.plan import Plan, Step, plan
from pz_pure.problems import Place, Problem, Problems, has_errors, in_order
from pz_pure.project.model import Capture, Project
from pz_pure.review.lineage.partial import partial_results
from pz_pure.run.landing import contract_mismatch
from pz_pure.run.results import NodeError
from pz_pure.state.drift import drift, drift_error
from pz_pure.state.entries import FULL_SCHEMA, Columns, Payload, baseline_of
from pz_shell.api.compiling import Workspace, load_project
from pz_shell.api.stores import using_store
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
    return Result.do(
        validated
        for project in load_project(workspace)
        for whole in compile_project(project, workspace.environ, RunConstants()).bind(plan)
        for validated in validate_plan(workspace, project, whole, connect)
    )


def validate_plan(
    workspace: Workspace, project: Project, whole: Plan, connect: bool, save: bool = True
) -> Result[Validated, Problems]:
    manifest = whole.manifest
    rehearsal = rehearse(manifest, manifest.nodes, workspace.directory)
    found = [*manifest.warnings, *rehearsal.problems, *partial_results(manifest)]
    if any(pipeline.sidecar.tests for pipeline in project.pipelines.values()):
        from pz_shell.api.unit_testing import mistakes_in_tests

        found += mistakes_in_tests(workspace, project, manifest)
    if connect and not has_errors(found):
        opened = connections_for(
            manifest, manifest.connections, workspace.registry, workspace.directory, workspace.environ
        )
        live: dict[str, tuple[Column, ...]] = {}
        found += (
            _probe(workspace, whole, opened.unwrap(), live, save) if isinstance(opened, Success) else opened.failure()
        )
        if live:
            rehearsal = rehearse(manifest, manifest.nodes, workspace.directory, live)
            found += rehearsal.problems
    if manifest.engine.backend == "spark" and not has_errors(found):
        from pz_pure.spark.planning import translations

        columns = rehearse(manifest, manifest.nodes, workspace.directory, describe=manifest.nodes).columns
        found += translations(manifest, columns)[1].values()
    if has_errors(found):
        return Failure(in_order(found))
    pipelines = sum(isinstance(node.work, Pipeline) for node in manifest.nodes.values())
    return Success(Validated(pipelines, len(manifest.connections), rehearsal.unbound, in_order(found)))


def _probe(
    workspace: Workspace, whole: Plan, connections: Connections, live: dict[str, tuple[Column, ...]], save: bool
) -> list[Problem]:
    """Adds to `live` the columns of each source that has no contract."""
    manifest, found, schemas = whole.manifest, list[Problem](), {}

    # Reading it also shows that a remote store can be reached.
    stored = using_store(workspace, lambda store: Success(store.read("schemas")))
    found += stored.failure() if isinstance(stored, Failure) else ()
    baselines: Mapping[str, Payload] = stored.value_or({}) if manifest.engine.on_source_drift != "ignore" else {}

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
        connector = connections.connectors[name]()
        for node in nodes:
            if isinstance(sink := node.work, SinkWrite) and isinstance(connector, ProbesTargets):
                try:
                    connector.probe_target(WriteRequest(sink.entity, sink.write, ""))
                except Exception as error:
                    report(failure_of(error, node), node.name, sink.at)
            if isinstance(load := node.work, SourceLoad):
                key = f"{name}.{load.entity}"
                baseline = _baseline(baselines.get(key)) if load.read.contract is None else ()
                try:
                    columns = live_columns(workspace, whole.steps[node.name], load, connector, baseline)
                except Exception as error:
                    failure = failure_of(error, node)
                    if whole.steps[node.name].after and failure.code in (Code.NO_SUCH_TABLE, Code.FILE_MISSING):
                        continue  # The first run makes it.
                    misfit = failure.code is Code.INEXACT_VALUE
                    report(failure._replace(code=Code.SCHEMA_MISMATCH) if misfit else failure, key, load.at)
                    continue
                if not columns:
                    continue
                if load.read.contract is None:
                    if baseline and (changes := drift(baseline, [(c.name, str(c.type)) for c in columns])):
                        hint = f"if that is intended, run pz and then `pz schema accept {key}`"
                        report(drift_error(key, changes)._replace(hint=hint), "drift", load.at)
                    live[node.name] = columns
                    schemas[key] = {"columns": [{"name": column.name, "type": str(column.type)} for column in columns]}
                elif mismatch := contract_mismatch(load.read.contract, columns):
                    report(mismatch, key, load.at)
    if save:
        write_artifact(
            workspace.directory, "schemas.json", pretty({"version": 1, "schemas": dict(sorted(schemas.items()))})
        )
    return found


def _baseline(stored: Payload | None) -> Columns:
    baseline = baseline_of(stored) if stored else None
    return baseline.columns if baseline and baseline.hints == FULL_SCHEMA else ()


def live_columns(
    workspace: Workspace, step: Step, load: SourceLoad, connector: Connector, baseline: Columns
) -> tuple[Column, ...]:
    known = {name: reported_type(kind) for name, kind in baseline if kind != "VARCHAR"}
    request = ReadRequest(load.entity, load.read, native=step.strategy == "native_scan", only_columns=True)
    with lone_job(workspace.directory) as job:
        request = request._replace(
            known=tuple(Column(*each) for each in known.items()), connection=load.connection, env=workspace.env
        )
        if isinstance(load.read.sync, Capture):  # This also checks the prerequisites.
            data: Scan | Stream = cast("Capturing", connector).capture(request, job, None).stream
        else:
            data = connector.read(request, job)
        if isinstance(data, Stream):
            return job.staging.receive(data).columns if data.schema.names else ()
        # A column that is inferred as text may only be empty.
        columns = proved(data, job.staging, _PROBED_ROWS).columns
        return tuple(Column(c.name, known.get(c.name, c.type) if c.type == VARCHAR else c.type) for c in columns)
