"""What the core knows of a connector: plain data and pure functions, with no driver behind them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.columns.types import Column
from pz_pure.options import Options, Refused, Schema
from pz_pure.problems import Problem


class Capability(StrEnum):
    NATIVE_SCAN = "NativeScan"
    ARROW_READ = "ArrowRead"
    NATIVE_COPY = "NativeCopy"
    ARROW_WRITE = "ArrowWrite"
    QUERY_WRITE = "QueryWrite"
    EARLY_WRITE = "EarlyWrite"
    COLUMN_PRUNING = "ColumnPruning"
    PREDICATE_PUSHDOWN = "PredicatePushdown"
    IN_PLACE = "InPlace"
    REPLACE = "ReplaceWrites"
    MERGE = "Merge"
    PARTITIONED_WRITES = "PartitionedWrites"
    TRACKS_FILES = "TracksFiles"
    CHANGE_CAPTURE = "ChangeCapture"
    APPLY_DELETES = "ApplyDeletes"
    GATED_OPERATIONS = "GatedOperations"


class Side(NamedTuple):
    """One entity's read or write, as its connector sees it."""

    direction: Literal["read", "write"]
    entity: str
    options: Options
    connection: Options
    partition_by: tuple[str, ...] = ()
    captures: bool = False


class Location(NamedTuple):
    """Where a side's data lives. `path` may hold the wildcards * ? [ and {, as a pattern for several places."""

    path: str
    format: str | None = None
    file: str | None = None
    """The local file that `path` is inside of."""


class Driver(NamedTuple):
    """Modules that a connection needs, and what to give `pip install` to get them."""

    modules: tuple[str, ...]
    requirement: str


@dataclass(frozen=True)
class ConnectorSpec:
    name: str
    capabilities: frozenset[Capability]
    connection: Schema = ()
    read: Schema = ()
    write: Schema = ()
    refused: Refused = field(default_factory=dict)
    """Read and write keys that the connector knows of and does not take."""
    review: Callable[[Side], Iterable[Problem]] | None = None
    """Rules that span several options."""
    review_sync: Callable[[Side, str | None, bool], Iterable[Problem]] | None = None
    """Rules between a read's options and its cursor's type (None without a cursor), and whether it has a window."""
    added_columns: Callable[[Side], tuple[Column, ...]] | None = None
    """Columns that a read adds to the source's own. They join its contract."""
    locate: Callable[[Side], Location] | None = None
    driver: Driver | None = None
    memory: Callable[[Options], int] | None = None
    """The bytes that a connection with these options may hold, apart from its batches."""

    def can(self, *any_of: Capability) -> bool:
        return not self.capabilities.isdisjoint(any_of)


Specs: TypeAlias = Mapping[str, ConnectorSpec]
