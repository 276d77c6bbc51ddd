"""No secret, no row without --allow-run, and nothing outside the project."""

import json
from pathlib import Path
from urllib.parse import quote

import duckdb
import pytest

from tests.agent import ORDERS
from tests.servers import free_port

SECRET = "hunter2-p@ss"
LOOKING = ("project_overview", "compile", "validate", "plan", "lineage", "state")


@pytest.fixture
def outside(runner):
    (file := runner.path.parent / "outside.csv").write_text(f"{SECRET}\n1\n")
    return file


def reading(path, connection="raw"):
    return f"insert into {{{{ sink('lake', 'o') }}}} from {{{{ source('{connection}', 'e', path: '{path}', format: 'csv') }}}}"


@pytest.mark.parametrize(
    ("connector", "options"),
    [
        ("postgres", {"password": SECRET}),
        ("postgres", {"password": "${A}x"}),
        ("s3", {"secret_key": 5}),
        ("http", {"auth": {"type": "bearer", "token": SECRET}}),
        ("http", {"base_url": "https://me:hunter2@localhost"}),
    ],
)
def test_a_credential_must_be_a_variable(agent, connector, options):
    assert agent.refused("add_connection", name="x", connector=connector, connection=options) == ["PZ0601"]


def test_a_new_remote_connection_waits_for_the_user(agent):
    options = {"host": "127.0.0.1", "port": free_port(), "database": "d", "user": "${REAL}", "password": "${PASSWORD}"}
    agent.write({".env": f"PASSWORD={SECRET}"})
    assert agent.ok("add_connection", name="db", connector="postgres", connection=options)["held"]
    agent.ok("add_entity", connection="db", entity="t")
    assert (
        agent.codes("entity_schema", connection="db", entity="t") == agent.codes("validate", connect=True) == ["PZ0772"]
    )
    *kept, line = (agent / "connections.yml").read_text().splitlines(keepends=True)
    assert line.startswith("# pz mcp: review connection db")
    agent.write({"connections.yml": "".join(kept)})
    assert (
        agent.codes("entity_schema", connection="db", entity="t") == agent.codes("validate", connect=True) == ["PZ0330"]
    )
    tuned = {**options, "connect_timeout_seconds": 3}
    assert "held" not in agent.ok("update_connection", name="db", connector="postgres", connection=tuned)
    assert agent.ok("update_connection", name="db", connector="postgres", connection={**tuned, "database": "e"})["held"]


def test_no_reply_holds_a_secret_or_a_variables_value(runner):
    leaky = "insert into {{ sink('lake', 'a') }} from {{ source('toy', 'e', fault: 'leak') }}"
    using = "insert into {{ sink('lake', 'b') }} select '{{ env('WORD') }}'::int as n"
    server = (
        f"db: {{connector: postgres, host: 127.0.0.1, port: {free_port()}, database: d, password: typed-in-yaml}}\n"
    )
    runner.commit().write(
        {".env.test": f"SECRET={SECRET}\nWORD=swordfish", "pipelines/a.sql": leaky, "pipelines/b.sql": using}
    )
    runner.append("connections.yml", "toy: {connector: toy, password: '${SECRET}'}\n" + server)
    replies = [runner.ask(tool) for tool in (*LOOKING, "diff")]
    replies += [runner.ask("validate", connect=True), runner.ask("diff", data=True)]
    replies += [runner.ask("entity_schema", connection=name, entity="e") for name in ("toy", "db")]
    replies += [runner.ask("run", flow_names=[name]) for name in "ab"]
    replies += [runner.ask(tool) for tool in ("retry", "run_results", "state")]
    said = json.dumps(replies)
    assert "***" in said and "${WORD}" in said and "PZ0609" not in said
    assert not [word for word in ("hunter2", "swordfish", "typed-in-yaml") if word in said]


@pytest.mark.parametrize(
    "sql",
    [
        "select 1 as {{ env('W') }}",
        "from '{{ env('W') }}.csv'",
        "from {{ source('raw', env('W')) }}",
        "from {{ source('raw', 'e', columns: {id: env('W')}) }}",
    ],
)
def test_a_variable_used_as_a_name_stays_hidden(runner, sql):
    runner.commit().write({".env.test": "W=SwordFish", "pipelines/x.sql": "insert into {{ sink('lake', 'x') }} " + sql})
    said = json.dumps([*map(runner.ask, LOOKING), runner.ask("diff", data=True), runner.ask("run", all=True)])
    assert "swordfish" not in said.lower() and "PZ0609" not in said


@pytest.mark.parametrize("use", ["env('REAL') | reverse", "var('token') | upper", "region()"])
def test_a_clients_template_cannot_read_the_environment(agent, use):
    agent.append("project.yml", "vars: {token: '${REAL}', plain: 1}\n")
    agent.write({"macros/m.sql": "{% macro region() %}{{ env('REAL') }}{% endmacro %}{% macro one() %}1{% endmacro %}"})
    assert agent.refused("write_pipeline", name="x", sql=f"select '{{{{ {use} }}}}'") == ["PZ0771"]
    agent.ok("write_pipeline", name="x", sql="select {{ var('plain') }} + {{ one() }} as n")


@pytest.mark.parametrize(
    "sql", ["from read_text('.env')", "from 'data/orders.csv'", "from query('select 1')", "select (from glob('../*'))"]
)
def test_a_clients_sql_reads_only_staging(agent, sql):
    assert agent.refused("write_pipeline", name="x", sql=sql) == ["PZ0770"]
    checks = f"pipeline: paid\nchecks: [custom_sql: {{name: c, sql: {json.dumps(sql)}}}]"
    assert agent.refused("write_pipeline", name="paid", sql=ORDERS, checks_yaml=checks) == ["PZ0770"]


@pytest.mark.parametrize(
    "sql",
    [
        "pivot (from {{ ref('paid') }}) on id using sum(amount)",
        "with recursive t(n) as (select 1 union all select n + 1 from t where n < 3) from t, unnest([1]), range(2)",
        "from (summarize from {{ ref('paid') }})",
        "unpivot (from {{ ref('paid') }}) on id, amount",
    ],
)
def test_ordinary_sql_passes(agent, sql):
    assert "PZ0770" not in json.dumps(agent.ok("write_pipeline", name="x", sql=sql))


def test_the_users_own_sql_that_reads_a_file_is_neither_bound_nor_run(runner, outside):
    runner.commit().write({"pipelines/x.sql": f"select nothing from '{outside}'"})
    checked = runner.ok("validate")
    assert "x" in checked["only_parsed"] and "PZ0770" in [each["code"] for each in checked["warnings"]]
    assert runner.codes("run", all=True) == runner.codes("diff") == ["PZ0770"]
    assert runner.ok("run", flow_names=["paid"])["status"] == "success"


@pytest.mark.parametrize(
    "path", ["../.env", "../.env.test", "../../outside.csv", "../connections.yml", "../.pz/x", "link"]
)
def test_a_path_stays_off_secrets_and_inside(runner, outside, path):
    (runner / "data/link").symlink_to(outside)
    runner.append("connections.yml", "top: {connector: localfiles}\n")
    path = path[3:] if path.startswith("../") else f"data/{path}"
    assert runner.refused("add_connection", name="x", connector="sqlite", connection={"path": path}) == ["PZ0606"]
    assert runner.refused("add_connection", name="x", connector="localfiles", connection={"root": path}) == ["PZ0606"]
    if ".." not in path:
        assert runner.refused("write_pipeline", name="x", sql=reading(path, "top")) == ["PZ0606"]
        assert runner.refused("add_entity", connection="top", entity="e", write={"path": path}) == ["PZ0606"]


@pytest.mark.parametrize("path", [".e*", "*.txt", "../outside.csv", "data/*"])
def test_no_pattern_or_link_reaches_a_secret(runner, outside, path):
    runner.write({"keys.txt": f"A={SECRET}\n", ".env.test": f"A={SECRET}\n"})
    runner.append("connections.yml", "top: {connector: localfiles}\n")
    (runner / ".env").symlink_to("keys.txt")
    (runner / "data/link").symlink_to(outside)
    runner.write({"pipelines/x.sql": reading(path, "top")})
    replies = [runner.ask("run", all=True), runner.ask("validate", connect=True)]
    replies.append(runner.ask("entity_schema", connection="top", entity="e"))
    assert not any(reply["ok"] for reply in replies) and SECRET not in json.dumps(replies) and not runner.files()


def test_an_entitys_name_is_no_way_to_a_file(runner, outside):
    duckdb.connect(runner / "d.duckdb").close()
    runner.ok("add_connection", name="db", connector="duckdb", connection={"path": "d.duckdb"})
    for connection, entity in (("db", str(outside)), ("raw", str(outside.with_suffix(""))), ("raw", "../../outside")):
        reply = runner.ask("entity_schema", connection=connection, entity=entity)
        assert not reply["ok"] and SECRET not in json.dumps(reply)
    runner.ok("add_entity", connection="db", entity="q", read={"query": f"from '{outside}'"})
    assert runner.codes("entity_schema", connection="db", entity="q") == ["PZ0770"]
    assert runner.refused("write_pipeline", name="x", sql="from {{ source('db', 'q') }}") == ["PZ0770"]


def test_a_unit_test_cannot_quote_the_variables(agent):
    checks = "pipeline: paid\ntests: [{name: t, given: {raw.orders: {csv: .env}}, expect: []}]"
    reply = agent.write({".env": f"A={SECRET}\nB=2\n"}).ask(
        "write_pipeline", name="paid", sql=ORDERS, checks_yaml=checks
    )
    assert reply["applied"] and SECRET not in json.dumps([reply, agent.ask("validate", connect=True)])


def test_a_project_that_leads_outside_fails_every_tool(runner, outside):
    (runner / "pipelines/x.sql").symlink_to("../.env.test")
    assert {code for tool in (*LOOKING, "run") for code in runner.codes(tool)} == {"PZ0606"}
    assert runner.refused("write_pipeline", name="x", sql="select 1") == ["PZ0606"]
    (runner / "pipelines/x.sql").unlink()
    runner.append("connections.yml", "far: {connector: localfiles, root: ..}\n")
    assert {code for tool in (*LOOKING, "diff", "run", "retry") for code in runner.codes(tool)} == {"PZ0606"}
    runner.ok("remove_connection", name="far")


def test_a_sync_token_is_masked(agent):
    agent.append("connections.yml", "toy: {connector: toy, password: '${KEY}'}\n").write({".env": f"KEY={SECRET}"})
    entries = {"toy.e": {"token": f"/delta?key={quote(SECRET)}", "runId": "r"}}
    agent.write({".pz/state/sync-state.json": json.dumps({"version": 1, "syncState": entries})})
    assert agent.ok("state")["sync_state"]["entries"] == [{"key": "toy.e", "token": "/delta?key=***", "run_id": "r"}]


def test_text_that_is_not_sql_is_an_ordinary_error(agent):
    for sql in ("select 'a\0b'", "select " + "(" * 3000, "select " + "1+" * 900 + "1", "select 1; select 2", ""):
        reply = agent.ask("write_pipeline", name="x", sql=sql)
        assert not reply["ok"] and "PZ0609" not in json.dumps(reply), sql[:20]


def test_a_link_in_an_old_commit_is_no_way_to_the_variables(agent):
    (link := agent.write({".env": f"A={SECRET}"}) / "pipelines/x.sql").symlink_to("../.env")
    agent.commit()
    link.unlink()
    assert agent.codes("diff") == ["PZ0606"]


def test_a_database_shows_columns_and_no_value(agent, sqlite, postgres):
    sqlite("create table t (id integer, odd)", f"insert into t values ('{SECRET}', 1), (1, '{SECRET}')")
    postgres("create table t (id bigint, odd text)", f"insert into t values (1, '{SECRET}')")
    agent.write({"shop.db": Path(sqlite.options["path"]).read_bytes()})
    agent.append("connections.yml", sqlite.yaml("lite", path="shop.db") + postgres.yaml("pg"))
    assert agent.ok("entity_schema", connection="pg", entity="t")["columns"][1] == {"name": "odd", "type": "VARCHAR"}
    for name in ("lite", "pg"):
        agent.ok("add_entity", connection=name, entity="t", read={"columns": {"id": "bigint", "odd": "int"}})
        agent.ok("write_pipeline", name="x", sql=f"from {{{{ source('{name}', 't') }}}}")
        replies = [agent.ask("entity_schema", connection=name, entity="t"), agent.ask("validate", connect=True)]
        assert replies[0]["result"]["source"] == "fetched" and SECRET not in json.dumps(replies)
    agent.ok("add_entity", connection="pg", entity="q", read={"query": "select odd::int from t"})
    assert agent.codes("entity_schema", connection="pg", entity="q") == ["PZ0774"]


def test_no_row_is_shown_without_allow_run(agent):
    agent.write({"data/orders.csv": f"id,amount\n{SECRET},1\n1,2,3\n"})
    agent.ok("add_entity", connection="raw", entity="second", read={"path": "orders.csv", "skip_lines": 1})
    assert agent.codes("entity_schema", connection="raw", entity="second") == ["PZ0774"]
    replies = [agent.ask("entity_schema", connection="raw", entity="orders")]
    agent.ok("add_entity", connection="raw", entity="orders", read={"columns": {"id": "int", "amount": "int"}})
    replies.append(agent.ask("validate", connect=True))
    assert [reply["ok"] for reply in replies] == [False, True] and SECRET not in json.dumps(replies)
