"""Executors read and write files as DuckDB does, or leave them to it."""

import gzip

import duckdb
import pyarrow as pa
import pytest

from pz_pure.columns.from_text import from_plain_text
from pz_pure.columns.types import Column, parse_type
from pz_pure.spark.reading import Cell, FileGroup, Layout, text_steps
from pz_pure.sqltext import literal
from pz_shell.workbench.spark.shelf import entry_of, parts_of
from tests.support import query
from tests.twins import outputs, pipelines, staged, through_pz

TYPES = "columns: {i: 'int', d: 'decimal(6,2)', f: 'double', b: 'boolean', day: 'date', t: 'timestamp', z: 'timestamptz', s: 'varchar'}"
TYPED = (
    "i,d,f,b,day,t,z,s\n"
    '-2147483648,9999.99,0.30000000000000004,TRUE,0001-01-01,2026-03-01T10:00:00.123456,2026-03-01 10:00:00+02:00,"a,""b"""\n'
    '"7",1.5,-0.0,false,9999-12-31,1582-10-10,1969-12-31T23:59:59.5Z,""\n'
    ',"",,,,,, é\\ 🙂 \n\n'
    "0,0,123456789,,,,,\n"
)
LATE = "n,s\n" + "1,a\n" * 300
RECORDS = '{"n": 1, "s": "a"}\n' * 300


def reads(project, cases):
    for name, (files, options) in cases.items():
        project.write({f"data/{name}/{file}": content for file, content in files.items()})
        path = f"{name}/*.{next(iter(files)).partition('.')[2]}"
        project.write(pipelines(**{name: f"select * from <source('raw', '{name}', path: '{path}', {options})>"}))
    return project


def parquet(project, sql):
    query(f"COPY ({sql}) TO {literal(str(file := project / 'made.parquet'))}")
    return file.read_bytes()


def test_executors_read_plain_files(project, twins):
    nested = "[1, NULL] AS l, {'a b': DATE '2026-01-01'} AS s, TIMESTAMP '1500-01-01' AS t, TIMESTAMPTZ '2026-01-01 10:00+02' AS z"
    cases = {
        "typed": ({"_a.csv": TYPED}, TYPES),
        "inferred": ({"a.csv": "\ufeffid;name;none;at\r\n1;a,b;;2026-01-01\r\n2;'\\;;2026-01-02"}, ""),
        "by_name": (
            {"a.csv": "id,qty,price\n1,2,3\n", "b:c.csv": " PRICE ,id,qty,more\n30,10,20,x\n"},
            "file_column: 'file', columns: {id: 'int', qty: 'int', price: 'int', file: 'varchar'}",
        ),
        "many": ({f"{n}.csv": f"id,n\n{n},1\n" for n in range(20)}, "file_column: 'file'"),
        "records": (
            {
                "a.json": '{"n": 1, "f": 2.5, "s": "[\\"a\\u00e9\\ud83d\\ude42\\n\\\\", "b": true, "day": "2026-01-01"}\n\n{"s":"", "n":null}\n'
            },
            "",
        ),
        "columnar": (
            {
                "a.parquet": parquet(project, f"SELECT 1::INT AS n, 'nan'::DOUBLE AS f, {nested}"),
                "b.parquet": parquet(project, "SELECT 2.5::DOUBLE AS f, 2::BIGINT AS n"),
            },
            "file_column: 'file'",
        ),
    }
    duck, spark = twins(reads(project, cases)).run()
    assert not through_pz(spark.ok()) and spark.notes == duck.notes
    for name in cases:
        assert staged(spark, name) == staged(duck, name)
    assert len(staged(spark, "typed")[1]) == 4


def test_any_other_file_goes_through_pz_and_gives_the_same_rows_or_error(project, twins):
    whole = "columns: {n: 'bigint', s: 'varchar'}"
    cases = {
        "widens": ({"a.csv": LATE + "2.6,b\n"}, ""),
        "quoted_break": ({"a.csv": LATE + '2,"b\n3,c"\n'}, ""),
        "header_again": ({"a.csv": "s,t\n" + "a,b\n" * 300 + "s,t\n"}, ""),
        "late_key": ({"a.json": RECORDS + '{"n": 2, "late": 3}\n'}, ""),
        "packed": ({"a.csv.gz": gzip.compress(LATE.encode())}, ""),
        "unsigned": ({"a.parquet": parquet(project, "SELECT 18446744073709551615::UBIGINT AS n, uuid() AS u")}, ""),
        "bad_value": ({"a.csv": LATE + "2.6,b\n"}, whole),
        "bad_row": ({"a.csv": LATE + "2,b,c\n"}, whole),
    }
    duck, spark = twins(reads(project, cases)).run()
    assert through_pz(spark).keys() == {f"src_raw__{name}" for name in cases}
    for name in (name for name in cases if not name.startswith("bad")):
        assert staged(spark, name) == staged(duck, name)
    value, row = sorted(spark.errors, key=lambda error: "bad_row" in error)
    assert "bad_value/a.csv:302" in value and "'n'" in value and "'2.6'" in value and "bad_row/a.csv:302" in row


def test_an_infinite_time_is_refused(project, sparking):
    cases = {"e": ({"a.parquet": parquet(project, "SELECT [DATE 'infinity'] AS days")}, "")}
    assert "column 'days' holds an infinite date" in sparking(reads(project, cases)).run().error()


def test_executors_write_what_duckdb_writes(project, twins):
    rows = "select * replace (coalesce(day, date '2026-01-01') as day) from <ref('t')> order by i desc"
    sinks = {
        "a": "format: 'csv'",
        "b": "path: 'b.tsv.gz'",
        "c": "format: 'json'",
        "d": "partition_by: ['b', 's']",
        "f": "path: 'f/{yyyy}/{MM}/', partition_by: ['day']",
        "e": "format: 'json', layout: 'array'",
    }
    project.write({"data/e.csv": TYPED, **pipelines(t=f"select * from <source('raw', 'e', {TYPES})>")})
    for name, options in sinks.items():
        project.write(
            pipelines(**{name: f"INSERT INTO <sink('lake', '{name}', strategy: 'replace', {options})> {rows}"})
        )
    project.write(
        pipelines(
            many="INSERT INTO <sink('lake', 'many')> select n from <source('raw', 'n', format: 'parquet')> order by n desc",
            none=f"INSERT INTO <sink('lake', 'none', strategy: 'replace', format: 'csv')> {rows} limit 0",
            nulls="INSERT INTO <sink('lake', 'nulls', format: 'csv')> select d from <ref('t')> order by d",
        )
    )
    both = twins(
        project.write({"data/n.parquet": parquet(project, "SELECT hash(range)::VARCHAR AS n FROM range(200000)")})
    )
    _, spark = both.run()
    assert through_pz(spark.ok()).keys() == {"lake.e", "lake.nulls"}
    assert len(parts_of(entry_of(spark.staging.with_name("shared"), "many"))) > 1
    ours, theirs = outputs(both.spark), outputs(both.duck)
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert ours[name] == theirs[name], name


SPELLINGS = [
    *("0", "-0", "7", "+7", "007", "1e3", "1_0", " 7", "7 ", "2.6", "2.", ".5", "1.239", "-0.00", "1,5", "127", "128"),
    *("9999.99", "10000", "9223372036854775807", "9223372036854775808", "0.1", "0.30000000000000004", "1e400"),
    *(
        "0.30000000000000001",
        "9007199254740993",
        "1d",
        "0x10",
        "nan",
        "\u0663",
        "true",
        "FALSE",
        "t",
        "yes",
        "tr\u00fce",
    ),
    *("2026-02-28", "2026-02-30", "2026-2-3", "0000-01-01", "2026", "2026-02-28 x", "infinity", "epoch", "today"),
    *(f"2026-02-28{clock}" for clock in ("T10:00:00", " 24:00:00", " 23:59:60", " 10:00", " 10:00:00.1234567")),
    *(f"1582-10-10 10:00:00.5{zone}" for zone in ("", "Z", "+02", "-00:30", "+19:00", "+02:60", " UTC", " CET")),
]


@pytest.mark.parametrize(
    "kind",
    ["tinyint", "bigint", "decimal(6,2)", "decimal(6,0)", "double", "boolean", "date", "timestamp", "timestamptz"],
)
def test_a_value_that_executors_take_is_the_value_that_duckdb_reads(spark, kind):
    column = Column("v", parse_type(kind))
    steps, _ = text_steps(FileGroup(Layout("csv", (column,), (Cell(column, 0),), None, "|", "v"), (), ()))
    lines = spark.createDataFrame(pa.table({"line": SPELLINGS, "file": SPELLINGS}))
    for items in steps[1:]:
        lines = lines.selectExpr(*items)
    taken = lines.where("NOT odd").select("file", "v0").toArrow()
    theirs = from_plain_text("file", f"TRY_CAST(file AS {column.type})", column.type, False, lambda _: "NULL")
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("taken", taken)
        assert (
            len(taken)
            and not connection.sql(
                f"SELECT file FROM taken WHERE v0::VARCHAR IS DISTINCT FROM ({theirs})::VARCHAR"
            ).fetchall()
        )
