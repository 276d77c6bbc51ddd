"""What each format makes of a file: a table that DuckDB can read, with its values not yet converted."""

import glob
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeAlias

from pz_connectors.abi import ConnectorError, Context, SqlError
from pz_connectors.files.options import is_packed
from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.columns.infer import Habits
from pz_pure.columns.types import VARCHAR, DataType
from pz_pure.run.results import FileIdentity
from pz_pure.sqltext import literal

ENCODING_HINT = "save it as UTF-8, or set `encoding` (cp1252 for most Windows exports, utf-16 for Excel's Unicode text)"


class Remote(NamedTuple):
    size: int
    get: Callable[[int, int], bytes]
    """The bytes from one offset up to another. It raises if the file is no longer the one that was found."""


class DataFile(NamedTuple):
    name: str
    """As messages show it."""
    key: str
    """Its path under the connection's root."""
    path: Path
    """The file, or where what is needed of a remote one is fetched to."""
    stamp: str
    """Changes whenever the file does."""
    identity: FileIdentity | None = None
    remote: Remote | None = None
    """Set until all of it has been fetched."""


class Field(NamedTuple):
    """`text` may be anything, a JSON `string` at most a date, and `json` has a structure. `typed` is already typed."""

    name: str
    holds: Literal["text", "string", "number", "json", "typed"]
    type: DataType = VARCHAR
    spellings: tuple[str, ...] = ()
    """Other JSON keys for the same field, which differ from its name only in case."""
    exact: bool = False
    """Whether the reader can give it as its `type` with no value changed."""


Cells: TypeAlias = Mapping[int, DataType]
"""The fields that are wanted, each as text, as JSON or, if it is exact, as its own type. A typed one comes as it is."""


class Reader(Protocol):
    """Files with equal readers are read by one query."""

    @property
    def fields(self) -> tuple[Field, ...]: ...

    @property
    def habits(self) -> Habits: ...

    def rows(self, paths: Sequence[Path], cells: Cells, numbered: bool) -> str:
        """A query for `file_index`, `ordinality` if numbered, and each field N in `cells` as the column cN."""


class Table(NamedTuple):
    file: DataFile
    path: Path
    """The file itself, or a copy that DuckDB can read."""
    reader: Reader
    place: Callable[[int], str]
    """From a row's number to where it is in the file."""
    sample: Callable[[int], list[str]] = lambda _: []
    """From a field's index to the text in its first rows."""
    repaired: "Callable[[], Table] | None" = None
    """Called if DuckDB refuses the file. It raises if the file is at fault."""
    records: Callable[[Sequence[int]], Iterable[tuple[int | None, str]]] | None = None
    """From rows' rising numbers to the line and the text of each. Under quarantine, a repaired table has it."""


def path_list(paths: Sequence[Path]) -> str:
    """DuckDB takes every path for a glob."""
    return "[" + ", ".join(literal(glob.escape(str(path))) for path in paths) + "]"


def blame(error: SqlError, names: Mapping[Path, str], read: Callable[[Path], object]) -> tuple[str, str]:
    """The name of the file at fault, and DuckDB's complaint. If that names no file, `read` tries them one by one."""

    def fails(path: Path) -> bool:
        try:
            read(path)
        except SqlError:
            return True
        return False

    named = sorted((path for path in names if str(path) in str(error)), key=lambda path: -len(str(path)))
    path = next(iter(named), None) or next(filter(fails, names if len(names) > 1 else ()), next(iter(names)))
    cause = str(error).partition("\n")[0].replace(str(path), names[path])
    return names[path], "".join(filter(str.isprintable, cause))


def ordinality(numbered: bool) -> tuple[str, str]:
    """The text after the SELECT list, and after the table function."""
    return (", ordinality", " WITH ORDINALITY") if numbered else ("", "")


def numbers_sql(rows: Sequence[int]) -> str:
    """As one text, which DuckDB parses far faster than a long list."""
    return f"(SELECT unnest('{list(rows)}'::BIGINT[]))"


def check_width(file: DataFile, width: int) -> None:
    if width > limits.COLUMNS:
        raise ConnectorError(Code.PAST_LIMIT, f"{file.name} has more than {limits.COLUMNS} columns", "split the file")


def plain_text(file: DataFile, encoding: str | None, context: Context) -> Path:
    """The file as uncompressed UTF-8. Python unpacks gzip, since DuckDB does not verify its checksum."""
    packed = is_packed(file.key)
    if not packed and encoding is None:
        return file.path
    copy, line = context.scratch(), 1
    try:
        with gzip.open(file.path) if packed else file.path.open("rb") as raw, copy.open("wb") as out:
            text = io.TextIOWrapper(raw, encoding, "surrogateescape", newline="") if encoding else None
            while chunk := text.read(2**20).encode(errors="surrogateescape") if text else raw.read(2**20):
                context.checkpoint()
                out.write(chunk)
                line += chunk.count(b"\n")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ConnectorError(
            Code.MALFORMED_FILE, f"{file.name} is not a whole gzip file: {error}", "export it again"
        ) from None
    except UnicodeError:
        message = f"{file.name} is not {encoding} text, at or after line {line}"
        raise ConnectorError(Code.MALFORMED_FILE, message, "correct `encoding`") from None
    return copy
