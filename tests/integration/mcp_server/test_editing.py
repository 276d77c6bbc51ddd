"""The tools that write the project's files, and `pz mcp init`."""

import json

import pytest

from pz_shell.api import editors, scaffold
from pz_shell.api.compiling import Workspace
from tests.agent import ORDERS
from tests.support import CHECKOUT

BY_HAND = """\
# Where the data is
raw:
    connector: localfiles   # on the NAS
    root: 'data'
    entities:
        # Exported nightly
        orders:
            read:
                columns: {id: bigint, amount: bigint}  # agreed

lake: {connector: localfiles, root: out}
# The end
"""
CHECKS = "pipeline: paid\nchecks:\n  - not_null: [id]\n"


@pytest.mark.parametrize("template", [each.id for each in scaffold.templates()])
def test_a_new_project_is_what_init_makes(agent, template, tmp_path):
    made = agent.anew({".mcp.json": "{}"}).ok("init_project", template=template)
    scaffold.init(twin := tmp_path / agent.path.name, template)
    expected = {str(file.relative_to(twin)): file.read_bytes() for file in twin.rglob("*") if file.is_file()}
    assert made["files"] == sorted(expected) and ".schemas/project.json" in expected
    assert agent.contents() == {**expected, ".mcp.json": b"{}"}
    assert agent.refused("init_project") == ["PZ0603"]


def test_from_nothing_to_a_run(runner):
    runner.anew({".env.test": ""}).ok("init_project")
    start = (runner / "connections.yml").read_text()
    for name, root in (("raw", "data"), ("lake", "out")):
        runner.ok("add_connection", name=name, connector="localfiles", connection={"root": root})
    runner.write({"data/orders.csv": "id,amount\n7,1\n"}).ok(
        "write_pipeline", name="paid", sql=ORDERS, checks_yaml=CHECKS
    )
    assert runner.ok("run")["status"] == "success" and runner.written("paid") == [7]
    assert (runner / "connections.yml").read_text().startswith(start)


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_edits_keep_comments_layout_and_entities(agent, save):
    file = agent.write({"connections.yml": save(BY_HAND)}) / "connections.yml"
    file.chmod(0o600)
    agent.ok("update_connection", name="raw", connector="localfiles", connection={"root": "in"})
    assert file.read_bytes().decode() == save(text := BY_HAND.replace("'data'", "in"))
    agent.ok(
        "set_entity_options", connection="raw", entity="orders", read={"columns": {"id": "int", "amount": "bigint"}}
    )
    assert file.read_bytes().decode() == save(text := text.replace("id: bigint", "id: int"))
    agent.ok("add_entity", connection="raw", entity="no", read={"path": "a: b #.csv"})
    added = '# agreed\n        "no":\n            read:\n                path: "a: b #.csv"\n'
    assert file.read_bytes().decode() == save(text.replace("# agreed\n", added))
    agent.ok("add_connection", name="more", connector="localfiles", connection={})
    agent.ok("remove_entity", connection="raw", entity="no")
    agent.ok("remove_connection", name="more")
    assert file.read_bytes().decode() == save(text) and file.stat().st_mode & 0o777 == 0o600
    assert agent.ok("remove_entity", connection="raw", entity="orders")["dropped_comment"]


def test_a_mistake_is_written_and_reported(agent):
    reply = agent.ask("write_pipeline", name="b", sql="select 1\r\nfrm x")
    assert (reply["ok"], reply["applied"], reply["errors"][0]["line"]) == (False, True, 2)
    assert (agent / "pipelines/b.sql").read_bytes() == b"select 1\nfrm x\n"
    assert agent.ok("remove_pipeline", name="b") == {"sql_file": "pipelines/b.sql", "checks_file_removed": False}
    reply = agent.ask("add_connection", name="x", connector="localfiles", connection={"rot": "x"})
    assert reply["applied"] and reply["errors"][0]["next_step"] == "did you mean root?"
    assert agent.ok("update_connection", name="x", connector="localfiles", connection={})["dropped_options"] == ["rot"]


def test_a_pipeline_is_rewritten_where_it_is_and_keeps_its_schema(agent):
    (agent / "pipelines/paid.sql").unlink()
    agent.write({"pipelines/marts/paid.sql": "select 1", "pipelines/marts/paid.yml": "pipeline: paid\n"})
    editors.setup(Workspace(agent.path)).unwrap()
    written = agent.ok("write_pipeline", name="paid", sql=ORDERS, checks_yaml=CHECKS)
    assert written == {"sql_file": "pipelines/marts/paid.sql", "checks_file": "pipelines/marts/paid.yml"}
    link = "# yaml-language-server: $schema=../../.schemas/sidecar.json\n"
    assert (agent / "pipelines/marts/paid.yml").read_text() == link + CHECKS
    assert agent.ok("remove_pipeline", name="paid")["checks_file_removed"] and agent.files("pipelines") == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("add_connection", {"name": "RAW", "connector": "localfiles", "connection": {}}),
        ("add_connection", {"name": "a\nb", "connector": "localfiles", "connection": {}}),
        ("update_connection", {"name": "x", "connector": "localfiles", "connection": {}}),
        ("remove_connection", {"name": "x"}),
        ("add_entity", {"connection": "x", "entity": "e"}),
        ("add_entity", {"connection": "raw", "entity": "../e"}),
        ("set_entity_options", {"connection": "raw", "entity": "e"}),
        ("remove_entity", {"connection": "raw", "entity": "e"}),
        ("write_pipeline", {"name": "../x", "sql": "select 1"}),
        ("write_pipeline", {"name": "x", "sql": "select 1", "checks_yaml": CHECKS}),
        ("remove_pipeline", {"name": "x"}),
    ],
)
def test_a_bad_target_is_refused(agent, tool, arguments):
    assert agent.refused(tool, **arguments) == ["PZ0602"]


def test_edits_sent_at_once_all_land(agent):
    for call in [agent.begin("add_entity", connection="raw", entity=f"e{n}") for n in range(8)]:
        call.result(60)
    entities = agent.ok("project_overview")["connections"][0]["entities"]
    assert sorted(each["name"] for each in entities) == [f"e{n}" for n in range(8)]


def test_mcp_init_changes_only_its_own_entry(project, tmp_path):
    theirs = '{\n\t"mcpServers": {\n\t\t"other": {"command":"x"}\n\t}\n}\n'
    home = {"HOME": str(tmp_path / "home")}
    project.write({".mcp.json": theirs}).pz("mcp", "init", "--all", "--allow-run", "--env", "test", env=home)
    flags = ["mcp", "--allow-run", "--env", "test"]
    assert (project / ".mcp.json").read_text().startswith(theirs[: theirs.index("}") + 1])
    for file, key in (
        (".mcp.json", "mcpServers"),
        (".vscode/mcp.json", "servers"),
        ("../home/.copilot/mcp-config.json", "mcpServers"),
    ):
        assert json.loads((project / file).read_text())[key]["pz"]["args"] == flags
    assert json.loads((project / "opencode.json").read_text())["mcp"]["pz"]["command"] == ["pz", *flags]
    assert project.files(".claude") == ["skills/pz-pipelines/SKILL.md", "skills/pz-pipelines/authoring.md"]
    assert (project / ".agents/skills/pz-pipelines/authoring.md").read_text() == (
        CHECKOUT / "docs/authoring.md"
    ).read_text()
    assert "wrote" not in project.pz("mcp", "init", "--all", "--allow-run", "--env", "test", env=home).stdout
    assert project.pz("mcp", "init", "claude-code", "--skill-locations", "none").stdout == "wrote .mcp.json\n"
    assert json.loads((project / ".mcp.json").read_text())["mcpServers"]["pz"] == {"command": "pz", "args": ["mcp"]}


def test_mcp_init_leaves_alone_what_it_cannot_read(project):
    files = {".vscode/mcp.json": '{"servers": {}, // mine\n}', ".mcp.json": "[oops"}
    said = project.write(files).pz("mcp", "init", "vscode", "claude-code", code=2).stderr
    assert "PZ0611" in said and '"args": ["mcp"]' in said and "PZ0605" in said
    assert {name: (project / name).read_text() for name in files} == files
    assert all("PZ0605" in project.pz("mcp", "init", *names, code=2).stderr for names in ((), ("vscod",)))
