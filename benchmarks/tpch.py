"""TPC-H as 22 pipelines from Parquet to Parquet, each with a check, beside dbt-duckdb, SQLMesh and bare DuckDB."""

import math
from decimal import Decimal
from pathlib import Path

from benchmarks.measure import Contender, Job
from benchmarks.projects import (
    DBT_LEFTOVERS,
    PZ_LEFTOVERS,
    bare_duckdb,
    dbt_command,
    dbt_external,
    dbt_project,
    pz_project,
    rows,
    write,
)
from benchmarks.tpch_data import queries, tables

_SQLMESH = """
gateways: {local: {connection: {type: duckdb, database: bench.duckdb}}}
model_defaults: {dialect: duckdb, kind: FULL, start: 2026-01-01}
"""
_SQLMESH_PLAN = ["sqlmesh", "plan", "--auto-apply", "--no-prompts", "--skip-tests", "--skip-linter", "--no-diff"]


def _rounded(value: object) -> object:
    return f"{float(value):.9e}" if isinstance(value, float | Decimal) else value


def answers(directory: Path) -> object:
    """To ten digits: a sum of doubles depends on its order, and DuckDB alone writes a sum of integers as a double."""
    files = sorted(directory.glob("out/**/q*.parquet"), key=lambda file: file.name)
    found = [[[_rounded(v) for v in row] for row in rows(f"FROM '{f}'")] for f in files]
    return len(found) == 22 and [sorted(table, key=str) for table in found]


def _contenders(job: Path) -> list[Contender]:
    data = tables(job / "data", 1)
    plain = queries(lambda table: f"read_parquet('{data}/{table}.parquet')")
    checked = {name: rows(f"DESCRIBE {sql}")[0][0] for name, sql in plain.items()}
    pz, dbt, mesh, script = {}, {"out/.keep": ""}, {"config.yaml": _SQLMESH, "out/.keep": ""}, ""
    for name, sql in queries(lambda table: f"{{{{ source('raw', '{table}', format: 'parquet') }}}}").items():
        column, file = checked[name], f"out/{name}.parquet"
        pz[f"pipelines/{name}.sql"] = f"INSERT INTO {{{{ sink('lake', '{name}', strategy: 'replace') }}}}\n{sql}"
        pz[f"pipelines/configs/{name}.yml"] = f"pipeline: {name}\nchecks: [{{not_null: [{column}]}}]\n"
        dbt[f"models/{name}.sql"] = dbt_external(file) + plain[name]
        dbt[f"models/{name}.yml"] = f"models: [{{name: {name}, columns: [{{name: {column}, data_tests: [not_null]}}]}}]"
        mesh[f"models/{name}.sql"] = (
            f"MODEL (name tpch.{name}, audits (not_null(columns := ({column}))));\n{plain[name]};\n"
            f"@IF(@runtime_stage <> 'promoting', COPY (SELECT * FROM @this_model) TO '{file}');"
        )
        script += f"CREATE TABLE {name} AS {plain[name]};\nCOPY {name} TO '{file}';\n"
        script += f"SELECT error('a NULL') FROM {name} WHERE {column} IS NULL;\n"
    mesh_leftovers = (".cache", "logs", "bench.duckdb")
    return [
        Contender("pz", pz_project(job, pz), ["pz", "run", "--all"], PZ_LEFTOVERS, answers),
        Contender("dbt", dbt_project(job, dbt), dbt_command("build"), DBT_LEFTOVERS, answers),
        Contender("sqlmesh", write(job / "sqlmesh", mesh), _SQLMESH_PLAN, mesh_leftovers, answers),
        bare_duckdb(job, script, answers),
    ]


JOBS = {"tpch": Job("TPC-H at scale factor 1", math.inf, _contenders)}
