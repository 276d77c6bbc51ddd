"""Signals, crashes, terminals and pipes."""

import os
import pty
import re
import signal
import time
from contextlib import suppress

import pytest

from tests.support import query, wait_for

ENDLESS = "select sum(hash(i)) as n from range(1000000000000) t(i)"
QUICK = "INSERT INTO {{ sink('lake', 'quick', strategy: 'replace') }} select 1 as n"


def statuses(project):
    return {node["name"]: node["status"] for node in (project.results() or {"nodes": []})["nodes"]}


def started(project):
    process = project.write({"pipelines/quick.sql": QUICK}).start("run", "--all")
    wait_for(lambda: "lake.quick" in statuses(project))
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_statements_and_aborts_writes(project, number):
    project.append("connections.yml", "toy: {connector: toy}\n").engine("threads: 8")
    project.write(
        {
            "pipelines/busy.sql": ENDLESS,
            "pipelines/stuck.sql": "from {{ source('toy', 'e', fault: 'hang') }}",
            "pipelines/huge.sql": "INSERT INTO {{ sink('lake', 'huge', strategy: 'replace') }}\n"
            "select hash(repeat(md5(range::varchar), 999)) as n from range(100000000)",
            "pipelines/configs/huge.yml": "pipeline: huge\nmaterialization: view",
            "out/huge/huge.parquet": "yesterday",
        }
    )
    process = started(project)
    wait_for(lambda: len(list((project / "out/huge").iterdir())) > 1)
    process.send_signal(number)
    out, _ = process.communicate(timeout=20)
    assert process.returncode == 3 and "skip busy" in out and "skip lake.huge" in out and "skip src_toy__e" in out
    assert project.results()["status"] == "fatal" and len(statuses(project)) == 7
    assert [path.read_text() for path in (project / "out/huge").iterdir()] == ["yesterday"]


def test_results_and_staging_are_readable_after_a_kill(project):
    process = started(project.write({"pipelines/busy.sql": ENDLESS}))
    process.kill()
    process.communicate()
    assert (project.results()["status"], statuses(project)) == (
        "running",
        {"quick": "success", "lake.quick": "success"},
    )
    assert query("FROM staging.quick", next(project.path.glob(".pz/runs/*/staging.duckdb"))) == [(1,)]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_closed_stdout_changes_nothing(sample, log_format):
    reader, writer = os.pipe()
    os.close(reader)
    process = sample.start("run", "--all", "--log-format", log_format, stdout=writer)
    os.close(writer)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    assert sample.results()["status"] == "success" and len(sample.files()) == 3


def test_a_blocked_stdout_does_not_hold_up_the_results(project):
    project.write({f"pipelines/p{n}.sql": f"from {{{{ ref('p{n - 1}') }}}}" if n else "select 1" for n in range(400)})
    process = project.start("run", "--log-format", "json")
    wait_for(lambda: (project.results() or {}).get("status") == "success")
    time.sleep(0.2)
    assert process.poll() is None
    assert len(process.communicate(timeout=60)[0].splitlines()) == 802 and process.returncode == 0


@pytest.mark.parametrize(("env", "live"), [({}, True), ({"NO_COLOR": "1"}, True), ({"CI": ""}, False)])
def test_a_terminal_gets_a_live_tree(sample, env, live):
    ours, theirs = pty.openpty()
    process = sample.start("run", "--all", stdout=theirs, env={"TERM": "xterm", **env})
    os.close(theirs)
    screen = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error.
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert process.communicate(timeout=60)[1] == "" and b"12 succeeded" in screen and b"stg_orders 3 rows" in screen
    assert (b"\x1b[" in screen, b"pipelines 0/4" in screen) == (live, live)
    assert bool(re.search(rb"\x1b\[[\d;]*m", screen)) == (not env)
