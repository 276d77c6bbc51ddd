"""A sink writes while its source is still landing, and nobody can tell."""

import signal
import threading
from contextlib import closing

import pytest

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


@pytest.fixture
def copying(on, db, postgres):
    def project(sink="'e', strategy: 'replace'", items="id", last="id", name="id"):
        wait = f"case when n = {ROWS} then pg_advisory_lock_shared(7)::text else repeat(md5(n::text), 2) end as zzz"
        query = f"select case when id = {ROWS} then {last} else id end as {name}, zzz from (select n as id, {wait} from generate_series(1, {ROWS}) n) t"
        sql = f"INSERT INTO {{{{ sink('db', {sink}) }}}} select {items}, zzz from {{{{ source('src', 'q', query: '{query}') }}}}"
        retry = {"max_attempts": 2, "base_delay": "1ms"}
        return on(db).append("connections.yml", postgres.yaml("src", retry=retry)).write({"pipelines/t.sql": sql})

    db("CREATE TABLE e (id int, zzz text)", "INSERT INTO e VALUES (-1, 'old')")
    return project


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
            ("'e', schema_policy: 'evolve'", "id * 100000::bigint as id"),
            ("'e', strategy: 'replace', truncate: true", "id"),
        ],
    )
    def test_a_write_that_would_show_waits_for_its_turn(self, copying, db, gate, sink, items):
        found = []

        def heard(what):
            if isinstance(what, NodeStarted) and what.node.kind == "SinkWrite":
                threading.Timer(0.5, look).start()

        def look():
            found.append(
                db(
                    "SELECT 1 FROM pg_locks WHERE relation = 'e'::regclass UNION SELECT 1 FROM pg_namespace WHERE nspname = 'fresh'"
                )
            )
            gate.close()

        run = copying(sink, items).run(heard).ok()
        assert found == [[]] and run.outcome.results[-1].work.rows == ROWS
