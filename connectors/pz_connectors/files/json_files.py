"""JSON: one object per line, objects one after another, or one array of objects."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pz_connectors.abi import ConnectorError, Context, SqlError
from pz_connectors.files.json_sieve import lines_at
from pz_connectors.files.records import lines_of
from pz_connectors.files.rejects import BadRow, Tolerance
from pz_connectors.files.tables import (
    DataFile,
    Field,
    Table,
    check_width,
    numbers_sql,
    ordinality,
    path_list,
    plain_text,
)
from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.columns.conform import FRACTION, LONG_NUMBER, has_number, pointer, protect_numbers, unprotected
from pz_pure.columns.infer import Habits, json_type, key_order
from pz_pure.columns.types import BIGINT, DOUBLE, JSON, VARCHAR, header_key
from pz_pure.project.model import Read

_SAMPLE = 50
_LARGEST_TO_EXPLAIN = 64 * 2**20


_DISTINCT_KEYS = "list_transform([json_keys(json)], lambda k: len(k) = list_unique(k))[1]"
_SOUND = f"CASE WHEN starts_with(json, '{{') THEN {_DISTINCT_KEYS} ELSE false END"


def _call(paths: Sequence[Path], layout: str, lenient: bool = False) -> str:
    """If `lenient`, a line that is not JSON is NULL. In another layout, nothing after such a fault can be trusted."""
    errors = ", ignore_errors = true" * (lenient and layout == "newline_delimited")
    return (
        f"read_json_objects({path_list(paths)}, format = '{layout}', compression = 'none',"
        f" hive_partitioning = false, maximum_object_size = {limits.RECORD_BYTES}{errors})"
    )


def _sound_only(paths: Sequence[Path], layout: str, numbered: bool = False) -> str:
    number, clause = ordinality(numbered)
    return f"(SELECT json, file_index{number} FROM {_call(paths, layout, True)}{clause} WHERE {_SOUND})"


class JsonReader(NamedTuple):
    fields: tuple[Field, ...]
    habits: Habits
    layout: str
    protected: str | None
    """The pattern of the numbers whose digits DuckDB's parser would change, if that matters here."""
    sifted: bool = False
    """Whether it passes over the records that are not sound, which have been set aside."""

    def rows(self, paths: Sequence[Path], cells: Mapping[int, bool], numbered: bool) -> str:
        record = protect_numbers("json", self.protected) if self.protected else "json"
        number, clause = ordinality(numbered)
        lists, items = "", ""
        for name, function, as_json in (("texts", "json_extract_string", False), ("trees", "json_extract", True)):
            wanted = {n: (self.fields[n].name, *self.fields[n].spellings) for n in cells if cells[n] == as_json}
            if keys := [key for own in wanted.values() for key in own]:
                lists += f", {function}({record}, [{', '.join(map(pointer, keys))}]) AS {name}"
            positions = count(1)
            for index, own in wanted.items():
                cell = f"coalesce({', '.join(f'{name}[{next(positions)}]' for _ in own)})"
                items += f", {unprotected(cell) if self.protected and not as_json else cell} AS c{index}"
        records = _sound_only(paths, self.layout, numbered) if self.sifted else _call(paths, self.layout) + clause
        inner = f"SELECT file_index{lists}{number} FROM {records}"
        return f"SELECT file_index{items}{number} FROM ({inner})"


class _Text(NamedTuple):
    file: DataFile
    path: Path
    layout: str


def open_json(
    files: Sequence[DataFile], read: Read, habits: Habits, context: Context, tolerance: Tolerance | None = None
) -> list[Table]:
    by_layout: dict[str, list[_Text]] = {}
    for file in files:
        context.checkpoint()
        path = plain_text(file, read.options.text("encoding"), context)
        text = _Text(file, path, _layout(file, path, read.options.text("layout"), bool(tolerance)))
        by_layout.setdefault(text.layout, []).append(text)
    return [table for texts in by_layout.values() for table in _survey(texts, read, habits, context, tolerance)]


def _layout(file: DataFile, path: Path, declared: str | None, lenient: bool) -> str:
    with path.open("rb") as raw:
        head = raw.read(2**16).removeprefix(b"\xef\xbb\xbf").lstrip()
        raw.seek(max(0, raw.seek(0, 2) - 2**12))
        tail = raw.read().rstrip()
    if declared == "array" or (declared is None and head.startswith(b"[")):
        # DuckDB accepts an array that is cut off after a comma.
        if not (head.startswith(b"[") and tail.endswith(b"]")):
            raise _explained(_Text(file, path, "array"), "the array is not closed")
        return "array"
    first, more, _ = head.partition(b"\n")
    one_per_line = (
        declared or (first.rstrip().endswith(b"}") and b"\r" not in first.rstrip()) or not (more or b"\r" in first)
    )
    if lenient and not one_per_line:  # The first line may be the bad one.
        lines = [line.rstrip() for line in head.split(b"\n") if line.strip()]
        one_per_line = 2 * sum(line[:1] + line[-1:] == b"{}" and b"\r" not in line for line in lines) >= len(lines)
    return "newline_delimited" if one_per_line else "unstructured"


def _survey(
    texts: list[_Text], read: Read, habits: Habits, context: Context, tolerance: Tolerance | None
) -> list[Table]:
    """Looks at every record, since a key may first appear in the last one."""
    paths, layout = [text.path for text in texts], texts[0].layout
    call = _call(paths, layout)
    records = f"{call} WHERE CASE WHEN {_SOUND} THEN true ELSE error('not an object with distinct keys') END"
    if tolerance:
        records = f"(SELECT CASE WHEN {_SOUND} THEN json END AS json FROM {_call(paths, layout, True)})"
    # DuckDB's aggregate keeps all its input in memory, so it gets one record of each structure.
    kinds = f"SELECT any_value(json) AS json, bool_or({has_number('json', LONG_NUMBER)}) AS long FROM {records}"
    measures = "json_group_structure(json), bool_or(long), count(json) < count(*)"
    survey = f"SELECT {measures} FROM ({kinds} GROUP BY json_structure(json))"
    try:
        [(described, long_numbers, sifted)] = context.sql.rows(survey)
        if tolerance and sifted:
            call = _sound_only(paths, layout)
            for text in texts:
                tolerance.reject(text.file.name, _unsound(text, tolerance.most + 1, context))
        sample = [json.loads(text) for (text,) in context.sql.rows(f"SELECT json(json) FROM {call} LIMIT {_SAMPLE}")]
        structure = json.loads(described or "null")
    except (SqlError, RecursionError, ValueError) as error:
        if isinstance(error, SqlError) and error.kind != "input":
            raise
        if len(texts) > 1:
            for text in texts:
                _survey([text], read, habits, context, tolerance)
        raise _explained(texts[0], str(error)) from None
    structure = structure if isinstance(structure, dict) else {}
    check_width(texts[0].file, len(structure))
    ordered = key_order(structure, {key: None for record in sample for key in record})
    fields = []
    for key, *others in _same_fields(ordered, call, context):
        example = next((record[key] for record in sample if record.get(key)), None)
        types = {json_type(structure[each], example) for each in (key, *others) if structure[each] != "NULL"} or {
            VARCHAR
        }
        kind = types.pop() if len(types) == 1 else DOUBLE if types == {BIGINT, DOUBLE} else JSON
        holds: Literal["string", "number", "json"] = (
            "string" if kind == VARCHAR else "number" if kind in (BIGINT, DOUBLE) else "json"
        )
        fields.append(Field(key, holds, kind, tuple(others)))

    def strings(index: int) -> list[str]:
        return [value for record in sample if isinstance(value := record.get(fields[index].name), str)]

    if not sample:
        context.note(f"{texts[0].file.name} has no records")
    as_text = {header_key(column.name) for column in read.contract or () if "VARCHAR" in str(column.type)}
    verbatim = any(field.holds != "string" and header_key(field.name) in as_text for field in fields)
    protected = FRACTION if verbatim else LONG_NUMBER if long_numbers else None
    reader = JsonReader(tuple(fields), habits, layout, protected, sifted)
    return [
        Table(text.file, text.path, reader, partial(_place, text), strings, records=partial(_records, text, context))
        for text in texts
    ]


def _unsound(text: _Text, most: int, context: Context) -> list[BadRow]:
    """A file with no sound record at all is not JSON, and fails."""
    paths, name = [text.path], text.file.name
    fault = "if(json IS NULL, 'is not valid JSON', if(starts_with(json, '{'), 'has a key twice', 'is not an object'))"
    numbered = f"{_call(paths, text.layout, True)} WITH ORDINALITY"
    try:
        found = sorted(context.sql.rows(f"SELECT ordinality, {fault} FROM {numbered} WHERE NOT {_SOUND} LIMIT {most}"))
        hopeless = found and not context.sql.rows(f"SELECT 1 FROM {_sound_only(paths, text.layout)} LIMIT 1")
    except SqlError as error:
        if error.kind != "input":
            raise
        raise _explained(text, str(error)) from None
    if hopeless:
        raise _explained(text, "no record is an object")
    located = _records(text, context, [row for row, _ in found]) if found else ()
    return [BadRow(name, line, f"the record {why}", raw) for (_, why), (line, raw) in zip(found, located, strict=True)]


def _records(text: _Text, context: Context, rows: Sequence[int]) -> Iterable[tuple[int | None, str]]:
    if text.layout == "newline_delimited":
        return lines_at(text.path, text.file.name, rows, context)
    numbered, wanted, lines = f"{_call([text.path], text.layout)} WITH ORDINALITY", set(rows), {}
    with suppress(ConnectorError):  # Python's parser is the stricter one.
        for row, (line, _) in enumerate(islice(_documents(text), rows[-1]), 1):
            if row in wanted:
                lines[row] = line
    found = context.sql.rows(f"SELECT ordinality, json FROM {numbered} WHERE ordinality IN {numbers_sql(rows)}")
    return [(lines.get(row), record) for row, record in sorted(found)]


def _same_fields(keys: list[str], call: str, context: Context) -> list[list[str]]:
    """Keys that differ only in case are one field, unless some record has two of them."""
    groups: dict[str, list[str]] = {}
    for key in keys:
        groups.setdefault(header_key(key), []).append(key)
    fields = []
    for group in groups.values():
        present = " + ".join(f"json_exists(json, {pointer(key)})::INTEGER" for key in group)
        together = group[1:] and context.sql.rows(f"SELECT 1 FROM {call} WHERE {present} > 1 LIMIT 1")
        fields += [[key] for key in group] if together else [group]
    return fields


def _numbered_lines(text: _Text) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines_of(text.path, text.file.name), 1) if line.strip())


def _documents(text: _Text) -> Iterator[tuple[int, Any]]:
    """Each record with its line, by Python's parser. Raises ConnectorError at the first that is not valid."""

    def distinct(pairs: list[tuple[str, Any]]) -> object:
        keys = [key for key, _ in pairs]
        return dict(pairs) if len(set(keys)) == len(keys) else f"has the key {max(keys, key=keys.count)!r} twice"

    decoder = json.JSONDecoder(object_pairs_hook=distinct, parse_int=float)
    line = 1
    try:
        if text.layout == "newline_delimited":
            for line, content in _numbered_lines(text):
                yield line, decoder.decode(content.rstrip("\r\n"))
            return
        if text.path.stat().st_size > _LARGEST_TO_EXPLAIN:
            return
        whole = "".join(lines_of(text.path, text.file.name))
        marks = " \t\r\n," if text.layout == "array" else " \t\r\n"
        opening = text.layout == "array" and whole.lstrip().startswith("[")
        position, counted, reached = whole.index("[") + 1 if opening else 0, 0, 1
        while position < len(whole):
            if whole[position] in marks or (opening and whole[position] == "]"):
                position += 1
                continue
            reached, counted = reached + whole.count("\n", counted, position), position
            record, position = decoder.raw_decode(whole, position)
            yield reached, record
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos :].lstrip()
        causes = {"```": "remove the code fence", "//": "JSON has no comments", ",": "remove the comma"}
        hint = next(
            (cause for start, cause in causes.items() if rest.startswith(start)), "correct it, or export it again"
        )
        message = f"{text.file.name}:{line + error.lineno - 1}: invalid JSON: {error.msg} at column {error.colno}"
        raise ConnectorError(Code.MALFORMED_FILE, message, hint) from None
    except RecursionError:
        raise ConnectorError(
            Code.PAST_LIMIT, f"{text.file.name}:{line}: JSON is nested too deeply", "flatten it"
        ) from None


def _explained(text: _Text, cause: str) -> ConnectorError:
    for line, record in _documents(text):
        if not isinstance(record, dict):
            fault = record if isinstance(record, str) and record.startswith("has the key") else "is not an object"
            hint = "each record must be an object with distinct keys; check `layout`"
            return ConnectorError(Code.MALFORMED_FILE, f"{text.file.name}:{line}: the record {fault}", hint)
    cause = cause.splitlines()[0].replace(str(text.path), text.file.name)
    return ConnectorError(
        Code.MALFORMED_FILE, f"{text.file.name}: invalid JSON: {cause}", "check `layout`, or export it again"
    )


def _place(text: _Text, row: int) -> str:
    found = _numbered_lines(text) if text.layout == "newline_delimited" else _documents(text)
    line = next(islice(found, row - 1, None), None)
    return f"{text.file.name}:{line[0]}" if line else f"{text.file.name}, record {row}"
