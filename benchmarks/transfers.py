"""The jobs that read or write a database, beside dlt and Sling."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import stores
from benchmarks.measure import Contender, Job, Role
from benchmarks.projects import PZ_LEFTOVERS, pz_project, rows, write
from tests.servers import postgres_programs

ROWS = 1_000_000
_Build = Callable[[str], tuple[Path, list[str], list[str]]]
"""From the target's schema to a directory, the command that first fills the target, and the one to time."""
_DLT_SOURCES = {
    "csv": "dlt.resource(csv.open_csv({url!r}, read_options=csv.ReadOptions(block_size=16 << 20)), name='orders')",
    "database": "sql_table({client!r}, table=TABLE, backend='connectorx', chunk_size=100_000,"
    " backend_kwargs={{'conn': {url!r}, 'return_type': 'arrow_stream'}})",
}
_DLT_TARGETS = {
    "parquet": "dlt.destinations.filesystem('out')",
    "postgres": "dlt.destinations.postgres({url!r})",
    "mysql": "dlt.destinations.sqlalchemy({client!r})",
}


class End(NamedTuple):
    """A source or a target."""

    kind: str
    table: str = "orders"
    file: Path | None = None

    @property
    def url(self) -> str:
        if self.file:
            return f"sqlite:///{self.file}" if self.kind == "sqlite" else str(self.file)
        return "" if self.kind == "parquet" else stores.url(self.kind)

    @property
    def urls(self) -> dict[str, str]:
        direct = self.url.replace("sqlite:////", "sqlite:///")
        return {"url": direct, "client": self.url.replace("mysql:", "mysql+pymysql:")}

    def connection(self, name: str) -> str:
        if self.kind in ("postgres", "mysql"):
            return str(stores.server(self.kind).yaml(name))
        own = (
            {"connector": "localfiles", "root": "out"}
            if self.kind in ("csv", "parquet")
            else {"connector": self.kind, "path": str(self.file)}
        )
        return f"{name}: {json.dumps(own)}\n"


def pz_transfer(job: Path, source: End, target: End, sink: str, options: str = "", settings: str = "") -> Path:
    read = f", path: '{source.file}'" if source.kind == "csv" else ""
    sql = f"INSERT INTO {{{{ sink('b', '{sink}', {options}) }}}}\n"
    sql += f"select * from {{{{ source('a', '{source.table}'{read}) }}}}"
    project = {"project.yml": f"name: bench\nversion: 1\n{settings}", "pipelines/orders.sql": sql}
    return pz_project(job, {**project, "connections.yml": source.connection("a") + target.connection("b")})


def _dlt(job: Path, source: End, target: End, schema: str, merge: str | None) -> Path:
    reader = "from pyarrow import csv" if source.kind == "csv" else "from dlt.sources.sql_database import sql_table"
    resource = _DLT_SOURCES["csv" if source.kind == "csv" else "database"].format(**source.urls)
    merging = {"disposition": "merge", "strategy": merge}
    how = f"write_disposition={merging}, primary_key='id'" if merge else "write_disposition='replace'"
    script = (
        f"import sys\nimport dlt\n{reader}\nTABLE = sys.argv[1]\n"
        f"pipeline = dlt.pipeline('bench', destination={_DLT_TARGETS[target.kind].format(**target.urls)},"
        f" dataset_name='{schema}', pipelines_dir='work')\n"
        f"pipeline.run({resource}, table_name='orders', loader_file_format='parquet', {how})\n"
    )
    return write(job / (merge or "dlt"), {"load.py": script})


def _sling(source: End, target: End, table: str, schema: str, merge: bool, directory: Path) -> list[str]:
    def address(end: End) -> str:
        return end.urls["url"] + {"postgres": "?sslmode=disable", "mysql": "?allowAllFiles=true"}.get(end.kind, "")

    stream = {"csv": f"file://{source.file}", "postgres": f"public.{table}", "mysql": f"bench.{table}"}
    command = ["sling", "run", "--src-stream", stream.get(source.kind, f"main.{table}")]
    command += [] if source.kind == "csv" else ["--src-conn", address(source)]
    if target.kind == "parquet":
        return [*command, "--tgt-object", f"file://{directory}/out/orders.parquet"]
    mode = ["incremental", "--primary-key", "id"] if merge else ["full-refresh"]
    return [*command, "--tgt-conn", address(target), "--tgt-object", f"{schema}.orders", "--mode", *mode]


def _contenders(job: Path, source: End, target: End, changes: End | None = None) -> list[Contender]:
    """A database target starts each run with the last run's rows. `changes` are merged into those of `source`."""
    merge, timed = changes is not None, changes or source
    how = "strategy: 'merge', keys: ['id']" if merge else "strategy: 'replace'"

    def contender(tool: str, label: str, build: _Build, role: Role = "rival") -> Contender:
        schema = f"to_{job.name}_{label.replace(', ', '_') or tool}"
        directory, first, command = build(schema)
        if target.kind == "parquet":
            return Contender(tool, directory, command, (*PZ_LEFTOVERS, "work"), _in_parquet, label=label, role=role)
        database = stores.server(target.kind)
        database(f"CREATE SCHEMA {schema}")
        undo = [f"DELETE FROM {schema}.orders WHERE id >= {ROWS}", "VACUUM ANALYZE", "CHECKPOINT"]

        def answer(_: Path) -> object:
            return [int(value) for value in database(f"SELECT {stores.DIGEST} FROM {schema}.orders")[0]]

        def reset() -> None:
            database(*undo if target.kind == "postgres" else ["DO 0"])

        return Contender(tool, directory, command, (".pz",), answer, label=label, first=first, reset=reset, role=role)

    def pz(options: str, home: Path) -> _Build:
        def build(schema: str) -> tuple[Path, list[str], list[str]]:
            first = pz_transfer(home / "first", source, target, f"{schema}.orders", options)
            return (
                pz_transfer(home, timed, target, f"{schema}.orders", options),
                ["pz", "run", "--project", str(first)],
                ["pz", "run"],
            )

        return build

    def dlt(schema: str, strategy: str = "delete-insert") -> tuple[Path, list[str], list[str]]:
        return (
            _dlt(job, source, target, schema, strategy if merge else None),
            ["python", "load.py", source.table],
            ["python", "load.py", timed.table],
        )

    def sling(schema: str) -> tuple[Path, list[str], list[str]]:
        directory = write(job / "sling", {"out/.keep": ""})
        first, command = (_sling(source, target, end.table, schema, merge, directory) for end in (source, timed))
        return directory, first, command

    def floor(schema: str) -> tuple[Path, list[str], list[str]]:
        directory, first, _ = pz(how, job / "floor")(schema)
        into = (
            [target.url, f"{schema}.orders", "merge" if merge else "replace"] if target.url else ["out/orders.parquet"]
        )
        script = str(Path(__file__).with_name("floor.py"))
        return directory, first, ["python", "-P", script, timed.urls["url"], timed.table, *into]

    def piped(schema: str) -> tuple[Path, list[str], list[str]]:
        directory, first, _ = pz(how, job / "piped")(schema)
        psql, table = f"{postgres_programs()}/psql -v ON_ERROR_STOP=1 {source.url}", f"{schema}.orders"
        load = f"-1 -c 'DELETE FROM {table}' -c 'COPY {table} FROM STDIN (FORMAT binary)'"
        pipe = f"{psql} -c 'COPY {source.table} TO STDOUT (FORMAT binary)' | {psql} {load}"
        return directory, first, ["/bin/sh", "-c", pipe]

    found = [contender("pz", "", pz(how, job)), contender("dlt", "", dlt), contender("sling", "", sling)]
    if target.kind == "postgres" and not merge:
        found.append(contender("pz", "pz, truncate", pz(f"{how}, truncate: true", job / "truncate"), "aside"))
    if merge:
        found.append(contender("dlt", "dlt, upsert", partial(dlt, strategy="upsert")))
    elif source.kind == target.kind == "postgres":
        found.append(contender("pz", "psql", piped, "floor"))
    if source.kind != "csv":
        found.append(contender("pz", "drivers", floor, "floor"))
    return found


def _in_parquet(directory: Path) -> object:
    files = [str(file) for file in directory.glob("out/**/*.parquet")]
    typed = f"SELECT * REPLACE (amount::DOUBLE AS amount, discount::DOUBLE AS discount) FROM read_parquet({files})"
    return rows(f"SELECT COLUMNS(*)::HUGEINT FROM (SELECT {stores.DIGEST} FROM ({typed}))")


def source_of(job: Path, kind: str, count: int = ROWS) -> End:
    file = stores.orders_file(job.parent / "data", count)
    if kind in ("csv", "sqlite"):
        return End(kind, file=file if kind == "csv" else stores.sqlite_file(file))
    stores.filled(kind, f"orders_{count}", file)
    return End(kind, f"orders_{count}")


def _transfer(source: str, target: str) -> Callable[[Path], list[Contender]]:
    return lambda job: _contenders(job, source_of(job, source), End(target))


def _merge(job: Path) -> list[Contender]:
    """Half of the rows change a target row, and half are new."""
    database = stores.filled(
        "postgres", "changes", stores.orders_file(job.parent / "data", ROWS // 10, ROWS - ROWS // 20)
    )
    database("UPDATE changes SET quantity = quantity + 1", "VACUUM FULL ANALYZE changes")
    return _contenders(job, source_of(job, "postgres"), End("postgres"), End("postgres", "changes"))


JOBS = {
    "pg_parquet": Job("Postgres to Parquet, 1M rows", 2, _transfer("postgres", "parquet")),
    "pg_pg": Job("Postgres to Postgres, replace 1M rows", 2, _transfer("postgres", "postgres")),
    "merge": Job("Merge 100k rows into 1M, Postgres", 2, _merge),
    "mysql_pg": Job("MySQL to Postgres, replace 1M rows", 2, _transfer("mysql", "postgres")),
    "csv_mysql": Job("CSV to MySQL, replace 1M rows", 2, _transfer("csv", "mysql")),
    "sqlite_parquet": Job("SQLite to Parquet, 1M rows", 2, _transfer("sqlite", "parquet")),
}
