"""What a run says of itself: `--quiet`, `--log-sql`, remote figures and stall hints."""

import gzip
import json

import pytest

from pz_pure.run.results import NodeResult, Work
from pz_pure.run.stalls import stall_of
from tests.api_server import Reply, serving, status
from tests.support import compiled

CHECKED = {
    "pipelines/t.sql": "INSERT INTO {{ sink('lake', 'o') }} select {{ env('N') }} as id",
    "pipelines/configs/t.yml": "pipeline: t\nchecks:\n- not_null: [id]\n"
    "- custom_sql: {name: small, sql: from staging.t where id > 5, on_fail: warn}",
}


@pytest.mark.parametrize("verb", [["run"], ["run", "--until-caught-up"], ["test"], ["test", "--unit"]])
def test_quiet_says_nothing_of_a_success(project, verb):
    done = project.write(CHECKED).pz(*verb, "--quiet", env={"N": "77"})
    assert done.stdout == done.stderr == ""


def test_quiet_shows_what_failed(project):
    lines = project.write(CHECKED).pz("run", "--quiet", env={"N": "NULL"}, code=1).stdout.splitlines()
    assert [line.split()[0] for line in lines if line[0] != " "] == ["FAIL", "run"] and "PZ0510" in lines[1]
    events = project.pz("retry", "--quiet", "--log-format", "json", env={"N": "NULL"}, code=1).stdout.splitlines()
    assert [json.loads(line)["status"] for line in events] == ["failed", "completed_with_failures"]
    assert project.pz("retry", "--quiet", env={"N": "1"}).stdout == project.pz("retry", "--quiet").stdout == ""
    assert "PZ0103" in project.pz("run", "--quiet", code=2).stderr


def test_log_sql(project):
    project.write(CHECKED).write({"pipelines/long.sql": f"select '{'x' * 70_000}' as x"})
    lines = project.pz("run", "--all", "--log-sql", "--log-format", "json", env={"N": "4321"}).stdout.splitlines()
    logged = {each["name"]: each for each in map(json.loads, lines) if each["event"] == "node_sql"}
    long = logged.pop("long")
    assert (len(long["sql"]), long["truncated"], long["chars"], long["attempt"]) == (65536, True, 70_014, 1)
    assert {name: each["sql"] for name, each in logged.items()} == {
        "t": "select ${N} as id",
        "check_t_small": "from staging.t where id > 5",
    }
    assert "--log-format json" in project.pz("run", "--all", "--log-sql", code=2).stderr


@pytest.mark.parametrize("fails", [False, True])
def test_remote_figures_count_every_try(project, fails):
    body = gzip.compress(json.dumps({"data": [{"id": 1}] * 500}).encode())
    with serving() as api:
        api.cues += [status(429), status(503), status(403) if fails else Reply(body, 200, {"Content-Encoding": "gzip"})]
        api.connect(project, read={}).pz("run", code=int(fails))
    remote = project.results()["nodes"][0]["remote"]
    assert remote.pop("remoteMs") > 0
    assert remote == {"requests": 3, "throttled": 1, **({} if fails else {"wireBytes": len(body)})}


def test_remote_figures_add_up_over_a_nodes_attempts(project):
    project.append("connections.yml", "toy: {connector: toy, retry: {base_delay: 1ms}}\n")
    project.write({"toy/cues": "stream pass\nstream fail"}).sql("from <source('toy', 'e', fault: 'paged')>").ok()
    source = project.results()["nodes"][0]
    assert (source["attempts"], source["remote"]["requests"]) == (2, 5)


@pytest.mark.parametrize(
    ("name", "work", "label"),
    [
        ("src_raw__e", Work(1, 1000, stalls_ms=(0, 600)), "source-bound"),
        ("src_raw__e", Work(1, 1000, stalls_ms=(900, 0)), "ingest-bound"),
        ("src_raw__e", Work(1, 1000, requesting_ms=700), "source-bound"),
        ("src_raw__e", Work(1, 1000, stalls_ms=(400, 599)), None),
        ("src_raw__e", Work(1, 100, stalls_ms=(0, 100)), None),
        ("lake.o", Work(1, 1000, stalls_ms=(600, 0)), "sink-bound"),
        ("lake.o", Work(1, 1000, stalls_ms=(0, 600)), "staging-bound"),
        ("lake.o", Work(1, 1000, requesting_ms=700), "sink-bound"),
    ],
)
def test_which_side_stalls(name, work, label):
    nodes = (
        compiled({"pipelines/t.sql": "INSERT INTO {{ sink('lake', 'o') }} from {{ source('raw', 'e') }}"})
        .unwrap()
        .nodes
    )
    stall = stall_of(NodeResult(nodes[name], "success", work))
    assert (stall and stall.label) == label


def test_a_slow_source_gets_a_hint(project):
    with serving() as api:
        api.routes["/e"] = lambda _: api.closing.wait(3) or {"data": [{"id": 1}]}
        assert "\nhint: src_api__e: source-bound — " in api.connect(project, read={}).pz("run").stdout
    assert project.results()["nodes"][0]["stallHint"] == "source-bound"
