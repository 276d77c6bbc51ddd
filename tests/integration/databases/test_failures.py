"""Lost connections, cancellation, timeouts, TLS, secrets, and `validate --connect`."""

import json
import signal
import socket
import sys
import threading
from contextlib import closing

import pytest

from tests import servers
from tests.support import Project, wait_for

SERVERS = pytest.mark.parametrize("db", ["postgres", "mysql"], indirect=True)
SLOW = {
    "postgres": "select pg_sleep(600)::text as zzz",
    "mysql": "select sleep(600) as zzz from seq_1_to_2",
    "sqlite": "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) as zzz from n",
    "duckdb": "select max(hash(range)) as zzz from range(999999999999)",
}


def running(db, words):
    """The ids of the other sessions whose statement has the words."""
    sessions = {
        "postgres": "SELECT pid, query FROM pg_stat_activity WHERE state = 'active' AND datname = current_database()",
        "mysql": "SELECT id, info FROM information_schema.processlist WHERE db = database()",
    }
    return [number for number, sql in db(sessions[db.kind]) if words in (sql or "") and "LIMIT 0" not in sql]


def kill(db, words):
    wait_for(lambda: running(db, words))
    db({"postgres": "SELECT pg_terminate_backend({})", "mysql": "KILL {}"}[db.kind].format(running(db, words)[0]))


def blocking(db):
    """A connection that keeps everyone from writing row 1 of a new table `e`."""
    db("CREATE TABLE e (id int PRIMARY KEY, n int)", "INSERT INTO e VALUES (1, 1)")
    connection = db.connect()
    for sql in ("BEGIN", "UPDATE e SET n = 2"):
        connection.cursor().execute(sql)
    return closing(connection)


@pytest.mark.parametrize("as_written", [False, True])
def test_ctrl_c_cancels_a_read(on, db, as_written):
    db("CREATE TABLE e (id int)")
    unwrappable = {"postgres": "set work_mem = 999; ", "mysql": "set @a = 1; "}.get(db.kind, "") * as_written
    project = on(db).write(
        {"pipelines/t.sql": f"from {{{{ source('db', 'q', query: '{unwrappable}{SLOW[db.kind]}') }}}}"}
    )
    process = project.start("run", "--log-format", "json")
    while "node_started" not in process.stdout.readline():
        pass
    if db.home:
        wait_for(lambda: running(db, "zzz"))
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=20)
    assert process.returncode == 3
    if db.home:
        wait_for(lambda: not running(db, "zzz"), 10)


@SERVERS
def test_ctrl_c_cancels_a_write_that_waits_for_a_lock(on, db):
    with blocking(db):
        sql = "INSERT INTO {{ sink('db', 'e', strategy: 'merge', keys: ['id']) }} select 1 as id, 3 as n"
        process = on(db).write({"pipelines/t.sql": sql}).start("run")
        wait_for(lambda: running(db, "UPDATE"))
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=20)
        wait_for(lambda: not running(db, "UPDATE"), 10)
    assert process.returncode == 3 and db("SELECT * FROM e") == [(1, 1)]


def test_ctrl_c_ends_an_endless_sqlite_write_and_rolls_it_back(on, sqlite):
    endless = f"CREATE TRIGGER slow AFTER INSERT ON e BEGIN {SLOW['sqlite']}; END"
    sqlite("CREATE TABLE e (id int)", "INSERT INTO e VALUES (1)", endless)
    sql = "INSERT INTO {{ sink('db', 'e', strategy: 'replace') }} select 2 as id"
    process = on(sqlite).write({"pipelines/t.sql": sql}).start("run")
    wait_for(sqlite.path.with_name(f"{sqlite.path.name}-journal").exists)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=20)
    assert process.returncode == 3 and sqlite("BEGIN IMMEDIATE", "SELECT * FROM e") == [(1,)]


@pytest.mark.parametrize("db", ["postgres", "mysql", "duckdb"], indirect=True)
def test_a_statement_times_out_only_if_asked_to(on, db):
    db("CREATE TABLE e (id int)")
    project = on(db, command_timeout_seconds=1, retry={"max_attempts": 1})
    assert "took longer than 1 s" in project.sql(f"from <source('db', 'q', query: '{SLOW[db.kind]}')>").error()


@SERVERS
def test_a_connection_lost_in_a_read_is_retried_and_never_a_short_table(on, db):
    many = {
        "postgres": "select n, md5(n::text) as zzz, case when n = 200000 and not exists (table go) then pg_sleep(600)::text end as w from generate_series(1, 200000) n",
        "mysql": "select seq as n, md5(seq) as zzz, if(seq = 200000 and not exists (select 1 from go), sleep(600), 0) as w from seq_1_to_200000",
    }
    db("CREATE TABLE go (id int)")

    def interfere():
        asleep = {
            "postgres": "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
            "mysql": "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'",
        }
        wait_for(lambda: db(asleep[db.kind]))
        db("INSERT INTO go VALUES (1)")
        kill(db, "zzz")

    (thread := threading.Thread(target=interfere)).start()
    run = on(db).sql(
        f"select count(*), count(distinct n), max(zzz) > '', max(w) is null from <source('db', 'q', query: '{many[db.kind]}')>"
    )
    thread.join()
    assert run.rows("t")[0][:2] == ("200000", "200000") and run.nodes["src_db__q"].attempts == 2


@SERVERS
def test_a_connection_lost_in_a_write_is_retried_without_repeating_rows(on, db):
    with blocking(db) as blocker:

        def interfere():
            kill(db, "DELETE" if db.kind == "mysql" else "LOCK")
            blocker.rollback()

        (thread := threading.Thread(target=interfere)).start()
        run = on(db).sql("INSERT INTO <sink('db', 'e', strategy: 'replace')> select 5 as id, 5 as n").ok()
        thread.join()
    assert run.nodes["db.e"].attempts == 2 and db("SELECT * FROM e") == [(5, 5)]


@pytest.mark.parametrize("db", ["sqlite", "duckdb"], indirect=True)
def test_a_file_that_another_program_has_locked_is_a_passing_failure(on, db):
    with blocking(db):
        project = on(db, **({"busy_timeout_seconds": 0} if db.kind == "sqlite" else {}))
        output = (
            project.write({"pipelines/t.sql": "INSERT INTO {{ sink('db', 'e') }} select 2 as id"})
            .pz("run", code=1)
            .stdout
        )
    assert "PZ0714" in output and "lock" in output and "retry" in output.lower()
    project.pz("retry")
    assert db("SELECT id FROM e ORDER BY id") == [(1,), (2,)]


@SERVERS
def test_a_refused_login_is_permanent_and_an_absent_server_is_not(on, db):
    wrong = servers.PASSWORD + "!"
    for options, attempts in (
        ({"password": wrong}, 1),
        ({"database": "absent"}, 1),
        ({"port": servers.free_port()}, 2),
    ):
        run = on(db, **options).sql("from <source('db', 'e')>")
        assert "PZ0713" in run.error() and run.nodes["src_db__e"].attempts == attempts and "p@ss" not in run.error()


@SERVERS
def test_a_server_that_never_answers_times_out(on, db):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project = on(db, port=silent.getsockname()[1], connect_timeout_seconds=1, retry={"max_attempts": 1})
        error = project.sql("from <source('db', 'e')>").error()
    assert "PZ0713" in error and "time" in error


@SERVERS
def test_tls(on, db):
    cipher = {
        "postgres": "select cipher from pg_stat_ssl where pid = pg_backend_pid()",
        "mysql": 'select variable_value from information_schema.session_status where variable_name = "ssl_cipher"',
    }
    off, full = {"postgres": ("Disable", "VerifyFull"), "mysql": ("DISABLED", "VERIFY_IDENTITY")}[db.kind]
    trusted = {"ssl_ca": str(db.home / "certificate.pem"), "ssl_mode": full}

    def attempt(**options):
        return on(db, **options).sql(f"from <source('db', 'q', query: '{cipher[db.kind]}')>")

    assert attempt().rows("t")[0][0] and not attempt(ssl_mode=off).rows("t")[0][0]
    assert attempt(**trusted, host="localhost").rows("t")[0][0]
    for refused in (attempt(**trusted), attempt(ssl_mode=full, host="localhost")):
        assert "PZ0713" in refused.error() and refused.nodes["src_db__q"].attempts == 1


@pytest.mark.parametrize("committed", [True, False])
def test_postgres_tells_a_retry_how_a_cut_off_commit_ended(on, postgres, committed):
    """A deferred trigger would fire before the commit, so the journal is cut short by hand."""
    project = on(postgres)
    project.sql("INSERT INTO <sink('db', 'e')> select 1 as id").ok()
    (journal,) = project.path.glob(".pz/runs/*/journal*")
    lines = journal.read_text().split("\n")
    at = next(number for number, line in enumerate(lines) if line.startswith('["intent"'))
    intent = json.loads(lines[at])
    if not committed:
        with closing(postgres.connect()) as other:
            other.execute("BEGIN")
            intent[2][3] = str(other.execute("SELECT txid_current()").fetchone()[0])
            other.execute("ROLLBACK")
        postgres("DELETE FROM e")
    journal.write_text("\n".join([*lines[:at], json.dumps(intent)]))
    project.pz("retry")
    assert postgres("TABLE e") == [(1,)]


def test_validate_connect_compares_the_live_schema(on, db):
    db("CREATE TABLE e (id bigint, name text)")
    db("INSERT INTO e VALUES (1, 'a')")
    project = on(db).append("project.yml", "on_source_drift: warn\n")
    project.sql("select name from <source('db', 'e')>").ok()
    project.pz("validate", "--connect")
    db("ALTER TABLE e ADD more int")
    assert "PZ0331" in (error := project.pz("validate", "--connect", code=2).stderr) and "more added" in error
    project.write({"pipelines/t.sql": "from {{ source('db', 'e', columns: {id: 'date'} ) }}"})
    assert "PZ0331: db.e: column 'id' is BIGINT" in project.pz("validate", "--connect", code=2).stderr
    project.write({"pipelines/t.sql": "from {{ source('db', 'q', query: 'select nope from e') }}"})
    assert "PZ0330" in project.pz("validate", "--connect", code=2).stderr


def test_validate_connect_runs_no_statement_of_the_user(on, postgres):
    postgres("CREATE TABLE e AS SELECT 1 AS id")
    project = on(postgres).write(
        {"pipelines/t.sql": "from {{ source('db', 'q', query: 'delete from e returning id') }}"}
    )
    project.pz("validate", "--connect")
    assert postgres("TABLE e") == [(1,)]
    assert "PZ0330" in on(postgres, port=servers.free_port()).pz("validate", "--connect", code=2).stderr


def test_a_missing_driver_is_named_before_the_run(project, monkeypatch):
    from pz_shell.api import running as api
    from pz_shell.api.compiling import Workspace

    monkeypatch.setitem(sys.modules, "asyncmy", None)
    project.append("connections.yml", "db: {connector: mysql, host: 127.0.0.1, database: d}\n")
    project.write({"pipelines/t.sql": "from {{ source('db', 'e') }}"})
    (problem,) = (each for each in api.run(Workspace(project.path)).failure() if not each.code.is_warning)
    assert (problem.code, problem.hint) == ("PZ0305", "pip install 'pz[mysql]'")


def test_the_postgres_template(tmp_path, postgres):
    project = Project.from_template(tmp_path / "shop", "postgres")
    names = {"host": "PGHOST", "port": "PGPORT", "database": "PGDATABASE", "user": "PGUSER", "password": "PGPASSWORD"}
    env = {name: str(postgres.options[key]) for key, name in names.items()}
    postgres((project / "setup.sql").read_text())
    project.pz("validate", "--connect", env=env)
    project.pz("run", env=env)
    postgres("UPDATE shop.orders SET status = 'shipped', updated_at = now() WHERE id = 1")
    project.pz("run", env=env)
    assert postgres("SELECT id, status FROM mart.orders ORDER BY id")[:2] == [(1, "shipped"), (2, "paid")]
    assert [node["rows"] for node in project.results()["nodes"] if node["kind"] == "SinkWrite"] == [1]
