"""MySQL and MariaDB through asyncmy. Its event loop runs only during a call, so it never reads ahead."""

import asyncio
import logging
import ssl
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import asyncmy
import pyarrow as pa
from asyncmy.cursors import SSCursor
from asyncmy.errors import MySQLError

from pz_connectors.abi import ConnectorError, Stream
from pz_connectors.batches import gathered
from pz_connectors.databases.fields import Carrier, Field, Target
from pz_connectors.databases.link import Link, Purpose, Rows, Trouble, Written, failure
from pz_connectors.databases.options import Table
from pz_connectors.databases.validity import as_texts
from pz_connectors.mysql.dialect import MySql
from pz_connectors.mysql.loading import Loader
from pz_connectors.mysql.results import native_of
from pz_pure.codes import Code

T = TypeVar("T")
_NO_SUCH_TABLE, _BAD_HANDSHAKE, _UNREACHABLE, _LOST = (1146, 1049), 1043, 2003, 2013
_TROUBLES: dict[int, Trouble] = dict.fromkeys(
    (0, 1040, 1053, 1203, 1927, 2002, _UNREACHABLE, 2006, _LOST, 4031), "lost"
)
_TROUBLES |= dict.fromkeys((1205, 1213, 1317, 1614, 1969, 3024), "busy")
_TROUBLES |= dict.fromkeys((1044, 1142, 1143, 1227, 1370), "denied")
_SESSION = "SET time_zone = '+00:00', net_write_timeout = 86400, sql_select_limit = 18446744073709551615"
_WRITING = ", sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0"
_MOST_ROWS = 2048

# With no handler, Python would print the server's warnings, values and all.
logging.getLogger("asyncmy").addHandler(logging.NullHandler())


class MySqlLink(Link):
    def __init__(self, purpose: Purpose) -> None:
        super().__init__(purpose)
        self._loop = asyncio.new_event_loop()
        self._connection: Any = None
        self._encrypted = purpose.options.text("ssl_mode") != "disabled"
        self._task: asyncio.Task[Any] | None = None

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        self._task = task = self._loop.create_task(work)
        try:
            return self._loop.run_until_complete(task)
        except asyncio.CancelledError:
            raise failure("lost", "the statement was cancelled") from None

    def _tls(self) -> ssl.SSLContext:
        mode, context = self.purpose.options.text("ssl_mode") or "", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = mode == "verify-identity"
        if authorities := self.purpose.file("ssl_ca"):
            context.load_verify_locations(authorities)
        elif mode.startswith("verify"):
            context.load_default_certs()
        else:
            context.verify_mode = ssl.CERT_NONE
        if certificate := self.purpose.file("ssl_cert"):
            context.load_cert_chain(certificate, self.purpose.file("ssl_key"))
        return context

    async def _connected(self) -> Any:
        options = self.purpose.options
        seconds = options.integer("connect_timeout_seconds")
        connecting = asyncmy.connect(
            host=options.text("host"),
            port=options.integer("port") or 0,
            database=options.text("database"),
            user=options.text("user"),
            password=(options.text("password") or "").encode(),
            connect_timeout=seconds or 1,
            ssl=self._tls() if self._encrypted else None,
            conv={},
            use_unicode=False,
            autocommit=True,
            local_infile=self.purpose.writes,
        )
        async with asyncio.timeout(seconds):
            return await connecting

    def _open(self) -> None:
        try:
            self._connection = self._wait(self._connected())
        except (MySQLError, OSError) as error:
            cause, mode = error.__cause__ or error, self.purpose.options.text("ssl_mode")
            # The driver starts a handshake whether or not the server offers TLS.
            no_tls = isinstance(cause, ssl.SSLError | ConnectionResetError) or error.args[:1] == (_BAD_HANDSHAKE,)
            if self._encrypted and no_tls and mode == "preferred" and not self.purpose.file("ssl_ca"):
                self._encrypted = False
                return self._open()
            if isinstance(error, TimeoutError) or isinstance(cause, TimeoutError):
                raise failure("lost", "the connection timed out") from None
            if self._encrypted and no_tls:
                raise failure("login", f"TLS could not be set up: {cause}") from None
            passing = isinstance(error, MySQLError) and _TROUBLES.get(error.args[0]) == "lost"
            raise failure("lost" if passing else "login", str(error.args[-1])) from None
        self.dialect = MySql(self.purpose.options.text("database") or "", "MariaDB" in self._connection.server_version)
        self._run(_SESSION + _WRITING * self.purpose.writes)
        if not self.purpose.writes:  # The server's default may show rows that are not committed.
            self._run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    async def _all(self, sql: str | bytes) -> Rows:
        cursor = self._connection.cursor()
        await cursor.execute(sql)
        return [
            tuple(None if value is None else value.decode(errors="replace") for value in row)
            for row in await cursor.fetchall()
        ]

    def _rows(self, sql: str | bytes) -> Rows:
        return self._wait(self._all(sql))

    async def _started(self, sql: str) -> Any:
        cursor = self._connection.cursor(SSCursor)
        await cursor.execute(sql)
        while not cursor.description and await cursor.nextset():
            pass
        return cursor

    def _fetched(self, cursor: Any, carriers: Sequence[Carrier], batch_bytes: int) -> Iterator[Any]:
        kind, count = pa.struct([(f"c{at}", pa.binary()) for at in range(len(carriers))]), 16

        def pieces() -> Iterator[Any]:
            nonlocal count
            while True:
                rows = self._wait(cursor.fetchmany(count))
                yield (piece := pa.RecordBatch.from_struct_array(pa.array(rows, kind)))
                if len(rows) < count:
                    break
                count = max(1, min(4 * count, _MOST_ROWS, count * batch_bytes // (4 * piece.nbytes)))
            while self._wait(cursor.nextset()):
                if cursor.description:
                    raise failure("refused", "the query returns more than one result")

        return (as_texts(batch, carriers) for batch in gathered(pieces(), batch_bytes))

    def _batches(self, sql: str, carriers: Sequence[Carrier], batch_bytes: int) -> Iterator[Any]:
        yield from self._fetched(self._wait(self._started(sql)), carriers, batch_bytes)

    def _result_fields(self, cursor: Any) -> tuple[Field, ...]:
        described = cursor._result.fields if cursor.description else ()
        return tuple(self.dialect.field(each.name, native_of(each)) for each in described)

    def describe(self, relation: str) -> tuple[Field, ...]:
        with self.calling():
            cursor = self._connection.cursor()
            self._wait(cursor.execute(f"SELECT * FROM {relation} LIMIT 0"))
            return self._result_fields(cursor)

    def _as_written(self, sql: str, batch_bytes: int) -> Written:
        cursor = self._wait(self._started(sql))
        fields = self._result_fields(cursor)
        for field in (field for field in fields if field.kind in ("float", "bit")):
            message = f"column '{field.name}' is a {field.kind}, which the server does not send exactly"
            hint = "add 0e0 to it in the query, or make the query one SELECT with distinct column names"
            raise ConnectorError(Code.INEXACT_VALUE, message, hint)
        return Written(fields, self._fetched(cursor, [self.dialect.carrier(f, "", None) for f in fields], batch_bytes))

    def target(self, table: Table) -> Target | None:
        name = self.dialect.table(table)
        with self.calling():
            try:
                columns = self._rows(f"SHOW FULL COLUMNS FROM {name}")
            except MySQLError as error:
                if error.args[0] in _NO_SUCH_TABLE:
                    return None
                raise
        fields = tuple(
            self.dialect.field(own, native)._replace(
                collation=order, required=nulls == "NO" and "auto_inc" not in extra
            )
            for own, native, order, nulls, _, _, extra, *_ in columns
        )
        if not self.purpose.writes:
            return Target(fields)
        schema, own = map(self.dialect.text, table)
        ((engine, transactional),) = self.rows(
            "SELECT engine, transactions FROM information_schema.tables LEFT JOIN information_schema.engines"
            f" USING (engine) WHERE table_schema = {schema} AND table_name = {own}"
        )
        if transactional != "YES":
            cure = f"its engine is {engine}; run ALTER TABLE {name} ENGINE = InnoDB"
            return Target(fields, unsafe=cure if engine else "it is a view; write to its table")
        definition = self.rows(f"SHOW CREATE TABLE {name}")[0][1]
        referring = []
        if f"REFERENCES {self.dialect.quote(table.name)} " in definition:
            referring = self.rows(
                "SELECT DISTINCT constraint_schema, table_name FROM information_schema.referential_constraints"
                f" WHERE unique_constraint_schema = {schema} AND referenced_table_name = {own}"
            )
        # LOAD DATA ignores a value for a generated column.
        generated = any(words in column[6] for column in columns for words in ("VIRTUAL", "STORED"))
        return Target(fields, definition, not generated, refers_only_to_itself=referring == [tuple(table)])

    def _load(self, table: Table, fields: Sequence[Field], stream: Stream, scratch: Callable[[], Path]) -> int:
        return Loader(self._rows, self.dialect, table, fields).load(stream, scratch())

    def share_snapshot(self, others: Sequence[Link], table: Table | None) -> str | None:
        """No write can commit to a locked table, so snapshots that start under the lock agree on it."""
        if table is None:
            return "MySQL cannot give the parts of a query one snapshot"
        holder = MySqlLink(self.purpose)
        try:
            holder.open()
            holder.run("SET lock_wait_timeout = 1", f"LOCK TABLES {self.dialect.table(table)} READ")
            for link in (self, *others):
                link.run("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        except ConnectorError as error:
            return f"one snapshot for all parts needs a moment's LOCK TABLES, which failed: {error}"
        finally:
            holder.end()
        return None

    def _failure(self, error: Exception) -> ConnectorError | None:
        if not isinstance(error, MySQLError):
            return None
        return failure(_TROUBLES.get(error.args[0], "refused"), str(error.args[-1]))

    def _cancel(self) -> None:
        async def kill() -> None:
            other = await self._connected()
            await other.query(f"KILL {self._connection.server_thread_id[0]}")
            await other.ensure_closed()

        with suppress(MySQLError, OSError):
            if self._connection:
                asyncio.run(asyncio.wait_for(kill(), 1))
        if self._task:
            self._loop.call_soon_threadsafe(self._task.cancel)

    def _close(self) -> None:
        try:
            if self._connection:
                self._loop.run_until_complete(asyncio.wait_for(self._connection.ensure_closed(), 0.2))
        finally:
            self._loop.close()


connect = MySqlLink
