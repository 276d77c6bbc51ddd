"""A loaded project."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.columns.types import Column
from pz_pure.document import Value
from pz_pure.options import Options
from pz_pure.problems import Place, Problems
from pz_pure.spec import ConnectorSpec


@dataclass(frozen=True)
class Engine:
    threads: int
    batch_bytes: int
    force_universal: bool
    check_samples: bool
    pushdown: bool
    always_stage: bool
    memory_limit: str | None
    duckdb_threads: int | None
    temp_directory: str | None


@dataclass(frozen=True)
class Read:
    contract: tuple[Column, ...] | None
    options: Options


@dataclass(frozen=True)
class Write:
    strategy: str
    keys: tuple[str, ...]
    partition_by: tuple[str, ...]
    schema_policy: str
    options: Options


@dataclass(frozen=True)
class Connection:
    """`options` still holds its `${NAME}` references. `reads` and `writes` are the sides that have options in YAML."""

    name: str
    spec: ConnectorSpec
    options: Options
    max_concurrency: int | None
    reads: Mapping[str, Read]
    writes: Mapping[str, Write]


class NotNull(NamedTuple):
    columns: tuple[str, ...]


class Unique(NamedTuple):
    columns: tuple[str, ...]


class RowCount(NamedTuple):
    minimum: int | None
    maximum: int | None


class Freshness(NamedTuple):
    column: str
    max_age_ms: int
    max_age: str


class AcceptedValues(NamedTuple):
    column: str
    values: tuple[str, ...]


class CustomSql(NamedTuple):
    name: str
    sql: str


Rule: TypeAlias = NotNull | Unique | RowCount | Freshness | AcceptedValues | CustomSql


class CheckRule(NamedTuple):
    type: str
    rule: Rule
    on_fail: str
    samples: bool
    at: Place


class Sidecar(NamedTuple):
    at: Place | None = None
    materialization: Literal["table", "view", "ephemeral"] | None = None
    tags: tuple[str, ...] = ()
    redacted: tuple[tuple[str, Place], ...] = ()
    checks: tuple[CheckRule, ...] = ()


class PipelineFile(NamedTuple):
    name: str
    file: str
    template: str
    sidecar: Sidecar


@dataclass(frozen=True)
class Project:
    """`findings` may hold errors: the compiler adds its own, so that a user sees them all at once."""

    name: str
    version: str
    engine: Engine
    vars: Mapping[str, Value]
    connections: Mapping[str, Connection | None]
    """None stands for a connection that is declared but too broken to use."""
    pipelines: Mapping[str, PipelineFile]
    macros: Mapping[str, str]
    variables: Mapping[str, str]
    """The environment variables that `vars` took their values from."""
    findings: Problems
