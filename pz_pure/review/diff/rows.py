"""The SQL that compares what two versions would give a sink."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.columns.types import FLOATS, NUMBERS, Column
from pz_pure.review.diff.changes import ColumnChange
from pz_pure.run.checks import cell
from pz_pure.sqltext import fold, identifier

Fate: TypeAlias = Literal["added", "removed", "changed"]
FATES: tuple[Fate, ...] = ("added", "removed", "changed")
SAMPLES = 5
_SAMPLE_COLUMNS = 12


class Sample(NamedTuple):
    """Each side's cells as `name=value`. A changed row shows only its key and the cells that differ."""

    fate: Fate
    key: tuple[str, ...]
    before: tuple[str, ...]
    after: tuple[str, ...]


class SinkRows(NamedTuple):
    sink: str
    before: int
    after: int
    keys: tuple[str, ...]
    """With none, a row that differs counts as one removed and one added."""
    added: int
    removed: int
    changed: int
    columns: tuple[ColumnChange, ...]
    samples: tuple[Sample, ...]


class Table(NamedTuple):
    sql: str
    columns: tuple[Column, ...]


class Comparison(NamedTuple):
    """`sql` returns `fate`, then the texts of the `names` before, as b0, b1..., and after, as a0, a1..."""

    sql: str
    names: tuple[str, ...]
    keys: tuple[str, ...]


def _without_exponent(text: str) -> str:
    sign, digits = f"regexp_extract({text}, '^-?')", f"regexp_replace({text}, '[-.]|e.*', '', 'g')"
    power = f"split_part({text}, 'e', 2)::INTEGER"
    small, large = f"'0.' || repeat('0', -{power} - 1) || {digits}", f"rpad({digits}, {power} + 1, '0')"
    cases = f"WHEN {text} LIKE '%e-%' THEN {sign} || {small} WHEN {text} LIKE '%e+%' THEN {sign} || {large}"
    return f"CASE {cases} ELSE {text} END"


def _text(column: Column, other: Column) -> str:
    """As text, values compare exactly, whatever their collation. A number that only changes its type is the same."""
    text = f"{identifier(column.name)}::VARCHAR"
    if column.type != other.type and {column.type.name, other.type.name} <= NUMBERS:
        text = _without_exponent(text) if column.type.name in FLOATS else text
        return rf"regexp_replace({text}, '\.0+$|(\.\d*[1-9])0+$', '\1')"
    return f'{text} COLLATE "binary"'


def comparison(before: Table | None, after: Table | None, candidates: Sequence[Sequence[str]]) -> Comparison:
    """Over the columns that both sides have. The key is the first candidate that is among them."""
    either = before or after
    assert either
    nothing = Table(f"FROM ({either.sql}) LIMIT 0", either.columns)
    old, new = before or nothing, after or nothing
    by_name = {fold(column.name): column for column in old.columns}
    pairs = [(by_name[fold(column.name)], column) for column in new.columns if fold(column.name) in by_name]
    places = {fold(column.name): at for at, (_, column) in enumerate(pairs)}
    keys = next((each for each in candidates if each and all(fold(key) in places for key in each)), ())
    keyed = [f"c{places[fold(key)]}" for key in keys]

    def texts(table: Table, side: int) -> str:
        items = [f"{_text(pair[side], pair[1 - side])} AS c{at}" for at, pair in enumerate(pairs)]
        return f"SELECT {', '.join(items or [f'{side} AS c0'])} FROM ({table.sql})"

    def surplus(more: str, less: str) -> str:
        cells = ", ".join(f"c{at}" for at in range(len(pairs)))
        turn = f"row_number() OVER (PARTITION BY {', '.join(keyed)} ORDER BY {cells})" if keys else "0"
        return f"SELECT *, {turn} AS turn FROM (FROM {more} EXCEPT ALL FROM {less})"

    cells = "".join(f", {side}.c{at} AS {side}{at}" for side in "ba" for at in range(len(pairs)))
    rest = f"FROM ({surplus('olds', 'news')}) AS b FULL JOIN ({surplus('news', 'olds')}) AS a"
    match = " AND ".join(f"a.{key} IS NOT DISTINCT FROM b.{key}" for key in (*keyed, "turn")) if keys else "false"
    fate = "CASE WHEN b.turn IS NULL THEN 'added' WHEN a.turn IS NULL THEN 'removed' ELSE 'changed' END AS fate"
    sql = f"WITH olds AS ({texts(old, 0)}), news AS ({texts(new, 1)}) SELECT {fate}{cells} {rest} ON {match}"
    return Comparison(sql, tuple(column.name for _, column in pairs), tuple(keys))


def samples_sql(compared: Comparison, table: str, fate: Fate) -> str:
    """The first rows by their texts, shorter ones first, so that whole numbers come in order."""
    side, folded = "b" if fate == "removed" else "a", [*map(fold, compared.names)]
    first = [folded.index(fold(key)) for key in compared.keys] or [0] * bool(folded)
    order = [*(f"length({side}{at}), {side}{at}" for at in first), "COLUMNS(*)"]
    return f"FROM {table} WHERE fate = '{fate}' ORDER BY {', '.join(order)} LIMIT {SAMPLES}"


def sample(compared: Comparison, fate: Fate, row: Sequence[str | None], redacted: Sequence[str]) -> Sample:
    names, keys = compared.names, set(map(fold, compared.keys))
    before, after = row[: len(names)], row[len(names) :]
    keyed = [at for at, name in enumerate(names) if fold(name) in keys]
    rest = [at for at in range(len(names)) if at not in keyed and (fate != "changed" or before[at] != after[at])]

    def cells(values: Sequence[str | None], places: Sequence[int]) -> tuple[str, ...]:
        more = [f"and {len(places) - _SAMPLE_COLUMNS} more"] * (len(places) > _SAMPLE_COLUMNS)
        return (*(cell(names[at], values[at], redacted) for at in places[:_SAMPLE_COLUMNS]), *more)

    return Sample(
        fate,
        cells(before if fate == "removed" else after, keyed),
        () if fate == "added" else cells(before, rest),
        () if fate == "removed" else cells(after, rest),
    )
