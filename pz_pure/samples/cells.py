"""A sample of a relation: the SQL that fetches it in bounded memory, and how each value is shown."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from pz_pure.columns.types import BOOLEAN, NUMBERS, Column, DataType, header_key
from pz_pure.masking import Masker
from pz_pure.sqltext import subquery

REDACTED = "•••"
WIDTH = 200
DEFAULT_ROWS, MOST_ROWS = 50, 500
_LONGEST_ENCODING = 12
"""Characters for one of a secret's."""
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?")


class Heading(NamedTuple):
    name: str
    type: DataType
    redacted: bool


class Sample(NamedTuple):
    columns: tuple[Heading, ...]
    rows: tuple[tuple[str | None, ...], ...]
    """Each value as DuckDB spells it, so that no digit is lost."""
    truncated: bool


def headings(columns: Sequence[Column], redacted: Collection[str]) -> tuple[Heading, ...]:
    marked = set(map(header_key, redacted))
    return tuple(Heading(name, kind, header_key(name) in marked) for name, kind in columns)


def sample_sql(sql: str, columns: Sequence[Heading], limit: int, secrets: Collection[str]) -> str:
    """One row and one character more than are shown, and enough to recognise a secret that the cut would split."""
    width = WIDTH + 1 + _LONGEST_ENCODING * max(map(len, secrets), default=0)
    items = (
        f"'{REDACTED}'" if column.redacted else f"left(#{number}::VARCHAR, {width})"
        for number, column in enumerate(columns, 1)
    )
    return f"SELECT {', '.join(items)} FROM {subquery(sql)} LIMIT {limit + 1}"


def sample_of(
    columns: Sequence[Heading],
    rows: Sequence[Sequence[str | None]],
    limit: int,
    secrets: Collection[str],
    variables: Mapping[str, str] | None = None,
) -> Sample:
    """A column without an alias is named after its SQL, which may hold the value of a variable."""
    mask, named = Masker(secrets, {}), Masker(secrets, variables or {})

    def shown(text: str, column: Heading) -> str:
        if column.type.name == "DECIMAL":
            text = re.sub(r"^(-?)\.", r"\g<1>0.", text)
        if len(text) <= WIDTH or not secrets:
            return cut(mask(text))
        # The two part ways where a secret crosses the cut.
        agreed = takewhile(lambda pair: pair[0] == pair[1], zip(mask(text), mask(text[:WIDTH]), strict=False))
        return "".join(character for character, _ in agreed)[:WIDTH] + "…"

    cells = (tuple(text and shown(text, c) for text, c in zip(row, columns, strict=True)) for row in rows[:limit])
    return Sample(tuple(c._replace(name=named(c.name)) for c in columns), tuple(cells), len(rows) > limit)


def cut(text: str) -> str:
    return text[:WIDTH] + "…" * (len(text) > WIDTH)


def escaped(text: str) -> str:
    """On one line, and with nothing that a terminal would obey or hide."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def grid(sample: Sample) -> list[list[str]]:
    header = [escaped(column.name) + " (redacted)" * column.redacted for column in sample.columns]
    return [header, *(["NULL" if text is None else escaped(text) for text in row] for row in sample.rows)]


def document(before: Mapping[str, object], sample: Sample, after: Mapping[str, object]) -> str:
    """A JSON object with the rows between the other fields. A number keeps every digit, which `json` would not."""

    def cell(text: str | None, column: Heading) -> str:
        number = column.type.name in NUMBERS and _NUMBER.fullmatch(text or "")
        bare = number or (column.type == BOOLEAN and text in ("true", "false"))
        return text if text and bare else json.dumps(text)

    rows = ",".join(f"[{','.join(map(cell, row, sample.columns))}]" for row in sample.rows)
    head, tail = (json.dumps(fields, separators=(",", ":")) for fields in (before, after))
    return f'{head[:-1]},"rows":[{rows}],{tail[1:]}'
