"""Finds a table's delimiter and header among its first records. It refuses rather than guess between two readings."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pz_connectors.abi import ConnectorError
from pz_connectors.files.records import Record, records
from pz_pure.codes import Code
from pz_pure.columns.shapes import Shape, shape_of
from pz_pure.columns.types import header_key

DELIMITERS = ",;\t|"
_TITLE_LINES = 30
_TYPED = ~Shape.OTHER


class Header(NamedTuple):
    title: list[Record]
    record: Record
    body: list[Record]
    identified: bool
    """Whether it holds every name of the contract."""

    @property
    def named(self) -> int:
        """The table's width: up to the last column with a name, or with values in rows as wide as the header."""
        if self.record.fields[-1].strip():
            return len(self.record.fields)
        rows = [self.record, *(row for row in self.body if len(row.fields) == len(self.record.fields))]
        return max(map(_last_filled, rows))

    @property
    def width(self) -> int:
        """How many fields a row has. More than `named` where every row ends in a delimiter."""
        widths = Counter(len(row.fields) for row in self.body).most_common(1)
        usual = widths[0][0] if widths else 0
        named = self.named
        spare = all(len(row.fields) > named >= _last_filled(row) for row in self.body)
        return usual if usual > named and spare else named

    @property
    def consistency(self) -> float:
        width = self.width
        return (1 + sum(len(row.fields) == width and not row.broken for row in self.body)) / (1 + len(self.body))


class Dialect(NamedTuple):
    delimiter: str
    padded: bool
    header: Header


def _last_filled(record: Record) -> int:
    return next((len(record.fields) - n for n, field in enumerate(reversed(record.fields)) if field.strip()), 0)


def _filled(record: Record) -> list[str]:
    return [field for field in record.fields if field.strip()]


def find_header(head: Sequence[Record], contract: Sequence[str], fixed: bool) -> Header | None:
    """`fixed` says that the user has told where the header is, so it is the first record with anything in it."""
    rows = [record for record in head if _filled(record) or not record.is_empty]
    rows = rows[next((n for n, record in enumerate(rows) if _filled(record)), len(rows)) :]
    if not rows:
        return None
    keys, first = set(map(header_key, contract)), len(_filled(rows[0]))
    candidates = range(1 if fixed else min(len(rows), _TITLE_LINES))
    found = next((n for n in candidates if keys and keys <= set(map(header_key, rows[n].fields))), None)
    wider = (n for n in candidates[1:] if len(rows[n].fields) > first and _follows_title(rows, n))
    index = found if found is not None else next(wider, 0)
    return Header(rows[:index], rows[index], rows[index + 1 :], found is not None)


def _follows_title(rows: Sequence[Record], index: int) -> bool:
    """Whether this record is a wider header, with consistent rows under it and only a title above."""
    title, record, body = rows[:index], rows[index], rows[index + 1 :]
    names = _filled(record)
    if not body or record.broken or any(len(_filled(above)) >= len(names) for above in title):
        return False
    gap = record.line > title[-1].line + title[-1].raw.count("\n") + 1
    # After an empty row, a header may name its later columns by numbers, such as years.
    if shape_of(names[:1] if gap else names) != Shape.OTHER or len(set(names)) < len(names):
        return False
    lone_cells = all(len(_filled(above)) == 1 for above in title)
    # An exported index leaves the header's first cell empty.
    if not title[0].fields[0].strip() and not (lone_cells and len(names) > 2):
        return False
    if Header([], record, list(body), False).consistency < 1:
        return False
    narrower = all(len(above.fields) < len(record.fields) for above in title)
    typed = bool(shape_of(body[0].fields) & _TYPED) and (narrower or len(names) > 2)
    # With nothing else to go by, the rest could be one column of text. With bare commas it would be ragged.
    bare_commas = index == 1 and narrower and lone_cells and record.raw.replace('"', "") == ",".join(record.fields)
    return gap or typed or (bare_commas and ", " not in record.raw)


def find_dialect(
    lines: Sequence[str], first_line: int, whole: bool, delimiters: str, contract: Sequence[str], fixed: bool, name: str
) -> Dialect:
    """`whole` says that the lines are all of the file, so that the last record is not cut short."""
    readings: list[Dialect] = []
    for delimiter in delimiters:
        if readings and not any(delimiter in line for line in lines[: _TITLE_LINES * 2]):
            continue
        for padded in (
            (True, False) if delimiter != " " and any(f"{delimiter} " in line for line in lines) else (False,)
        ):
            head = list(records(lines, delimiter, padded, first_line))
            header = find_header(head if whole or len(head) < 2 else head[:-1], contract, fixed)
            if header and (not padded or _is_padded(header, delimiter)):
                readings.append(Dialect(delimiter, padded, header))
                break
    if not readings:
        raise ConnectorError(Code.MALFORMED_FILE, f"{name} is empty: it has no header", "export it again, or remove it")

    def merit(dialect: Dialect) -> tuple[bool, bool, float, bool]:
        header = dialect.header
        return header.identified, len(header.record.fields) > 1, header.consistency, not header.title

    best, *others = sorted(readings, key=merit, reverse=True) if readings[1:] else readings
    if others and merit(others[0]) == merit(best) and merit(best)[1:3] == (True, 1):
        both = f"{best.delimiter!r} and {others[0].delimiter!r}"
        message = f"{name}:{best.header.record.line}: both {both} could be the delimiter"
        raise ConnectorError(Code.AMBIGUOUS_FILE, message, "set `delimiter`")
    # A header with no delimiter in it is one column, whatever its rows hold.
    return best if len(best.header.record.fields) > 1 or best.header.title else readings[0]


def _is_padded(header: Header, delimiter: str) -> bool:
    """Whether a blank or a quote follows every delimiter, in the header as in the rows."""
    tight = re.compile(f'{re.escape(delimiter)}[^ "]')
    unquoted = [re.sub('"[^"]*"', '"', row.raw) for row in (header.record, *header.body)]
    return f"{delimiter} " in unquoted[0] and not any(map(tight.search, unquoted))


def column_names(header: Header) -> list[str]:
    return [field.strip() or f"column{index}" for index, field in enumerate(header.record.fields[: header.named])]
