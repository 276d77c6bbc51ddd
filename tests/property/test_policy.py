from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from hypothesis import given
from hypothesis import strategies as st

from pz_connectors.files.dated import cover
from pz_pure.project.model import RateLimit, RetryPolicy
from pz_pure.run.policy import Transient, after_failure, take_token
from pz_pure.state.marks import mark_of, parse_mark
from pz_pure.state.slices import Bounds, Edge

POLICIES = st.builds(
    RetryPolicy,
    st.integers(1, 200),
    st.integers(0, 5000),
    st.integers(5000, 60_000),
    st.sampled_from(["exponential", "linear", "constant"]),
)
MOMENTS = st.datetimes(datetime(2023, 12, 1), datetime(2026, 3, 1))


@given(POLICIES, st.integers(1, 200), st.integers(0, 10**7), st.text())
def test_a_wait_follows_the_backoff_and_never_undercuts_the_server(policy, failures, asked, seed):
    assert after_failure(policy, failures, None, seed) is None
    again = after_failure(policy, failures, Transient(asked), seed)
    assert (again is None) == (failures >= policy.max_attempts)
    if again:
        growth = {"exponential": 2 ** (failures - 1), "linear": failures, "constant": 1}[policy.backoff]
        plain = min(policy.base_ms * growth, policy.max_ms)
        assert max(asked, plain * 0.75 - 1) <= again.delay_ms <= max(asked, min(plain * 1.25 + 1, policy.max_ms))


@given(st.integers(1, 600), st.integers(1, 5), st.lists(st.integers(0, 3000), max_size=20))
def test_no_span_holds_more_requests_than_the_burst_and_the_rate_allow(rate, burst, gaps):
    now, full_at, sent = 0, float("-inf"), []
    for gap in gaps:
        now += gap
        full_at, wait = take_token(RateLimit(rate, burst), full_at, now)
        sent.append(now + wait)
    for first, start in enumerate(sent):
        for count, end in enumerate(sent[first:], 1):
            assert count <= burst + (end - start) * rate / 60_000 + 1e-6


@given(st.datetimes(), st.datetimes() | st.dates())
def test_times_compare_by_value(first, second):
    later = second if isinstance(second, datetime) else datetime.combine(second, datetime.min.time())
    assert (parse_mark(first.isoformat()).value < parse_mark(second.isoformat()).value) == (first < later)
    assert mark_of(second.isoformat(), "timestamp").text == later.isoformat(timespec="microseconds")


@given(MOMENTS, st.timedeltas(timedelta(0), timedelta(days=500)), MOMENTS, st.sampled_from([3, 4]))
def test_a_cover_holds_each_bucket_of_the_window_once_and_no_other(start, span, probe, depth):
    path, form = "/".join(["{yyyy}", "{MM}", "{dd}", "{HH}"][:depth]), "/".join(["%Y", "%m", "%d", "%H"][:depth])
    patterns = list(
        cover(path, Bounds("t", *(Edge(parse_mark(end.isoformat()), True) for end in (start, start + span))))
    )
    for moment in (start, start + span, start + span / 2, probe):
        inside = f"{start:{form}}" <= f"{moment:{form}}" <= f"{start + span:{form}}"
        assert sum(fnmatchcase(f"{moment:{form}}", pattern) for pattern in patterns) == inside
