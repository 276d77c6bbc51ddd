from decimal import Decimal

import duckdb
from hypothesis import given
from hypothesis import strategies as st

from pz_connectors.databases.fields import Shape
from pz_connectors.databases.selecting import cuts, partition_tests
from pz_connectors.duckdb_file.dialect import DuckDb
from pz_connectors.mysql.dialect import MySql
from pz_connectors.postgres.dialect import Postgres
from pz_connectors.sqlite.dialect import Sqlite
from pz_connectors.sqlserver.dialect import SqlServer
from pz_pure.columns.types import DOUBLE, VARCHAR, DataType, decimal
from pz_pure.columns.widening import RANGES, digits
from pz_pure.options import Options
from pz_pure.project.model import Write
from pz_pure.run import merging
from pz_pure.run.results import NodeError
from pz_pure.state import slices
from pz_pure.state.entries import RowSet, Watermark
from pz_pure.state.marks import parse_mark

DUCKDB = duckdb.connect()
small = st.none() | st.integers(0, 2)


@given(st.lists(st.tuples(small, small, small), max_size=6), st.booleans(), st.sampled_from([None, "fail"]))
def test_a_merge_keeps_the_one_latest_row_of_each_key_or_fails(rows, ordered, duplicates):
    DUCKDB.execute("CREATE OR REPLACE TABLE t (k int, n int, v int)")
    for row in rows:
        DUCKDB.execute("INSERT INTO t VALUES (?, ?, ?)", row)
    write = Write("merge", ("K",), (), "", Options(), duplicates)
    merge = merging.merge_of(write, ["k", "n", "v"], {"n"} if ordered else {"other"})
    winners = merging.winners(merge, "t", DUCKDB.execute(merging.census_sql(merge, "t")).fetchone())
    fails = isinstance(winners, NodeError) or bool(
        winners.contested_sql and DUCKDB.execute(winners.contested_sql).fetchall()
    )

    def rank(row):
        return (row[1] is not None, row[1]) if ordered else 0

    groups = [[row for row in rows if row[0] == key] for key in {row[0] for row in rows}]
    best = [{row for row in group if rank(row) == max(map(rank, group))} for group in groups]
    repeats = duplicates == "fail" and len(groups) < len(rows)
    assert fails == (repeats or any(row[0] is None for row in rows) or any(len(each) > 1 for each in best))
    if not fails:
        assert sorted(DUCKDB.execute(winners.sql).fetchall()) == sorted(each.pop() for each in best)


ends = st.decimals(-(10**20), 10**20, places=3).map(str) | st.sampled_from(["NaN", "Infinity", "1e+300"])
moments = st.datetimes().map(str)


@given(st.tuples(ends, ends) | st.tuples(moments, moments), st.integers(1, 16), st.booleans())
def test_each_row_is_in_exactly_one_partition(pair, parts, whole):
    is_time = ":" in pair[0]
    low, high = sorted(pair) if is_time or "NaN" in pair else sorted(pair, key=Decimal)
    points = cuts(low, high, parts, whole)
    kind = "TIMESTAMP" if is_time else "DOUBLE"
    tests = partition_tests(DuckDb(), DuckDb().field("c", kind), points)
    values = ", ".join(
        f"('{text}'::{kind})" for text in (low, high, "infinity", "-infinity", *(p.text for p in points))
    )
    passed = " + ".join(f"coalesce({test or 'true'}, false)::int" for test in tests)
    assert len(tests) <= parts
    assert DUCKDB.execute(f"SELECT DISTINCT {passed} FROM (VALUES {values}, (NULL)) t(c)").fetchall() == [(1,)]


decimals = st.integers(1, 38).flatmap(
    lambda precision: st.builds(decimal, st.just(precision), st.integers(0, min(precision, 30)))
)
numbers = decimals | st.sampled_from([*map(DataType, RANGES), DOUBLE])
dialects = st.sampled_from([Postgres(), MySql("d", True), Sqlite(), SqlServer(), DuckDb()])


@given(dialects, numbers, numbers)
def test_widening_never_narrows_a_number(dialect, first, second):
    old = dialect.field("c", dialect.native(first, Shape()))
    if (native := dialect.widened(old, second, Shape())) is None or (new := dialect.field("c", native)).open:
        return
    if new.type == DOUBLE:
        assert old.type == DOUBLE or (old.type.name in RANGES and RANGES[old.type.name][-1] < 2**53)
    elif new.type.name in RANGES:
        assert all(RANGES[old.type.name][end] in RANGES[new.type.name] for end in (0, -1))
    else:
        assert all(after >= before for before, after in zip(digits(old.type), digits(new.type), strict=True))


@given(
    st.sampled_from(
        [
            (Postgres(), "character varying"),
            (MySql("d", True), "varchar"),
            (SqlServer(), "nvarchar"),
            (SqlServer(), "varchar"),
        ]
    ),
    st.integers(1, 8000),
    st.integers(0, 9000),
    st.integers(0, 2),
)
def test_widened_text_holds_the_old_values_and_the_new(subject, size, longest, keys):
    dialect, kind = subject
    new = dialect.field("c", dialect.widened(dialect.field("c", f"{kind}({size})"), VARCHAR, Shape(longest, keys)))
    assert new.size is None or new.size >= max(size, longest)


days = st.integers(1, 9).map(lambda day: parse_mark(f"2026-01-0{day} 00:00:00"))


@given(st.none() | days, st.none() | days, days)
def test_a_limit_holds_the_watermark_back_but_never_moves_it_back(before, top, limit):
    stored = before and Watermark("c", "timestamp", before, "r", RowSet(), RowSet())
    piece = slices.Slice(slices.Bounds("c"), stored, before, True, False, parse_mark("2030-01-01"))
    found = slices.Measured("timestamp", top, RowSet(1, "1"), RowSet(), RowSet())
    watermark = slices.conclude(piece, found, False, "r", limit).watermark
    reached = [min(top.text, limit.text)] if top else []
    assert (watermark and watermark.mark.text) == max([*reached, *([before.text] if before else [])], default=None)
