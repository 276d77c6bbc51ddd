"""Reads from both object stores."""

import gzip
import io
import random
import re
from functools import cache

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.objects import hang_up, refuse
from tests.quarantine import ON, stored
from tests.support import query

GROUP = 20_000


def parquet(columns, **options):
    pq.write_table(pa.table(columns), out := io.BytesIO(), **options)
    return out.getvalue()


@cache
def wide():
    """Ten row groups. `id` is in order, and each of the three other columns takes about a quarter of the bytes."""
    chance, count = random.Random(1), 10 * GROUP
    noise = {name: [chance.getrandbits(63) for _ in range(count)] for name in "abc"}
    nested = pa.StructArray.from_arrays([pa.array([1] * count), pa.array([[2]] * count)], ["x", "y"])
    options = {"use_dictionary": False, "compression": "none", "write_page_index": True}
    return parquet({"s": nested, "id": range(count), **noise}, row_group_size=GROUP, **options)


def sent(store):
    return sum(each.sent for each in store.relay.seen)


def test_every_format(far, store):
    book = openpyxl.Workbook()
    book.active.append(["id"]), book.active.append([4]), book.save(sheet := io.BytesIO())
    files = {"e.parquet": parquet({"id": [1]}), "a.csv.gz": gzip.compress(b"\xef\xbb\xbfid;x\r\n2;1,5\r\n")}
    store.write({**files, "a.jsonl": '{"id": 3}', "a.xlsx": sheet.getvalue()})
    for number, options in enumerate(("", "path: 'a.csv.gz'", "path: '/a.jsonl'", "path: './a.xlsx'"), 1):
        assert far.reading(options, "select id from {}").run().rows("t") == [(str(number),)]


def test_globs_match_as_they_do_on_a_disk(far, store):
    names = ["in/a.csv", "in/B.CSV", "in/.hidden.csv", "in/x/b.csv", "in/x/y/é &+%41#?.csv", "in/a.txt", "inner/c.csv"]
    store.write(dict.fromkeys(names, "id\n1\n")).write({"in/folder.csv/": ""})

    def found(path):
        return [
            name for (name,) in far.reading(f"path: '{path}', file_column: 'f'", "select f from {}").run().rows("t")
        ]

    assert found("in/*.csv") == ["in/B.CSV", "in/a.csv"]
    assert found("in/**/*.csv") == ["in/B.CSV", "in/a.csv", "in/x/b.csv", "in/x/y/é &+%41#?.csv"]
    assert found("in*/[a-c].csv") == ["in/a.csv", "inner/c.csv"]


def test_a_listing_is_read_to_its_end(on, s3):
    s3.write({f"in/{n}.csv": f"id\n{n}\n" for n in range(7)})
    s3.relay.cue(s3.LIST, lambda request: setattr(request, "path", request.path + "&max-keys=2"), times=99)
    assert len(on(s3).reading("path: 'in/*.csv'").run().rows("t")) == 7 and s3.relay.count(s3.LIST) == 4


def test_azure_pages_may_be_empty_and_must_not_repeat(on, azure):
    def empty(request):
        page = (
            b"<?xml version='1.0'?><EnumerationResults><Blobs/><NextMarker>in/1.csv</NextMarker></EnumerationResults>"
        )
        request.reply(200, {"content-type": "application/xml"}, page)
        return True

    azure.write({f"in/{n}.csv": f"id\n{n}\n" for n in range(4)}).relay.cue(azure.LIST, empty)
    project = on(azure).reading("path: 'in/*.csv'")
    assert project.run().rows("t") == [("2",), ("3",)]
    azure.relay.cue(azure.LIST, empty, times=9)
    assert "repeats a page" in project.run().error()


def test_a_folder_of_a_hierarchical_namespace_is_not_a_file(on, azure):
    azure.write({"in/a.csv": "id\n1\n"}).client.upload_blob("in/d.csv", b"", metadata={"hdi_isfolder": "true"})
    assert on(azure).reading("path: 'in/*.csv'").run().rows("t") == [("1",)]


@pytest.mark.parametrize(
    ("select", "rows", "share"),
    [
        ("select * from {}", 10 * GROUP, 1.02),
        ("select b from {}", 10 * GROUP, 0.28),
        (f"select * from {{}} where id between {GROUP} and {GROUP + 9} or id is null", 10, 0.13),
        (f"select s.y, c from {{}} where not id < {9 * GROUP}", GROUP, 0.11),
        ("select a from {} where id < 0", 0, 0.02),
    ],
)
def test_parquet_fetches_only_the_columns_and_row_groups_needed(far, store, select, rows, share):
    store.put("e.parquet", wide())
    project = far.reading("", select).write({"data/e.parquet": wide()})
    remote = project.run().rows("t")
    assert len(remote) == rows and sent(store) <= share * len(wide())
    assert remote == project.sql(select.format("<source('raw', 'e.parquet')>")).rows("t")


def test_a_contract_that_only_widens_still_skips_row_groups(on, s3):
    options = "columns: {id: 'decimal(20,1)', a: 'varchar'}"
    run = on(s3.write({"e.parquet": wide()})).reading(options, "from {} where id = 7 and a <> ''").run()
    assert len(run.rows("t")) == 1 and sent(s3) < 0.08 * len(wide())


FILTERS = [
    *("u > 9223372036854775808", "d <= 0.03", "d in (0.01, 0.07)", "day = '2026-01-03'", "b", "b = false"),
    *("ts >= timestamp '2026-01-01 05:00:00'", "tz < '2026-01-01 03:00:00+02'", "f > 100", "t >= 'é'", "t < 'b'"),
    *(
        "t is null",
        "t is not null",
        "t not in ('a', 'b')",
        "not (u < 3 or t = 'a')",
        "t like 'é%'",
        "n > '2026-01-01 00:00:03.000000002'",
    ),
]


@pytest.mark.parametrize("writer", ["duckdb", "pyarrow", "int96"])
def test_skipping_row_groups_never_changes_a_result(on, s3, tmp_path, writer):
    rows = """SELECT (9223372036854775805::UBIGINT + i::UBIGINT) AS u, (i / 100)::DECIMAL(5,2) AS d, i > 4 AS b,
        DATE '2026-01-01' + i::INT AS day, TIMESTAMP '2026-01-01' + to_hours(i) AS ts, ts::TIMESTAMPTZ AS tz,
        (CASE WHEN i = 3 THEN 'nan' ELSE '1' END)::DOUBLE AS f, ('2026-01-01 00:00:0' || i || '.00000000' || i)::TIMESTAMP_NS AS n,
        ['a', 'a', 'b', '', NULL, NULL, 'a' || repeat('é', 3000), repeat('é', 3000)][i + 1] AS t
        FROM (SELECT range // 1024 AS i FROM range(8192))"""
    query(f"COPY ({rows}) TO '{(file := tmp_path / 'file')}' (FORMAT parquet, ROW_GROUP_SIZE 2048)")
    options = {"row_group_size": 2048, "use_deprecated_int96_timestamps": writer == "int96"}
    data = file.read_bytes() if writer == "duckdb" else parquet(pq.read_table(file), **options)
    project = on(s3.write({"e.parquet": data})).project.write({"data/e.parquet": data})
    for number, test in enumerate(FILTERS):
        for connection in ("far", "raw"):
            source = f"{{{{ source('{connection}', 'e{number}', path: 'e.parquet') }}}}"
            project.write({f"pipelines/{connection}{number}.sql": f"select d from {source} where {test}"})
    nodes = project.run().ok().nodes
    remote, local = ({test: nodes[f"{c}{n}"].work.rows for n, test in enumerate(FILTERS)} for c in ("far", "raw"))
    assert remote == local and all(local.values())


def test_an_incremental_read_fetches_only_row_groups_past_its_watermark(far, store):
    store.put("e.parquet", wide())
    project = far.reading(
        "sync: {mode: 'incremental', cursor: 'id'}",
        "INSERT INTO {{{{ sink('lake', 'o', duplicates: 'accept') }}}} from {}",
    )
    project.run().ok()
    store.relay.seen.clear()
    assert project.run().ok().nodes["lake.o"].work.rows == 0 and sent(store) < 0.13 * len(wide())


def test_a_value_that_breaks_the_contract_fails_even_if_a_filter_skips_it(far, store):
    store.put("e.parquet", parquet({"id": [1, 2, 3], "v": [1.0, 2.6, 3.0]}, row_group_size=1))
    error = far.reading("columns: {id: 'bigint', v: 'bigint'}", "from {} where id = 3").run().error()
    assert f"PZ0706: {store.scheme}://{store.name}/e.parquet, row 2: column 'v' holds '2.6'" in error


def test_parquet_files_unite_by_name_with_bloom_filters_and_long_footers(far, store, tmp_path):
    rows = "SELECT i % 9 AS k, md5(i::VARCHAR) AS pad, i AS id FROM range(9000) t(i)"
    query(f"COPY ({rows}) TO '{tmp_path}/a' (FORMAT parquet, ROW_GROUP_SIZE 2048)")
    many = parquet({"id": range(900), "K": [3] * 900}, row_group_size=1)
    store.write({"a.parquet": (tmp_path / "a").read_bytes(), "b.parquet": many, "c.parquet": parquet({"z": [1, 2]})})
    assert far.reading("path: '*.parquet'", "select count(*) from {} where k = 3").run().rows("t") == [("1900",)]
    assert far.reading("path: '*.parquet'", "select count(*) from {} where k is null").run().rows("t") == [("2",)]


@pytest.mark.parametrize(
    ("key", "content", "cause"),
    [
        ("z.csv", "id\n1\n2,3\n", "z.csv:3: the row has 2"),
        ("z.csv", "", "z.csv is empty"),
        ("z.json", '{"id": 1}\n{"id"', "z.json:2: invalid JSON"),
        ("z.parquet", "id\n1\n" * 9, "z.parquet is not a whole Parquet file"),
        ("z.parquet", b"PAR1" + b"\xff" * 40 + parquet({"id": range(99)})[44:], "z.parquet cannot be read"),
    ],
    ids=["ragged", "empty", "json", "not parquet", "damaged page"],
)
def test_an_error_names_the_object(on, s3, key, content, cause):
    kind = key.rpartition(".")[2]
    sound = {"csv": "id\n1\n", "json": '{"id": 1}', "parquet": parquet({"id": [1]})}[kind]
    s3.write({f"{n}.{kind}": sound for n in range(11)}).write({key: content})
    error = on(s3).reading(f"path: '*.{kind}'").run().error()
    assert f"s3://{s3.name}/{cause}" in error and "scratch" not in error


def test_a_damaged_object_is_named_in_a_stream_too(on, s3):
    whole = parquet({"id": range(999)})
    project = on(s3.write({"e.parquet": whole[:60] + b"\xff" * 900 + whole[960:]})).reading()
    error = project.engine("force_universal: true").run().error()
    assert f"PZ0704: s3://{s3.name}/e.parquet" in error and "scratch" not in error


def test_what_is_missing_is_named(far, store):
    store.write({"in/orders.csv": "id\n1\n"})
    error = far.reading("path: 'in/order.csv'").run().error()
    assert f"PZ0703: no file matches {store.scheme}://{store.name}/in/order.csv" in error and "mean orders.csv" in error
    assert "it is a folder" in far.reading("path: 'in'").run().error()
    store.name, store.place = "absent", dict.fromkeys(store.place, "absent")
    assert re.match("PZ0721.*(NoSuchBucket|ContainerNotFound)", far.connect().reading().run().error())


def test_date_tokens_list_only_the_window(far, store):
    store.write({f"d/2025/01/0{day}/x.csv": f"day\n2025-01-0{day}\n" for day in (1, 2, 9)})
    sync = "sync: {mode: 'incremental', cursor: 'day', initial: '2024-12-31', max_window: '3d', until: '2025-01-03'}"
    options = f"path: 'd/{{yyyy}}/{{MM}}/{{dd}}/*.csv', columns: {{day: 'date'}}, {sync}"
    assert far.reading(options).run().rows("t") == [("2025-01-01",), ("2025-01-02",)]
    assert not store.relay.count("01(/|%2F)09") and store.relay.count(store.LIST) == 4


def test_a_drop_folder_delivers_each_content_once(far, store):
    sql = "INSERT INTO {{{{ sink('lake', 'o', duplicates: 'accept') }}}} from {}"
    project = far.reading("path: 'in/*.csv', columns: {id: 'int'}, sync: {mode: 'files'}", sql)
    for files in (
        {},
        {"in/b.csv": "id\n1\n"},
        {"in/b.csv": "id\n1\n", "in/a.csv": "id\n2\n"},
        {"in/a.csv": "id\n3\n"},
        {},
    ):
        store.write(files).relay.seen.clear()
        project.run().ok()
    assert project.written("o") == [1, 2, 3] and not store.relay.count(r"^GET [^?]*\.csv")


def test_an_object_that_changes_during_a_read_is_read_again_whole(far, store):
    store.put("e.parquet", wide())
    store.relay.cue(r"^GET .*e\.parquet", lambda _: store.put("e.parquet", parquet({"id": [7]})), after=1)
    assert far.reading("", "select id from {}").run().rows("t") == [("7",)]
    versions = iter(range(99))
    store.relay.cue(r"^GET .*e\.parquet", lambda _: store.put("e.parquet", parquet({"id": [next(versions)]})), times=99)
    assert f"PZ0707: {store.scheme}://{store.name}/e.parquet changed while" in far.project.run().error()


def test_a_request_is_repeated_after_a_failure_that_may_pass(far, store):
    def cut_short(request):
        status, headers, body = store.relay.forward(request)
        request.reply(status, headers, body[:-2])
        return hang_up(request)

    store.put("e.csv", b"id\n1\n2\n")
    for fault in (refuse(*store.BUSY), hang_up, cut_short):
        store.relay.seen.clear()
        store.relay.cue(r"^GET .*e\.csv", fault)
        assert far.reading("path: 'e.csv'").run().rows("t") == [("1",), ("2",)]
        assert [each.line[:3] for each in store.relay.seen] == ["HEA", "GET"]


@pytest.mark.parametrize(
    ("answer", "code", "tries"), [("DENIED", "PZ0531", 1), ("STRANGER", "PZ0713", 1), ("BUSY", "PZ0721", 3)]
)
def test_a_refusal_is_classified(far, store, answer, code, tries):
    asked = []
    store.relay.cue("", lambda request: asked.append(1) or refuse(*getattr(store, answer))(request), times=99)
    error = far.reading("path: '*.csv'").run().error()
    assert error.startswith(f"{code}: {store.scheme}://{store.name}/") and len(asked) == tries


def test_every_request_passes_the_rate_limit(far, store):
    store.write({f"{n}.csv": "id\n1\n" for n in range(4)})
    far.connect(rate_limit={"requests_per_minute": 1200, "burst": 1})
    executed, _, waited = far.reading("path: '*.csv'").run().ok().nodes["src_far__e"].work.operations
    assert executed == len(store.relay.seen) == 5 and waited > 0


def test_files_with_the_same_columns_may_have_other_chunks(on, s3, tmp_path):
    """A variant takes a chunk for each part that its writer has shredded."""
    for name, value in (("a", "1"), ("b", "{'x': 1, 'y': 2}")):
        rows = f"SELECT {value}::VARIANT AS v, 5 AS id, md5(i::VARCHAR) AS pad FROM range(9000) t(i)"
        query(f"COPY ({rows}) TO '{tmp_path / name}' (FORMAT parquet)")
        s3.put(f"{name}.parquet", (tmp_path / name).read_bytes())
    run = on(s3).reading("path: '*.parquet'", "select count(*) from {} where id = 5").run()
    assert run.rows("t") == [("18000",)]


def test_wildcards_skip_what_spark_keeps_beside_its_output(on, s3):
    rows = parquet({"id": [1]})
    s3.write({"s/_SUCCESS": "", "s/_temporary/0/a.parquet": rows, "s/a.parquet": rows, "s/_b.parquet": rows})
    far = on(s3)
    assert len(far.reading("path: 's/**'").run().rows("t")) == 2
    assert len(far.reading("path: 's/_t*/*/*'").run().rows("t")) == 1


def test_the_results_count_bytes_and_throttling(far, store):
    store.put("a.csv", b"id\n1\n")
    store.relay.cue("^GET .*a.csv", refuse(*store.BUSY))
    remote = far.reading("path: 'a.csv'").run().ok().nodes["src_far__e"].work.remote
    assert (remote.wire_bytes, remote.throttled) == (5, 1)


def test_a_bad_row_is_quarantined_and_an_outage_is_not(on, s3):
    s3.write({"a.csv": "id\n1\nx\n", "a.parquet": parquet({"id": [1.0, 2.5], "unused": ["a", "b"]})})
    far, options = on(s3), ON + ", columns: {id: 'int'}, path: "
    for name, line, record in (("a.csv", 3, "x"), ("a.parquet", 2, '{"id":"2.5","unused":"b"}')):
        assert far.reading(options + repr(name)).run().rows("t") == [("1",)]
        newest = stored(far.project, "far.e")[0]
        assert (newest.place, newest.record) == (f"s3://{s3.name}/{name}:{line}", record)
    s3.relay.cue(r"^GET .*a\.parquet", refuse(*s3.DENIED), times=99)
    assert "PZ0531" in far.project.run().error() and len(stored(far.project, "far.e")) == 2
