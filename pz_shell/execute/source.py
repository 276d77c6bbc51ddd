"""Lands what a connector reads, as a table or in place."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from pz_connectors.abi import (
    Cancelled,
    Connector,
    ConnectorError,
    Query,
    ReadRequest,
    Scan,
    SqlError,
    Stream,
    identity_of,
    persisting,
)
from pz_pure.codes import Code
from pz_pure.plan.plan import Step
from pz_pure.run.landing import Landing, landing, piece_rows, placement
from pz_pure.run.messages import Deferred, Finished, Start
from pz_pure.run.results import FileIdentity, NodeError, Work
from pz_pure.sqltext import fold, staged
from pz_shell.execute.early import Arrivals
from pz_shell.execute.job import Job

T = TypeVar("T")


def unchanged(file: FileIdentity) -> bool:
    return Path(file.path).exists() and identity_of(Path(file.path)) == file


def check_unchanged(files: Sequence[FileIdentity]) -> None:
    for file in files:
        if not unchanged(file):
            hint = "run again once it is complete; `engine.stage: always` copies files before anything reads them"
            raise ConnectorError(Code.FILE_CHANGED, f"{file.path} changed while the run was reading it", hint)


def land(job: Job, step: Step, start: Start, connector: Connector, request: ReadRequest) -> Finished | Deferred:
    try:
        data = connector.read(request, job)
        if job.arrivals and isinstance(data, Stream):
            return _in_pieces(job, job.arrivals, data, request)
        return _using(job, data, request, partial(_stage, job, step, start))
    except SqlError as error:
        if error.kind != "binding" or request.pushdown.predicate is None:
            raise
    job.note(f"{start.node}: the pushed filter does not fit the source's types, so all rows are staged")
    unfiltered = request._replace(pushdown=request.pushdown._replace(predicate=None))
    stage = partial(_stage, job, step, start._replace(may_defer=False))
    return _using(job, connector.read(unfiltered, job), unfiltered, stage)


def has_a_row(job: Job, connector: Connector, request: ReadRequest) -> bool:
    data = connector.read(request, job)
    return _using(job, data, request, lambda query, _: bool(job.staging.rows(f"SELECT 1 FROM ({query.sql}) LIMIT 1")))


def landing_of(query: Query | Scan, guarded: bool, request: ReadRequest) -> Landing:
    result = landing(query.sql, query.columns, request.read.contract, request.pushdown, guarded, request.bounds)
    if isinstance(result, NodeError):
        raise ConnectorError(*result)
    return result


def _received(job: Job, stream: Stream, request: ReadRequest) -> Landing:
    return landing_of(job.staging.receive(stream), any("error(" in item for item in stream.items), request)


def _using(
    job: Job, data: Scan | Stream, request: ReadRequest, use: Callable[[Landing, tuple[FileIdentity, ...]], T]
) -> T:
    if isinstance(data, Scan):
        return persisting(data, lambda scan: use(landing_of(scan, scan.guarded, request), scan.files))
    with job.channel(data, "extract") as channel:
        return use(_received(job, channel.stream, request), ())


def _in_pieces(job: Job, arrivals: Arrivals, data: Stream, request: ReadRequest) -> Finished:
    from pz_connectors.batches import pieces

    name, staging, rows = job.node.name, job.staging, 0
    try:
        with job.channel(data, "extract") as channel:
            runs = pieces(channel.stream.batches, lambda: piece_rows(rows))
            first = _received(job, data._replace(batches=next(runs)), request)
            rows = staging.create_table(name, first.sql)
            if any(fold(column.name) == "rowid" for column in staging.columns(f"FROM {staged(name)}")):
                arrivals.end(False)
            for run in runs:
                arrivals.landed(rows)
                rows += staging.extend_table(name, _received(job, data._replace(batches=run), request).sql)
    except BaseException:
        arrivals.end(False)
        with suppress(SqlError, Cancelled):
            staging.drop(name)
        raise
    arrivals.end(True)
    return Finished(name, Work(rows, staged_as="table", all_columns=not first.pruned))


def _stage(job: Job, step: Step, start: Start, query: Landing, files: tuple[FileIdentity, ...]) -> Finished | Deferred:
    name, staging = start.node, job.staging
    where = placement(step, start.may_defer, files, query)
    if where == "table":
        rows = staging.create_table(name, query.sql)
        check_unchanged(files)
        return Finished(name, Work(rows, staged_as="table", all_columns=not query.pruned))
    work = Work(
        0 if where == "deferred" else staging.rows(f"SELECT count(*) FROM ({query.sql})")[0][0],
        staged_as="in_place",
        files=files,
    )
    staging.create_view(name, query.sql)
    return Deferred(name, work) if where == "deferred" else Finished(name, work)
