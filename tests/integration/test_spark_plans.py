"""What pz says of a project for Spark before any Spark is needed."""

import subprocess
import sys

import pytest

from pz_pure.problems import Place
from pz_pure.project.model import Spark
from pz_pure.spark.address import address_of
from pz_shell.api import compiling, running
from pz_shell.store.runs import shared_folder
from tests.twins import pipelines

READ = "<source('raw', 'e', columns: {id: 'int', s: 'varchar'} )>"


def test_the_plan_names_the_file_line_and_construct(project):
    project.write(pipelines(t=f"select id,\n  hash(s) as h\nfrom {READ}", u=f"select id from {READ}"))
    project.write(
        {
            "pipelines/configs/u.yml": "pipeline: u\nchecks:\n  - custom_sql: {name: c, sql: 'from staging.u where hash(id) = 0'}"
        }
    )
    project.pz("plan")
    for verb in ("plan", "run"):
        said = project.pz(verb, "--backend", "spark", code=2).stderr
        assert all(each in said for each in ("PZ0801", "pipelines/t.sql:2", "hash", "pipelines/configs/u.yml:3"))
    assert "PZ0801" in project.engine("backend: spark").pz("validate", code=2).stderr
    assert not (project / ".pz/runs").exists()
    project.pz("plan", "--backend", "duckdb")


def test_the_spark_sql_shows_no_value_from_the_environment(project):
    project.engine("backend: spark, spark: {remote: 'sc://127.0.0.1/;token=${UNSET_TOKEN}'}")
    project.write(
        pipelines(
            t=f"select id from {READ} where s = '{{{{ env('WORD') }}}}'",
            u=f"select id + {{{{ env('STEP') }}}} as n from {READ}",
        )
    )
    project.pz("plan", env={"WORD": "hunter22", "STEP": "987654"})
    written = "".join((project / ".pz/target" / name).read_text() for name in project.files(".pz/target"))
    assert (
        "hunter22" not in written
        and "987654" not in written
        and "WORD" in (project / ".pz/target/spark/t.sql").read_text()
    )


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("remote: 'sc://127.0.0.1', master: local, staging: s", "both"),
        ("remote: 'sc://127.0.0.1'", "needs `staging`"),
        ("remote: 'http://127.0.0.1/;token=hunter22', staging: s", "not a Spark Connect URL"),
        ("staging: 's3://bucket/x'", "mount"),
        ("remote: '${NO_SUCH_URL}', staging: s", "NO_SUCH_URL is not set"),
        ("mastr: local", "did you mean master"),
    ],
)
def test_bad_settings_stop_the_run(project, settings, said):
    project.engine(f"backend: spark, spark: {{{settings}}}").write(pipelines(t="select 1 as n"))
    problems = "".join(map(str, running.run(compiling.Workspace(project.path)).failure()))
    assert said in problems and "hunter22" not in problems


def test_every_credential_in_a_url_is_masked():
    spark = Spark("sc://host:1/;use_ssl=true;token=${TOKEN};x-key=a%3Db-c", None, "shared", Place("project.yml"))
    address = address_of(spark, {"TOKEN": "p@ssword"}).unwrap()
    assert (
        address.remote == "sc://host:1/;use_ssl=true;token=p@ssword;x-key=a%3Db-c" and address.shown == "sc://host:1/"
    )
    assert address.mask(f"{address.remote} a=b-c p%40ssword") == "sc://host:1/;use_ssl=true;token=***;x-key=*** *** ***"


def test_a_missing_extra_names_the_install_command(sample, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    (problem,) = running.test(compiling.Workspace(sample.path, backend="spark")).failure()
    assert problem.hint == "pip install 'pz[spark]'"
    assert "choose duckdb or spark" in sample.pz("run", "--backend", "flink", code=2).stderr


def test_a_run_on_duckdb_imports_nothing_of_spark(sample):
    script = "import sys; from pz_shell import api; assert api.test(api.open_project().unwrap()).unwrap().exit_code == 0; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], cwd=sample.path, capture_output=True, text=True, check=True
    ).stdout
    assert "duckdb" in modules and "spark" not in modules and "spreading" not in modules


def test_staging_that_cannot_be_made_is_named(project):
    pytest.importorskip("pyspark")
    project.engine("backend: spark, spark: {staging: project.yml}").write(pipelines(t="select 1 as n"))
    assert "PZ0803" in project.pz("run", code=3).stderr


def test_a_sweep_follows_no_link_but_to_the_runs_own_folder(tmp_path):
    (run := tmp_path / "run1").mkdir()
    for name, followed in (("pz-run1", True), ("pz-run2", False), ("home", False)):
        (run / "shared").unlink(missing_ok=True)
        (run / "shared").symlink_to(tmp_path / name)
        assert shared_folder(run) == [tmp_path / name] * followed
