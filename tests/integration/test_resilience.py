"""Automatic retries, pacing, the breaker and timeouts, on a clock that never really waits."""

import pytest

from pz_pure.run.messages import BreakerChanged, RetryScheduled


class FakeClock:
    def __init__(self):
        self.now = 0

    def now_ms(self):
        return self.now

    def sleep(self, ms):
        self.now += ms


def attempt(project, cues, fault="paged", settings="", sql=None, **controls):
    project.append("connections.yml", f"toy: {{connector: toy, {settings}}}\n").write({"toy/cues": "\n".join(cues)})
    project.write({"pipelines/p.sql": sql or f"from {{{{ source('toy', 'e', fault: '{fault}') }}}}"})
    clock = FakeClock()
    run = project.run(clock=clock, **controls)
    run.waited, run.retries = clock.now, [what for what in run.events if isinstance(what, RetryScheduled)]
    run.unused = (project / "toy/cues").read_text().splitlines()
    return run


@pytest.mark.parametrize(
    ("cues", "fault", "attempts"),
    [
        (["request fail", "request fail", "request pass", "request fail", "request fail"], "paged", 1),
        (["stream pass", "stream fail", "stream fail"], "resumable", 1),
        (["stream pass", "stream fail", "open fail"], "paged", 3),
    ],
    ids=["request", "stream", "node"],
)
def test_each_layer_recovers_without_repeating_a_row(project, cues, fault, attempts):
    run = attempt(project, cues, fault)
    assert run.rows("p") == [("0",), ("1",), ("2",)] and run.nodes["src_toy__e"].attempts == attempts
    assert len(run.retries) == sum("fail" in cue for cue in cues)
    assert run.waited == sum(retry.delay_ms for retry in run.retries)


@pytest.mark.parametrize("fault", ["paged", "resumable"])
@pytest.mark.parametrize("first", ["request fail", "open fail", "stream fail"])
def test_the_layers_share_one_budget(project, fault, first):
    run = attempt(project, [first, *["request fail"] * 9], fault)
    assert "the request broke" in run.error() and len(run.unused) == 7


def test_a_permanent_error_is_not_retried(project):
    run = attempt(project, ["request refuse"])
    assert run.error() and not run.retries


def test_retry_after_is_honoured_beyond_max_delay(project):
    assert attempt(project, ["open fail 600000"], settings="retry: {max_delay: 1s}").ok().waited == 600_000


def test_a_sink_is_retried_from_a_clean_start(project):
    sql = "INSERT INTO {{ sink('toy', 'o', strategy: 'replace', retry: {max_attempts: 4} ) }} select 1"
    run = attempt(
        project,
        ["prepare fail", "commit fail", "prepare fail"],
        settings="retry: {base_delay: 5s, backoff: constant}",
        sql=sql,
    )
    assert run.ok().nodes["toy.o"].attempts == 4 and len(project.files("toy/o")) == 1
    assert all(3750 <= retry.delay_ms <= 6250 for retry in run.retries)


@pytest.mark.parametrize("point", ["open", "request"])
def test_a_real_wait_ends_on_cancel(project, point):
    project.append("connections.yml", "toy: {connector: toy}\n").write({"toy/cues": f"{point} fail 3600000"})
    heard = []
    project.write({"pipelines/p.sql": "from {{ source('toy', 'e', fault: 'paged') }}"})
    run = project.run(heard.append, cancelled=lambda: any(isinstance(what, RetryScheduled) for what in heard))
    assert (run.outcome.exit_code, set(run.statuses.values())) == (3, {"skipped"})


def test_the_rate_limit_paces_requests(project):
    run = attempt(project, [], settings="rate_limit: {requests_per_minute: 6, burst: 1}").ok()
    assert run.waited == 20_000 and project.results()["nodes"][0]["ops"] == {
        "executed": 3,
        "retried": 0,
        "throttle_wait_ms": 20_000,
    }


def test_the_breaker_opens_probes_and_closes(project):
    project.engine("breaker: {failure_threshold: 2, cool_down: 1m}")
    run = attempt(project, ["open fail"] * 3, settings="retry: {max_attempts: 9}").ok()
    assert [what.new for what in run.events if isinstance(what, BreakerChanged)] == ["open", "half_open"] * 2 + [
        "closed"
    ]
    assert run.waited >= 120_000


def test_a_node_waits_for_a_breaker_only_so_long(project):
    project.engine("threads: 1, breaker: {failure_threshold: 1, cool_down: 1s}")
    sql = "from {{ source('toy', 'a', fault: 'paged') }}, {{ source('toy', 'b', fault: 'paged') }}"
    run = attempt(project, ["open fail 60000"], settings="retry: {max_attempts: 1}", sql=sql)
    assert run.errors[1].startswith("PZ0506") and run.waited == 2000


@pytest.mark.parametrize(
    "sql", ["select sum(hash(range)) from range(1000000000000)", "from {{ source('toy', 'e', fault: 'hang') }}"]
)
def test_a_node_that_takes_too_long_fails_without_a_retry(project, sql):
    project.engine("node_timeout: 1500ms").append("connections.yml", "toy: {connector: toy}\n")
    run = project.write({"pipelines/p.sql": sql, "pipelines/quick.sql": "select 1"}).run()
    assert run.error().startswith("PZ0525") and run.statuses["quick"] == "success"
    assert max(result.attempts for result in run.outcome.results) == 1
