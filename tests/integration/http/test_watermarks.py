"""Watermarks, windows, capped crawls and delta links."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.api_server import status

NEW = {
    "columns": {"id": "bigint"},
    "query": {"after": "{{ watermark }}"},
    "pagination": {"strategy": "page"},
    "sync": {"mode": "incremental", "cursor": "id"},
}
BY_N = {**NEW, "columns": {"id": "bigint", "n": "bigint"}, "sync": {"mode": "incremental", "cursor": "n"}}
BY_TIME = {**NEW, "columns": {"id": "bigint", "at": "timestamp"}, "sync": {"mode": "incremental", "cursor": "at"}}


def cursors(api, name, values):
    api.cursor, api.tables["e"] = name, [{"id": id, name: value} for id, value in enumerate(values, 1)]


def ids(run):
    return [int(row[0]) for row in run.rows("t")]


def test_ties_and_nulls_arrive_although_the_api_is_strict(project, api):
    cursors(api, "at", ["2026-01-01T09:00:00Z", "2026-01-01T10:00:00Z"])
    assert ids(api.connect(project, BY_TIME).run()) == [1, 2] and set(api.asked("after")) == {None}
    assert ids(project.run()) == [] and api.asked("after")[-1] == "2026-01-01T09:59:59Z"
    api.tables["e"] += [{"id": 3, "at": "2026-01-01T10:00:00Z"}, {"id": 4, "at": None}]
    assert ids(project.run()) == [2, 3, 4] and ids(project.run()) == []


def test_an_unchanged_raw_source_lands_nothing(project, api):
    api.connect(project, {**NEW, "columns": None, "cursor": "id", "cursor_type": "bigint"})
    assert len(project.run().rows("t")) == 5 and project.run().rows("t") == []


def test_a_watermark_in_sql_goes_into_a_body(project, api):
    api.routes["/e"] = {"data": [{"id": 1, "at": "2026-01-01T10:00:00.5Z"}]}
    read = {
        **BY_TIME,
        "sync": None,
        "query": None,
        "pagination": None,
        "method": "post",
        "body": {"since": "{{ watermark }}"},
    }
    api.connect(project, {**read, "watermark_format": "epoch_ms", "watermark_inclusive": True})
    project.append("pipelines/t.sql", " where \"at\" > {{ watermark('api', 'e') }}").run().ok()
    assert project.run().rows("t") == []
    assert [json.loads(seen.body) for seen in api.seen] == [{"since": None}, {"since": 1767261600500}]


def test_a_capped_crawl_advances_on_each_run_even_inside_equal_cursors(project, api):
    cursors(api, "n", [1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 4, 5])
    api.connect(project, {**BY_N, "max_pages": 1})
    marks = [(project.run().nodes["src_api__e"].work.progress.caught_up, project.watermark("api.e")) for _ in range(5)]
    assert [mark for _, mark in marks] == ["2", "4", "5", "5", "5"] and marks[0][0] is False and marks[-1][0] is None
    assert set(project.written("o")) == set(range(1, 15))


def test_until_caught_up_repeats_a_capped_crawl(project, api):
    api.connect(project, {**NEW, "max_pages": 1}).pz("run", "--until-caught-up")
    assert project.written("o") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("values", [[9, 8, 7, 6, 5], [1, 5, 2, 6, 3]])
def test_a_capped_crawl_out_of_order_moves_nothing(project, api, values):
    cursors(api, "n", values)
    assert (
        "PZ0733" in api.connect(project, {**BY_N, "max_pages": 2}).run().error() and project.watermark("api.e") is None
    )
    assert ids(api.connect(project, {**BY_N, "max_pages": 9}).run()) == [1, 2, 3, 4, 5]


def test_a_failed_page_moves_nothing(project, api):
    api.cues = [None, status(400)]
    assert api.connect(project, NEW).run().error() and project.watermark("api.e") is None


def test_a_change_between_two_attempts_is_not_passed(project, api):
    now = datetime.now(UTC)
    cursors(api, "at", ["2026-01-01T00:00:00Z"] * 5)
    api.cues = [None, None, status(403)]
    api.connect(project, BY_TIME).run().error()
    for id, hours in ((1, 1), (5, 2)):
        api.tables["e"][id - 1]["at"] = f"{now + timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"
    assert "resumes" in project.retry().ok().notes[0] and 1 in ids(project.run())


def test_a_descending_crawl_stops_below_the_watermark(project, api):
    read = {**BY_N, "query": None, "cursor_order": "desc", "stop_at_watermark": True}
    cursors(api, "n", [7, 6, 5, 4, 3, 2, 1])
    api.connect(project, read).run().ok()
    api.tables["e"][:0], api.seen = [{"id": 8, "n": 9}, {"id": 9, "n": 7}, {"id": 10, "n": 7}], []
    assert ids(project.run()) == [8, 9, 10, 1] and api.asked("page") == ["1", "2", "3"]
    api.tables["e"][:0] = [{"id": 11, "n": 1}, {"id": 12, "n": 20}]
    assert "'n' rises from 1 to 20" in project.run().error() and project.watermark("api.e") == "9"


def test_empty_windows_are_passed_only_up_to_the_start_of_the_run(project, api):
    def day(offset):
        return f"{datetime.now(UTC) + timedelta(offset):%Y-%m-%dT%H:%M:%SZ}"

    cursors(api, "at", [day(-9)])
    query = {"after": "{{ watermark }}", "upto": "{{ window_upper }}"}
    sync = {"mode": "incremental", "cursor": "at", "initial": day(-10), "max_window": "4d"}
    api.connect(project, {**BY_TIME, "query": query, "sync": sync}).pz("run", "--until-caught-up")
    assert day(-2) < (mark := project.watermark("api.e")) < day(0) and api.asked("after")[0] == sync["initial"]
    assert ids(project.run()) == [] and project.watermark("api.e") == mark
    api.tables["e"].append({"id": 2, "at": day(0)})
    assert ids(project.run()) == [2]


@pytest.mark.parametrize(("until", "expected"), [({}, [1, 2]), ({"until": 30}, [1, 2, 3])])
def test_an_empty_window_of_numbers_is_passed_only_before_until(project, api, until, expected):
    cursors(api, "n", [1, 11, 29, 31])
    sync = {"mode": "incremental", "cursor": "n", "initial": 0, "max_window": 10, **until}
    api.connect(project, {**BY_N, "sync": sync}).pz("run", "--until-caught-up")
    assert project.written("o") == expected


DELTA = {
    "columns": {"id": "bigint"},
    "delta_pointer": "/delta",
    "pagination": {"strategy": "next_url", "pointer": "/next"},
}


def test_a_delta_link_is_stored_once_the_sinks_have_its_rows(project, api):
    api.cues = [{"data": [{"id": 1}], "next": "/more"}, {"data": [{"id": 2}], "delta": "/d?$token=a%2Fb+c"}]
    api.routes["/d"] = {"data": [{"id": 3}], "delta": "/d?$token=2"}
    assert ids(api.connect(project, {**DELTA, "query": {"first": 1}}).run()) == [1, 2]
    project.write({"pipelines/configs/t.yml": "pipeline: t\nchecks:\n  - row_count: {max: 0}"}).run().error()
    (project / "pipelines/configs/t.yml").unlink()
    assert ids(project.run()) == [3]
    api.cues = [status(410)]
    assert "--full-refresh" in project.run().error()
    assert [seen.target for seen in api.seen[2:]] == ["/d?$token=a%2Fb+c"] * 2 + ["/d?$token=2"]
    project.pz("run", "--full-refresh")
    assert api.seen[5].target == "/e?first=1"


@pytest.mark.parametrize("strategy", ["page", "offset", "link_header"])
def test_a_row_that_slides_onto_a_kept_page_is_not_lost(project, api, strategy):
    cursors(api, "at", [f"2026-01-0{day}T00:00:00Z" for day in range(1, 7)])
    api.cues = [None, None, status(403)]
    api.connect(project, {**BY_TIME, "pagination": {"strategy": strategy}}).run().error()
    api.tables["e"] = [*api.tables["e"][1:], {"id": 1, "at": "2026-01-07T00:00:00Z"}]
    run = project.retry()
    assert ids(run) == [2, 3, 4, 5, 6, 1] and "its pages have changed" in run.notes[1]


def test_a_change_during_a_crawl_is_not_passed(project, api):
    def changing(seen):
        for id in (1, 3):
            api.tables["e"][id - 1]["at"] = datetime.now(UTC).isoformat()
        return api.fallback(seen)

    cursors(api, "at", ["2026-01-01T00:00:00Z"] * 3)
    api.cues = [None, changing]
    assert "held back" in api.connect(project, BY_TIME).run().notes[0]
    assert ids(project.run()) == [1, 3] and ids(project.run()) == []


@pytest.mark.parametrize(("kind", "spelling"), [("bigint", "{}"), ("date", "2026-01-0{}")])
def test_a_range_holds_both_its_ends_although_the_api_is_strict(project, api, kind, spelling):
    rows = [{"id": id, "n": spelling.format(id)} for id in range(1, 7)]
    api.routes["/e"] = lambda seen: {"data": [row for row in rows if seen.query["a"] < row["n"] < seen.query["b"]]}
    read = {
        "columns": {"id": "bigint", "n": kind},
        "query": {"a": "{{ watermark }}", "b": "{{ window_upper }}"},
        "sync": {**BY_N["sync"], "initial": rows[0]["n"], "max_window": "9d" if kind == "date" else 9},
    }
    api.connect(project, read, {"path": "/o/{key}", "strategy": "merge", "keys": "id"})
    project.write({"pipelines/t.sql": "INSERT INTO {{ sink('api', 'e') }} select * from {{ source('api', 'e') }}"})
    project.pz("run", "--from", rows[1]["n"], "--to", rows[3]["n"])
    assert [row["id"] for row in api.tables["o"]] == [2, 3, 4]
