"""Lands a change-captured read: a snapshot, or changes and what they come to."""

from collections.abc import Callable, Sequence

from pz_connectors.abi import Capturing, ConnectorError, ReadRequest
from pz_pure.run import changes
from pz_pure.run.results import Captured, NodeError, Work
from pz_pure.sqltext import staged
from pz_shell.execute.job import Job
from pz_shell.execute.source import landing_of


def land_changes(
    job: Job, connector: Capturing, request: ReadRequest, keep: Callable[[str], None] | None
) -> tuple[Work, Captured]:
    name, staging, found = job.node.name, job.staging, connector.capture(request, job, keep)
    contract = request.read.contract and (*(() if found.snapshot else changes.HEADER), *request.read.contract)
    table = name if found.snapshot else changes.changes_table(name)
    for each in (changes.changes_table(name), changes.deletes_table(name)):
        staging.drop(each)
    with job.channel(found.stream, "extract") as channel:
        query = landing_of(
            staging.receive(channel.stream), True, request._replace(read=request.read._replace(contract=contract))
        )
        rows = staging.create_table(table, query.sql)
    key = _key(job, table, found.key)
    if found.snapshot:
        captured, (as_changes, deletes) = (
            Captured(key, True, rows, 0, 0, found.position),
            changes.of_snapshot(name, key),
        )
        staging.create_view(changes.changes_table(name), as_changes)
    else:
        inserts, updates, deleted, truncated_at, keyless = staging.rows(changes.counts_sql(name, key))[0]
        if keyless:
            raise ConnectorError(*changes.KEYLESS)
        captured = Captured(key, truncated_at is not None, inserts, updates, deleted, found.position)
        upserts, deletes = changes.collapsed(name, key, truncated_at)
        rows = staging.create_table(name, upserts)
    staging.create_table(changes.deletes_table(name), deletes)
    job.token = found.token
    return Work(rows, staged_as="table", all_columns=True), captured


def _key(job: Job, table: str, key: Sequence[str]) -> tuple[str, ...]:
    spelled = changes.staged_key(key, [column.name for column in job.staging.columns(f"FROM {staged(table)}")])
    if isinstance(spelled, NodeError):
        raise ConnectorError(*spelled)
    return spelled
