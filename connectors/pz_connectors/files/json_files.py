"""JSON: one object per line, objects one after another, or one array of objects."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from pz_connectors.abi import Context, SqlError
from pz_connectors.files.json_faults import Text, explained, place_of, records_at, unsound
from pz_connectors.files.json_rows import SOUND, JsonReader, objects, sound_only
from pz_connectors.files.json_usual import usual_pattern
from pz_connectors.files.rejects import Tolerance
from pz_connectors.files.tables import (
    DataFile,
    Field,
    Table,
    check_width,
    plain_text,
)
from pz_pure.columns.conform import FRACTION, LONG_NUMBER, has_number, pointer
from pz_pure.columns.infer import Habits, json_type, key_order
from pz_pure.columns.shapes import matches
from pz_pure.columns.types import BIGINT, DOUBLE, JSON, VARCHAR, header_key
from pz_pure.project.model import Read

_SAMPLE = 50


def open_json(
    files: Sequence[DataFile], read: Read, habits: Habits, context: Context, tolerance: Tolerance | None = None
) -> list[Table]:
    by_layout: dict[str, list[Text]] = {}
    for file in files:
        context.checkpoint()
        path = plain_text(file, read.options.text("encoding"), context)
        text = Text(file, path, _layout(file, path, read.options.text("layout"), bool(tolerance)))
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
            raise explained(Text(file, path, "array"), "the array is not closed")
        return "array"
    first, more, _ = head.partition(b"\n")
    one_per_line = (
        declared or (first.rstrip().endswith(b"}") and b"\r" not in first.rstrip()) or not (more or b"\r" in first)
    )
    if lenient and not one_per_line:  # The first line may be the bad one.
        lines = [line.rstrip() for line in head.split(b"\n") if line.strip()]
        one_per_line = 2 * sum(line[:1] + line[-1:] == b"{}" and b"\r" not in line for line in lines) >= len(lines)
    return "newline_delimited" if one_per_line else "unstructured"


def _structure(rest: str, first: str, lenient: bool, context: Context) -> tuple[object, bool, bool]:
    """Of the records of two queries: their structure, and whether any has a long number, or is not sound."""
    fault = "NULL" if lenient else "error('not an object with distinct keys')"
    records = f"SELECT CASE WHEN {SOUND} THEN json ELSE {fault} END AS json FROM (({rest}) UNION ALL ({first}))"
    # DuckDB's aggregate keeps all its input in memory, so it gets one record of each structure.
    kinds = f"SELECT any_value(json) AS json, bool_or({has_number('json', LONG_NUMBER)}) AS long FROM ({records})"
    measures = "json_group_structure(json), bool_or(long), count(json) < count(*)"
    [(described, long, unsound)] = context.sql.rows(f"SELECT {measures} FROM ({kinds} GROUP BY json_structure(json))")
    return json.loads(described or "null"), bool(long), unsound


def _survey(
    texts: list[Text], read: Read, habits: Habits, context: Context, tolerance: Tolerance | None
) -> list[Table]:
    """Looks at every record, since a key may first appear in the last one."""
    paths, layout = [text.path for text in texts], texts[0].layout
    every = f"SELECT json FROM {objects(paths, layout, bool(tolerance))}"
    call = sound_only(paths, layout) if tolerance else objects(paths, layout)
    first = f"SELECT json FROM {call} LIMIT {_SAMPLE}"
    try:
        sample = [json.loads(text) for (text,) in context.sql.rows(f"SELECT json(json) FROM ({first})")]
        if len(sample) == _SAMPLE and (usual := usual_pattern(sample)):
            every += f" WHERE {matches('json', usual)} IS NOT true"
        structure, long_numbers, sifted = _structure(every, first, bool(tolerance), context)
        for text in texts if sifted else ():
            assert tolerance
            tolerance.reject(text.file.name, unsound(text, tolerance.most + 1, context))
    except (SqlError, RecursionError, ValueError) as error:
        if isinstance(error, SqlError) and error.kind != "input":
            raise
        if len(texts) > 1:
            for text in texts:
                _survey([text], read, habits, context, tolerance)
        raise explained(texts[0], str(error)) from None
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
    # DuckDB's structs have no empty name, nor two that differ only in case.
    direct = not (protected or tolerance) and len({key.lower() for key in structure if key}) == len(structure)
    if direct := direct and not any(field.spellings for field in fields):
        fields = [each._replace(exact=each.holds != "string" and "JSON" not in str(each.type)) for each in fields]
    reader = JsonReader(tuple(fields), habits, layout, protected, sifted, direct)
    tables = [Table(text.file, text.path, reader, partial(place_of, text), strings) for text in texts]
    return [t._replace(records=partial(records_at, text, context)) for t, text in zip(tables, texts, strict=True)]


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
