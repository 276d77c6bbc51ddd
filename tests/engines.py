"""The same tables in DuckDB and Spark, and a query's answer on each."""

import math
from pathlib import Path

import duckdb
import pytest

from pz_pure.columns.types import Column, reported_type
from pz_pure.spark.carrying import carried_sql, spark_schema
from pz_pure.spark.translate import translate
from pz_pure.spark.types import spark_type
from pz_pure.sqltext import literal, subquery
from tests.expressions import edge_table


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


class Tables:
    """In DuckDB alone."""

    def __init__(self, seed=0):
        self.tables, self.duck = {}, duckdb.connect(config={"threads": 1})
        self.duck.execute("SET GLOBAL TimeZone = 'UTC'; CREATE SCHEMA staging")
        for name, sql in {"edge": edge_table(seed), "orders": ORDERS, "customers": CUSTOMERS}.items():
            self.add(name, sql)

    def add(self, name, sql):
        self.duck.execute(f"CREATE TABLE staging.{name} AS {sql}")
        self.tables[name] = self.columns(f"FROM staging.{name}")

    def columns(self, sql):
        found = self.duck.execute(f"DESCRIBE FROM {subquery(sql)}").fetchall()
        return tuple(Column(name, reported_type(kind.replace('"NULL"', "INTEGER"))) for name, kind, *_ in found)

    def translate(self, sql):
        return translate(sql, self.tables, lambda name: f"test_{name}")

    def translation(self, sql):
        result = self.translate(sql)
        return result.value_or(None) or pytest.fail(f"{sql}: {result.failure()}")

    def on_duckdb(self, sql):
        return self.columns(sql), rows_of(self.duck.sql(sql).to_arrow_table())

    def failing_rows(self, expression):
        """The ids of the edge table's rows for which DuckDB raises."""
        found = self.duck.execute(f"SELECT id FROM staging.edge WHERE try([{expression}]) IS NULL ORDER BY id")
        return [row[0] for row in found.fetchall()]


class Engines(Tables):
    def __init__(self, spark, folder, seed=0):
        self.spark, self.folder = spark, folder
        super().__init__(seed)

    def add(self, name, sql):
        super().add(name, sql)
        path = str(self.folder / f"{name}.parquet")
        self.duck.execute(f"COPY ({carried_sql(f'FROM staging.{name}', self.tables[name])}) TO {literal(path)}")
        self.spark.read.schema(spark_schema(self.tables[name])).parquet(path).createOrReplaceTempView(f"test_{name}")

    def on_spark(self, sql):
        """With the columns that the translation promises, which must be those that Spark gives."""
        translation = self.translation(sql)
        frame = self.spark.sql(translation.sql)
        promised = [(name, spark_type(kind).replace("`", "").lower()) for name, kind in translation.columns]
        assert [(name, kind.lower()) for name, kind in frame.dtypes] == promised
        return translation.columns, rows_of(frame.toArrow())


ORDERS = """FROM (VALUES
    (1, 1, 'paid', 10.50, '2024-01-05 10:00:00', 'first order'), (2, 1, 'new', NULL, '2024-01-20 11:30:00', NULL),
    (3, 2, 'paid', 99.99, '2024-02-29 00:00:00', 'gift'), (4, NULL, NULL, 0.10, NULL, ''),
    (5, 2, 'Paid', 10.50, '2024-03-01 23:59:59', NULL), (6, 7, 'new', -3.00, '2023-12-31 08:00:00', 'sent back twice')
) AS t(id, customer_id, status, amount, placed, note) SELECT * REPLACE (placed::TIMESTAMP AS placed)"""
CUSTOMERS = """FROM (VALUES (1::BIGINT, 'Ada', DATE '2020-01-01'), (2, 'Bo', NULL), (9, 'Cy', DATE '2023-05-06'), (NULL, 'Di', NULL))
AS t(id, name, since)"""


def shapes():
    return Path(__file__).with_name("spark_queries.sql").read_text().strip().split("\n\n")[1:]
