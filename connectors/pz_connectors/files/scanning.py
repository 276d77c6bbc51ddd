"""Tables become one typed Scan, in steps that cost more only when the cheaper one fails.

1. Types come from the contract or a sample, and only plain spellings convert.
2. If DuckDB refuses a file, it is checked and tidied. If a value does not convert, all values are classified, which
   settles each file's decimal separator and date order, and the candidate types of each undeclared column.
3. If a value still does not convert, an undeclared column takes its next type. A declared one fails, with the line.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from pz_connectors.abi import ConnectorError, Context, Scan, SqlError
from pz_connectors.files.binding import Wanted
from pz_connectors.files.misfits import misfit_error
from pz_connectors.files.tables import Field, Reader, Table
from pz_pure.codes import Code
from pz_pure.columns.conform import common_type, conform, from_json
from pz_pure.columns.from_text import Fail, from_plain_text, from_text
from pz_pure.columns.infer import Style, candidates, is_text, style_for
from pz_pure.columns.shapes import Shape, shape_sql, trimmed
from pz_pure.columns.types import BIGINT, JSON, MOMENTS, NUMBERS, VARCHAR, Column, DataType
from pz_pure.sqltext import identifier

_MISFIT = re.compile(r"unreadable value: column (\d+), file (\d+), row (\d+): (.*)", re.DOTALL)
_TEXTS = ("text", "string", "number")
_SAMPLED_FILES = 4
Key = TypeVar("Key")


class _Look(NamedTuple):
    """What all the values of one column of one file look like."""

    shapes: Shape = Shape.NONE
    scale: int = 0


def first_scan(tables: Sequence[Table], wanted: Sequence[Wanted], context: Context) -> Scan:
    attempt = _Attempt(tables, wanted, context)
    return attempt.scan() if attempt.can_guess() else attempt.classified().scan()


@dataclass(frozen=True)
class _Attempt:
    tables: Sequence[Table]
    wanted: Sequence[Wanted]
    context: Context
    looks: Mapping[tuple[int, int], _Look] | None = None
    """By column and table. None until the values have been classified."""
    widened: Mapping[int, int] = field(default_factory=dict)

    def _fields(self, column: Wanted) -> list[Field]:
        return [header[index] for header, index in column.fields.items()]

    def _sample(self, column: Wanted) -> Shape:
        shapes = Shape.NONE
        for table in self.tables[:_SAMPLED_FILES]:
            if (index := column.index_in(table)) is not None:
                shapes |= table.sample(index)
        return shapes

    def _is_known_text(self, column: Wanted) -> bool:
        return is_text(self._sample(column)) and not self.tables[0].reader.habits.date_format

    def _needs_look(self, column: Wanted) -> bool:
        if column.declared:
            return column.declared.name in NUMBERS | MOMENTS and any(
                each.holds != "typed" or each.type == VARCHAR for each in self._fields(column)
            )
        return all(each.holds in _TEXTS for each in self._fields(column)) and not self._is_known_text(column)

    def can_guess(self) -> bool:
        """Whether the plain spellings mean what they usually do, and the sample points at one type."""
        habits = {table.reader.habits for table in self.tables}
        unusual = any(each.date_format or each.decimal_separator == "," for each in habits)
        no_points = any(not each.point_by_default and not each.decimal_separator for each in habits)
        for number, column in enumerate(self.wanted):
            if self._needs_look(column):
                kind = self._candidates(number)[0]
                undecided = kind == VARCHAR and self._sample(column)
                if unusual or undecided or (no_points and kind.name in ("DOUBLE", "FLOAT", "DECIMAL")):
                    return False
                if kind.name == "FLOAT" or any(each.holds == "typed" for each in self._fields(column)):
                    return False
        return True

    def _look(self, number: int, table: int) -> _Look:
        return self.looks.get((number, table), _Look()) if self.looks is not None else _Look()

    def _candidates(self, number: int) -> tuple[DataType, ...]:
        column = self.wanted[number]
        if column.declared:
            return (column.declared,)
        fields = self._fields(column)
        holds, types = {each.holds for each in fields}, list(dict.fromkeys(each.type for each in fields))
        if holds == {"typed"}:
            if (shared := common_type(types)) is None:
                message = f"column '{column.name}' is {' in some files and '.join(map(str, types))} in others"
                raise ConnectorError(Code.SCHEMA_MISMATCH, message, "declare its type in `columns`")
            return (shared,)
        if len(holds) > 1 or holds == {"json"}:
            return (*types, JSON) if len(types) == 1 else (JSON,)
        looks = [self._look(number, table) for table in range(len(self.tables))]
        shapes = self._sample(column)
        for look in looks:
            shapes |= look.shapes
        if holds == {"number"}:
            shapes = Shape.WHOLE if types == [BIGINT] or shapes == Shape.WHOLE else Shape.POINT
        habits = self.tables[0].reader.habits
        found = candidates(shapes, max(look.scale for look in looks), habits, numbers=holds != {"string"})
        return found[-1:] if self._stays_text(number, found[0]) else found

    def _style(self, number: int, table: int, target: DataType) -> Style:
        column, own = self.wanted[number], self.tables[table]
        index = column.index_in(own)
        if index is not None and own.reader.fields[index].holds in ("number", "json") and target.name in NUMBERS:
            return Style()
        return style_for(target, self._look(number, table).shapes, own.reader.habits)

    def _stays_text(self, number: int, target: DataType) -> bool:
        """Text keeps every value as it is, where a type would need a guess."""
        name = self.wanted[number].name
        for index, table in enumerate(self.tables if self.looks else ()):
            style, shapes = self._style(number, index, target), self._look(number, index).shapes
            if (
                target.name in MOMENTS
                and Shape.EITHER_FIRST in shapes
                and style.day_first is None
                and not style.date_format
            ):
                self.context.ambiguous_dates((name,))
                return True
            if style.decimal_separator is None:
                message = f"{table.file.name}: column '{name}' stays text, since 1,234 or 1.234 could be a thousand"
                self.context.note(f"{message} or a fraction; set `decimal_separator`", "warning")
                return True
        return False

    def _types(self) -> list[DataType]:
        return [self._candidates(number)[self.widened.get(number, 0)] for number in range(len(self.wanted))]

    def classified(self) -> "_Attempt":
        numbers = [number for number, column in enumerate(self.wanted) if self._needs_look(column)]
        looks: dict[tuple[int, int], _Look] = {}
        try:
            for reader, members in _grouped(self.tables, lambda index: self.tables[index].reader).items():
                cells = {n: i for n in numbers if (i := self.wanted[n].fields.get(reader.fields)) is not None}
                rows = reader.rows([self.tables[m].path for m in members], dict.fromkeys(cells.values(), False), False)
                texts = "".join(f", {trimmed(f'c{index}::VARCHAR')} AS t{number}" for number, index in cells.items())
                scale = "max(strlen(t{0}) - nullif(greatest(instr(t{0}, '.'), instr(t{0}, ',')), 0))"
                measures = "".join(f", bit_or({shape_sql(f't{n}')}), {scale.format(n)}" for n in cells)
                query = f"SELECT file_index{measures} FROM (SELECT file_index{texts} FROM ({rows})) GROUP BY file_index"
                for file, *found in self.context.sql.rows(query):
                    for number, shapes, longest in zip(cells, found[::2], found[1::2], strict=True):
                        looks[number, members[file]] = _Look(Shape(shapes), longest or 0)
        except SqlError as error:
            return self._repaired(error).classified()
        return replace(self, looks=looks)

    def _repaired(self, error: SqlError) -> "_Attempt":
        if error.kind != "input":
            raise error
        if not any(table.repaired for table in self.tables):
            culprit = next((table for table in self.tables if str(table.path) in str(error)), self.tables[0])
            cause = str(error).splitlines()[0].replace(str(culprit.path), culprit.file.name)
            raise ConnectorError(Code.MALFORMED_FILE, f"{culprit.file.name} cannot be read: {cause}", "export it again")
        return replace(self, tables=[table.repaired() if table.repaired else table for table in self.tables])

    def _cell(self, number: int, own: Field, cell: str, target: DataType, style: Style, fail: Fail) -> str:
        if own.holds == "typed":
            return conform(cell, own.type, target, fail, style)
        if target.children or target == JSON:
            return (
                conform(cell, VARCHAR, target, fail, style)
                if own.holds == "text"
                else from_json(cell, target, style, fail)
            )
        if self.looks is not None:
            return from_text(cell, target, style, fail)
        column = self.wanted[number]
        if target == VARCHAR and self._needs_look(column):
            # The sample was empty, so any value calls for a closer look.
            return f"CASE WHEN {cell} <> '' THEN {fail(cell)} ELSE {cell} END"
        return from_plain_text(cell, target, fail)

    def _select(self, members: Sequence[int], types: Sequence[DataType], numbered: bool = False) -> tuple[str, bool]:
        """The query for tables that are read alike, and whether it checks any value."""
        first = self.tables[members[0]]
        reader, items, cells, guarded = first.reader, [], {}, False
        file = (
            f"{list(members)}[file_index::BIGINT + 1]"
            if members[-1] - members[0] >= len(members)
            else f"({members[0]} + file_index)"
        )
        for number, (column, target) in enumerate(zip(self.wanted, types, strict=True)):
            index, value = column.index_in(first), f"NULL::{target}"
            if index is not None:
                cells[index] = bool(target.children) or target == JSON
                place = (
                    f"'unreadable value: column {number}, file ', {file}, ', row ', {'ordinality' if numbered else 0}"
                )

                def fail(value: str, place: str = place) -> str:
                    return f"error(concat({place}, ': ', left({value}::VARCHAR, 80)))"

                style = self._style(number, members[0], target)
                value = self._cell(number, reader.fields[index], f"c{index}", target, style, fail)
                guarded = guarded or value != f"c{index}"
            items.append(value)
        rows = reader.rows([self.tables[member].path for member in members], cells, numbered)
        # Names are given afterwards, so that a user's column called c1 cannot hide a cell.
        names = ", ".join(identifier(column.name) for column in self.wanted)
        return f"SELECT * FROM (SELECT {', '.join(items)} FROM ({rows})) AS typed({names})", guarded

    def scan(self) -> Scan:
        types = self._types()

        def alike(index: int) -> tuple[Reader, tuple[Style, ...]]:
            styles = (self._style(n, index, target) for n, target in enumerate(types)) if self.looks else ()
            return self.tables[index].reader, tuple(styles)

        selects = [self._select(members, types) for members in _grouped(self.tables, alike).values()]
        textual = any(each.holds != "typed" for table in self.tables[:1] for each in table.reader.fields)
        in_place = all(table.path == table.file.path for table in self.tables)
        return Scan(
            "\nUNION ALL\n".join(sql for sql, _ in selects),
            tuple(Column(column.name, target) for column, target in zip(self.wanted, types, strict=True)),
            guarded=textual or any(guarded for _, guarded in selects),
            files=tuple(table.file.identity for table in self.tables) if in_place else (),
            otherwise=self._after,
        )

    def _after(self, error: SqlError) -> Scan:
        misfit = _MISFIT.search(str(error))
        if misfit is None:
            return self._repaired(error).scan()
        if self.looks is None:
            return self.classified().scan()
        number, table = int(misfit[1]), int(misfit[2])
        if self.widened.get(number, 0) + 1 < len(self._candidates(number)):
            return replace(self, widened={**self.widened, number: self.widened.get(number, 0) + 1}).scan()
        raise self._located(misfit, table)

    def _located(self, misfit: re.Match[str], table: int) -> ConnectorError:
        """Reads the one file again, on one thread, to learn the row."""
        types, place = self._types(), self.tables[table].file.name
        try:
            self.context.sql.rows(f"SELECT max(hash(*COLUMNS(*))) FROM ({self._select([table], types, True)[0]})")
        except SqlError as error:
            if again := _MISFIT.search(str(error)):
                misfit, place = again, self.tables[table].place(int(again[3]))
        number = int(misfit[1])
        column = Column(self.wanted[number].name, types[number])
        return misfit_error(place, column, misfit[4], self._style(number, table, column.type))


def _grouped(tables: Sequence[Table], key: Callable[[int], Key]) -> dict[Key, list[int]]:
    groups: dict[Key, list[int]] = {}
    for index in range(len(tables)):
        groups.setdefault(key(index), []).append(index)
    return groups
