"""Parts a delimited file's well-formed records from the rest, without a Python step for each.

Runs of regular records are recognised a block at a time and copied as they are. Only the record that ends a run is
parsed on its own. One whose quotes do not pair up has no known end, so its first line is taken for all of it.
"""

import io
import mmap
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from pz_connectors.abi import Context
from pz_connectors.files.csv_rows import CsvReader
from pz_connectors.files.delimited import UNPAIRED, raggedness, tidier
from pz_connectors.files.header import Dialect
from pz_connectors.files.records import Record, lines_of, records, too_long
from pz_connectors.files.rejects import BadRow, Tolerance
from pz_connectors.files.tables import Table
from pz_pure import limits

_BLOCK = 2**18
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n|\Z)")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'


class _Spot(NamedTuple):
    offset: int
    line: int
    row: int
    """How many well-formed rows come before it."""


class _Piece(NamedTuple):
    at: _Spot
    data: bytes
    rows: int
    record: Record | None = None
    """None for a run of regular records."""
    fault: str | None = None
    tidy: bytes = b""
    """What to copy in place of `data`."""


def _breaks(data: bytes) -> int:
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


class _Walk:
    def __init__(self, table: Table, dialect: Dialect, context: Context) -> None:
        self._table, self._dialect, self._context = table, dialect, context
        header = dialect.header.record
        with self._mapped() as data:
            lines = list(islice(_LINE.finditer(data), header.line + _breaks(header.raw.encode())))
            self.ending = b"\r\n" if lines[-1][0].endswith(b"\r\n") else b"\n"
            self.start = _Spot(lines[-1].end(), len(lines) + 1, 0)
            del lines
        named, width, delimiter = dialect.header.named, dialect.header.width, dialect.delimiter.encode()
        self._named, self._tidy, self.row_end = named, tidier(dialect), delimiter * (width - named) + self.ending
        mark, blanks = re.escape(delimiter), b" *+" * dialect.padded
        # DuckDB takes a quote after a blank for an opening one.
        field = rb'(?:(?![ ]*+")[^%b\r\n]*+|%b)' % (mark, _QUOTED)
        empty = rb"[%b \t]*+%b" % (mark, self.ending)
        regular = b"(?!%b)%b%b" % (empty, mark.join([field] * named) + mark * (width - named), self.ending)
        self._runs = [] if dialect.padded else [(re.compile(b"(?:%b){%d}+" % (regular, n)), n) for n in (256, 1)]
        loose = rb'(?:%b%b|(?!%b")[^%b\r\n]*+)' % (blanks, _QUOTED, blanks, mark)
        self._record = re.compile(rb"%b(?:%b%b)*+(?:\r\n|\r|\n|\Z)" % (loose, mark, loose))
        self._skeleton = delimiter * (width - 1) + self.ending if named == width and not dialect.padded else None
        self._filling = bytes(set(range(256)) - {*delimiter, *b'"\r\n'})
        self._empty, self._empty_below = re.compile(empty), re.compile(b"\n" + empty)

    @contextmanager
    def _mapped(self) -> Iterator[mmap.mmap]:
        with self._table.path.open("rb") as raw, mmap.mmap(raw.fileno(), 0, prot=mmap.PROT_READ) as data:
            yield data

    def _unquoted_rows(self, block: bytes) -> int:
        """Zero unless its delimiters and line breaks alone show that it is regular."""
        if self._skeleton is None or b'"' in block:
            return 0
        skeleton = block.translate(None, self._filling)
        rows = len(skeleton) // len(self._skeleton)
        if skeleton != self._skeleton * rows or (self.ending != b"\n" and block.count(self.ending) != rows):
            return 0
        return 0 if self._empty.match(block) or self._empty_below.search(block) else rows

    def _text(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError:
            for _ in lines_of(self._table.path, self._table.file.name):  # It raises, with the line.
                pass
            raise

    def _parsed(self, data: bytes, line: int) -> Iterator[Record]:
        lines = io.StringIO(self._text(data), newline="")
        return records(lines, self._dialect.delimiter, self._dialect.padded, line)

    def _single(self, data: mmap.mmap, at: _Spot) -> _Piece:
        whole = self._record.match(data, at.offset)
        found = whole or _LINE.match(data, at.offset)
        assert found
        if found.end() - at.offset > limits.RECORD_BYTES:
            raise too_long(self._table.file.name, at.line)
        record = next(self._parsed(found[0], at.line))
        if not whole or record.broken:
            return _Piece(at, found[0], 0, record, UNPAIRED)
        if record.is_empty or (tidy := self._tidy(record)) is None:
            fault = None if record.is_empty else raggedness(record, self._dialect.delimiter, self._named)
            return _Piece(at, found[0], 0, record, fault)
        return _Piece(at, found[0], 1, record, tidy=tidy.encode() + self.row_end)

    def _run(self, data: mmap.mmap, at: _Spot) -> _Piece | None:
        for pattern, rows in self._runs:
            if found := pattern.match(data, at.offset, at.offset + _BLOCK):
                return _Piece(at, found[0], rows)
        return None

    def pieces(self, at: _Spot) -> Iterator[_Piece]:
        """A file of one column has a NULL for each blank line that a row follows."""
        with self._mapped() as data:
            tried, blanks, one_column = 0, 0, self._named == 1
            while at.offset < len(data):
                piece = None
                if at.offset >= tried:
                    self._context.checkpoint()
                    data.madvise(mmap.MADV_DONTNEED, 0, at.offset)
                    tried = data.rfind(b"\n", at.offset, at.offset + _BLOCK) + 1
                    if rows := self._unquoted_rows(block := data[at.offset : tried]):
                        piece = _Piece(at, block, rows)
                piece = piece or self._run(data, at) or self._single(data, at)
                if piece.rows and blanks:
                    yield _Piece(at, b"", blanks)
                    at, blanks = at._replace(row=at.row + blanks), 0
                    piece = piece._replace(at=at)
                elif piece.record and not (piece.rows or piece.fault):
                    blanks += one_column and len(piece.record.fields) <= 1
                yield piece
                at = _Spot(at.offset + len(piece.data), at.line + _breaks(piece.data), at.row + piece.rows)

    def check_text(self, data: bytes) -> None:
        if not data.isascii():
            self._text(data)

    def located(self, spots: Sequence[_Spot], rows: Sequence[int]) -> Iterator[tuple[int | None, str]]:
        pieces, piece, found = self.pieces(self.start), _Piece(self.start, b"", 0), list[Record]()
        for row in rows:
            if (spot := spots[bisect_right(spots, row - 1, key=lambda each: each.row) - 1]).offset > piece.at.offset:
                pieces = self.pieces(spot)
            if piece.at.row + piece.rows < row:
                piece = next(each for each in pieces if each.at.row + each.rows >= row)
                found = list(self._parsed(piece.data, piece.at.line))
            record = found[row - 1 - piece.at.row]
            yield record.line, record.raw


def sieved(table: Table, reader: CsvReader, dialect: Dialect, tolerance: Tolerance, context: Context) -> Table:
    """A copy with the well-formed records. The others go to `tolerance`."""
    walk, path, name = _Walk(table, dialect, context), context.scratch(), table.file.name
    spots, longest, one_line_each = [walk.start], reader.longest, True

    def copied() -> Iterator[BadRow]:
        nonlocal longest, one_line_each
        empty = 0
        with path.open("wb") as out:
            out.write(b"header" + walk.ending)
            for at, data, rows, record, fault, tidy in walk.pieces(walk.start):
                if record and fault:
                    yield BadRow(name, at.line, fault, record.raw)
                elif record and not rows:
                    empty += len(record.fields) > 1
                elif not data:
                    out.write(walk.row_end * rows)
                else:
                    walk.check_text(data := tidy or data)
                    longest = max(longest, out.write(data) + 16)
                    one_line_each = one_line_each and (b'"' not in data or _breaks(data) == rows)
                    if at.offset >= spots[-1].offset + _BLOCK:
                        spots.append(at)
        if empty:
            context.note(f"{name}: skipped {empty} empty row(s)")

    tolerance.reject(name, copied())
    tidied = CsvReader(
        reader.fields, reader.habits, reader.delimiter, dialect.header.width, longest=longest, parallel=one_line_each
    )
    return table._replace(path=path, reader=tidied, records=lambda rows: walk.located(spots, rows))
