"""A loaded project."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.columns.types import Column
from pz_pure.document import Doc, Value
from pz_pure.options import Options
from pz_pure.problems import Place, Problems
from pz_pure.spec import ConnectorSpec

WATERMARK, NOW = "__pz_watermark__", "__pz_now__"
"""Stand, in a bound's SQL, for the stored watermark and the run's start."""


class RetryPolicy(NamedTuple):
    max_attempts: int = 3
    base_ms: int = 1000
    max_ms: int = 30_000
    backoff: str = "exponential"


class RateLimit(NamedTuple):
    per_minute: int
    burst: int


class BreakerPolicy(NamedTuple):
    failure_threshold: int
    cool_down_ms: int


class Bound(NamedTuple):
    """The cursor must stand in this relation to the value of the SQL."""

    operator: str
    sql: str


class Incremental(NamedTuple):
    """`stop` is the SQL of the value at which a window ends for good, or for this run if it holds NOW."""

    cursor: str
    floors: tuple[Bound, ...]
    ceilings: tuple[Bound, ...]
    stop: str | None
    at: Place


class Feed(NamedTuple):
    """The connector knows what is new, from a token that pz stores for it."""

    at: Place
    of_files: bool = True


class Capture(NamedTuple):
    """The connector reads a database's log, from a token that pz stores for it."""

    slot: str | None
    at: Place


class Spark(NamedTuple):
    """`engine.spark`. Its `${VAR}` references stay until a run needs them."""

    remote: str | None
    master: str | None
    staging: str | None
    at: Place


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
    node_timeout_ms: int | None
    breaker: BreakerPolicy | None
    on_source_drift: str
    keep_last: int | None
    """How many runs keep their staging. None keeps all."""
    backend: str
    spark: Spark = field(repr=False)

    def watches_drift(self, read: "Read") -> bool:
        return self.on_source_drift != "ignore" and read.contract is None


class Read(NamedTuple):
    contract: tuple[Column, ...] | None
    options: Options
    sync: Incremental | Feed | Capture | None = None
    retry: RetryPolicy | None = None
    max_rejects: int | None = None
    """None unless bad rows are quarantined."""


class Write(NamedTuple):
    strategy: str
    keys: tuple[str, ...]
    partition_by: tuple[str, ...]
    schema_policy: str
    options: Options
    duplicates: str | None = None
    retry: RetryPolicy | None = None
    order_by: tuple[str, ...] = ()
    on_delete: str | None = None


@dataclass(frozen=True)
class Connection:
    """`options` still holds its `${NAME}` references. `reads` and `writes` are the sides that have options in YAML."""

    name: str
    spec: ConnectorSpec
    options: Options
    max_concurrency: int | None
    retry: RetryPolicy | None
    rate_limit: RateLimit | None
    reads: Mapping[str, Read] = field(default_factory=dict)
    writes: Mapping[str, Write] = field(default_factory=dict)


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
    max_rejects: int | None = None
    """None unless it quarantines."""

    @property
    def gates(self) -> bool:
        return self.on_fail in ("block", "quarantine")

    @property
    def fails_the_run(self) -> bool:
        return self.on_fail != "warn"


class Sidecar(NamedTuple):
    at: Place | None = None
    materialization: Literal["table", "view", "ephemeral"] | None = None
    tags: tuple[str, ...] = ()
    redacted: tuple[tuple[str, Place], ...] = ()
    checks: tuple[CheckRule, ...] = ()
    tests: tuple[Doc, ...] = ()
    """As written. Only the verbs that use them read them, so a mistake in one stops no run."""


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
