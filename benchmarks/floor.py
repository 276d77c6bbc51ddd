"""A database job on pz's drivers alone, with a reader and a writer side by side and no value checked.

python floor.py SOURCE_URL TABLE TARGET_URL|FILE [TARGET_TABLE replace|merge]
"""

import queue
import sys
import threading
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement

_BATCH_ROWS = 32768
_MYSQL_TYPES = {8: pa.int64(), 5: pa.float64(), 12: pa.timestamp("us"), 1: pa.int16()}


def _connect(url: str) -> AdbcConnection:
    if url.startswith("sqlite:"):
        import adbc_driver_sqlite

        return AdbcConnection(adbc_driver_sqlite.connect(urlsplit(url).path))
    import adbc_driver_postgresql

    return AdbcConnection(adbc_driver_postgresql.connect(url))


def _statement(connection: AdbcConnection, sql: str) -> AdbcStatement:
    (statement := AdbcStatement(connection)).set_sql_query(sql)
    return statement


def _from_adbc(url: str, sql: str) -> Iterator[Any]:
    statement = _statement(_connect(url), sql)
    sqlite = url.startswith("sqlite:")
    key, size = ("sqlite.query.batch_rows", _BATCH_ROWS) if sqlite else ("postgresql.batch_size_hint_bytes", 2**22)
    statement.set_options(**{f"adbc.{key}": str(size)})
    yield from pa.RecordBatchReader.from_stream(statement.execute_query()[0])


def _from_mysql(url: str, sql: str) -> Iterator[Any]:
    import asyncio

    import asyncmy
    from asyncmy.cursors import SSCursor

    at, wait = urlsplit(url), asyncio.new_event_loop().run_until_complete
    login: dict[str, Any] = {"host": at.hostname, "port": at.port, "user": at.username, "password": at.password}

    async def started() -> Any:
        cursor = (await asyncmy.connect(**login, database=at.path[1:], conv={}, use_unicode=False)).cursor(SSCursor)
        await cursor.execute(sql)
        return cursor

    cursor = wait(started())
    schema = pa.schema((name, _MYSQL_TYPES.get(code, pa.string())) for name, code, *_ in cursor.description)
    texts = pa.struct([(name, pa.string()) for name in schema.names])
    while rows := wait(cursor.fetchmany(2048)):
        yield pa.RecordBatch.from_struct_array(pa.array(rows, texts)).cast(schema)


def _ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """Never waits for the writer."""
    arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def pump() -> None:
        try:
            for batch in batches:
                arrived.put(batch)
        except Exception as error:
            arrived.put(error)
        arrived.put(None)

    threading.Thread(target=pump, daemon=True).start()
    for item in iter(arrived.get, None):
        if isinstance(item, Exception):
            raise item
        yield item


def _to_postgres(reader: Any, url: str, table: str, strategy: str) -> None:
    connection, merge = _connect(url), strategy == "merge"
    before = f"CREATE TEMPORARY TABLE stage (LIKE {table})" if merge else f"DELETE FROM {table}"
    _statement(connection, f"BEGIN; {before}").execute_update()
    schema, name = ("pg_temp", "stage") if merge else table.split(".")
    options = {"target_db_schema": schema, "target_table": name, "mode": "adbc.ingest.mode.append"}
    (load := AdbcStatement(connection)).set_options(**{f"adbc.ingest.{key}": value for key, value in options.items()})
    load.bind_stream(reader.__arrow_c_stream__())
    load.execute_update()
    changes = ", ".join(f"{name} = excluded.{name}" for name in reader.schema.names[1:])
    upsert = f"INSERT INTO {table} SELECT * FROM stage ON CONFLICT (id) DO UPDATE SET {changes};"
    _statement(connection, f"{upsert * merge} COMMIT").execute_update()


def main(source: str, table: str, target: str, *how: str) -> None:
    batches = _ahead((_from_mysql if source.startswith("mysql:") else _from_adbc)(source, f"SELECT * FROM {table}"))
    first = next(batches)
    reader = pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))
    if how:
        return _to_postgres(reader, target, *how)
    from pyarrow import parquet

    Path(target).parent.mkdir(exist_ok=True)
    with parquet.ParquetWriter(target, first.schema, use_dictionary=["status"]) as writer:
        for batch in reader:
            writer.write_batch(batch)


if __name__ == "__main__":
    main(*sys.argv[1:])
