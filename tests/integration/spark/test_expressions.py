"""Translated SQL gives DuckDB's answers on real Spark. PZ_TEST_SEED picks other expressions and rows."""

import os
from collections import Counter

import duckdb
import pytest

from tests.engines import Engines, shapes
from tests.expressions import FORMS, expressions

SEED = int(os.environ.get("PZ_TEST_SEED", 0))


@pytest.fixture(scope="module")
def engines(spark, tmp_path_factory):
    return Engines(spark, tmp_path_factory.mktemp("engines"), SEED)


@pytest.mark.parametrize("kind", FORMS)
def test_generated_expressions(engines, kind):
    """On the rows for which DuckDB has an answer."""
    tried = expressions(SEED, 0, [kind]) + expressions(SEED + 1, 1, [kind])[::3]
    spared = (", ".join(map(str, [-1, *engines.failing_rows(each)])) for each in tried)
    items = (
        f"CASE WHEN id NOT IN ({ids}) THEN {each} END AS c{at}"
        for at, (each, ids) in enumerate(zip(tried, spared, strict=True))
    )
    sql = f"SELECT id, {', '.join(items)} FROM staging.edge"

    def by_expression(columns, rows):
        _, *values = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
        return dict(zip(tried, zip(columns[1:], values, strict=True), strict=True))

    assert by_expression(*engines.on_spark(sql)) == by_expression(*engines.on_duckdb(sql))


@pytest.mark.parametrize("sql", shapes(), ids=lambda sql: sql[:60])
def test_queries(engines, sql):
    (columns, rows), (expected_columns, expected_rows) = engines.on_spark(sql), engines.on_duckdb(sql)
    assert columns == expected_columns
    assert Counter(rows) == Counter(expected_rows)


@pytest.mark.parametrize(
    "expression",
    [
        "i1 + 1",
        "u - 1",
        "m * m",
        "i // n",
        "x // 0",
        "d % n",
        "(1e19 + n)::bigint",
        "9223372036854775808::double::bigint",
        "(x * 'nan'::double)::decimal(38,9)",
        "x::float",
        "'1d'::double",
        "'2020'::date",
        "' t'::boolean",
        "strptime('2021-02-29', '%Y-%m-%d')",
        "lpad(s, 5, '')",
        "doc ->> 'a'",
        "(select id from staging.orders)",
    ],
)
def test_what_duckdb_rejects_fails_on_spark(engines, expression):
    from pyspark.errors import AnalysisException, PySparkException

    sql = f"SELECT {expression} AS v FROM staging.edge"
    with pytest.raises(duckdb.Error):
        engines.on_duckdb(sql)
    with pytest.raises(PySparkException) as raised:
        engines.on_spark(sql)
    assert not isinstance(raised.value, AnalysisException)


def test_a_spelling_that_only_duckdb_reads_is_never_taken_for_a_bad_one(engines):
    with pytest.raises(Exception, match="cannot read as INTEGER on Spark: 0x1F"):
        engines.on_spark("SELECT try_cast('0x1F' AS integer) AS v")


def test_filters_reach_the_files_and_joins_use_their_keys(engines):
    sql = """SELECT o.id FROM staging.orders o JOIN staging.edge e ON e.i = o.id
        WHERE e.dt < date '2024-01-01' + interval 1 month AND o.amount >= 0.5 AND o.status LIKE 'p%'"""
    [(plan,)] = engines.spark.sql(f"EXPLAIN FORMATTED {engines.translation(sql).sql}").collect()
    for step in (
        "LessThan(dt,2024-02-01)",
        "GreaterThanOrEqual(amount,0.50)",
        "StringStartsWith(status,p)",
        "HashJoin",
    ):
        assert step in plan
