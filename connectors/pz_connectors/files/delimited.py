"""CSV and TSV. DuckDB parses the rows, with its sniffer off and every column as text.

A file that DuckDB would refuse or misread, such as one with mixed line ends, is checked record by record and read
from a tidy copy.
"""

import mmap
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pz_connectors.abi import ConnectorError, Context, SqlError
from pz_connectors.files.header import DELIMITERS, Dialect, Header, column_names, find_dialect
from pz_connectors.files.records import Record, lines_of, records, too_long
from pz_connectors.files.rejects import Tolerance
from pz_connectors.files.tables import (
    ENCODING_HINT,
    DataFile,
    Field,
    Table,
    check_width,
    ordinality,
    path_list,
    plain_text,
)
from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.columns.infer import Habits, point_by_default
from pz_pure.columns.shapes import Shape, shape_of
from pz_pure.options import Options
from pz_pure.problems import listed
from pz_pure.sqltext import literal

HEAD_LINES = 120
UNPAIRED = "a quote is never closed, or text follows a closing quote"
_HEAD_BYTES = 2**20
_USUAL_RECORD = 2 * 2**20
_BUFFER = 16 * 2**20


class CsvReader(NamedTuple):
    fields: tuple[Field, ...]
    habits: Habits
    delimiter: str
    width: int
    skip: int = 1
    tidy: bool = True
    empty_is_null: bool = True
    """Only so does DuckDB tell `""` from nothing, but it then forgives a surplus field. Counting comes first."""
    longest: int = _USUAL_RECORD
    parallel: bool = True

    def call(self, paths: Sequence[Path]) -> str:
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(self.width))
        null = "''" if self.empty_is_null else "chr(10)"
        return (
            f"read_csv({path_list(paths)}, columns = {{{columns}}}, delim = {literal(self.delimiter)},"
            f""" skip = {self.skip}, header = false, auto_detect = false, quote = '"', escape = '"',"""
            f" nullstr = {null}, allow_quoted_nulls = false, strict_mode = true, hive_partitioning = false,"
            f" compression = 'none', parallel = {self.parallel}, max_line_size = {self.longest},"
            f" buffer_size = {max(_BUFFER, 2 * self.longest)})"
        )

    def rows(self, paths: Sequence[Path], cells: Mapping[int, bool], numbered: bool) -> str:
        named, items = len(self.fields), ""
        # An empty row, or a value after the last column, sends the file to be checked. Each cell looks for the first
        # only when it is empty itself, which costs a tenth of what a WHERE clause would.
        irregular = "error('the file has an irregular row')"
        filled = " OR ".join(f"c{n} >= '!'" for n in range(min(named, 8)))
        for n in cells:
            value = f"c{n}" if self.empty_is_null else f"nullif(c{n}, '')"
            checked = f"CASE WHEN c{n} >= '!' THEN c{n} WHEN {filled} THEN {value} ELSE {irregular} END"
            items += f", {value if self.tidy else checked} AS c{n}"
        spare = " AND ".join(f"coalesce(c{n}, '') = ''" for n in range(named, self.width))
        where = f" WHERE CASE WHEN {spare} THEN true ELSE {irregular} END" if spare else ""
        number, clause = ordinality(numbered)
        return f"SELECT file_index{items}{number} FROM {self.call(paths)}{clause}{where}"


def open_delimited(
    file: DataFile,
    tabs: bool,
    options: Options,
    contract: Sequence[str],
    habits: Habits,
    context: Context,
    tolerance: Tolerance | None = None,
) -> Table:
    path = plain_text(file, options.text("encoding"), context)
    skipped = options.integer("skip_lines") or 0
    lines: list[str] = []
    size, whole = 0, True
    for line in islice(lines_of(path, file.name), skipped, None):
        if len(lines) >= HEAD_LINES or (size > _HEAD_BYTES and len(lines) > 2):
            whole = False
            break
        lines.append(line)
        size += len(line)
    # With decimal commas, a file of one column is not parted at its commas.
    likely = DELIMITERS[1:] + "," if habits.decimal_separator == "," else DELIMITERS
    delimiters = "\t" if tabs else options.text("delimiter") or likely
    if lines and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?[,;]*\s*', lines[0])):  # Excel's own marker
        delimiters, skipped, lines = options.text("delimiter") or declared[1], skipped + 1, lines[1:]
    dialect = find_dialect(lines, skipped + 1, whole, delimiters, contract, "skip_lines" in options.values, file.name)
    header = dialect.header
    if header.record.broken:
        raise _unpaired_quote(file, header.record)
    if "\0" in header.record.raw:
        raise ConnectorError(
            Code.AMBIGUOUS_FILE, f"{file.name}:{header.record.line}: the text is not UTF-8", ENCODING_HINT
        )
    if dialect.delimiter != "," or any('"' in row.raw for row in header.body):
        shapes = shape_of(field for row in header.body for field in row.fields)
        habits = habits._replace(point_by_default=point_by_default(dialect.delimiter, shapes))

    def body() -> Iterator[Record]:
        start = header.record.line
        return islice(
            records(islice(lines_of(path, file.name), start - 1, None), dialect.delimiter, dialect.padded, start),
            1,
            None,
        )

    def place(row: int) -> str:
        rows = (record for record in body() if not record.is_empty or header.named == 1)
        return f"{file.name}:{next(islice(rows, row - 1, None)).line}"

    reader = CsvReader(
        fields_of(file, header, context), habits, dialect.delimiter, header.width, header.record.line, False
    )
    table = Table(file, path, reader, place, partial(sample_of, header))
    tidied = partial(tidy_copy, table, reader, lambda: _checked(file, dialect, body(), context), context)
    if tolerance:
        from pz_connectors.files.sieve import sieved

        tidied = partial(sieved, table, reader, dialect, tolerance, context)
    if dialect.padded or not _opens_plainly(list(islice(lines_of(path, file.name), header.record.line + 1)), header):
        return tidied()
    strict = reader._replace(empty_is_null=False)
    loose_quote, quoted_empty = _contains(path, (f'{dialect.delimiter} "'.encode(), b'""'), context)
    if loose_quote:  # DuckDB would take it for an opening quote.
        return tidied()
    if header.width > 1 and not quoted_empty:
        return table._replace(reader=strict, repaired=tidied)
    try:
        context.sql.rows(f"SELECT count(*) FROM {strict.call([path])}")
    except SqlError as error:
        if error.kind != "input":
            raise
        return tidied()
    return table._replace(repaired=tidied)


def _opens_plainly(lines: list[str], header: Header) -> bool:
    """Whether DuckDB can skip to the first row. It takes the first line break it sees for the file's, and counts
    quoted lines as one; misled either way, it returns too few rows and no error."""
    endings = {line[len(line.rstrip("\r\n")) :] for line in lines} - {""}
    quoted_above = any('"' in line for line in lines[: header.record.line - 1])
    return len(endings) <= 1 and not quoted_above and not re.search("[\r\n]", header.record.raw)


def fields_of(file: DataFile, header: Header, context: Context) -> tuple[Field, ...]:
    names = column_names(header)
    check_width(file, len(names))
    if header.title:
        context.note(f"{file.name}: took line {header.record.line} for the header, and skipped the title above it")
    if unnamed := [name for name, field in zip(names[1:], header.record.fields[1:], strict=False) if not field.strip()]:
        message = f"{file.name}: line {header.record.line} is taken for the header, but does not name {listed(unnamed)}"
        context.note(f"{message}; if it is a title, set `skip_lines`", "warning")
    return tuple(Field(name, "text") for name in names)


def sample_of(header: Header, index: int) -> list[str]:
    return [row.fields[index] for row in header.body if index < len(row.fields) and not row.broken]


def tidy_copy(table: Table, reader: CsvReader, rows: Callable[[], Iterable[str]], context: Context) -> Table:
    """`rows` gives the text of each record, with exactly the table's fields."""
    path, longest, one_line_each = context.scratch(), 0, True
    with path.open("wb") as out:
        out.write(b"header\n")
        for count, row in enumerate(rows()):
            if not count % 4096:
                context.checkpoint()
            longest = max(longest, out.write(f"{row}\n".encode()))
            one_line_each = one_line_each and "\n" not in row and "\r" not in row
    tidy = CsvReader(reader.fields, reader.habits, reader.delimiter, len(reader.fields), parallel=one_line_each)
    return table._replace(path=path, reader=tidy._replace(longest=max(_USUAL_RECORD, longest + 16)))


def tidier(dialect: Dialect) -> Callable[[Record], str | None]:
    """From a record to its text with exactly the table's fields, or None if it has others."""
    named, width, mark = dialect.header.named, dialect.header.width, re.escape(dialect.delimiter)
    padding = re.compile(f'(?:^|(?<={mark}) *)("(?:[^"]|"")*")?')
    allowed = {named, width, len(dialect.header.record.fields)}

    def tidy(record: Record) -> str | None:
        count = len(record.fields)
        if count not in allowed or (count > named and "".join(record.fields[named:]).strip()):
            return None
        row = padding.sub(r"\1", record.raw) if dialect.padded else record.raw
        if not dialect.padded and f'{dialect.delimiter} "' in row and any(f.startswith(' "') for f in record.fields):
            row = dialect.delimiter.join(map(quoted, record.fields))
        return row.rsplit(dialect.delimiter, count - named)[0]

    return tidy


def _checked(file: DataFile, dialect: Dialect, body: Iterable[Record], context: Context) -> Iterator[str]:
    named, tidy = dialect.header.named, tidier(dialect)
    empty = blank = 0
    for record in body:
        count = len(record.fields)
        if record.broken:
            raise _unpaired_quote(file, record)
        if len(record.raw) > limits.RECORD_BYTES:
            raise too_long(file.name, record.line)
        if record.is_empty:
            empty, blank = empty + (count > 1), blank + (count <= 1 and named == 1)
            continue
        yield from [""] * blank  # Between the rows of a single column, a blank line is how NULL is written.
        blank = 0
        if (row := tidy(record)) is None:
            raise _ragged(file, record, dialect)
        yield row
    if empty + blank:
        context.note(f"{file.name}: skipped {empty + blank} empty row(s)")


def quoted(field: str) -> str:
    """An empty field stays NULL."""
    return field and '"' + field.replace('"', '""') + '"'


def raggedness(record: Record, delimiter: str, named: int) -> str:
    return f"the row has {len(record.fields)} field(s) parted by {delimiter!r}, but the header has {named}"


def _ragged(file: DataFile, record: Record, dialect: Dialect) -> ConnectorError:
    count, named, delimiter = len(record.fields), dialect.header.named, dialect.delimiter
    hint = "quote a value that holds the delimiter" if count > named else "complete the row, or remove a footer"
    if named == 1 and delimiter == "," and shape_of([record.raw]) & (Shape.COMMA | Shape.COMMA_THREE):
        hint = "set `decimal_separator` to ',' if that is a decimal comma, or else quote the value"
    if "```" in (record.raw[:3], dialect.header.record.raw[:3]):
        hint = "remove the code fence"
    message = f"{file.name}:{record.line}: {raggedness(record, delimiter, named)}"
    return ConnectorError(
        Code.MALFORMED_FILE, message, f"{hint}; `delimiter` and `skip_lines` correct a misread header"
    )


def _unpaired_quote(file: DataFile, record: Record) -> ConnectorError:
    message = f"{file.name}:{record.line}: {UNPAIRED}"
    return ConnectorError(Code.MALFORMED_FILE, message, 'inside a quoted value, write a quote as ""')


def _contains(path: Path, quotings: Sequence[bytes], context: Context) -> list[bool]:
    """Which of the sequences occur; each ends in a quote. Mapped windows take a third of the time of reads."""
    found = [False] * len(quotings)
    with path.open("rb") as raw:
        size = raw.seek(0, 2)
        for start in range(0, size, _BUFFER):
            context.checkpoint()
            with mmap.mmap(raw.fileno(), min(_BUFFER + 2, size - start), offset=start, prot=mmap.PROT_READ) as window:
                if (first := window.find(b'"')) >= 0:
                    found = [
                        seen or window.find(each, max(0, first - 2)) >= 0
                        for seen, each in zip(found, quotings, strict=True)
                    ]
    return found
