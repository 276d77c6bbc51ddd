"""Tables become one typed Scan, in steps that cost more only when the cheaper one fails.

1. Types come from the contract or a sample, and only plain spellings convert.
2. If DuckDB refuses a file, it is checked and tidied. If a value does not convert, all values are classified, which
   settles each file's decimal separator and date order, and the candidate types of each undeclared column.
3. If a value still does not convert, an undeclared column takes its next type. A declared one fails, with the line.

Under quarantine a declared column does not fail. One pass finds the columns in which some value does not convert, and
only those are classified. The scan leaves out the rows that still do not fit, and a last pass finds their numbers.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

from pz_connectors.abi import ConnectorError, Context, Scan, SqlError, identity_of
from pz_connectors.files.binding import Wanted
from pz_connectors.files.evidence import Cell, Evidence, Look
from pz_connectors.files.misfits import misfit_error
from pz_connectors.files.rejects import BadRow, Tolerance, rejects_sql
from pz_connectors.files.tables import Cells, Table, blame
from pz_pure.codes import Code
from pz_pure.columns.conform import conform, from_json
from pz_pure.columns.from_text import Fail, from_plain_text, from_text
from pz_pure.columns.infer import Style
from pz_pure.columns.lenient import Lenient, of_nested, of_scalar
from pz_pure.columns.shapes import Shape, shape_sql, trimmed
from pz_pure.columns.types import JSON, VARCHAR, Column, DataType
from pz_pure.run.rejects import NONE_OFFERED, concerns_sql, misfit_reason
from pz_pure.sqltext import fold, identifier, literal
from pz_pure.state.slices import Bounds

_MISFIT = re.compile(r"unreadable value: column (\d+), file (\d+), row (\d+): ?(.*)", re.DOTALL)


def _misfit_sql(column: int, file: str, row: str, value: str) -> str:
    place = f"'unreadable value: column {column}, file ', {file}, ', row ', {row}"
    return f"error(concat({place}, ': ', left({value}::VARCHAR, 80)))"


def first_scan(
    tables: Sequence[Table],
    wanted: Sequence[Wanted],
    file_column: str | None,
    context: Context,
    tolerance: Tolerance | None = None,
) -> Scan:
    attempt = _Attempt(tables, [Evidence.of(column, tables) for column in wanted], file_column, context, tolerance)
    return (attempt if all(column.can_guess for column in attempt.columns) else attempt.classified()).scan()


def _as_json(column: Evidence) -> bool:
    return bool(column.type.children) or column.type == JSON


def _form(column: Evidence, cell: Cell) -> DataType:
    """What the reader is asked for."""
    return column.type if cell.field.exact and cell.field.type == column.type else JSON if _as_json(column) else VARCHAR


def _conversion(column: Evidence, cell: Cell, cast: str, style: Style, fail: Fail) -> str:
    """`cast` names the cell's TRY_CAST to the column's type."""
    raw, target = f"c{cell.position}", column.type
    if cell.field.holds == "typed" or (cell.field.exact and cell.field.type == target):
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


def _lenient(column: Evidence, cell: Cell, table: int) -> Lenient:
    raw, field = f"c{cell.position}", cell.field
    convert = partial(_conversion, column, cell, f"TRY_CAST({raw} AS {column.type})", column.style(table, column.type))
    if _as_json(column) or (field.holds == "typed" and field.type == JSON):
        return of_nested(convert)
    if field.holds == "typed" and field.type != VARCHAR:
        return of_scalar(convert, f"{raw} IS NOT NULL")
    return of_scalar(convert, f"{raw if column.looks is None else trimmed(raw)} <> ''")


@dataclass(frozen=True)
class _Attempt:
    tables: Sequence[Table]
    columns: Sequence[Evidence]
    file_column: str | None
    context: Context
    tolerance: Tolerance | None = None
    suspects: Mapping[int, frozenset[int]] = field(default_factory=dict)
    """By column, the tables in which it may have a value that is rejected."""
    searched: bool = False
    """Whether the suspects have been looked for."""

    def scan(self) -> Scan:
        for column in self.columns:
            if Shape.EITHER_FIRST in column.undecided:
                self.context.ambiguous_dates((column.name,))
            elif column.doubt:
                self.context.note(
                    f"{self.tables[0].file.name}: column '{column.name}' stays text: {column.doubt}", "warning"
                )
        cells = ((cell.field, column.type) for column in self.columns for cell in column.cells.values())
        if self.tolerance:
            self.context.set_aside(partial(self._rejects, self.tolerance))
        in_place = [file.identity for file, path, *_ in self.tables if file.identity and path == file.path]
        return Scan(
            "\nUNION ALL\n".join(map(self._select, self._groups(self._alike))),
            self._result,
            guarded=any(field.holds != "typed" or field.type != target for field, target in cells),
            files=tuple(in_place) if len(in_place) == len(self.tables) else (),
            otherwise=self._after,
        )

    @property
    def _result(self) -> tuple[Column, ...]:
        added = [Column(self.file_column, VARCHAR)] if self.file_column else []
        return *(Column(column.name, column.type) for column in self.columns), *added

    def _alike(self, table: int) -> object:
        """Until its values have been classified, a column's style follows from the reader."""
        return self.tables[table].reader, tuple(each.style(table, each.type) for each in self.columns if each.looks)

    def _groups(self, key: Callable[[int], object]) -> list[list[int]]:
        groups: dict[object, list[int]] = {}
        for table in range(len(self.tables)):
            groups.setdefault(key(table), []).append(table)
        return list(groups.values())

    def _rows(self, members: Sequence[int], cells: Cells, numbered: bool = False) -> str:
        return self.tables[members[0]].reader.rows([self.tables[member].path for member in members], cells, numbered)

    def _select(self, members: Sequence[int], numbered: bool = False) -> str:
        """The query for tables that are read alike."""
        first, items, cells, casts = members[0], [], {}, ""
        misfits = []
        consecutive = members[-1] - first < len(members)
        file = f"{first} + file_index" if consecutive else f"{list(members)}[file_index::BIGINT + 1]"
        for number, column in enumerate(self.columns):
            if (cell := column.cells.get(first)) is None:
                items.append(f"NULL::{column.type}")
                continue
            fail = partial(_misfit_sql, number, file, "ordinality" if numbered else "0")
            if number in self.suspects:
                value, misfit = _lenient(column, cell, first)
                misfits.append(misfit)
            else:
                value = _conversion(column, cell, f"cast{number}", column.style(first, column.type), fail)
            items.append(value)
            cells[cell.position] = _form(column, cell)
            if f"THEN cast{number} " in items[-1]:
                casts += f", TRY_CAST(c{cell.position} AS {column.type}) AS cast{number}"
        if self.file_column:
            items.append(f"[{', '.join(literal(self.tables[m].file.key) for m in members)}][file_index::BIGINT + 1]")
        # Names are given afterwards, so that a user's column called c1 cannot hide a cell.
        names = ", ".join(identifier(column.name) for column in self._result)
        rows = f"SELECT *{casts} FROM ({self._rows(members, cells, numbered)})"
        if misfits and self.tolerance and not self.tolerance.probing:
            rows += f" WHERE NOT ({' OR '.join(misfits)})"
        return f"SELECT * FROM (SELECT {', '.join(items)} FROM ({rows})) AS typed({names})"

    def classified(self, only: Collection[int] | None = None) -> "_Attempt":
        chosen = range(len(self.columns)) if only is None else only
        looks: list[dict[int, Look]] = [{} for _ in self.columns]
        for members in self._groups(lambda table: self.tables[table].reader):
            cells = {
                number: column.cells[members[0]].position
                for number, column in enumerate(self.columns)
                if number in chosen and column.needs_look and members[0] in column.cells
            }
            scale = "max(strlen(t{0}) - nullif(greatest(instr(t{0}, '.'), instr(t{0}, ',')), 0))"
            measures = "".join(f", bit_or({shape_sql(f't{number}')}), {scale.format(number)}" for number in cells)
            texts = "".join(f", {trimmed(f'c{position}::VARCHAR')} AS t{number}" for number, position in cells.items())
            rows = f"SELECT file_index{texts} FROM ({self._rows(members, dict.fromkeys(cells.values(), VARCHAR))})"
            try:
                measured = (
                    self.context.sql.rows(f"SELECT file_index{measures} FROM ({rows}) GROUP BY 1") if cells else []
                )
            except SqlError as error:
                return self._repaired(error).classified(only)
            for file, *found in measured:
                for number, shapes, longest in zip(cells, found[::2], found[1::2], strict=True):
                    looks[number][members[file]] = Look(Shape(shapes), longest or 0)
        columns = [replace(each, looks=looks[n]) if n in chosen else each for n, each in enumerate(self.columns)]
        return replace(self, columns=columns)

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
        if self.tolerance and column.declared and not self.searched:
            return self._suspecting().scan()
        if column.looks is None:
            return self.classified().scan()
        if column.candidates[1:]:
            wider = replace(column, widened=column.widened + 1)
            return replace(self, columns=[wider if each is column else each for each in self.columns]).scan()
        return self._located(misfit)

    def _leniently(self, table: int, numbers: Iterable[int]) -> tuple[dict[int, Lenient], Cells]:
        """The conversions of those of these columns that the table has, and the cells that they read."""
        cells = {n: cell for n in numbers if (cell := self.columns[n].cells.get(table))}
        converted = {n: _lenient(self.columns[n], cell, table) for n, cell in cells.items()}
        return converted, {cell.position: _form(self.columns[n], cell) for n, cell in cells.items()}

    def _suspecting(self) -> "_Attempt":
        """Rows get their numbers from the tidy copies, so that DuckDB and pz cannot disagree on what a row is."""
        if any(table.repaired for table in self.tables):
            return self._repaired(SqlError("", "input"))._suspecting()
        suspects: dict[int, frozenset[int]] = {}
        for members in self._groups(self._alike):
            converted, cells = self._leniently(members[0], range(len(self.columns)))
            tests = "".join(f", bool_or({each.misfit})" for each in converted.values())
            try:
                found = self.context.sql.rows(
                    f"SELECT file_index{tests} FROM ({self._rows(members, cells)}) GROUP BY 1"
                )
            except SqlError as error:
                return self._repaired(error)
            for file, *verdicts in found:
                for number in compress(converted, verdicts):
                    suspects[number] = suspects.get(number, frozenset()) | {members[file]}
        unclassified = [number for number in suspects if self.columns[number].looks is None]
        return replace(self.classified(unclassified), suspects=suspects, searched=True)

    def _rejects(self, tolerance: Tolerance) -> str:
        rows = [row for own in tolerance.malformed.values() for row in own]
        for table in sorted(frozenset().union(*self.suspects.values())):
            if len(rows) <= tolerance.most:
                rows += self._misfits(table, tolerance.most + 1 - len(rows), tolerance.bounds)
        for file, *_ in self.tables if rows or self.suspects else ():
            if file.identity and identity_of(file.path) != file.identity:
                message = f"{file.name} changed while the run was reading it"
                raise ConnectorError(Code.FILE_CHANGED, message, "run again once it is complete")
        return rejects_sql(rows, self.context) if rows else NONE_OFFERED

    def _misfits(self, table: int, most: int, bounds: Bounds | None) -> list[BadRow]:
        """A value that could be read in two ways is a fault of the file's options, and still fails."""
        names = [fold(column.name) for column in self.columns]
        ordering = [names.index(fold(bounds.cursor))] if bounds and fold(bounds.cursor) in names else []
        suspects = [number for number, tables in sorted(self.suspects.items()) if table in tables]
        converted, cells = self._leniently(table, (*suspects, *ordering))
        cursor = next((converted[number].value for number in ordering if number in converted), "NULL")
        values = ", ".join(
            f"CASE WHEN {converted[n].misfit} THEN left(c{self.columns[n].cells[table].position}::VARCHAR, 80) END"
            for n in suspects
        )
        bad = (
            f"SELECT ordinality, ({cursor})::VARCHAR AS cursor, [{values}] FROM ({self._rows([table], cells, True)})"
            f" WHERE {' OR '.join(converted[number].misfit for number in suspects)}"
        )
        concerns = concerns_sql(bounds, next((self.columns[number].type for number in ordering), None))
        found = sorted(self.context.sql.rows(f"FROM ({bad}) WHERE {concerns} LIMIT {most}"), key=lambda row: row[0])
        own, rows = self.tables[table], []
        assert own.records
        located = own.records([row[0] for row in found]) if found else ()
        for (_, mark, texts), (line, record) in zip(found, located, strict=True):
            reasons = []
            for column, text in ((self.columns[n], t) for n, t in zip(suspects, texts, strict=True) if t is not None):
                declared, place = Column(column.name, column.type), f"{own.file.name}:{line}" if line else own.file.name
                if (
                    error := misfit_error(place, declared, text, column.style(table, column.type))
                ).error.code is Code.AMBIGUOUS_FILE:
                    raise error
                reasons.append(misfit_reason(declared))
            rows.append(BadRow(own.file.name, line, "; ".join(reasons), record, mark))
        return rows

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
