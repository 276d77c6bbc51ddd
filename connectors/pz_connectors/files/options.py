"""The options of a file read or write, and the rules between them. Nothing here does IO."""

import codecs
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.columns.infer import strptime_format
from pz_pure.columns.types import VARCHAR, Column
from pz_pure.options import Option, Options, Refused, unsupported
from pz_pure.problems import Problem
from pz_pure.spec import Capability, Location, Side

CAPABILITIES = frozenset(
    {
        *(Capability.NATIVE_SCAN, Capability.ARROW_READ, Capability.NATIVE_COPY, Capability.ARROW_WRITE),
        *(Capability.COLUMN_PRUNING, Capability.PREDICATE_PUSHDOWN, Capability.REPLACE),
        *(Capability.PARTITIONED_WRITES, Capability.TRACKS_FILES, Capability.QUARANTINE),
    }
)
_EXTENSIONS = {"csv": "csv", "tsv": "tsv", "tab": "tsv", "parquet": "parquet", "xlsx": "xlsx", "xlsm": "xlsx"}
_EXTENSIONS |= dict.fromkeys(("json", "jsonl", "ndjson"), "json")
_WRITABLE = ("csv", "tsv", "json", "parquet")
_FORMAT = Code.BAD_FORMAT_OPTION
_DELIMITER = Option(
    "delimiter", "text", "csv: the field separator; unset, a read detects it and a write uses `,`", code=_FORMAT
)
_LAYOUT = Option(
    "layout",
    "text",
    "json: unset, a read detects it and a write uses `ndjson`",
    choices=("ndjson", "array"),
    code=_FORMAT,
)
READ = (
    Option("path", "text", "a file or glob under `root`; unset, `<entity>.<format>`"),
    Option(
        "format",
        "text",
        "unset, the path's extension decides, else csv",
        choices=(*_WRITABLE, "xlsx"),
        code=Code.BAD_FORMAT,
    ),
    _DELIMITER,
    _LAYOUT,
    Option("encoding", "text", "csv, tsv, json: such as cp1252, latin-1 or utf-16; unset, UTF-8", code=_FORMAT),
    Option("quotes", "boolean", 'tsv: `false` if values are never quoted, so that `"` is text', code=_FORMAT),
    Option("skip_lines", "integer", "csv, tsv, xlsx: how many lines precede the header", minimum=0, code=_FORMAT),
    Option(
        "decimal_separator",
        "text",
        "csv, tsv, xlsx: unset, each column's values decide",
        choices=(".", ","),
        code=_FORMAT,
    ),
    Option("date_format", "text", "how dates are written, such as `%d/%m/%Y` or `dd/MM/yyyy`", code=_FORMAT),
    Option("file_column", "text", "adds a column of this name, with each row's file as a path under `root`"),
    Option("sheet", "text", "xlsx: the sheet's name; unset, the first visible one", code=_FORMAT),
    Option("header", "boolean", "xlsx: `false` names the columns A1, B1 and so on", code=_FORMAT),
)
WRITE = (
    Option("path", "text", "a folder under `root`, or a file if it has a known extension; unset, `<entity>`"),
    Option(
        "format", "text", "unset, the path's extension decides, else parquet", choices=_WRITABLE, code=Code.BAD_FORMAT
    ),
    _DELIMITER,
    _LAYOUT,
)
REFUSED: Refused = {"files_per_partition": unsupported("use for it, since DuckDB reads files in parallel")}
_TABLES = ("csv", "tsv", "xlsx")
_FORMATS_OF = {
    "delimiter": ("csv",),
    "layout": ("json",),
    "encoding": ("csv", "tsv", "json"),
    "quotes": ("tsv",),
    "skip_lines": _TABLES,
    "decimal_separator": _TABLES,
    "date_format": (*_TABLES, "json", "parquet"),
    "sheet": ("xlsx",),
    "header": ("xlsx",),
}
TOKEN = re.compile(r"\{(?!key\})([A-Za-z]+)\}")
DATE_TOKENS = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M"}


class Source(NamedTuple):
    path: str
    format: str
    is_pattern: bool


class Target(NamedTuple):
    """Files are `<folder>/<stem><suffix>`, with a token after the stem for an append."""

    folder: str
    stem: str
    suffix: str
    format: str


def _split(path: str) -> tuple[str, str, str | None]:
    """A file name's stem and suffix, and the format that the suffix names."""
    known = re.fullmatch(r"(?is)(.+?)(\.([a-z]+)(?:\.gz)?)", posixpath.basename(path))
    if known and known[3].lower() in _EXTENSIONS:
        return known[1], known[2], _EXTENSIONS[known[3].lower()]
    return posixpath.basename(path), "", None


def named_format(path: str) -> str | None:
    return _split(path)[2]


def is_packed(path: str) -> bool:
    return path.lower().endswith(".gz")


def source_of(entity: str, options: Options) -> Source:
    path = options.text("path")
    named = named_format(path or entity)
    kind = options.text("format") or named or "csv"
    return Source(path or (entity if named else f"{entity}.{kind}"), kind, bool(path))


def target_of(entity: str, options: Options, partitioned: bool) -> Target:
    path = options.text("path")
    stem, suffix, named = _split(path or "")
    kind = options.text("format") or named or "parquet"
    if path and named and not partitioned:
        return Target(posixpath.dirname(path), stem, suffix, kind)
    return Target(entity if path is None else path, entity, f".{kind}", kind)


def locate(side: Side) -> Location:
    root = side.connection.text("root") or ""
    if side.direction == "read":
        path, kind, _ = source_of(side.entity, side.options)
        return Location(posixpath.normpath(posixpath.join(root, path)), kind)
    target = target_of(side.entity, side.options, bool(side.partition_by))
    keyed = [f"{name}=*" for name in side.partition_by if not TOKEN.search(target.folder)]
    whole = posixpath.normpath(posixpath.join(root, target.folder, *keyed, target.stem + target.suffix))
    return Location(whole, target.format)


def leaves_root(path: str) -> bool:
    return posixpath.normpath(path).split("/")[0] == ".."


def review(side: Side) -> Iterator[Problem]:
    options, at = side.options, side.options.at("path")
    if side.direction == "read":
        path, kind, _ = source_of(side.entity, options)
        yield from _read_problems(options)
    else:
        path, _, suffix, kind = target_of(side.entity, options, bool(side.partition_by))
        yield from _write_problems(side, kind, suffix)
    if re.search(r"[\x00-\x1f]", path) or options.text("path") == "":
        hint = "write paths with forward slashes; in a template's string, \\n and \\t are control characters"
        yield Problem(Code.BAD_OPTION, "the path is empty or holds a control character", at, hint)
    absolute_name = options.text("path") is None and posixpath.isabs(path)
    if absolute_name or (leaves_root(path) and side.connection.text("root") is not None):
        yield Problem(
            Code.LEAVES_ROOT,
            "the path leaves the connection's root",
            at,
            "move the root up, or give an absolute `path`",
        )
    for name, formats in _FORMATS_OF.items():
        if name in options.values and kind not in formats:
            yield Problem(
                _FORMAT, f"'{name}' is not an option of {kind}", options.at(name), "remove it, or set `format`"
            )
    delimiter = options.text("delimiter")
    if delimiter is not None and not re.fullmatch(r'[\x01-\x7f](?<!["\r\n])', delimiter):
        message = "'delimiter' must be one ASCII character other than a quote or a line break"
        yield Problem(_FORMAT, message, options.at("delimiter"), 'for a tab, write "\\t" in double quotes, or use tsv')


def _read_problems(options: Options) -> Iterator[Problem]:
    if is_dated(options.text("path") or ""):
        yield from _token_problems(options)
    if (pattern := options.text("date_format")) is not None and not strptime_format(pattern):
        message = "'date_format' must name a year, a month and a day"
        yield Problem(_FORMAT, message, options.at("date_format"), "write it like '%d/%m/%Y' or dd/MM/yyyy")
    try:
        "".encode(codecs.lookup(options.text("encoding") or "utf-8").name)
    except (LookupError, ValueError):
        yield Problem(
            _FORMAT, "'encoding' is not known", options.at("encoding"), "use utf-8, cp1252, latin-1 or utf-16"
        )


def _write_problems(side: Side, kind: str, suffix: str) -> Iterator[Problem]:
    at = side.options.at("path")
    if kind not in _WRITABLE or (kind == "parquet" and is_packed(suffix)):
        yield Problem(Code.BAD_FORMAT, f"{suffix} files cannot be written", at, f"use one of: {', '.join(_WRITABLE)}")
    if re.search(r"[/\\]", side.entity):
        yield Problem(
            Code.BAD_ENTITY_NAME, "the entity names a file, so it cannot hold a slash", at, "put folders in `path`"
        )
    misordered = list(_token_problems(side.options))
    yield from misordered
    if not misordered and TOKEN.search(side.options.text("path") or "") and len(side.partition_by) != 1:
        hint = "set `partition_by` to the date or timestamp column that fills them"
        yield Problem(Code.BAD_PARTITION_BY, "a path with date tokens needs exactly one partition column", at, hint)


def _token_problems(options: Options) -> Iterator[Problem]:
    tokens = list(dict.fromkeys(token.replace("yyyy", "yy") for token in TOKEN.findall(options.text("path") or "")))
    if tokens != ["yy", "MM", "dd", "HH", "mm"][: len(tokens)]:
        hint = "use {yyyy}, {MM}, {dd}, {HH} and {mm}, from the year down and without a gap"
        yield Problem(
            Code.BAD_DATE_TOKENS, "the path's date tokens are unknown or out of order", options.at("path"), hint
        )


def is_dated(path: str) -> bool:
    return any(token in DATE_TOKENS for token in TOKEN.findall(path))


def review_sync(side: Side, cursor_type: str | None, windowed: bool) -> Iterator[Problem]:
    at = side.options.at("path")
    if not is_dated(side.options.text("path") or ""):
        return
    if cursor_type not in ("date", "timestamp", "unknown"):
        hint = "make the read incremental on a date or timestamp, or use * for the tokens"
        yield Problem(Code.DATED_CURSOR, "the path has date tokens, but no cursor to fill them", at, hint)
    elif not windowed:
        yield Problem(
            Code.DATED_WINDOW, "the path has date tokens, but no window", at, "add `initial` and `max_window`"
        )


def added_columns(side: Side) -> tuple[Column, ...]:
    name = side.options.text("file_column")
    return (Column(name, VARCHAR),) if name else ()
