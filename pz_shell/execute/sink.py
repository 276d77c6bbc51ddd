"""The executor of a SinkWrite, in the dispatcher's two steps."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import cast

from pz_connectors.abi import Connector, ConnectorError, EarlySession, Query, Removal, WriteRequest
from pz_pure.artifacts.events import KeysCollapsed, Notice
from pz_pure.codes import Code
from pz_pure.compile.gates import redacted_above
from pz_pure.compile.manifest import Manifest, Route, SinkWrite
from pz_pure.project.model import Write
from pz_pure.run import changes, merging
from pz_pure.run.journal import Intent
from pz_pure.run.messages import Finished, Lapsed, Prepared, Stopped
from pz_pure.run.results import Captured, Delivery, FileIdentity, NodeError, Work
from pz_pure.samples.marks import Marked
from pz_pure.spec import Capability
from pz_pure.sqltext import staged
from pz_shell.execute.job import Job
from pz_shell.execute.source import check_unchanged

_RECORD_EVERY = 1.0
"""Seconds between records of how far a merge has got. Its rows can be sent again, unlike an append's."""


class OpenWrite:
    def __init__(
        self,
        job: Job,
        sink: SinkWrite,
        manifest: Manifest,
        connector: Connector,
        token: str,
        above: Sequence[Work],
        marked: Marked,
        earlier: Intent | None = None,
    ) -> None:
        """`earlier` is the commit to resume."""
        token = earlier.token if earlier else token
        self._spec = manifest.connections[sink.connection].spec
        self._job, self._sink, self._manifest, self._token = job, sink, manifest, token
        self._collapsed = 0
        sql = job.follower.sql if job.follower else f"FROM {staged(sink.pipeline)}"
        self._query, write = Query(sql, job.staging.columns(sql)), sink.write
        carried = marked.hidden([column.name for column in self._query.columns])
        self._redacted = tuple(sorted({*redacted_above(manifest, sink), *carried}))
        if write.strategy == "merge":
            write = self._keep_winners()
        captured = next((work.progress.captured for work in above if work.progress and work.progress.captured), None)
        captured = captured if write.on_delete else None  # Such a sink takes only the rejects of the changes.
        removal = self._removal(sink.route, captured, write) if sink.route and captured else None
        request = WriteRequest(sink.entity, write, token, manifest.engine.batch_bytes, self._redacted, removal=removal)
        if captured:  # The log has said which row is the latest.
            request = request._replace(write=write._replace(order_by=()), only_changes=not captured.whole)
        if earlier:
            request = request._replace(receipt=earlier.receipt, confirmed=earlier.confirmed or 0)
        self._session = connector.write(request._replace(early=bool(job.follower)), job)
        self._rows = 0

    def _keep_winners(self) -> Write:
        job, table, names = self._job, staged(self._sink.pipeline), [column.name for column in self._query.columns]
        merge = merging.merge_of(self._sink.write, names, merging.cursors_above(self._manifest, self._sink))
        if isinstance(merge, NodeError):
            raise ConnectorError(*merge)
        (census,) = job.staging.rows(merging.census_sql(merge, table))
        if isinstance(winners := merging.winners(merge, table, census), NodeError):
            raise ConnectorError(*winners)
        if winners.contested_sql:
            for key in job.staging.rows(winners.contested_sql):
                withheld = self._redacted if self._manifest.engine.check_samples else names
                raise ConnectorError(*merging.contested(merge, key, withheld))
            job.emit(KeysCollapsed(job.node, merge.write.keys, census[2], census[0] - census[1]))
        self._query, self._collapsed = self._query._replace(sql=winners.sql), census[0] - census[1]
        return merge.write

    def _removal(self, route: Route, captured: Captured, write: Write) -> Removal:
        staging, removals = self._job.staging, changes.removals(route, captured, write.keys, self._query.sql)
        if isinstance(removals, NodeError):
            raise ConnectorError(*removals)
        if staging.rows(removals.strays):
            raise ConnectorError(*changes.STRAY_KEYS)
        if write.on_delete == "soft":
            sql = f"SELECT *, NULL::TIMESTAMPTZ AS {changes.DELETED_AT} FROM ({self._query.sql})"
            self._query = Query(sql, staging.columns(sql))
        return Removal(Query(removals.keys, staging.columns(removals.keys)) if removals.keys else None)

    @contextmanager
    def _aborting(self) -> Iterator[None]:
        try:
            with self._job.stage("write"):
                yield
        except BaseException:
            with suppress(Exception):  # The first error is the one to report.
                self._session.abort()
            raise

    def prepare(self, native: bool) -> Prepared:
        job, spec = self._job, self._spec
        with self._aborting():
            if native or spec.can(Capability.QUERY_WRITE):
                self._rows = self._session.prepare(self._query)
            else:
                with job.channel(
                    job.staging.stream(self._query, self._manifest.engine.batch_bytes), "egress"
                ) as channel:
                    self._rows = self._session.prepare(channel.stream)
                if not channel.drained or channel.rows != self._rows:
                    message = f"the connector counted {self._rows} rows, but read {channel.rows}"
                    message += "" if channel.drained else " and did not read the stream to its end"
                    raise ConnectorError(Code.NODE_FAILED, message, "report this to the connector's author")
        return Prepared(job.node.name, job.work(self._rows + self._collapsed))

    def commit(self, read_in_place: Sequence[FileIdentity], record: Callable[[Intent], None]) -> Finished | Lapsed:
        if self._job.follower and not cast("EarlySession", self._session).is_open():
            self._session.abort()
            return Lapsed(self._job.node.name)
        with self._aborting():
            check_unchanged(read_in_place)
            intent = Intent(self._token, self._rows, self._sink.write.strategy == "append", self._job.token)
            if self._spec.can(Capability.CHECKPOINTABLE_WRITES):
                self._deliver(intent, record)
            else:
                record(intent)
                self._session.commit()
        return Finished(self._job.node.name, self._job.work(self._rows))

    def _deliver(self, intent: Intent, record: Callable[[Intent], None]) -> None:
        job, due = self._job, 0.0

        def confirmed(rows: int) -> None:
            nonlocal due
            if rows and job.delivery is None:
                job.emit(Notice("note", f"{job.node.name}: resumed past {rows} delivered row(s)"))
            job.delivery = Delivery(rows, job.delivery.resumed if job.delivery else rows)
            if intent.appends or time.monotonic() >= due:
                record(intent._replace(receipt=job.token, confirmed=rows))
                due = time.monotonic() + _RECORD_EVERY

        job.on_progress = confirmed
        try:
            self._session.commit()
        except BaseException:
            if job.delivery:
                rows, due = job.delivery.confirmed, 0.0
                stopped = f"delivery stopped after {rows} of {self._rows} row(s), which stay at the destination"
                job.emit(Notice("note", f"{job.node.name}: {stopped}; `pz retry` sends the rest"))
                with suppress(Exception):  # The first error is the one to report.
                    confirmed(rows)
            raise

    def abort(self) -> Stopped:
        self._session.abort()
        return Stopped(self._job.node.name, self._job.work())
