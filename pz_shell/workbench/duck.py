"""The workbench on DuckDB."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import duckdb

from pz_connectors.abi import Cancelled, Cluster, Query, SqlError, Stream
from pz_connectors.duck import ROWS_PER_FETCH, SETTINGS, ArrowCapsule
from pz_pure.columns.export import exporting, for_arrow, restoring
from pz_pure.columns.types import Column, reported_type
from pz_pure.project.model import Engine
from pz_pure.sqltext import identifier, literal, staged, subquery

_ATTACHING = threading.Lock()
_MANY_TABLES = 100
_BINDING = (duckdb.BinderException, duckdb.ConversionException, duckdb.CatalogException, duckdb.ParserException)


class DuckWorkbench:
    def __init__(self, connection: duckdb.DuckDBPyConnection, project: Path) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._project = project
        # A plain SET would not reach other cursors.
        connection.execute(f"SET GLOBAL TimeZone = 'UTC'; SET GLOBAL file_search_path = {literal(str(project))}")

    def cursor(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            return self._connection.cursor()

    def session(self, worker: object = None) -> "DuckSession":
        return DuckSession(self.cursor())

    def close(self) -> None:
        self._connection.close()


def open_staging(
    file: Path, project: Path, spill: Path, engine: Engine, memory_limit: int, tables: int
) -> DuckWorkbench:
    """The file is not the default catalog, so a bare name cannot reach a table around its ref() and its checks.

    Staging is scratch space that is written once and read a few times, so it is neither compressed nor synced to disk.
    """
    settings = SETTINGS | {
        "memory_limit": f"{memory_limit}B",
        "temp_directory": str(spill),
        "force_compression": "uncompressed",
        "fsync_mode": "NONE",
    }
    settings |= {"threads": engine.duckdb_threads} if engine.duckdb_threads else {}
    with _translated():
        connection = duckdb.connect(config=settings)
        block_size = " (BLOCK_SIZE 16384)" if tables > _MANY_TABLES else ""
        connection.execute(f"ATTACH {literal(str(file))} AS staging{block_size}")
        return DuckWorkbench(connection, project)


def open_in_memory(project: Path, spill: Path | None = None) -> DuckWorkbench:
    connection = duckdb.connect(config=SETTINGS | {"temp_directory": str(spill or ""), "threads": 1})
    connection.execute("CREATE SCHEMA staging")
    return DuckWorkbench(connection, project)


@contextmanager
def _translated(own_lines: int = 0) -> Iterator[None]:
    """`own_lines` is how many lines pz put before the caller's SQL."""
    try:
        yield
    except duckdb.InterruptException:
        raise Cancelled from None
    except duckdb.Error as error:
        message, *context = re.split(r"\n\nLINE (\d+):", str(error), maxsplit=1)
        kind: Literal["input", "binding", "other"] = "other"
        damaged_parquet = type(error) is duckdb.Error or "Could not read enough bytes" in message
        if isinstance(error, duckdb.InvalidInputException) or damaged_parquet or "Parallel CSV Reader" in message:
            kind = "input"
        elif isinstance(error, _BINDING):
            kind = "binding"
        raise SqlError(message.strip(), kind, max(1, int(context[0]) - own_lines) if context else None) from None


class DuckSession:
    cluster: Cluster | None = None

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor
        self._interrupted = False
        self._received: list[Any] = []

    @contextmanager
    def _statement(self, own_lines: int = 0) -> Iterator[None]:
        if self._interrupted:
            raise Cancelled
        try:
            with _translated(own_lines):
                yield
        except SqlError:
            if self._interrupted:
                raise Cancelled from None
            if self._received and self._received[-1].error:
                raise self._received[-1].error from None
            raise

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._statement():
            return self._cursor.execute(sql).fetchall()

    def columns(self, sql: str) -> tuple[Column, ...]:
        with self._statement(own_lines=1):
            described = self._cursor.execute(f"DESCRIBE {subquery(sql)}").fetchall()
        return tuple(Column(name, reported_type(kind)) for name, kind, *_ in described)

    def _create(self, what: str, name: str, sql: str, suffix: str = "") -> list[tuple[Any, ...]]:
        with self._statement(own_lines=1):
            return self._cursor.execute(f"CREATE {what} {staged(name)} AS {subquery(sql)}{suffix}").fetchall()

    def create_table(self, name: str, sql: str) -> int:
        return int(self._create("TABLE", name, sql)[0][0])

    def extend_table(self, name: str, sql: str) -> int:
        return int(self.rows(f"INSERT INTO {staged(name)} FROM {subquery(sql)}")[0][0])

    def create_view(self, name: str, sql: str) -> None:
        self._create("VIEW", name, sql)

    def create_empty(self, name: str, sql: str) -> None:
        self._create("TABLE", name, sql, " WITH NO DATA")

    def _earlier(self, staging: Path, name: str) -> str:
        earlier = identifier(f"run {staging.parent.name}")
        with _ATTACHING:
            self.rows(f"ATTACH IF NOT EXISTS {literal(str(staging))} AS {earlier} (READ_ONLY)")
        return f"FROM {earlier}.{identifier(name)}"

    def copy_table(self, staging: Path, name: str) -> int:
        return self.create_table(name, self._earlier(staging, name))

    def drop(self, name: str) -> None:
        known = f"FROM information_schema.tables WHERE table_catalog = 'staging' AND table_name = {literal(name)}"
        for (kind,) in self.rows(f"SELECT table_type {known}"):
            self.rows(f"DROP {'VIEW' if kind == 'VIEW' else 'TABLE'} {staged(name)}")

    def remove(self, name: str, test: str) -> int:
        return int(self.rows(f"DELETE FROM {staged(name)} AS checked WHERE {test}")[0][0])

    def computed(self, sql: str) -> str:
        return sql

    def narrowed(self, name: str, test: str) -> str:
        return staged(name)

    def count(self, name: str) -> int:
        return int(self.rows(f"SELECT count(*) FROM {staged(name)}")[0][0])

    def parse(self, sql: str) -> None:
        with self._statement(own_lines=1):
            self._cursor.extract_statements(f"FROM {subquery(sql)}")

    def stream(self, query: Query, batch_bytes: int) -> Stream:
        import pyarrow as pa

        from pz_connectors.batches import gathered

        with self._statement():
            relation = self._cursor.sql(exporting(query.sql, query.columns, for_arrow))
            reader: Any = relation.to_arrow_reader(ROWS_PER_FETCH)

        def batches() -> Iterator[Any]:
            try:
                for batch in reader:
                    if self._interrupted:
                        raise Cancelled
                    yield batch
            except (OSError, pa.ArrowException) as error:
                raise (Cancelled() if self._interrupted else SqlError(str(error), "other")) from None

        return Stream(reader.schema, gathered(batches(), batch_bytes), query.columns)

    def receive(self, stream: Stream) -> Query:
        from pz_connectors.batches import Pulled

        def batches() -> Iterator[Any]:
            for batch in stream.batches:
                # DuckDB would read the bytes of one type as another.
                if (batch.schema.names, batch.schema.types) != (stream.schema.names, stream.schema.types):
                    found, promised = (
                        ", ".join(f"{f.name} {f.type}" for f in s) for s in (batch.schema, stream.schema)
                    )
                    raise TypeError(f"a batch has the columns ({found}), but its stream promised ({promised})")
                yield batch

        pulled, name = Pulled(stream.schema, batches()), f"pz_stream_{len(self._received)}"
        self._received.append(pulled)
        with self._statement():
            self._cursor.register(name, ArrowCapsule(pulled.reader))
        if stream.columns:
            return Query(restoring(name, stream.columns, stream.items), stream.columns)
        return Query(f"FROM {name}", self.columns(f"FROM {name}"))

    def interrupt(self) -> None:
        self._interrupted = True
        with suppress(duckdb.Error):  # The cursor may have just been closed.
            self._cursor.interrupt()

    def close(self) -> None:
        self._cursor.close()
