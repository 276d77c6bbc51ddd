"""What the core knows of a connector: plain data and pure functions, with no driver behind them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.columns.types import Column
from pz_pure.options import Blocks, Options, Refused, Schema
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
    COLUMN_POINTERS = "ColumnPointers"
    """A contract's columns may have a `pointer`. The read's options then hold them under POINTERS."""
    UNSEARCHABLE = "Unsearchable"
    """The source cannot be asked whether it has rows beyond a window."""
    CHECKPOINTABLE_READS = "CheckpointableReads"
    """A read gets a `spool`, which `pz retry` hands to the next attempt."""
    CHECKPOINTABLE_WRITES = "CheckpointableWrites"
    """A commit delivers rows bit by bit and reports its `progress`. It may be interrupted, and a retry resumes it."""
    QUARANTINE = "Quarantine"
    """A read with `max_rejects` leaves its bad rows out, and tells of them with `set_aside`."""


POINTERS = "column_pointers"


class Side(NamedTuple):
    """One entity's read or write, as its connector sees it."""

    direction: Literal["read", "write"]
    entity: str
    options: Options
    connection: Options
    partition_by: tuple[str, ...] = ()
    captures: bool = False
    contract: tuple[Column, ...] | None = None
    cursor: str | None = None
    """Known only to `review_sync`."""
    merge_keys: tuple[str, ...] | None = None
    """None unless the write is a merge."""


class Location(NamedTuple):
    """Where a side's data lives. `path` may hold the wildcards * ? [ and {, as a pattern for several places."""

    path: str
    format: str | None = None
    file: str | None = None
    """The local file that `path` is inside of."""
    query: str | None = None
    """SQL that is read in place of the table that `path` ends in, and may name any other table beside it."""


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
    review_connection: Callable[[Options], Iterable[Problem]] | None = None
    """Rules for a connection's options. It sees them with their `${NAME}` references, and again once resolved."""
    refused_in_connection: Refused = field(default_factory=dict)
    default_contract: Callable[[Side], tuple[Column, ...]] | None = None
    """The columns of a read that declares none."""
    volatile_columns: tuple[str, ...] = ()
    """Columns that tell how a row was read, and so may differ between two reads of the same row."""
    feed_option: str | None = None
    """A read that sets this option is a feed: it gets the token that it last offered."""
    blocks: Blocks = field(default_factory=dict)
    """What is inside the options that are maps or lists of maps, for editors. The connector's reviews check it."""

    def can(self, *any_of: Capability) -> bool:
        return not self.capabilities.isdisjoint(any_of)


Specs: TypeAlias = Mapping[str, ConnectorSpec]
