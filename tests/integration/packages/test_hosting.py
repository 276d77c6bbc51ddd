"""Restored connectors, in their own processes."""

import json
import os
import re
import signal
import threading

import pytest

from pz_connectors.abi import ReadRequest
from pz_pure.options import Options
from pz_pure.project.model import Read
from pz_shell.api.compiling import Workspace
from pz_shell.api.connectors import specs_at
from pz_shell.execute.lone import lone_job
from tests.integration import test_connectors, test_resilience
from tests.packages import processes_in
from tests.quarantine import ON, places
from tests.support import wait_for

# What holds for the toy connector inside pz must hold for the restored one, which takes its place here.
test_each_layer_recovers = test_resilience.test_each_layer_recovers_without_repeating_a_row
test_a_permanent_error_is_not_retried = test_resilience.test_a_permanent_error_is_not_retried
test_retry_after_is_honoured = test_resilience.test_retry_after_is_honoured_beyond_max_delay
test_a_sink_is_retried = test_resilience.test_a_sink_is_retried_from_a_clean_start
test_a_wait_ends_on_cancel = test_resilience.test_a_real_wait_ends_on_cancel
test_the_rate_limit_paces_requests = test_resilience.test_the_rate_limit_paces_requests


@pytest.fixture(autouse=True)
def _in_every_project(hosted):
    pass


def reading(project, *entities):
    return project.write({f"pipelines/{name}.sql": f"from {{{{ source('rogue', '{name}') }}}}" for name in entities})


def writing(project, entity, rows=3):
    return project.write({"pipelines/w.sql": f"INSERT INTO {{{{ sink('rogue', '{entity}') }}}} from range({rows})"})


def marked(project, name):
    return (project / f"{name}.mark").exists()


@pytest.mark.parametrize(("fault", "cause"), [("wrong_type", "id double"), ("stop_iteration", "StopIteration")])
def test_a_faulty_stream_fails_its_node(project, fault, cause):
    project.append("connections.yml", "toy: {connector: toy}\n")
    test_connectors.test_a_faulty_stream_fails_its_node(project, fault, cause)


def test_a_package_has_its_own_libraries_and_none_of_pzs(project):
    assert reading(project, "libraries").run().rows("libraries") == [("its own", "")]


def test_a_process_pools_workers_see_the_same_libraries(project):
    reading(project, "spawns").run().ok()


def test_nodes_take_turns_in_one_process_which_ends_with_the_run(project):
    run = reading(project, "pid1", "pid2").engine("threads: 1").run()
    assert run.rows("pid1") == run.rows("pid2") != [(str(os.getpid()),)]
    with pytest.raises(ProcessLookupError):
        os.kill(int(run.rows("pid1")[0][0]), 0)


@pytest.mark.parametrize(
    ("entity", "cause"),
    [
        ("exits", "exited with code 0, after printing:\n    last words ***\n"),
        ("orphans", "exited with code 0"),
        ("segfaults", "in segfaults"),
        ("garbles", "broke the protocol"),
    ],
)
def test_a_crash_fails_only_its_node(project, entity, cause):
    run = reading(project, entity, "bystander").run()
    assert run.error().startswith("PZ0723: the process of package pz-rogue") and cause in run.error()
    assert (run.statuses[f"src_rogue__{entity}"], run.nodes["bystander"].work.rows) == ("failed", 2)


@pytest.mark.parametrize(
    ("entity", "error"),
    [
        ("cancelled_by_a_server", "PZ0501: Cancelled: 499"),
        ("refused_by_a_driver", "PZ0501: ConnectorError: no"),
        ("own_code", "PZ0501: ACME1: ***"),
        ("bare", "PZ0501: the connector's read returned a value of type generator, not a pz_connectors.abi.Stream"),
        ("rows", "PZ0501: the connector's stream holds a value of type dict, not a pyarrow.RecordBatch"),
        ("counts", "PZ0501: TypeError: offer_token takes a str, not int"),
    ],
)
def test_an_odd_error_fails_only_its_node_and_keeps_its_message(project, entity, error):
    run = reading(project, entity, "pid").run()
    assert run.error().startswith(error) and (run.outcome.exit_code, run.statuses["pid"]) == (1, "success")


def test_an_error_that_is_merely_flagged_transient_is_retried(project):
    assert len(reading(project, "flaky").run().ok().rows("flaky")) == 2


def test_batches_may_come_in_any_iterable(project):
    assert reading(project, "viewed").run().rows("viewed") == [("1",)]


def test_a_crash_in_prepare_commits_nothing(project):
    assert "PZ0723" in writing(project, "exits_early").run().error() and not marked(project, "committed")


def test_an_append_that_crashed_in_its_commit_is_settled_and_not_repeated(project):
    assert "exited with code 6" in writing(project, "exits_in_commit").run().error()
    project.pz("retry")
    assert (project / "committed.mark").read_text() == "x"


def test_what_a_commit_returns_does_not_fail_it(project):
    writing(project, "e").run().ok()
    assert marked(project, "committed") and not marked(project, "aborted")


def test_a_crash_in_a_probe_is_reported(project):
    error = project.pz("validate", "--connect", code=2).stderr
    assert "exited with code 4" in error and "probing with ***" in error


@pytest.mark.parametrize("debug", ["", "1"])
def test_what_it_prints_breaks_nothing_and_shows_no_secret(project, debug):
    project.append("connections.yml", "toy: {connector: toy, password: '${SECRET}'}\n")
    reading(project, "chatters").write({"pipelines/p.sql": "from {{ source('toy', 'e', fault: 'leak') }}"})
    output = project.pz("run", "--all", "--log-format", "json", code=1, env={"PZ_DEBUG": debug, "SECRET": "hunter42"})
    assert json.loads(output.stdout.splitlines()[-1])["succeeded"] == 2
    assert "noted ***" in output.stdout and "refused: ***" in output.stdout
    assert ("from a grandchild ***" in output.stdout) == bool(debug)
    files = b"".join((project / ".pz/runs" / name).read_bytes() for name in project.files(".pz/runs"))
    everything = output.stdout + output.stderr + files.decode(errors="ignore")
    assert "p@ss" not in everything and "hunter42" not in everything


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 3), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_process_outlives_pz_or_shows_a_secret_in_its_arguments(project, number, code):
    process = reading(project, "sticks").start("run", start_new_session=True)
    wait_for(lambda: marked(project, "sticks"))
    assert len(running := processes_in(project)) == 3 and "p@ss" not in "".join(running)
    os.killpg(process.pid, number)
    process.communicate(timeout=60)
    assert process.returncode == code
    wait_for(lambda: not processes_in(project))


def test_a_timeout_ends_a_process_that_is_stuck(project):
    run = reading(project, "sticks").engine("node_timeout: 2s").run()
    assert run.error().startswith("PZ0525")
    wait_for(lambda: not processes_in(project) and not any(t.name.startswith("pz-") for t in threading.enumerate()))


def test_a_cancelled_write_is_aborted(project):
    writing(project, "slow", 99_999_999).engine("batch_bytes: 1048576")
    project.write({"pipelines/configs/w.yml": "pipeline: w\nmaterialization: view"})
    run = project.run(cancelled=lambda: marked(project, "writing"))
    assert (run.outcome.exit_code, marked(project, "aborted"), marked(project, "committed")) == (3, True, False)


def connector(project, name):
    return specs_at(Workspace(project.path))[0][name].connect(Options(), project.path)


def test_an_interrupt_runs_the_actions_that_unblock_a_call(project):
    rogue = connector(project, "rogue")
    with lone_job(project.path) as job:
        stream = rogue.read(ReadRequest("blocks", Read(None, Options())), job)
        with job.channel(stream, "extract"):
            wait_for(lambda: marked(project, "blocks"))
            job.interrupt()
            wait_for(lambda: marked(project, "woken"))


def test_a_batch_is_made_only_when_pz_asks_for_it(project):
    flood = connector(project, "flood")
    with lone_job(project.path) as job:
        batches = flood.read(ReadRequest("e", Read(None, Options())), job).batches
        for number, batch in enumerate(batches, 1):
            assert batch["n"].to_pylist() == [number] == [int((project / "produced.mark").read_text())]
    assert number == 100


def test_requests_from_several_threads_keep_their_thread_result_and_exception(project):
    assert reading(project, "requests").run().ok().nodes["src_rogue__requests"].work.operations.executed == 40


@pytest.mark.parametrize(
    ("entity", "message"),
    [
        ("forbidden", "PZ0301: not that one (pipelines/forbidden.sql:1)"),
        ("faulty_rule", "PZ0305: the rule `review` of connector rogue failed: ValueError: *** (pipelines/"),
        ("crashing_rule", "PZ0723: the rule `review` of connector rogue failed: the process"),
    ],
)
def test_the_specs_rules_run_in_the_package(project, entity, message):
    assert message in reading(project, entity).pz("compile", code=2).stderr


def test_pz_debug_shows_the_connectors_own_traceback(project):
    assert "rogue.py" in reading(project, "misspelt").pz("run", code=1, env={"PZ_DEBUG": "1"}).stdout


def test_a_spec_without_rules_is_read_without_its_package(project):
    next(project.path.glob(".pz/packages/*/toy.py")).write_text("raise SystemExit")
    project.append("connections.yml", "toy: {connector: toy, port: 0}\n")
    assert "'port' in connection toy must be" in project.pz("ls", code=2).stderr


def test_a_project_without_packages_imports_nothing_for_them(sample):
    imported = sample.pz("run", "--all", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "pz_shell.execute" in imported and not re.search(r"pz_\w+\.(hosting|packages|restore)", imported)


def test_scans_sql_tokens_and_notes_cross_the_boundary(project):
    project.append("connections.yml", "mirror: {connector: mirror}\n").write({"in/a.csv": "Title\n\nid,v\n1,x\n"})
    source = "source('mirror', 'e', path: 'in/*.csv', sync: {mode: 'files'})"
    sql = f"INSERT INTO <sink('mirror', 'o', path: 'out/o/', duplicates: 'accept')> from <{source}>"
    assert project.sql(sql).ok().notes
    assert project.write({"in/b.csv": "id,v\n2,y\n"}).run().rows("t") == [("2", "y")]
    assert project.written("o") == [1, 2]


def test_change_capture_crosses_the_boundary(project):
    sink = "sink('rogue', 'o', strategy: 'merge', keys: ['id'], on_delete: 'ignore')"
    project.sql(f"INSERT INTO <{sink}> from <source('rogue', 'e', sync: {{mode: 'cdc'}})>").ok()
    assert (project / "confirmed.mark").read_text() == "late" and "slot_late" in project.pz("cdc", "status").stdout
    project.pz("cdc", "drop", "rogue.e")


def test_the_plan_counts_the_processes_memory(project):
    assert "connectors 0.16 GB" in project.engine("threads: 1").pz("plan").stdout


def test_a_restored_connector_passes_the_suite_in_both_tiers(project):
    project.write({"test.yml": "connection: {root: '${ROOT}'}\nread: {path: '{entity}/*.parquet'}\n"})
    lines = project.pz("connector", "test", "mirror", "--config", "test.yml", env={"ROOT": "r"}).stdout.splitlines()
    assert {"PASS values_survive[native]", "PASS values_survive[arrow]"} <= set(lines)


def test_a_connector_that_only_reads_is_tested_on_a_sample(project):
    project.write({"test.yml": "sample: e\n"})
    assert "4 passed, 0 failed" in project.pz("connector", "test", "flood", "--config", "test.yml").stdout


def test_a_connector_sets_rows_aside(project):
    project.append("connections.yml", "mirror: {connector: mirror}\n").write({"e.csv": "id\n1\nx\n2,2\n"})
    run = project.sql(f"from <source('mirror', 'e', path: 'e.csv', {ON}, columns: {{id: 'int'}} )>")
    assert run.rows("t") == [("1",)] and places(project, "mirror.e") == [(3, "x"), (4, "2,2")]
