"""project.yml."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Value, Written, value_of
from pz_pure.options import Option, Options, as_map, read_options
from pz_pure.problems import Problem, Problems
from pz_pure.project.model import Engine, Spark
from pz_pure.project.packages import Package, read_packages
from pz_pure.project.resilience import read_breaker
from pz_pure.project.state import read_state
from pz_pure.project.variables import expand, missing, references
from pz_pure.units import percentage, size_bytes

FILE = "project.yml"
RETIRED_OUTPUTS = Code.RETIRED_OUTPUTS, "declare each output as a connection in connections.yml, and use sink()"

PROJECT = (
    Option("name", "text", "the project's name", required=True),
    Option("version", "text", "any text, such as 1", required=True),
    Option("vars", "map", "values for `var()`; `--vars` overrides them", code=Code.BAD_VARS),
    Option("engine", "map", "how the project runs", code=Code.BAD_ENGINE),
    Option("retention", "map", "which runs keep their staging; `off` keeps all", code=Code.BAD_RETENTION),
    Option(
        "on_source_drift",
        "text",
        "what a change in a contract-less source's columns does",
        "ignore",
        choices=("ignore", "warn", "fail"),
        code=Code.BAD_DRIFT_POLICY,
    ),
    Option("state", "map", "where state is kept", code=Code.BAD_STATE_SETTING),
    Option("connectors", "list", "the connector packages that `pz restore` installs"),
    Option("pz", "text", "PipelineZ's version range; it has no effect"),
)
BACKENDS = ("duckdb", "spark")
ENGINE = (
    Option("backend", "text", "where pipelines and checks run; `--backend` overrides it", "duckdb", choices=BACKENDS),
    Option("threads", "integer", "how many nodes run at once", 4, minimum=1, maximum=1024),
    Option("batch_bytes", "integer", "the size of one Arrow batch", 32 * 2**20, minimum=2**20, maximum=512 * 2**20),
    Option("force_universal", "boolean", "move all data as Arrow batches, with no native scan or copy", False),
    Option("check_samples", "boolean", "whether failed checks show offending rows", True),
    Option("pushdown", "boolean", "whether sources stage only the columns and rows that are needed", True),
    Option(
        "stage", "text", "`always` copies every source and pipeline into staging", "auto", choices=("auto", "always")
    ),
    Option("node_timeout", "duration", "how long one attempt at a node may take", minimum=1),
    Option("breaker", "map", "pauses a connection that keeps failing"),
    Option("duckdb", "map", "DuckDB's own settings"),
    Option("spark", "map", "where Spark is, for `backend: spark`"),
)
SPARK = (
    Option("remote", "text", "a Spark Connect URL, such as `sc://host:15002/;token=${SPARK_TOKEN}`", secret=True),
    Option("master", "text", "instead, a master for a driver on this machine; with neither, `local[*]`"),
    Option("staging", "text", "a folder that pz and all executors see at one path; with a local master, `.pz/spark`"),
)
DUCKDB = (
    Option("memory_limit", "text", "a size such as 2GiB, or a share such as 50%; unset, pz picks one when it runs"),
    Option("threads", "integer", "DuckDB's worker threads; unset, one per core", minimum=1, maximum=1024),
    Option("temp_directory", "text", "where DuckDB spills; unset, the run's directory"),
)
RETENTION = (Option("keep_last", "integer", "how many of the newest runs", 10, minimum=1),)
_REFUSED = {
    "outputs": RETIRED_OUTPUTS,
    "feeds": (Code.RETIRED_FEEDS, "remove it; `pz restore` uses the indexes that pip is set up with"),
    "extensions": (
        Code.UNSUPPORTED,
        "remove it; pz downloads nothing, and has DuckDB's json, parquet and icu built in",
    ),
}
_LEAST_MEMORY = 32 * 2**20


class Settings(NamedTuple):
    name: str
    version: str
    engine: Engine
    vars: Mapping[str, Value]
    variables: Mapping[str, str]
    packages: tuple[Package, ...]


def _keeps_all(doc: Doc) -> bool:
    retention = doc.find("retention") if isinstance(doc, Entries) else None
    return bool(retention and getattr(retention.value, "text", "").lower() in ("off", "false", "no"))


def top_options(doc: Doc, found: list[Problem]) -> Options:
    entries = as_map(doc, FILE, Code.BAD_YAML, found).without(*["retention"] * _keeps_all(doc))
    return read_options(entries, PROJECT, FILE, Code.BAD_YAML, found, _REFUSED)


def read_settings(
    doc: Doc, overrides: Mapping[str, Value], environ: Mapping[str, str], found: list[Problem]
) -> Settings:
    top = top_options(doc, found)
    read_state(top.section("state"), environ, None, found)
    packages = read_packages(top.elements("connectors"), found)
    declared = top.section("vars").without(*overrides)
    found += missing(declared, environ)
    values = {entry.key: value_of(expand(entry.value, environ)) for entry in declared.entries}
    variables = {name: environ[name] for name, _ in references(declared) if name in environ}
    engine = _engine(top, _keeps_all(doc), found)
    name, version = top.text("name") or "", top.text("version") or ""
    return Settings(name, version, engine, {**values, **overrides}, variables, packages)


def parse_vars(text: str) -> Result[Mapping[str, Value], Problems]:
    """The argument of `--vars`."""
    try:
        parsed = json.loads(text, parse_float=Written)
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict):
        return Success(parsed)
    hint = """write it like --vars '{"min_amount": 10}'"""
    return Failure((Problem(Code.BAD_VARS, "--vars must be a JSON object", None, hint),))


def _engine(top: Options, keeps_all: bool, found: list[Problem]) -> Engine:
    retention = read_options(top.section("retention"), RETENTION, "retention", Code.BAD_RETENTION, found)
    engine = read_options(top.section("engine"), ENGINE, "engine", Code.BAD_ENGINE, found)
    duckdb = read_options(engine.section("duckdb"), DUCKDB, "engine.duckdb", Code.BAD_ENGINE, found)
    spark = read_options(engine.section("spark"), SPARK, "engine.spark", Code.BAD_ENGINE, found)
    limit = duckdb.text("memory_limit")
    if limit is not None and not percentage(limit) and (size_bytes(limit) or 0) < _LEAST_MEMORY:
        message = "'memory_limit' in engine.duckdb must be a size of at least 32MiB, or a percentage"
        found.append(Problem(Code.BAD_ENGINE, message, duckdb.at("memory_limit"), "write it like 2GiB, 500MB or 50%"))
    return Engine(
        threads=engine.integer("threads") or 1,
        batch_bytes=engine.integer("batch_bytes") or 1,
        force_universal=engine.flag("force_universal"),
        check_samples=engine.flag("check_samples"),
        pushdown=engine.flag("pushdown"),
        always_stage=engine.text("stage") == "always",
        memory_limit=limit,
        duckdb_threads=duckdb.integer("threads"),
        temp_directory=duckdb.text("temp_directory"),
        node_timeout_ms=engine.integer("node_timeout"),
        breaker=read_breaker(engine, found),
        on_source_drift=top.text("on_source_drift") or "ignore",
        keep_last=None if keeps_all else retention.integer("keep_last"),
        backend=engine.text("backend") or "duckdb",
        spark=Spark(spark.text("remote"), spark.text("master"), spark.text("staging"), engine.at("spark")),
    )
