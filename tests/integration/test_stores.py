"""One contract for every state backend, and what is particular to the remote ones."""

import json
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from returns.result import Success

from pz_pure.project.state import connection_doc
from pz_pure.state.entries import Change, Token
from pz_shell.api.compiling import Workspace
from pz_shell.api.stores import using_store
from pz_shell.store.tables import MIGRATIONS
from tests import servers
from tests.state_server import TOKEN, state_server
from tests.support import Project, wait_for

DATABASES = ["postgres", "sqlserver"]
REMOTE = pytest.mark.parametrize("shop", [*DATABASES, "http"], indirect=True)
IN_DATABASE = pytest.mark.parametrize("shop", DATABASES, indirect=True)
SQL = "INSERT INTO {{ sink('lake', 'e', duplicates: 'accept') }}\nselect id, 1 as x from {{ source('raw', 'e') }} where id > {{ watermark('raw', 'e') }}"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("PZ_STATE_TOKEN", TOKEN)
    yield from state_server()


@pytest.fixture(params=["local", "http", *DATABASES])
def shop(request, project):
    """An incremental project on each backend."""
    kind = request.param
    project.write({"data/e.csv": "id\n1\n2\n", "pipelines/t.sql": SQL})
    if kind == "http":
        project.append("project.yml", f"state: {{backend: http, url: '{request.getfixturevalue('server').url}'}}\n")
    elif kind != "local":
        project.database = request.getfixturevalue(kind)
        project.append("connections.yml", project.database.yaml("ops"))
        project.append("project.yml", f'state: {{backend: {kind}, connection: ops, schema: "o\'ps", events: true}}\n')
    return project


def asking(project, question):
    return using_store(Workspace(project.path), lambda store: Success(question(store)))


def swap(project, key, old, new):
    return asking(project, lambda store: store.swap(Change("sync-state", key, old, new)))


def elsewhere(project, name="other machine"):
    return Project(
        shutil.copytree(project.path, project.path.with_name(name), ignore=shutil.ignore_patterns(".pz")), {}
    )


def test_entries_are_kept_exactly_and_change_only_from_what_was_expected(shop):
    one, two = (Token(text, "r").payload for text in ("o'k \\ \0 布", "x" * 100_000))
    keys = ["a.b", "A.b", "a.b/../c?d#e%20 'é\\"]
    assert asking(shop, lambda store: store.read("sync-state")) == Success({})
    for key in keys:
        swap(shop, key, None, one).unwrap()
    assert [swap(shop, "a.b", old, two).failure()[0].code for old in (None, two)] == ["PZ0520"] * 2
    swap(shop, "a.b", one, two).unwrap()
    swap(shop, "A.b", one, None).unwrap()
    assert asking(shop, lambda store: [store.read("sync-state"), store.read("schemas")]) == Success(
        [{"a.b": two, keys[2]: one}, {}]
    )


def test_of_many_writers_one_wins(shop):
    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(lambda n: swap(shop, "k", None, Token(str(n), "r").payload), range(6)))
    assert sorted("won" if isinstance(each, Success) else each.failure()[0].code for each in outcomes) == [
        *["PZ0520"] * 5,
        "won",
    ]


def test_runs_edits_and_retries(shop):
    shop.pz("run")
    shop.append("data/e.csv", "5\n").write(
        {"pipelines/t.sql": SQL.replace("1 as", "if(id = 5, error('no'), 1) as")}
    ).pz("run", code=1)
    shop.write({"pipelines/t.sql": SQL}).pz("retry")
    first = json.loads(shop.pz("runs", "--json").stdout.splitlines()[-1])["runId"]
    assert shop.written("e") == [1, 2, 5] and "current  5" in shop.pz("state", "show").stdout
    shop.pz("state", "rollback", "raw.e", "--to-run", first, "--yes")
    assert "current  2" in shop.pz("state", "show", "raw.e").stdout
    shop.pz("clean", "--purge")
    assert len(shop.pz("runs", "--json").stdout.splitlines()) == 1


def test_an_environment_never_moves_anothers_watermark(shop):
    shop.write({".env.test": ""}).pz("run")
    shop.append("data/e.csv", "5\n").pz("run", "--env", "test")
    assert shop.written("e") == [1, 1, 2, 2, 5]
    for flags, mark in ([], "2"), (["--env", "test"], "5"):
        assert re.findall(r"current  (\d)", shop.pz("state", "show", *flags).stdout) == [mark]
        assert len(shop.pz("runs", "--json", *flags).stdout.splitlines()) == 1
    shop.pz("state", "clear", "raw.e", "--yes", "--env", "test")
    assert "current  2" in shop.pz("state", "show").stdout


@REMOTE
def test_state_outlives_the_folder(shop):
    for line in ("", "3\n"):
        shop.append("data/e.csv", line).pz("run")
        assert not (shop / ".pz/state").exists()
        shutil.rmtree(shop / ".pz")
    assert shop.written("e") == [1, 2, 3] and "current  3" in shop.pz("state", "show").stdout
    shop.pz("runs")
    shop.pz("state", "clear", "raw.e", "--yes")
    assert "no watermark state" in shop.pz("state", "show").stdout


@pytest.mark.parametrize("shop", ["http"], indirect=True)
def test_rejects_that_no_sink_takes_are_said_to_be_local(shop):
    read = "source('raw', 'e', on_error: 'quarantine')"
    shop.write({"pipelines/t.sql": SQL.replace("source('raw', 'e')", read), "data/e.csv": "id\n1\n2\n3,3\n"})
    assert "only on this machine's disk" in shop.pz("run").stdout
    routed = "INSERT INTO {{ sink('lake', 'bad', duplicates: 'accept') }} from {{ rejects('raw', 'e') }}"
    said = shop.append("data/e.csv", "4,4\n").write({"pipelines/r.sql": routed}).pz("run").stdout
    assert "rejected 1 row(s)" in said and "disk" not in said and shop.written("bad", "record") == ["4,4"]


@IN_DATABASE
def test_a_retry_on_another_machine_repeats_no_append(shop):
    second = "INSERT INTO {{ sink('lake', 'f', duplicates: 'accept') }} select id, {} as x from {{ ref('t') }}"
    shop.write({"pipelines/u.sql": second.replace("{}", "error('no')")}).pz("run", code=1)
    shutil.rmtree(shop / ".pz")
    assert "completed_with_failures" in shop.pz("runs").stdout
    assert "carrying forward 1" in shop.write({"pipelines/u.sql": second.replace("{}", "1")}).pz("retry").stdout
    assert shop.written("e") == shop.written("f") == [1, 2] and "nothing to retry" in elsewhere(shop).pz("retry").stdout
    events = [
        json.loads(text)["event"]
        for (text,) in shop.database('SELECT event FROM "o\'ps".run_events ORDER BY run_id, seq')
    ]
    assert (events[0], events[-1], events.count("run_started")) == ("run_started", "run_completed", 2)


@IN_DATABASE
def test_keys_are_scoped_by_project(shop):
    shop.pz("run")
    other = elsewhere(shop)
    other.write({"project.yml": (other / "project.yml").read_text().replace("name: test", "name: Test")})
    assert "no watermark state" in other.pz("state", "show").stdout and "no runs" in other.pz("runs").stdout


@IN_DATABASE
def test_runs_do_not_overlap_across_machines_and_a_dead_one_lets_go(shop):
    shop.pz("run")
    other = elsewhere(shop)
    process = (
        shop.write({"pipelines/t.sql": SQL + " and (select max(hash(range)) from range(999999999999)) > 0"})
        .append("data/e.csv", "3\n")
        .start("run")
    )
    try:
        wait_for(lambda: "running" in other.pz("runs").stdout)
        assert "PZ0710" in other.pz("run", code=2).stderr
        assert "PZ0517" in other.pz("state", "clear", "raw.e", "--yes", code=2).stderr
        assert "PZ0710" in other.pz("retry", code=2).stderr
    finally:
        process.send_signal(signal.SIGKILL)
        process.communicate()
    wait_for(lambda: "crashed" in other.pz("runs").stdout)
    other.pz("run")


@pytest.mark.parametrize("shop", ["postgres"], indirect=True)
def test_a_run_that_loses_its_store_commits_nothing(shop):
    def cut_off(what):
        if type(what).__name__ == "NodeStarted" and what.node.name == "t":
            shop.database(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'pz' AND datname = current_database()"
            )

    run = shop.run(cut_off)
    assert run.outcome.exit_code != 0 and "PZ0518" in run.errors[0] and shop.files() == []
    shop.pz("retry")
    assert shop.written("e") == [1, 2]


@pytest.mark.parametrize("shop", ["postgres", "http"], indirect=True)
@pytest.mark.parametrize("fault", ["absent", "login"])
def test_a_store_that_cannot_be_used_stops_everything(shop, fault, monkeypatch):
    shop.pz("run")
    shutil.rmtree(shop / ".pz")
    monkeypatch.setenv("PZ_STATE_TOKEN", TOKEN + "x" * (fault == "login"))
    spoil = (
        (r'(?<=127.0.0.1:)\d+|(?<="port": )\d+', str(servers.free_port())) if fault == "absent" else ("p@ss", "p@sss")
    )
    shop.write({name: re.sub(*spoil, (shop / name).read_text()) for name in ("project.yml", "connections.yml")})
    for verb in (["run"], ["state", "show"], ["validate", "--connect"]):
        error = shop.pz(*verb, code=2).stderr
        assert "PZ0518" in error and "p@ss" not in error and TOKEN not in error
    assert not (shop / ".pz/runs").exists() and shop.written("e") == [1, 2]


@IN_DATABASE
def test_tables_are_migrated_and_newer_ones_refused(shop):
    shop.pz("run")
    shop.database(
        *(f'DROP TABLE "o\'ps".{name}' for name in MIGRATIONS[-1]),
        f'UPDATE "o\'ps".pz_version SET version = {len(MIGRATIONS) - 1}',
    )
    shop.append("data/e.csv", "3\n").pz("run")
    assert shop.written("e") == [1, 2, 3]
    shop.database("UPDATE \"o'ps\".state SET payload = '{}'")
    assert "PZ0709" in shop.pz("run", code=2).stderr
    shop.database('UPDATE "o\'ps".pz_version SET version = 99')
    assert "PZ0519" in shop.pz("run", code=2).stderr


def test_the_environment_can_name_the_store(project, postgres):
    options = postgres.options
    url = f"postgresql://pz:{quote(options['password'], safe='')}@127.0.0.1:{options['port']}/{options['database']}?sslmode=require"
    env = {"PZ_STATE_BACKEND": "postgres", "PZ_STATE_ARTIFACTS": "false"}
    project.write({"data/e.csv": "id\n1\n", "pipelines/t.sql": SQL})
    assert "PZ0125" in project.pz("run", code=2, env=env).stderr
    project.pz("run", env=env | {"PZ_STATE_CONNECTION_STRING": url})
    assert postgres("SELECT state_key, (SELECT count(*) FROM pz.runs) FROM pz.state") == [("raw.e", 0)]


@pytest.mark.parametrize(
    "text",
    [
        "postgres://u:p%3B%20w@h:5/d",
        "Server=tcp:h,5;Initial Catalog=d;User ID=u;Password='p; w';",
        "Host=h; Port=5; Database=d; Username=u; PWD={p; w}",
        "host=h port=5 dbname=d user=u password='p\\; w'",
    ],
)
def test_connection_strings(text):
    assert {entry.key: entry.value.value for entry in connection_doc(text).entries} == {
        "host": "h",
        "port": 5,
        "database": "d",
        "user": "u",
        "password": "p; w",
    }


@pytest.mark.parametrize("password", ["p@127.0.0.1/SECRET", "SECRET#x", "SEC[RET", "a${SECRET}b"])
def test_no_piece_of_a_password_in_a_url_is_shown(project, postgres, password):
    url = f"postgresql://pz:{password}@127.0.0.1:{postgres.options['port']}/postgres"
    assert "no backend" in project.pz("runs", code=2, env={"PZ_STATE_CONNECTION_STRING": url}).stderr
    error = project.pz("runs", code=2, env={"PZ_STATE_CONNECTION_STRING": url, "PZ_STATE_BACKEND": "postgres"}).stderr
    assert re.search("PZ0125|PZ0518", error) and "SEC" not in error


@pytest.mark.parametrize("shop", ["http"], indirect=True)
def test_a_run_that_another_has_overtaken_commits_nothing(shop):
    def overtake(what):
        if type(what).__name__ == "NodeStarted" and what.node.name == "t":
            elsewhere(shop).pz("run")

    assert "PZ0520" in shop.run(overtake).error() and shop.files() == []


@pytest.mark.parametrize(
    ("cue", "code"),
    [
        ({"status": 404}, "PZ0529"),
        ({"status": 204}, "PZ0529"),
        ({"status": 200, "body": "<html>"}, "PZ0529"),
        ({"status": 200, "body": '{"entries": {}}'}, "PZ0529"),
        ({"status": 302, "Location": "/state/schemas"}, "PZ0529"),
        ({"status": 200, "body": '{"entries": [{"key": "raw.e", "payload": "{"}]}'}, "PZ0709"),
    ],
)
def test_no_odd_answer_is_taken_for_empty_state(project, server, cue, code):
    server.cues.append(("GET", cue))
    project.write({"data/e.csv": "id\n1\n", "pipelines/t.sql": SQL})
    assert code in project.pz("run", "--state-url", server.url, code=2).stderr
    assert project.files() == [] and len(server.seen) == 1


def test_a_busy_server_is_asked_again_and_a_failed_save_is_finished_by_a_retry(project, server):
    project.write({"data/e.csv": "id\n1\n", "pipelines/t.sql": SQL})
    server.cues += [("GET", {"status": 429, "Retry_After": 0}), ("PUT", {"applied": True})]
    assert "PZ0530" in project.pz("run", "--state-url", server.url).stderr
    server.cues.append(("PUT", {"status": 500}))
    assert "PZ0529" in project.append("data/e.csv", "2\n").pz("run", "--state-url", server.url, code=1).stderr
    project.pz("retry", "--state-url", server.url)
    assert project.written("e") == [1, 2] and json.loads(server.entries["watermarks", "raw.e"][0])["value"] == "2"


@pytest.mark.parametrize(
    ("state", "code"),
    [
        ("backend: http", "PZ0125"),
        ("backend: http, url: 'http://u:p@127.0.0.1/'", "PZ0125"),
        ("backend: http, url: 'http://127.0.0.1/', token: t", "PZ0124"),
        ("backend: http, url: 'http://127.0.0.1/', artifacts: true", "PZ0124"),
        ("backend: postgres, connection: raw", "PZ0125"),
        ("backend: postgres, connection: nope", "PZ0125"),
        ("backend: postgres, artifacts: false, events: true", "PZ0124"),
        ("schema: x", "PZ0124"),
    ],
)
def test_bad_settings(project, state, code):
    assert code in project.append("project.yml", f"state: {{{state}}}\n").pz("runs", code=2).stderr
