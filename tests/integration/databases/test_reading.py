import json
import threading
from contextlib import closing

import pytest

ROWS = "(1, 'a', '2026-01-01 10:00:00'), (2, 'B', '2026-01-02 10:00:00'), (3, NULL, NULL)"
SYNC = "sync: {mode: 'incremental', cursor: 'seen'}"
MERGE = "INSERT INTO <sink('db', 'copy', strategy: 'merge', keys: ['id'])> "


def fill(db, rows=ROWS):
    moment = "datetime(6)" if db.kind == "mysql" else "timestamp"
    db(f'CREATE TABLE e (id bigint, "Name" varchar(9), seen {moment})', f"INSERT INTO e VALUES {rows}")


def ids(database, table="copy"):
    return [row[0] for row in database(f"SELECT id FROM {table} ORDER BY id")]


def test_only_the_columns_and_rows_asked_for_leave_the_database(on, db):
    """The view fails if its third column is computed, or the second for the row with id 1."""
    fill(db)
    overflow = {
        "postgres": "1 / (id - {})",
        "mysql": "exp(1000 * (id = {}))",
        "duckdb": "CASE WHEN id = {} THEN error('x') ELSE 1 END",
    }
    failing = overflow.get(db.kind, "abs(-9223372036854775807 - (id = {}))").format
    db(f"CREATE VIEW v AS SELECT id, {failing(1)} AS b, {failing(2)} AS c FROM e")
    contract = "columns: {id: 'bigint', b: 'varchar', c: 'varchar'}"
    for source in (f"'v', {contract}", f"'q', query: 'select * from v', {contract}"):
        sql = f"select id, b from <source('db', {source} )> where id > 1"
        assert [row[0] for row in on(db).sql(sql).rows("t")] == ["2", "3"]
    assert "PZ0714" in on(db).engine("pushdown: false").sql(sql).error()


def test_a_contract_types_and_prunes_by_name(on, db):
    fill(db)
    run = on(db).sql("from <source('db', 'e', columns: {name: 'varchar', ID: 'decimal(3,1)'} )>")
    assert (run.types("t"), run.rows("t")[0]) == ({"name": "VARCHAR", "ID": "DECIMAL(3,1)"}, ("a", "1.0"))
    assert "PZ0706: column 'seen'" in on(db).sql("from <source('db', 'e', columns: {seen: 'date'} )>").error()
    missing = on(db).sql("from <source('db', 'e', columns: {nam: 'varchar'} )>").error()
    assert "PZ0331" in missing and "did you mean Name?" in missing


def test_a_missing_table_or_a_bad_query_says_so(on, db):
    db("CREATE TABLE orders (id int)")
    assert all(
        words in on(db).sql("from <source('db', 'order')>").error() for words in ("PZ0715", "did you mean orders?")
    )
    error = on(db).sql("from <source('db', 'q', query: 'select nope from orders')>").error()
    assert "PZ0714" in error and "nope" in error


@pytest.mark.parametrize("query", ["", "select * from e -- all\\n;", "{}"])
def test_an_incremental_read_delivers_ties_and_nulls_once(on, db, query):
    fill(db)
    unwrappable = {
        "postgres": "set work_mem = 999; table e",
        "mysql": "set @a = 1; select * from e",
        "duckdb": "set threads = 1; from e",
    }
    if query == "{}" and db.kind == "sqlite":
        assert on(db).sql("select name from <source('db', 'q', query: 'pragma table_info(e)')>").rows("t")[0] == ("id",)
        assert "one statement" in on(db).sql("from <source('db', 'q', query: 'select 1; select 2')>").error()
        return
    option = f"query: '{query.format(unwrappable.get(db.kind))}'," if query else ""
    sql = f"{MERGE} from <source('db', 'e', {option} {SYNC} )>"
    assert on(db).sql(sql).ok().nodes["db.copy"].work.rows == 3
    db("INSERT INTO e VALUES (4, 'tie', '2026-01-02 10:00:00'), (5, 'new', '2026-01-03 10:00:00'), (6, NULL, NULL)")
    assert on(db).sql(sql).ok().nodes["db.copy"].work.rows == 5 and ids(db) == [1, 2, 3, 4, 5, 6]
    assert on(db).sql(sql).ok().nodes["db.copy"].work.rows == 0


def test_a_window_passes_a_gap_and_stops_at_the_end(on, db):
    fill(db, "(1, 'a', NULL), (25, 'b', NULL)")
    window = "sync: {mode: 'incremental', cursor: 'id', initial: 0, max_window: 10}, columns: {id: 'bigint'}"
    project = on(db)
    project.sql(f"{MERGE} from <source('db', 'e', {window} )>").ok()
    project.pz("run", "--until-caught-up")
    assert (ids(db), project.watermark("db.e")) == ([1, 25], "25")


def test_sqlite_times_in_any_spelling_reach_an_incremental_read(on, sqlite):
    fill(sqlite)
    sql = f"{MERGE} from <source('db', 'e', {SYNC} )>"
    on(sqlite).sql(sql).ok()
    sqlite("INSERT INTO e VALUES (4, '', '2026-01-01T23:59:00-11:00'), (5, '', '3 Jan 2026')")
    on(sqlite).sql(sql).ok()
    assert ids(sqlite) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("column", ["id", "seen", "ratio"])
@pytest.mark.parametrize("db", ["postgres", "mysql"], indirect=True)
def test_partitions_see_one_snapshot_and_keep_nulls(on, db, column):
    fill(db, ", ".join(f"({n}, 'a', '2026-01-{n % 28 + 1:02}')" for n in range(300)) + ", (NULL, 'a', NULL)")
    db("ALTER TABLE e ADD ratio float", "UPDATE e SET ratio = id / 7.0")
    done = threading.Event()

    def shuffle():
        with closing(db.connect()) as connection:
            while not done.wait(0.001):
                connection.cursor().execute("UPDATE e SET id = (id + 101) % 300, ratio = id / 7.0")

    (writer := threading.Thread(target=shuffle)).start()
    try:
        run = on(db).sql(
            f"select count(*), count(distinct id), max(seen), max(ratio) > 0 from <source('db', 'e', partition_column: '{column}', partitions: 5)>"
        )
    finally:
        done.set()
        writer.join()
    assert run.rows("t") == [("301", "300", "2026-01-28 00:00:00", "true")] and not run.notes
    assert json.loads((on(db) / ".pz/target/plan.json").read_text())["nodes"][0]["partitions"] == 5


@pytest.mark.parametrize("db", ["postgres", "mysql"], indirect=True)
def test_partitions_of_a_query_and_of_nothing(on, db):
    fill(db)
    split = "partition_column: 'id', partitions: 16"
    run = on(db).sql(f"select id from <source('db', 'q', query: 'select * from e', {split})> order by id")
    assert run.rows("t") == [("1",), ("2",), ("3",)] and bool(run.notes) == (db.kind == "mysql")
    assert on(db).sql(f"from <source('db', 'e', {split})> where id > 9").rows("t") == []
    assert "PZ0301" in on(db).sql("from <source('db', 'e', partition_column: 'name', partitions: 2)>").error()


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "timestamp(0)"])
@pytest.mark.parametrize("privileged", [True, False])
def test_a_row_that_commits_late_is_not_lost(on, postgres, kind, privileged):
    role = f"reader_{postgres.options['database']}"
    postgres(f"CREATE TABLE e (id int, seen {kind} DEFAULT now())", f"CREATE ROLE {role} LOGIN PASSWORD 'pw12345'")
    postgres(f"GRANT ALL ON SCHEMA public TO {role}; GRANT SELECT ON e TO {role}")
    project, sql = (
        on(postgres, **({} if privileged else {"user": role, "password": "pw12345"})),
        f"{MERGE} from <source('db', 'e', {SYNC} )>",
    )
    with closing(postgres.connect()) as late:
        late.execute("SET TimeZone = 'America/New_York'; BEGIN")  # Nothing is written yet, but now() is fixed.
        postgres("SET TimeZone = 'America/New_York'", "INSERT INTO e VALUES (2, now() + interval '2 seconds')")
        (note,) = project.sql(sql).ok().notes
        assert "held back" in note and (f"GRANT pg_read_all_stats TO {role}" in note) != privileged
        late.execute("INSERT INTO e VALUES (1); COMMIT")
    assert not project.sql(sql).ok().notes and ids(postgres) == [1, 2]
    assert project.sql(sql).ok().nodes["db.copy"].work.rows == 0


def test_columns_that_differ_only_in_case_are_refused(on, postgres):
    postgres('CREATE TABLE e AS SELECT 1 AS a, 2 AS "A"')
    assert "several columns" in on(postgres).sql("from <source('db', 'e')>").error()
    assert on(postgres).sql("from <source('db', 'e', columns: {A: 'int'} )>").rows("t") == [("2",)]


@pytest.mark.parametrize("db", ["sqlite", "duckdb"], indirect=True)
def test_a_read_never_creates_a_file(on, db):
    assert "PZ0703" in on(db).sql("from <source('db', 'e')>").error() and not db.path.exists()
    db.path.write_text("id\n" * 9000)
    assert "PZ0714" in on(db).sql("INSERT INTO <sink('db', 'e')> select 1 as id").error()
    assert db.path.read_text() == "id\n" * 9000


def test_many_flows_share_one_database(on, db):
    fill(db)
    project = on(db)
    for number in range(8):
        source = f"source('db', 'q{number}', query: 'select * from e')"
        schema = "" if db.kind in ("sqlite", "mysql") else "fresh."
        project.write(
            {
                f"pipelines/p{number}.sql": f"INSERT INTO {{{{ sink('db', '{schema}t{number}') }}}} from {{{{ {source} }}}}"
            }
        )
    run = project.run().ok()
    assert all(result.attempts == 1 for result in run.nodes.values()) and ids(db, f"{schema}t7") == [1, 2, 3]


def test_a_role_that_cannot_see_an_open_transaction_holds_back_a_quarter_of_an_hour(on, postgres):
    role = f"reader_{postgres.options['database']}"
    postgres("CREATE TABLE e (id int, seen timestamptz)", f"CREATE ROLE {role} LOGIN PASSWORD 'pw12345'")
    postgres(f"GRANT ALL ON SCHEMA public TO {role}; GRANT SELECT ON e TO {role}", "INSERT INTO e VALUES (2, now())")
    project, sql = on(postgres, user=role, password="pw12345"), f"{MERGE} from <source('db', 'e', {SYNC} )>"
    with closing(postgres.connect()) as late:
        late.execute("BEGIN; INSERT INTO e VALUES (0, now() - interval '16 min'), (1, now() - interval '13 min')")
        project.sql(sql).ok()
        late.execute("COMMIT")
    assert project.sql(sql).ok() and ids(postgres) == [1, 2]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("date", ["2026-02-28", "2026-03-01", "2026-03-01", "2026-03-02"]),
        ("timestamp", ["2026-02-28 23:59:59", "2026-03-01 00:00:00", "2026-03-01 23:59:59", "2026-03-02 00:00:00"]),
    ],
)
def test_a_range_of_dates_covers_whole_days(on, db, kind, values):
    kind = "datetime" if (db.kind, kind) == ("mysql", "timestamp") else kind
    rows = ", ".join(f"({number}, '{value}')" for number, value in enumerate(values))
    db(f"CREATE TABLE e (id int, t {kind})", f"INSERT INTO e VALUES {rows}")
    sink = "INSERT INTO {{ sink('db', 'o', strategy: 'merge', keys: 'id') }}\n"
    sql = sink + "select id from {{ source('db', 'e') }} where t > {{ watermark('db', 'e') }}"
    on(db).write({"pipelines/t.sql": sql}).pz("run", "--from", "2026-03-01", "--to", "2026-03-01")
    assert db("SELECT id FROM o ORDER BY id") == [(1,), (2,)]
