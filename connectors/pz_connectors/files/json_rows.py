"""The SQL that reads JSON records, and takes their fields out."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pz_connectors.files.tables import (
    Cells,
    Field,
    ordinality,
    path_list,
)
from pz_pure import limits
from pz_pure.columns.conform import pointer, protect_numbers, unprotected
from pz_pure.columns.infer import Habits
from pz_pure.columns.types import JSON, VARCHAR, Column, DataType
from pz_pure.sqltext import identifier, literal

_DISTINCT_KEYS = "list_transform([json_keys(json)], lambda k: len(k) = list_unique(k))[1]"
SOUND = f"CASE WHEN starts_with(json, '{{') THEN {_DISTINCT_KEYS} ELSE false END"


def _arguments(paths: Sequence[Path], layout: str) -> str:
    return (
        f"{path_list(paths)}, format = '{layout}', compression = 'none', hive_partitioning = false,"
        f" maximum_object_size = {limits.RECORD_BYTES}"
    )


def objects(paths: Sequence[Path], layout: str, lenient: bool = False) -> str:
    """If `lenient`, a line that is not JSON is NULL. In another layout, nothing after such a fault can be trusted."""
    errors = ", ignore_errors = true" * (lenient and layout == "newline_delimited")
    return f"read_json_objects({_arguments(paths, layout)}{errors})"


def sound_only(paths: Sequence[Path], layout: str, numbered: bool = False) -> str:
    number, clause = ordinality(numbered)
    return f"(SELECT json, file_index{number} FROM {objects(paths, layout, True)}{clause} WHERE {SOUND})"


class JsonReader(NamedTuple):
    fields: tuple[Field, ...]
    habits: Habits
    layout: str
    protected: str | None
    """The pattern of the numbers whose digits DuckDB's parser would change, if that matters here."""
    sifted: bool = False
    """Whether it passes over the records that are not sound, which have been set aside."""
    direct: bool = False
    """Whether DuckDB can take the fields out as it parses a record, which takes a fraction of the time."""

    def rows(self, paths: Sequence[Path], cells: Cells, numbered: bool) -> str:
        return (self._direct if self.direct and cells else self._extracted)(paths, cells, numbered)

    def _direct(self, paths: Sequence[Path], cells: Cells, numbered: bool) -> str:
        record = DataType("STRUCT", (), tuple(Column(self.fields[n].name, form) for n, form in cells.items()))
        items = "".join(f", json.{identifier(self.fields[n].name)} AS c{n}" for n in cells)
        columns = f"records = false, columns = {{json: {literal(str(record))}}}"
        number, clause = ordinality(numbered)
        return f"SELECT file_index{items}{number} FROM read_json({_arguments(paths, self.layout)}, {columns}){clause}"

    def _extracted(self, paths: Sequence[Path], cells: Cells, numbered: bool) -> str:
        record = protect_numbers("json", self.protected) if self.protected else "json"
        number, clause = ordinality(numbered)
        lists, items = "", ""
        for name, function, form in (("texts", "json_extract_string", VARCHAR), ("trees", "json_extract", JSON)):
            wanted = {n: (self.fields[n].name, *self.fields[n].spellings) for n in cells if cells[n] == form}
            if keys := [key for own in wanted.values() for key in own]:
                lists += f", {function}({record}, [{', '.join(map(pointer, keys))}]) AS {name}"
            positions = count(1)
            for index, own in wanted.items():
                cell = f"coalesce({', '.join(f'{name}[{next(positions)}]' for _ in own)})"
                items += f", {unprotected(cell) if self.protected and form == VARCHAR else cell} AS c{index}"
        records = sound_only(paths, self.layout, numbered) if self.sifted else objects(paths, self.layout) + clause
        inner = f"SELECT file_index{lists}{number} FROM {records}"
        return f"SELECT file_index{items}{number} FROM ({inner})"
