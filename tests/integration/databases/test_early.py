"""A sink writes while its source is still landing, and nobody can tell."""

import signal
import threading
from contextlib import closing
from functools import partial

import pytest

from pz_connectors.databases.options import Table
from pz_connectors.mysql.dialect import MySql
from pz_connectors.postgres.dialect import Postgres
from pz_pure.artifacts.events import NodeStarted
from tests.integration.databases.test_failures import kill
from tests.support import wait_for

ROWS = 300_000
WHOLE = [(ROWS, ROWS, ROWS * (ROWS + 1) // 2)]
SERVERS = pytest.mark.parametrize("db", ["postgres", "mysql"], indirect=True)


@pytest.fixture
def gate(postgres):
    """The source's last row waits until this connection closes."""
    with closing(postgres.connect()) as connection:
        connection.execute("SELECT pg_advisory_lock(7)")
        yield connection


def copy(on, db, postgres, sink="'e', strategy: 'replace'", items="id", last="id", name="id"):
    wait = f"case when n = {ROWS} then pg_advisory_lock_shared(7)::text else repeat(md5(n::text), 2) end as zzz"
    query = f"select case when id = {ROWS} then {last} else id end as {name}, zzz from (select n as id, {wait} from generate_series(1, {ROWS}) n) t"
    sql = f"INSERT INTO {{{{ sink('db', {sink}) }}}} select {items}, zzz from {{{{ source('src', 'q', query: '{query}') }}}}"
    retry = {"max_attempts": 2, "base_delay": "1ms"}
    return on(db).append("connections.yml", postgres.yaml("src", retry=retry)).write({"pipelines/t.sql": sql})


@pytest.fixture
def copying(on, db, postgres):
    db("CREATE TABLE e (id int, zzz text)", "INSERT INTO e VALUES (-1, 'old')")
    return partial(copy, on, db, postgres)


def writing(db):
    """Whether a transaction has changed rows that it has not committed."""
    if db.kind == "postgres":
        return db("SELECT 1 FROM pg_stat_progress_copy WHERE command = 'COPY FROM' AND tuples_processed > 1000")
    return db("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "SELECT 1 FROM e WHERE id > 0 LIMIT 1")


def while_writing(db, project, action):
    seen = []

    def interfere():
        try:
            wait_for(lambda: writing(db))
            seen.append(db("SELECT id FROM e"))
        finally:
            action()

    (thread := threading.Thread(target=interfere)).start()
    run = project.run()
    thread.join()
    assert seen == [[(-1,)]]
    return run


def digest(db, table="e"):
    return db(f"SELECT count(*), count(DISTINCT id), sum(id) FROM {table} WHERE id > 0")


@SERVERS
@pytest.mark.parametrize("strategy", ["replace", "append"])
def test_rows_are_written_before_the_source_ends_and_arrive_once(copying, db, gate, strategy):
    run = while_writing(db, copying(f"'e', strategy: '{strategy}'"), gate.close).ok()
    assert digest(db) == WHOLE and db("SELECT count(*) FROM e WHERE id < 0") == [(strategy == "append",)]
    assert [(node.work.rows, node.attempts) for node in run.nodes.values()] == [(ROWS, 1)] * 3
    assert len(run.rows("t")) == ROWS


@SERVERS
def test_a_check_that_fails_on_the_last_row_undoes_it(copying, db, gate):
    project = copying(last="null").write({"pipelines/configs/t.yml": "pipeline: t\nchecks: [{not_null: [id]}]"})
    run = while_writing(db, project, gate.close)
    assert "PZ0510" in run.error() and run.statuses["db.e"] == "skipped" and db("SELECT id FROM e") == [(-1,)]


@SERVERS
def test_a_source_that_is_retried_takes_it_back(copying, db, postgres, gate):
    def interfere():
        kill(postgres, "generate_series")
        gate.close()

    run = while_writing(db, copying("'e', strategy: 'append'"), interfere).ok()
    assert run.nodes["src_src__q"].attempts == 2 and digest(db) == WHOLE


@SERVERS
def test_one_that_the_server_ends_while_a_check_runs_is_done_again(copying, db):
    idle = {
        "postgres": "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE state = 'idle in transaction' AND query LIKE '%txid_current()%' AND datname = current_database()",
        "mysql": "SELECT id FROM information_schema.processlist WHERE db = database() AND command = 'Sleep' AND time_ms > 500",
    }

    def heard(what):
        """The run waits for this, so the write is prepared and not yet committed."""
        if isinstance(what, NodeStarted) and what.node.kind == "Check":
            wait_for(lambda: db(idle[db.kind]))
            if db.kind == "mysql":
                db(*(f"KILL {number}" for (number,) in db(idle["mysql"])))

    project = copying("'e', strategy: 'append'").write(
        {"pipelines/configs/t.yml": "pipeline: t\nchecks: [{not_null: [id]}]"}
    )
    assert project.run(heard).ok().nodes["db.e"].attempts == 1 and digest(db) == WHOLE


def test_a_slow_rollback_does_not_end_the_run(on, mysql, postgres, gate, monkeypatch):
    monkeypatch.setattr("pz_shell.execute.runner._GRACE", 0)
    project = copy(on, mysql, postgres, "'fresh', strategy: 'replace'")
    thread = threading.Thread(
        target=lambda: (wait_for(lambda: mysql("SHOW TABLES")), kill(postgres, "generate_series"), gate.close())
    )
    thread.start()
    run = project.run()
    thread.join()
    assert run.ok() and digest(mysql, "fresh") == WHOLE and mysql("SHOW TABLES") == [("fresh",)]


def test_mysql_never_reads_the_rows_that_it_is_writing(on, mysql):
    mysql(f"CREATE TABLE e AS SELECT seq AS id, repeat(md5(seq), 2) AS s FROM seq_1_to_{ROWS}")
    source = "source('db', 'q', query: 'select * from e where if(id = 250000, sleep(2), 0) = 0')"
    mysql("SET GLOBAL TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
    try:
        on(mysql).sql(f"INSERT INTO <sink('db', 'e', strategy: 'replace')> from <{source}>").ok()
    finally:
        mysql("SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    assert digest(mysql) == WHOLE


@SERVERS
@pytest.mark.parametrize("tie", ["trigger", "child", "parent", "none"])
def test_only_a_table_that_reaches_no_other_is_written_early(db, tie):
    trigger = {
        "postgres": "CREATE TRIGGER t BEFORE UPDATE ON e FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "mysql": "CREATE TRIGGER t BEFORE INSERT ON e FOR EACH ROW SET @a = 1",
    }
    ties = {
        "child": "ALTER TABLE f ADD FOREIGN KEY (id) REFERENCES e (id)",
        "parent": "ALTER TABLE e ADD FOREIGN KEY (id) REFERENCES f (id)",
    }
    db(
        *(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in "ef"),
        (ties | {"trigger": trigger[db.kind]}).get(tie, "SELECT 1"),
    )
    dialect = Postgres() if db.kind == "postgres" else MySql(db.options["database"], True)
    assert bool(db(dialect.entanglements(Table(dialect.default_schema, "e")))) == (tie != "none")


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
class TestOnPostgres:
    def test_a_source_that_fails_leaves_no_rows_in_the_target_or_in_staging(self, copying, db, gate):
        run = while_writing(db, copying(last="1 / (id - 300000)"), gate.close)
        assert "division by zero" in run.error() and db("SELECT id FROM e") == [(-1,)]
        assert run.statuses == {"src_src__q": "failed", "t": "skipped", "db.e": "skipped"}

    def test_its_own_failure_is_forgotten(self, copying, db, gate):
        def interfere():
            kill(db, "FROM STDIN")
            gate.close()

        run = while_writing(db, copying("'e', strategy: 'append'"), interfere).ok()
        assert run.nodes["db.e"].attempts == 1 and digest(db) == WHOLE

    def test_an_error_lands_on_the_node_at_fault_and_the_source_is_kept(self, copying, db):
        project = copying(items="(id * 10000)::int as id")
        assert project.run().statuses == {"src_src__q": "success", "t": "failed", "db.e": "skipped"}
        assert copying().retry().ok().nodes["src_src__q"].work.provenance == "reused" and digest(db) == WHOLE

    def test_ctrl_c_undoes_it(self, copying, db, gate):
        process = copying().start("run")
        wait_for(lambda: writing(db))
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=20)
        assert process.returncode == 3 and db("SELECT id FROM e") == [(-1,)]

    def test_a_column_named_rowid_is_only_data(self, copying, db):
        copying(items="rowid as id", name="rowid", last="0").run().ok()
        assert db("SELECT count(*), min(id) FROM e") == [(ROWS, 0)]

    @pytest.mark.parametrize(
        ("sink", "items"),
        [
            ("'fresh.e'", "id"),
            ("'e', schema_policy: 'additive'", "id, 1 as more"),
            ("'referring'", "id"),
            ("'e', strategy: 'replace', truncate: true", "id"),
        ],
    )
    def test_a_write_that_would_show_waits_for_its_turn(self, copying, db, gate, sink, items):
        found = []
        db("CREATE TABLE referring (id int UNIQUE, zzz text, up int REFERENCES referring (id))")

        def heard(what):
            if isinstance(what, NodeStarted) and what.node.kind == "SinkWrite":
                threading.Timer(0.5, look).start()

        def look():
            found.append(
                db(
                    "SELECT 1 FROM pg_locks WHERE relation IN ('e'::regclass, 'referring'::regclass) UNION SELECT 1 FROM pg_namespace WHERE nspname = 'fresh'"
                )
            )
            gate.close()

        run = copying(sink, items).run(heard).ok()
        assert found == [[]] and run.outcome.results[-1].work.rows == ROWS
