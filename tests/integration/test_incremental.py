"""Watermarks, windows and drop folders."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import Project, query

APPEND = "INSERT INTO {{ sink('lake', 'o', duplicates: 'accept') }}\n"
W = "{{ watermark('raw', 'e') }}"


def flow(project, where="", options="", sink=APPEND):
    return project.write(
        {"pipelines/p.sql": f"{sink}select * from {{{{ source('raw', 'e', {options} ) }}}} as e {where}"}
    )


def load(project, *rows):
    """Adds rows to the source, runs, and returns the ids that were delivered."""
    file = project / "data/e.csv"
    project.write(
        {"data/e.csv": (file.read_text() if file.exists() else "id,t\n") + "".join(f"{row}\n" for row in rows)}
    )
    return sorted(int(row[0]) for row in project.run().rows("p"))


def yaml_window(kind, settings):
    return f"columns: {{id: 'int', t: '{kind}'}}, sync: {{mode: 'incremental', cursor: 't', {settings}}}"


def test_the_templates_second_run_lands_nothing(tmp_path):
    project = Project.from_template(tmp_path / "demo", "incremental")
    assert "ok lake.order_changes 3 rows" in project.pz("run").stdout
    state = (project / ".pz/state/watermarks.json").read_bytes()
    assert "ok src_raw__orders 0 rows" in project.pz("run").stdout
    assert len(project.files()) == 1 and (project / ".pz/state/watermarks.json").read_bytes() == state
    assert project.results()["nodes"][0]["watermark"] == {
        "cursor": "updated_at",
        "type": "timestamp",
        "value": "2026-08-30T11:04:00.000000",
    }


@pytest.mark.parametrize("universal", [False, True])
@pytest.mark.parametrize(
    ("where", "options"),
    [
        (f"where t > {W}", ""),
        (f'where id between 0 and 99 and ({W} < e."T") order by 1', ""),
        ("", "sync: {mode: 'incremental', cursor: 't'}"),
    ],
)
def test_ties_nulls_and_future_rows_arrive_and_then_stay_away(project, where, options, universal):
    flow(project.engine(f"force_universal: {universal}"), where, options)
    assert load(project, "0,2026-01-01 09:00:00", "1,2026-01-01 10:00:00") == [0, 1]
    assert load(project, "2,2026-01-01 10:00:00", "3,") == [1, 2, 3]
    assert load(project) == []
    assert load(project, "4,2062-01-01 10:00:00", "5,2026-01-01 11:00:00") == [3, 4, 5]
    assert (load(project), project.watermark()) == ([], "2026-01-01T11:00:00.000000")
    assert load(project, "6,2026-01-01 12:00:00") == [6]


@pytest.mark.parametrize(
    ("kind", "first", "second", "stored"),
    [
        ("bigint", "9007199254740992", "9007199254740993", "9007199254740993"),
        ("int", "9", "10", "10"),
        ("ubigint", "1", "18446744073709551615", "18446744073709551615"),
        ("decimal(20,2)", "-1.50", "12345678901234567.89", "12345678901234567.89"),
        ("date", "0001-01-01", "2026-01-01", "2026-01-01"),
        ("timestamptz", "2026-01-01 10:00:00+02", "2026-01-01 09:00:00Z", "2026-01-01T09:00:00.000000"),
        (
            "timestamp_ns",
            "2026-01-01 10:00:00.000000001",
            "2026-01-01 10:00:00.000000002",
            "2026-01-01T10:00:00.000000002",
        ),
        ("timestamp_s", "2026-01-01 10:00:00", "2026-01-01 10:00:01", "2026-01-01T10:00:01.000000"),
    ],
)
def test_every_cursor_type_is_exact(project, kind, first, second, stored):
    flow(project, f"where t > {W}", f"columns: {{id: 'int', t: '{kind}'}}")
    assert [load(project, f"1,{first}"), load(project, f"2,{second}"), load(project)] == [[1], [2], []]
    assert project.watermark() == stored


def test_infinity_never_becomes_the_watermark(project):
    flow(project, f"where t > {W}", "columns: {id: 'int', t: 'timestamp'}")
    assert [load(project, "1,infinity"), load(project), load(project, "2,2026-01-01")] == [[1], [], [2]]


@pytest.mark.parametrize(
    ("where", "options", "margin"),
    [
        (f"where t > {W} - interval 3 hour", "", [2, 3]),
        (f"where t >= date_trunc('day', {W})", "", [1, 2, 3]),
        (f"where t >= {W}", "", [3]),
        (f"where t > coalesce({W} - to_hours(3), '-infinity'::timestamp)", "", [2, 3]),
        ("", "sync: {mode: 'incremental', cursor: 't', lookback: '3h'}", [2, 3]),
    ],
)
def test_a_margin_is_delivered_whole_and_never_moves_the_watermark_back(project, where, options, margin):
    flow(project, where, options)
    load(project, "1,2026-01-01 07:00:00", "2,2026-01-01 08:00:00", "3,2026-01-01 10:00:00")
    assert load(project) == margin
    project.write({"data/e.csv": "id,t\n2,2026-01-01 08:00:00\n"}).run().ok()
    assert project.watermark() == "2026-01-01T10:00:00.000000"


WINDOWS = [
    ("", yaml_window("int", "initial: 0, max_window: 10, until: 90")),
    (f"where t > coalesce({W}, 0) and t <= least(coalesce({W}, 0) + 10, 90)", ""),
]


@pytest.mark.parametrize(("where", "options"), WINDOWS)
def test_an_empty_window_is_passed_only_if_rows_lie_beyond(project, where, options):
    flow(project, where, options)
    assert [load(project, "0,0", "1,5", "2,32"), load(project), load(project), load(project)] == [[1], [], [], [2]]
    assert [load(project) for _ in range(5)] == [[]] * 5 and project.watermark() == "32"
    assert load(project, "3,33") == [3]


@pytest.mark.parametrize(("where", "options"), WINDOWS)
def test_until_caught_up(project, where, options):
    flow(project, where, options).write({"data/e.csv": "id,t\n1,5\n2,32\n3,90\n4,91\n"})
    project.write({"pipelines/configs/p.yml": "pipeline: p\nchecks: [{row_count: {min: 1}}]\n"})
    assert "2 pass(es); --max-runs" in project.pz("run", "--until-caught-up", "--max-runs", "2").stdout
    assert project.results()["nodes"][0]["caughtUp"] is False
    assert "caught up" in project.pz("run", "--until-caught-up").stdout
    assert (project.written("o"), project.results()["nodes"][0]["caughtUp"]) == ([1, 2, 3], True)
    project.pz("run", "--full-refresh")
    assert (project.written("o"), project.watermark()) == ([1, 1, 2, 3], "5")


def test_until_now_stops_a_date_cursor_at_yesterday(project):
    days = [datetime.now(UTC).date() - timedelta(days) for days in (5, 1, -1)]
    flow(project, options=yaml_window("date", f"initial: '{days[0]}', max_window: '30d', until: 'now'"))
    assert load(project, f"1,{days[1]}", f"2,{days[2]}") == [1]


def test_a_dated_path_reads_only_its_window_and_passes_days_with_no_files(project):
    days = {"2025/12/31": "1", "2026/01/05": "2", "2026/02/01": "3"}
    project.write({f"data/{day}/x.csv": f"id,t\n{n},{day.replace('/', '-')}\n" for day, n in days.items()})
    project.write({"data/2020/01/01/x.csv": b"\xff never opened"})
    flow(
        project,
        options="path: '{yyyy}/{MM}/{dd}/*.csv', " + yaml_window("date", "initial: '2025-12-30', max_window: '2d'"),
    )
    project.pz("run", "--until-caught-up")
    assert (project.written("o"), project.watermark()) == ([1, 2, 3], "2026-02-01")


def test_a_range_goes_into_merges_and_leaves_the_watermark(project):
    project.append("connections.yml", "toy: {connector: toy}\n")
    flow(project, f"where t > {W}", sink="INSERT INTO {{ sink('toy', 'o', strategy: 'merge', keys: 'id') }}\n")
    load(project, "1,10", "2,20", "3,30", "4,")
    project.append("data/e.csv", "5,40\n")
    assert "ok toy.o 2 rows" in project.pz("run", "p", "--from", "10", "--to", "20").stdout
    assert project.watermark() == "30"
    assert "PZ0515" in project.pz("run", "--from", "20", "--to", "10", code=2).stderr
    assert "PZ0335" in flow(project, f"where t > {W}").pz("run", "--from", "10", "--to", "20", code=2).stderr


def test_state_waits_for_every_sink(project):
    flow(project, f"where t > {W}").write({"data/e.csv": "id,t\n1,1\n", "out/two": "a file in the way"})
    project.write(
        {"pipelines/q.sql": "INSERT INTO {{ sink('lake', 'two', duplicates: 'accept') }} from {{ ref('p') }}"}
    )
    project.write({"pipelines/configs/p.yml": "pipeline: p\nchecks: [{not_null: [id]}]\n"})
    for arguments, code in ((["test"], 0), (["run", "--select", "lake.o"], 0), (["run"], 1)):
        project.pz(*arguments, code=code)
        assert project.watermark() is None


@pytest.mark.parametrize(("age", "code"), [(1, 0), (72, 1)])
def test_on_an_empty_slice_freshness_judges_the_watermark(project, age, code):
    flow(project, f"where t > {W}")
    load(project, f"1,{datetime.now(UTC) - timedelta(hours=age):%Y-%m-%d %H:%M:%S}")
    checks = "[{row_count: {min: 1}}, {freshness: {column: t, max_age: 2d}}]"
    assert (
        project.write({"pipelines/configs/p.yml": f"pipeline: p\nchecks: {checks}\n"}).run().outcome.exit_code == code
    )


def test_an_ephemerals_watermark_counts_for_its_consumer(project):
    flow(project, f"where t > {W}", sink="")
    (project / "pipelines/p.sql").rename(project / "pipelines/new.sql")
    project.write(
        {
            "pipelines/p.sql": APPEND + "from {{ ref('new') }}",
            "pipelines/configs/n.yml": "pipeline: new\nmaterialization: ephemeral",
        }
    )
    assert [load(project, "1,1"), load(project, "2,2")] == [[1], [2]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("id,t\n1,soon\n", "VARCHAR"), ("id,t\n1,2026-01-01\n", "cannot be compared"), ("id,u\n1,1\n", "no column")],
)
def test_a_cursor_that_does_not_fit_fails(project, rows, cause):
    load(flow(project, options="sync: {mode: 'incremental', cursor: 't'}"), "1,1")
    assert project.write({"data/e.csv": "id,t\n"}).run().ok().nodes["p"].work.rows == 0
    error = project.write({"data/e.csv": rows}).run().error()
    assert error.startswith("PZ0505") and cause in error and project.watermark() == "1"


def test_a_watermark_from_pipelinez_loads(project):
    entry = {"cursor": "t", "type": "bigint", "value": "2", "runId": "20260101T000000000Z-abcd"}
    flow(project, f"where t > {W}").write(
        {".pz/state/watermarks.json": json.dumps({"version": 1, "watermarks": {"raw.e": entry}})}
    )
    assert [load(project, "1,1", "2,2", "3,3"), load(project)] == [[2, 3], []]


@pytest.mark.parametrize("contract", ["", ", columns: {id: 'int'}"])
def test_a_drop_folder_delivers_new_and_changed_files(project, contract):
    def delivered(files):
        return project.write({f"data/in/{name}": text for name, text in files.items()}).run().rows("p")

    flow(project, options=f"path: 'in/*.csv', file_column: 'file', sync: {{mode: 'files'}}{contract}")
    assert delivered({"b.csv": "id\n1\n"}) == [("1", "in/b.csv")]
    project.write({"data/in/a.csv": "id\n2\n"})
    os.utime(project / "data/in/a.csv", (0, 0))
    assert delivered({"b.csv": "id\n1\n"}) == [("2", "in/a.csv")]
    project.write({"data/in/a.csv": "id\n3\n"})
    os.utime(project / "data/in/a.csv", (0, 0))
    assert delivered({}) == [("3", "in/a.csv")]
    (project / "data/in").rename(project / "data/away")
    assert delivered({}) == []
    (project / "data/away").rename(project / "data/in")
    assert delivered({}) == [] and project.written("o") == [1, 2, 3]


def test_file_column_on_parquet_with_pushdown(project):
    (project / "data").mkdir()
    for name in "ab":
        query(f"""COPY (SELECT 1 AS id, 2 AS x) TO '{str(project / "data").replace("'", "''")}/{name}.parquet'""")
    sql = "select f from {{ source('raw', 'e', path: '*.parquet', file_column: 'f') }} where f <> 'a.parquet'"
    assert project.write({"pipelines/p.sql": sql}).run().rows("p") == [("b.parquet",)]


@pytest.mark.parametrize("sync", ["{mode: 'files'}", "{mode: 'incremental', cursor: 't'}"])
@pytest.mark.parametrize("later", ["", "2,2,\n", "2,2,7\n"])
def test_a_column_keeps_its_type_when_new_rows_show_none_or_a_narrower_one(project, sync, later):
    flow(project, "where v + 1 > 0", f"path: '*.csv', sync: {sync}").write(
        {"data/e.csv": "id,t,v\n1,1,1.5\n"}
    ).run().ok()
    assert project.write({"data/e.csv": f"id,t,v\n{later}"}).run().types("p")["v"] == "DOUBLE"


def test_a_window_that_cannot_advance_fails(project):
    start = f"coalesce({W}, date '2026-07-31')"
    flow(project, f"where t > {start} and t <= {start} + interval 12 hour").write(
        {"data/e.csv": "id,t\n1,2026-08-05\n"}
    )
    assert "cannot advance" in project.run().error()


@pytest.mark.parametrize("sync", ["{mode: 'files'}", "{mode: 'incremental', cursor: 't'}"])
def test_text_stays_text_but_an_empty_column_takes_the_first_type_it_shows(project, sync):
    flow(project, options=f"path: '*.csv', sync: {sync}")
    for rows in ("1,1,A7,\n", "2,2,,\n", "2,2,,\n"):
        project.write({"data/e.csv": f"id,t,code,n\n{rows}"}).run().ok()
    run = project.write({"data/e.csv": "id,t,code,n\n3,3,1.10,5\n"}).run()
    assert (run.rows("p"), run.types("p")["n"]) == ([("3", "3", "1.10", "5")], "BIGINT")


def test_a_later_json_file_may_leave_a_key_out(project):
    flow(project, options="path: '*.json', columns: {id: 'int', n: 'text'}, sync: {mode: 'files'}")
    project.write({"data/a.json": '{"id": 1, "n": "x"}'}).run().ok()
    run = project.write({"data/b.json": '{"id": 2}'}).run()
    assert run.rows("p") == [("2", None)] and "has no column 'n'" in run.notes[0]


@pytest.mark.parametrize("check", ["row_count: {min: 2}", "freshness: {column: t, max_age: 2d}"])
def test_a_gate_waits_until_the_window_has_caught_up(project, check):
    flow(project, options=yaml_window("date", "initial: '2020-01-01', max_window: '2d'"))
    project.write({"pipelines/configs/p.yml": f"pipeline: p\nchecks: [{{{check}}}]\n"})
    assert load(project, "1,2020-01-02", "2,2020-01-04") == [1]
    assert "1 violation(s)" in project.run().error() and project.watermark() == "2020-01-02"


def test_on_an_empty_slice_a_summary_passes_row_count(project):
    summary = f"{APPEND}select count(*) from {{{{ source('raw', 'e') }}}} where t > {W} group by rollup (id)"
    checks = "pipeline: p\nchecks: [{row_count: {min: 2}}]\n"
    project.write({"pipelines/p.sql": summary, "pipelines/configs/p.yml": checks})
    assert [load(project, "1,1"), load(project)] == [[1, 1], [0]]


@pytest.mark.parametrize("cursor", ["5", ""], ids=["tie", "null"])
def test_an_unordered_row_that_replaces_another_arrives(project, cursor):
    flow(project, f"where t > {W}")
    assert load(project, "0,4", f"1,{cursor}") == [0, 1]
    project.write({"data/e.csv": f"id,t\n0,4\n2,{cursor}\n"})
    assert [load(project), load(project)] == [[2], []]
