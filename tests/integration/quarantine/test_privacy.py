"""No view of a rejected row, or of one that fails a check, shows a value that comes from a redacted column."""

import subprocess

import pytest

from pz_shell.api.compiling import Workspace
from pz_shell.api.looking import preview, staging_query
from tests.quarantine import ON, places

COLUMNS = "columns: {id: 'int', v: {type: 'varchar', redact: true} }"
SINK = "INSERT INTO {{ sink('lake', 'bad', strategy: 'replace') }} "
BOTH = "select reason, lower(record) as r from (from {{ rejects('raw', 'e') }} union all from {{ rejects('t') }})"


def checking(project, check):
    return project.write({"pipelines/configs/t.yml": f"pipeline: t\nchecks: [{{{check}}}]"})


@pytest.fixture
def marked(project):
    files = {
        "data/e.csv": "id,v\n1,hush1\n2,hush2\nhush3,x\n",
        "pipelines/s.sql": f"select id, v || '!' as w from {{{{ source('raw', 'e', {ON}, {COLUMNS} ) }}}}",
        "pipelines/t.sql": "select id, w as loud from {{ ref('s') }}",
    }
    return checking(project.write(files), "accepted_values: {column: id, values: [1]}, on_fail: quarantine")


def test_a_derived_column_stays_hidden_once_the_mark_is_gone(marked):
    marked.run().ok()
    assert places(marked, "t") == [(None, '{"id":2,"loud":"•••"}')]
    marked.write({"pipelines/s.sql": "select 1 as id, 2 as w"})
    assert places(marked, "t") == [(None, '{"id":2,"loud":"•••"}')] and places(marked) == [(4, "•••")]


@pytest.mark.parametrize("materialization", ["table", "ephemeral"])
def test_a_reader_of_rejects_carries_the_marks(marked, materialization):
    marked.write({"pipelines/q.sql": BOTH, "pipelines/r.sql": SINK + "from {{ ref('q') }}"})
    marked.write({"pipelines/configs/q.yml": f"pipeline: q\nmaterialization: {materialization}"}).run().ok()
    workspace = Workspace(marked.path)
    for answer in (preview(workspace, "r"), staging_query(workspace, "select reason, r || '' from staging.r")):
        assert "hush" not in str(answer.unwrap()) and "is not exactly" in str(answer.unwrap())
    assert all("hush" in record for record in marked.written("bad", "r"))


def test_diff_and_a_fresh_preview_hide_them_too(marked):
    marked.write({"pipelines/r.sql": SINK + BOTH})
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm base"):
        subprocess.run(["git", *command.split()], cwd=marked.path, check=True)
    marked.write({"pipelines/r.sql": SINK + BOTH.replace("lower", "upper")})
    for command in (("diff", "--base", "HEAD", "--data"), ("preview", "r", "--fresh")):
        said = marked.pz(*command).stdout
        assert "hush" not in said.lower() and "•••" in said and "is not exactly" in said


@pytest.mark.parametrize(
    ("check", "sample"),
    [
        ("accepted_values: {column: id, values: [1]}", "id=2, loud=•••"),
        ("custom_sql: {name: c, sql: 'select id as n, upper(w) as id from staging.s'}", "n=2, id=•••"),
    ],
)
def test_a_failed_check_follows_the_marks(marked, check, sample):
    error = checking(marked, check).run().error()
    assert sample in error and "hush" not in error.lower()
