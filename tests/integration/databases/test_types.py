"""Each database's own types arrive exactly, or fail by name."""

import pytest

POSTGRES = [
    ("numeric", "12345678901234567.89", "DECIMAL(38,9)", "12345678901234567.890000000"),
    ("numeric", "0.33333333333333333333", "DECIMAL(38,20)", "0.33333333333333333333"),
    ("numeric", "1" + "0" * 35, "DECIMAL(38,2)", "1" + "0" * 35 + ".00"),
    ("numeric(12,2)", "-0.05", "DECIMAL(12,2)", "-0.05"),
    ("real", "16777216", "FLOAT", "16777216.0"),
    ("float8", "NaN", "DOUBLE", "nan"),
    ("timestamptz", "infinity", "TIMESTAMP WITH TIME ZONE", "infinity"),
    ("timestamp", "-infinity", "TIMESTAMP", "-infinity"),
    ("date", "0044-03-15 BC", "DATE", "0044-03-15 (BC)"),
    ("interval", "-1 year 3 days -04:00:00.5", "INTERVAL", "-1 year 3 days -04:00:00.5"),
    ("timetz", "10:00:00+05:30", "TIME WITH TIME ZONE", "10:00:00+05:30"),
    ("mood", "ok", "VARCHAR", "ok"),
    ("price", "1.50", "DECIMAL(5,2)", "1.50"),
    ("char(3)", "a", "VARCHAR", "a  "),
    ("inet", "10.0.0.1", "VARCHAR", "10.0.0.1"),
    ("int4range", "[1,5)", "VARCHAR", "[1,5)"),
    ("bit(3)", "101", "VARCHAR", "101"),
    ("money", "1234.5", "DECIMAL(38,2)", "1234.50"),
    ("json", '{"a": 1,  "a": 2.10}', "JSON", '{"a": 1,  "a": 2.10}'),
    ("jsonb", '{"a": 1,  "a": 2.10}', "JSON", '{"a": 2.10}'),
    ("bytea", "\\x00ff", "BLOB", "\\x00\\xFF"),
    ("int[]", "{}", "INTEGER[]", "[]"),
    ("text[]", '{"",NULL,"a\\"b"}', "VARCHAR[]", "['', NULL, 'a\"b']"),
    ("mood[]", "{ok,sad}", "VARCHAR[]", "[ok, sad]"),
    ("timestamptz[]", "{infinity}", "TIMESTAMP WITH TIME ZONE[]", "[infinity]"),
    ("numeric(4,1)[]", "{1.5}", "DECIMAL(4,1)[]", "[1.5]"),
    ("bytea[]", '{"\\\\x00"}', "BLOB[]", r"['\\x00']"),
]
MYSQL = [
    ("bigint unsigned", "18446744073709551615", "UBIGINT", "18446744073709551615"),
    ("tinyint(1)", "4", "TINYINT", "4"),
    ("int(5) zerofill", "42", "UINTEGER", "42"),
    ("float", "16777216", "FLOAT", "16777216.0"),
    ("float", "0.1", "FLOAT", "0.1"),
    ("decimal(65,30)", "1.000000000001", "DECIMAL(38,12)", "1.000000000001"),
    ("bit(9)", "b'100000001'", "UBIGINT", "257"),
    ("year", "2155", "SMALLINT", "2155"),
    ("timestamp(3)", "'2026-03-08 07:30:00.123'", "TIMESTAMP WITH TIME ZONE", "2026-03-08 07:30:00.123+00"),
    ("enum('a','b(1)')", "'b(1)'", "VARCHAR", "b(1)"),
    ("varchar(9) character set latin1", "'Zoë'", "VARCHAR", "Zoë"),
    ("text character set utf8mb4", "concat('a', char(0), '\\')", "VARCHAR", "a\0\\"),
    ("binary(2)", "x'ff00'", "BLOB", "\\xFF\\x00"),
    ("uuid", "'6e588e72-d1e5-4b67-9cdb-7e3d27b5b14d'", "UUID", "6e588e72-d1e5-4b67-9cdb-7e3d27b5b14d"),
]
SQLITE = [
    ("int", ["9007199254740993"], "BIGINT", ["9007199254740993"]),
    ("", ["1", "2.5", "0.1 + 0.2", "5e-324"], "DOUBLE", ["1.0", "2.5", "0.30000000000000004", "5e-324"]),
    ("", ["1", "'007'"], "VARCHAR", ["1", "007"]),
    ("numeric", ["9007199254740993"], "BIGINT", ["9007199254740993"]),
    ("decimal(10,2)", ["1", "2.5"], "DECIMAL(10,2)", ["1.00", "2.50"]),
    ("boolean", ["1", "'false'"], "BOOLEAN", ["true", "false"]),
    ("datetime", ["'2026-01-01T10:00:00+02:00'"], "TIMESTAMP", ["2026-01-01 08:00:00"]),
    ("varchar(1)", ["'a' || char(0) || 'b'", "''"], "VARCHAR", ["a\0b", ""]),
]


def read(project, options=""):
    return project.sql(f"from <source('db', 'e', {options} )>")


def copied(project, database):
    """Into a table that is like the source, and then into one that pz creates and reads again."""
    project.sql("INSERT INTO <sink('db', 'alike')> from <source('db', 'e')>").ok()
    assert database("SELECT * FROM alike") == database("SELECT * FROM e")
    project.sql("INSERT INTO <sink('db', 'new')> from <source('db', 'e')>").ok()


def test_postgres(on, postgres):
    columns = ", ".join(f"c{at} {kind}" for at, (kind, *_) in enumerate(POSTGRES))
    postgres(
        "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN price AS numeric(5,2)", f"CREATE TABLE e ({columns})"
    )
    values = ", ".join(f"'{value}'" for _, value, *_ in POSTGRES)
    postgres(f"INSERT INTO e VALUES ({values})", "INSERT INTO e DEFAULT VALUES", "CREATE TABLE alike (LIKE e)")
    expected = [tuple(text for *_, text in POSTGRES), (None,) * len(POSTGRES)]
    for options in ("", "query: 'select * from e;'"):
        run = read(on(postgres), options)
        assert list(run.types("t").values()) == [kind for _, _, kind, _ in POSTGRES]
        assert run.rows("t") == expected
    on(postgres).sql("INSERT INTO <sink('db', 'alike')> from <source('db', 'e')>").ok()
    differing = "SELECT count(*) FROM alike a, e WHERE a.c0 = e.c0 AND to_jsonb(a) = to_jsonb(e)"
    assert postgres(differing) == [(1,)]
    on(postgres).sql("INSERT INTO <sink('db', 'new')> from <source('db', 'e')>").ok()
    assert on(postgres).sql("from <source('db', 'new')>").rows("t") == expected
    flat = ", ".join(f"c{at}" for at, (kind, *_) in enumerate(POSTGRES) if "[]" not in kind and kind != "money")
    written = read(on(postgres), f"query: 'set work_mem = 9999; select {flat} from e'").rows("t")
    assert written == on(postgres).sql(f"select {flat} from <source('db', 'e')>").rows("t")


@pytest.mark.parametrize(
    ("kind", "value", "contract", "text"),
    [
        ("numeric", "NaN", "double", "nan"),
        ("numeric(5,2)", "NaN", "varchar", "NaN"),
        ("numeric", "1e40", "varchar", "1" + "0" * 40),
        ("text[]", "{{a,b},{c,d}}", "varchar[][]", "[[a, b], [c, d]]"),
        ("int[]", "[0:1]={1,2}", "varchar", "[0:1]={1,2}"),
        ("date", "300000-01-01", None, None),
    ],
)
def test_what_postgres_has_and_duckdb_lacks_fails_until_a_contract_holds_it(on, postgres, kind, value, contract, text):
    postgres(f"CREATE TABLE e AS SELECT '{value}'::{kind} AS odd")
    assert "PZ0706: column 'odd'" in read(on(postgres)).error()
    if contract:
        assert read(on(postgres), f"columns: {{odd: '{contract}'}}").rows("t") == [(text,)]


@pytest.mark.parametrize("local_infile", [1, 0])
def test_mysql(on, mysql, local_infile):
    columns = ", ".join(f"c{at} {kind} NULL" for at, (kind, *_) in enumerate(MYSQL))
    mysql(f"CREATE TABLE e ({columns})", f"INSERT INTO e VALUES ({', '.join(value for _, value, *_ in MYSQL)})")
    mysql("INSERT INTO e VALUES ()", "CREATE TABLE alike LIKE e", f"SET GLOBAL local_infile = {local_infile}")
    expected, run = [tuple(text for *_, text in MYSQL), (None,) * len(MYSQL)], read(on(mysql))
    assert list(run.types("t").values()) == [kind for _, _, kind, _ in MYSQL]
    assert run.rows("t") == read(on(mysql), "query: 'select * from e'").rows("t") == expected
    copied(on(mysql), mysql)
    mysql("SET GLOBAL local_infile = 1")
    again = on(mysql).sql("select * replace (c8::timestamptz as c8) from <source('db', 'new')>")
    assert again.rows("t") == expected


@pytest.mark.parametrize(
    ("kind", "value"), [("date", "0000-00-00"), ("datetime", "2026-00-01 00:00:00"), ("time", "-99:00:00")]
)
def test_mysql_values_that_are_no_time_fail_until_read_as_text(on, mysql, kind, value):
    mysql(f"CREATE TABLE e (odd {kind})", f"INSERT INTO e VALUES ('{value}')")
    assert f"PZ0706: column 'odd' holds '{value}'" in read(on(mysql)).error()
    assert read(on(mysql), "columns: {odd: 'varchar'}").rows("t") == [(value,)]


def test_a_mysql_bit_is_a_number_in_an_expression_too(on, mysql):
    mysql(
        "CREATE TABLE b (f bit(8))", "INSERT INTO b VALUES (200)", "CREATE VIEW e AS SELECT coalesce(f, f) AS f FROM b"
    )
    assert read(on(mysql)).rows("t") == read(on(mysql), "query: 'select if(1, f, f) f from b'").rows("t") == [("200",)]


@pytest.mark.parametrize(("db", "kind"), [("postgres", "numeric"), ("mysql", "decimal(65,30)")], indirect=["db"])
def test_a_pushed_filter_does_not_change_an_inferred_scale(on, db, kind):
    db(f"CREATE TABLE e (id int, v {kind})", "INSERT INTO e VALUES (1, 1.5), (2, 0.000000000001)")
    assert on(db).sql("select v from <source('db', 'e')> where id = 1").rows("t") == [("1.500000000000",)]


def test_sqlite_never_cuts_a_double_to_make_text_of_it(on, sqlite):
    sqlite("CREATE TABLE e (odd blob)", "INSERT INTO e VALUES ('a'), (1234567.891)")
    for options in ("", "query: 'update e set odd = odd returning odd'"):
        assert "PZ0706: column 'odd'" in read(on(sqlite), options).error()


def test_a_mysql_float_cannot_come_from_a_statement_that_is_not_wrapped(on, mysql):
    mysql("CREATE TABLE e (f float)")
    assert "PZ0706: column 'f' is a float," in read(on(mysql), "query: 'set @a = 1; select f from e'").error()


@pytest.mark.parametrize(("declared", "values", "kind", "texts"), SQLITE)
def test_sqlite(on, sqlite, declared, values, kind, texts):
    sqlite(f"CREATE TABLE e (v {declared})", f"INSERT INTO e VALUES {', '.join(f'({v})' for v in ['NULL', *values])}")
    for options in ("", "query: 'select * from e'"):
        run = read(on(sqlite), options)
        assert (run.types("t"), run.rows("t")) == ({"v": kind}, [(text,) for text in [None, *texts]])


@pytest.mark.parametrize("before", [0, 5000])
@pytest.mark.parametrize(
    ("declared", "usual", "odd"),
    [
        ("integer", "1", "2.6"),
        ("integer", "1", "'x'"),
        ("real", "1", "''"),
        ("decimal(9,2)", "1", "1.239"),
        ("text", "'a'", "x'ff'"),
        ("boolean", "1", "4"),
        ("date", "'2026-01-01'", "'2026-01-01 10:00'"),
        ("timestamp", "'2026-01-01'", "1767225600"),
        ("", "0.5", "9007199254740993"),
    ],
)
def test_a_sqlite_value_that_belies_its_column_fails(on, sqlite, declared, usual, odd, before):
    many = f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {before}) SELECT {usual} FROM n"
    sqlite(f"CREATE TABLE e (odd {declared})", f"INSERT INTO e {many}", f"INSERT INTO e VALUES ({odd})")
    assert "PZ0706: column 'odd'" in read(on(sqlite)).error()
    if odd != "x'ff'":
        assert read(on(sqlite), "columns: {odd: 'varchar'}").rows("t")[-1] == (odd.strip("'"),)


def test_a_duckdb_file_keeps_every_type(on, duckdb):
    values = "'a'::enum('a', 'b') e, '101'::bit b, map {1: [1::hugeint]} m, [1, 2]::int[2] a, '10:00:00+02'::timetz z, 1::bignum n"
    duckdb(f"CREATE TABLE e AS SELECT {values}", "CREATE TABLE alike AS FROM e LIMIT 0")
    copied(on(duckdb), duckdb)
    assert duckdb("DESCRIBE new") == duckdb("DESCRIBE e") and duckdb("FROM new") == duckdb("FROM e")


def test_nested_values_become_json(on, db):
    on(db).sql("INSERT INTO <sink('db', 'e')> select 1 as id, {'a': [1.50, null], 'b': 'x'} as v").ok()
    assert on(db).sql("select to_json(v::json) ->> '$.a[0]' from <source('db', 'e')>").rows("t")[0][0] in (
        "1.5",
        "1.50",
    )
