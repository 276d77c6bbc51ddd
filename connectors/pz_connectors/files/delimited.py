"""CSV and TSV. pz finds the header and the delimiter, and DuckDB parses the rows.

A file that DuckDB would refuse or misread, such as one with mixed line ends, is checked record by record and read
from a tidy copy.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from pz_connectors.abi import ConnectorError, Context, SqlError
from pz_connectors.files.csv_rows import USUAL_RECORD, BundleReader, CsvReader
from pz_connectors.files.header import DELIMITERS, Dialect, Header, column_names, find_dialect
from pz_connectors.files.quotes import quotes_in
from pz_connectors.files.records import Record, lines_of, records, too_long
from pz_connectors.files.rejects import Tolerance
from pz_connectors.files.siblings import bundle_of, is_model, rows_like
from pz_connectors.files.tables import (
    ENCODING_HINT,
    DataFile,
    Field,
    Table,
    check_width,
    plain_text,
)
from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.columns.infer import Habits, point_by_default
from pz_pure.columns.shapes import Shape, shape_of
from pz_pure.options import Options
from pz_pure.problems import listed

HEAD_LINES = 120
UNPAIRED = "a quote is never closed, or text follows a closing quote"
_HEAD_BYTES = 2**20
_MANY_FILES = 16


def open_delimited(
    files: Sequence[DataFile],
    tabs: bool,
    options: Options,
    contract: Sequence[str],
    habits: Habits,
    context: Context,
    tolerance: Tolerance | None = None,
) -> list[Table]:
    """A file that is plainly like the one before it takes that one's dialect, which spares most of the work."""
    paths = [plain_text(file, options.text("encoding"), context) for file in files]
    tables: list[Table] = []
    model: tuple[Dialect, CsvReader] | None = None
    for file, path in zip(files, paths, strict=True):
        context.checkpoint()
        if model and rows_like(path, model[0]) is not None:
            tables.append(_table(file, path, *model, context, tolerance))
            continue
        dialect = _dialect(file, path, tabs, options, contract, habits)
        header, own = dialect.header, habits
        if dialect.delimiter != "," or any('"' in row.raw for row in header.body):
            shapes = shape_of(field for row in header.body for field in row.fields)
            own = habits._replace(point_by_default=point_by_default(dialect.delimiter, shapes))
        fields = fields_of(file, header, context)
        reader = CsvReader(fields, own, dialect.delimiter, header.width, header.record.line, False, False)
        model = (dialect, reader) if own == habits and is_model(dialect) else None
        if model and not tables and len(files) >= _MANY_FILES and (bundle := bundle_of(paths, dialect, context)):
            # Without their identities they land, as they must: the bundle is gone when the node ends.
            every, copied = BundleReader(reader, paths, bundle), (each._replace(identity=None) for each in files)
            pairs = zip(copied, paths, strict=True)
            return [_table(*pair, dialect, reader, context, tolerance)._replace(reader=every) for pair in pairs]
        tables.append(_guarded(_table(file, path, dialect, reader, context, tolerance), reader, dialect, context))
    return tables


def _dialect(
    file: DataFile, path: Path, tabs: bool, options: Options, contract: Sequence[str], habits: Habits
) -> Dialect:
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
    return dialect


def _table(
    file: DataFile, path: Path, dialect: Dialect, reader: CsvReader, context: Context, tolerance: Tolerance | None
) -> Table:
    header = dialect.header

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

    table = Table(file, path, reader, place, partial(sample_of, header))
    tidied = partial(tidy_copy, table, reader, lambda: _checked(file, dialect, body(), context), context)
    if tolerance:
        from pz_connectors.files.sieve import sieved

        tidied = partial(sieved, table, reader, dialect, tolerance, context)
    return table._replace(repaired=tidied)


def _guarded(table: Table, reader: CsvReader, dialect: Dialect, context: Context) -> Table:
    """The table as DuckDB can read it without misreading it."""
    header, path, tidied = dialect.header, table.path, table.repaired
    assert tidied
    head = list(islice(lines_of(path, table.file.name), header.record.line + 1))
    if dialect.padded or not _opens_plainly(head, header):
        return tidied()
    quotes = quotes_in(path, dialect.delimiter, context.checkpoint)
    if quotes.loose:
        return tidied()
    if header.width > 1 and not quotes.empty:
        return table
    try:
        context.sql.rows(f"SELECT count(*) FROM {reader.call([path])}")
    except SqlError as error:
        if error.kind != "input":
            raise
        return tidied()
    return table._replace(reader=reader._replace(empty_is_null=True))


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
    return table._replace(path=path, reader=tidy._replace(longest=max(USUAL_RECORD, longest + 16)))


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
