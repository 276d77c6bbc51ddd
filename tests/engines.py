"""The same tables in DuckDB and Spark, and a query's answer on each."""

import math
from pathlib import Path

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
    columns = [
        column.cast("timestamp[us]") if str(column.type).startswith("timestamp") else column for column in table.columns
    ]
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
        listed = ", ".join(
            f"{identifier(n)}::{wide.get(kind.name, kind)} AS {identifier(n)}" for n, kind in self.tables[name]
        )
        path = str(self.folder / f"{name}.parquet")
        self.duck.execute(f"COPY (SELECT {listed} FROM staging.{name}) TO {literal(path)}")
        self.spark.read.parquet(path).createOrReplaceTempView(f"engines_{name}")

    def columns(self, table):
        return tuple(
            Column(name, reported_type(kind)) for name, kind, *_ in self.duck.execute(f"DESCRIBE {table}").fetchall()
        )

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


ORDERS = """FROM (VALUES
    (1, 1, 'paid', 10.50, '2024-01-05 10:00:00', 'first order'), (2, 1, 'new', NULL, '2024-01-20 11:30:00', NULL),
    (3, 2, 'paid', 99.99, '2024-02-29 00:00:00', 'gift'), (4, NULL, NULL, 0.10, NULL, ''),
    (5, 2, 'Paid', 10.50, '2024-03-01 23:59:59', NULL), (6, 7, 'new', -3.00, '2023-12-31 08:00:00', 'sent back twice')
) AS t(id, customer_id, status, amount, placed, note) SELECT * REPLACE (placed::TIMESTAMP AS placed)"""
CUSTOMERS = """FROM (VALUES (1::BIGINT, 'Ada', DATE '2020-01-01'), (2, 'Bo', NULL), (9, 'Cy', DATE '2023-05-06'), (NULL, 'Di', NULL))
AS t(id, name, since)"""


def shapes():
    return Path(__file__).with_name("spark_queries.sql").read_text().strip().split("\n\n")[1:]
