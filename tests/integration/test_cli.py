"""Each verb, through the installed command."""

import json
import re

import pytest

from pz_shell.cli.verbs import VERBS
from pz_shell.store.machine import available_memory
from tests.support import Project, query

ORDERS = "src_raw__customers src_raw__orders stg_orders order_totals orders_enriched"
CHECKS = "check_orders_enriched_not_null_id_email check_orders_enriched_unique_id"


def ran(output):
    return {line.split()[1] for line in output.stdout.splitlines() if line.startswith(("ok ", "FAIL ", "skip "))}


def test_the_main_job(tmp_path):
    assert "cd demo && pz run --all" in Project(tmp_path, {}).pz("init", "demo", "--template", "sample").stdout
    demo = Project(tmp_path / "demo", {})
    *nodes, summary = demo.pz("run", "--all").stdout.splitlines()
    assert len(nodes) == 12 and all(re.fullmatch(r"ok \S+ \d+ rows \d+ms", line) for line in nodes)
    assert {"ok stg_orders 3", "ok src_raw__orders 3"} <= {line.rsplit(" ", 2)[0] for line in nodes}
    assert re.fullmatch(
        r"run (\d{8}T\d{9}Z-[0-9a-f]{4}): 12 succeeded, 0 failed, 0 skipped \(.pz/runs/\1/run_results.json\)", summary
    )
    assert query(f"SELECT id FROM '{demo / 'out/orders_curated/orders_curated.parquet'}'") == [(1,), (3,), (5,)]
    assert (
        demo / "out/order_totals/order_totals.csv"
    ).read_text() == "status,orders,total\npaid,2,67.60\nshipped,1,120.00\n"
    assert sorted(name.partition("/")[2] for name in demo.files(".pz/runs")) == [
        "journal.ndjson",
        "run_results.json",
        "staging.duckdb",
    ]


def test_init(tmp_path):
    here = Project(tmp_path, {})
    templates = [line.split()[0] for line in here.pz("init", "--list-templates").stdout.splitlines()]
    assert {"minimal", "sample"} <= set(templates)
    for template in templates:
        here.pz("init", f"my: {template}", "-t", template)
        assert {"README.md", ".gitignore"} <= set(here.files(f"my: {template}"))
        assert "validation passed" in here.pz("validate", "--project", f"my: {template}").stdout
    assert "0 succeeded" in here.pz("run", "--project", "my: minimal").stdout
    assert "PZ0130" in here.pz("init", ".", code=2).stderr
    assert "did you mean sample" in here.pz("init", "x", "-t", "sampel", code=2).stderr
    assert "PZ0132" in here.pz("init", code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "nodes"),
    [
        (["run", "order_totals"], f"{ORDERS} {CHECKS} lake.order_totals lake.orders_curated"),
        (["run", "--select", "+order_totals+"], "src_raw__orders stg_orders order_totals lake.order_totals"),
        (
            ["run", "--select", "lake.orders_curated"],
            f"{ORDERS.replace('order_totals', '')} {CHECKS} lake.orders_curated",
        ),
        (["run", "--select", "source:raw.prod* stg_*,+tag:daily"], "src_raw__products src_raw__orders stg_orders"),
        (["test"], f"{ORDERS.replace('order_totals', '')} {CHECKS}"),
        (["test", "--select", "tag:daily"], f"{ORDERS.replace('order_totals', '')} {CHECKS}"),
        (["test", "--select", "product_catalog"], ""),
    ],
)
def test_selection(sample, arguments, nodes):
    assert ran(sample.pz(*arguments)) == set(nodes.split())
    assert bool(sample.files()) == ("lake." in nodes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "PZ0215: the project has 2 flows"),
        (["run", "order_total"], "did you mean order_totals"),
        (["run", "order_totals", "--all"], "PZ0216"),
        (["run", "--select", "tag:dayly"], "did you mean daily"),
        (["run", "--select", ""], "PZ0210"),
        (["run", "--all", "--vars", "[1]"], "PZ0102"),
        (["run", "--all", "--vars", '{"min_amount": "nothing"}'], "PZ0401"),
        (["run", "--all", "--log-format", "xml"], "PZ0702"),
        (["run", "--failfast"], "--fail-fast"),
        (["run", "--project", "absent"], "no project.yml"),
        (["rnu"], "did you mean run"),
    ],
)
def test_a_configuration_error_makes_no_run_directory(sample, arguments, message):
    output = sample.pz(*arguments, code=2)
    assert message in output.stderr and not output.stdout and not (sample / ".pz/runs").exists()


def test_help_and_version(project):
    assert re.fullmatch(r"pz \d+\.\d+\.\d+\n", project.pz("--version").stdout)
    overview = project.pz("-?").stdout
    for verb in VERBS:
        assert f"  {verb} " in overview and f"Examples:\n  pz {verb}" in project.pz(*verb.split(), "--help").stdout


def test_compile_plan_and_ls_need_no_credentials_and_run_names_all_it_lacks(sample):
    sample.write(
        {
            "connections.yml": (sample / "connections.yml")
            .read_text()
            .replace("root: data", "root: ${IN}")
            .replace("root: out", "root: ${OUT}")
        }
    )
    sample.write({".pz/target/compiled/stale.sql": ""})
    assert "12 nodes" in sample.pz("compile").stdout
    assert "stale.sql" not in sample.files(".pz/target/compiled")
    assert "[pushed: 4 columns + filter]" in sample.pz("plan").stdout
    assert sample.pz("ls", "--select", "tag:daily").stdout.split()[3:] == ["pipeline", "orders_enriched", "daily"]
    assert re.findall(r"PZ0103: environment variable (\w+)", sample.pz("run", "--all", code=2).stderr) == ["IN", "OUT"]
    sample.pz("test", env={"IN": "data"})
    sample.pz("run", "--all", env={"IN": "data", "OUT": "elsewhere"})
    assert len(sample.files("elsewhere")) == 3


def test_validate_connect(sample):
    sample.write({"pipelines/free.sql": "select a from {{ source('raw', 'more') }}", "data/more.csv": "a,b\n1,x\n"})
    output = sample.pz("validate", "--connect").stdout
    assert "only parsed" in sample.pz("validate").stdout and "only parsed" not in output
    assert "validation passed (5 pipelines, 2 connections checked)" in output
    assert (
        json.loads((sample / ".pz/target/schemas.json").read_text())["schemas"]["raw.more"]["columns"][0]["type"]
        == "BIGINT"
    )
    assert "PZ0401" in sample.write({"data/more.csv": "b,c\n1,x\n"}).pz("validate", "--connect", code=2).stderr
    (sample / "pipelines/free.sql").unlink()
    (sample / "data/orders.csv").unlink()
    sample.write({"data/customers.csv": "id,mail,country\n", "out": "a file"})
    sample.pz("validate")
    assert re.findall(r"error (PZ\d+)", sample.pz("validate", "--connect", code=2).stderr) == [
        "PZ0330",
        "PZ0331",
        "PZ0330",
    ]
    assert not (sample / ".pz/runs").exists()


def test_connectors(project):
    rows = {line.split()[0]: line for line in project.pz("connectors").stdout.splitlines()}
    assert (
        "src:native+arrow" in rows["localfiles"]
        and "src:arrow" in rows["toy"]
        and "cannot be imported" in rows["broken"]
    )


def test_connector_test(project):
    project.write({"t.yml": "connection: {folder: '${FOLDER}'}\n"})
    assert (
        " passed, 0 failed"
        in project.pz("connector", "test", "toy", "--config", "t.yml", env={"FOLDER": str(project / "f")}).stdout
    )
    assert all(name.startswith("pz_test_") for name in project.files("f")) and project.files("f")
    project.write({"t.yml": "connection: {password: hunter42}\nwrite: {fault: publish_early}\n"})
    output = project.pz("connector", "test", "toy", "--config", "t.yml", code=1).stdout
    assert "FAIL probe_passes: PZ0501: refused: ***" in output and "hunter42" not in output
    assert "FAIL nothing_shows_before_commit_or_after_abort: expected" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tyo"], "PZ0305"),
        (["broken"], "fails to import"),
        (["postgres"], "needs 'host'"),
        (["toy", "--config", "absent.yml"], "PZ0101"),
        (["toy", "--config", "t.yml"], "(t.yml:2) — hint: did you mean fault?"),
    ],
)
def test_connector_test_that_cannot_start(project, arguments, message):
    output = project.write({"t.yml": "write:\n  falt: x\n"}).pz("connector", "test", *arguments, code=2)
    assert message in output.stderr and not output.stdout


def test_ndjson_events_and_run_results(sample):
    sample.write({"data/customers.csv": "Customers\n\nid,email,country\n1,,NL\n"}).engine("force_universal: true")
    events = [
        json.loads(line) for line in sample.pz("run", "--all", "--log-format", "json", code=1).stdout.splitlines()
    ]
    results = sample.results()
    assert all(list(event)[:3] == ["event", "at", "runId"] and event["runId"] == results["runId"] for event in events)
    assert (events[0]["event"], events[0]["nodeCount"]) == ("run_started", 12)
    assert [events[-1][key] for key in ("event", "status", "succeeded", "failed", "skipped")] == [
        "run_completed",
        "completed_with_failures",
        10,
        1,
        1,
    ]
    assert {"node_started", "node_progress", "connector_log"} <= {event["event"] for event in events}
    completed = {event["name"]: event for event in events if event["event"] == "node_completed"}
    assert completed["check_orders_enriched_not_null_id_email"]["errorCode"] == "PZ0510"
    assert list(results) == ["version", "runId", "status", "startedAt", "finishedAt", "nodes", "phases"]
    assert list(results["phases"]) == [*events[-1]["phases"], "finalizeMs"]
    nodes = {node["name"]: node for node in results["nodes"]}
    assert list(nodes) == list(completed)
    assert list(nodes["lake.orders_curated"]) == ["id", "kind", "name", "status", "rows", "durationMs", "error"]
    source = nodes["src_raw__orders"]
    assert [source[key] for key in ("connector", "connection", "strategy", "attempts")] == [
        "localfiles",
        "raw",
        "arrow",
        1,
    ]
    assert set(source["stages"]) == {"extractMs", "extractStartMs", "ingestMs", "ingestStartMs"}
    assert set(source["timings"]) == {"producerStallMs", "consumerStallMs"}


def test_a_failure_skips_what_is_below_and_fail_fast_skips_the_rest(sample):
    (sample / "data/customers.csv").unlink()
    output = sample.engine("threads: 1").pz("run", "--all", code=1).stdout
    assert re.search(r"FAIL src_raw__customers 0 rows \d+ms\n  PZ0703: .*\n  pz: ", output)
    assert "7 succeeded, 1 failed, 4 skipped" in output
    assert "0 succeeded, 1 failed, 11 skipped" in sample.pz("run", "--all", "--fail-fast", code=1).stdout


def test_the_session_is_in_utc_and_an_ascii_locale_does_no_harm(project):
    project.write(
        {
            "pipelines/p.sql": "INSERT INTO {{ sink('lake', 'o', path: 'o.csv', strategy: 'replace') }} select timestamptz '2026-01-01 10:00+02' as \"é\""
        }
    )
    project.pz("run", env={"TZ": "America/New_York", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (project / "out/o.csv").read_text() == "é\n2026-01-01 08:00:00+00\n"


def test_the_memory_limit_follows_the_container(tmp_path):
    machine = Project(tmp_path, {"self": "0::/a/b\n", "a/memory.max": "1000000\n", "a/b/memory.max": "max\n"})
    assert available_memory(machine / "self", tmp_path) == 1_000_000
