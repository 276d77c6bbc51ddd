"""The executor of a SinkWrite, in the dispatcher's two steps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from pz_connectors.abi import Connector, ConnectorError, Query, WriteRequest
from pz_pure.codes import Code
from pz_pure.compile.manifest import SinkWrite
from pz_pure.run.journal import Intent
from pz_pure.run.messages import Finished, Prepared, Stopped
from pz_pure.run.results import FileIdentity
from pz_pure.sqltext import staged
from pz_shell.execute.job import Job
from pz_shell.execute.source import check_unchanged


class OpenWrite:
    def __init__(self, job: Job, sink: SinkWrite, connector: Connector, token: str) -> None:
        self._job, self._sink, self._token = job, sink, token
        self._session = connector.write(WriteRequest(sink.entity, sink.write, token), job)
        self._rows = 0

    @contextmanager
    def _aborting(self) -> Iterator[None]:
        try:
            with self._job.stage("write"):
                yield
        except BaseException:
            with suppress(Exception):  # The first error is the one to report.
                self._session.abort()
            raise

    def prepare(self, native: bool, batch_bytes: int) -> Prepared:
        job, sql = self._job, f"FROM {staged(self._sink.pipeline)}"
        with self._aborting():
            query = Query(sql, job.staging.columns(sql))
            if native:
                self._rows = self._session.prepare(query)
            else:
                with job.channel(job.staging.stream(query, batch_bytes), "egress") as channel:
                    self._rows = self._session.prepare(channel.stream)
                if not channel.drained or channel.rows != self._rows:
                    message = f"the connector took {self._rows} rows but did not read the stream to its end"
                    raise ConnectorError(Code.NODE_FAILED, message, "report this to the connector's author")
        return Prepared(job.node.name, job.work(self._rows))

    def commit(self, read_in_place: Sequence[FileIdentity], record: Callable[[Intent], None]) -> Finished:
        with self._aborting():
            check_unchanged(read_in_place)
            record(Intent(self._token, self._rows, self._sink.write.strategy == "append"))
            self._session.commit()
        return Finished(self._job.node.name, self._job.work(self._rows))

    def abort(self) -> Stopped:
        self._session.abort()
        return Stopped(self._job.node.name, self._job.work())
