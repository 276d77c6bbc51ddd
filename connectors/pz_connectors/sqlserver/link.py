"""SQL Server through mssql-python. It has not been run against a live server."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import mssql_python
import pyarrow as pa
from mssql_python.exceptions import Exception as DriverError

from pz_connectors.abi import ConnectorError, ReadRequest, Stream
from pz_connectors.batches import Pulled
from pz_connectors.databases.fields import Carrier, Field, Target
from pz_connectors.databases.link import Link, Rows, Written, failure
from pz_connectors.databases.options import Table
from pz_connectors.sqlserver import statements
from pz_connectors.sqlserver.dialect import SqlServer
from pz_pure.codes import Code

_FIRST_ROWS, _MOST_ROWS = 64, 8192
_NATIVES = {"bool": "bit", "uint8": "tinyint", "int16": "smallint", "int32": "int", "int64": "bigint", "float": "real"}
_NATIVES |= {"double": "float", "date32[day]": "date", "large_binary": "varbinary(max)", "time64[ns]": "time(6)"}
_NATIVES |= {"timestamp[us]": "datetime2(6)", "timestamp[us, tz=+00:00]": "datetimeoffset(6)"}


class SqlServerLink(Link):
    dialect = SqlServer()

    def _open(self) -> None:
        options = self.purpose.options
        mssql_python.pooling(enabled=False)  # Only a real close is sure to roll back and drop the stage.
        self._connection = mssql_python.connect(
            autocommit=True,
            timeout=options.integer("connect_timeout_seconds") or 0,
            **statements.connection_keywords(options),  # type: ignore[arg-type]
        )
        self._connection.timeout = 0
        self._cursor = self._connection.cursor()
        self._run(statements.SESSION)

    def _start(self, sql: str) -> bool:
        """Returns whether there is a result."""
        self._cursor.execute(sql)
        while not self._cursor.description:
            if not self._cursor.nextset():
                return False
        return True

    def _finish(self) -> None:
        """An error after the first result shows only when it is reached."""
        while self._cursor.nextset():
            pass

    def _rows(self, sql: str) -> Rows:
        if not self._start(sql):
            return []
        rows = [tuple(row) for row in self._cursor.fetchall()]
        self._finish()
        return rows

    def _fetched(self, batch_bytes: int) -> Iterator[Any]:
        count = _FIRST_ROWS
        while True:
            batch = self._cursor.arrow_batch(count)
            yield batch.rename_columns([f"c{at}" for at in range(batch.num_columns)])
            if not batch.num_rows:
                return self._finish()
            count = max(1, min(4 * count, _MOST_ROWS, batch.num_rows * batch_bytes // max(batch.nbytes, 1)))

    def _batches(self, sql: str, carriers: Sequence[Carrier], batch_bytes: int) -> Iterator[Any]:
        self._start(sql)
        yield from self._fetched(batch_bytes)

    def _described(self, sql: str) -> tuple[Field, ...]:
        described = self.rows(statements.describing(sql))
        if errors := [message for message, *_ in described if message]:
            raise failure("refused", errors[0])
        return statements.fields_of(described)

    def describe(self, relation: str) -> tuple[Field, ...]:
        return self._described(f"SELECT * FROM {relation}")

    def target(self, table: Table) -> Target | None:
        return Target(self.describe(self.dialect.table(table))) if self.rows(statements.exists(table)) else None

    def statement(self, request: ReadRequest) -> str | None:
        return statements.call(request)

    def _as_written(self, sql: str, batch_bytes: int) -> Written:
        try:
            fields = self._described(sql)
        except ConnectorError as error:  # The server cannot describe what uses a temporary table.
            if error.transient:
                raise
            fields = ()
        if not self._start(statements.converted(sql, fields)):
            return Written((), iter(()))
        return Written(fields or self._fields_of_result(), self._fetched(batch_bytes))

    def _fields_of_result(self) -> tuple[Field, ...]:
        fields = []
        for column, described in zip(self._cursor.arrow_batch(0).schema, self._cursor.description or (), strict=True):
            kind = column.type
            if described[1] in (datetime.datetime, datetime.time) and described[5] == 7:
                message = f"column '{column.name}' has seven digits of a second, and the driver keeps six"
                raise ConnectorError(Code.INEXACT_VALUE, message, "cast it to datetime2(6) or to text on the server")
            decimal = pa.types.is_decimal(kind) and f"decimal({kind.precision},{kind.scale})"
            fields.append(self.dialect.field(column.name, decimal or _NATIVES.get(str(kind), "nvarchar(max)")))
        return tuple(fields)

    def _load(self, table: Table, fields: Sequence[Field], stream: Stream, scratch: Callable[[], Path]) -> int:
        pulled = Pulled(stream.schema, stream.batches)
        with pulled.pulling() as reader:
            try:
                copied = self._cursor.bulkcopy_arrow(table.name, reader, timeout=0, table_lock=True, keep_nulls=True)
            except (RuntimeError, ValueError) as error:
                raise failure("lost" if "connect" in str(error).lower() else "refused", str(error)) from None
        if copied["rows_copied"] != pulled.rows:
            raise failure("refused", f"the bulk copy took {copied['rows_copied']} of {pulled.rows} rows")
        return pulled.rows

    def _failure(self, error: Exception) -> ConnectorError | None:
        if not isinstance(error, DriverError):
            return None
        message = error.ddbc_error or error.driver_error
        return failure(statements.trouble_of(error.sqlstate, error.native_error, message), message)

    def _cancel(self) -> None:
        self._cursor.cancel()

    def _close(self) -> None:
        try:
            self._run("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION")
        finally:
            self._connection.close()


connect = SqlServerLink
