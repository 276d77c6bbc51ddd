"""Rejects and state: none is lost, none wedges a load, and `pz rejects` shows them."""

import json

import pytest

from pz_pure.artifacts.events import NodeCompleted
from tests.quarantine import ON, counts, places, stored
from tests.support import query, wait_for

COLUMNS = "columns: {id: 'bigint', v: 'int'}"
NEW = "sync: {mode: 'incremental', cursor: 'id'}"


def load(project, data, options=f"max_rejects: 2, {NEW}", columns=COLUMNS):
    sink = "INSERT INTO {{{{ sink('lake', '{}', duplicates: 'accept') }}}} select * from ".format
    return project.write(
        {
            "data/e.csv": "id,v\n" + data,
            "pipelines/t.sql": sink("o") + f"{{{{ source('raw', 'e', {ON}, {columns}, {options} ) }}}}",
            "pipelines/r.sql": sink("bad") + "{{ rejects('raw', 'e') }}",
        }
    )


def test_a_row_that_stays_in_the_file_is_rejected_once(project):
    assert counts(load(project, "1,1\n2,x\n3,3\ngarbage\n").run()) == (2, 2)
    nights = [("", (0, 0)), ("900,x\ngarbage\n", (0, 2)), ("", (0, 0)), ("4,4\n4,y\n?,5\n", (1, 2)), ("5,5\n", (1, 0))]
    for more, expected in nights:
        assert counts(project.append("data/e.csv", more).run()) == expected
    assert project.written("o") == [1, 3, 4, 5] and project.watermark() == "5"
    assert project.written("bad", "line") == sorted(line for line, _ in places(project)) == [3, 5, 6, 7, 9, 10]
    project.write({"data/e.csv": (project / "data/e.csv").read_text().replace("900,x", "900,9")})
    assert counts(project.run()) == (1, 0) and project.written("o")[-1] == 900


def test_windows_pass_over_rejects(project):
    windows = "sync: {mode: 'incremental', cursor: 'id', initial: 0, max_window: 10}"
    load(project, "1,1\n15,x\n25,2\n45,y\n", windows).pz("run", "--until-caught-up")
    assert project.written("o") == [1, 25] and project.written("bad", "record") == ["15,x", "45,y"]
    assert counts(project.run()) == (0, 0)


def test_a_drop_folder_goes_on_after_a_file_of_bad_rows(project):
    load(project, "1,x\n", "path: '*.csv', sync: {mode: 'files'}")
    assert [counts(project.run()) for _ in range(2)] == [(0, 1), (0, 0)]


@pytest.mark.parametrize("again", ["run", "retry"])
def test_state_waits_for_the_sink_of_the_rejects(project, again):
    load(project, "1,1\ngarbage\n").write({"out/bad": "a file"}).run().error()
    assert project.watermark() is None and places(project) == [(3, "garbage")]
    (project / "out/bad").unlink()
    assert counts(getattr(project, again)()) == (1, 1) and project.written("bad", "record") == ["garbage"]
    assert project.watermark() == "1" and len(stored(project)) == (1 if again == "retry" else 2)


def test_nothing_moves_if_the_rejects_cannot_be_stored(project):
    load(project, "1,1\n2,x\n").write({".pz/rejects": "a file"}).run().error()
    assert project.watermark() is None and not project.files()
    (project / ".pz/rejects").unlink()
    assert counts(project.retry()) == (1, 1) and places(project) == [(3, "2,x")]


def test_they_are_on_disk_before_the_node_ends_and_outlast_every_sweep(project):
    seen = []
    load(project, "1,1\n2,x\n").run(
        lambda what: isinstance(what, NodeCompleted) and seen.append(project.files(".pz/rejects"))
    )
    project.run()
    project.pz("clean", "--keep-last", "0", "--purge")
    assert seen[0] == project.files(".pz/rejects") and places(project) == [(3, "2,x")] and not project.results()


@pytest.mark.parametrize("sign", [".pz/runs/*/staging.duckdb", ".pz/rejects/*", "out/*"])
def test_a_killed_run_loses_none(project, sign):
    process = load(project, "".join(f"{n},{n if n % 9000 else 'x'}\n" for n in range(1, 20_000))).start("run")
    wait_for(lambda: any(project.path.glob(sign)))
    process.kill()
    process.communicate()
    project.pz("retry")
    assert len(project.written("o")) == 19_997 and project.watermark() == "19999"
    assert project.written("bad", "record") == ["18000,x", "9000,x"] and len(stored(project)) == 2


def test_the_verb(project):
    assert project.pz("rejects").stdout == "no rejects found\n"
    first = load(project, "1,1\n2,\x1b[2J\n3\n", "max_rejects: 5").run().outcome.run_id
    second = load(project, "1,1\n4,x\n", "max_rejects: 5").run().outcome.run_id
    listed = [json.loads(line) for line in project.pz("rejects", "--json").stdout.splitlines()]
    assert [(each["runId"], each["node"], each["rows"]) for each in listed] == [
        (second, "src_raw__e", 1),
        (first, "src_raw__e", 2),
    ]
    assert (project / listed[0]["path"]).is_file() and first not in project.pz("rejects", "--run", "latest").stdout
    assert project.pz("rejects", "raw.e", "--run", first, "--limit", "1").stdout == (
        f"{first}  data/e.csv:3: column 'v' is not exactly a INTEGER\n  2,\\x1b[2J\n1 of 2 rows\n"
    )
    shown = project.pz("rejects", "src_raw__e", "--json", "--limit", "1")
    assert json.loads(shown.stdout)["record"] == "4,x" and "1 of 3" in shown.stderr
    for arguments in (["raw.f"], ["--run", "../x"]):
        assert "PZ0764" in project.pz("rejects", *arguments, code=2).stderr
    assert "PZ0764" in project.write({listed[0]["path"]: "torn"}).pz("rejects", code=2).stderr


def test_redacted_values_are_stored_but_never_shown(project):
    load(project, "1,1\n2,hush\n3,777777\n", "max_rejects: 5", "columns: {id: 'int', v: {type: 'int', redact: true} }")
    check = "{accepted_values: {column: id, values: [1]}, on_fail: quarantine}"
    project.write({"pipelines/configs/t.yml": f"pipeline: t\nchecks: [{check}]"})
    said = project.pz("run").stdout
    for node in ("src_raw__e", "t"):
        said += project.pz("staging", "query", "--run", "latest", "--sql", f'from staging."rejects:{node}"').stdout
    load(project, "")
    assert "hush" not in said and "777777" not in said and places(project) == [(3, "•••")]
    assert places(project, "t") == [(None, '{"id":3,"v":"•••"}')]
    copy = project.path.with_name("copy.parquet")
    copy.write_bytes(next(project.path.glob(".pz/rejects/*/src_raw__e.parquet")).read_bytes())
    assert query(f"SELECT record FROM '{copy}'") == [("2,hush",)]


def test_each_environment_has_its_own(project):
    said = load(project, "1,1\n2,x\n").write({".env.test": ""}).pz("run", "--env", "test").stdout
    assert "2,x" in project.pz(*said.split("see `pz ")[1].split("`")[0].split()).stdout
    assert not stored(project) and project.files(".pz/envs/test/rejects")
    assert counts(project.run()) == (1, 1)
