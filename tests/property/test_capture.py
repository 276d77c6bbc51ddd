"""The decisions of change capture: decoding the log, and following deletes through SQL."""

import struct

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pz_connectors.postgres.pgoutput import Decoder
from pz_connectors.registry import Registry
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.project import compile_project
from pz_pure.project.load import load
from pz_pure.run import changes

OURS, UNCHANGED = 16384, object()
texts = st.text(st.sampled_from("atnuBé\0"), max_size=300)
keys, values = st.sampled_from("12"), st.none() | st.just(UNCHANGED) | texts
rows = st.tuples(values, keys, values)
events = st.tuples(st.sampled_from("IUD"), st.sampled_from([OURS, OURS, 7]), st.none() | keys, rows)


def packed(row):
    fields = (
        b"n" if v is None else b"u" if v is UNCHANGED else b"t" + struct.pack(">I", len(v.encode())) + v.encode()
        for v in row
    )
    return struct.pack(">H", len(row)) + b"".join(fields)


def described(relation, names):
    columns = b"".join(b"\1" + name.encode() + b"\0" + struct.pack(">Ii", 25, -1) for name in names)
    return b"R" + struct.pack(">I", relation) + b"public\0e\0d" + struct.pack(">H", len(names)) + columns


ASIDES = [b"Y" + struct.pack(">I", OURS) + b"\0mood\0", b"O" + struct.pack(">Q", OURS << 32) + b"N\0"]
ASIDES += [described(OURS, "akb"), described(7, "xy"), b"T" + struct.pack(">IBI", 1, 0, 7)]
ASIDES += [TRUNCATE := b"T" + struct.pack(">IBII", 2, 3, 7, OURS)]


@given(st.lists(st.lists(events | st.sampled_from(ASIDES), max_size=5), max_size=4), st.integers(1, 9), st.booleans())
def test_decoding_agrees_with_reading_one_message_at_a_time(transactions, batch_size, whole_rows):
    messages, expected = [], []
    for commit, transaction in enumerate(transactions, 2**33):
        messages.append(b"B" + struct.pack(">QQI", commit, 5, 2**32 - 1))
        for event in transaction:
            if isinstance(event, bytes):
                messages.append(event)
                expected += [("truncate", None, None, None, False)] * (event == TRUNCATE and commit > 2**33)
                continue
            letter, relation, old, row = event
            old = row[1] if letter == "D" else None if letter == "I" else old
            before = b"O" + packed(("N", old, "")) if whole_rows else b"K" + packed((None, old, None))
            before = before if old else b""
            messages.append(
                letter.encode() + struct.pack(">I", relation) + before + (b"" if letter == "D" else b"N" + packed(row))
            )
            if relation == OURS and commit > 2**33:
                expected += [("delete", None, old, None, False)] if old and (letter == "D" or old != row[1]) else []
                shown = [None if value is UNCHANGED else value for value in row]
                expected += (
                    [({"I": "insert", "U": "update"}[letter], *shown, UNCHANGED in row)] if letter != "D" else []
                )
        messages.append(b"C\0" + struct.pack(">QQQ", commit, commit, 5))
    decoder, found = Decoder(OURS, ["a", "k", "b"], ["k"], {0, 1, 2}, range(2**33 + 1, 2**40)), []
    whole = pa.array(messages, pa.binary())
    for start in range(0, len(messages), batch_size):
        for batch, incomplete, _ in decoder.decode(whole[start : start + batch_size]):
            batch.validate(full=True)
            flags = incomplete.to_pylist() if incomplete is not None else [False] * batch.num_rows
            found += [
                (r["commit"], r["place"], r["op"], r["c0"], r["c1"], r["c2"], f)
                for r, f in zip(batch.to_pylist(), flags, strict=True)
            ]
    assert [row[2:] for row in sorted(found, key=lambda row: row[:2])] == expected


DUCKDB = duckdb.connect()
DUCKDB.execute("CREATE SCHEMA staging")


@given(
    st.lists(
        st.tuples(st.sampled_from(["insert", "update", "delete", "delete", "truncate"]), st.integers(0, 3)), max_size=10
    ),
    st.randoms(),
)
def test_changes_come_to_the_last_one_for_each_key(log, random):
    numbered, last = [(op, f"{at:04}", key, at) for at, (op, key) in enumerate(log)], {}
    for op, _, key, at in numbered:
        last = {} if op == "truncate" else {**last, key: None if op == "delete" else at}
    DUCKDB.execute(
        "CREATE OR REPLACE TABLE staging.t__changes (_pz_op text, _pz_lsn text, _pz_changed_at date, k int, v int)"
    )
    for row in random.sample(numbered, len(numbered)):
        DUCKDB.execute("INSERT INTO staging.t__changes VALUES (?, ?, NULL, ?, ?)", row)
    upserts, deletes = changes.collapsed("t", ["k"], DUCKDB.execute(changes.counts_sql("t", ["k"])).fetchone()[3])
    DUCKDB.execute(f"CREATE OR REPLACE TABLE staging.t AS {upserts}")
    assert dict(DUCKDB.execute(f"FROM staging.t UNION ALL SELECT k, NULL FROM ({deletes})").fetchall()) == last


CONNECTIONS = """
pg: {connector: postgres, host: h, database: d, entities: {e: {read: {sync: {mode: cdc}}}, f: {read: {sync: {mode: cdc}}}}}
files: {connector: localfiles}
"""


def compiled(sql, sink="'pg', 'copy', strategy: 'merge', keys: ['k'], on_delete: 'delete'"):
    names = {name: f"{{{{ source('pg', '{name[1:]}') }}}}" for name in ("$e", "$f", "$lookup")} | {
        "$up": "{{ ref('up') }}"
    }
    files = {
        "pipelines/t.sql": f"INSERT INTO {{{{ sink({sink}) }}}} {sql}",
        "pipelines/up.sql": "select id as j, * from $e",
    }
    for name, call in names.items():
        files = {path: text.replace(name, call) for path, text in files.items()}
    loaded = load({"project.yml": "name: t\nversion: 1", "connections.yml": CONNECTIONS, **files}, Registry(), {}, {})
    return loaded.bind(lambda project: compile_project(project, {}, RunConstants()))


@pytest.mark.parametrize(
    ("sql", "column", "casts"),
    [
        ("from $e", "k", ()),
        ("select (ID) as K from $e where x in (select x from $lookup)", "id", ()),
        ("select e.* rename (id as k), l.x from $e as e left join $lookup as l using (x)", "id", ()),
        ("select * replace (k::bigint::varchar as k) from $e", "k", ("BIGINT", "TEXT")),
        (
            "with a as (select j as i from $up), b as (select max(x) x from $lookup) select q.i as k from b, (from a) q",
            "id",
            (),
        ),
    ],
)
def test_a_key_is_traced_to_its_source_column(sql, column, casts):
    assert compiled(sql).unwrap().nodes["pg.copy"].work.route == ("src_pg__e", ((column, casts),))


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select k, sum(x) from $e group by k", "groups rows"),
        ("select k, rank() over (order by x) from $e", "window"),
        ("select distinct k from $e", "DISTINCT"),
        ("with a as (from $e limit 5) from a", "LIMIT"),
        ("from $e union all from $lookup", "UNION"),
        ("select a.k from $e a join $up b using (x)", "exactly once"),
        ("select k from $e where x > (select avg(x) from $e)", "exactly once"),
        ("select e.k from $lookup l left join $e e using (x)", "join"),
        ("select l.k from $e e join $lookup l using (x)", "straight from a column"),
        ("select * from $lookup l join $e e using (x)", "another table"),
        ("select l.*, e.* from $e e join $lookup l using (x)", "another table"),
        ("select id % 2 as k from $e", "straight from a column"),
        ("select e.k from $e e join $f f using (x)", "only the new rows of each"),
    ],
)
def test_sql_that_deletes_cannot_follow_is_refused_with_the_reason(sql, reason):
    (problem,) = (each for each in compiled(sql).failure() if not each.code.is_warning)
    assert problem.code == "PZ0337" and reason in problem.message


def test_ignoring_deletes_allows_any_sql_but_warns_of_partial_totals():
    ignoring = "'pg', 'copy', strategy: 'merge', keys: ['k'], on_delete: 'ignore'"
    for sql, warned in (("select k, count(*) from $e group by k", True), ("select id % 2 as k from $e", False)):
        assert ("PZ0720" in [each.code for each in compiled(sql, ignoring).unwrap().warnings]) == warned


@pytest.mark.parametrize(
    ("sql", "sink", "code"),
    [
        ("from $e", "'pg', 'copy'", "PZ0335"),
        ("from $e", "'pg', 'copy', strategy: 'merge', keys: ['k']", "PZ0336"),
        ("from $lookup", "'pg', 'copy', strategy: 'merge', keys: ['k'], on_delete: 'soft'", "PZ0337"),
        (
            "from {{ source('files', 'e', sync: {mode: 'cdc'} ) }}",
            "'pg', 'c', strategy: 'merge', keys: ['k'], on_delete: 'ignore'",
            "PZ0338",
        ),
        ("from $e", "'files', 'copy', on_delete: 'delete'", "PZ0339"),
        (
            "from {{ source('pg', 'g', query: 'select 1', sync: {mode: 'cdc'} ) }}",
            "'pg', 'c', strategy: 'merge', keys: ['k'], on_delete: 'ignore'",
            "PZ0301",
        ),
    ],
)
def test_reads_and_writes_that_do_not_go_together(sql, sink, code):
    assert [each.code for each in compiled(sql, sink).failure() if not each.code.is_warning] == [code]
