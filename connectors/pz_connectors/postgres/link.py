"""PostgreSQL through ADBC."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import adbc_driver_manager as adbc
import adbc_driver_postgresql
import pyarrow as pa

from pz_connectors.abi import ConnectorError, Limit, Stream
from pz_connectors.batches import Pulled
from pz_connectors.databases.adbc import AdbcLink
from pz_connectors.databases.fields import Carrier, Field, Target
from pz_connectors.databases.link import Link, Written
from pz_connectors.databases.options import Table
from pz_connectors.postgres import address, catalog
from pz_connectors.postgres.dialect import Postgres
from pz_pure.state.marks import parse_mark

if TYPE_CHECKING:
    from pz_connectors.postgres.plain import PlainLink

BEGIN_READING = (
    f"BEGIN ISOLATION LEVEL REPEATABLE READ; {Postgres.settings}; SET LOCAL application_name = '{catalog.READER}'"
)


class PostgresLink(AdbcLink):
    dialect = Postgres()
    _plain: "PlainLink | None" = None

    def _open(self) -> None:
        """Making the driver's database object reads the whole type catalog, so the links of a run share it."""
        try:
            self._connect(self.purpose.shared(lambda: adbc_driver_postgresql.connect(address.conninfo(self.purpose))))
        except adbc.Error as error:
            raise address.connect_failure(str(error).partition("Failed to connect: ")[2] or str(error)) from None

    def _batches(self, sql: str, carriers: Sequence[Carrier], batch_bytes: int) -> Iterator[Any]:
        return self._query(sql, {"adbc.postgresql.batch_size_hint_bytes": str(batch_bytes)})

    def _load(self, table: Table, fields: Sequence[Field], stream: Stream, scratch: Callable[[], Path]) -> int:
        place = {"target_db_schema": table.schema} if table.schema else {"temporary": "true"}
        options = {"target_table": table.name, "mode": adbc.INGEST_OPTION_MODE_APPEND, **place}
        statement = self._statement(None, {f"adbc.ingest.{key}": value for key, value in options.items()})
        names = [field.name for field in fields]
        schema = pa.schema(zip(names, stream.schema.types, strict=True))
        pulled = Pulled(schema, (batch.rename_columns(names) for batch in stream.batches))
        with pulled.pulling() as reader:
            statement.bind_stream(reader.__arrow_c_stream__())
            statement.execute_update()
        return pulled.rows

    def _failure(self, error: Exception) -> ConnectorError | None:
        if not isinstance(error, adbc.Error | OSError | pa.ArrowException):
            return None
        # The server's detail and the driver's copy of the statement may hold whole rows.
        text = re.sub(r"^.*?(?:ERROR|FATAL): +|^.*?\[libpq\] ", "", str(error), count=1)
        column = re.search(r"^CONTEXT: +COPY .*?, (column [^:\n]+)", text, re.MULTILINE)
        message = text.partition("\n")[0].partition("Query was:")[0] + (f", in {column[1]}" if column else "")
        alive = self._status() != "unknown"
        return address.statement_failure(
            message, getattr(error, "sqlstate", None), alive and "FATAL: " not in str(error)
        )

    def _status(self) -> str:
        return self._connection.get_option("adbc.postgresql.transaction_status")

    def _cancel(self) -> None:
        if self._plain:
            self._plain.end()
        self._connection.cancel()

    def _close(self) -> None:
        if self._plain:
            self._plain.end()
        super()._close()

    def _fields(self, sql: str) -> tuple[Field, ...]:
        return tuple(
            self.dialect.field(name, native)._replace(fixed=domain, collation=collation)
            for name, native, domain, collation in self.rows(sql)
        )

    def target(self, table: Table) -> Target | None:
        for oid, takes_bulk, hides_rows, numbered in self.rows(catalog.relation(table)):
            keys = self.rows(catalog.unique_keys(oid)) if takes_bulk and self.purpose.writes else []
            unique = tuple(frozenset(names) for (names,) in keys)
            fields = tuple(f._replace(identity=f.name in numbered) for f in self._fields(catalog.table_columns(oid)))
            return Target(fields, takes_bulk=takes_bulk, unique=unique, hides_rows=hides_rows)
        return None

    def _plain_link(self) -> "PlainLink":
        from pz_connectors.postgres.plain import PlainLink

        if self._plain is None:
            self._plain = PlainLink(self.purpose)
            self._plain.open()
        return self._plain

    def describe(self, relation: str) -> tuple[Field, ...]:
        with self.calling():
            described = self._plain_link().columns_of(f"SELECT * FROM {relation} LIMIT 0")
        return self._fields(catalog.result_columns(described)) if described else ()

    def _as_written(self, sql: str, batch_bytes: int) -> Written:
        described, batches = self._plain_link().text_rows(sql, batch_bytes)
        return Written(self._fields(catalog.result_columns(described)) if described else (), batches)

    def begin_reading(self, cursor: Field | None) -> Limit | None:
        if self._plain:
            self._plain.end()
        if cursor is None:
            with self.calling():
                begun = self._status() != "idle"  # Change capture begins its own transaction.
            if not begun:
                self.run(BEGIN_READING)
            return None
        ((oldest, hidden, now, before, role),) = self.rows(catalog.open_transactions(cursor.type.name == "TIMESTAMPTZ"))
        self.run(BEGIN_READING)
        # A transaction that began just now matters only if a later one has committed since.
        if self.rows("SELECT txid_current_snapshot()::text") != [(before,)]:
            oldest = oldest or now
        reason = "a transaction that may yet commit older rows was open"
        if hidden:
            reason += f", and this role cannot see since when; GRANT pg_read_all_stats TO {role} makes that exact"
        return Limit(mark, reason) if (mark := parse_mark(oldest or "")) else None

    def share_snapshot(self, others: Sequence[Link], table: Table | None) -> str | None:
        ((snapshot,),) = self.rows("SELECT pg_export_snapshot()")
        for other in others:
            other.run(BEGIN_READING, f"SET TRANSACTION SNAPSHOT {self.dialect.text(snapshot)}")
        # The snapshot's name is valid only while this transaction lasts, which is until the node ends.
        return None

    def receipt(self) -> str | None:
        return str(self.rows("SELECT txid_current()")[0][0])

    def committed(self, receipt: str) -> bool | None:
        return {"committed": True, "aborted": False}.get(self.rows(f"SELECT txid_status({int(receipt)})")[0][0])


connect = PostgresLink
