"""A connector for any database that has a Link."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pz_connectors.abi import ConnectorError, Context, ReadRequest, Stream, WriteRequest, WriteSession
from pz_connectors.databases import reading
from pz_connectors.databases.link import Link, Purpose
from pz_connectors.databases.writing import TableWrite
from pz_pure.codes import Code
from pz_pure.options import Options


class Database:
    def __init__(self, link: Callable[[Purpose], Link], options: Options, project: Path) -> None:
        self._link, self._purpose = link, Purpose(options, project, False, [])

    def _unopened(self, writes: bool) -> Link:
        for key in ("ssl_ca", "ssl_cert", "ssl_key"):
            if (file := self._purpose.file(key)) and not file.is_file():
                raise ConnectorError(Code.FILE_MISSING, f"there is no file {file}", f"correct `{key}`")
        return self._link(self._purpose._replace(writes=writes))

    @contextmanager
    def briefly(self, writes: bool) -> Iterator[Link]:
        link = self._unopened(writes)
        try:
            link.open()
            yield link
        finally:
            link.end()

    def _for_node(self, writes: bool, context: Context) -> Link:
        link = self._unopened(writes)
        context.at_end(link.end)
        context.checkpoint()
        link.open()
        return link

    def probe(self, writes: bool) -> None:
        file = self._purpose.file("path")
        if writes and file and not file.exists():
            return
        with self.briefly(False) as link:
            link.rows(link.dialect.tables_in(link.dialect.default_schema))

    def read(self, request: ReadRequest, context: Context) -> Stream:
        return reading.read(lambda: self._for_node(False, context), request, context)

    def write(self, request: WriteRequest, context: Context) -> WriteSession:
        return TableWrite(lambda: self._for_node(True, context), lambda: self.briefly(True), request, context)

    def settle(self, request: WriteRequest) -> bool | None:
        if request.receipt is None:
            return None
        with self.briefly(False) as link:
            return link.committed(request.receipt)
