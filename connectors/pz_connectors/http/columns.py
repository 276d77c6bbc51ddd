"""The SQL that turns spooled records into columns, with the exact conversions that JSON files get.

A spooled line is `[page, "fetched at", item, record]`. Tabs, which compact JSON has nowhere else, fence the last two.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pz_connectors.http import options as names
from pz_pure.codes import Code
from pz_pure.columns.conform import FRACTION, from_json, protect_numbers, unprotected
from pz_pure.columns.from_text import Fail, from_plain_text, from_text
from pz_pure.columns.infer import Style
from pz_pure.columns.shapes import matches
from pz_pure.columns.types import JSON, MOMENTS, NUMBERS, VARCHAR, Column
from pz_pure.sqltext import identifier, literal

LINE_END = b"\t]\n"
RECORD, ITEM = "/3", "/2"
NOT_PLAIN = "a value is not plainly spelled"
_OWN = {
    names.PAYLOAD: "split_part(json, chr(9), 4)",
    names.ITEM: "split_part(json, chr(9), 2)",
    names.PAGE: "split_part(json[2:12], ',', 1)::INTEGER",
    names.FETCHED_AT: "split_part(json[:48], '\"', 2)::TIMESTAMP",
}
_RESPELLED = r"^(?:[[{]|-?\d+[.e]-?\d[\de+-]*$)"
_EPOCHS = {"s": (6, "< 32535216000"), "ms": (3, "BETWEEN 100000000000 AND 32535216000000")}


class Source(NamedTuple):
    """A column, and the pointers into a line at which it may be. Each is SQL."""

    column: Column
    pointers: tuple[str, ...]
    own: bool = False
    """Whether it is a column of a raw read that pz fills itself."""


def line_start(page: int, fetched_at: str, item: str) -> bytes:
    return f'[{page},"{fetched_at}",\t{item}\t,\t'.encode()


def lines_sql(path: str, longest: int) -> str:
    """`path` is SQL. Small buffers let every thread have a share of a small file."""
    settings = (
        f"format = 'newline_delimited', hive_partitioning = false, maximum_object_size = {max(longest + 1024, 2**20)}"
    )
    return f"read_json_objects({path}, {settings})"


def keys_sql(lines: str) -> str:
    """Each distinct list of keys, and whether its records are objects."""
    return f"SELECT DISTINCT json_keys(json, '{RECORD}'), suffix(json, '}}' || chr(9) || ']') FROM {lines}"


def _from_epoch(text: str, unit: str) -> str:
    """A number in the unit's range becomes a time's text. Any other stays as it is, and so fails."""
    digits, within = _EPOCHS[unit]
    number = f"{text}::DECIMAL(24,6)"
    exact = matches(text, rf"-?\d{{1,15}}(?:\.\d{{1,{digits}}}0*)?")
    sane = f"({number} = 0 OR {number} {within}) AND {number} > -62135596800"
    moment = f"make_timestamp(({number} * {10**digits})::BIGINT)::VARCHAR || 'Z'"
    return f"CASE WHEN NOT {exact} THEN {text} WHEN {sane} THEN {moment} ELSE {text} END"


def scalar_sql(text: str, column: Column, unit: str | None, fail: Fail) -> str:
    """JSON has one way to write a number, so a comma is never taken for a separator."""
    if unit and column.type.name in MOMENTS - {"DATE"}:
        return f"list_transform([{_from_epoch(text, unit)}], lambda e: {from_text('e', column.type, Style(), fail)})[1]"
    converted = from_text(text, column.type, Style(), fail)
    return (
        f"CASE WHEN contains({text}, ',') THEN {fail(text)} ELSE {converted} END"
        if column.type.name in NUMBERS
        else converted
    )


def misfit(column: Column, place: str) -> Fail:
    """`place` is SQL."""
    before, after = literal(f": column '{column.name}' holds '"), literal(f"', which is not exactly a {column.type}")
    return lambda value: (
        f"error(concat('{Code.INEXACT_VALUE} ', {place}, {before}, left({value}::VARCHAR, 80), {after}))"
    )


def _verbatim(text: str, pointers: Sequence[str]) -> str:
    """DuckDB's parser respells fractions, so text that may hold one is taken again with their digits protected."""
    again = ", ".join(f"json_extract_string({protect_numbers('json', FRACTION)}, {each})" for each in pointers)
    return f"CASE WHEN regexp_matches({text}, '{_RESPELLED}') THEN {unprotected(f'coalesce({again})')} ELSE {text} END"


def select_sql(lines: str, sources: Sequence[Source], name: str, unit: str | None, careful: bool) -> str:
    """Unless it is `careful`, it takes only the commonest spellings, at little cost, and raises NOT_PLAIN at others."""
    wanted: Mapping[str, list[str]] = {"texts": [], "trees": []}
    cells, casts, items = [], [], []
    place = f"{literal(f'{name}, page ')} || ({_OWN[names.PAGE]} + 1)"
    for number, (column, pointers, own) in enumerate(sources):
        cell, kind = f"c{number}", column.type
        nested = bool(kind.children) or kind == JSON
        if own or not pointers:
            items.append(_OWN[column.name] if own else f"NULL::{kind}")
            continue
        part = "trees" if nested else "texts"
        value = f"coalesce({', '.join(f'{part}[{len(wanted[part]) + n + 1}]' for n in range(len(pointers)))})"
        wanted[part].extend(pointers)
        cells.append(f", {value} AS r{number}")
        casts.append(f", {f'r{number}' if nested else unprotected(f'r{number}')} AS {cell}")
        if nested:
            items.append(from_json(cell, kind, Style(), misfit(column, place)))
        elif kind == VARCHAR:
            items.append(_verbatim(cell, pointers))
        elif careful or (unit and kind.name in MOMENTS):
            items.append(scalar_sql(cell, column, unit, misfit(column, place)))
        else:
            items.append(_plain(cell, column))
    functions = {"texts": "json_extract_string", "trees": "json_extract"}
    lists = "".join(
        f", {functions[k]}({protect_numbers('json')}, [{', '.join(own)}]) AS {k}" for k, own in wanted.items() if own
    )
    rows = f"SELECT json{''.join(casts)} FROM (SELECT json{''.join(cells)} FROM (SELECT json{lists} FROM {lines}))"
    plain = "".join(
        f", TRY_CAST(c{n} AS {source.column.type}) AS cast{n}"
        for n, source in enumerate(sources)
        if f"THEN cast{n} " in items[n]
    )
    # Names are given afterwards, so that a user's column called c1 cannot hide a cell.
    header = ", ".join(identifier(source.column.name) for source in sources)
    return f"SELECT * FROM (SELECT {', '.join(items)} FROM (SELECT *{plain} FROM ({rows}))) AS typed({header})"


def _plain(cell: str, column: Column) -> str:
    def fail(_: str) -> str:
        return f"error('{NOT_PLAIN}')"

    cast = cell.replace("c", "cast")
    # APIs end their times in Z, which a cast to TIMESTAMP rightly drops.
    utc = f"WHEN {cell} LIKE '2___-__-__T__:__:__Z' AND {cast} IS NOT NULL THEN {cast} "
    utc += f"WHEN {cell} LIKE '2___-__-__T__:__:__.___Z' AND {cast} IS NOT NULL THEN {cast} "
    plain = from_plain_text(cell, cast, column.type, True, fail)
    return f"CASE {utc}ELSE {plain} END" if column.type.name in ("TIMESTAMP", "TIMESTAMPTZ") else plain


def disorder_sql(cursors: str, descending: bool) -> str:
    """`cursors` has one column, in the order of the crawl. Returns the first two neighbours that are out of order."""
    pairs = f"SELECT lag(c) OVER () AS before, c FROM ({cursors}) t(c) WHERE c IS NOT NULL"
    return f"SELECT before::VARCHAR, c::VARCHAR FROM ({pairs}) WHERE c {'>' if descending else '<'} before LIMIT 1"
