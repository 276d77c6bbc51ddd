"""`pz lineage` and `pz docs`, through the installed command."""

import json
import re

import pytest

from pz_shell.api import docs, lineage, validating
from pz_shell.api.compiling import Workspace
from tests.lineage import files
from tests.shop import SHOP
from tests.support import Project

PAGE = ".pz/docs/index.html"


def content(project):
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', (project / PAGE).read_text())[1])


def test_a_column_is_traced_from_its_source_to_its_sinks_and_back(sample):
    def traced(*arguments):
        nodes = json.loads(sample.pz("lineage", *arguments, "--format", "json").stdout)["nodes"]
        return [f"{node['name']}.{column['name']}" for node in nodes for column in node["columns"]]

    up = ["src_raw__orders.amount", "stg_orders.amount", "order_totals.total", "lake.order_totals.total"]
    assert traced("lake.order_totals", "--column", "total") == up
    assert set(traced("raw.orders", "--column", "amount")) == {
        *up,
        "orders_enriched.amount",
        "lake.orders_curated.amount",
    }
    assert not (sample / ".pz").exists()


def test_the_api_returns_values(sample, capsys):
    tables = lineage.lineage(Workspace(sample.path), "check_orders_enriched_unique_id", "email").unwrap().tables
    assert list(tables) == ["src_raw__customers", "orders_enriched", "lake.orders_curated"]
    assert docs.docs(Workspace(sample.path)).unwrap() == (sample / PAGE, None, ())
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["lineage", "stg_order"], "no node is named 'stg_order' — hint: did you mean stg_orders?"),
        (
            ["lineage", "stg_orders", "--column", "amont"],
            "PZ0740: stg_orders has no column 'amont' (pipelines/stg_orders.sql) — hint: did you mean amount?",
        ),
        (["lineage", "--column", ""], "PZ0740: no node is known to have a column ''"),
        (["lineage", "--format", "mermade"], "did you mean mermaid?"),
        (["docs", "--output", "data"], "PZ0741: cannot write the page: it is not a regular file"),
        (["docs", "--output", "project.yml/x.html"], "PZ0741"),
    ],
)
def test_bad_input(sample, arguments, message):
    output = sample.pz(*arguments, code=2)
    assert message in output.stderr and not output.stdout


def test_no_credential_is_needed_and_no_secret_or_variable_is_shown(project):
    connections = "pg: {connector: postgres, host: '${HOST}', database: d, user: u, password: hunter2secret}\n"
    read = "columns: {id: 'int', at_: 'date', n: env('KIND')}, sync: {mode: 'incremental', cursor: env('CURSOR')}"
    sql = f"""INSERT INTO {{{{ sink('pg', 'o', strategy: 'merge', keys: [env('KEY')]) }}}}
select id as {{{{ env('KEY') }}}}, '{{{{ env('TOKEN') }}}}' || sum(n) as t, {{{{ var('v') }}}}, {{{{ env('TOKEN') | upper }}}}(n)
from {{{{ source('pg', 'e', {read.replace("at_: 'date'", "(env('CURSOR')): 'date'")}) }}}},
  {{{{ source('pg', 'q', query: 'select ' ~ env('TOKEN')) }}}} group by 1"""
    project.write({"connections.yml": connections, "pipelines/t.sql": sql}).append(
        "project.yml", "vars: {v: '${VAR}'}\n"
    )
    env = {"KEY": "zzkey", "TOKEN": "zztoken", "VAR": "zzvar", "CURSOR": "zzcursor", "KIND": "UHUGEINT"}
    outputs = [project.pz("lineage", "--format", kind, env=env) for kind in ("text", "json")] + [
        project.pz("docs", env=env)
    ]
    text = "".join(each.stdout + each.stderr for each in outputs) + (project / PAGE).read_text()
    assert not re.findall("(?i)zz(?:key|token|var|cursor)|hunter2|uhugeint", text) and "${TOKEN}" in text


@pytest.mark.parametrize("template", ["sample", "incremental", "postgres", "sqlserver"])
def test_the_templates_get_no_warning_and_have_nothing_unknown(tmp_path, template):
    workspace = Workspace(Project.from_template(tmp_path / "demo", template).path)
    assert validating.validate(workspace).unwrap().warnings == ()
    columns = [
        column for table in lineage.lineage(workspace).unwrap().tables.values() for column in table.columns.values()
    ]
    assert columns and not [column for column in columns if column.name and column.origin == "unknown"]


@pytest.mark.parametrize(
    "sql, message",
    [
        ("select id, sum(n) as n from @e group by id", "gets only the changes"),
        ("select id from @e join @f using (id)", "are joined"),
    ],
)
def test_change_capture_is_warned_of_once(project, sql, message):
    entities = "{e: {read: {sync: {mode: cdc}}}, f: {read: {sync: {mode: incremental, cursor: id}}}}"
    sink = "INSERT INTO {{ sink('db', 'o', strategy: 'merge', keys: ['id'], on_delete: 'ignore') }}"
    project.write(files(t=f"{sink} {sql}"))
    project.write(
        {
            "connections.yml": f"db: {{connector: postgres, host: '${{HOST}}', database: d, user: u, entities: {entities}}}\n"
        }
    )
    (warning,) = validating.validate(Workspace(project.path)).unwrap().warnings
    assert warning.code == "PZ0720" and message in warning.message


def test_the_page_is_the_same_anywhere(project, tmp_path):
    other = Project(tmp_path / "other", SHOP)
    assert project.write(SHOP).pz("docs", env={"PYTHONHASHSEED": "1"}).stdout == f"wrote {PAGE} (with no run)\n"
    other.run()
    other.pz("docs", "--no-run", "--output", "site/graph.html", env={"PYTHONHASHSEED": "2"})
    assert (other / "site/graph.html").read_bytes() == (project / PAGE).read_bytes()


@pytest.mark.parametrize(
    ("marked", "login"), [*((each, "email") for each in (None, "source", "above", "below")), ("source", "#1")]
)
def test_no_value_of_a_redacted_column_reaches_the_page(project, marked, login):
    mark = "{type: text, redact: true}" if marked == "source" else "text"
    project.write(
        {
            "data/e.csv": "email\nada@example.com\n",
            "pipelines/above.sql": f"from {{{{ source('raw', 'e', columns: {{email: {mark.replace('text', repr('text'))}}}) }}}}",
            "pipelines/cast_.sql": "select email::int as n from {{ ref('above') }}",
            "pipelines/below.sql": f"select {login} as login from {{{{ ref('above') }}}}",
            "pipelines/configs/below.yml": "pipeline: below\nchecks:\n  - accepted_values: {column: login, values: [bob@example.com]}\n",
        }
    )
    # The cast's error and the check's sample quote the value, unless a mark reaches them.
    assert "".join(project.run().errors).count("ada@example.com") == (0 if marked == "source" else 2)
    if marked == "above":  # After the run, whose results therefore hold the value.
        project.write({"pipelines/configs/above.yml": "pipeline: above\ncolumns: [{name: email, redact: true}]\n"})
    if marked == "below":
        project.append("pipelines/configs/below.yml", "columns: [{name: login, redact: true}]\n")
    docs.docs(Workspace(project.path)).unwrap()
    assert re.findall(r"\w+@example", (project / PAGE).read_text()) == (
        [] if marked else ["bob@example", "ada@example"]
    )


def test_the_run_is_matched_to_the_project_as_it_is_now(sample):
    sample.run().ok()
    sample.append("pipelines/order_totals.sql", "limit 1")
    (sample / "pipelines/product_catalog.sql").unlink()
    assert sample.results()["runId"] in sample.pz("docs").stdout
    nodes = {node["name"]: node for node in content(sample)["run"]["nodes"]}
    assert {name for name, node in nodes.items() if node["changed"]} == {"order_totals", "lake.order_totals"}
    assert "product_catalog" not in nodes
    assert (
        0
        < nodes["src_raw__orders"]["startMs"]
        <= nodes["stg_orders"]["startMs"]
        <= nodes["lake.order_totals"]["startMs"]
    )


def test_without_the_state_store_the_page_has_the_local_run(sample):
    sample.run().ok()
    output = sample.append("project.yml", "state: {backend: postgres}\n").pz("docs")
    assert "warning PZ0742" in output.stderr and content(sample)["run"]["status"] == "success"


def test_damaged_results_are_passed_over(sample):
    nodes = [3, {"name": []}, {"name": "stg_orders", "rows": "x", "error": 1}]
    results = json.dumps({"runId": "1", "status": None, "startedAt": 5, "nodes": nodes})
    sample.write({".pz/runs/2/run_results.json": "{", ".pz/runs/1/run_results.json": results}).pz("docs")
    assert [(node["name"], node["rows"]) for node in content(sample)["run"]["nodes"]] == [("stg_orders", None)]
