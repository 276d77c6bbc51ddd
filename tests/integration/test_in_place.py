"""Copies that pz skips for large inputs."""

import shutil

import pytest

from pz_pure.artifacts.events import NodeStarted
from pz_pure.run.landing import LARGE_BYTES
from tests.support import query

ROWS = 700_000
SINK = "INSERT INTO {{ sink('lake', 'o', strategy: 'replace') }}\n"
CONTRACT = ", columns: {id: 'bigint', v: 'bigint', note: 'varchar'}"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for name in ("e.csv", "e.parquet"):
        query(
            f"COPY (SELECT i AS id, i % 10 AS v, sha256(i::VARCHAR) AS note FROM range({ROWS}) t(i)) TO '{folder / name}'"
        )
        assert (folder / name).stat().st_size > LARGE_BYTES
    return folder


@pytest.fixture
def project(project, large):
    shutil.copytree(large, project / "data")
    return project


def copy(project, options="", more=""):
    return project.write(
        {"pipelines/p.sql": f"{SINK}select id, v + 1 as w from {{{{ source('raw', 'e'{options}) }}}} {more}"}
    )


def staged_as(run):
    return [run.nodes[name].work.staged_as for name in ("src_raw__e", "p")]


@pytest.mark.parametrize("options", ["", CONTRACT, ", format: 'parquet'"])
def test_counts_stay_true_and_staging_still_answers(project, options):
    run = copy(project, options, "where v < 5").run().ok()
    assert staged_as(run) == ["in_place", "view"]
    assert [result.work.rows for result in run.outcome.results] == [ROWS // 2] * 3
    assert query("SELECT count(*), max(w) FROM staging.p", run.staging) == [(ROWS // 2, 5)]
    assert project.results()["nodes"][0]["inPlaceFiles"][0]["size"] > LARGE_BYTES
    assert run.staging.stat().st_size < 2**21


def test_a_filter_that_is_not_pushed_keeps_the_source_count_true(project):
    run = copy(project, more="where v % 2 = 0").run().ok()
    assert [result.work.rows for result in run.outcome.results] == [ROWS, ROWS // 2, ROWS // 2]


def test_explicit_settings_are_obeyed(project):
    copy(project).write({"pipelines/configs/p.yml": "pipeline: p\nmaterialization: table\n"})
    assert staged_as(project.run().ok()) == ["in_place", "table"]
    (project / "pipelines/configs/p.yml").unlink()
    assert staged_as(project.engine("stage: always").run().ok()) == ["table", "table"]


def test_a_volatile_pipeline_is_a_table(project):
    project.write({"pipelines/p.sql": SINK + "select id, random() as r from {{ source('raw', 'e') }}"})
    assert staged_as(project.run().ok()) == ["table", "table"]


def test_a_bad_last_row_is_the_sources_failure(project):
    run = copy(project, CONTRACT).append("data/e.csv", "1,2.6,x\n").run()
    assert f"data/e.csv:{ROWS + 2}: column 'v'" in run.error()
    assert (run.statuses, project.files()) == ({"src_raw__e": "failed", "p": "skipped", "lake.o": "skipped"}, [])


def test_a_last_row_that_widens_a_column_is_landed(project):
    run = copy(project).append("data/e.csv", "1,2.6,x\n,,\n").run().ok()
    assert (run.types("p")["w"], run.nodes["lake.o"].work.rows) == ("DOUBLE", ROWS + 1)


def test_an_error_in_a_view_is_the_pipelines_failure(project):
    project.write({"pipelines/p.sql": SINK + "select id::smallint as id from {{ source('raw', 'e') }}"})
    assert project.run().statuses == {"src_raw__e": "success", "p": "failed", "lake.o": "skipped"}


@pytest.mark.parametrize("name", ["e.csv", "e.parquet"])
def test_a_file_that_changes_under_the_run_blocks_the_commit(project, name):
    def touch(what):
        if isinstance(what, NodeStarted) and what.node.name == "lake.o":
            (project / f"data/{name}").touch()

    run = copy(project, f", path: '{name}'").run(on_event=touch)
    assert run.error().startswith("PZ0707") and project.files() == []


def test_a_file_that_the_run_replaces_is_landed(project):
    sink = "INSERT INTO {{ sink('raw', 'o', path: 'e.parquet', strategy: 'replace') }}\n"
    run = (
        project.write({"pipelines/p.sql": sink + "select id + 1 as id from {{ source('raw', 'e.parquet') }}"})
        .run()
        .ok()
    )
    assert query("SELECT min(id) FROM staging.p", run.staging) == [(1,)]


@pytest.mark.parametrize(
    ("first", "culprit"),
    [("select *", "src_raw__e"), ("select * exclude (v)", "src_raw__e"), ("select id, note::int as n", "a")],
)
def test_a_column_that_nothing_below_uses_is_still_evaluated(project, first, culprit):
    project.append("data/e.csv", "1,2.6,x\n").write({"pipelines/p.sql": SINK + "select id from {{ ref('a') }}"})
    run = project.write({"pipelines/a.sql": f"{first} from {{{{ source('raw', 'e'{CONTRACT}) }}}}"}).run()
    assert [name for name, status in run.statuses.items() if status == "failed"] == [culprit]
