"""Appends and merges, and how they go on after a failure."""

import json
import signal
import socket
from urllib.parse import quote

import pytest

from pz_connectors.conformance import VECTORS, NotApplicable
from pz_connectors.http import PLUGIN
from pz_shell.api.conformance import trial
from tests.api_server import DROP, HANG, status
from tests.support import wait_for

APPEND = {"path": "/o", "rows_per_request": 2}
MERGE = {"path": "/o/{key}", "strategy": "merge", "keys": "id"}
FIVE = "select i as id from range(5, 0, -1) t(i)"
ROWS = [{"id": n} for n in range(1, 6)]


def sink(project, api, write=APPEND, sql=FIVE, **options):
    return api.connect(project, write=write, **options).write(
        {"pipelines/t.sql": f"INSERT INTO {{{{ sink('api', 'e') }}}}\n{sql}"}
    )


def keys(api):
    return [seen.headers["Idempotency-Key"] for seen in api.seen]


# An API is told each row, and cannot be asked to keep a newer one.
@pytest.mark.parametrize("vector", [name for name in VECTORS if name != "an_older_row_never_overwrites"])
def test_conformance(tmp_path, api, vector):
    merges = vector.startswith("merge")

    def read(entity):
        return {"path": f"/{quote(entity)}", "items": "/data", "pagination": {"strategy": "offset", "size": 20000}}

    def write(entity):
        return {"path": f"/{quote(entity)}" + "/{key}" * merges}

    try:
        VECTORS[vector](trial(PLUGIN, tmp_path, {"base_url": api.url}, native=False, read=read, write=write))
    except NotApplicable as reason:
        pytest.skip(str(reason))


def test_an_append_sends_sorted_batches_each_with_a_key_of_its_own(project, api):
    sink(project, api, sql="select 1 as id from range(4) union all select 0").run().ok()
    assert [seen.body for seen in api.seen] == [b'[{"id":0},{"id":1}]', b'[{"id":1},{"id":1}]', b'[{"id":1}]']
    sink(project, api, {**APPEND, "body_format": "ndjson", "method": "patch"}).run().ok()
    assert (api.seen[3].method, api.seen[3].body) == ("PATCH", b'{"id":1}\n{"id":2}\n')
    project.run().ok()
    sink(project, api, sql=f"{FIVE} limit 0").run().ok()
    assert len(set(keys(api))) == len(api.seen) == 9 and len({seen.port for seen in api.seen}) == 3


def test_values_leave_exactly(project, api):
    values = {
        "12345678901234567.890123456::decimal(38,9)": "12345678901234567.890123456",
        "(-0.5)::decimal(2,2)": "-0.50",
        "170141183460469231731687303715884105727": "170141183460469231731687303715884105727",
        "0.1::double + 0.2::double": "0.30000000000000004",
        "timestamp '2026-01-01 10:00:00.000001'": '"2026-01-01T10:00:00.000001"',
        "timestamptz '2026-01-01 10:00:00+02'": '"2026-01-01T08:00:00Z"',
        "'a\"\\' || chr(10) || chr(1) || chr(0) || 'é,'": '"a\\"\\\\\\n\\u0001\\u0000é,"',
        "('{\"a\":' || chr(10) || '1.10}')::json": '{"a": 1.10}',
        "{'d': [1.50, null], 'm': map {1: date '2026-01-02'}, 'e': []::int[]}": '{"d":[1.50,null],"m":{"1":"2026-01-02"},"e":[]}',
        "'\\xFF'::blob": '"/w=="',
        "null::int[]": "null",
    }
    sink(project, api, sql="select " + ", ".join(f'{sql} as "c\'{n}"' for n, sql in enumerate(values))).run().ok()
    assert (
        api.seen[0].body.decode()
        == "[{" + ",".join(f'"c\'{n}":{text}' for n, text in enumerate(values.values())) + "}]"
    )


def test_a_merge_puts_each_winner_at_its_key(project, api):
    sql = "from (values ('a/b ?', 1), ('a/b ?', 2), ('c', 1)) t(id, n)"
    sink(project, api, {**MERGE, "order_by": "n"}, sql).run().ok()
    sent = [(seen.method, seen.target, json.loads(seen.body)["n"]) for seen in api.seen]
    assert sent == [("PUT", "/o/a%2Fb%20%3F", 2), ("PUT", "/o/c", 1)]


@pytest.mark.parametrize(
    ("write", "sql", "code"),
    [
        (MERGE, "from (values ('a'), ('..')) t(id)", "PZ0734"),
        (MERGE, "from (values ('a'), (null)) t(id)", "PZ0521"),
        (MERGE, "select [1] as id", "PZ0734"),
        (APPEND, "from (values (1), (2), ('nan'::double)) t(id)", "PZ0706"),
    ],
)
def test_nothing_is_sent_if_a_row_cannot_be(project, api, write, sql, code):
    assert code in sink(project, api, write, sql).run().error() and not api.seen


def test_nothing_is_sent_past_a_failed_check(project, api):
    sink(project, api).write({"pipelines/configs/t.yml": "pipeline: t\nchecks:\n  - row_count: {max: 1}"}).run().error()
    assert not api.seen


def test_an_automatic_retry_repeats_one_request_with_its_key(project, api):
    api.cues = [None, lambda seen: api.fallback(seen) and DROP, status(503), None, status(429)]
    sink(project, api).run().ok()
    assert api.tables["o"] == ROWS and [keys(api).index(key) for key in keys(api)] == [0, 1, 1, 1, 4, 4]


@pytest.mark.parametrize(("write", "step"), [(APPEND, 2), (MERGE, 1)])
def test_a_failure_reports_how_far_it_got_and_a_retry_goes_on(project, api, write, step):
    api.cues = [None, status(400), None, status(302, Location="/login")]
    assert f"stopped after {step} of 5 row(s)" in sink(project, api, write).run().notes[0]
    assert project.results()["nodes"][-1]["delivery"] == {
        "abort_semantics": "none",
        "rows_visible": step,
        "resumed_rows": 0,
    }
    assert "302" in project.retry().error()
    assert f'"resumedRows":{2 * step}' in project.pz("retry", "--log-format", "json").stdout.replace(" ", "")
    assert api.tables["o"] == ROWS and [keys(api).index(key) for key in keys(api)][:5] == [0, 1, 1, 3, 3]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_retry_after_a_signal_repeats_only_the_request_in_flight(project, api, sent):
    api.cues = [None, lambda seen: api.fallback(seen) and HANG]
    process = sink(project, api).start("run")
    wait_for(lambda: len(api.keys) == 2)
    process.send_signal(sent)
    process.communicate(timeout=20)
    assert "resumed past 2 delivered row(s)" in project.pz("retry").stdout
    assert api.tables["o"] == ROWS and [keys(api).index(key) for key in keys(api)] == [0, 1, 1, 3]


def test_a_node_timeout_interrupts_a_delivery(project, api):
    api.cues = [None, HANG]
    assert "PZ0525" in sink(project, api).engine("node_timeout: 1s").run().error()


def test_a_retry_goes_on_after_an_edit_that_spares_the_confirmed_rows(project, api):
    api.cues = [None, status(400)]
    sink(project, api).run().error()
    assert sink(project, api, sql="select error('broken') as id").retry().error()
    sink(project, api, sql=f"{FIVE} where i <> 3").retry().ok()
    assert [row["id"] for row in api.tables["o"]] == [1, 2, 4, 5]


@pytest.mark.parametrize(("committed", "expected"), [(True, [1, 2]), (False, [1, 2, 2, 3, 4, 5])])
def test_an_append_whose_confirmed_rows_have_changed_waits_for_the_user(project, api, committed, expected):
    api.cues = [None, status(400)]
    sink(project, api).run().error()
    assert "PZ0712" in sink(project, api, sql=f"{FIVE} where i > 1").retry().error() and len(api.seen) == 2
    project.pz("retry", "--assume-committed" if committed else "--assume-not-committed", "api.e")
    assert [row["id"] for row in api.tables["o"]] == expected


def test_a_merge_whose_confirmed_rows_have_changed_starts_again(project, api):
    api.cues = [None, status(400)]
    sink(project, api, MERGE).run().error()
    sink(project, api, MERGE, "select i as id, 'new' as v from range(1, 3) t(i)").retry().ok()
    assert api.tables["o"] == [{"id": 1, "v": "new"}, {"id": 2, "v": "new"}]


def test_an_unanswered_request_is_repeated_as_it_was(project, api):
    api.cues = [None, lambda seen: api.fallback(seen) and DROP, status(429), status(429)]
    sink(project, api).run().error()
    sink(project, api, {**APPEND, "rows_per_request": 3}).retry().ok()
    assert api.tables["o"] == ROWS


def test_an_append_whose_unanswered_rows_have_changed_waits_for_the_user(project, api):
    api.cues = [lambda seen: api.fallback(seen) and status(504)] * 3
    sink(project, api).run().error()
    assert "got no answer" in sink(project, api, sql=f"{FIVE} where i <> 2").retry().error()
    sink(project, api).retry().ok()
    assert api.tables["o"] == ROWS


def test_an_append_that_reached_no_server_may_go_elsewhere(project, api):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        sink(project, api, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}").run().error()
    sink(project, api).retry().ok()
    assert api.tables["o"] == ROWS


def test_a_refusal_shows_no_redacted_value(project, api):
    api.cues = [lambda seen: status(422, seen.body)]
    project.write({"pipelines/configs/t.yml": "pipeline: t\ncolumns:\n  - {name: id, redact: true}"})
    error = sink(project, api, MERGE, "select 'annika' as id").run().error()
    assert "PUT /o/{key} was answered with 422" in error and "annika" not in error
