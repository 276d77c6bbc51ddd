"""Where a JSON record is in its file, and what is wrong with it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pz_connectors.abi import ConnectorError, Context, SqlError
from pz_connectors.files.json_rows import SOUND, objects, sound_only
from pz_connectors.files.json_sieve import lines_at
from pz_connectors.files.records import lines_of
from pz_connectors.files.rejects import BadRow
from pz_connectors.files.tables import (
    DataFile,
    numbers_sql,
)
from pz_pure.codes import Code

_LARGEST_TO_EXPLAIN = 64 * 2**20


class Text(NamedTuple):
    file: DataFile
    path: Path
    layout: str


def unsound(text: Text, most: int, context: Context) -> list[BadRow]:
    """A file with no sound record at all is not JSON, and fails."""
    paths, name = [text.path], text.file.name
    fault = "if(json IS NULL, 'is not valid JSON', if(starts_with(json, '{'), 'has a key twice', 'is not an object'))"
    numbered = f"{objects(paths, text.layout, True)} WITH ORDINALITY"
    try:
        found = sorted(context.sql.rows(f"SELECT ordinality, {fault} FROM {numbered} WHERE NOT {SOUND} LIMIT {most}"))
        hopeless = found and not context.sql.rows(f"SELECT 1 FROM {sound_only(paths, text.layout)} LIMIT 1")
    except SqlError as error:
        if error.kind != "input":
            raise
        raise explained(text, str(error)) from None
    if hopeless:
        raise explained(text, "no record is an object")
    located = records_at(text, context, [row for row, _ in found]) if found else ()
    return [BadRow(name, line, f"the record {why}", raw) for (_, why), (line, raw) in zip(found, located, strict=True)]


def records_at(text: Text, context: Context, rows: Sequence[int]) -> Iterable[tuple[int | None, str]]:
    if text.layout == "newline_delimited":
        return lines_at(text.path, text.file.name, rows, context)
    numbered, wanted, lines = f"{objects([text.path], text.layout)} WITH ORDINALITY", set(rows), {}
    with suppress(ConnectorError):  # Python's parser is the stricter one.
        for row, (line, _) in enumerate(islice(_documents(text), rows[-1]), 1):
            if row in wanted:
                lines[row] = line
    found = context.sql.rows(f"SELECT ordinality, json FROM {numbered} WHERE ordinality IN {numbers_sql(rows)}")
    return [(lines.get(row), record) for row, record in sorted(found)]


def _numbered_lines(text: Text) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines_of(text.path, text.file.name), 1) if line.strip())


def _documents(text: Text) -> Iterator[tuple[int, Any]]:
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


def explained(text: Text, cause: str) -> ConnectorError:
    for line, record in _documents(text):
        if not isinstance(record, dict):
            fault = record if isinstance(record, str) and record.startswith("has the key") else "is not an object"
            hint = "each record must be an object with distinct keys; check `layout`"
            return ConnectorError(Code.MALFORMED_FILE, f"{text.file.name}:{line}: the record {fault}", hint)
    cause = cause.splitlines()[0].replace(str(text.path), text.file.name)
    return ConnectorError(
        Code.MALFORMED_FILE, f"{text.file.name}: invalid JSON: {cause}", "check `layout`, or export it again"
    )


def place_of(text: Text, row: int) -> str:
    found = _numbered_lines(text) if text.layout == "newline_delimited" else _documents(text)
    line = next(islice(found, row - 1, None), None)
    return f"{text.file.name}:{line[0]}" if line else f"{text.file.name}, record {row}"
