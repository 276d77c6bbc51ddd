"""`pz retry`, and what keeps runs out of each other's way."""

import json

import pytest

from tests.support import wait_for

SOURCE = "from {{ source('raw', 'e') }} where t > {{ watermark('raw', 'e') }}"
TWO = "INSERT INTO {{ sink('lake', 'two', duplicates: 'accept') }}\n"


@pytest.fixture
def failed(project):
    """A run in which the sink `one` committed, and the pipeline above `two` failed."""
    project.write(
        {
            "data/e.csv": "id,t,extra\n1,1,x\n2,2,y\n",
            "pipelines/p.sql": f"INSERT INTO {{{{ sink('lake', 'one', duplicates: 'accept') }}}} select id, t {SOURCE}",
            "pipelines/q.sql": TWO + "select error('not yet') as id from {{ ref('p') }}",
            "pipelines/other.sql": "INSERT INTO {{ sink('lake', 'other', strategy: 'replace') }} select {{ var('n') }} as id",
        }
    )
    project.append("project.yml", "vars: {n: 1}\n").pz("run", "p", "--vars", '{"n": 10}', code=1)
    return project


def mend(project):
    return project.write({"pipelines/q.sql": TWO + "select id * {{ var('n') }} as id from {{ ref('p') }}"})


def provenance(project):
    return {node["name"]: node.get("provenance") for node in project.results()["nodes"]}


def test_retry_keeps_selection_and_vars_takes_edited_sql_and_reads_no_source(failed):
    (failed / "data/e.csv").unlink()
    failed.pz("retry", code=1)
    output = mend(failed).pz("retry").stdout
    assert "reusing staged data for 1" in output and "carrying forward 1" in output
    assert provenance(failed) == {
        "lake.one": "carried_forward",
        "src_raw__e": "reused",
        "p": None,
        "q": None,
        "lake.two": None,
    }
    assert (failed.written("one"), failed.written("two"), failed.watermark()) == ([1, 2], [10, 20], "2")
    assert "nothing to retry" in failed.pz("retry").stdout
    runs = [json.loads(line) for line in failed.pz("runs", "--json", "--limit", "2").stdout.splitlines()]
    assert [(run["status"], run["reused"], run["carriedForward"]) for run in runs] == [
        ("success", 1, 1),
        ("completed_with_failures", 1, 1),
    ]


@pytest.mark.parametrize("corrected", ["data", "sql"])
def test_after_a_failed_check_retry_takes_corrected_data_or_corrected_sql(project, corrected):
    sql, sidecar = f"{TWO}select id {SOURCE}", "pipeline: p\nchecks: [unique: id]"
    project.write({"data/e.csv": "id,t\n1,1\n1,2\n", "pipelines/p.sql": sql, "pipelines/p.yml": sidecar})
    assert "PZ0510" in project.run().error() and "PZ0510" in project.retry().error()
    project.write({"data/e.csv": "id,t\n1,1\n3,3\n"})
    if corrected == "sql":
        project.write({"pipelines/p.sql": sql.replace("select", "select distinct")})
    notes = project.retry().ok().notes
    assert ("src_raw__e is extracted again: check_p_unique_id failed on its rows" in notes) == (corrected == "data")
    assert (project.written("two"), project.watermark()) == {"data": ([1, 3], "3"), "sql": ([1], "2")}[corrected]


@pytest.mark.parametrize("cause", ["cleaned", "columns", "options", "refresh"])
def test_a_source_extracted_again_repeats_no_append_and_holds_its_state(failed, cause):
    mend(failed).append("data/e.csv", "3,3,z\n")
    sql = (failed / "pipelines/p.sql").read_text()
    if cause == "cleaned":
        failed.pz("clean", "--keep-last", "0")
    edits = {
        "columns": sql.replace("id, t", "id, t, extra"),
        "options": sql.replace("source('raw', 'e'", "source('raw', 'e', delimiter: ','"),
    }
    failed.write({"pipelines/p.sql": edits.get(cause, sql)})
    assert "is extracted again" in failed.pz("retry", *["--full-refresh"] * (cause == "refresh")).stdout
    assert (failed.written("one"), failed.written("two"), failed.watermark()) == ([1, 2], [10, 20, 30], None)


def test_retry_looks_past_other_flows_tests_and_retention(failed):
    failed.append("project.yml", "retention: {keep_last: 1}\n").pz("test")
    failed.pz("run", "other")
    assert "cleaned 1 staging database(s)" in failed.pz("run", "other").stdout
    mend(failed).pz("retry")
    assert provenance(failed)["src_raw__e"] == "reused" and "other" not in provenance(failed)
    assert len(list(failed.path.glob(".pz/runs/*/staging.duckdb"))) == 1


def test_retry_refuses_once_a_later_run_has_written_its_sinks(failed):
    first = failed.results()["runId"]
    failed.pz("run", "--select", "lake.one")
    assert "PZ0711" in mend(failed).pz("retry", code=2).stderr
    failed.pz("run", "p")
    assert "PZ0711" in failed.pz("retry", code=2).stderr, "other vars do not resolve it"
    failed.pz("run", "p", "--vars", '{"n": 10}')
    assert "nothing to retry" in failed.pz("retry").stdout
    assert "PZ0711" in failed.pz("retry", "--run", first, code=2).stderr
    assert "PZ0502" in failed.pz("retry", "--run", "nonsense", code=2).stderr


def test_a_failed_state_write_fails_the_run_and_a_retry_only_saves_it(failed):
    (failed / ".pz/state/watermarks.json.lock").mkdir(parents=True)
    assert "PZ0527" in mend(failed).pz("retry", code=1).stderr
    (failed / ".pz/state/watermarks.json.lock").rmdir()
    failed.pz("run", "--select", "src_raw__e", "--vars", '{"n": 10}')
    failed.pz("retry")
    assert set(provenance(failed).values()) == {"carried_forward"}
    assert (failed.written("two"), failed.watermark()) == ([10, 20], "2")


@pytest.mark.parametrize(("flag", "files"), [("--assume-committed", 1), ("--assume-not-committed", 2)])
def test_an_append_in_doubt_stops_the_retry_until_it_is_settled(project, flag, files):
    project.append("connections.yml", "toy: {connector: toy}\n").write({"toy/cues": "commit fail"})
    assert (
        "retry:"
        not in project.write({"pipelines/p.sql": "INSERT INTO {{ sink('toy', 'o') }} select 1"})
        .pz("run", code=1)
        .stdout
    )
    error = project.pz("retry", code=2).stderr
    assert "PZ0712" in error and f"{flag} toy.o" in error
    project.pz("retry", flag, "toy.o")
    assert len(project.files("toy/o")) == files


def test_a_retry_finishes_a_write_that_was_cut_off_between_files(project):
    project.write(
        {"pipelines/p.sql": "INSERT INTO {{ sink('lake', 'o', partition_by: 'id') }} select range as id from range(3)"}
    )

    with pytest.MonkeyPatch.context() as patch:
        real = type(project.path).replace

        def fails_once(self, target):
            if "id=1" in str(target):
                raise OSError(5, "Input/output error")
            return real(self, target)

        patch.setattr(type(project.path), "replace", fails_once)
        project.run().error()
    assert project.written("o") == [0]
    assert project.retry().ok().nodes["lake.o"].work.provenance == "carried_forward"
    assert project.written("o") == [0, 1, 2] and len(project.files()) == 3


def test_runs_exclude_each_other_by_sink_and_a_dead_one_lets_go(failed):
    failed.write({"pipelines/q.sql": TWO + "select sum(hash(range)) as id from {{ ref('p') }}, range(1000000000000)"})
    process = failed.start("run", "p")
    wait_for(lambda: failed.results()["status"] == "running" and "lake.one" in provenance(failed))
    runs = len(list((failed / ".pz/runs").iterdir()))
    assert (
        "PZ0710" in failed.pz("run", "--select", "lake.one", code=2).stderr
        and "PZ0710" in failed.pz("retry", code=2).stderr
    )
    assert "PZ0517" in failed.pz("state", "set", "raw.e", "--value", "1", "--yes", code=2).stderr
    assert len(list((failed / ".pz/runs").iterdir())) == runs
    failed.pz("run", "other")
    failed.pz("clean", "--keep-last", "0", "--purge")
    assert len(list((failed / ".pz/runs").iterdir())) == 1
    process.kill()
    process.communicate()
    assert "crashed" in failed.pz("runs").stdout
    mend(failed).pz("retry")
    assert (provenance(failed)["src_raw__e"], failed.written("two"), failed.watermark()) == ("reused", [1, 2], "2")


@pytest.mark.parametrize("edit", ["away and back", "renamed"])
def test_no_edit_makes_a_retry_repeat_an_append(project, edit):
    sql = "INSERT INTO {{ sink('lake', 'one') }} select 1 as id"
    project.write({"pipelines/a.sql": sql, "pipelines/b.sql": "select error('not yet')"}).run().error()
    if edit == "renamed":
        project.append("connections.yml", "archive: {connector: localfiles, root: out}\n")
    else:
        (project / "pipelines/a.sql").unlink()
        project.retry().error()
    project.write(
        {"pipelines/a.sql": sql.replace("lake", "archive") if edit == "renamed" else sql, "pipelines/b.sql": "select 1"}
    )
    assert project.retry().ok() and project.written("one") == [1]


def test_another_flows_sink_and_a_removed_pipeline_are_no_obstacle(project):
    project.write(
        {"pipelines/a.sql": "INSERT INTO {{ sink('lake', 'a') }} select 1", "pipelines/b.sql": "select error('x')"}
    )
    project.pz("run", "--all", code=1)
    project.pz("run", "a")
    assert "FAIL b" in project.pz("retry", code=1).stdout
    (project / "pipelines/b.sql").unlink()
    project.pz("run", "--all")
    assert "nothing to retry" in project.pz("retry").stdout


@pytest.mark.parametrize("content", ["", '["begin",1]', '["begin",2]'])
def test_a_damaged_journal_is_not_a_success(failed, content):
    failed.write({f".pz/runs/{failed.results()['runId']}/journal.ndjson": content})
    assert "PZ0709" in failed.pz("retry", code=2).stderr


def test_a_mistyped_column_is_mended_on_the_staged_source(project):
    sql = "select id, %s from {{ source('raw', 'e') }}"
    project.write({"data/e.csv": "id,amount\n1,5\n", "pipelines/p.sql": sql % "amuont"}).run().error()
    (project / "data/e.csv").unlink()
    assert project.write({"pipelines/p.sql": sql % "amount"}).retry().rows("p") == [("1", "5")]
