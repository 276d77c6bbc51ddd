"""The same tables in DuckDB and Spark, and a query's answer on each."""

import math

import duckdb

from pz_pure.columns.types import Column, reported_type
from pz_pure.spark.translate import translate
from pz_pure.spark.types import spark_type
from pz_pure.sqltext import identifier, literal


def plain(value):
    """Comparable with ==, but NaN equals itself and the zeros differ."""
    if isinstance(value, float):
        return "nan" if math.isnan(value) else value or repr(value)
    if isinstance(value, dict):
        return plain(list(value.values()))
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def rows_of(table):
    columns = [column.cast("timestamp[us]") if str(column.type).startswith("timestamp") else column for column in table.columns]
    return [plain(row) for row in zip(*(column.to_pylist() for column in columns), strict=True)]


class Engines:
    def __init__(self, spark, folder):
        self.spark, self.folder, self.tables = spark, folder, {}
        self.duck = duckdb.connect(config={"threads": 1})
        self.duck.execute("SET GLOBAL TimeZone = 'UTC'; CREATE SCHEMA staging")

    def add(self, name, sql):
        self.duck.execute(f"CREATE TABLE staging.{name} AS {sql}")
        self.tables[name] = self.columns(f"staging.{name}")
        wide = {"HUGEINT": "DECIMAL(38,0)", "UBIGINT": "DECIMAL(20,0)"}
        listed = ", ".join(f"{identifier(n)}::{wide.get(kind.name, kind)} AS {identifier(n)}" for n, kind in self.tables[name])
        path = str(self.folder / f"{name}.parquet")
        self.duck.execute(f"COPY (SELECT {listed} FROM staging.{name}) TO {literal(path)}")
        self.spark.read.parquet(path).createOrReplaceTempView(f"engines_{name}")

    def columns(self, table):
        return tuple(Column(name, reported_type(kind)) for name, kind, *_ in self.duck.execute(f"DESCRIBE {table}").fetchall())

    def translate(self, sql):
        return translate(sql, self.tables, lambda name: f"engines_{name}")

    def on_duckdb(self, sql):
        self.duck.execute(f"CREATE OR REPLACE TABLE answer AS {sql}")
        return self.columns("answer"), rows_of(self.duck.execute("FROM answer").to_arrow_table())

    def on_spark(self, sql):
        """The columns that the translation promises, which must be those that Spark gives."""
        translation = self.translate(sql).alt(lambda refusal: AssertionError(refusal)).unwrap()
        frame = self.spark.sql(translation.sql)
        promised = [(name, spark_type(kind).replace("`", "").lower()) for name, kind in translation.columns]
        assert [(name, kind.lower()) for name, kind in frame.dtypes] == promised
        return translation.columns, rows_of(frame.toArrow())

    def failing_rows(self, expression):
        """The ids of the edge table's rows for which DuckDB raises."""
        found = self.duck.execute(f"SELECT id FROM staging.edge WHERE try([{expression}]) IS NULL ORDER BY id")
        return [row[0] for row in found.fetchall()]
