"""A flow that reads the table which another one writes."""

import pytest


@pytest.fixture
def layers(project, postgres):
    merge = "INSERT INTO {{ sink('db', 'orders', strategy: 'merge', keys: 'id') }}\n"
    total = "INSERT INTO {{ sink('lake', 'total', strategy: 'replace') }}\n"
    return project.append("connections.yml", postgres.yaml()).write(
        {
            "data/e.csv": "id\n1\n2\n",
            "pipelines/load.sql": merge + "from {{ source('raw', 'e') }} where id > {{ watermark('raw', 'e') }}",
            "pipelines/total.sql": total + "select sum(id) as id from {{ source('db', 'orders') }}",
        }
    )


def test_the_reader_gets_this_runs_rows_from_the_first_run_on(layers):
    assert "after db.orders" in layers.pz("plan").stdout
    layers.pz("validate", "--connect")
    layers.run().ok()
    assert layers.written("total") == [3]
    layers.append("data/e.csv", "4\n").run().ok()
    assert layers.written("total") == [7]


def test_the_reader_is_skipped_with_the_writer_and_finished_by_its_retry(layers, postgres):
    postgres("CREATE TABLE orders (id bigint CONSTRAINT small CHECK (id < 2))")
    assert layers.run().statuses["src_db__orders"] == "skipped" and not layers.files()
    postgres("ALTER TABLE orders DROP CONSTRAINT small")
    layers.retry().ok()
    assert layers.written("total") == [3]


def test_the_reader_runs_alone_if_the_writer_is_not_selected(layers, postgres):
    postgres("CREATE TABLE orders AS SELECT 9 AS id")
    layers.pz("run", "total")
    assert layers.written("total") == [9]


def test_a_run_warns_of_a_total_over_only_the_new_rows(layers):
    sql = "INSERT INTO {{ sink('db', 'total', strategy: 'merge', keys: 'odd') }}\n"
    sql += "select id % 2 as odd, count(*) as n from {{ ref('load') }} group by all"
    layers.write({"pipelines/total.sql": sql})
    shown = layers.pz("run")
    assert "PZ0720: total: count() sees only the new rows of raw.e" in shown.stdout + shown.stderr
    shown = layers.pz("run", "--select", "db.orders")
    assert "PZ0720" not in shown.stdout + shown.stderr
