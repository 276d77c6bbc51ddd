"""Spark SQL that reads files exactly, or says that it cannot.

Spark's own CSV and JSON readers forgive too much, so executors read lines of text. They take a line only if it is
strictly well formed, and a value only in a plain spelling. That is part of what the first scan of the file layer
takes, and gives the same values. Any other line is `odd`, and one odd line sends the read back to that layer.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pz_pure.columns.shapes import ISO_DAY
from pz_pure.columns.types import VARCHAR, Column, DataType
from pz_pure.run.results import FileIdentity
from pz_pure.spark.carrying import is_native, spark_items, text_literal
from pz_pure.spark.types import quoted, spark_type

_WIDENING = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
_WHOLE = r"0|-?[1-9]\d*"
_DAY = f"(?!0000){ISO_DAY}"
_MOMENT = rf"{_DAY}[ T]\d\d:\d\d:[0-5]\d(?:\.\d{{1,6}})?"
_PLAIN = dict.fromkeys(_WIDENING, _WHOLE) | {
    "BOOLEAN": "(?i:true|false)",
    "DOUBLE": rf"{_WHOLE}|-?(?:0|[1-9]\d*)\.\d+",
    "DATE": _DAY,
    "TIMESTAMP": f"{_MOMENT}|{_DAY}",
    "TIMESTAMPTZ": rf"{_MOMENT}(?:Z|[-+]\d\d(?::\d\d)?)",
}
_HEX = "[0-9a-fA-F]"
_ESCAPE = rf'\\(?:["\\/bfnrt]|u(?!(?i:d[89a-f])){_HEX}{{4}}|u(?i:d[89ab]){_HEX}{{2}}\\u(?i:d[c-f]){_HEX}{{2}})'
_SCALAR = rf'"(?:[^"\\\x00-\x1f]++|{_ESCAPE})*+"|-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][-+]?\d++)?|true|false|null'
_PAIR = rf'[ \t]*+"([^"\\]*+)"[ \t]*+:[ \t]*+({_SCALAR})[ \t]*+'


class Cell(NamedTuple):
    """Where a group's files have a column. `field` is None if they lack it."""

    column: Column
    field: int | None
    holds: str = "text"
    """As the file layer's `Field`, or `any` for a JSON value of either kind, or `nothing` if it must be empty."""


class Layout(NamedTuple):
    format: str
    fields: tuple[Column, ...]
    cells: tuple[Cell, ...]
    file_column: str | None = None
    delimiter: str = ""
    header: str = ""


class FileGroup(NamedTuple):
    layout: Layout
    files: tuple[FileIdentity, ...]
    keys: tuple[str, ...]
    """What `file_column` says of each file."""


def columns_of(layout: Layout) -> tuple[Column, ...]:
    return *(cell.column for cell in layout.cells), *(
        [Column(layout.file_column, VARCHAR)] if layout.file_column else []
    )


def _pattern(type: DataType) -> str | None:
    if type.name == "DECIMAL" and type.params[1] != "0":
        return rf"-?(?:0|[1-9]\d*)(?:\.\d{{1,{type.params[1]}}})?"
    return _WHOLE if type.name == "DECIMAL" else _PLAIN.get(type.name)


def obstacle(layout: Layout) -> str | None:
    """What keeps executors from reading such files, whatever their values."""
    for column, field, _ in layout.cells:
        if layout.format != "parquet":
            fits = column.type == VARCHAR or _pattern(column.type) is not None
        else:
            stored = column.type if field is None else layout.fields[field].type
            widens = [name for name in _WIDENING if name in (stored.name, column.type.name)]
            fits = is_native(stored) and (stored == column.type or widens == [stored.name, column.type.name])
        if not fits:
            return f"executors cannot read column '{column.name}' as {column.type}"
    return None


def _named(group: FileGroup, values: Sequence[str], file: str) -> list[str]:
    """A file is read through a link that is named for its number."""
    key = f"array({', '.join(map(text_literal, group.keys))})[CAST({file} AS INT)]"
    return [f"{value} AS {quoted(c.name)}" for value, c in zip((*values, key), columns_of(group.layout), strict=False)]


def stored_columns(layout: Layout) -> list[Column]:
    return [layout.fields[cell.field] for cell in layout.cells if cell.field is not None]


def parquet_steps(group: FileGroup) -> list[list[str]]:
    """Each is a SELECT list over the one before."""
    values = [
        f"CAST({'NULL' if field is None else quoted(group.layout.fields[field].name)} AS {spark_type(column.type)})"
        for column, field, _ in group.layout.cells
    ]
    return [_named(group, values, "_metadata.file_name"), spark_items(columns_of(group.layout))]


def _whole(text: str, pattern: str) -> str:
    anchored = rf"\A(?:{pattern})\z"
    return f"{text} RLIKE {text_literal(anchored)}"


def _delimited(layout: Layout) -> tuple[list[str], str, list[str]]:
    """The parts of a line, whether it is sound, and the text of each cell."""
    mark, width = rf"\x{{{ord(layout.delimiter):x}}}", len(layout.fields)
    field = rf'"(?:[^"]++|"")*+"|[^"{mark}]*+'
    has_quote, filled = "contains(line, '\"')", text_literal(rf'(?U)[^\s\x00-\x1f"{mark}]')
    ended, each = f"line || {text_literal(layout.delimiter)}", text_literal(f"({field}){mark}")
    parts = f"if({has_quote}, regexp_extract_all({ended}, {each}, 1), split(line, {text_literal(mark)}, -1)) AS parts"
    sound = f"size(parts) = {width} AND line RLIKE {filled}"
    sound += f" AND (NOT {has_quote} OR {_whole('line', f'(?:{field})(?:{mark}(?:{field}))*+')})"
    raws = (f"get(parts, {cell.field})" for cell in layout.cells)
    texts = [
        f"""if(startswith({raw}, '"'), replace(substr({raw}, 2, length({raw}) - 2), '""', '"'), nullif({raw}, ''))"""
        for raw in raws
    ]
    return [parts], sound, texts


def _json(layout: Layout) -> tuple[list[str], str, list[str]]:
    names = ("keys", "parts")
    parts = [f"regexp_extract_all(line, {text_literal(_PAIR)}, {n}) AS {name}" for n, name in enumerate(names, 1)]
    known = f"array({', '.join(text_literal(field.name) for field in layout.fields)})"
    tests = [
        _whole("line", rf"[ \t]*\{{{_PAIR}(?:,{_PAIR})*+\}}[ \t]*"),
        f"size(array_intersect(keys, {known})) = size(keys)",
    ]
    texts = []
    for _, field, holds in layout.cells:
        key = text_literal("" if field is None else layout.fields[field].name)
        raw = f"nullif(get(parts, CAST(array_position(keys, {key}) AS INT) - 1), 'null')"
        decoded = f"get(from_json('[' || {raw} || ']', 'array<string>'), 0)"
        string = f"if(contains({raw}, '\\\\'), {decoded}, substr({raw}, 2, length({raw}) - 2))"
        texts.append(f"""if(startswith({raw}, '"'), {string}, {raw})""")
        tests.append(f"""coalesce({raw} <> '""', true)""" if holds == "nothing" else "true")
        if holds not in ("any", "nothing"):
            tests.append(f"""coalesce(startswith({raw}, '"') = {holds == "string"}, true)""")
    return parts, " AND ".join(tests), texts


def _converted(cell: Cell, text: str, blank_is_null: bool) -> tuple[str, str]:
    """The value, and whether it is exact."""
    kind, absent = cell.column.type, f"coalesce({text}, '') = ''" if blank_is_null else f"{text} IS NULL"
    if cell.field is None:
        return f"CAST(NULL AS {spark_type(kind)})", "true"
    if cell.holds == "nothing" or (pattern := _pattern(kind)) is None:
        return text, absent if cell.holds == "nothing" else "true"
    value = f"try_cast({text} AS {spark_type(kind)})"
    exact = f"{_whole(text, pattern)} AND {value} IS NOT NULL"
    exact += f" AND (length({text}) <= 15 OR string({value}) = {text})" * (kind.name == "DOUBLE")
    return value, f"({absent} OR {exact})"


class TextSteps(NamedTuple):
    steps: list[list[str]]
    """Each is a SELECT list over the one before. The last has the flags `heading`, `skipped` and `odd`."""
    items: list[str]
    """Of the lines that are not skipped."""


def text_steps(group: FileGroup) -> TextSteps:
    layout, delimited = group.layout, group.layout.format != "json"
    parts, sound, texts = (_delimited if delimited else _json)(layout)
    heading = f"line = {text_literal(layout.header)}" if delimited else "false"
    blank = "false" if delimited and len(layout.fields) == 1 else "line = ''"
    values, exact = zip(*(_converted(cell, f"t{n}", delimited) for n, cell in enumerate(layout.cells)), strict=True)
    flags = [f"{heading} AS heading", f"{heading} OR {blank} AS skipped"]
    cells = [f"{'NULL' if layout.cells[n].field is None else text} AS t{n}" for n, text in enumerate(texts)]
    odd = f"NOT skipped AND array_contains(array(sound, {', '.join(f'coalesce({e}, false)' for e in exact)}), false)"
    steps = [
        ["value AS line", "_metadata.file_name AS file"],
        ["line", "file", *parts],
        ["file", *flags, f"coalesce(is_valid_utf8(line) AND {sound}, false) AS sound", *cells],
        ["file", "heading", "skipped", f"{odd} AS odd", *(f"{value} AS v{n}" for n, value in enumerate(values))],
    ]
    return TextSteps(steps, _named(group, [f"v{n}" for n in range(len(values))], "file"))
