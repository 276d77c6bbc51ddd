"""What the links on ADBC drivers share. They use its low-level interface, which is quick to import."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcDatabase, AdbcStatement

from pz_connectors.batches import empty
from pz_connectors.databases.link import Link, Purpose, Rows


class AdbcLink(Link):
    def __init__(self, purpose: Purpose) -> None:
        super().__init__(purpose)
        self._handles: list[Any] = []
        """Each depends on those before it."""

    def _connect(self, database: AdbcDatabase) -> None:
        self._connection = AdbcConnection(database)
        self._handles.append(self._connection)

    def _statement(self, sql: str | None, options: Mapping[str, str] | None = None) -> AdbcStatement:
        """It lasts until the next one is made."""
        self._release(1)
        self._handles.append(statement := AdbcStatement(self._connection))
        statement.set_options(**(options or {}))
        if sql is not None:
            statement.set_sql_query(sql)
        return statement

    def _run(self, sql: str) -> None:
        self._statement(sql).execute_update()

    def _query(self, sql: str, options: Mapping[str, str] | None = None) -> Iterator[Any]:
        handle, _ = self._statement(sql, options).execute_query()
        self._handles.append(reader := pa.RecordBatchReader.from_stream(handle))
        yield empty(reader.schema)
        yield from reader

    def _rows(self, sql: str) -> Rows:
        batches = list(self._query(sql))
        return [row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)]

    def _release(self, kept: int) -> None:
        while len(self._handles) > kept:
            self._handles.pop().close()

    def _close(self) -> None:
        self._release(0)
