"""The http connector's decisions."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from urllib3.util import parse_url

from pz_connectors.abi import ConnectorError
from pz_connectors.http import moments, paging, statuses, urls
from pz_connectors.http.bindings import Template, escaped, filling, request_of
from pz_connectors.http.documents import Document
from pz_connectors.http.server import WaitHeader
from pz_connectors.http.stopping import Brake
from pz_pure.project.model import WATERMARK, Bound, Incremental
from pz_pure.state import slices
from pz_pure.state.entries import RowSet, Watermark
from pz_pure.state.marks import Mark

BASE = "https://api.invalid/v2"
HOME = urls.origin_of(BASE)
TEXT = st.text(st.characters(codec="utf-8")) | st.sampled_from(
    ["..", ".", "a/b", "?x=1&y", '"}', "{{ item.a }}", "%2e%2e"]
)
PIECES = [
    "https:",
    "http:",
    "//",
    "/",
    "\\",
    "@",
    ":",
    "api.invalid",
    "API.invalid",
    "other.invalid",
    ".",
    "443",
    "80",
    "#",
    "?",
    " ",
    "\t",
    "[",
    "%2f",
]


def number(value):
    return Mark("number", str(value))


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
@example("https://api.invalid\\@other.invalid")
@example("https://api.invalid:443@other.invalid")
@example("//other.invalid")
def test_a_link_that_passes_the_guard_leads_home_for_every_parser(link):
    url = urls.resolved(link, f"{BASE}/e")
    if urls.trespass(url, HOME, ()) is None:
        for scheme, host, port in ((p.scheme, p.hostname, p.port) for p in (urlsplit(url), parse_url(url))):
            assert (scheme, host, port or 443) == HOME


@given(st.sampled_from(["api.invalid", "other.invalid"]), st.integers(1, 65535))
def test_no_allowed_host_is_reached_unencrypted(host, port):
    assert urls.trespass(f"http://{host}:{port}/", HOME, [host])
    assert urls.trespass(f"https://{host}:{port}/", HOME, [host]) is None
    assert (urls.trespass(f"https://{host}:{port}/", HOME, []) is None) == ((host, port) == HOME[1:])


@given(TEXT.filter(bool), TEXT, st.sampled_from(["", "/+"]))
def test_a_concealed_link_comes_back_with_the_current_secret(old, new, safe):
    assume(old not in ("x y", "x+y"))
    stored = urls.concealed(f"{BASE}?t=x+y&k={quote(old, safe=safe)}", {old: "key"})
    assert stored == f"{BASE}?t=x+y&k={{pz:key}}"
    assert parse_qsl(urlsplit(urls.revealed(stored, {"key": new})).query, True) == [("t", "x y"), ("k", new)]


@given(TEXT)
def test_a_value_stays_text_wherever_it_is_bound(value):
    values, bound = {"item.a": filling(value)}, "{{ item.a }}"
    try:
        request = request_of(
            Template("POST", f"/x/{bound}/y", (("q", bound),), {"k": [bound, f"<{bound}>"]}), BASE, values
        )
    except ConnectorError:
        assert value in ("", ".", "..")
        return
    parts = urlsplit(request.url)
    assert [unquote(part) for part in parts.path.split("/")] == ["", "v2", "x", value, "y"]
    assert parse_qsl(parts.query) == [("q", value)] and json.loads(request.body) == {"k": [value, f"<{value}>"]}
    text = request_of(Template("POST", "/", body=f'["{bound}", "<{bound}>"]'), BASE, values)
    assert json.loads(text.body) == [value, f"<{value}>"]


def test_a_binding_without_a_value():
    template = Template("POST", "/e", (("a", "x{{ watermark }}"),), {"a": "{{watermark}}"})
    assert request_of(template, BASE, {"watermark": None})[1:3] == (f"{BASE}/e", b'{"a":null}')
    assert (
        request_of(template._replace(body='{"a": "{{ watermark }}"}'), BASE, {"watermark": None}).body == b'{"a": null}'
    )
    with pytest.raises(ConnectorError, match="no value yet"):
        request_of(template._replace(path="/{{ watermark }}"), BASE, {"watermark": None})


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda own: st.lists(own) | st.dictionaries(TEXT, own),
    max_leaves=6,
)


@given(st.lists(JSON, max_size=4), st.lists(TEXT, max_size=2), st.sampled_from([None, 1, "\t"]), st.booleans())
def test_records_come_out_whole_and_on_one_line(records, keys, indent, compact):
    tree = records
    for key in reversed(keys):
        tree = {key: tree}
    document = Document.of(json.dumps(tree, indent=indent, ensure_ascii=compact).encode(), "", compact)
    texts = [bytes(record) for record in document.records("".join(map(escaped, keys)))]
    assert list(map(json.loads, texts)) == records and not set(b"".join(texts)) & set(b"\t\r\n")


@given(st.integers(0, 30), st.integers(1, 7), st.integers(1, 7), st.integers(0, 1), st.sampled_from(["page", "offset"]))
def test_counted_pages_give_every_row_once_even_if_the_server_shrinks_them(total, asked, most, start, strategy):
    how, size, rows = (
        paging.Paging(strategy, "at", start, "n", asked, stop_on_short=asked <= most),
        min(asked, most),
        [],
    )
    position, trail = paging.first_position(how), paging.Trail("e", None)
    while position:
        trail.visit(request := paging.request_at(position, how, Template("GET", "/e"), BASE, {}))
        at = int(dict(parse_qsl(urlsplit(request.url).query))["at"]) - start
        page = list(range(total))[at * size if strategy == "page" else at :][:size]
        rows, position = rows + page, paging.following(how, position, len(page), None)
    assert rows == list(range(total))


@given(st.lists(st.sampled_from("abcdef"), max_size=8))
def test_a_repeated_token_is_refused_and_nothing_else_is(tokens):
    how, trail, taken = paging.Paging("cursor", "t"), paging.Trail("e", None), []
    try:
        for token in tokens:
            position = paging.following(how, paging.Position(), 0, paging.Position(filling(token)))
            trail.visit(paging.request_at(position, how, Template("GET", "/e"), BASE, {}))
            taken.append(token)
    except ConnectorError:
        assert tokens[len(taken)] in taken
    assert len(set(taken)) == len(taken)


@given(st.permutations(["</p>; rel=prev", '</x>; title="a, <b>; rel=next"; rel=up', '</n?a=1,2>; REL="last Next"']))
def test_the_next_link_is_found_among_others(links):
    assert paging.next_link(", ".join(links)) == "/n?a=1,2"
    assert paging.next_link(", ".join(link for link in links if "Next" not in link)) is None


@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=25).map(sorted),
    st.integers(1, 4),
    st.integers(1, 3),
    st.integers(0, 3),
    st.booleans(),
)
def test_capped_runs_each_advance_and_together_read_every_row(cursors, size, cap, lookback, declared):
    sync, stored, delivered = Incremental("c", (Bound(">", WATERMARK),), (), None, None), None, set()
    for _ in cursors:
        piece = slices.open_slice(
            sync, stored, [stored and number(stored.mark.value - lookback), None], Mark("date", "2100-01-01")
        )
        after = piece.bounds.lower and int(moments.lower_bound(piece.bounds.lower, None, 0, False).text)
        offered = [row for row in enumerate(cursors) if after is None or row[1] > after]
        brake, landed = Brake(cap, piece.bounds, piece.start, declared), []
        while offered and not brake.stop:
            page, offered = offered[:size], offered[size:]
            brake, landed = brake.after(number(page[0][1]), number(page[-1][1])), landed + page
        delivered |= set(landed)
        if not brake.stop:
            break
        outcome = slices.conclude_cut(piece, slices.Measured("bigint", number(landed[-1][1]), *[RowSet()] * 3), "run")
        assert brake.stop == "cut" and not outcome.stuck and outcome.caught_up is False
        assert stored is None or outcome.watermark.mark.value > stored.mark.value
        stored = outcome.watermark
    assert delivered == set(enumerate(cursors))


@given(st.integers(1, 28), st.integers(1, 9), st.integers(1, 28), st.none() | st.integers(1, 28))
def test_an_empty_window_is_never_passed_beyond_the_start_of_the_run_or_the_stop(start, width, today, until):
    def day(count):
        return Mark("date", f"{datetime(2026, 1, 1) + timedelta(count):%Y-%m-%d}")

    sync = Incremental("c", (Bound(">", ""),), (Bound("<=", ""),), until and "stop", None)
    values = [day(start), day(min(start + width, until or 99)), until and day(until)]
    piece = slices.open_slice(sync, Watermark("c", "date", day(start), "run"), values, day(today + 1))
    found = slices.Measured("date", None, *[RowSet()] * 3)
    mark = slices.conclude(
        piece, found, slices.presumed_beyond(piece, found, bool(until), day(today)), "run"
    ).watermark.mark
    passes = start + width <= today and start + width < (until or 99)
    assert mark == day(start + width * passes)


FORMATS = {"yyyy": "%Y", "yyyy-MM": "%Y-%m", "yyyyMMdd": "%Y%m%d", "dd.MM.yyyy HH'h'": "%d.%m.%Y %Hh"}
FORMATS |= {moments.NAMED["iso8601"]: "%Y-%m-%dT%H:%M:%SZ", "yyyy-MM-dd HH:mm:ss.fff": "%Y-%m-%d %H:%M:%S.%f"}
CLOCK_CHANGES = st.builds(
    lambda at, minutes: at + timedelta(minutes=minutes),
    st.sampled_from([datetime(2026, 3, 29), datetime(2026, 10, 25)]),
    st.integers(-200, 400),
)


@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2100, 1, 1)) | CLOCK_CHANGES,
    st.sampled_from(sorted(FORMATS)),
    st.sampled_from(["UTC", "Europe/Oslo", "Asia/Kathmandu"]),
    st.booleans(),
)
def test_a_written_bound_never_narrows_the_range_however_the_server_reads_it(moment, pattern, zone, api_includes):
    form, edge = (
        moments.Format(pattern, ZoneInfo(zone)),
        slices.Edge(Mark("timestamp", f"{moment:%Y-%m-%dT%H:%M:%S.%f}"), True),
    )
    assert moments.is_pattern(pattern)

    def readings(bound):
        local = datetime.strptime(bound.text, FORMATS[pattern])
        return [local.replace(tzinfo=form.zone, fold=fold).astimezone(UTC).replace(tzinfo=None) for fold in (0, 1)]

    latest = max(readings(moments.lower_bound(edge, form, 0, api_includes)))
    assert (latest <= moment if api_includes else latest < moment) and min(
        readings(moments.upper_bound(edge, form))
    ) >= moment


@given(st.decimals(-(10**35), 10**35, places=2))
def test_a_numeric_bound_steps_down_by_exactly_one_unit(value):
    lower = moments.lower_bound(slices.Edge(Mark("number", f"{value:f}"), True), None, 2, False)
    assert value - Decimal(lower.text) == Decimal("0.01") and lower.is_number


RULES = st.lists(
    st.builds(
        statuses.Rule,
        st.frozensets(st.sampled_from(["404", "429", "500", "4xx", "5xx"]), min_size=1),
        st.sampled_from(["", "busy"]),
        st.sampled_from(["transient", "permanent", "skip"]),
    ),
    max_size=3,
)
STATUS = st.integers(100, 599) | st.sampled_from([200, 401, 404, 407, 408, 410, 429, 500])


@given(STATUS, st.sampled_from(["", "So BUSY"]), st.builds(statuses.Situation, RULES, *[st.booleans()] * 4))
def test_only_a_success_is_accepted_and_only_a_first_request_is_passed_over(status, body, situation):
    action = statuses.judge(status, body, situation).action
    assert (action == "accept") == (200 <= status < 300)
    assert action not in ("skip", "missing") or (situation.first and status >= 400 and status != 407)
    assert (action == "expired") == (status == 410 and situation.replays_delta)
    assert (statuses.judge(status, body, statuses.Situation()).action == "transient") == (
        status in (408, 429) or status >= 500
    )


@given(RULES, RULES, st.sampled_from([404, 429, 500]))
def test_the_first_matching_rule_decides(before, after, status):
    before = [rule._replace(contains="absent") for rule in before]
    rules = [*before, statuses.Rule(frozenset([str(status)]), "busy", "transient", 7), *after]
    assert statuses.judge(status, "Busy", statuses.Situation(rules)) == ("transient", 7)


@given(st.integers(0, 10**5), st.integers(-3600, 3600))
def test_every_way_to_ask_for_a_wait_agrees_whatever_our_clock_says(seconds, skew):
    then = datetime(2026, 1, 1, tzinfo=UTC)
    date, now, reset = (
        {"date": format_datetime(then, True)},
        then.timestamp() + skew,
        str(int(then.timestamp()) + seconds),
    )
    capped = min(seconds * 1000, statuses.LONGEST_PAUSE_MS)
    for asked in (str(seconds), format_datetime(then + timedelta(seconds=seconds), True)):
        assert statuses.stated_wait_ms(429, {**date, "retry-after": asked}, None, now) == seconds * 1000
    for kind, asked in (("seconds", str(seconds)), ("ms", str(seconds * 1000)), ("epoch", reset)):
        assert statuses.stated_wait_ms(503, {**date, "x": asked}, WaitHeader("x", kind), now) == capped
    for left, expected in (("0", capped), ("1", 0)):
        assert (
            statuses.quota_wait_ms({**date, "x-ratelimit-remaining": left, "x-ratelimit-reset": reset}, now) == expected
        )


@given(TEXT | st.sampled_from(["-1", "inf", "nan", "1e9", "Thu, 01 Jan 1970 00:00:00 GMT", "1 Jan 99999999999 0:0"]))
def test_a_wait_is_never_negative_whatever_the_headers_hold(text):
    headers = dict.fromkeys(("retry-after", "date", "ratelimit-reset"), text) | {"ratelimit-remaining": "0"}
    assert (statuses.stated_wait_ms(429, headers, None, 1e9) or 0) >= 0 <= statuses.quota_wait_ms(headers, 1e9)


def test_a_crawl_that_never_ends_is_refused_at_the_limit():
    trail = paging.Trail("e", 3)
    for page in range(50_003):
        trail.visit(page)
    with pytest.raises(ConnectorError, match="more than 50003 pages"):
        trail.visit(-5)
