"""Rows written in YAML become typed SQL. Each value starts as the text that was written, so none is rounded."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from pz_pure.cases.reading import Fixture, mistake
from pz_pure.codes import Code
from pz_pure.columns.conform import conform
from pz_pure.columns.infer import Habits, candidates
from pz_pure.columns.shapes import Shape, shape_of
from pz_pure.columns.types import JSON, NUMBERS, VARCHAR, Column, DataType, header_key
from pz_pure.document import Doc, Entries, Items, Scalar, is_null
from pz_pure.problems import Place, Problem, Refusal, suggest
from pz_pure.sqltext import identifier, literal

_MISFIT = re.compile(r"misfit in column (\d+) on line (\d+): (.*)", re.DOTALL)
_PLAIN = Shape.WHOLE | Shape.POINT | Shape.DOT_THREE | Shape.BOOLEAN | Shape.DAY | Shape.MOMENT | Shape.ZONED


def names_in(rows: Iterable[Entries]) -> dict[str, Place]:
    """Each column as it is first spelled, and where."""
    first: dict[str, tuple[str, Place]] = {}
    for entry in (entry for row in rows for entry in row.entries):
        first.setdefault(header_key(entry.key), (entry.key, entry.at))
    return dict(first.values())


def known_as(names: Mapping[str, Place], columns: Sequence[Column], owner: str) -> list[Column]:
    """The columns with these names. Raises Refusal."""
    by_key = {header_key(column.name): column for column in columns}
    for name, at in names.items():
        if header_key(name) not in by_key:
            raise mistake(f"{owner} has no column {name!r}", at, suggest(name, (c.name for c in columns)))
    return [by_key[header_key(name)] for name in names]


def check_declared(fixture: Fixture, known: Sequence[Column], owner: str) -> None:
    """Types that are known cannot be overruled, or a test would pass on data that no run sees."""
    real = known_as({column.name: fixture.at for column in fixture.columns}, known, owner)
    for declared, column in zip(fixture.columns, real, strict=True):
        if declared.type != column.type:
            message = f"column '{column.name}' of {owner} is {column.type}, not {declared.type}"
            raise mistake(message, fixture.at, "remove `columns`; the types are known")


def cells_of(rows: Sequence[Entries], name: str) -> list[Doc]:
    """A row that leaves the column out has NULL."""
    key = header_key(name)
    return [next((e.value for e in row.entries if header_key(e.key) == key), Scalar(row.at, "", None)) for row in rows]


def possible_types(name: str, cells: Sequence[Doc]) -> tuple[DataType, ...]:
    """For a column that nothing declares: those that a file with these values would try. Quotes keep a number text."""
    if nested := next((cell for cell in cells if not isinstance(cell, Scalar)), None):
        raise mistake(f"the type of column {name!r} is not known", nested.at, "declare it under `columns`")
    values = [cell for cell in cells if isinstance(cell, Scalar) and not is_null(cell)]
    shapes = shape_of(value.text for value in values)
    if shapes & ~_PLAIN or any(not value.text.strip() for value in values):
        return (VARCHAR,)
    scale = max((len(value.text.partition(".")[2]) for value in values), default=0)
    return candidates(shapes, scale, Habits(), numbers=not any(value.quoted for value in values))


def rows_sql(rows: Sequence[Entries], columns: Sequence[Column]) -> str:
    """It fails on a value that its column cannot hold exactly, and `misfit` then says which. Raises Refusal."""
    items, lists = [], []
    for number, column in enumerate(columns):
        cells = cells_of(rows, column.name)
        texts = json.dumps([[_text(cell, column), str(cell.at.line)] for cell in cells], ensure_ascii=False)
        lists.append(f"unnest({literal(texts)}::JSON::VARCHAR[][]) AS v{number}")

        def fail(value: str, number: int = number) -> str:
            return f"error('misfit in column {number} on line ' || v{number}[2] || ': ' || left({value}::VARCHAR, 80))"

        items.append(conform(f"v{number}[1]", VARCHAR, column.type, fail))
    names = ", ".join(identifier(column.name) for column in columns)
    return f"SELECT * FROM (SELECT {', '.join(items)} FROM (SELECT {', '.join(lists)})) AS written({names})"


def misfit(error: str, columns: Sequence[Column], file: str) -> Problem | None:
    if (found := _MISFIT.search(error)) is None:
        return None
    return _inexact(columns[int(found[1])], repr(found[3]), Place(file, int(found[2]))).problem


def _inexact(column: Column, value: str, at: Place) -> Refusal:
    message = f"column '{column.name}' holds {value}, which is not exactly a {column.type}"
    return Refusal(Code.INEXACT_VALUE, message, at, "correct the value; a test rounds nothing")


def _text(cell: Doc, column: Column) -> str | None:
    if not isinstance(cell, Scalar):
        return _json(cell, column, column.type)
    if is_null(cell):
        return None
    # A file's reader would take a blank for NULL, and 1,234 for a thousand.
    if (column.type != VARCHAR and not cell.text.strip()) or (column.type.name in NUMBERS and "," in cell.text):
        raise _inexact(column, repr(cell.text), cell.at)
    return cell.text


def _json(doc: Doc, column: Column, kind: DataType) -> str:
    """Outside a JSON column every scalar is a string, which keeps the 0 of 1.10 until its type is applied."""
    match doc:
        case Scalar(_, text, value):
            if value is None or (kind == JSON and isinstance(value, bool)):
                return json.dumps(value)
            return text if kind == JSON and not isinstance(value, str) else json.dumps(text, ensure_ascii=False)
        case Items(_, items) if kind.name in ("JSON", "LIST", "ARRAY"):
            inner = kind.children[0].type if kind.children else JSON
            return "[" + ",".join(_json(item, column, inner) for item in items) + "]"
        case Entries(_, entries) if kind.name in ("JSON", "MAP", "STRUCT"):
            fields = [Column(entry.key, kind.children[1].type if kind.name == "MAP" else JSON) for entry in entries]
            if kind.name == "STRUCT":
                fields = known_as({e.key: e.at for e in entries}, kind.children, f"the struct in '{column.name}'")
            members = (
                f"{json.dumps(field.name, ensure_ascii=False)}:{_json(entry.value, column, field.type)}"
                for entry, field in zip(entries, fields, strict=True)
            )
            return "{" + ",".join(members) + "}"
    raise _inexact(column, "a list" if isinstance(doc, Items) else "a map", doc.at)


def padded(sql: str, present: Sequence[Column], columns: Sequence[Column]) -> str:
    """All the columns in their order, with NULL in those that the query lacks."""
    there = {header_key(column.name): identifier(column.name) for column in present}
    items = (f"{there.get(header_key(c.name), f'NULL::{c.type}')} AS {identifier(c.name)}" for c in columns)
    return f"SELECT {', '.join(items)} FROM ({sql})"
