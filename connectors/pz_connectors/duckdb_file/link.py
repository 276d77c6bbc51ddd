"""A DuckDB file."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from pz_connectors.abi import ConnectorError, Stream
from pz_connectors.batches import Pulled, empty, gathered
from pz_connectors.databases.definitions import collation_in
from pz_connectors.databases.fields import Carrier, Field, Target
from pz_connectors.databases.files import database_file
from pz_connectors.databases.link import Link, Rows, Written, failure
from pz_connectors.databases.options import Table
from pz_connectors.databases.selecting import sending
from pz_connectors.duck import ROWS_PER_FETCH, ArrowCapsule
from pz_connectors.duckdb_file import instances
from pz_connectors.duckdb_file.dialect import DuckDb


def _batches_of(relation: Any, batch_bytes: int) -> Iterator[Any]:
    reader = relation.to_arrow_reader(ROWS_PER_FETCH)
    yield from chain([empty(reader.schema)], gathered(reader, batch_bytes))


class DuckDbLink(Link):
    dialect = DuckDb()

    def _open(self) -> None:
        self._file = database_file(self.purpose)
        self._cursor = instances.acquire(self._file, self.purpose, lambda: self.ended)
        self._run("USE pz_file")

    def _rows(self, sql: str) -> Rows:
        return self._cursor.execute(sql).fetchall()

    def _batches(self, sql: str, carriers: Sequence[Carrier], batch_bytes: int) -> Iterator[Any]:
        yield from _batches_of(self._cursor.sql(sql), batch_bytes)

    def _as_written(self, sql: str, batch_bytes: int) -> Written:
        if (result := self._cursor.sql(sql)) is None:
            return Written((), iter(()))
        fields = tuple(self.dialect.field(n, str(kind)) for n, kind in zip(result.columns, result.types, strict=True))
        carriers = [self.dialect.carrier(field, f"#{at + 1}", None) for at, field in enumerate(fields)]
        return Written(fields, _batches_of(result.project(sending(carriers)), batch_bytes))

    def describe(self, relation: str) -> tuple[Field, ...]:
        return tuple(self.dialect.field(name, native) for name, native, *_ in self.rows(f"DESCRIBE FROM {relation}"))

    def target(self, table: Table) -> Target | None:
        schema, name = (f"lower({self.dialect.text(part)})" for part in table)
        for (definition,) in self.rows(
            "SELECT sql FROM (SELECT database_name, schema_name, table_name, sql FROM duckdb_tables()"
            " UNION ALL SELECT database_name, schema_name, view_name, '' FROM duckdb_views())"
            " WHERE database_name = current_database()"
            f" AND lower(schema_name) = {schema} AND lower(table_name) = {name}"
        ):
            fields = self.describe(self.dialect.table(table))
            return Target(tuple(field._replace(collation=collation_in(definition, field.name)) for field in fields))
        return None

    def _load(self, table: Table, fields: Sequence[Field], stream: Stream, scratch: Callable[[], Path]) -> int:
        pulled = Pulled(stream.schema, stream.batches)
        values = ", ".join(f"c{at}::{field.native}" for at, field in enumerate(fields))
        with pulled.pulling() as reader:
            self._cursor.register("pz_rows", ArrowCapsule(reader))
            self._run(self.dialect.inserting(table, fields, f"SELECT {values} FROM pz_rows", False)[0])
        return pulled.rows

    def _failure(self, error: Exception) -> ConnectorError | None:
        if not isinstance(error, duckdb.Error | OSError | pa.ArrowException):
            return None
        message = str(error).partition("\n")[0]
        if message.startswith("Out of Memory"):
            return failure("refused", f"{message}; raise the connection's memory_mib")
        busy = "Could not set lock" in message or (message.startswith("TransactionContext") and "onflict" in message)
        return failure("busy" if busy else "denied" if "Permission denied" in message else "refused", message)

    def _cancel(self) -> None:
        self._cursor.interrupt()

    def _close(self) -> None:
        self._cursor.close()
        instances.release(self._file)


connect = DuckDbLink
