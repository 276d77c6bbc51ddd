"""The pure decisions behind reads and writes of object stores."""

import io
from itertools import pairwise
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from pz_connectors.files.fetching import GAP_BYTES, REQUEST_BYTES, requests_for
from pz_connectors.files.footer import footer_start, leaves, with_row_groups
from pz_connectors.files.options import Target
from pz_connectors.files.skipping import may_match
from pz_connectors.files.writing import own_paths
from pz_connectors.objects.client import refusal
from pz_connectors.objects.keys import listing_for, matching_keys
from pz_pure.columns.types import BIGINT, VARCHAR, Column
from pz_pure.plan.predicate import Combine, Compare, Constant, to_sql
from pz_pure.state.marks import Mark
from pz_pure.state.slices import Bounds, Edge

DUCK = duckdb.connect()
OFFSETS = st.integers(0, 3 * REQUEST_BYTES)
NAMES = st.sampled_from(["a", "a.csv", "a.CSV", "b.csv", ".h", "1", "[0-9]", "a.b"])
PARTS = st.sampled_from(["a", "*", "**", "a*", "a.c*", "*.csv", "?", "[0-9]", "a.csv", "a.b"])


@given(st.lists(st.tuples(OFFSETS, OFFSETS), max_size=6))
def test_requests_cover_the_spans_once_and_little_else(spans):
    requests, spans = requests_for(spans), [(start, end) for start, end in spans if start < end]
    assert all(0 < end - start <= REQUEST_BYTES for start, end in requests)
    assert all(first[1] <= second[0] for first, second in pairwise(requests))
    for start, end in spans:
        assert sum(max(0, min(end, to) - max(start, at)) for at, to in requests) == end - start
    assert sum(to - at for at, to in requests) <= sum(end - start + GAP_BYTES for start, end in spans)


@given(st.sets(st.lists(NAMES, min_size=1, max_size=3).map("/".join)), st.lists(PARTS, min_size=1, max_size=3))
def test_a_listing_holds_every_key_that_its_pattern_matches(keys, parts):
    pattern = "/".join(parts)
    start, deep = listing_for(pattern) or (pattern, False)
    listed = [key for key in keys if key.startswith(start) and (deep or "/" not in key[len(start) :])]
    # A name without wildcards is asked for as it is.
    if listing_for(pattern) and not ("[" in pattern and any("[" in key for key in keys)):
        assert matching_keys(listed, [pattern], lambda: None) == matching_keys(keys, [pattern], lambda: None)
    assert set(matching_keys(keys, [pattern], lambda: None)) <= set(listed)


TYPES = st.recursive(
    st.sampled_from([pa.int32(), pa.string(), pa.bool_(), pa.timestamp("us", "UTC"), pa.decimal128(5, 2)]),
    lambda inner: (
        inner.map(pa.list_)
        | st.lists(inner, min_size=1, max_size=2).map(lambda ts: pa.struct(zip("xy", ts, strict=False)))
    ),
    max_leaves=3,
)


@settings(max_examples=40)
@given(st.lists(TYPES, max_size=3), st.lists(st.booleans(), min_size=1, max_size=20))
def test_a_trimmed_footer_shows_exactly_the_kept_row_groups(types, keep):
    columns = {f"c{n}": pa.nulls(len(keep), kind) for n, kind in enumerate(types)}
    table = pa.table({**columns, "id": range(len(keep))})
    pq.write_table(table, out := io.BytesIO(), row_group_size=1, write_page_index=True)
    whole, kept = out.getvalue(), [number for number, flag in enumerate(keep) if flag]
    start = footer_start(whole[-8:], len(whole))
    trimmed = pq.ParquetFile(io.BytesIO(whole[:start] + with_row_groups(whole[start:], kept, len(kept))))
    assert trimmed.metadata.num_rows == len(kept) and trimmed.read()["id"].to_pylist() == kept


@settings(max_examples=25)
@given(st.lists(TYPES, min_size=1, max_size=4))
def test_each_field_gets_its_own_column_chunks(tmp_path_factory, types):
    file: Path = tmp_path_factory.mktemp("leaves") / "file"
    pq.write_table(pa.table({f"c{n}": pa.nulls(1, kind) for n, kind in enumerate(types)}), file)
    children = [count for (count,) in DUCK.execute(f"SELECT num_children FROM parquet_schema('{file}')").fetchall()]
    owners = [column.path.partition(".")[0] for column in pq.ParquetFile(file).schema]
    assert owners == [f"c{n}" for n, chunks in enumerate(leaves(children)) for _ in chunks]


VALUES = {"n": st.integers(0, 3), "t": st.sampled_from(["", "a", "ab", "B", "é"])}
CONSTANTS = {
    "n": st.sampled_from(["0", "1", "1.5", "2", "3"]).map(lambda text: Constant("number", text)),
    "t": VALUES["t"].map(lambda text: Constant("text", text)),
}


@st.composite
def comparisons(draw):
    column = draw(st.sampled_from("nt"))
    operator = draw(st.sampled_from(["=", "<>", "<", "<=", ">", ">=", "IN", "IS NULL", *["LIKE"] * (column == "t")]))
    count = {"IN": 2, "IS NULL": 0}.get(operator, 1)
    return Compare(column, operator, tuple(draw(CONSTANTS[column]) for _ in range(count)))


PREDICATES = st.recursive(
    comparisons(),
    lambda inner: (
        st.builds(Combine, st.just("NOT"), st.tuples(inner))
        | st.builds(Combine, st.sampled_from(["AND", "OR"]), st.tuples(inner, inner))
    ),
    max_leaves=3,
)
EDGES = st.none() | st.builds(Edge, VALUES["n"].map(lambda n: Mark("number", str(n))), st.booleans())
GROUPS = """(SELECT g, n, t FROM (VALUES (NULL::BIGINT), (0), (1), (2), (3)) a(n), (VALUES (NULL), (''), ('ab'), ('é')) b(t),
    range(200) c(g) WHERE hash(g, n, t) % 20 < 1 + g % 3)"""


@settings(max_examples=150)
@given(st.none() | PREDICATES, st.none() | st.builds(Bounds, st.just("n"), EDGES, EDGES, st.booleans()), st.booleans())
def test_a_row_group_is_skipped_only_if_no_row_of_it_passes(predicate, bounds, statistics):
    passes = " AND ".join([to_sql(predicate) if predicate else "true", bounds.sql(False) if bounds else "true"])
    known = "" if statistics else "FILTER (false)"
    figures = ", ".join(
        f"min({c}) {known} AS low{n}, max({c}) {known} AS high{n}, sum(({c} IS NULL)::INT) {known} AS nulls{n}"
        for n, c in enumerate("nt")
    )
    groups = f"SELECT count(*) AS total, {figures}, bool_or({passes}) AS passes FROM {GROUPS} GROUP BY g"
    test = may_match([Column("n", BIGINT), Column("t", VARCHAR)], predicate, bounds)
    assert DUCK.execute(f"FROM ({groups}) WHERE passes AND ({test}) IS NOT true").fetchall() == []


@given(st.sampled_from(["", "-eu", "-" + "0" * 32, "-" + "0" * 31]), st.sampled_from(["", "2026/", "2026/01/", "k=1/"]))
def test_a_target_owns_only_its_exact_paths(middle, folder):
    shapes = {"": ("x", ()), "2026/01/": ("x/{yyyy}/{MM}", ("day",)), "k=1/": ("x", ("k",))}
    for own, (place, partition_by) in shapes.items():
        found = own_paths(Target(place, "sales", ".csv", "csv"), partition_by).fullmatch(f"{folder}sales{middle}.csv")
        assert bool(found) == (folder == own and len(middle) in (0, 33))


@given(st.integers(300, 599), st.sampled_from([None, "7", "Wed, 21 Oct 2026 07:28:00 GMT"]))
def test_only_a_busy_or_broken_store_is_asked_again(status, retry_after):
    transient = refusal("s3://b/k", status, "", None, retry_after).transient
    assert (transient is not None) == (status in (408, 429, 500, 502, 503, 504))
    assert transient is None or transient.retry_after_ms == (7000 if retry_after == "7" else 0)
    assert refusal("s3://b/k", status, "", "login", retry_after).transient is None
