"""One project in two folders: one runs on DuckDB, and the other on Spark."""

import glob
import gzip
import json
import re
import shutil
from decimal import Decimal

from pz_pure.sqltext import literal
from tests.support import Project, query

THROUGH_PZ = ": its rows pass through the pz process: "


def on_spark(project, url, staging):
    return project.engine(f"backend: spark, spark: {json.dumps({'remote': url, 'staging': str(staging)})}")


def through_pz(run):
    """By node, why its rows did not stay on the executors."""
    return dict(note.split(THROUGH_PZ) for note in run.notes if THROUGH_PZ in note)


def pipelines(**queries):
    """`<` and `>` around a call stand for Jinja's braces."""
    calls = r"<((?:source|sink|watermark|ref|rejects)\(.*?\))>"
    return {f"pipelines/{name}.sql": re.sub(calls, r"{{ \1 }}", sql, flags=re.S) for name, sql in queries.items()}


def table(sql, database=None):
    """The columns with their types, and the rows in their order."""
    return [row[:2] for row in query(f"DESCRIBE {sql}", database)], query(
        f"SELECT COLUMNS(*)::VARCHAR FROM ({sql})", database
    )


def staged(run, name):
    columns, rows = table(f"FROM staging.{name}", run.staging)
    return columns, sorted(rows, key=str)


def outputs(project):
    """By path, what the files under out/ hold. An append's token is left out."""
    found = {}
    for name in project.files():
        path = project / "out" / name
        if name.endswith(".parquet"):
            content = table(f"FROM read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)")
        else:
            content = (gzip.decompress if name.endswith(".gz") else bytes)(path.read_bytes()).decode()
            if name.endswith(".json"):
                lines = [content] if content.startswith("[") else content.splitlines()
                content = [json.loads(line, parse_float=Decimal) for line in lines]
        found.setdefault(re.sub("-[0-9a-f]{32}", "", name), []).append(content)
    return {name: sorted(contents, key=str) for name, contents in found.items()}


class Twins:
    def __init__(self, project, url):
        shutil.copytree(project.path, twin := project.path.with_name(f"{project.path.name} on spark"))
        self.duck, self.staging = project, project.path.with_name("shared {a} 100% [b]")
        self.spark = on_spark(Project(twin, {}), url, self.staging)

    def write(self, files):
        self.duck.write(files), self.spark.write(files)
        return self

    def run(self):
        """Both runs, once they are seen to end alike."""
        duck, spark = self.duck.run(), self.spark.run()
        assert (sorted(spark.errors), spark.statuses) == (sorted(duck.errors), duck.statuses)
        return duck, spark
