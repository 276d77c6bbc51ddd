"""Parquet's INT96 timestamps hold nanoseconds in any year. DuckDB cuts them to microseconds, or far years to infinity.

So the used ones are looked at first, split into day and time. A column with nanoseconds is then built from those.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from pz_connectors.abi import ConnectorError, Context, SqlError
from pz_connectors.files.binding import Wanted
from pz_connectors.files.parquet import ParquetReader
from pz_connectors.files.tables import Cells, Field, Table, blame
from pz_pure.codes import Code
from pz_pure.columns.infer import Habits
from pz_pure.columns.types import TIMESTAMP, VARCHAR, DataType
from pz_pure.sqltext import identifier

T = TypeVar("T")
_NANOS = "((({0}).date - DATE '1970-01-01')::HUGEINT * 86400000000000 + epoch_ns(({0}).time))"
_IS_FINE, _IS_FAR = "epoch_ns(({0}).time) % 1000 <> 0", f"abs({_NANOS}) >= {2**63 - 1}"
_TIMESTAMP_NS = DataType("TIMESTAMP_NS")
_BUILT = {
    TIMESTAMP: f"make_timestamp(({_NANOS} // 1000)::BIGINT)",
    _TIMESTAMP_NS: f"make_timestamp_ns({_NANOS}::BIGINT)",
    VARCHAR: "(({0}).date::VARCHAR || ' ' || ({0}).time::VARCHAR)",
}
_OUTSIDE_ITS_DAY = "TIME values must be within a day"
"""DuckDB does not split a value whose time is negative, but reads it as a timestamp."""
_MAY_BE_FINE = "CASE WHEN isinf({0}) THEN true ELSE epoch_ns({0}) % 1000 <> 0 END"


class _Value(NamedTuple):
    """Its two types differ wherever it holds an INT96."""

    sql: str
    usual: DataType
    split: DataType

    def _inner(self) -> Iterator["_Value"]:
        """A struct's fields, or what is in one `item` of a list or a map."""
        for number, (own, other) in enumerate(zip(self.usual.children, self.split.children, strict=True)):
            names = {"STRUCT": f"({self.sql}).{identifier(own.name)}", "MAP": "item.value" if number else "item.key"}
            yield _Value(names.get(self.usual.name, "item"), own.type, other.type)

    def _each(self, sql: str) -> str:
        items = f"map_entries({self.sql})" if self.usual.name == "MAP" else self.sql
        return f"list_transform({items}, lambda item: {sql})"

    def has(self, test: str) -> str:
        if self.usual == self.split or not self.usual.children:
            return "false" if self.usual == self.split else test.format(self.sql)
        inner = " OR ".join(each.has(test) for each in self._inner())
        return inner if self.usual.name == "STRUCT" else f"list_bool_or({self._each(inner)})"

    def built(self, leaf: str) -> str:
        if self.usual == self.split or not self.usual.children:
            return self.sql if self.usual == self.split else leaf.format(self.sql)
        inner = [each.built(leaf) for each in self._inner()]
        if self.usual.name == "STRUCT":
            members = (f"{identifier(c.name)} := {sql}" for c, sql in zip(self.usual.children, inner, strict=True))
            return f"CASE WHEN {self.sql} IS NOT NULL THEN struct_pack({', '.join(members)}) END"
        if self.usual.name == "MAP":
            return f"map_from_entries({self._each(f'row({inner[0]}, {inner[1]})')})"
        return self._each(inner[0])

    def holding(self, leaf: DataType) -> DataType:
        if not self.usual.children:
            return self.usual if self.usual == self.split else leaf
        pairs = zip(self.usual.children, self._inner(), strict=True)
        return self.usual._replace(children=tuple(child._replace(type=each.holding(leaf)) for child, each in pairs))


def _values(reader: ParquetReader) -> dict[int, _Value]:
    """Those of the fields that hold an INT96."""
    values = {at: _Value(f"c{at}", reader.fields[at].type, split) for at, split in enumerate(reader.split)}
    return {at: value for at, value in values.items() if value.usual != value.split}


def with_exact_text(reader: ParquetReader, read: Callable[[str, str], T]) -> T:
    """`read` takes the form of INT96 values, and what to put after `SELECT *` to make each an exact text."""
    named = (value._replace(sql=identifier(reader.fields[at].name)) for at, value in _values(reader).items())
    items = ", ".join(f"{value.built(_BUILT[VARCHAR])} AS {value.sql}" for value in named)
    try:
        return read("struct", items and f" REPLACE ({items})")
    except SqlError as error:
        if _OUTSIDE_ITS_DAY not in str(error):
            raise
        return read("timestamp", "")


class _ExactReader(NamedTuple):
    fields: tuple[Field, ...]
    habits: Habits
    plain: ParquetReader
    leaves: tuple[tuple[int, DataType], ...]
    """For each used field that holds an INT96, the type that those take."""

    def rows(self, paths: Sequence[Path], cells: Cells, numbered: bool) -> str:
        values, rows = _values(self.plain), self.plain.rows(paths, cells, numbered, "struct")
        items = ", ".join(f"{values[at].built(_BUILT[leaf])} AS c{at}" for at, leaf in self.leaves if at in cells)
        return f"SELECT * REPLACE ({items}) FROM ({rows})" if items else rows


class _Files(NamedTuple):
    """Those that one reader reads, and the fields with an INT96 that are wanted of them."""

    reader: ParquetReader
    tables: Sequence[Table]
    used: Mapping[int, _Value]
    context: Context

    def _first(self, what: str, tests: Sequence[str], int96_as: str, *paths: Path) -> dict[int, list[int | None]]:
        """By field and test, the least `file_index` or `ordinality` at which it passes."""
        items = (", ".join(f"min({what}) FILTER ({value.has(test)})" for test in tests) for value in self.used.values())
        rows = self.reader.rows(paths, dict.fromkeys(self.used, VARCHAR), what == "ordinality", int96_as)
        (found,) = self.context.sql.rows(f"SELECT {', '.join(f'[{item}]' for item in items)} FROM ({rows})")
        return dict(zip(self.used, found, strict=True))

    def _look(self, tests: Sequence[str], int96_as: str) -> dict[int, list[int | None]]:
        names, look = {t.path: t.file.name for t in self.tables}, partial(self._first, "file_index", tests, int96_as)
        try:
            return look(*names)
        except SqlError as error:
            if error.kind != "input" or _OUTSIDE_ITS_DAY in str(error):
                raise
            name, cause = blame(error, names, look)
            raise ConnectorError(Code.MALFORMED_FILE, f"{name} cannot be read: {cause}", "export it again") from None

    def _misfit(self, at: int, file: int, test: str, int96_as: str, cause: str, hint: str) -> ConnectorError:
        (row,) = self._first("ordinality", [test], int96_as, self.tables[file].path)[at]
        message = f"{self.tables[file].place(row or 0)}: column '{self.reader.fields[at].name}' {cause}"
        return ConnectorError(Code.INEXACT_VALUE, message, hint)

    def leaves(self, texts: Collection[int | None]) -> dict[int, DataType]:
        """`texts` are the fields that are declared as text, which holds every value."""
        try:
            found = self._look((_IS_FINE, _IS_FAR), "struct")
        except SqlError as error:
            if _OUTSIDE_ITS_DAY not in str(error):
                raise
            for at, (file,) in self._look([_MAY_BE_FINE], "timestamp_ns").items():
                if file is not None:
                    cause = "may have nanoseconds, which cannot be read where a time lies outside its day"
                    raise self._misfit(at, file, _MAY_BE_FINE, "timestamp_ns", cause, "export it again") from None
            return {}
        for at, (fine, far) in found.items():
            if fine is not None and far is not None and at not in texts:
                cause = "has nanoseconds, and here a year outside 1678 to 2261; no timestamp type holds both"
                raise self._misfit(at, far, _IS_FAR, "struct", cause, "declare varchar and convert it in SQL")
        return {
            at: TIMESTAMP if fine is None else _TIMESTAMP_NS if far is None else VARCHAR
            for at, (fine, far) in found.items()
        }


def with_nanoseconds(
    tables: Sequence[Table], wanted: Sequence[Wanted], context: Context
) -> tuple[list[Table], list[Wanted]]:
    groups: dict[ParquetReader, list[Table]] = {}
    for table in tables:
        if isinstance(table.reader, ParquetReader) and table.reader.split:
            groups.setdefault(table.reader, []).append(table)
    readers: dict[object, _ExactReader] = {}
    for reader, alike in groups.items():
        declared = {column.index_in(alike[0]): column.declared for column in wanted}
        used = {at: value for at, value in _values(reader).items() if at in declared}
        texts = [at for at, kind in declared.items() if kind == VARCHAR]
        leaves = _Files(reader, alike, used, context).leaves(texts) if used else {}
        if set(leaves.values()) - {TIMESTAMP}:
            types = {at: used[at].holding(leaf) for at, leaf in leaves.items()}
            fields = tuple(field._replace(type=types.get(at, field.type)) for at, field in enumerate(reader.fields))
            readers[reader] = _ExactReader(fields, reader.habits, reader, tuple(leaves.items()))

    def rebound(column: Wanted) -> Wanted:
        more = {new.fields: at for new in readers.values() if (at := column.fields.get(new.plain.fields)) is not None}
        return column._replace(fields=column.fields | more)

    return [t._replace(reader=readers.get(t.reader, t.reader)) for t in tables], list(map(rebound, wanted))
