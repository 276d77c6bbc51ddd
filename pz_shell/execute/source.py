"""The executor of a SourceLoad."""

from collections.abc import Sequence
from pathlib import Path

from pz_connectors.abi import Connector, ConnectorError, Query, ReadRequest, Scan, SqlError, Stream, identity_of
from pz_pure.codes import Code
from pz_pure.compile.manifest import SourceLoad
from pz_pure.plan.plan import Step
from pz_pure.plan.pushdown import Pushdown
from pz_pure.run.dispatcher import Deferred, Finished, Start
from pz_pure.run.landing import Landing, landing, placement
from pz_pure.run.results import FileIdentity, NodeError
from pz_shell.execute.job import Job


def load_source(
    job: Job, step: Step, load: SourceLoad, start: Start, connector: Connector, batch_bytes: int
) -> Finished | Deferred:
    if start.attempt > 1:
        job.staging.drop_view(start.node)
    request = ReadRequest(load.entity, load.read, step.pushdown, step.strategy == "native_scan", batch_bytes)
    with job.stage("ingest"):
        try:
            event = _land(job, step, request, start, connector)
        except SqlError as error:
            if error.kind != "binding" or request.pushdown.predicate is None:
                raise
            job.note(f"{start.node}: the pushed filter does not fit the source's types, so all rows are staged")
            unfiltered = request._replace(pushdown=Pushdown(step.pushdown.columns, aliases=step.pushdown.aliases))
            event = _land(job, step, unfiltered, start._replace(may_defer=False), connector)
    return event._replace(
        work=job.work(event.work.rows)._replace(staged_as=event.work.staged_as, files=event.work.files)
    )


def check_unchanged(files: Sequence[FileIdentity]) -> None:
    for file in files:
        if not Path(file.path).exists() or identity_of(Path(file.path)) != file:
            hint = "run again once it is complete; `engine.stage: always` copies files before anything reads them"
            raise ConnectorError(Code.FILE_CHANGED, f"{file.path} changed while the run was reading it", hint)


def _landing(query: Query | Scan, request: ReadRequest) -> Landing:
    guarded = isinstance(query, Scan) and query.guarded
    result = landing(query.sql, query.columns, request.read.contract, request.pushdown, guarded)
    if isinstance(result, NodeError):
        raise ConnectorError(*result)
    return result


def _land(job: Job, step: Step, request: ReadRequest, start: Start, connector: Connector) -> Finished | Deferred:
    name, staging = start.node, job.staging
    data = connector.read(request, job)
    if isinstance(data, Stream):
        with job.channel(data, "extract") as channel:
            rows = staging.create_table(name, _landing(staging.receive(channel.stream), request).sql)
        return Finished(name, job.work(rows)._replace(staged_as="table"))
    while True:
        query = _landing(data, request)
        try:
            where = placement(step, start.may_defer, data.files, query)
            if where == "table":
                rows = staging.create_table(name, query.sql)
                check_unchanged(data.files)
                return Finished(name, job.work(rows)._replace(staged_as="table"))
            staging.create_view(name, query.sql)
            work = job.work()._replace(staged_as="in_place", files=data.files)
            return (
                Deferred(name, work) if where == "deferred" else Finished(name, work._replace(rows=staging.count(name)))
            )
        except SqlError as error:
            staging.drop_view(name)
            if error.kind != "input" or data.otherwise is None:
                raise
            data = data.otherwise(error)
