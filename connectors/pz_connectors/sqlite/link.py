"""SQLite through ADBC. No other SQLite library may open the file in this process: they would undo each other's locks.

The driver takes a column's type from its first rows, so each SELECT starts with a row that shows it the types.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import pyarrow as pa

from pz_connectors.abi import ConnectorError, Limit, Stream
from pz_connectors.batches import gathered
from pz_connectors.databases.adbc import AdbcLink
from pz_connectors.databases.definitions import collation_in
from pz_connectors.databases.fields import Carrier, Field, Target
from pz_connectors.databases.files import database_file
from pz_connectors.databases.link import Rows, Written, failure
from pz_connectors.databases.options import Table
from pz_connectors.databases.validity import as_texts
from pz_connectors.sqlite.dialect import BLOB, Sqlite
from pz_pure.codes import Code
from pz_pure.columns.types import VARCHAR
from pz_pure.sqltext import meaning

_WIRES = {"BIGINT": ("0", "int64"), "DOUBLE": ("0.0", "double"), "VARCHAR": ("''", "string")}
_DECLARED = {"int64": "INTEGER", "double": "REAL", "string": "TEXT", "binary": "BLOB"}
_ROWS = "adbc.sqlite.query.batch_rows"
_CUT_DOUBLE = r"^-?\d\.\d{6}e[-+]\d\d+$"
"""What the driver makes of a double that it finds among texts."""
_LOCKED = Counter[Path]()
"""How many links of this process hold a lock on each file. Waiting for one of them has no time limit."""


class SqliteLink(AdbcLink):
    dialect = Sqlite()
    _locks = False

    def _open(self) -> None:
        self._file = database_file(self.purpose)
        self._connect(
            adbc_driver_sqlite.connect(f"{self._file.as_uri()}?mode={'rwc' if self.purpose.writes else 'rw'}")
        )
        self._run("PRAGMA busy_timeout = 50")
        self._run("PRAGMA foreign_keys = ON")

    def _patiently(self, action: Callable[[], Rows | None]) -> Any:
        """The driver cannot be interrupted, so pz does the waiting for a lock."""
        seconds = self.purpose.options.integer("busy_timeout_seconds") or 0
        deadline = time.monotonic() + seconds
        while True:
            try:
                return action()
            except (adbc.Error, OSError) as error:
                if _LOCKED[self._file] > self._locks:
                    deadline = time.monotonic() + seconds + 0.1
                if "database is locked" not in str(error) or self.ended or time.monotonic() > deadline:
                    raise

    def _hold(self) -> None:
        _LOCKED[self._file] += not self._locks
        self._locks = True

    def _run(self, sql: str) -> None:
        self._patiently(lambda: AdbcLink._run(self, sql))
        if sql in self.dialect.begin:
            self._hold()

    def _rows(self, sql: str) -> Rows:
        return list(self._patiently(lambda: AdbcLink._rows(self, sql)))

    def begin_reading(self, cursor: Field | None) -> Limit | None:
        self.run("BEGIN")
        self.rows("SELECT count(*) FROM sqlite_schema")
        self._hold()
        return None

    def _batches(self, sql: str, carriers: Sequence[Carrier], batch_bytes: int) -> Iterator[Any]:
        samples, kinds = zip(*(_WIRES[carrier.wire.name] for carrier in carriers), strict=True)
        rows = 128 if any(carrier.type == BLOB for carrier in carriers) else 2048
        pieces = self._checked(
            self._query(f"SELECT {', '.join(samples)} UNION ALL {sql}", {_ROWS: str(rows)}), carriers
        )
        for carrier, found, kind in zip(carriers, next(pieces).schema.types, kinds, strict=True):
            if str(found) != kind:
                raise self._misfit(carrier)
        yield as_texts(next(pieces).slice(1), carriers)
        yield from (as_texts(batch, carriers) for batch in gathered(pieces, batch_bytes))

    def _checked(self, pieces: Iterator[Any], carriers: Sequence[Carrier]) -> Iterator[Any]:
        try:
            yield from pieces
        except OSError as error:
            if mismatch := re.search(r"Type mismatch in column (\d+)", str(error)):
                raise self._misfit(carriers[int(mismatch[1])]) from None
            raise

    def _misfit(self, carrier: Carrier) -> ConnectorError:
        message = f"column '{carrier.name}' holds a value that is not a {carrier.type}"
        cure = "cast it in a `query`" if carrier.type == VARCHAR else "declare double or varchar in `columns`"
        return ConnectorError(Code.INEXACT_VALUE, message, f"find it with typeof() and correct it, or {cure}")

    def _as_written(self, sql: str, batch_bytes: int) -> Written:
        words = meaning(sql)
        if ";" in words[: len("".join("x" if word != ";" else " " for word in words).rstrip())]:
            raise failure("refused", "a SQLite query must be one statement")
        pieces = self._query(sql, {_ROWS: "8192"})
        first = next(pieces)
        fields = tuple(self.dialect.field(each.name, _DECLARED[str(each.type)]) for each in first.schema)
        carriers = [self.dialect.written_carrier(field, None) for field in fields]

        def batches() -> Iterator[Any]:
            import pyarrow.compute as pc

            for batch in chain([first], self._checked(pieces, carriers)):
                for carrier, column in zip(carriers, batch.columns, strict=True):
                    if carrier.type in (VARCHAR, BLOB) and pc.match_substring_regex(column, _CUT_DOUBLE).true_count:
                        raise self._misfit(carrier)
                yield as_texts(batch, carriers)

        return Written(fields, batches())

    def _columns(self, name: str, schema: str) -> Rows:
        """Without the hidden columns of a virtual table."""
        given = ", ".join(map(self.dialect.text, (name, schema)))
        return self.rows(f"SELECT name, type, pk FROM pragma_table_xinfo({given}) WHERE hidden <> 1")

    def _view_fields(self, name: str, schema: str, sql: str) -> tuple[Field, ...]:
        """A view calls a column with no type a BLOB, and a compound SELECT may mix the types of its parts."""
        mixed = not {"union", "values"}.isdisjoint(word.lower() for word in meaning(sql))
        return tuple(
            self.dialect.field(column, "" if mixed or native == "BLOB" else native)._replace(collation="BINARY")
            for column, native, _ in self._columns(name, schema)
        )

    def target(self, table: Table) -> Target | None:
        if table.schema.lower() != "main":
            raise ConnectorError(Code.BAD_ENTITY_NAME, f"SQLite has no schema '{table.schema}'", "name only the table")
        for definition, kind, strict in self.rows(
            "SELECT sql, s.type, strict FROM sqlite_schema AS s JOIN pragma_table_list AS l USING (name)"
            f" WHERE s.type IN ('table', 'view') AND name = {self.dialect.text(table.name)} COLLATE NOCASE"
        ):
            if kind == "view":
                return Target(self._view_fields(table.name, "main", definition))
            fields = (
                self.dialect.field(name, native)._replace(
                    fixed=bool(key or strict), collation=collation_in(definition, name)
                )
                for name, native, key in self._columns(table.name, "main")
            )
            return Target(tuple(fields), definition)
        return None

    def describe(self, relation: str) -> tuple[Field, ...]:
        self.rows(f"SELECT * FROM {relation} LIMIT 0")
        self.run(f"CREATE TEMPORARY VIEW pz_query AS SELECT * FROM {relation}")
        return self._view_fields("pz_query", "temp", relation)

    def _load(self, table: Table, fields: Sequence[Field], stream: Stream, scratch: Callable[[], Path]) -> int:
        (sql,) = self.dialect.inserting(table, fields, f"VALUES ({', '.join('?' * len(fields))})", False)
        rows = 0
        for batch in (batch for batch in stream.batches if batch.num_rows):
            statement = self._statement(sql)
            statement.bind_stream(pa.Table.from_batches([batch]).__arrow_c_stream__())
            statement.execute_update()
            rows += batch.num_rows
        return rows

    def _failure(self, error: Exception) -> ConnectorError | None:
        if not isinstance(error, adbc.Error | OSError):
            return None
        message = re.sub(r"^.*?\[SQLite\] (?:[Ff]ailed to [\w ]+: )?", "", str(error).partition("\n")[0])
        if "locked" in message:
            return failure("busy", f"{self._file.name} is locked by another program")
        if "readonly" in message or "unable to open" in message:
            return failure("denied", f"{self._file.name}: {message}")
        return failure("refused", f"{self._file.name}: {message}")

    def _close(self) -> None:
        try:
            super()._close()
        finally:
            if self._locks:
                _LOCKED[self._file] -= 1


connect = SqliteLink
