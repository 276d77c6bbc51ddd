"""PostgreSQL through psycopg, for what ADBC cannot do: report a query's exact types, and run any SQL as it is."""

import select
from collections.abc import Iterator
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from pz_connectors.abi import ConnectorError
from pz_connectors.databases.link import Link, Rows, failure
from pz_connectors.postgres import address
from pz_connectors.postgres.dialect import Postgres

Described = list[tuple[str, int, int]]
"""Each column's name, type oid and modifier."""


def _described(result: PGresult) -> Described:
    return [((result.fname(at) or b"").decode(), result.ftype(at), result.fmod(at)) for at in range(result.nfields)]


class PlainLink(Link):
    dialect = Postgres()
    _more = ""

    def _open(self) -> None:
        try:
            self._connection = psycopg.connect(address.conninfo(self.purpose) + self._more, autocommit=True)
        except psycopg.Error as error:
            raise address.connect_failure(str(error)) from None

    def _results(self, sql: str) -> Iterator[PGresult]:
        """One for each row, and one at the end of each statement."""
        server = self._connection.pgconn
        server.nonblocking = 0
        server.send_query(sql.encode())
        server.set_single_row_mode()
        refusal = None
        while True:
            while server.is_busy():
                select.select([server.socket], [], [])
                server.consume_input()
            if (result := server.get_result()) is None:
                break
            if result.status == ExecStatus.FATAL_ERROR:
                message, state = (
                    (result.error_field(key) or b"").decode()
                    for key in (DiagnosticField.MESSAGE_PRIMARY, DiagnosticField.SQLSTATE)
                )
                refusal = refusal or address.statement_failure(
                    message or server.get_error_message(), state, bool(state)
                )
            elif result.status in (ExecStatus.COPY_IN, ExecStatus.COPY_OUT):
                raise failure("refused", "COPY cannot be a query")
            else:
                yield result
        if refusal:
            raise refusal

    def _rows(self, sql: str) -> Rows:
        results = [result for result in self._results(sql) if result.ntuples]
        return [tuple((each.get_value(0, at) or b"").decode() for at in range(each.nfields)) for each in results]

    def columns_of(self, sql: str) -> Described:
        with self.calling():
            return _described(list(self._results(sql))[-1])

    def text_rows(self, sql: str, batch_bytes: int) -> tuple[Described, Iterator[Any]]:
        with self.calling():
            list(self._results(Postgres.settings.replace("SET LOCAL", "SET")))
            results = (result for result in self._results(sql) if result.nfields)
            first = next(results, None)
        return (_described(first), self._guarded(self._texts(first, results, batch_bytes))) if first else ([], iter(()))

    def _texts(self, result: PGresult, rest: Iterator[PGresult], batch_bytes: int) -> Iterator[Any]:
        places = range(result.nfields)
        kind, rows, size = pa.struct([(f"c{at}", pa.string()) for at in places]), [], 0
        while result.status == ExecStatus.SINGLE_TUPLE:
            rows.append(row := tuple(result.get_value(0, at) for at in places))
            size += sum(len(value or b"") + 40 for value in row)
            if size >= batch_bytes:
                yield pa.RecordBatch.from_struct_array(pa.array(rows, kind))
                rows, size = [], 0
            result = next(rest)
        if next(rest, None):
            raise failure("refused", "the query returns more than one result")
        yield pa.RecordBatch.from_struct_array(pa.array(rows, kind))

    def _failure(self, error: Exception) -> ConnectorError | None:
        if not isinstance(error, psycopg.Error):
            return None
        alive = self._connection.pgconn.transaction_status != TransactionStatus.UNKNOWN
        return address.statement_failure(str(error), error.sqlstate, alive)

    def _cancel(self) -> None:
        self._connection.cancel_safe(timeout=1)

    def _close(self) -> None:
        self._connection.close()


class ReplicationLink(PlainLink):
    _more = " replication=database"
