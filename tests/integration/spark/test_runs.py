"""Whole runs on Spark, beside the same runs on DuckDB."""

import json
import signal

import pytest

from benchmarks.tpch import answers
from benchmarks.tpch_data import queries, tables
from pz_pure.run import landing
from pz_pure.sqltext import literal
from tests import sparks
from tests.servers import free_port
from tests.support import Project, query, wait_for
from tests.twins import on_spark, outputs, pipelines, staged, through_pz


def folders(project):
    return sorted(path.name for path in (project.path.parent / "shared").iterdir())


def test_the_sample_template(sample, twins):
    both = twins(sample)
    duck, spark = both.run()
    assert not through_pz(spark.ok()) and outputs(both.spark) == outputs(both.duck) != {}
    assert staged(spark, "stg_orders") == staged(duck, "stg_orders")
    for verb in (("preview", "order_totals"), ("staging", "query", "--sql", "from staging.order_totals order by 1")):
        assert "paid" in both.spark.pz(*verb, "--run", "latest").stdout


def test_a_master_runs_it_too(sample, tmp_path):
    expected = sample.run().ok() and outputs(sample)
    sample.engine(f"spark: {{master: '{sparks.MASTER}'}}").write(
        pipelines(fails="select 9223372036854775807 + id from <ref('stg_orders')>")
    )
    done = sample.pz(
        "run", "--all", "--backend", "spark", "--log-format", "json", code=1, env=sparks.environment(tmp_path / "home")
    )
    assert [json.loads(line) for line in done.stdout.splitlines()] and "9223372036854775807" not in done.stderr
    (failed,) = (node for node in sample.results()["nodes"] if node["status"] != "success")
    assert "ARITHMETIC_OVERFLOW" in failed["error"]["message"] and "pipelines/fails.sql" in failed["error"]["message"]
    assert outputs(sample) == expected and sample.files(".pz/spark")


def test_the_incremental_template(tmp_path, twins):
    both = twins(Project.from_template(tmp_path / "demo", "incremental"))
    first = (both.duck / "data/orders.csv").read_text()
    for more in ("", "8,1.00,new,2026-09-09 00:00:00\n9,2.00,new,\n", None):
        both.write({} if more is None else {"data/orders.csv": first + more})
        duck, spark = both.run()
        assert not through_pz(spark.ok()) and outputs(both.spark) == outputs(both.duck)
        states = [
            (p / ".pz/state/watermarks.json").read_text().replace(r.outcome.run_id, "")
            for p, r in ((both.duck, duck), (both.spark, spark))
        ]
        assert more is None or states[0] == states[1]
    assert spark.nodes["order_changes"].work.rows == 0 and both.spark.watermark("raw.orders").startswith("2026-09-09")


def test_tpch(tmp_path, twins, monkeypatch):
    project = Project(tmp_path / "tpch")
    monkeypatch.setattr(landing, "LARGE_BYTES", 2**18)
    tables(project / "data", 0.01)
    for name, sql in queries(lambda table: f"<source('raw', '{table}', format: 'parquet')>").items():
        project.write(pipelines(**{name: f"INSERT INTO <sink('lake', '{name}', strategy: 'replace')> {sql}"}))
    both = twins(project)
    _, spark = both.run()
    assert not through_pz(spark.ok()) and spark.nodes["src_raw__lineitem"].work.staged_as == "in_place"
    assert answers(both.spark.path) == answers(both.duck.path) is not False
    ours, theirs = ({name: file[0] for name, (file,) in outputs(each).items()} for each in (both.spark, both.duck))
    assert ours == theirs


def test_checks_gate_and_quarantine_alike(project, twins):
    checks = [
        "not_null: [id]",
        "unique: [id]",
        "accepted_values: {column: status, values: [new]}",
        "accepted_values: {column: id, values: [1, 5.5]}",
        "row_count: {max: 2}",
        "freshness: {column: day, max_age: 1d}",
        "custom_sql: {name: small, sql: 'select id from staging.t where id > 4'}",
    ]
    sieve = "pipeline: u\nchecks: [{not_null: [id], on_fail: quarantine}, {unique: [id], on_fail: quarantine}]"
    project.write(
        {"data/e.csv": "id,status,day\n1,new,2020-01-01\n,new,\n5,odd,\n5,new,\n", "data/f.csv": "id\n1\nx\n"}
    )
    project.write({"pipelines/configs/t.yml": "pipeline: t\nchecks:\n" + "".join(f"  - {each}\n" for each in checks)})
    project.write({"pipelines/configs/u.yml": sieve}).write(
        pipelines(
            t="INSERT INTO <sink('lake', 'gated')> select * from <source('raw', 'e')>",
            u="INSERT INTO <sink('lake', 'sifted')> select id from <source('raw', 'e')> order by id",
            v="INSERT INTO <sink('lake', 'bad')> select line, record from <rejects('raw', 'f')>",
            w="select * from <source('raw', 'f', columns: {id: 'int'}, on_error: 'quarantine')>",
        )
    )
    both = twins(project)
    _, spark = both.run()
    assert len(spark.errors) == len(checks) and spark.statuses["lake.gated"] == "skipped"
    assert through_pz(spark).keys() <= {"u"}
    assert (
        outputs(both.spark) == outputs(both.duck)
        and both.spark.written("sifted") == [1]
        and both.spark.written("bad", "line") == [3]
    )


def test_a_retry_reuses_what_was_staged_and_a_sweep_removes_it(project, spark_url, tmp_path):
    spark = json.dumps({"remote": spark_url, "staging": str(tmp_path / "shared")})
    project.engine(f"spark: {spark}").write({"data/e.csv": "id\n1\n2\n", "out/second": "in the way"})
    project.write(
        pipelines(
            t="INSERT INTO [<sink('lake', 'first')>, <sink('lake', 'second')>] select * from <source('raw', 'e')>"
        )
    )
    project.pz("run", "--backend", "spark", code=1)
    assert project.written("first") == [1, 2]
    (project / "out/second").unlink(), (project / "data/e.csv").unlink()
    run = project.retry().ok()
    assert run.nodes["src_raw__e"].work.provenance == "reused" and not through_pz(run)
    assert project.written("first") == project.written("second") == [1, 2] and len(folders(project)) == 2
    assert len({file.stat().st_ino for file in project.path.glob("out/*/*.parquet")}) == 2
    project.pz("clean")
    assert folders(project) == [f"pz-{run.outcome.run_id}"] and run.rows("src_raw__e") == [("1",), ("2",)]


def test_postgres_is_read_captured_and_merged_into(project, sparking, postgres):
    postgres(
        "CREATE TABLE e (id int PRIMARY KEY, u uuid, n numeric(30,10), z timestamptz, a int[], j jsonb, b bytea)",
        "CREATE TABLE copy (LIKE e INCLUDING ALL)",
        "CREATE PUBLICATION pz_db FOR TABLE e",
        "INSERT INTO e VALUES (1, gen_random_uuid(), 12345678901234567.89, '0001-01-01+00', '{1,NULL}', '{\"a\": 1}', '\\x00ff'), (2, NULL, NULL, NULL, '{}', NULL, ''), (3, NULL, 0, now(), NULL, '\"\"', NULL)",
    )
    merge = "sink('db', 'copy', strategy: 'merge', keys: ['id'], on_delete: 'delete')"
    sparking(project).append("connections.yml", postgres.yaml()).write(
        pipelines(
            t=f"INSERT INTO <{merge}> select * from <source('db', 'e', sync: {{mode: 'cdc'}} )>",
            u="INSERT INTO <sink('db', 'total', strategy: 'replace')> select sum(n) as n from <source('db', 'plain')>",
        )
    )
    postgres("CREATE VIEW plain AS SELECT * FROM e")
    try:
        for change in ("SELECT 1", "DELETE FROM e WHERE id = 2; UPDATE e SET n = 1 WHERE id = 3"):
            postgres(change)
            project.run().ok()
            assert postgres("SELECT copy::text FROM copy ORDER BY id") == postgres("SELECT e::text FROM e ORDER BY id")
            assert postgres("SELECT n FROM total") == postgres("SELECT sum(n) FROM e")
    finally:
        wait_for(lambda: not postgres("SELECT 1 FROM pg_replication_slots WHERE active"))
        postgres("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")


def test_types_that_spark_lacks_are_staged_whole_and_refused_only_if_used(project, sparking, duckdb):
    duckdb(
        "CREATE TABLE e AS SELECT 1::UTINYINT AS id, TIME '10:00:00.5' AS t, INTERVAL '1 month 2 microseconds' AS i,"
        " TIMESTAMP_NS '2026-01-01 00:00:00.123456789' AS ns, 'b'::ENUM('b', 'a') AS e, [TIME '01:00'] AS l, '{\"a\":  1}'::JSON AS j"
    )
    project.write(pipelines(t="select id, j from <source('db', 'e')>", u="select * from <source('db', 'e')>"))
    before = project.append("connections.yml", duckdb.yaml()).run()
    run = sparking(project).run()
    assert "PZ0801" in run.error() and "pipelines/u.sql" in run.error()
    assert staged(run, "src_db__e") == staged(before, "src_db__e") and staged(run, "t") == staged(before, "t")


def test_sparks_errors_quote_no_redacted_value(project, sparking):
    read = "<source('raw', 'e', columns: {v: {type: 'varchar', redact: true} } )>"
    project.write({"data/e.csv": "v\nhush\n", **pipelines(t=f"select error(v)::int as n from {read}")})
    error = sparking(project).run().error()
    assert "Spark Error: ••• (pipelines/t.sql:1)" in error and "hush" not in error


def test_ctrl_c_cancels_the_spark_job(project, sparking, spark, tmp_path):
    (project / "data").mkdir()
    for name, rows in (("many", 5_000_000), ("few", 200)):
        query(
            f"COPY (SELECT range // 1000 AS n FROM range({rows})) TO {literal(str(project / f'data/{name}.parquet'))}"
        )
    many, few = (f"<source('raw', '{name}', format: 'parquet')>" for name in ("many", "few"))
    endless = f"select a.n from {many} a, {few} b where md5(md5(md5(a.n::varchar || b.n::varchar))) < '0001'"
    sparking(project).write(pipelines(t=endless))

    def executors_free():
        place = "reflect('java.lang.System', 'getProperty', 'user.dir'), reflect('java.lang.Thread', 'sleep', 200L)"
        return len(set(spark.sql(f"SELECT {place} FROM range(0, 2, 1, 2)").collect()))

    with project.start("run") as process:
        try:
            wait_for(lambda: len(list(tmp_path.glob("shared/*/table-*"))) == 2, 120)
            wait_for(lambda: list(tmp_path.glob("shared/*/*/_temporary/*/_temporary/attempt_*")), 120)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 3
        finally:
            process.kill()
    wait_for(lambda: executors_free() == 2, 120)


def test_a_server_that_is_down_fails_the_run_and_shows_no_secret(project, tmp_path):
    pytest.importorskip("pyspark")
    url = f"sc://127.0.0.1:{free_port()}/;x-key=${{KEY}};x-other=lit%40eral"
    on_spark(project, url, tmp_path / "shared").write(pipelines(t="select 1 as n"))
    done = project.pz("run", code=1, env={"KEY": "hunter22"})
    assert "PZ0802" in done.stdout + done.stderr
    written = [(project / ".pz" / name).read_bytes().decode("latin-1") for name in project.files(".pz")]
    assert not any(
        secret in text
        for text in (done.stdout, done.stderr, *written)
        for secret in ("hunter22", "lit%40eral", "lit@eral")
    )
