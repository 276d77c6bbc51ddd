"""The protocol, and the tools that change nothing."""

import asyncio
import cProfile
import json
import signal
import sqlite3
from contextlib import closing

import jsonschema
import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolRequestParams

from pz_pure.compile.render import Renderer
from pz_shell.api import open_project
from pz_shell.mcp.server import _Calls, tools
from pz_shell.mcp.tools import Call
from tests.agent import ORDERS
from tests.support import CHECKOUT


def test_the_tools_that_run_are_listed_only_when_allowed(agent, runner):
    plain, every = agent.tools(), runner.tools()
    assert len(every) == 24 and every.keys() - plain.keys() == {"pz_run", "pz_retry", "pz_run_results"}
    assert [list(each["pz_diff"].input_schema["properties"]) for each in (plain, every)] == [["base"], ["base", "data"]]
    assert plain["pz_plan"].annotations.read_only_hint and not every["pz_run"].annotations.read_only_hint
    assert all(f"`{name}`" in (CHECKOUT / "docs/mcp.md").read_text() for name in every)


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("docs_get", {}, "missing argument 'slug', which is a string"),
        ("docs_search", {"query": "a", "limit": True}, "'limit' must be an integer"),
        ("plan", {"x": 1}, "unknown argument 'x'"),
        ("diff", {"data": True}, "unknown argument 'data'"),
        ("run", {}, "needs --allow-run"),
        ("plann", {}, "did you mean pz_plan"),
    ],
)
def test_a_bad_call_is_a_protocol_error(agent, tool, arguments, said):
    with pytest.raises(MCPError, match=said) as caught:
        agent.ask(tool, **arguments)
    assert caught.value.code == -32602


def test_looking_writes_nothing(agent):
    before = agent.commit().contents()
    overview, nodes = agent.ok("project_overview"), agent.ok("compile")["nodes"]
    assert overview["flows"] == ["paid"] and overview["dag"]["nodes"] == nodes
    assert overview["connections"][0] == {"name": "raw", "connector": "localfiles", "entities": []}
    assert overview["pipelines"] == [{"name": "paid", "refs": [], "sources": ["raw.orders"], "sinks": ["lake.paid"]}]
    assert [node["dependsOn"] for node in nodes] == [[], [nodes[0]["id"]], [nodes[1]["id"]]]
    checked, plan = agent.ok("validate"), agent.ok("plan")
    assert (checked["pipelines"], checked["connections_checked"], checked["undeclared_datasets"]) == (
        1,
        2,
        ["raw.orders"],
    )
    assert plan["nodes"][0]["pushdown"]["columns_pushed"] == 2 and plan["memory_budget_bytes"] > 0
    assert [node["name"] for node in agent.ok("lineage", node="paid")["nodes"]] == [node["name"] for node in nodes]
    assert agent.ok("diff") == {"nodes": [], "hazards": []}
    assert agent.ok("state")["latest_run"] is None
    assert agent.ok("validate", connect=True)["not_read"] == ["raw.orders"]
    assert agent.contents() == before


def test_a_broken_project_still_has_an_overview(agent):
    reply = agent.write({"pipelines/b.sql": "\nfrom {{ ref('pad') }}"}).ask("project_overview")
    (error,) = reply["errors"]
    assert reply["ok"] and (error["file"], error["line"], error["next_step"]) == (
        "pipelines/b.sql",
        2,
        "did you mean paid?",
    )
    assert reply["result"]["dag"]["nodes"] == [] and len(reply["result"]["pipelines"]) == 2
    assert agent.codes("compile") == agent.codes("plan") == agent.codes("validate") == [error["code"]]
    assert agent.anew({}).codes("project_overview") == ["PZ0101"]


def test_diff_and_lineage_follow_an_edit(agent):
    agent.commit().ok("write_pipeline", name="paid", sql=ORDERS.replace("id, amount", "id, amount * 2 as twice"))
    changes = {node["name"]: node for node in agent.ok("diff")["nodes"]}
    assert "twice" in json.dumps(changes["lake.paid"]["columns"])
    traced = json.dumps(agent.ok("lineage", node="paid", column="twice")["nodes"][0])
    assert '"amount"' in traced and '"id"' not in traced
    assert {code for base in ("nowhere", "--all", "m.json") for code in agent.codes("diff", base=base)} == set(
        agent.codes("diff", base="a b")
    )


def test_the_connector_reference_stands_alone(agent):
    every = {each["name"]: each for each in agent.ok("connector_reference")["connectors"]}
    assert {"localfiles", "postgres", "http", "s3"} <= every.keys() and "$ref" not in json.dumps(every)
    assert agent.anew({}).ok("connector_reference", connector="postgres")["connectors"] == [every["postgres"]]
    jsonschema.validate({"host": "h", "database": "d", "port": "${PORT}"}, every["postgres"]["connection_schema"])
    reads = jsonschema.Draft7Validator(every["localfiles"]["dataset_schema"])
    assert reads.is_valid({"on_error": "quarantine", "sync": {"mode": "incremental", "cursor": "id"}})
    assert not reads.is_valid({"sync": {"cursr": "id"}})


def test_an_entitys_columns(agent):
    columns = [{"name": "id", "type": "BIGINT"}, {"name": "amount", "type": "BIGINT"}]
    assert agent.ok("entity_schema", connection="raw", entity="orders") == {"columns": columns, "source": "fetched"}
    agent.ok("add_entity", connection="raw", entity="later", read={"columns": {"id": "bigint"}})
    declared = agent.ok("entity_schema", connection="raw", entity="later")
    assert declared == {"columns": columns[:1], "source": "declared_contract"}
    with closing(sqlite3.connect(agent / "shop.db")) as database:
        database.execute("create table t (id integer, amount integer)")
    agent.ok("add_connection", name="db", connector="sqlite", connection={"path": "shop.db"})
    assert agent.ok("entity_schema", connection="db", entity="t")["columns"] == columns
    for connection, entity in (("raw", "absent"), ("db", "absent"), ("nobody", "orders")):
        assert agent.codes("entity_schema", connection=connection, entity=entity) == ["PZ0330"]


@pytest.mark.parametrize(
    ("tool", "arguments", "parses"),
    [
        *((tool, {}, 1) for tool in ("project_overview", "compile", "validate", "plan", "lineage", "diff")),
        ("add_entity", {"connection": "raw", "entity": "e"}, 1),
        ("run", {}, 1),
        ("state", {}, 0),
    ],
)
def test_a_call_parses_each_template_at_most_once(agent, tool, arguments, parses):
    call = Call(lambda: open_project(agent.path), True, lambda: False, lambda: None)
    agent.commit()
    with cProfile.Profile() as profile:
        assert tools(True)[f"pz_{tool}"].function(call, **arguments)["ok"]
    assert sum(each.callcount for each in profile.getstats() if each.code is Renderer._parse.__code__) == parses


def test_the_manual_needs_no_project(agent):
    agent.anew({".env": "not a variable"})
    assert [doc["slug"] for doc in agent.ok("docs_list")["docs"]] == sorted(f.stem for f in CHECKOUT.glob("docs/*.md"))
    assert agent.ok("docs_get", slug="/files/")["doc"]["markdown"] == (CHECKOUT / "docs/files.md").read_text()
    (hit,) = agent.ok("docs_search", query="object stores", limit=0)["hits"]
    assert hit["slug"] == "object-stores" and 0 < len(hit["excerpts"]) <= 3 and max(map(len, hit["excerpts"])) <= 200
    assert "errors" in [hit["slug"] for hit in agent.ok("docs_search", query="pz0601")["hits"]]
    assert agent.codes("docs_get", slug="../README") == agent.codes("docs_search", query=" ") == ["PZ0608"]


def test_the_server_ends_with_its_input_or_a_signal(project):
    assert "no .env.tset" in project.pz("mcp", "--env", "tset", code=2).stderr
    for stop, code in ((lambda p: p.stdin.close(), 0), (lambda p: p.send_signal(signal.SIGTERM), 3)):
        with project.start("mcp", stdin=-1) as process:
            print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == 1
            stop(process)
            assert (process.wait(30), process.stdout.read(), process.stderr.read()) == (code, "", "")


@pytest.mark.parametrize(("opens", "said"), [(True, "KeyError: '***'"), (False, "KeyError")])
def test_a_bug_in_a_tool_is_a_reply_with_no_secret(project, opens, said):
    def bug(*_):
        raise KeyError("hunter2")

    project.append("connections.yml", "db: {connector: postgres, host: h, database: d, user: u, password: '${PW}'}\n")
    project.write({".env": "PW=hunter2"})
    calls = _Calls((lambda: open_project(project.path)) if opens else bug, False)
    calls._tools["pz_compile"] = calls._tools["pz_compile"]._replace(function=bug)
    with calls.pool:
        failed, later = (
            json.loads(asyncio.run(calls.call(None, CallToolRequestParams(name=name))).content[0].text)
            for name in ("pz_compile", "pz_docs_list")
        )
    (error,) = failed["errors"]
    assert (failed["ok"], error["code"], error["message"], later["ok"]) == (False, "PZ0609", said, True)
