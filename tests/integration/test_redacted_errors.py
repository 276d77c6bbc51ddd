"""No error of a run quotes a value that comes from a redacted column."""

import subprocess

import pytest

COLUMNS = "columns: {id: 'int', v: {type: 'KIND', redact: true} }"


def reading(project, select="*", kind="varchar", data="id,v\n1,hush\n2,hush\n", sink="'lake', 'o'"):
    source = f"source('raw', 'e', {COLUMNS.replace('KIND', kind)} )"
    files = {
        "data/e.csv": data,
        "pipelines/s.sql": f"select id, v as w from {{{{ {source} }}}}",
        "pipelines/t.sql": f"INSERT INTO {{{{ sink({sink}, strategy: 'replace') }}}} select {select} from {{{{ ref('s') }}}}",
    }
    return project.write(files)


def hidden_error(project):
    run = project.run()
    assert "hush" not in run.error() + run.outcome.results_file.read_text() and "•••" in run.error()
    return run.error()


@pytest.mark.parametrize("value", ["w::int", "strptime(w, '%Y')", "timezone(w, now())", "error(w || chr(10) || w)"])
def test_a_pipeline_below_the_mark(project, value):
    error = hidden_error(reading(project, f"{value} as n"))
    assert "Error: ••• (pipelines/t.sql:1)" in error and "may come from a redacted column" in error


@pytest.mark.parametrize("on_fail", ["", ", on_fail: quarantine"])
def test_a_check(project, on_fail):
    check = f"custom_sql: {{name: c, sql: 'from staging.t where w::int > 0'}}{on_fail}"
    hidden_error(reading(project).write({"pipelines/t.yml": f"pipeline: t\nchecks: [{{{check}}}]"}))


@pytest.mark.parametrize("value", ["hush", "it's hush", '"a\', which is hush"'])
def test_a_source_still_says_where_and_why(project, value):
    error = hidden_error(reading(project, kind="int", data=f"id,v\n1,{value}\n"))
    assert "data/e.csv:2: column 'v' holds •••, which is not exactly a INTEGER" in error


def test_a_merge_on_a_renamed_column(project):
    reading(project).append("connections.yml", "db: {connector: sqlite, path: db.sqlite}\n")
    sql = "INSERT INTO {{ sink('db', 'o', strategy: 'merge', keys: ['w']) }} from {{ ref('s') }}"
    assert "w=•••" in hidden_error(project.write({"pipelines/t.sql": sql}))


def test_another_flow_keeps_its_values(project):
    reading(project).write({"pipelines/u.sql": "select v::int as n from (select 'plain' || random() as v)"})
    assert "'plain" in project.run().error()


def test_a_diff_of_data_heeds_a_mark_that_only_one_side_has(project):
    reading(project, "w::int as n")
    marked = (project / "pipelines/s.sql").read_text()
    project.write({"pipelines/s.sql": marked.replace("true", "false")})
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm base"):
        subprocess.run(["git", *command.split()], cwd=project.path, check=True)
    said = reading(project, "w as n").pz("diff", "--base", "HEAD", "--data", code=2).stderr
    assert "Conversion Error: •••" in said and "hush" not in said
