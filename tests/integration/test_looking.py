"""`pz preview` and `pz staging query`."""

import json
import shutil
import signal
import time
from decimal import Decimal

import pytest

from pz_pure.run import landing
from pz_shell.api import looking
from pz_shell.api.compiling import Workspace
from pz_shell.api.previewing import preview_fresh
from tests.support import Project, query, wait_for

SOURCE = "source('raw', 'e', columns: {id: 'bigint', ssn: {type: 'varchar', redact: true}, email: 'varchar'} )"
FILES = {
    "data/e.csv": "id,ssn,email\n1,s-111,a@x\n2,,\n3,s-333,c@x\n",
    "pipelines/brief.sql": f"select id, email from {{{{ {SOURCE} }}}}",
    "pipelines/brief.yml": "pipeline: brief\nmaterialization: ephemeral",
    "pipelines/t.sql": "INSERT INTO {{ sink('lake', 'o') }} from {{ ref('brief') }} where id >= {{ var('least', 0) }}",
    "pipelines/t.yml": "pipeline: t\ncolumns: [{name: EMAIL, redact: true}]\nchecks: [{unique: [id]}]",
    "pipelines/whole.sql": "from {{ source('raw', 'e') }}",
    "pipelines/broken.sql": "select error('no') as v",
}
ENDLESS = "select sum(hash(i)) as n from range(1000000000000) t(i)"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """Tests only read it."""
    project = Project(tmp_path_factory.mktemp("looking") / "o'neil [2026]").write(FILES)
    assert project.run().statuses["lake.o"] == "success"
    return project


def snapshot(project):
    return {name: (project / name).read_bytes() for name in project.files(".")}


def rows(result):
    assert result.value_or(None), result.failure()
    return [list(row) for row in result.unwrap().sample.rows]


def ask(project, sql, **options):
    return looking.staging_query(Workspace(project.path), sql, **options)


def refusal(result):
    (problem,) = result.failure()
    return str(problem)


def test_the_verbs_print_rows_and_leave_nothing_behind(ran, tmp_path):
    before, run_id, env = snapshot(ran), ran.results()["runId"], {"TMPDIR": str(tmp_path)}
    table = ran.pz("preview", "t", "--run", run_id, "--limit", "2", env=env).stdout
    assert table == "id  email (redacted)\n1   •••\n2   •••\n2 of 3 rows\n"
    fresh = ran.pz("preview", "t", "--fresh", "--slice", "2", "--vars", '{"least": 2}', "--json", env=env).stdout
    assert list(json.loads(fresh).items()) == [
        *{"node": "t", "mode": "fresh", "runId": None}.items(),
        (
            "columns",
            [
                {"name": "id", "type": "BIGINT", "redacted": False},
                {"name": "email", "type": "VARCHAR", "redacted": True},
            ],
        ),
        *{"rows": [[2, "•••"]], "totalRows": None, "limit": 50, "sliced": True}.items(),
    ]
    sql = "select id from staging.t order by id desc;"
    answer = ran.pz("staging", "query", "--run", "latest", "--sql", sql, "--limit", "2", "--json", env=env).stdout
    assert list(json.loads(answer).items()) == [
        *{"runId": run_id, "columns": [{"name": "id", "type": "BIGINT"}]}.items(),
        *{"rows": [[3], [2]], "limit": 2, "truncated": True}.items(),
    ]
    assert snapshot(ran) == before and not list(tmp_path.iterdir())


def test_a_runs_directory_is_enough(ran, tmp_path):
    shutil.copytree(ran / ".pz/runs" / ran.results()["runId"], tmp_path / "kept")
    shown = json.loads(Project(tmp_path, {}).pz("preview", "raw.e", "--run-dir", "kept", "--json").stdout)
    assert (shown["node"], shown["mode"], shown["runId"], shown["totalRows"]) == ("src_raw__e", "run", None, 3)
    assert shown["rows"] == [[1, "•••", "a@x"], [2, "•••", None], [3, "•••", "c@x"]]
    (tmp_path / "kept/staging.duckdb").write_text("damaged")
    assert "PZ0537" in refusal(looking.preview(Workspace(tmp_path), "t", tmp_path / "kept"))
    (tmp_path / "kept/staging.duckdb").unlink()
    assert "PZ0543" in refusal(looking.staging_query(Workspace(tmp_path), "select 1", tmp_path / "kept"))


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("preview t", "PZ0539"),
        ("preview t --run latest --slice 5", "PZ0539"),
        ("preview t --fresh --slice 100001", "PZ0539"),
        ("preview broken --fresh", "PZ0501"),
        ("staging query --run latest --run-dir x --sql 1", "PZ0544"),
        ("staging query --run latest --sql 1 --limit 501", "PZ0544"),
    ],
)
def test_failures_in_json(ran, arguments, code):
    output = ran.pz(*arguments.split(), "--json", code=1 if code == "PZ0501" else 2)
    assert json.loads(output.stdout)["error"]["code"] == code and code in output.stderr


def test_what_cannot_be_previewed(ran):
    workspace = Workspace(ran.path)
    codes = {"tt": "PZ0210", "lake.o": "PZ0538", "check_t_unique_id": "PZ0538"}
    assert {node: preview_fresh(workspace, node).failure()[0].code for node in codes} == codes
    codes |= {"brief": "PZ0538", "broken": "PZ0537"}
    assert {node: looking.preview(workspace, node).failure()[0].code for node in codes} == codes
    assert "PZ0537" in refusal(looking.preview(workspace, "t", "../runs"))
    whole = preview_fresh(workspace, "brief", slice_rows=3)
    assert rows(whole) == [["1", "a@x"], ["2", None], ["3", "c@x"]] and not whole.unwrap().sliced


@pytest.mark.parametrize(
    "sql",
    [
        "delete from staging.t",
        "with gone as (delete from staging.whole returning *) from gone",
        "select 1; select 2",
        "copy staging.t to 'copy.csv'",
        "from 'data/e.csv'",
        "from read_csv('data/e.csv')",
        "from query_table('staging.t')",
        "from staging.main.t",
        "select email::int from staging.t",
        "select from where",
    ],
)
def test_a_query_only_reads_staging(ran, sql):
    message = refusal(ask(ran, sql))
    assert "PZ0545" in message and "a@x" not in message


def test_no_expression_shows_a_redacted_column(ran):
    for sql in ("select upper(email), x from t x", 'from "Staging".SRC_RAW__E select ssn as s', "summarize staging.t"):
        shown = str(rows(ask(ran, sql)))
        assert "•••" in shown and "@" not in shown and "s-1" not in shown
    assert rows(ask(ran, "select id, email from staging.t where email is null")) == [["2", "•••"]]
    assert rows(ask(ran, "pivot (select id from t) on id in (1, 9) using count(*)")) == [["1", "0"]]
    assert "did you mean whole" in refusal(ask(ran, "from staging.whoel"))


def test_a_later_mark_counts_and_an_error_shows_no_redacted_value(project):
    project.write(FILES).run()
    project.write({"pipelines/whole.yml": "pipeline: whole\ncolumns: [{name: ssn, redact: true}]"})
    assert rows(looking.preview(Workspace(project.path), "whole", limit=1)) == [["1", "•••", "a@x"]]
    project.write({"pipelines/broken.sql": "select ssn::int from {{ ref('whole') }}"})
    error = preview_fresh(Workspace(project.path), "broken").unwrap()
    assert error.message == "broken: Conversion Error: ••• (pipelines/broken.sql:1)"


def test_values_are_exact_and_cannot_drive_the_terminal(ran):
    sql = """select 12345678901234567890.123456789012345678 as a, -0.5::decimal(3,3) as b, 'nan'::double as c, true as d,
        null as e, timestamptz '2026-03-01 10:00:00+02' as f, [1] as g, repeat('é', 201) as h, e'\\x1b[2J\\n' || chr(155) as "i\x1b"
    """
    text, document = (ran.pz("staging", "query", "--run", "latest", "--sql", sql, *f).stdout for f in ([], ["--json"]))
    assert json.loads(document, parse_float=Decimal)["rows"] == [
        [
            *(Decimal("12345678901234567890.123456789012345678"), Decimal("-0.5"), "nan", True, None),
            *("2026-03-01 08:00:00+00", "[1]", "é" * 200 + "…", "\x1b[2J\n\x9b"),
        ]
    ]
    header, row, footer = text.splitlines()
    assert header.endswith(r"i\x1b") and row.endswith(r"\x1b[2J\n\x9b") and "NULL" in row and footer == "1 rows"


def test_secrets_are_masked(project):
    secret = "p@ss w/rd'9"
    project.append("connections.yml", "toy: {connector: toy, password: '${PW}'}\n")
    project.write({"pipelines/t.sql": "select 'is ' || {{ env('PW') | literal }} as v"}).pz("run", env={"PW": secret})
    project.write({"pipelines/leaky.sql": "from {{ source('toy', 'e', fault: 'leak') }}"})
    workspace = Workspace(project.path, environ={"PW": secret})
    assert rows(looking.preview(workspace, "t")) == rows(preview_fresh(workspace, "t")) == [["is ***"]]
    assert "is ***" in refusal(looking.staging_query(workspace, "select v::int from t"))
    message = preview_fresh(workspace, "leaky").unwrap().message
    assert "refused: ***" in message and "w/rd" not in message


def test_a_live_run_is_left_alone_and_a_killed_one_can_be_read(project):
    project.write({"pipelines/quick.sql": "select 1 as n", "pipelines/busy.sql": ENDLESS})
    process = project.engine("duckdb: {threads: 1}").start("run", "--all")
    try:
        wait_for(lambda: (project.results() or {}).get("nodes"))
        workspace, run_id = Workspace(project.path), project.results()["runId"]
        assert "still going" in refusal(looking.preview(workspace, "quick", run_id))
        assert "no run has ended" in refusal(ask(project, "select 1"))
        assert rows(preview_fresh(workspace, "quick")) == [["1"]] and process.poll() is None
    finally:
        process.kill()
        process.communicate()
    before = snapshot(Project(project / ".pz/runs", {}))
    assert rows(looking.preview(workspace, "quick", run_id)) == [["1"]]
    assert snapshot(Project(project / ".pz/runs", {})) == before
    assert project.write({"pipelines/busy.sql": "select 2 as n"}).retry().rows("busy") == [("2",)]


@pytest.mark.parametrize(
    "verb", [("staging", "query", "--run", "latest", "--sql", ENDLESS), ("preview", "t", "--fresh"), ("test", "--unit")]
)
def test_a_signal_ends_a_statement_and_the_scratch_folder_goes(project, tmp_path_factory, verb):
    project.sql("select 1 as n").ok()
    project.write({"pipelines/t.sql": ENDLESS, "pipelines/t.yml": "pipeline: t\ntests: [{name: a, expect: []}]"})
    tmp_path = tmp_path_factory.mktemp("scratch")
    process = project.start(*verb, env={"TMPDIR": str(tmp_path)})
    try:
        wait_for(lambda: list(tmp_path.glob("pz-*")))
        time.sleep(0.5)  # So that the statement has most likely begun. The test holds either way.
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=60) == ("", "") and process.returncode == 3
    finally:
        process.kill()
    assert not list(tmp_path.iterdir())


def test_a_file_read_in_place_answers_until_it_changes(project, monkeypatch):
    monkeypatch.setattr(landing, "LARGE_BYTES", 1)
    (project / "data").mkdir()
    query(f"COPY (FROM range(9)) TO '{str(project / 'data/e.parquet').replace(chr(39), chr(39) * 2)}'")
    run = project.sql("select count(*) as n, max(range) as m from <source('raw', 'e', format: 'parquet')>").ok()
    assert run.nodes["src_raw__e"].work.staged_as == "in_place"
    assert rows(ask(project, "select sum(range) from staging.src_raw__e")) == [["36"]]
    (project / "data/e.parquet").write_text("other")
    assert "e.parquet in place" in refusal(looking.preview(Workspace(project.path), "raw.e"))
    assert rows(looking.preview(Workspace(project.path), "t")) == [["9", "8"]]


def test_a_fresh_preview_reads_as_a_first_run_whatever_the_state(project):
    project.write({"data/e.csv": "id\n1\n2\n3\n"})
    project.sql(
        "INSERT INTO <sink('lake', 'o', duplicates: 'accept')>"
        " from <source('raw', 'e')> where id > coalesce(<watermark('raw', 'e')>, 1)"
    ).ok()
    before = snapshot(project.write({"data/e.csv": "id\n1\n2\n3\n4\n"}))
    assert rows(preview_fresh(Workspace(project.path), "t")) == [["2"], ["3"], ["4"]]
    assert snapshot(project) == before and project.watermark() == "3"


BELOW = {
    "renamed": ("select id, ssn as code, upper(email) as mail from {{ ref('whole') }}", ["code"]),
    "deeper": ("select id, code || '!', code as c from {{ ref('renamed') }}", ["(code || '!')", "c"]),
    "packed": ("select id, to_json(w) as doc from {{ ref('whole') }} w", ["doc"]),
    "molten": ("unpivot (select ssn, email from {{ ref('whole') }}) on ssn, email", ["name", "value"]),
    "namesake": ("select id as ssn from {{ ref('whole') }}", []),
    "loose": ("from {{ ref('passing') }}", ["ssn"]),
}


def redacted(result):
    assert "s-111" not in str(rows(result))
    return [column.name for column in result.unwrap().sample.columns if column.redacted]


def test_a_mark_follows_its_values_down(project, tmp_path_factory):
    sidecar = "pipeline: passing\nmaterialization: ephemeral\ncolumns: [{name: ssn, redact: true}]"
    sql = "from {{ source('raw', 'f', path: 'e.csv') }}"
    project.write({"pipelines/passing.sql": sql, "pipelines/passing.yml": sidecar})
    project.write(FILES | {f"pipelines/{name}.sql": sql for name, (sql, _) in BELOW.items()}).run()
    run, elsewhere = project / ".pz/runs" / project.results()["runId"], Workspace(tmp_path_factory.mktemp("empty"))
    for name, (_, hidden) in BELOW.items():
        assert redacted(looking.preview(elsewhere, name, run)) == hidden
        assert redacted(looking.staging_query(elsewhere, f"from staging.{name}", run)) == hidden
        assert redacted(preview_fresh(Workspace(project.path), name)) == hidden
    assert rows(ask(project, "select upper(code) from renamed where id = 1")) == [["•••"]]
    assert "is not a table" in refusal(ask(project, "from staging.main.renamed"))
    project.write({"pipelines/whole.yml": "pipeline: whole\ncolumns: [{name: email, redact: true}]"})
    assert redacted(looking.preview(Workspace(project.path), "renamed")) == ["code", "mail"]


def test_a_view_that_fails_shows_no_redacted_value(project):
    view = {"pipelines/v.sql": "select nullif(ssn::int, 0) as n from {{ ref('whole') }}"}
    project.write(FILES | view | {"pipelines/v.yml": "pipeline: v\nmaterialization: view"}).run()
    assert "Conversion Error: •••" in refusal(ask(project, "select count(n) from v"))


def test_a_heading_shows_no_value_from_the_environment(project):
    project.write({"pipelines/t.sql": "select md5('a' || '{{ env('SALT') }}')"}).pz("run", env={"SALT": "pepper"})
    for how in ("--fresh", "--run=latest"):
        assert "'${SALT}'" in project.pz("preview", "t", how, env={"SALT": "pepper"}).stdout


def test_the_tables_are_easy_to_find(ran):
    for sql in ("show tables", "SHOW TABLES FROM staging;"):
        assert rows(ask(ran, sql)) == [["src_raw__e"], ["t"], ["whole"]]
    assert "name it staging.src_raw__e" in refusal(ask(ran, "from raw.e"))
