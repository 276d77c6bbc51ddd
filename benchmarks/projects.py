"""Writes the same work as a pz project and as a dbt project."""

import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import duckdb

from benchmarks.measure import Contender

PZ_LEFTOVERS = (".pz", "out")
DBT_LEFTOVERS = ("target", "logs", "bench.duckdb")
LAKE = "lake: {connector: localfiles, root: out}\n"
LOCAL = "raw: {connector: localfiles, root: ../data}\n" + LAKE
_PZ = {"project.yml": "name: bench\nversion: 1\n", "connections.yml": LOCAL}
_DBT = {
    "dbt_project.yml": "name: bench\nprofile: bench\nmodels: {bench: {+materialized: table}}\n",
    "profiles.yml": "bench: {target: dev, outputs: {dev: {type: duckdb, path: bench.duckdb, threads: 4}}}\n",
}
_DLT_RUN = """
lake = dlt.destinations.filesystem("out")
pipeline = dlt.pipeline("bench", destination=lake, dataset_name="lake", pipelines_dir="work")
pipeline.run(resources, write_disposition="replace", loader_file_format="parquet")
"""


def write(directory: Path, files: Mapping[str, str]) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def pz_project(job: Path, files: Mapping[str, str]) -> Path:
    return write(job / "pz", {**_PZ, **files})


def dbt_project(job: Path, files: Mapping[str, str]) -> Path:
    return write(job / "dbt", {**_DBT, **files})


def dbt_external(location: str, options: str = "") -> str:
    return f"{{{{ config(materialized='external', location='{location}', options={{{options}}} ) }}}}\n"


def dlt_load(job: Path, script: str, answer: Callable[[Path], object], label: str = "") -> Contender:
    """The script defines `resources`, which go to Parquet files under out/lake."""
    directory = write(job / (label.replace(", ", "_") or "dlt"), {"load.py": f"import dlt\n{script}{_DLT_RUN}"})
    return Contender("dlt", directory, ["python", "load.py"], ("out", "work"), answer, label=label)


def bare_duckdb(job: Path, sql: str, answer: Callable[[Path], object]) -> Contender:
    """The same version as pz's, in memory."""
    script = "import duckdb, os\nos.mkdir('out')\nduckdb.connect().execute(open('job.sql').read())\n"
    directory = write(job / "floor", {"job.py": script, "job.sql": sql})
    return Contender("pz", directory, ["python", "job.py"], ("out",), answer, label="DuckDB", role="floor")


def copying(sink: str, source: str, columns: str = "*") -> str:
    """A pipeline, from the arguments of its two calls."""
    return f"INSERT INTO {{{{ sink({sink}, strategy: 'replace') }}}}\nselect {columns} from {{{{ source({source} ) }}}}"


def dbt_command(verb: str, *more: str) -> list[str]:
    """With the flags that dbt's docs give for speed."""
    return ["dbt", verb, "--no-write-json", "--no-version-check", "--log-level-file", "none", "--quiet", *more]


def dbt_sources(locations: Mapping[str, str]) -> str:
    tables = "".join(
        f'      - {{name: {name}, meta: {{external_location: "{at}"}}}}\n' for name, at in locations.items()
    )
    return f"sources:\n  - name: raw\n    tables:\n{tables}"


def rows(query: str, database: Path | None = None) -> list[tuple[object, ...]]:
    with duckdb.connect(database or ":memory:", read_only=database is not None) as connection:
        return connection.execute(f"SET TimeZone = 'UTC'; {query}").fetchall()


def plain_sql(compiled: str) -> str:
    """Compiled SQL without the two tools' own ways of naming a table."""
    named = re.sub(r"staging\.src_raw__seed|'\.\./data/seed\.csv'", "seed", compiled)
    return re.sub(r'staging\.|"bench"\."main"\.|"', "", named).strip()
