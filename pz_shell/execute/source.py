"""Lands what a connector reads, as a table or in place."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from pz_connectors.abi import (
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
from pz_pure.run.landing import Landing, landing, placement
from pz_pure.run.messages import Deferred, Finished, Start
from pz_pure.run.results import FileIdentity, NodeError, Work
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
        return _reading(job, connector, request, partial(_stage, job, step, start))
    except SqlError as error:
        if error.kind != "binding" or request.pushdown.predicate is None:
            raise
    job.note(f"{start.node}: the pushed filter does not fit the source's types, so all rows are staged")
    unfiltered = request._replace(pushdown=request.pushdown._replace(predicate=None))
    return _reading(job, connector, unfiltered, partial(_stage, job, step, start._replace(may_defer=False)))


def has_a_row(job: Job, connector: Connector, request: ReadRequest) -> bool:
    return _reading(
        job, connector, request, lambda query, _: bool(job.staging.rows(f"SELECT 1 FROM ({query.sql}) LIMIT 1"))
    )


def landing_of(query: Query | Scan, guarded: bool, request: ReadRequest) -> Landing:
    result = landing(query.sql, query.columns, request.read.contract, request.pushdown, guarded, request.bounds)
    if isinstance(result, NodeError):
        raise ConnectorError(*result)
    return result


def _reading(
    job: Job, connector: Connector, request: ReadRequest, use: Callable[[Landing, tuple[FileIdentity, ...]], T]
) -> T:
    def attempt(query: Query | Scan) -> T:
        guarded, files = (query.guarded, query.files) if isinstance(query, Scan) else (decodes, ())
        return use(landing_of(query, guarded, request), files)

    data = connector.read(request, job)
    decodes = isinstance(data, Stream) and any("error(" in item for item in data.items)
    if isinstance(data, Stream):
        with job.channel(data, "extract") as channel:
            return attempt(job.staging.receive(channel.stream))
    return persisting(data, attempt)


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
