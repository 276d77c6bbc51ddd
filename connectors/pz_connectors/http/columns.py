"""The SQL that turns spooled records into columns, with the exact conversions that JSON files get.

A spooled line is `[page, "fetched at", item, record]`. Tabs, which a record never holds, fence the last two.
"""

import glob
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from pz_connectors.http import options as names
from pz_pure.codes import Code
from pz_pure.columns.conform import FRACTION, LONG_NUMBER, from_json, has_number, protect_numbers, unprotected
from pz_pure.columns.from_text import Fail, from_plain_text, from_text
from pz_pure.columns.infer import Style
from pz_pure.columns.shapes import ISO_DAY, matches
from pz_pure.columns.types import JSON, MOMENTS, NUMBERS, TIMESTAMP, TIMESTAMPTZ, VARCHAR, Column
from pz_pure.sqltext import identifier, literal
from pz_pure.state.marks import Mark

LINE_END = b"\t]\n"
RECORD, ITEM = "/3", "/2"
NOT_PLAIN = "a value is not plainly spelled"
_OWN = {
    names.PAYLOAD: "split_part(json, chr(9), 4)",
    names.ITEM: "split_part(json, chr(9), 2)",
    names.PAGE: "split_part(json[2:12], ',', 1)::INTEGER",
    names.FETCHED_AT: "split_part(json[:48], '\"', 2)::TIMESTAMP",
}
PAGE_NUMBER, RECORD_TEXT, ITEM_TEXT = f"({_OWN[names.PAGE]} + 1)", _OWN[names.PAYLOAD], _OWN[names.ITEM]
KEYS, IS_OBJECT = f"json_keys(json, '{RECORD}')", "suffix(json, '}' || chr(9) || ']')"
_RESPELLED = r"^(?:[[{]|-?\d+[.e]-?\d[\de+-]*$)"
_ZONED = rf"{ISO_DAY}[ T]\d\d:\d\d:\d\d(?:\.\d{{1,6}}0*)?(?:Z|[-+]\d\d:\d\d)"
_EPOCHS = {"s": (6, "< 32535216000"), "ms": (3, "BETWEEN 100000000000 AND 32535216000000")}


class Source(NamedTuple):
    """A column, and the pointers into a line at which it may be. Each is SQL."""

    column: Column
    pointers: tuple[str, ...]
    own: bool = False
    """Whether it is a column of a raw read that pz fills itself."""

    @property
    def nested(self) -> bool:
        return bool(self.column.type.children) or self.column.type == JSON


def line_start(page: int, fetched_at: str, item: str) -> bytes:
    return f'[{page},"{fetched_at}",\t{item}\t,\t'.encode()


def lines_sql(files: Iterable[Path], longest: int) -> str:
    """The largest object sets the size of DuckDB's buffers, so it is no larger than it must be."""
    paths = ", ".join(literal(glob.escape(str(file))) for file in files)
    settings = "format = 'newline_delimited', compression = 'none', hive_partitioning = false"
    return f"read_json_objects([{paths}], {settings}, maximum_object_size = {max(longest + 1024, 2**20)})"


def survey_sql(lines: str) -> str:
    """Each distinct list of keys, whether its records are objects, and whether one has a long number."""
    return f"SELECT {KEYS}, {IS_OBJECT}, bool_or({has_number('json', LONG_NUMBER)}) FROM {lines} GROUP BY 1, 2"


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


class Spooled(NamedTuple):
    lines: str
    name: str
    epoch_unit: str | None
    long_numbers: bool
    tolerant: bool = False
    """Whether every value that does not fit raises NOT_PLAIN, so that another scan can set its record aside."""

    def cells(self, sources: Sequence[Source]) -> str:
        """A query for each line, and for the value of each source N as cN. All scalars take one parse."""
        record, lists, cells = protect_numbers("json") if self.long_numbers else "json", "", ""
        for name, function, nested in (("texts", "json_extract_string", False), ("trees", "json_extract", True)):
            wanted = {n: each.pointers for n, each in enumerate(sources) if each.pointers and each.nested == nested}
            if wanted:
                lists += f", {function}({record}, [{', '.join(chain(*wanted.values()))}]) AS {name}"
            positions = count(1)
            for number, pointers in wanted.items():
                cell = f"coalesce({', '.join(f'{name}[{next(positions)}]' for _ in pointers)})"
                cells += f", {unprotected(cell) if self.long_numbers and not nested else cell} AS c{number}"
        return f"SELECT json{cells} FROM (SELECT json{lists} FROM {self.lines})"

    def item(self, source: Source, cell: str, careful: bool, fail: Fail) -> str:
        column, kind = source.column, source.column.type
        if not source.pointers:
            return _OWN[column.name] if source.own else f"NULL::{kind}"
        if source.nested:
            return from_json(cell, kind, Style(), fail)
        if kind == VARCHAR:
            return _verbatim(cell, source.pointers)
        if careful or (self.epoch_unit and kind.name in MOMENTS):
            return scalar_sql(cell, column, self.epoch_unit, fail)
        return _plain(cell, column)

    def select(self, sources: Sequence[Source], careful: bool) -> str:
        """Unless `careful`, it takes only the commonest spellings, at little cost, and raises NOT_PLAIN at others."""
        place = f"{literal(f'{self.name}, page ')} || {PAGE_NUMBER}"
        items = [
            self.item(source, f"c{number}", careful, _not_plain if self.tolerant else misfit(source.column, place))
            for number, source in enumerate(sources)
        ]
        plain = ((n, source.column.type) for n, source in enumerate(sources) if f"THEN cast{n} " in items[n])
        casts = "".join(f", TRY_CAST(c{number} AS {kind}) AS cast{number}" for number, kind in plain)
        header = ", ".join(identifier(source.column.name) for source in sources)
        return f"FROM (SELECT {', '.join(items)} FROM (SELECT *{casts} FROM ({self.cells(sources)}))) t({header})"


def _not_plain(_: str) -> str:
    return f"error('{NOT_PLAIN}')"


def _plain(cell: str, column: Column) -> str:
    cast, fail = cell.replace("c", "cast"), _not_plain
    plain = from_plain_text(cell, cast, column.type, True, fail)
    if column.type not in (TIMESTAMP, TIMESTAMPTZ):
        return plain
    # A cast to TIMESTAMP drops the offset, which is right only for Z.
    arms = "".join(
        f"WHEN {cell} LIKE '2___-__-__T__:__:__{end}' AND {cast} IS NOT NULL THEN {cast} " for end in ("Z", ".___Z")
    )
    if column.type == TIMESTAMP:
        utc = f"make_timestamp(epoch_us(TRY_CAST({cell} AS TIMESTAMPTZ)))"
        arms += f"WHEN {matches(cell, _ZONED)} THEN coalesce({utc}, {fail(cell)}) "
    return f"CASE {arms}ELSE {plain} END"


def any_between_sql(cursors: str, after: Mark, until: Mark) -> str:
    return f"SELECT 1 FROM ({cursors}) t(c) WHERE c > {after.sql} AND c <= {until.sql} LIMIT 1"


def disorder_sql(cursors: str, descending: bool) -> str:
    """`cursors` has one column, in the order of the crawl. Returns the first two neighbours that are out of order."""
    pairs = f"SELECT lag(c) OVER () AS before, c FROM ({cursors}) t(c) WHERE c IS NOT NULL"
    return f"SELECT before::VARCHAR, c::VARCHAR FROM ({pairs}) WHERE c {'>' if descending else '<'} before LIMIT 1"
