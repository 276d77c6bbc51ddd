from contextlib import closing

import pytest

OLD = [(1, "a"), (2, "b"), (3, "c")]
MERGE = "strategy: 'merge', keys: ['id']"


def fill(db, columns="id int PRIMARY KEY, name varchar(5) NOT NULL"):
    db(f"CREATE TABLE e ({columns})", "INSERT INTO e (id, name) VALUES (1, 'a'), (2, 'b'), (3, 'c')")


def write(project, rows, options="", columns="id, name"):
    return project.sql(f"INSERT INTO <sink('db', 'e', {options})> from (values {rows}) t({columns})")


def rows(db, columns="id, name"):
    return db(f"SELECT {columns} FROM e ORDER BY id")


@pytest.mark.parametrize("options", ["", "strategy: 'replace'", MERGE])
@pytest.mark.parametrize("last", ["null", "'too long'"])
def test_a_bad_last_row_leaves_the_old_rows(on, db, options, last):
    fill(db, "id int PRIMARY KEY, name varchar(5) NOT NULL CHECK (length(name) < 6)")
    many = f"select i + 4 as id, case when i < 69999 then 'x' else {last} end as name from range(70000) t(i)"
    run = on(db).sql(f"INSERT INTO <sink('db', 'e', {options})> {many}")
    assert "name" in run.error() and rows(db) == OLD and run.nodes["db.e"].attempts == 1


def test_a_repeated_key_in_an_append_is_not_skipped(on, db):
    fill(db)
    assert "PZ0714" in write(on(db), "(4, 'd'), (1, 'z')").error() and rows(db) == OLD


def test_a_failed_first_write_leaves_no_table(on, db):
    db("CREATE TABLE other (id int)")
    failing = "select i as id, case when i < 199999 then 'x' else error('no') end as name from range(200000) t(i)"
    on(db).write({"pipelines/configs/t.yml": "pipeline: t\nmaterialization: view\n"}).sql(
        f"INSERT INTO <sink('db', 'e')> {failing}"
    ).error()
    assert (
        "use one of" not in (error := on(db).sql("from <source('db', 'pz_new_')>").error())
        and "did you mean" not in error
    )
    assert "PZ0715" in on(db).sql("from <source('db', 'e')>").error()


def test_replace_keeps_views_indexes_and_constraints(on, db):
    fill(db)
    db("CREATE VIEW v AS SELECT * FROM e")
    write(on(db), "(3, 'z')", "strategy: 'replace'").ok()
    assert db("SELECT * FROM v") == [(3, "z")]
    assert "PZ0714" in write(on(db), "(1, 'a'), (1, 'b')", "strategy: 'replace'").error()
    on(db).sql("INSERT INTO <sink('db', 'e', strategy: 'replace')> select 1 as id, 'a' as name where false").ok()
    assert db("SELECT * FROM v") == []


@pytest.mark.parametrize("db", ["postgres", "mysql", "sqlite"], indirect=True)
@pytest.mark.parametrize(("action", "code"), [("CASCADE", "PZ0717"), ("SET NULL", "PZ0717"), ("NO ACTION", "PZ0714")])
def test_replace_never_changes_or_orphans_another_table(on, db, action, code):
    fill(db)
    db(
        f"CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES e (id) ON DELETE {action})",
        "INSERT INTO child VALUES (1)",
    )
    assert code in write(on(db), "(3, 'z')", "strategy: 'replace'").error()
    assert (rows(db), db("SELECT * FROM child")) == (OLD, [(1,)])


def test_a_reader_with_an_older_snapshot_never_sees_an_empty_table(on, postgres):
    fill(postgres)
    with closing(postgres.connect()) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        write(on(postgres), "(9, 'z')", "strategy: 'replace'").ok()
        assert reader.execute("SELECT * FROM e").fetchall() == OLD
    write(on(postgres), "(8, 'y')", "strategy: 'replace', truncate: true").ok()
    assert rows(postgres) == [(8, "y")]


def test_a_table_that_cannot_roll_back_is_refused(on, mysql):
    mysql("CREATE TABLE e (id int, name text) ENGINE = MyISAM")
    assert "ENGINE = InnoDB" in write(on(mysql), "(1, 'a')").error() and rows(mysql) == []
    mysql("RENAME TABLE e TO base", "CREATE VIEW e AS SELECT * FROM base")
    assert "PZ0717" in write(on(mysql), "(1, 'a')").error() and rows(mysql) == []


def test_replace_is_refused_where_it_would_delete_too_much_or_too_little(on, postgres):
    fill(postgres)
    postgres("CREATE TABLE child () INHERITS (e)")
    assert "would change child" in write(on(postgres), "(9, 'z')", "strategy: 'replace'").error()
    role = f"writer_{postgres.options['database']}"
    postgres(f"DROP TABLE child; CREATE ROLE {role} LOGIN PASSWORD 'pw12345'; GRANT ALL ON e TO {role}")
    postgres("ALTER TABLE e ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON e USING (id > 2)")
    project = on(postgres, user=role, password="pw12345")
    assert "row security" in write(project, "(9, 'z')", "strategy: 'replace'").error() and rows(postgres) == OLD
    write(project, "(9, 'z')").ok()


@pytest.mark.parametrize("db", ["postgres", "mysql", "sqlite"], indirect=True)
def test_a_table_that_refers_to_itself_can_be_replaced(on, db):
    db(
        "CREATE TABLE e (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES e (id))",
        "INSERT INTO e VALUES (1, NULL), (2, 1)",
    )
    write(on(db), "(3, null), (4, 3)", "strategy: 'replace'", "id, up").ok()
    assert "PZ0714" in write(on(db), "(5, 6)", "strategy: 'replace'", "id, up").error() and rows(db, "id") == [
        (3,),
        (4,),
    ]


def test_sqlite_keys_and_orders_compare_by_value(on, sqlite):
    sqlite("CREATE TABLE e (id datetime PRIMARY KEY, name text, seen datetime)")
    sqlite("INSERT INTO e VALUES ('2024-01-01 00:00:00.000000', 'old', NULL), ('2024-01-02T00:00', 'kept', 1900000000)")
    values = ", ".join(f"(timestamp '2024-01-0{day}', 'new', timestamp '2020-01-01')" for day in (1, 2))
    write(on(sqlite), values, f"{MERGE}, order_by: ['seen']", "id, name, seen").ok()
    assert rows(sqlite, "name") == [("new",), ("kept",)]


def test_a_merge_on_a_natural_key_keeps_an_identity(on, postgres):
    fill(postgres, "id int UNIQUE, name text, n int GENERATED ALWAYS AS IDENTITY")
    write(on(postgres), "(1, 'z', 1)", MERGE, "id, name, n").ok()
    assert "identity" in write(on(postgres), "(1, 'y', 5)", MERGE, "id, name, n").error() and rows(postgres)[0] == (
        1,
        "z",
    )


@pytest.mark.parametrize("db", ["postgres", "mysql", "duckdb"], indirect=True)
def test_a_missing_schema_is_created(on, db):
    schema = f"{db.options.get('database', 'Sales')}_X"
    on(db).sql(f"INSERT INTO <sink('db', '{schema}.Order Lines')> select 1 as \"Group\"").ok()
    assert db(f'SELECT "Group" FROM "{schema}"."Order Lines"') == [(1,)]


def test_a_name_that_postgres_would_cut_short_is_refused(on, postgres):
    assert "PZ0344" in on(postgres).sql(f"INSERT INTO <sink('db', 'e')> select 1 as {'é' * 32}").error()


@pytest.mark.parametrize("options", ["", MERGE])
def test_columns_bind_by_name_and_others_keep_their_defaults(on, db, options):
    identity = {"postgres": "GENERATED ALWAYS AS IDENTITY", "mysql": "AUTO_INCREMENT PRIMARY KEY"}.get(db.kind, "")
    db(f"CREATE TABLE e (extra int DEFAULT 7, name varchar(5), id int {identity})")
    write(on(db), "(0, 12)", options, "ID, Name").ok()
    assert db("SELECT * FROM e") == [(7, "12", 0)]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("int", "2.6"),
        ("int", "'x'"),
        ("int", "''"),
        ("int", "date '2026-01-01'"),
        ("bigint", "18446744073709551615"),
        ("decimal(10,2)", "1.239"),
        ("date", "timestamp '2026-01-01 10:00:00'"),
        ("double precision", "9007199254740993"),
    ],
)
def test_a_value_that_the_column_would_change_is_refused(on, db, kind, value):
    db(f"CREATE TABLE e (id int, v {kind})")
    assert "PZ0331: column 'v' of" in write(on(db), f"(1, {value})", "", "id, v").error() and rows(db, "id") == []


@pytest.mark.parametrize(
    ("db", "kind", "value"),
    [
        ("postgres", "timestamp(0)", "timestamp '2026-01-01 10:00:00.5'"),
        ("postgres", "varchar(2)", "'ab  '"),
        ("postgres", "numeric(50,1)", "1.25"),
        ("postgres", "varchar(1)[]", "['ab']"),
        ("postgres", "varchar(2)[]", "['ab  ']"),
        ("postgres", "interval day", "interval '1 day 5 hours'"),
        ("postgres", "timestamp(0)[]", "[timestamp '2026-01-01 10:00:00.7']"),
        ("postgres", "name", "repeat('x', 70)"),
        ("mysql", "timestamp NOT NULL DEFAULT current_timestamp", "null"),
        ("mysql", "int AS (id * 2)", "5"),
        ("mysql", "set('a','b')", "'b,a,a'"),
        ("sqlite", "decimal(20,2)", "123456789012345000.00"),
        ("sqlite", "json", "'12345678901234567890123'::json"),
        ("sqlite", "int NOT NULL ON CONFLICT IGNORE", "null"),
        ("mysql", "datetime", "timestamp '2026-01-01 10:00:00.5'"),
        ("mysql", "char(3)", "'a '"),
        ("mysql", "binary(3)", "'a'::blob"),
        ("mysql", "enum('a','b')", "'A'"),
        ("mysql", "year", "26"),
        ("mysql", "double(5,1)", "1.25"),
        ("mysql", "text character set latin1", "'布'"),
        ("sqlite", "numeric", "'007'"),
        ("sqlite", "decimal(38,2)", "12345678901234567.89"),
    ],
    indirect=["db"],
)
def test_what_a_server_would_round_cut_or_pad_is_refused(on, db, kind, value):
    db(f"CREATE TABLE e (id int, v {kind})")
    assert write(on(db), f"(1, {value})", "", "id, v").error().startswith(("PZ0331", "PZ0714")) and rows(db, "id") == []


@pytest.mark.parametrize("strategy", ["", "strategy: 'replace',", MERGE + ","])
def test_schema_policies(on, db, strategy):
    fill(db, "id int PRIMARY KEY, name varchar(5) NOT NULL DEFAULT 'x,)', n int DEFAULT 7, d decimal(4,1), day date")
    wide = (
        "(9, 'much longer', 3000000000.5, 12345.678, timestamp '2026-01-01 10:00:00.5', true)",
        "id, name, n, d, day, more",
    )

    def attempt(policy, values, columns):
        return write(on(db), values, f"{strategy} schema_policy: '{policy}'", columns)

    assert "has no column 'new'" in attempt("fail_on_change", "(8, 'h', 1)", "id, name, new").error()
    assert "PZ0331: column" in attempt("additive", *wide).error()
    assert "has no column 'more'" in attempt("fail_on_change", *wide).error() and rows(db) == OLD
    attempt("additive", "(8, 'h', 1)", "id, name, new").ok()
    attempt("evolve", *wide).ok()
    attempt("evolve", "(10, 'j', 1, 1)", "id, name, n, d").ok() if "replace" not in strategy else None
    db("INSERT INTO e (id) VALUES (11)")
    read = on(db).sql(
        "select name, n::double, d::double, day, new from <source('db', 'e')> where id in (9, 11) order by id"
    )
    assert read.rows("t") == [
        ("much longer", "3000000000.5", "12345.678", "2026-01-01 10:00:00.5", None),
        ("x,)", "7.0", None, None, None),
    ]


def test_a_merge_needs_no_index_and_may_have_only_keys(on, db):
    fill(db, "id int, name text")
    write(on(db), "(3, 'z'), (4, 'd')", MERGE).ok()
    write(on(db), "(4, 'd'), (4, 'e')", "strategy: 'merge', keys: ['name', 'id']").ok()
    assert sorted(rows(db)) == [(1, "a"), (2, "b"), (3, "z"), (4, "d"), (4, "e")]


def test_a_merge_leaves_the_columns_that_it_does_not_have(on, db):
    db("CREATE TABLE e (id int PRIMARY KEY, name text, n int NOT NULL)", "INSERT INTO e VALUES (1, 'a', 5)")
    write(on(db), "(1, 'z')", MERGE).ok()
    assert db("SELECT * FROM e") == [(1, "z", 5)]


def test_a_merge_matches_only_its_own_keys(on, db):
    fill(db, "id int PRIMARY KEY, name varchar(5) UNIQUE")
    assert "PZ0714" in write(on(db), "(4, 'a')", MERGE).error() and rows(db) == OLD


@pytest.mark.parametrize(
    ("values", "options", "outcome"),
    [
        ("(7, 'x', 1), (7, 'x', 1)", "", "x"),
        ("(7, 'new', 1), (7, 'paid', 2), (7, 'none', null)", "order_by: ['n']", "paid"),
        ("(7, 'paid', 2), (7, 'new', 1)", "duplicates: 'latest', order_by: 'N'", "paid"),
        ("(7, 'new', 1), (7, 'paid', 2)", "", "PZ0541: rows that differ have the key id=7"),
        ("(7, 'new', 1), (7, 'paid', 1)", "order_by: ['n']", "PZ0542"),
        ("(7, 'x', 1), (7, 'x', 1)", "duplicates: 'fail'", "PZ0541"),
        ("(7, 'x', 1), (null, 'x', 1)", "", "PZ0521: the merge key 'id' is NULL in 1 row(s)"),
    ],
)
def test_a_merge_has_one_winner_or_writes_nothing(on, sqlite, values, options, outcome):
    run = write(on(sqlite), values, f"{MERGE}, {options}", "id, name, n")
    if outcome.startswith("PZ"):
        assert outcome in run.error() and not sqlite.path.exists()
    else:
        assert rows(sqlite) == [(7, outcome)] and run.nodes["db.e"].work.rows == 1
        assert "PZ0522" in on(sqlite).pz("run").stdout
        assert '"duplicateGroups":1' in on(sqlite).pz("run", "--log-format", "json").stdout


def test_the_cursor_orders_a_merge(on, sqlite):
    project = on(sqlite).write({"data/e.csv": "id,name,seen\n7,paid,2026-01-01 10:05:00\n7,new,2026-01-01 10:00:00\n"})
    source = "<source('raw', 'e', sync: {mode: 'incremental', cursor: 'seen'} )>"
    assert "PZ0541" in project.sql(f"INSERT INTO <sink('db', 'e', {MERGE})> select id, name from {source}").error()
    project.sql(f"INSERT INTO <sink('db', 'e', {MERGE})> from {source}").ok()
    assert rows(sqlite) == [(7, "paid")]


def test_a_redacted_value_stays_out_of_errors(on, postgres):
    project = on(postgres).write({"pipelines/configs/t.yml": "pipeline: t\ncolumns: [{name: name, redact: true}]\n"})
    fill(postgres)
    errors = write(project, "(1, 'secret')").error() + write(project, "(null, 'sec')").error()
    errors += write(project, "(1, 'secret'), (2, 'secret')", "strategy: 'merge', keys: ['name']").error()
    postgres("DROP TABLE e; CREATE TABLE e (id int, name inet)")
    errors += write(project, "(1, 'secret')").error()
    assert "sec" not in errors and errors.count("•••") >= 3


@pytest.mark.parametrize("values", ["('b', 1), ('B', 2)", "('A', 1)"])
def test_keys_that_the_target_folds_together_fail(on, db, values):
    if db.kind == "postgres":
        db("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    db(
        f"CREATE TABLE e (id varchar(5) {'COLLATE nocase' * (db.kind != 'mysql')}, name int)",
        "INSERT INTO e VALUES ('a', 0)",
    )
    assert "PZ0716" in write(on(db), values, MERGE).error() and rows(db) == [("a", 0)]


def test_a_new_table_keeps_keys_apart_that_differ_in_case_or_blanks(on, db):
    for number in (1, 2):
        write(on(db), f"('a', {number}), ('A', {number}), ('a ', {number}), ('á', {number})", MERGE).ok()
    assert sorted(rows(db)) == [("A", 2), ("a", 2), ("a ", 2), ("á", 2)]


def test_two_spellings_of_one_table_are_two_writers(on, postgres):
    project = on(postgres).write(
        {
            f"pipelines/{n}.sql": f"INSERT INTO {{{{ sink('db', '{e}') }}}} select 1"
            for n, e in (("a", "e"), ("b", "public.e"))
        }
    )
    assert "PZ0206" in project.pz("compile", code=2).stderr


def test_row_security_and_views_take_rows_as_an_insert_does(on, postgres):
    postgres("CREATE TABLE base (id int, name text)", "CREATE VIEW e AS SELECT * FROM base")
    write(on(postgres), "(1, 'a')").ok()
    assert postgres("TABLE base") == [(1, "a")]


def test_replace_keeps_grants(on, postgres):
    fill(postgres)
    postgres("GRANT SELECT ON e TO PUBLIC")
    write(on(postgres), "(3, 'z')", "strategy: 'replace'").ok()
    assert postgres("SELECT has_table_privilege('public', 'e', 'SELECT'), name FROM e") == [(True, "z")]


def test_a_row_with_no_order_loses_a_merge(on, sqlite):
    write(on(sqlite), "(7, 'a', 1), (7, 'b', null)", f"{MERGE}, order_by: ['n']", "id, name, n").ok()
    assert rows(sqlite) == [(7, "a")]
