"""xlsx. A sheet becomes a tidy CSV copy, so that it is typed by the same rules as any other table."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import cast
from xml.etree import ElementTree

import python_calamine as calamine

from pz_connectors.abi import ConnectorError, Context
from pz_connectors.files.csv_rows import CsvReader
from pz_connectors.files.delimited import HEAD_LINES, fields_of, quoted, sample_of, tidy_copy
from pz_connectors.files.header import Header, find_header
from pz_connectors.files.records import Record
from pz_connectors.files.rejects import BadRow, Tolerance
from pz_connectors.files.tables import DataFile, Table
from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.columns.infer import Habits
from pz_pure.columns.types import NUMBERS, Column, header_key
from pz_pure.options import Options
from pz_pure.problems import listed, suggest

_OVERLONG = "the row has a value to the right of the last column"
_COMMA_NUMBER = re.compile(r"\s*[-+]?[\d. ]+,[\d,.]+\s*")
_LAST_ZERO = re.compile(r"\s*[-+]?\d*[.,]\d*0\s*")
"""Text such as the version 1.10, which as a number would be the version 1.1."""
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def open_workbook(
    file: DataFile,
    options: Options,
    contract: Sequence[Column],
    habits: Habits,
    context: Context,
    tolerance: Tolerance | None = None,
) -> Table:
    sheet, sheets = _sheet(file, options.text("sheet"))
    point = habits.decimal_separator or "."
    table = cast(list[list[object]], list(sheet.iter_rows(preserve_errors=True)) if sheet.start else [])
    # Numbers typed as text with a comma leave the separator open. True numbers must then not look like thousands.
    padded = _columns_with(_COMMA_NUMBER, table)
    open_point = bool(padded)
    habits = habits if open_point else habits._replace(decimal_separator=point)
    skipped = options.integer("skip_lines") or 0

    def rows() -> Iterator[Record]:
        for number, cells in enumerate(table, 1):
            if number > skipped and any(fields := [_text(cell, point, n in padded) for n, cell in enumerate(cells)]):
                yield Record(number, fields, "")

    head = [record for record in islice(rows(), HEAD_LINES) if not record.is_empty]
    if options.values.get("header") is False and head and sheet.start:
        letters = [_letters(sheet.start[1] + index) + "1" for index in range(len(head[0].fields))]
        header: Header | None = Header([], Record(0, letters, ""), head, False)
    else:
        header = find_header(head, [column.name for column in contract], "skip_lines" in options.values)
    if header is None:
        raise ConnectorError(
            Code.MALFORMED_FILE, f"sheet '{sheet.name}' of {file.name} is empty", "choose one with `sheet`"
        )
    width = header.named

    overlong: dict[int, BadRow] = {}

    def body() -> Iterator[Record]:
        below = (record for record in rows() if record.line > header.record.line)
        return (record for record in below if not (record.is_empty or record.line in overlong))

    def lines() -> Iterator[str]:
        for record in body():
            if not "".join(record.fields[width:]).strip():
                yield ",".join(map(quoted, record.fields[:width]))
            elif tolerance:
                overlong[record.line] = BadRow(file.name, record.line, _OVERLONG, _as_csv(record))
            else:
                message = f"{file.name}:{record.line}: {_OVERLONG}"
                raise ConnectorError(Code.MALFORMED_FILE, message, "give that column a name, or clear the cell")

    def records(numbers: Sequence[int]) -> Iterator[tuple[int, str]]:
        wanted = set(numbers)
        return ((record.line, _as_csv(record)) for number, record in enumerate(body(), 1) if number in wanted)

    def place(row: int) -> str:
        return f"{file.name}:{next(islice(body(), row - 1, None)).line}"

    fields = fields_of(file, header, context)
    if not contract:
        kept = _columns_with(_LAST_ZERO, table[header.record.line :])
        fields = tuple(field._replace(verbatim=n in kept) for n, field in enumerate(fields))
    numbers = {header_key(column.name) for column in contract if column.type.name in NUMBERS}
    padded.update(n for n, field in enumerate(fields) if open_point and header_key(field.name) in numbers)
    if sheets[1:] and not options.text("sheet"):
        context.note(f"{file.name}: read only the first of the sheets {listed(sheets)}; `sheet` picks one")
    reader = CsvReader(fields, habits, ",", width)
    named = file._replace(name=f"{file.name} (`sheet` '{sheet.name}' of {listed(sheets)})") if sheets[1:] else file
    sheet_table = Table(named, file.path, reader, place, partial(sample_of, header), records=records)
    copy = tidy_copy(sheet_table, reader, lines, context)
    if tolerance:
        tolerance.reject(file.name, (row._replace(file=named.name) for row in overlong.values()))
    return copy


def _columns_with(text: re.Pattern[str], table: list[list[object]]) -> set[int]:
    return {n for row in table for n, cell in enumerate(row) if isinstance(cell, str) and text.fullmatch(cell)}


def _as_csv(record: Record) -> str:
    return ",".join(quoted(field) if re.search('[,"\r\n]', field) else field for field in record.fields)


def _sheet(file: DataFile, name: str | None) -> tuple[calamine.CalamineSheet, list[str]]:
    """The sheet, and the names of all that are visible."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
                message = f"{file.name} unpacks to more than {limits.WORKBOOK_BYTES} bytes"
                raise ConnectorError(Code.PAST_LIMIT, message, "save it as CSV")
        with file.path.open("rb") as raw:
            book = calamine.CalamineWorkbook.from_filelike(raw)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        name = name or next(iter(visible), "")
        if name not in book.sheet_names:
            raise ConnectorError(
                Code.FILE_MISSING, f"{file.name} has no sheet '{name}'", suggest(name, book.sheet_names)
            )
        _check_calculated(file, name)
        return book.get_sheet_by_name(name, load_merged_cells=False), visible
    except (zipfile.BadZipFile, calamine.CalamineError, KeyError, ElementTree.ParseError) as error:
        message = f"{file.name} is not an xlsx workbook: {error}"
        raise ConnectorError(
            Code.MALFORMED_FILE, message, "save it as .xlsx without a password, or set `format`"
        ) from None


def _text(cell: object, point: str, padded: bool) -> str:
    match cell:
        case bool():
            return str(cell).lower()
        case float():
            if cell.is_integer() and abs(cell) <= 2**53:
                return str(int(cell))
            return repr(cell).replace(".", point) + "0" * (padded and repr(cell)[-4:-3] == ".")
        case timedelta():
            minutes, rest = divmod(abs(cell), timedelta(minutes=1))
            fraction = f".{rest.microseconds:06}" if rest.microseconds else ""
            return f"{'-' * (cell.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
    return str(cell)


def _check_calculated(file: DataFile, sheet: str) -> None:
    """A program that writes formulas may save no results for them. calamine reads such a cell as empty."""
    with zipfile.ZipFile(file.path) as archive:
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        own = {
            value
            for each in book.iterfind(".//{*}sheet")
            if each.get("name") == sheet
            for key, value in each.items()
            if key.endswith("}id")
        }
        target = next(link.get("Target", "") for link in links if link.get("Id") in own)
        cell = _UNCALCULATED.search(archive.read(target[1:] if target.startswith("/") else f"xl/{target}"))
    if cell:
        message = f"{file.name}: the formula in cell {cell[1].decode()} has no saved result"
        raise ConnectorError(Code.MALFORMED_FILE, message, "open the workbook in a spreadsheet program and save it")


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
