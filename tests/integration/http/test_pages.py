"""Pagination, requests, `for_each`, and what a read does when the server misbehaves."""

import gzip
import itertools
import json
import signal
import threading
import zlib

import pytest

from pz_pure.run.messages import RetryScheduled
from tests.api_server import DROP, HANG, Reply, status
from tests.support import wait_for

ID = {"columns": {"id": "bigint"}}
PAGED = {**ID, "pagination": {"strategy": "page"}}
ALL = [(str(n),) for n in range(1, 6)]


@pytest.mark.parametrize(
    ("pagination", "requests"),
    [
        ({"strategy": "page"}, 4),
        ({"strategy": "page", "size_param": "limit", "size": 3, "stop_on_short_page": True}, 2),
        ({"strategy": "offset"}, 4),
        ({"strategy": "offset", "size": 4}, 3),
        ({"strategy": "link_header"}, 3),
        ({"strategy": "next_url", "pointer": "/next"}, 3),
        ({"strategy": "cursor", "param": "offset", "pointer": "/token"}, 3),
        ({"strategy": "cursor", "param": "offset", "header": "x-next"}, 3),
    ],
)
def test_each_strategy_reads_to_the_end(project, api, pagination, requests):
    assert api.connect(project, {**ID, "pagination": pagination}).run().rows("t") == ALL
    assert len(api.seen) == requests and len({seen.port for seen in api.seen}) == 1


def test_concurrent_pages_overlap_keep_their_order_and_ignore_errors_past_the_end(project, api):
    together = threading.Barrier(3, timeout=20)

    def page(seen):
        if (number := int(seen.query["page"])) <= 3:
            together.wait()
        return status(400) if number > 4 else api.fallback(seen)

    api.routes["/e"] = page
    assert api.connect(project, {**ID, "pagination": {"strategy": "page", "concurrency": 3}}).run().rows("t") == ALL


def test_an_empty_page_with_a_link_is_not_the_end(project, api):
    api.cues = [{"data": [], "next": f"{api.url}/e?limit=9"}]
    assert (
        api.connect(project, {**ID, "pagination": {"strategy": "next_url", "pointer": "/next"}}).run().rows("t") == ALL
    )


@pytest.mark.parametrize(
    "pagination",
    [
        {"strategy": "cursor", "param": "t", "pointer": "/next"},
        {"strategy": "next_url", "pointer": "/next"},
        {"strategy": "page"},
    ],
)
def test_going_round_is_an_error(project, api, pagination):
    api.routes["/e"] = {"data": [{"id": 1}], "next": "e"}
    assert "PZ0732" in api.connect(project, {**ID, "pagination": pagination}).run().error() and len(api.seen) <= 3


def test_a_full_read_stops_at_max_pages_and_says_so(project, api):
    run = api.connect(project, {**PAGED, "max_pages": 2}).run()
    assert run.rows("t") == ALL[:4] and len(api.seen) == 2 and "max_pages" in run.notes[0]


def test_a_post_pages_in_its_body(project, api):
    api.cues = [{"data": [{"id": 1}], "token": 'a"b'}, {"data": [{"id": 2}], "token": ""}]
    pagination = {"strategy": "cursor", "param": "/variables/after", "pointer": "/token", "location": "body"}
    read = {**ID, "method": "post", "body": {"query": "{ a }", "variables": {"n": 2}}, "pagination": pagination}
    assert api.connect(project, read).run().rows("t") == ALL[:2]
    assert [json.loads(seen.body)["variables"] for seen in api.seen] == [{"n": 2}, {"n": 2, "after": 'a"b'}]


def test_the_request_is_what_the_options_say(project, api):
    api.cues = [[]]
    read = {
        "path": "/a b?x=1",
        "items": None,
        "query": {"q": "a&b=ü", "tag": ["007", True], "day": "{{ run_date }}", "no": None},
    }
    read |= {
        "method": "post",
        "body": {"k": "v w"},
        "body_format": "form",
        "run_date": {"format": "'y'yyyy", "offset_days": 0},
    }
    run = api.connect(project, read, base_url=f"{api.url}/v2/", headers={"X-Version": 3, "accept": "x/y"}).run().ok()
    (seen,) = api.seen
    assert seen.target == f"/v2/a%20b?x=1&q=a%26b%3D%C3%BC&tag=007&tag=true&day=y{run.outcome.run_id[:4]}"
    assert (seen.body, seen.headers["X-Version"], seen.headers.get_all("Accept")) == (b"k=v%20w", "3", ["x/y"])


CUT = Reply(iter([b'{"data": [']), headers={"Content-Length": 99})


@pytest.mark.parametrize("cue", [status(408), status(429), status(500), status(503), DROP, CUT, HANG], ids=range(7))
def test_a_transient_failure_repeats_only_its_request(project, api, cue):
    api.cues = [None, cue]
    assert api.connect(project, PAGED, timeout_seconds=1 if cue is HANG else 30).run().rows("t") == ALL
    assert api.asked("page") == ["1", "2", "2", "3", "4"]


@pytest.mark.parametrize(
    ("cue", "wait"),
    [(status(429, Retry_After="0.07", X_Wait="1"), 70), (status(503, X_Wait="60"), 60), (status(409, b"BUSY now"), 50)],
)
def test_the_wait_that_is_asked_for(project, api, cue, wait):
    api.cues = [cue]
    rules = [{"status": "4xx", "body_contains": "busy", "action": "transient", "retry_after": "50ms"}]
    run = api.connect(project, {**PAGED, "on_status": rules}, retry_after={"header": "X-Wait", "kind": "ms"}).run().ok()
    assert [what.delay_ms for what in run.events if isinstance(what, RetryScheduled)] == [wait]


def test_rate_limit_paces_each_request(project, api):
    run = api.connect(project, PAGED, rate_limit={"requests_per_minute": 120, "burst": 3}).run().ok()
    assert run.nodes["src_api__e"].work.operations.executed == 4


def test_a_spent_quota_holds_the_next_request_back(project, api):
    api.cues = [Reply({"data": [{"id": 1}]}, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 500})]
    run = api.connect(project, PAGED).engine("node_timeout: 700ms").run()
    assert "PZ0525" in run.error() and len(api.seen) == 1 and "wait for 500s" in run.notes[0]


BOMB = gzip.compress(b"[" + b" " * 2**26, 1)


@pytest.mark.parametrize(
    ("cue", "expected"),
    [
        (status(400, b"no such\n filter"), "PZ0721: GET URL/e?page=1 was answered with 400: no such filter"),
        (status(407), "check `proxy`"),
        (Reply(b"<html>"), "PZ0730: the answer to GET URL/e?page=1 is not JSON"),
        (Reply(b'{"data": [1,]}'), "is not JSON"),
        (Reply(b""), "is empty"),
        (Reply(b'{"data": ["\xff"]}'), "encoding"),
        (Reply(b'{"data":' + b"[" * 9999), "nested too deeply"),
        ({"rows": []}, "no records at '/data'; its keys are rows"),
        ({"data": 3}, "no records at '/data'"),
        ({"data": [3]}, "not an object"),
        ({"data": [], "errors": [{"message": "denied"}]}, "denied"),
        (Reply(b"junk", headers={"Content-Encoding": "gzip"}), "cannot be unpacked"),
        (Reply(iter(()), headers={"Content-Length": 2**40}), "PZ0701"),
        (Reply(itertools.repeat(b" " * 2**16)), "PZ0701"),
        (Reply(BOMB, headers={"Content-Encoding": "gzip"}), "PZ0701"),
    ],
    ids=range(15),
)
def test_a_permanent_failure_is_explained_and_not_repeated(project, api, cue, expected):
    api.cues = [cue]
    error = api.connect(project, {**PAGED, "error_pointer": "/errors"}, max_response_mb=1).run().error()
    assert expected.replace("URL", api.url) in error and api.asked("page").count("1") == 1


@pytest.mark.parametrize(
    "cue",
    [
        Reply(gzip.compress('{"data": {"v": "é"}}'.encode()), headers={"Content-Encoding": "gzip"}),
        Reply(zlib.compress('{"data": {"v": "é"}}'.encode()), headers={"Content-Encoding": "deflate"}),
        Reply('\ufeff{\r\n\t"data": [\n{"v":\t"é"}]}\n'.encode()),
        Reply('{"data": [{"v": "é"}]}'.encode("latin-1"), headers={"Content-Type": "text/json; charset=ISO-8859-1"}),
        Reply('{"data": [{"v": "é"}]}'.encode("utf-16")),
        Reply(
            (*(b"1\r\n%c\r\n" % byte for byte in gzip.compress('{"data": {"v": "é"}}'.encode())), b"0\r\n\r\n"),
            headers={"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"},
        ),
    ],
    ids=range(6),
)
def test_encodings(project, api, cue):
    api.cues = [cue]
    assert api.connect(project, {"columns": {"v": "varchar"}}).run().rows("t") == [("é",)]


@pytest.mark.parametrize("cue", [status(204), {"data": None}, status(404)])
def test_answers_without_rows(project, api, cue):
    api.cues = [cue]
    run = api.connect(project, {**PAGED, "on_status": [{"status": 404, "action": "skip"}]}).run()
    assert (run.rows("t"), run.types("t")) == ([], {"id": "BIGINT"})


def test_a_later_page_is_never_skipped(project, api):
    api.cues = [None, status(404)]
    assert "404" in api.connect(project, {**PAGED, "on_status": [{"status": 404, "action": "skip"}]}).run().error()


def dripping(api):
    while not api.closing.wait(0.02):
        yield b" "


def test_an_answer_that_drips_times_out(project, api):
    api.cues = [Reply(dripping(api))]
    assert "more than 1s" in api.connect(project, PAGED, timeout_seconds=1, retry={"max_attempts": 1}).run().error()


def test_a_node_timeout_interrupts_a_slow_answer(project, api):
    api.cues = [HANG]
    assert "PZ0525" in api.connect(project, PAGED).engine("node_timeout: 300ms").run().error()


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_retry_goes_on_from_the_last_page_after_a_signal(project, api, sent):
    api.cues = [None, None, HANG]
    process = api.connect(project, PAGED).start("run")
    wait_for(lambda: len(api.seen) == 3)
    process.send_signal(sent)
    process.communicate(timeout=20)
    assert process.returncode == (3 if sent == signal.SIGINT else -9)
    assert "resumes after 2 page(s) and 4 row(s)" in project.pz("retry").stdout
    assert api.asked("page") == ["1", "2", "3", "2", "3", "4"] and project.results()["nodes"][0]["rows"] == 5


def test_retries_go_on_from_the_last_page_but_a_run_starts_again(project, api):
    api.tables["e"] = rows = [{"id": n, "pad": "x" * 2**21} for n in range(1, 6)]
    api.cues = [None, status(403), None, None, *[status(500)] * 3]
    assert "403" in api.connect(project, PAGED).run().error() and "500" in project.retry().error()
    assert project.retry().rows("t") == ALL and api.asked("page") == ["1", "2", "1", "2", "3", "3", "3", "2", "3", "4"]
    api.cues = [None, status(403)]
    project.run().error()
    rows[0]["id"] = 0
    assert project.run().rows("t")[0] == ("0",)
    project.pz("clean", "--keep-last", "0")
    assert not list((project / ".pz").rglob("spool"))


@pytest.mark.parametrize("change", ["token", "options", "damage"])
def test_a_retry_starts_again_if_it_cannot_go_on(project, api, change):
    api.cues = [None, status(403), *[None, status(410)] * (change == "token")]
    api.connect(project, PAGED).run().error()
    if change == "options":
        api.connect(project, {**PAGED, "query": {"limit": 3}})
    for file in (project / ".pz").rglob("spool/*/0") if change == "damage" else ():
        file.write_bytes(file.read_bytes()[:-5])
    assert project.retry().rows("t") == ALL and api.asked("page").count("1") == 2 + (change == "token")


def shops(api, **each):
    api.tables |= {
        "shops": [{"id": n, "geo": {"city": city}} for n, city in ((1, "a/b"), (2, "c"), (1, "a/b"), (3, "d"))]
    }
    api.tables |= {"a/b": [{"id": n} for n in (10, 11, 12)], "c": [{"id": 20}]}
    listing = {"path": "/shops", "items": "/data", "pagination": {"strategy": "link_header"}}
    each = {**listing, "fields": {"shop": "/id", "city": "/geo/city"}, **each}
    return {**PAGED, "path": "/{{ item.city }}", "columns": {"shop": "int", "id": "int"}, "for_each": each}


@pytest.mark.parametrize("concurrency", [1, 3])
def test_for_each(project, api, concurrency):
    run = api.connect(project, shops(api, dedupe=True, on_missing="skip", concurrency=concurrency)).run()
    assert sorted(run.rows("t")) == [("1", "10"), ("1", "11"), ("1", "12"), ("2", "20")]
    assert run.notes == ["e skipped 1 request(s) that got 404"]


def test_for_each_fails_on_a_missing_item_and_resumes_there(project, api):
    assert "/d?page=1 was answered with 404" in api.connect(project, shops(api)).run().error()
    api.tables["d"], api.seen = [{"id": 30}], []
    assert len(project.retry().rows("t")) == 8 and {seen.path for seen in api.seen} == {"/d"}


def test_for_each_with_a_cap_and_with_values(project, api):
    run = api.connect(project, shops(api, max_items=1)).run()
    assert len(run.rows("t")) == 3 and "max_items" in run.notes[0]
    read = {**shops(api), "columns": None, "for_each": {"values": [{"city": "c", "n": 1.5}]}}
    ((payload, page, _, item),) = api.connect(project, read).run().rows("t")
    assert (payload, page, item) == ('{"id":20}', "0", '{"city":"c","n":1.5}')


@pytest.mark.parametrize("city", ["..", "", None, ["x"]])
def test_an_item_cannot_leave_its_path(project, api, city):
    read = shops(api)
    api.tables["shops"] = [{"id": 1, "geo": {"city": city}}]
    assert "PZ0734" in api.connect(project, read).run().error() and len(api.seen) == 1


@pytest.mark.parametrize(
    "more",
    [{}, {"delta_pointer": "/delta"}, {"for_each": {"path": "/e", "items": "/data", "fields": {"n": "/id"}}}],
)
def test_a_preview_fetches_only_the_pages_that_it_needs(project, api, more):
    api.tables["e"] = [{"id": n} for n in range(100)]
    shown = api.connect(project, {**PAGED, **more}).pz("preview", "t", "--fresh", "--slice", "4")
    assert list(filter(None, api.asked("page"))) == ["1", "2", "3"]
    assert "first 4 of each source" in shown.stdout and "link" not in shown.stdout + shown.stderr


@pytest.mark.parametrize(
    ("answer", "said"),
    [(status(404), "how the API ends its pages"), (status(200), "is empty"), (status(200, b" <html>"), "but HTML")],
)
def test_a_page_that_is_none_says_what_it_is(project, api, answer, said):
    api.cues = [None, answer]
    assert said in api.connect(project, PAGED).run().error()
