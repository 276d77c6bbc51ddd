"""The tools that --allow-run adds."""

import json
import os

from tests import collectors
from tests.agent import ORDERS
from tests.support import wait_for

SYNC = {"columns": {"id": "bigint", "amount": "bigint"}, "sync": {"mode": "incremental", "cursor": "id"}}


def test_a_failed_run_is_fixed_and_retried_in_its_environment(runner):
    assert runner.codes("run_results") == ["PZ0502"]
    runner.ok("add_entity", connection="lake", entity="paid", write={"strategy": "append", "duplicates": "accept"})
    runner.ok("add_entity", connection="raw", entity="orders", read=SYNC)
    runner.ok("write_pipeline", name="paid", sql=ORDERS, checks_yaml="pipeline: paid\nchecks: [row_count: {max: 1}]")
    failed = runner.ok("run")
    assert [node["status"] for node in failed["nodes"]] == ["success", "success", "failed", "skipped"]
    assert failed["exit_code"] == 1 and failed["nodes"][2]["error"].keys() == {"code", "message"}
    runner.ok("write_pipeline", name="paid", sql=ORDERS, checks_yaml="pipeline: paid\n")
    again = runner.ok("retry")
    assert (again["status"], again["exit_code"], runner.written("paid")) == ("success", 0, [1, 2])
    assert runner.ok("run_results")["run_id"] == again["run_id"] and runner.ok("retry")["note"]
    assert runner.ok("run_results", run_id=failed["run_id"])["nodes"] == failed["nodes"]
    assert runner.codes("run_results", run_id="../x") == ["PZ0502"]
    state = runner.ok("state")
    assert [(each["key"], each["value"]) for each in state["watermarks"]["entries"]] == [("raw.orders", "2")]
    assert state["latest_run"] == {"run_id": again["run_id"], "status": "success", "node_counts": {"success": 3}}
    runner.write({".pz/envs/test/state/watermarks.json": "{"})
    assert runner.ok("state")["watermarks"] == {"corrupt": True, "entries": []}


def test_flows_are_selected_as_by_the_command(runner):
    runner.ok("write_pipeline", name="other", sql="insert into {{ sink('lake', 'other') }} select 5 as id")
    assert runner.codes("run") == ["PZ0215"]
    assert [node["name"] for node in runner.ok("run", flow_names=["other"])["nodes"]] == ["other", "lake.other"]
    assert len(runner.ok("run", all=True)["nodes"]) == 5


def test_rejects_are_counted_and_can_be_routed(runner):
    read = {"columns": SYNC["columns"], "on_error": "quarantine", "max_rejects": 5}
    runner.append("data/orders.csv", "x,30\n").ok("add_entity", connection="raw", entity="orders", read=read)
    runner.ok(
        "write_pipeline", name="bad", sql="insert into {{ sink('lake', 'bad') }} from {{ rejects('raw', 'orders') }}"
    )
    assert runner.ok("project_overview")["pipelines"][0]["rejects"] == ["raw.orders"]
    for result in (runner.ok("run"), runner.ok("run_results")):
        assert result["nodes"][0]["quarantine"] == {"read": 3, "passed": 2, "rejected": 1}
    assert runner.written("bad", "line") == [4]


def test_a_run_reports_its_warnings(runner):
    runner.write({"data/orders.csv": "id,amount\n1,03/04/2026\n", "pipelines/idle.sql": "select 1"})
    assert len({warning["code"] for warning in runner.ok("run", all=True)["warnings"]}) == 2


def test_edits_to_the_variables_are_seen(runner):
    runner.write(
        {"connections.yml": (runner / "connections.yml").read_text().replace("out", "${OUT}"), ".env": "OUT=no"}
    )
    assert "OUT is not set" in runner.ask("run")["errors"][0]["message"]
    with collectors.over_http() as collector:
        otel = f"OTEL_EXPORTER_OTLP_ENDPOINT={collector.url}\nOTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n"
        runner.write({".env.test": f"OUT=first\n{otel}"}).ok("run")
        sent = len(collector.spans())
        assert collector.node("paid")
        runner.write({".env.test": "OUT=second"}).ok("run")
        assert len(collector.spans()) == sent
    assert runner.files("first") and runner.files("second") and not runner.files("no")
    reply = runner.write({".env.test": "OUT hunter2"}).ask("compile")
    assert reply["errors"][0]["file"] == ".env.test" and "hunter2" not in json.dumps(reply)


def test_a_live_run_blocks_others_until_its_call_is_cancelled(runner):
    slow = "insert into {{ sink('lake', 'paid') }} select max(hash(range)) as id from range(1000000000000)"
    runner.write({"pipelines/paid.sql": slow})
    call = runner.begin("run")
    try:
        wait_for(lambda: os.path.isdir(runner / ".pz/envs/test/runs") and runner.ok("state")["latest_run"])
        assert runner.codes("run") == runner.codes("retry") == runner.codes("run_results") == ["PZ0604"]
        runner.ok("write_pipeline", name="paid", sql=ORDERS)
    finally:
        call.cancel()
    wait_for(lambda: runner.ask("run")["ok"])
    assert runner.written("paid") == [1, 2]


def test_diff_compares_rows_and_writes_no_sink(runner):
    runner.commit().ok("write_pipeline", name="paid", sql=ORDERS + " where id = 1")
    (sink,) = runner.ok("diff", data=True)["data"]
    assert (sink["removed"], runner.files()) == (1, [])
