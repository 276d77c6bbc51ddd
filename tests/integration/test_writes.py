"""File sinks, and the checks that gate them."""

import gzip
import json
import re

import pyarrow.parquet as pq
import pytest

from tests.support import query

DAYS = "from (values (1, date '2026-01-31', 'a/b'), (2, date '2026-02-01', null), (3, date '2026-02-01', 'a/b')) t(id, day, k)"


def write(project, sql, options="strategy: 'replace'", entity="sales"):
    return project.write({"pipelines/p.sql": f"INSERT INTO {{{{ sink('lake', '{entity}', {options}) }}}}\n{sql}"}).run()


@pytest.fixture(params=["native", "arrow"])
def tiered(project, request):
    return project.engine("force_universal: true") if request.param == "arrow" else project


@pytest.mark.parametrize(
    ("options", "file", "text"),
    [
        ("format: 'csv'", "sales/sales.csv", 'a,b,c\n"x,y",,"[""z""]"\n"",1,\n'),
        ("format: 'csv', delimiter: ';', path: 'eu'", "eu/sales.csv", 'a;b;c\nx,y;;"[""z""]"\n"";1;\n'),
        ("path: 'eu/report.tsv'", "eu/report.tsv", 'a\tb\tc\nx,y\t\t"[""z""]"\n""\t1\t\n'),
        ("format: 'json'", "sales/sales.json", '{"a":"x,y","b":null,"c":["z"]}\n{"a":"","b":1,"c":null}\n'),
    ],
)
def test_text_formats(tiered, options, file, text):
    write(
        tiered, "from (values ('x,y', null, ['z']), ('', 1, null)) t(a, b, c)", f"strategy: 'replace', {options}"
    ).ok()
    assert tiered.files() == [file] and (tiered / f"out/{file}").read_text() == text


def test_a_gzipped_json_array(project):
    write(project, "select 1 as a", "strategy: 'replace', path: 'a.json.gz', layout: 'array'").ok()
    assert json.loads(gzip.decompress((project / "out/a.json.gz").read_bytes())) == [{"a": 1}]


def test_parquet_keeps_what_duckdb_would_round(tiered):
    sql = "select sum(9007199254740993) as total, [sum(1)] as nested, interval '1.000001 second' as span, uuid() as u"
    write(tiered, sql).ok()
    (row,) = pq.read_table(tiered / "out/sales/sales.parquet").to_pylist()
    assert (row["total"], row["span"], str(row["nested"][0])) == (9007199254740993, "00:00:01.000001", "1")
    assert "column 'h'" in write(tiered, "select 170141183460469231731687303715884105727::hugeint as h").error()


def test_replace_removes_its_own_appends_and_nothing_else(project):
    for _ in range(2):
        write(project, "select 1 as a", "path: '.'").ok()
    assert [bool(re.fullmatch(r"sales-[0-9a-f]{32}\.parquet", name)) for name in project.files()] == [True, True]
    others = ["notes.txt", f"sales-eu-{'0' * 32}.parquet", "sales-eu.parquet", "sales.csv"]
    project.write({f"out/{name}": "keep" for name in others})
    write(project, "select 1 as a where false", "path: '.', strategy: 'replace'").ok()
    assert project.files() == [*others, "sales.parquet"]
    assert pq.read_table(project / "out/sales.parquet").to_pydict() == {"a": []}


def test_an_empty_append_creates_nothing(project):
    assert write(project, "select 1 as a where false", "format: 'csv'").ok().nodes["lake.sales"].work.rows == 0
    assert not (project / "out").exists()


def test_replace_keeps_the_files_permissions(project):
    write(project, "select 1 as a").ok()
    (project / "out/sales/sales.parquet").chmod(0o600)
    write(project, "select 2 as a").ok()
    assert (project / "out/sales/sales.parquet").stat().st_mode & 0o777 == 0o600


def test_date_partitions_replace_only_those_that_receive_rows(tiered):
    options = "strategy: 'replace', format: 'csv', path: 'by/{yyyy}/{MM}', partition_by: 'day'"
    assert write(tiered, DAYS, options).ok().nodes["lake.sales"].work.rows == 3
    write(tiered, f"{DAYS} where id = 3", options).ok()
    write(tiered, f"{DAYS} where false", options).ok()
    assert {name: (tiered / f"out/{name}").read_text() for name in tiered.files()} == {
        "by/2026/01/sales.csv": "id,day,k\n1,2026-01-31,a/b\n",
        "by/2026/02/sales.csv": "id,day,k\n3,2026-02-01,a/b\n",
    }
    assert "PZ0219: column 'day' holds NULL" in write(tiered, f"{DAYS} union all select 4, null, 'x'", options).error()
    assert len(tiered.files()) == 2


def test_partition_values_stay_text_in_folder_names(project):
    write(
        project,
        f"{DAYS} union all select 4, date '2026-02-01', '../../x'",
        "strategy: 'replace', partition_by: ['k', 'day']",
    ).ok()
    assert [name.removesuffix("/sales.parquet") for name in project.files("out/sales")] == [
        "k=..%2F..%2Fx/day=2026-02-01",
        "k=__HIVE_DEFAULT_PARTITION__/day=2026-02-01",
        "k=a%2Fb/day=2026-01-31",
        "k=a%2Fb/day=2026-02-01",
    ]
    files = [str(project / "out/sales" / name).replace("[", "[[]") for name in project.files("out/sales")]
    assert query(f"SELECT id, k FROM read_parquet({[f.replace(chr(39), '?') for f in files]}) ORDER BY id") == [
        (1, "a/b"),
        (2, None),
        (3, "a/b"),
        (4, "../../x"),
    ]


def test_no_partition_is_published_unless_all_can_be(project):
    project.write({"out/sales/id=1/sales.csv": "old", "out/sales/id=3": "a file where a folder must go"})
    write(project, DAYS, "strategy: 'replace', format: 'csv', partition_by: 'id'").error()
    assert project.files() == ["sales/id=1/sales.csv", "sales/id=3"]
    assert (project / "out/sales/id=1/sales.csv").read_text() == "old"


def checked(project, check, sql="from (values (1, 2.5, 'NO'), (1, 3.0, null), (null, 3.0, 'SE')) t(id, n, c)"):
    project.write({"pipelines/up.sql": sql, "pipelines/configs/up.yml": f"pipeline: up\nchecks:\n  - {check}\n"})
    return write(project, "select * from {{ ref('up') }}")


@pytest.mark.parametrize(
    ("check", "name", "message"),
    [
        ("not_null: [id, c]", "not_null_id_c", "2 violation(s)\nid=1, n=3.0, c=NULL\nid=NULL, n=3.0, c=SE"),
        ("unique: id", "unique_id", "1 violation(s)\nid=1, occurrences=2"),
        ("unique: {columns: [n], sample_values: false}", "unique_n", "1 violation(s) (samples disabled)"),
        ("row_count: {min: 4}", "row_count", "1 violation(s): row_count=3, min=4"),
        (
            "accepted_values: {column: c, values: [NO, 007]}",
            "accepted_values_c",
            "1 violation(s)\nid=NULL, n=3.0, c=SE",
        ),
        ("accepted_values: {column: n, values: [3, 2]}", "accepted_values_n", "1 violation(s)\nid=1, n=2.5, c=NO"),
        (
            "custom_sql: {name: low, sql: 'select n from staging.up where n < 3; -- why'}",
            "low",
            "1 violation(s)\nn=2.5",
        ),
    ],
)
def test_a_failed_check_blocks_every_sink_below(project, check, name, message):
    project.write({"out/sales/sales.parquet": "yesterday"})
    run = checked(project, check)
    assert run.error().startswith("PZ0510") and message + "\npz: " in run.error()
    assert run.statuses == {"up": "success", "p": "success", f"check_up_{name}": "failed", "lake.sales": "skipped"}
    assert (project / "out/sales/sales.parquet").read_text() == "yesterday"


@pytest.mark.parametrize(
    "check",
    [
        "not_null: [n]",
        "unique: [id, n]",
        "row_count: {min: 3, max: 3}",
        "accepted_values: {column: n, values: [2.50, 3]}",
    ],
)
def test_a_passed_check_lets_the_sink_write(project, check):
    assert checked(project, check).ok().statuses["lake.sales"] == "success"


@pytest.mark.parametrize(
    ("newest", "fresh"),
    [
        ("now() - interval 1 hour", True),
        ("current_date", True),
        ("(now() - interval 3 day)::timestamp", False),
        ("null::date", False),
    ],
)
def test_freshness(project, newest, fresh):
    run = checked(project, "freshness: {column: t, max_age: 2d}", f"select {newest} as t")
    assert run.ok() if fresh else re.search(r"max\(t\)=.*, max_age=2d", run.error())


@pytest.mark.parametrize(("on_fail", "code"), [("alarm", 1), ("warn", 0)])
def test_alarm_and_warn_let_writes_go_ahead(project, on_fail, code):
    run = checked(project, f"not_null: {{columns: [id], on_fail: {on_fail}}}")
    assert (run.outcome.exit_code, project.files()) == (code, ["sales/sales.parquet"])
    assert "1 violation(s)" in (run.errors + run.notes)[0]


def test_a_redacted_column_stays_out_of_samples(project):
    error = checked(project, "not_null: [id]\ncolumns: [{name: C, redact: true}]").error()
    assert "c=•••" in error and "SE" not in error


def test_each_partition_keeps_the_pipelines_order(project):
    write(
        project, "select i % 2 as k, i from range(9000) t(i) order by i", "strategy: 'replace', partition_by: 'k'"
    ).ok()
    assert pq.ParquetFile(project / "out/sales/k=0/sales.parquet").read()["i"].to_pylist() == list(range(0, 9000, 2))


def test_two_connections_cannot_write_one_file(project):
    project.append("connections.yml", "other: {connector: localfiles, root: '${OUT}'}\n")
    project.write({"pipelines/p.sql": "INSERT INTO [{{ sink('lake', 'x') }}, {{ sink('other', 'x') }}] select 1"})
    assert "PZ0206" in project.pz("run", code=2, env={"OUT": str(project / "out")}).stderr


def test_a_bare_name_cannot_go_round_a_gate(project):
    project.write({"data/t.csv": "id,n\n1,1\n", "pipelines/a.sql": "from {{ source('raw', 't') }}"}).engine(
        "threads: 1"
    )
    assert "does not exist" in write(project, "from {{ source('raw', 't') }} join a using (id)").error()


def test_accepted_values_compares_floats_and_times_by_value(project):
    checks = "accepted_values: {column: n, values: [0.00001]}\n  - accepted_values: {column: t, values: [2026-01-01]}"
    checked(project, checks, "select 0.00001::double as n, timestamp '2026-01-01' as t").ok()
