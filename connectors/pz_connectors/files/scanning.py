"""Tables become one typed Scan, in steps that cost more only when the cheaper one fails.

1. Types come from the contract or a sample, and only plain spellings convert.
2. If DuckDB refuses a file, it is checked and tidied. If a value does not convert, all values are classified, which
   settles each file's decimal separator and date order, and the candidate types of each undeclared column.
3. If a value still does not convert, an undeclared column takes its next type. A declared one fails, with the line.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pz_connectors.abi import ConnectorError, Context, Scan, SqlError
from pz_connectors.files.binding import Wanted
from pz_connectors.files.evidence import Cell, Evidence, Look
from pz_connectors.files.misfits import misfit_error
from pz_connectors.files.tables import Table, blame
from pz_pure.codes import Code
from pz_pure.columns.conform import conform, from_json
from pz_pure.columns.from_text import Fail, from_plain_text, from_text
from pz_pure.columns.infer import Style
from pz_pure.columns.shapes import Shape, shape_sql, trimmed
from pz_pure.columns.types import JSON, VARCHAR, Column
from pz_pure.sqltext import identifier, literal

_MISFIT = re.compile(r"unreadable value: column (\d+), file (\d+), row (\d+): ?(.*)", re.DOTALL)


def _misfit_sql(column: int, file: str, row: str, value: str) -> str:
    place = f"'unreadable value: column {column}, file ', {file}, ', row ', {row}"
    return f"error(concat({place}, ': ', left({value}::VARCHAR, 80)))"


def first_scan(tables: Sequence[Table], wanted: Sequence[Wanted], file_column: str | None, context: Context) -> Scan:
    attempt = _Attempt(tables, [Evidence.of(column, tables) for column in wanted], file_column, context)
    return (attempt if all(column.can_guess for column in attempt.columns) else attempt.classified()).scan()


def _as_json(column: Evidence) -> bool:
    return bool(column.type.children) or column.type == JSON


def _conversion(column: Evidence, cell: Cell, cast: str, style: Style, fail: Fail) -> str:
    """`cast` names the cell's TRY_CAST to the column's type."""
    raw, target = f"c{cell.position}", column.type
    if cell.field.holds == "typed":
        return conform(raw, cell.field.type, target, fail, style)
    if _as_json(column):
        return (
            conform(raw, VARCHAR, target, fail, style)
            if cell.field.holds == "text"
            else from_json(raw, target, style, fail)
        )
    if column.looks is not None:
        converted = from_text(raw, target, style, fail)
    elif target == VARCHAR and column.needs_look:
        # The sample was empty, so any value calls for a closer look.
        return f"CASE WHEN {raw} <> '' THEN {fail(raw)} ELSE {raw} END"
    else:
        converted = from_plain_text(raw, cast, target, column.declared is not None, fail)
    if cell.field.holds == "string" and not column.declared and target != VARCHAR:
        # JSON has a null of its own, so a blank string is a value that only text can hold.
        return f"CASE WHEN {trimmed(raw)} = '' THEN {fail(raw)} ELSE {converted} END"
    return converted


@dataclass(frozen=True)
class _Attempt:
    tables: Sequence[Table]
    columns: Sequence[Evidence]
    file_column: str | None
    context: Context

    def scan(self) -> Scan:
        def alike(table: int) -> object:
            return self.tables[table].reader, tuple(column.style(table, column.type) for column in self.columns)

        for column in self.columns:
            if Shape.EITHER_FIRST in column.undecided:
                self.context.ambiguous_dates((column.name,))
            elif column.doubt:
                self.context.note(
                    f"{self.tables[0].file.name}: column '{column.name}' stays text: {column.doubt}", "warning"
                )
        cells = [(cell.field, column.type) for column in self.columns for cell in column.cells.values()]
        in_place = [file.identity for file, path, *_ in self.tables if file.identity and path == file.path]
        return Scan(
            "\nUNION ALL\n".join(map(self._select, self._groups(alike))),
            self._result,
            guarded=any(field.holds != "typed" or field.type != target for field, target in cells),
            files=tuple(in_place) if len(in_place) == len(self.tables) else (),
            otherwise=self._after,
        )

    @property
    def _result(self) -> tuple[Column, ...]:
        added = [Column(self.file_column, VARCHAR)] if self.file_column else []
        return *(Column(column.name, column.type) for column in self.columns), *added

    def _groups(self, key: Callable[[int], object]) -> list[list[int]]:
        groups: dict[object, list[int]] = {}
        for table in range(len(self.tables)):
            groups.setdefault(key(table), []).append(table)
        return list(groups.values())

    def _rows(self, members: Sequence[int], cells: dict[int, bool], numbered: bool = False) -> str:
        return self.tables[members[0]].reader.rows([self.tables[member].path for member in members], cells, numbered)

    def _select(self, members: Sequence[int], numbered: bool = False) -> str:
        """The query for tables that are read alike."""
        first, items, cells, casts = members[0], [], {}, ""
        consecutive = members[-1] - first < len(members)
        file = f"{first} + file_index" if consecutive else f"{list(members)}[file_index::BIGINT + 1]"
        for number, column in enumerate(self.columns):
            if (cell := column.cells.get(first)) is None:
                items.append(f"NULL::{column.type}")
                continue
            fail = partial(_misfit_sql, number, file, "ordinality" if numbered else "0")
            items.append(_conversion(column, cell, f"cast{number}", column.style(first, column.type), fail))
            cells[cell.position] = _as_json(column)
            if f"THEN cast{number} " in items[-1]:
                casts += f", TRY_CAST(c{cell.position} AS {column.type}) AS cast{number}"
        if self.file_column:
            items.append(f"[{', '.join(literal(self.tables[m].file.key) for m in members)}][file_index::BIGINT + 1]")
        # Names are given afterwards, so that a user's column called c1 cannot hide a cell.
        names = ", ".join(identifier(column.name) for column in self._result)
        rows = f"SELECT *{casts} FROM ({self._rows(members, cells, numbered)})"
        return f"SELECT * FROM (SELECT {', '.join(items)} FROM ({rows})) AS typed({names})"

    def classified(self) -> "_Attempt":
        looks: list[dict[int, Look]] = [{} for _ in self.columns]
        for members in self._groups(lambda table: self.tables[table].reader):
            cells = {
                number: column.cells[members[0]].position
                for number, column in enumerate(self.columns)
                if column.needs_look and members[0] in column.cells
            }
            scale = "max(strlen(t{0}) - nullif(greatest(instr(t{0}, '.'), instr(t{0}, ',')), 0))"
            measures = "".join(f", bit_or({shape_sql(f't{number}')}), {scale.format(number)}" for number in cells)
            texts = "".join(f", {trimmed(f'c{position}::VARCHAR')} AS t{number}" for number, position in cells.items())
            rows = f"SELECT file_index{texts} FROM ({self._rows(members, dict.fromkeys(cells.values(), False))})"
            try:
                measured = (
                    self.context.sql.rows(f"SELECT file_index{measures} FROM ({rows}) GROUP BY 1") if cells else []
                )
            except SqlError as error:
                return self._repaired(error).classified()
            for file, *found in measured:
                for number, shapes, longest in zip(cells, found[::2], found[1::2], strict=True):
                    looks[number][members[file]] = Look(Shape(shapes), longest or 0)
        return replace(
            self, columns=[replace(column, looks=own) for column, own in zip(self.columns, looks, strict=True)]
        )

    def _repaired(self, error: SqlError) -> "_Attempt":
        if error.kind != "input":
            raise error
        if not any(table.repaired for table in self.tables):
            paths = {table.path: number for number, table in enumerate(self.tables)}
            names = {table.path: table.file.name for table in self.tables}
            name, cause = blame(error, names, lambda path: self._read_whole(paths[path]))
            raise ConnectorError(Code.MALFORMED_FILE, f"{name} cannot be read: {cause}", "export it again")
        return replace(self, tables=[table.repaired() if table.repaired else table for table in self.tables])

    def _after(self, error: SqlError) -> Scan:
        if (misfit := _MISFIT.search(str(error))) is None:
            return self._repaired(error).scan()
        column = self.columns[int(misfit[1])]
        if column.looks is None:
            return self.classified().scan()
        if column.candidates[1:]:
            wider = replace(column, widened=column.widened + 1)
            return replace(self, columns=[wider if each is column else each for each in self.columns]).scan()
        return self._located(misfit)

    def _read_whole(self, table: int) -> None:
        self.context.sql.rows(f"SELECT max(hash(*COLUMNS(*))) FROM ({self._select([table], numbered=True)})")

    def _located(self, misfit: re.Match[str]) -> Scan:
        """Reads the one file again, on one thread, and raises with the row."""
        table = int(misfit[2])
        place = self.tables[table].file.name
        try:
            self._read_whole(table)
        except SqlError as error:
            again = _MISFIT.search(str(error))
            if again is None or self.columns[int(again[1])].candidates[1:]:
                return self._after(error)
            misfit, place = again, self.tables[table].place(int(again[3]))
        column = self.columns[int(misfit[1])]
        raise misfit_error(place, Column(column.name, column.type), misfit[4], column.style(table, column.type))
