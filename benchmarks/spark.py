"""TPC-H on Spark: pz beside the same Spark SQL submitted through pyspark. Both use one warm Spark Connect server."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.environments import install
from benchmarks.measure import Contender, race
from benchmarks.projects import LAKE, PZ_LEFTOVERS, pz_project, rows, write
from benchmarks.tpch import answers
from benchmarks.tpch_data import TABLES, queries, tables
from pz_pure.spark.session import SETTINGS
from tests.sparks import connect_server

_TARGET = 1.2
_DIRECT = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pyspark.sql import SparkSession

spark = SparkSession.builder.remote(sys.argv[1]).config(map=json.loads(sys.argv[2])).getOrCreate()
for file in Path("../data").resolve().glob("*.parquet"):
    spark.read.parquet(str(file)).createOrReplaceTempView(f"src_raw__{file.stem}")

def run(file):
    spark.sql(file.read_text().replace("staging.", "")).write.parquet(str(Path("out", file.stem).resolve()))

with ThreadPoolExecutor(4) as pool:
    list(pool.map(run, sorted(Path().glob("q*.sql"))))
spark.stop()
"""


def _answers(directory: Path) -> object:
    """Spark has written a folder of parts for each query."""
    for folder in directory.glob("out/q??"):
        rows(f"COPY (FROM '{folder}/part-*.parquet') TO '{folder}.parquet'")
    return answers(directory)


def _project(job: Path, url: str, scale: float) -> Path:
    """With contracts, so that the plan has the SQL that will run."""
    data = tables(job / "data", scale)
    described = {name: rows(f"DESCRIBE FROM '{data}/{name}.parquet'") for name in TABLES}
    reads = {name: {"format": "parquet", "columns": {row[0]: row[1] for row in own}} for name, own in described.items()}
    raw = {"connector": "localfiles", "root": "../data", "entities": {name: {"read": r} for name, r in reads.items()}}
    engine = {"backend": "spark", "spark": {"remote": url, "staging": ".pz/spark"}}
    files = {
        f"pipelines/{name}.sql": f"INSERT INTO {{{{ sink('lake', '{name}', strategy: 'replace') }}}}\n{sql}"
        for name, sql in queries(lambda table: f"{{{{ source('raw', '{table}') }}}}").items()
    }
    files["project.yml"] = f"name: bench\nversion: 1\nengine: {json.dumps(engine)}\n"
    return pz_project(job, files | {"connections.yml": f"raw: {json.dumps(raw)}\n{LAKE}"})


def race_at(job: Path, at: Path, runs: int, scale: float) -> Iterator[str]:
    """`at` has pz and pyspark."""
    with connect_server(quick=False) as url:
        project = _project(job, url, scale)
        subprocess.run([at / "pz", "plan"], cwd=project, check=True, capture_output=True)
        planned = {file.name: file.read_text() for file in project.glob(".pz/target/spark/*.sql")}
        direct = write(job / "direct", {"job.py": _DIRECT, **planned})
        ours, theirs = ["pz", "run", "--all"], ["python", "job.py", url, json.dumps(SETTINGS)]
        pair = [
            Contender("spark", project, ours, PZ_LEFTOVERS, answers, label="pz", first=ours),
            Contender("spark", direct, theirs, ("out",), _answers, label="pyspark", first=theirs),
        ]
        pz, pyspark = (each.seconds for each in race(pair, {"spark": at}, runs).values())
    verdict = f"{_TARGET}x, {'met' if pz <= _TARGET * pyspark else 'missed'}"
    yield from ("| Job | pz on Spark | pyspark | Ratio | Target |", "|---|--:|--:|--:|---|")
    yield f"| TPC-H at scale factor {scale:g} | {pz:.1f} s | {pyspark:.1f} s | {pz / pyspark:.2f}x | {verdict} |"


def table(job: Path, _bins: Mapping[str, Path], runs: int) -> Iterator[str]:
    return race_at(job, install("spark", job.parent), runs, 1)
