"""The JSON Schemas, as an editor finds and applies them."""

import json
import re

import pytest
from jsonschema import Draft7Validator

from pz_connectors.registry import Registry
from pz_pure.document import value_of
from pz_pure.project.editors import connections_schema, project_schema, sidecar_schema
from pz_pure.project.yaml_text import parse_yaml
from pz_shell.api.scaffold import templates
from tests.support import CHECKOUT, Project

PG = "db: {connector: postgres, host: h, database: d, user: u, %s}"
API = "api: {connector: http, base_url: 'https://a', %s}"
READ = API % "entities: {e: {read: {path: /e, %s}}}"
FILE = "raw: {connector: localfiles, entities: {e: {%s}}}"
TOP, SIDE = "name: a\nversion: 1\n", "pipeline: p\n"


@pytest.fixture(scope="module")
def validators():
    schemas = {"project": project_schema(), "sidecar": sidecar_schema()}
    schemas["connections"] = connections_schema(Registry()[name] for name in Registry().built_in)
    for schema in schemas.values():
        Draft7Validator.check_schema(schema)
    return {kind: Draft7Validator(schema) for kind, schema in schemas.items()}


def errors(validator, text):
    return [error.message for error in validator.iter_errors(value_of(parse_yaml("f", text).unwrap()))]


def errors_in(file):
    """By the schema that the file itself names."""
    text = file.read_text(encoding="utf-8-sig")
    link = re.match(r"# yaml-language-server: \$schema=(\S+)\n", text)[1]
    return errors(Draft7Validator(json.loads((file.parent / link).read_text())), text)


@pytest.mark.parametrize("template", [each.id for each in templates()])
def test_a_new_project_is_wired_up_and_passes(tmp_path, template):
    project = Project.from_template(tmp_path / "new", template)
    files = list(project.path.rglob("*.yml"))
    assert len(files) >= 2 and [error for file in files for error in errors_in(file)] == []
    assert "schema" not in (project / ".gitignore").read_text()


def doc_examples():
    """Each fragment is put where it belongs."""
    for page in (CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))):
        blocks = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
        for text in (part for block in blocks for part in re.split("\n(?=# In )", block)):
            doc = value_of(parse_yaml("f", text).unwrap())
            server = {"connector": "sqlserver", "host": "h", "database": "d"}
            home = {"databases": server, "http": {"connector": "http", "base_url": "https://a"}}.get(page.stem)
            if "pipeline" in doc or "checks" in doc or isinstance(doc.get("columns"), list):
                yield page.stem, "sidecar", {"pipeline": "p", **doc}
            elif "given" in doc:
                yield page.stem, "sidecar", {"pipeline": "p", "tests": [{"name": "t", "expect": [], **doc}]}
            elif doc.keys() <= {"name", "version", "connectors", "state", "engine", "vars"}:
                yield page.stem, "project", {"name": "a", "version": 1, **doc}
            elif all(isinstance(each, dict) and "connector" in each for each in doc.values()):
                if page.stem != "authoring":  # Its connector is a package of its own.
                    yield page.stem, "connections", doc
            elif "jobs" not in doc and "sample" not in doc:
                entity = doc if doc.keys() <= {"read", "write"} else {"read": {"path": "/e", **doc}}
                yield (
                    page.stem,
                    "connections",
                    {"c": {**(home or {"connector": "localfiles"}), "entities": {"e": entity}}},
                )


def test_the_docs_examples_pass(validators):
    examples = list(doc_examples())
    assert len(examples) >= 17
    assert [(page, e.message) for page, kind, doc in examples for e in validators[kind].iter_errors(doc)] == []


CASES = [
    ("project", TOP + "engine: {threads: 2}", "threads", "thraeds"),
    ("project", TOP + "engine: {duckdb: {threads: 2}}", "2", "'${N}'"),
    ("project", TOP + "engine: {breaker: {failure_threshold: 2, cool_down: 5s}}", "5s", "5 sec"),
    ("project", TOP + "retention: off", "off", "true"),
    ("project", TOP + "retention: {keep_last: 3}", "3", "0"),
    ("project", TOP + "state: {backend: postgres, connection: db}", "postgres", "postgress"),
    ("project", TOP + "connectors: [{package: a, version: 1.2}]", "package", "pakage"),
    ("connections", PG % "port: '${PORT}'", "${PORT}", "$PORT"),
    ("connections", PG % "port: 5432", "postgres", "postgress"),
    ("connections", PG % "max_concurrency: 2", "2", "'${N}'"),
    ("connections", PG % "retry: {max_attempts: 2}", "max_attempts", "attempts"),
    ("connections", PG % "entities: {t: {write: {strategy: merge, keys: id}}, u: }", "strategy", "strategyy"),
    ("connections", FILE % "read: {format: csv}", "localfiles", "postgres"),
    ("connections", FILE % "read: {format: csv}", "read", "raed"),
    ("connections", FILE % "read: {sync: {mode: incremental, cursor: id, lookback: 5}}", "cursor", "cusor"),
    (
        "connections",
        FILE % "read: {columns: {a: decimal(12,2), b: {type: decimal(9,1), redact: yes}}}",
        "redact",
        "redcat",
    ),
    ("connections", FILE % "read: {on_error: quarantine, max_rejects: 5}", "5", "-5"),
    ("connections", FILE % "read: {on_error: quarantine}", "quarantine", "skip"),
    ("connections", PG % "entities: {t: {read: {partitions: 2}}}", "partitions", "max_rejects"),
    ("sidecar", SIDE + "checks: [{unique: [id], on_fail: quarantine, max_rejects: 5}]", "rejects", "rejcts"),
    ("connections", API % "auth: {type: bearer, token: '${T}'}", "token", "key"),
    ("connections", API % "auth: {type: '${KIND}'}", "${KIND}", "beaer"),
    ("connections", API % "proxy: {url: 'http://p'}, tls: {client_certificate: {path: c}}", "path", "file"),
    ("connections", READ % "method: POST, pagination: {strategy: page, size: 5}", "size", "pointer"),
    (
        "connections",
        READ % "for_each: {path: /a, fields: {id: /id}, on_status: [{status: 404, action: skip}]}",
        "skip",
        "x",
    ),
    ("sidecar", SIDE + "checks: [{not_null: id, on_fail: warn}]", "not_null", "notnull"),
    ("sidecar", SIDE + "checks: [{unique: {columns: [id], on_fail: warn}}]", "warn", "wran"),
    ("sidecar", SIDE + "checks: [{unique: [id]}]", "[id]", "[id], not_null: [id]"),
    ("sidecar", SIDE + "checks: [{freshness: {column: t, max_age: 2h}}]", ", max_age: 2h", ""),
    ("sidecar", SIDE + "columns: [{name: a, redact: true}]", "redact", "hide"),
    (
        "sidecar",
        SIDE + "tests: [{name: t, given: {a: a.csv, b: {rows: [], watermark: null}}, expect: []}]",
        "rows",
        "row",
    ),
]


@pytest.mark.parametrize(("kind", "text", "right", "wrong"), CASES, ids=range(len(CASES)))
def test_a_slip_is_caught(validators, kind, text, right, wrong):
    assert errors(validators[kind], text) == []
    assert errors(validators[kind], text.replace(right, wrong))


def test_setup_links_the_files_of_an_existing_project_and_changes_nothing_else(project):
    own = "# yaml-language-server: $schema=mine.json\npipeline: q\n"
    project.write(
        {
            "project.yml": "\ufeff---\r\nname: test\r\nversion: 1\r\n",
            "pipelines/p.sql": "select 1",
            "pipelines/q.sql": "select 1",
            "pipelines/p.yml": "# yaml-language-server: $schema=../../.schemas/sidecar.json\npipeline: p\n",
            "pipelines/q.yml": own,
        }
    )
    (project / "connections.yml").chmod(0o600)
    project.append("connections.yml", "toy: {connector: toy, port: '${PORT}'}\n")
    assert "pipelines/p.yml" in project.pz("editor", "setup").stdout
    link = "# yaml-language-server: $schema=./.schemas/project.json"
    assert (project / "project.yml").read_bytes().decode() == f"\ufeff{link}\r\n---\r\nname: test\r\nversion: 1\r\n"
    assert [errors_in(project / name) for name in ("project.yml", "connections.yml", "pipelines/p.yml")] == [[], [], []]
    assert (project / "pipelines/q.yml").read_text() == own
    assert (project / "connections.yml").stat().st_mode & 0o777 == 0o600
    assert "up to date" in project.pz("editor", "setup").stdout
    project.pz("compile")


def test_setup_says_what_stops_it(project):
    assert "no project.yml" in project.pz("editor", "setup", "--project", "absent", code=2).stderr
    assert "PZ0782" in project.write({".schemas": ""}).pz("editor", "setup", code=2).stderr
    project.append("project.yml", "connectors: [{package: pz-acme, version: 1}]\n")
    assert "pz restore" in project.pz("editor", "setup", code=2).stderr
