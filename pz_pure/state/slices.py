"""An incremental read: which rows it takes, which of them were delivered before, and where the watermark goes.

    bounds_sql -> (the engine evaluates it) -> open_slice -> (the rows land, and are measured) -> conclude

The rules:

- Rows that the watermark cannot order are read on every run: those that tie with it, and the unordered ones, whose
  cursor is NULL or more than a day in the future. Each of the two sets is dropped if it is just what was seen before.
- Nothing is dropped from a margin that the user asked for with `>=` or a lookback.
- The watermark moves to the greatest ordered cursor, and never backwards.
- It stays at or below a limit that the source sets, above which an open transaction may still commit rows.
- An empty window is passed only if the source has rows beyond it. If the source cannot be asked, it is passed only if
  it ends before the run's start or, for a number, before a declared stop.
- A read that was cut short passes no window, and has not caught up.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pz_pure.project.model import NOW, WATERMARK, Incremental
from pz_pure.sqltext import identifier
from pz_pure.state.entries import Columns, RowSet, Watermark
from pz_pure.state.marks import Mark, is_time, range_ends


class Edge(NamedTuple):
    mark: Mark
    inclusive: bool


class Bounds(NamedTuple):
    """The rows that a read must return. It may return more."""

    cursor: str
    lower: Edge | None = None
    upper: Edge | None = None
    nulls: bool = False
    horizon: Mark | None = None
    """Times after this are wanted too, wherever the edges are."""

    def sql(self, times: bool) -> str:
        """A test in DuckDB's dialect. `times` says whether the cursor is a date or timestamp."""
        column = identifier(self.cursor)
        edges = ((">", self.lower), ("<", self.upper))
        within = [f"{column} {operator}{'=' * edge.inclusive} {edge.mark.sql}" for operator, edge in edges if edge]
        others = [f"{column} IS NULL"] * self.nulls
        others += [f"{column} > {self.horizon.sql}"] if self.horizon and times else []
        return "(" + " OR ".join([f"({' AND '.join(within) or f'{column} IS NOT NULL'})", *others]) + ")"


class Slice(NamedTuple):
    bounds: Bounds
    stored: Watermark | None
    start: Mark | None
    """Rows above this are new."""
    rereads_ties: bool
    at_stop: bool
    horizon: Mark

    @property
    def beyond(self) -> Bounds | None:
        """Where to look for a row, to learn whether a window has caught up. None if that is known."""
        upper = self.bounds.upper
        if upper is None or self.at_stop:
            return None
        last = Edge(self.horizon, True) if upper.mark.is_time else None
        return Bounds(self.bounds.cursor, Edge(upper.mark, not upper.inclusive), last)


class Measured(NamedTuple):
    """What landed. `top` is the greatest ordered cursor."""

    type: str
    top: Mark | None
    at_top: RowSet
    at_stored: RowSet
    unordered: RowSet
    columns: Columns = ()


class Conclusion(NamedTuple):
    watermark: Watermark | None
    drop_ties: bool
    drop_unordered: bool
    caught_up: bool | None
    """None unless the read has a window, or was cut short."""
    stuck: bool
    """Rows lie beyond the window, and it can never reach them."""


def bounds_sql(sync: Incremental, stored: Watermark | None, cursor_type: str | None, now: Mark) -> list[str]:
    """Queries for the text of each floor, each ceiling and the stop. The first that binds is the one to use."""
    if stored and stored.mark:
        values = [stored.mark.sql]
    else:
        typed = {"date": "NULL::DATE", "timestamp": "NULL::TIMESTAMP", None: "NULL"}.get(cursor_type, "NULL::HUGEINT")
        values = [typed] if cursor_type else [typed, "NULL::TIMESTAMP", "NULL::HUGEINT"]
    items = ", ".join(
        f"({sql})::VARCHAR" for sql in (*(b.sql for b in sync.floors + sync.ceilings), sync.stop or "NULL")
    )
    return [f"SELECT {items.replace(WATERMARK, value).replace(NOW, now.sql)}" for value in values]


def open_slice(sync: Incremental, stored: Watermark | None, values: Sequence[Mark | None], horizon: Mark) -> Slice:
    """`values` answer `bounds_sql`. A bound that is NULL is no bound."""
    *evaluated, stop = values
    pairs = [(b.operator, mark) for b, mark in zip(sync.floors + sync.ceilings, evaluated, strict=True) if mark]
    floors = [Edge(mark, operator == ">=") for operator, mark in pairs if operator[0] == ">"]
    ceilings = [Edge(mark, operator == "<=") for operator, mark in pairs if operator[0] == "<"]
    lower = max(floors, key=lambda edge: (edge.mark.value, not edge.inclusive), default=None)
    upper = min(ceilings, key=lambda edge: (edge.mark.value, edge.inclusive), default=None)
    mark = stored.mark if stored else None
    ties = bool(lower and mark and not lower.inclusive and lower.mark.value == mark.value)
    start = mark or (lower.mark if lower else None)
    at_stop = bool(upper and stop and upper.mark.value >= stop.value)
    # A fixed stop excludes later rows on purpose, however much later they are.
    future = None if sync.stop and NOW not in sync.stop else horizon
    bounds = Bounds(sync.cursor, Edge(lower.mark, True) if lower and ties else lower, upper, True, future)
    return Slice(bounds, stored, start, ties, at_stop, horizon)


def _is_fresh(piece: Slice, found: Measured) -> bool:
    # Under `>=`, a first window also holds the rows at its start. They are not news that it can advance on.
    return bool(found.top and (piece.start is None or found.top.value > piece.start.value))


def presumed_beyond(piece: Slice, found: Measured, has_stop: bool, now: Mark) -> bool:
    """Stands in for the answer of a source that cannot be asked for rows beyond the window."""
    if piece.beyond is None or (upper := piece.bounds.upper) is None:
        return False
    return upper.mark.value <= now.value if upper.mark.is_time else has_stop or _is_fresh(piece, found)


def conclude_cut(piece: Slice, found: Measured, run_id: str) -> Conclusion:
    """For an ascending read that stopped before its end. Unread rows may tie with its top."""
    return conclude(piece, found, False, run_id)._replace(caught_up=False, stuck=not _is_fresh(piece, found))


def conclude(piece: Slice, found: Measured, rows_beyond: bool, run_id: str, limit: Mark | None = None) -> Conclusion:
    stored, upper = piece.stored, piece.bounds.upper
    mark, ties = (stored.mark, found.at_stored) if stored else (None, None)
    if upper and rows_beyond and not _is_fresh(piece, found):
        passed = upper.mark.floored(found.type)
        if mark is None or passed.value > mark.value:
            mark, ties = passed, RowSet()
    elif found.top and (mark is None or found.top.value > mark.value):
        mark, ties = found.top, found.at_top
    if limit and mark and mark.is_time and mark.value > limit.floored(found.type).value:
        mark, ties, rows_beyond = limit.floored(found.type), RowSet(), False
        if piece.start and mark.value <= piece.start.value:
            mark, ties = (stored.mark, found.at_stored) if stored else (None, None)
    watermark: Watermark | None = Watermark(
        piece.bounds.cursor, found.type, mark, run_id, ties, found.unordered, found.columns
    )
    if mark is None and not found.unordered.rows:
        watermark = None
    elif stored and stored.mark == mark and (stored.ties, stored.unordered) == (ties, found.unordered):
        watermark = stored
    return Conclusion(
        watermark,
        drop_ties=bool(stored and piece.rereads_ties and found.at_stored.rows and found.at_stored == stored.ties),
        drop_unordered=bool(stored and found.unordered.rows and found.unordered == stored.unordered),
        caught_up=None if upper is None else not rows_beyond,
        stuck=rows_beyond and not (mark and (piece.start is None or mark.value > piece.start.value)),
    )


def remembering(outcome: Conclusion, rejected: tuple[str, ...]) -> Conclusion:
    """With the digests of the rejected rows that the next read will meet again, and so must not count again."""
    if outcome.watermark is None or outcome.watermark.rejected == rejected:
        return outcome
    return outcome._replace(watermark=outcome.watermark._replace(rejected=rejected))


class Tests(NamedTuple):
    """SQL conditions on a landed row."""

    unordered: str
    tied: str


def range_bounds(cursor: str, ends: tuple[str, str]) -> Bounds:
    """For `--from` and `--to`, which both belong to the range."""
    lower, upper = (Edge(mark, True) if mark else None for mark in range_ends(ends))
    return Bounds(cursor, lower, upper)


def tests_of(piece: Slice, cursor_type: str | None) -> Tests:
    """`cursor_type` is None if no value showed one."""
    column = identifier(piece.bounds.cursor)
    future = f" OR {column} > {piece.horizon.sql}" if is_time(cursor_type or "") else ""
    mark = piece.stored.mark if piece.stored and cursor_type else None
    return Tests(f"({column} IS NULL{future})", f"coalesce({column} = {mark.sql}, false)" if mark else "false")


def _top(table: str, piece: Slice, tests: Tests) -> str:
    return f"(SELECT max({identifier(piece.bounds.cursor)}) FROM {table} WHERE NOT {tests.unordered})"


def measured_test(table: str, piece: Slice, cursor_type: str | None) -> str:
    """Passes every row that `measure_sql` depends on."""
    tests = tests_of(piece, cursor_type)
    return " OR ".join((*tests, f"{identifier(piece.bounds.cursor)} = {_top(table, piece, tests)}"))


def measure_sql(table: str, columns: Sequence[str], piece: Slice, cursor_type: str | None) -> str:
    """The greatest ordered cursor as text, then the count and digest of the rows at it, tied, and unordered."""
    column, tests = identifier(piece.bounds.cursor), tests_of(piece, cursor_type)
    top = _top(table, piece, tests)
    # A sum, so that order does not count and repeats do. md5 stays the same across DuckDB's versions.
    values = ", ".join(f"{identifier(name)}::VARCHAR" for name in sorted(columns))
    row = f"md5_number_lower(json_array({values})::VARCHAR)"
    sets = (
        f"(SELECT [count(*), coalesce(sum({row}), 0)]::VARCHAR[] FROM {table} WHERE {test})"
        for test in (f"{column} = {top}", tests.tied, tests.unordered)
    )
    return f"SELECT {top}::VARCHAR, {', '.join(sets)}"
