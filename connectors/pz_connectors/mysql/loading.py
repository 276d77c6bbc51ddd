"""Bulk loads: by LOAD DATA LOCAL where the server allows it, and otherwise by long INSERTs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pz_connectors.abi import Stream
from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Field
from pz_connectors.databases.link import Rows, failure
from pz_connectors.databases.options import Table

_UNSAFE_FOR_BINLOG = "1592"


def _bytes(texts: Any) -> Any:
    """All the values of a string array that has no NULL, end to end."""
    _, offsets, data = texts.buffers()
    ends = memoryview(offsets).cast("i")
    return data[ends[texts.offset] : ends[texts.offset + len(texts)]]


def _joined(parts: Sequence[Any], separator: str) -> Any:
    return pc.binary_join_element_wise(*parts, separator)


class Loader(NamedTuple):
    run: Callable[[str | bytes], Rows]
    dialect: Dialect
    table: Table
    fields: Sequence[Field]

    def load(self, stream: Stream, file: Path) -> int:
        ((allowed, most_bytes),) = self.run("SELECT @@local_infile, @@max_allowed_packet")
        rows = 0
        for batch in (batch for batch in stream.batches if batch.num_rows):
            columns = [column.cast(pa.string()) for column in batch.columns]
            if allowed == "1":
                self._from_file(columns, file)
            else:
                self._inserted(self._tuples(columns), int(most_bytes) // 2)
            rows += batch.num_rows
        return rows

    def _checked(self, sql: str | bytes) -> None:
        """LOAD DATA LOCAL skips a duplicate and repairs a bad value, and only warns of it."""
        self.run(sql)
        for _, code, message in self.run("SHOW WARNINGS"):
            if code != _UNSAFE_FOR_BINLOG:
                raise failure("refused", message)

    def _decoding(self, field: Field) -> tuple[str, str] | None:
        """What goes around a value's text."""
        return (
            ("UNHEX(", ")")
            if field.type.name == "BLOB"
            else ("CAST(", " AS unsigned)")
            if field.kind == "bit"
            else None
        )

    def _from_file(self, columns: Sequence[Any], file: Path) -> None:
        lines = _joined([_joined([column.fill_null("\\N") for column in columns], "\t"), ""], "\n")
        file.write_bytes(_bytes(lines))
        targets, decoded = [], []
        for at, field in enumerate(self.fields):
            name, around = self.dialect.quote(field.name), self._decoding(field)
            targets.append(f"@v{at}" if around else name)
            decoded += [f"{name} = {around[0]}@v{at}{around[1]}"] if around else []
        path = str(file).replace("\\", "\\\\").replace("'", "''")
        self._checked(
            f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE {self.dialect.table(self.table)} CHARACTER SET utf8mb4"
            f" ({', '.join(targets)}){' SET ' * bool(decoded)}{', '.join(decoded)}"
        )

    def _tuples(self, columns: Sequence[Any]) -> Any:
        arounds = (self._decoding(field) or ("", "") for field in self.fields)
        values = [
            _joined([f"{a}'", c, f"'{b}"], "").fill_null("NULL") for c, (a, b) in zip(columns, arounds, strict=True)
        ]
        return _joined(["(", _joined(values, ","), "),"], "")

    def _inserted(self, tuples: Any, most_bytes: int) -> None:
        if len(text := _bytes(tuples)) > most_bytes and (half := len(tuples) // 2):
            self._inserted(tuples[:half], most_bytes)
            self._inserted(tuples[half:], most_bytes)
        else:
            (head,) = self.dialect.inserting(self.table, self.fields, "VALUES ", False)
            self._checked(head.encode() + text.to_pybytes()[:-1])
