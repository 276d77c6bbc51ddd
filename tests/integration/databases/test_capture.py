import json
import random
import re
import signal
import threading
import time
from contextlib import closing, suppress

import psycopg
import pytest

from tests import databases
from tests.support import wait_for

SOURCE = "<source('pg', 'e', sync: {mode: 'cdc'} )>"
BIG = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 400))"


def merge(how="delete", keys="['id']", more=""):
    return f"INSERT INTO <sink('db', 'copy', strategy: 'merge', keys: {keys}, on_delete: '{how}', {more})> "


@pytest.fixture
def pg(postgres_server):
    """The source. Slots belong to the whole server, so they go before the database can."""
    for source in databases.on_server(databases.Postgres, postgres_server):
        source("CREATE TABLE e (id int PRIMARY KEY, name text, doc text)", "CREATE PUBLICATION pz_pg FOR TABLE e")
        source("INSERT INTO e VALUES (1, 'a'), (2, 'b'), (3, 'c')")
        yield source
        wait_for(lambda source=source: not source("SELECT 1 FROM pg_replication_slots WHERE active"))
        source("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")


@pytest.fixture
def into(on, pg):
    return lambda target: on(target).append(
        "connections.yml", pg.yaml("pg", connect_timeout_seconds=2, retry={"base_delay": "100ms", "max_attempts": 6})
    )


def slots(pg):
    return [name for (name,) in pg("SELECT slot_name FROM pg_replication_slots WHERE NOT temporary")]


def counts(project):
    (found,) = (node["cdc"] for node in project.results()["nodes"] if "cdc" in node)
    return found["inserts"], found["updates"], found["deletes"]


def test_deletes_follow_a_renamed_key_and_a_filter(into, pg, db):
    sql = (
        merge(keys="['key']")
        + f"with kept as (select id::varchar as k, name from {SOURCE} where name <> 'x') select k as key, upper(name) as name from kept"
    )
    project = into(db)
    project.sql(sql).ok()
    pg(
        "INSERT INTO e VALUES (7, 'g'), (8, 'h')",
        "UPDATE e SET name = 'gg' WHERE id = 7",
        "DELETE FROM e WHERE id IN (8, 1)",
    )
    pg("UPDATE e SET name = 'x' WHERE id = 2", "UPDATE e SET id = 4 WHERE id = 3", "BEGIN; DELETE FROM e; ROLLBACK")
    run = project.sql(sql).ok()
    assert sorted(db("SELECT * FROM copy")) == [("4", "C"), ("7", "GG")] and counts(project) == (2, 3, 3)
    assert sorted(run.rows("src_pg__e__deletes")) == [("1",), ("3",), ("8",)] and run.nodes["src_pg__e"].work.rows == 3
    assert project.sql(sql).ok().nodes["db.copy"].work.rows == 0
    pg("INSERT INTO e VALUES (5, 'lost')", "TRUNCATE e", "INSERT INTO e VALUES (6, 'f')")
    project.sql(sql).ok()
    assert db("SELECT * FROM copy") == [("6", "F")]


@pytest.mark.parametrize("slot", ["", ", slot: 'pz_mine'"])
def test_an_environment_has_its_own_slot(into, pg, sqlite, slot):
    project = into(sqlite).write({".env.test": ""})
    project.sql(f"{merge()} from {SOURCE.replace('}', slot + '}')}").ok()
    own = slots(pg)
    pg("INSERT INTO e VALUES (4, 'd')")
    project.pz("run", "--env", "test")
    assert len(slots(pg)) == 2 and "_test_" in project.pz("cdc", "status", "--env", "test").stdout
    project.pz("cdc", "drop", "pg.e", "--env", "test")
    project.run().ok()
    assert slots(pg) == own and counts(project) == (1, 0, 0)


def test_soft_deletes_mark_and_unmark(into, pg, db):
    def marked():
        into(db).sql(f"{merge('soft')} from {SOURCE}").ok()
        return [number for (number,) in db("SELECT id FROM copy WHERE _pz_deleted_at IS NOT NULL ORDER BY id")]

    assert marked() == []
    pg("DELETE FROM e WHERE id < 3")
    assert marked() == [1, 2]
    (first,) = db("SELECT CAST(_pz_deleted_at AS char(40)) FROM copy WHERE id = 1")
    pg("TRUNCATE e", "INSERT INTO e VALUES (2, 'back')")
    assert marked() == [1, 3] and db("SELECT CAST(_pz_deleted_at AS char(40)) FROM copy WHERE id = 1") == [first]


def test_ignore_keeps_deleted_rows(into, pg, sqlite):
    for _ in range(2):
        into(sqlite).sql(f"{merge('ignore')} from {SOURCE}").ok()
        pg("DELETE FROM e WHERE id = 1; TRUNCATE e")
    assert sqlite("SELECT count(*) FROM copy") == [(3,)]


def test_a_key_that_only_changes_case_replaces_its_row(into, pg, mysql):
    pg(
        "DROP TABLE e; CREATE TABLE e (id text PRIMARY KEY, n int); ALTER PUBLICATION pz_pg ADD TABLE e",
        "INSERT INTO e VALUES ('a', 1)",
    )
    mysql("CREATE TABLE copy (id varchar(3) PRIMARY KEY, n int UNIQUE)")
    for change in (
        "UPDATE e SET id = 'A'; INSERT INTO e VALUES ('too long', -1), ('b', 2)",
        "INSERT INTO e VALUES ('B', -2)",
        "SELECT",
    ):
        into(mysql).sql(f"{merge()} from {SOURCE} where n > 0").ok()
        pg(change)
    assert mysql("SELECT * FROM copy ORDER BY n") == [("A", 1), ("b", 2)]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_large_values_that_did_not_change_are_kept(into, pg, sqlite, identity):
    pg(f"ALTER TABLE e REPLICA IDENTITY {identity}", f"UPDATE e SET doc = {BIG}")
    into(sqlite).sql(f"{merge()} from {SOURCE}").ok()
    pg("UPDATE e SET name = NULL", f"INSERT INTO e VALUES (4, 'd', {BIG})", "UPDATE e SET name = 'o''k' WHERE id = 4")
    pg("UPDATE e SET id = 9 WHERE id = 2", "DELETE FROM e WHERE id = 3")
    into(sqlite).sql(f"{merge()} from {SOURCE}").ok()
    assert sorted(sqlite("SELECT * FROM copy")) == sorted(pg("TABLE e"))


def test_changes_have_the_types_and_values_of_a_snapshot(into, pg, duckdb):
    from tests.integration.databases.test_types import POSTGRES

    columns = ", ".join(f"c{at} {kind}" for at, (kind, *_) in enumerate(POSTGRES))
    pg("CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN price AS numeric(5,2); DROP TABLE e")
    pg(
        f"CREATE TABLE e (twice int GENERATED ALWAYS AS (id * 2) STORED, {columns}, at date, id int, PRIMARY KEY (id, at))"
    )
    values = ", ".join(f"'{value}'" for _, value, *_ in POSTGRES)
    pg("ALTER PUBLICATION pz_pg ADD TABLE e", f"INSERT INTO e VALUES (DEFAULT, {values}, '2026-01-01', 1)")
    for number, selected in ((2, "*"), (3, "* exclude (twice)")):
        sql = merge(keys="['at', 'id']") + f"select {selected} from {SOURCE}"
        if number == 3:
            pg("ALTER TABLE e DROP twice")
            sql = sql.replace(selected, "*")
        into(duckdb).sql(sql).ok()
        pg(f"INSERT INTO e VALUES ({'DEFAULT, ' * (number == 2)}{values}, '2026-01-01', {number})")
        into(duckdb).sql(sql).ok()
        assert counts(into(duckdb)) == (1, 0, 0)
        assert duckdb("SELECT count(*), count(DISTINCT x) FROM (SELECT row(*COLUMNS('^c'))::VARCHAR x FROM copy)") == [
            (number, 1)
        ]
    assert duckdb("SELECT twice FROM copy WHERE id = 2") == [(4,)]


def test_the_slot_moves_only_after_the_sink_and_the_state(into, pg, sqlite):
    project, sql = into(sqlite), f"{merge()} from {SOURCE}"
    project.sql(sql).ok()
    confirmed = "SELECT confirmed_flush_lsn FROM pg_replication_slots"
    before = pg(confirmed)
    sqlite("CREATE UNIQUE INDEX names ON copy (name)")
    pg("DELETE FROM e WHERE id = 1", "INSERT INTO e VALUES (4, 'b')")
    project.sql(sql).error()
    assert pg(confirmed) == before and sqlite("SELECT count(*) FROM copy") == [(3,)]
    sqlite("DROP INDEX names")
    assert project.retry().ok().nodes["src_pg__e"].work.provenance == "reused"
    assert sorted(sqlite("SELECT * FROM copy")) == sorted(pg("TABLE e")) and pg(confirmed) != before


def test_a_quiet_table_holds_no_log_back(into, pg, sqlite):
    project, sql = into(sqlite), f"{merge()} from {SOURCE}"
    pg("CREATE TABLE busy (n int PRIMARY KEY); ALTER PUBLICATION pz_pg ADD TABLE busy")
    project.sql(sql).ok()
    pg("INSERT INTO busy SELECT generate_series(1, 20000)", "TRUNCATE busy")
    ((written,),) = pg("SELECT pg_current_wal_flush_lsn()::text")
    project.sql(sql).ok()
    assert pg(f"SELECT confirmed_flush_lsn >= '{written}' FROM pg_replication_slots") == [(True,)]
    assert sqlite("SELECT count(*) FROM copy") == [(3,)]


@pytest.mark.parametrize(
    "loss", ["pg_drop_replication_slot('pz_pg_e')", "pg_replication_slot_advance('pz_pg_e', pg_current_wal_lsn())"]
)
def test_a_lost_slot_is_an_error_until_a_new_snapshot(into, pg, sqlite, loss):
    project = into(sqlite)
    project.sql(f"{merge()} from {SOURCE}").ok()
    pg("DELETE FROM e WHERE id = 1", f"SELECT {loss}")
    assert "PZ0719" in project.run().error()
    assert "--full-refresh" in project.pz("cdc", "status", code=1).stdout
    project.pz("run", "--full-refresh")
    assert sorted(sqlite("SELECT * FROM copy")) == sorted(pg("TABLE e")) and project.run().ok()


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE e ADD n int DEFAULT 5",
        "ALTER TABLE e ALTER name TYPE text USING upper(name)",
        "ALTER TABLE e ADD n int; UPDATE e SET name = 'z'; ALTER TABLE e DROP n",
        "ALTER PUBLICATION pz_pg SET (publish = 'insert'); DELETE FROM e WHERE id = 1; ALTER PUBLICATION pz_pg SET (publish = 'insert, update, delete, truncate')",
        "ALTER PUBLICATION pz_pg DROP TABLE e; DELETE FROM e WHERE id = 1; ALTER PUBLICATION pz_pg ADD TABLE e",
    ],
)
def test_what_the_log_does_not_show_leads_to_a_new_snapshot(into, pg, sqlite, change):
    sql = merge(more="schema_policy: 'additive'") + f"from {SOURCE}"
    into(sqlite).sql(sql).ok()
    pg("INSERT INTO e VALUES (4)", change)
    assert "read whole again" in into(sqlite).sql(sql).ok().notes[0]
    pg("DELETE FROM e WHERE id = 2")
    into(sqlite).sql(sql).ok()
    assert sorted(sqlite("SELECT * FROM copy")) == sorted(pg("TABLE e"))


def test_a_partitioned_table(into, pg, sqlite):
    pg(
        "DROP TABLE e; CREATE TABLE e (id int PRIMARY KEY, name text) PARTITION BY RANGE (id); ALTER PUBLICATION pz_pg ADD TABLE e"
    )
    pg("CREATE TABLE low PARTITION OF e FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF e DEFAULT")
    assert "publish_via_partition_root" in into(sqlite).sql(f"{merge()} from {SOURCE}").error()
    for change in (
        "ALTER PUBLICATION pz_pg SET (publish_via_partition_root)",
        "INSERT INTO e VALUES (1), (2)",
        "UPDATE e SET id = 20 WHERE id = 2",
        "TRUNCATE low",
    ):
        pg(change)
        into(sqlite).run().ok()
        assert sorted(sqlite("SELECT * FROM copy")) == sorted(pg("TABLE e"))


def test_unmet_prerequisites_are_listed_together(on, pg, sqlite):
    role = f"plain_{pg.options['database']}"
    pg(
        f"CREATE ROLE {role} LOGIN PASSWORD 'pw12345'",
        "DROP PUBLICATION pz_pg",
        "ALTER TABLE e DROP CONSTRAINT e_pkey",
        f"GRANT SELECT ON e TO {role}",
    )
    project = on(sqlite).append("connections.yml", pg.yaml("pg", user=role, password="pw12345"))
    error = project.sql(f"{merge()} from {SOURCE}").error()
    assert error.startswith("PZ0718") and slots(pg) == []
    assert "CREATE PUBLICATION" in project.pz("validate", "--connect", code=2).stderr
    fixes = [line.partition(": ")[2].replace("...", "id") for line in error.splitlines() if line.startswith("- ")]
    assert len(fixes) == 3 and pg(*fixes) == [] and project.run().ok()


def test_merge_keys_must_be_the_sources_key(into, pg, sqlite):
    assert "PZ0340" in into(sqlite).sql(merge(keys="['name']") + f"from {SOURCE}").error()
    assert (
        "PZ0340"
        in into(sqlite)
        .sql(
            merge()
            + "from <source('pg', 'e', sync: {mode: 'cdc'}, columns: {name: 'varchar'} )>".replace(
                "from", "select name as id from"
            )
        )
        .error()
    )


def test_status_and_drop(into, pg, sqlite):
    project = into(sqlite).write(
        {"pipelines/t.sql": f"{merge()} from {SOURCE}".replace("<", "{{ ").replace(">", " }}")}
    )
    project.write({"pipelines/configs/t.yml": "pipeline: t\nchecks: [{not_null: [id]}]\n"})
    assert "is not created yet" in project.pz("cdc", "status", code=1).stdout
    for verb in (["test"], ["validate", "--connect"]):
        project.pz(*verb)
    assert slots(pg) == []
    project.pz("run")
    event = json.loads(project.pz("cdc", "status", "--log-format", "json").stdout)
    assert (event["dataset"], event["positionName"], event["healthy"], event["hasStoredToken"]) == (
        "pg.e",
        "pz_pg_e",
        True,
        True,
    )
    assert (
        "PZ0507" in project.pz("cdc", "drop", code=2).stderr
        and "PZ0508" in project.pz("cdc", "drop", "db.copy", code=2).stderr
    )
    assert "pz_pg_e is dropped" in project.pz("cdc", "drop", "pg.e").stdout and slots(pg) == []
    pg("DELETE FROM e WHERE id = 1")
    project.pz("run")
    assert sqlite("SELECT count(*) FROM copy") == [(2,)]


@pytest.mark.parametrize(
    ("name", "plugin", "usable"), [("theirs", "pgoutput", True), ("pz_pg_e", "test_decoding", False)]
)
def test_a_slot_that_pz_did_not_make_is_not_read_unasked_and_never_dropped(into, pg, sqlite, name, plugin, usable):
    pg(f"SELECT pg_create_logical_replication_slot('{name}', '{plugin}')", "INSERT INTO e VALUES (4)")
    project, before = into(sqlite), pg("SELECT confirmed_flush_lsn FROM pg_replication_slots")
    assert (
        "PZ0718" in project.sql(f"{merge()} from <source('pg', 'e', sync: {{mode: 'cdc', slot: '{name}'}} )>").error()
    )
    assert pg("SELECT confirmed_flush_lsn FROM pg_replication_slots") == before
    project.pz("run", "--full-refresh", code=int(not usable))
    assert "did not create" in project.pz("cdc", "drop", "pg.e").stdout and slots(pg) == [name]


def test_a_named_slot_stays_pzs_through_a_failed_first_run_and_the_removal_of_its_read(into, pg, sqlite):
    project, source = into(sqlite), "<source('pg', 'e', sync: {mode: 'cdc', slot: 'mine'} )>"
    project.sql(f"{merge()} select id, error('no') as x from {source}").error()
    assert not project.sql(f"{merge()} from {source}").ok().notes
    project.sql("select 1")
    assert "pz cdc drop pg.e" in project.pz("cdc", "status", code=1).stdout
    assert "mine is dropped" in project.pz("cdc", "drop", "pg.e").stdout and slots(pg) == []


def test_a_new_sink_gets_a_snapshot_and_a_missing_table_is_not_made_of_changes(into, pg, sqlite):
    project = into(sqlite)
    project.sql(f"{merge()} from {SOURCE}").ok()
    pg("INSERT INTO e VALUES (4)")
    assert (
        "for db.second" in project.sql(f"{merge('ignore').replace('copy', 'second')} from {SOURCE}", "u").ok().notes[0]
    )
    assert sqlite("SELECT count(*) FROM second") == [(4,)] and not project.run().ok().notes
    sqlite("DROP TABLE second")
    assert "--full-refresh" in project.run().error()


def test_the_log_outranks_order_by(into, pg, sqlite):
    for change in ("UPDATE e SET name = '' WHERE id = 2", "SELECT"):
        into(sqlite).sql(merge(more="order_by: ['name']") + f"from {SOURCE}").ok()
        pg(change)
    assert sorted(sqlite("SELECT * FROM copy")) == sorted(pg("TABLE e"))


def test_a_cast_never_lets_one_key_delete_anothers_row(into, pg, sqlite):
    pg("ALTER TABLE e ALTER id TYPE text", "INSERT INTO e VALUES ('01', 'out'), ('x', 'out')")
    sql = f"{merge()} select id::int as id, name from {SOURCE} where name <> 'out'"
    for change in ("UPDATE e SET doc = 'd' WHERE name = 'out'", "UPDATE e SET name = 'in' WHERE id = '01'"):
        into(sqlite).sql(sql).ok()
        pg(change)
    assert sqlite("SELECT count(*) FROM copy") == [(3,)] and "PZ0340" in into(sqlite).sql(sql).error()


def test_deletes_never_cascade_in_the_target(into, pg, sqlite):
    into(sqlite).sql(f"{merge()} from {SOURCE}").ok()
    sqlite("CREATE TABLE child (id int REFERENCES copy (id) ON DELETE CASCADE)")
    assert "PZ0717" in into(sqlite).run().error()


@pytest.mark.parametrize("token", ["garbage", "7FFFFFFFFFFFFFFF"])
def test_a_token_that_the_server_cannot_have_given_is_an_error(into, pg, sqlite, token):
    project = into(sqlite)
    project.sql(f"{merge()} from {SOURCE}").ok()
    project.write(
        {
            ".pz/state/sync-state.json": re.sub(
                r'(?<="token": ")\w+', token, (project / ".pz/state/sync-state.json").read_text()
            )
        }
    )
    assert "PZ0719" in project.run().error()
    project.pz("run", "--full-refresh")


def test_sql_server_change_tables(on, sqlserver, sqlite):
    """It needs a running SQL Server Agent."""

    def captured(count):
        wait_for(lambda: sqlserver("SELECT count(*) FROM cdc.dbo_e_CT WHERE [__$operation] <> 3") >= [(count,)], 120)

    enable = "EXEC sys.sp_cdc_enable_table @source_schema = 'dbo', @source_name = 'e', @role_name = NULL"
    sqlserver("CREATE TABLE e (id int PRIMARY KEY, name nvarchar(9))", "EXEC sys.sp_cdc_enable_db", enable)
    project = on(sqlite).append("connections.yml", sqlserver.yaml("pg"))
    for count, change in (
        (3, "INSERT INTO e VALUES (1, 'a'), (2, 'b'), (3, 'c')"),
        (8, "DELETE e WHERE id = 1; UPDATE e SET id = id + 1"),
    ):
        sqlserver(change)
        captured(count)
        project.sql(f"{merge()} from {SOURCE}").ok()
        assert sorted(sqlite("SELECT * FROM copy")) == sorted(sqlserver("SELECT * FROM e"))


def churn(pg, choose, done):
    """One transaction at a time, a few of them rolled back."""
    with closing(pg.connect()) as connection:
        while not done():
            with suppress(psycopg.errors.UniqueViolation), connection.transaction():
                for _ in range(choose.randint(1, 6)):
                    key, other, name = (
                        choose.randrange(60),
                        choose.randrange(60),
                        choose.choice(["NULL", "''", "'x'", "'a'", "'b'"]),
                    )
                    statements = [
                        *[
                            f"INSERT INTO e VALUES ({key}, {name}, {choose.choice(['NULL', BIG])}) ON CONFLICT DO NOTHING"
                        ]
                        * 40,
                        *[f"UPDATE e SET name = {name} WHERE id BETWEEN {key} AND {key + 3}"] * 25,
                        *[
                            f"UPDATE e SET doc = {BIG} WHERE id = {key}",
                            f"DELETE FROM e WHERE id = {key}",
                            f"UPDATE e SET id = {other} WHERE id = {key}",
                        ]
                        * 12,
                    ]
                    connection.execute("TRUNCATE e" if choose.random() < 0.003 else choose.choice(statements))
                if choose.random() < 0.1:
                    raise psycopg.Rollback
            time.sleep(0.004)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_target_ends_equal_to_the_source_whatever_happens(into, pg, postgres, seed):
    project, choose = into(postgres), random.Random(seed)
    project.write(
        {
            "pipelines/t.sql": "INSERT INTO {{ sink('db', 'copy', strategy: 'merge', keys: ['key'], on_delete: 'delete') }}\nselect id as key, name, doc from {{ source('pg', 'e', sync: {mode: 'cdc'} ) }} where name is distinct from 'x'"
        }
    )
    for round_number in range(3):
        done = threading.Event()
        (writer := threading.Thread(target=churn, args=(pg, random.Random(choose.random()), done.is_set))).start()
        try:
            for _ in range(6):
                verb = choose.choice([["run"], ["run"], ["run"], ["retry"], ["run", "--full-refresh"]])
                process = project.start(*verb, "--log-format", "json")
                for _ in range(choose.randint(1, 9)):
                    process.stdout.readline()
                time.sleep(choose.random() * 0.05)
                process.send_signal(signal.SIGKILL)
                process.communicate()
        finally:
            done.set()
            writer.join()
        project.pz("run")
        assert postgres("SELECT * FROM copy ORDER BY 1") == pg(
            "SELECT * FROM e WHERE name IS DISTINCT FROM 'x' ORDER BY 1"
        ), round_number
    assert slots(pg) == ["pz_pg_e"]
