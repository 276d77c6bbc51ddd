"""What became of a node, and of a run."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.codes import Code
from pz_pure.compile.manifest import Node
from pz_pure.state.entries import Change, Payload

Status: TypeAlias = Literal["success", "failed", "skipped"]
RunStatus: TypeAlias = Literal["running", "success", "completed_with_failures", "fatal"]


class NodeError(NamedTuple):
    code: Code
    message: str
    hint: str | None = None

    @property
    def text(self) -> str:
        return f"{self.message}\npz: {self.hint}" if self.hint else self.message


class FileIdentity(NamedTuple):
    path: str
    size: int
    modified_ns: int
    changed_ns: int
    inode: int


class Stage(NamedTuple):
    name: Literal["extract", "ingest", "egress", "write"]
    start_ms: int
    ms: int


class Captured(NamedTuple):
    """What a change-captured read found. The counts are of changes, before each key's were collapsed."""

    key: tuple[str, ...]
    whole: bool
    """Whether the staged rows are all that the source has, after a snapshot or a truncation."""
    inserts: int
    updates: int
    deletes: int
    position: str | None


class Progress(NamedTuple):
    """How far an incremental read got."""

    change: Change | None
    """What to store once every sink below has committed. None if state must stay as it is."""
    caught_up: bool | None = None
    watermark: Payload | None = None
    """The watermark that the read arrived at, whether or not it is stored."""
    partial: bool = False
    """Whether it read a range that the user chose."""
    captured: Captured | None = None


class Operations(NamedTuple):
    executed: int = 0
    retried: int = 0
    throttle_wait_ms: int = 0


class Remote(NamedTuple):
    """A node's requests, over all its attempts. Those that overlap each count their own time."""

    requests: int = 0
    wire_bytes: int = 0
    ms: float = 0
    throttled: int = 0


class Delivery(NamedTuple):
    """How far a write that cannot be undone got."""

    confirmed: int
    resumed: int
    """The rows among those that an earlier attempt delivered."""


class Work(NamedTuple):
    """What an executor did."""

    rows: int = 0
    duration_ms: int = 0
    stages: tuple[Stage, ...] = ()
    stalls_ms: tuple[int, int] | None = None
    """How long the producer, and the consumer, waited on the queue between them."""
    staged_as: Literal["table", "view", "in_place"] | None = None
    files: tuple[FileIdentity, ...] = ()
    """Those read in place."""
    progress: Progress | None = None
    observed: tuple[tuple[str, str], ...] | None = None
    """Names and types, if drift was looked for."""
    provenance: Literal["reused", "carried_forward"] | None = None
    operations: Operations | None = None
    all_columns: bool = False
    """Whether a source staged every column, whatever was pushed down."""
    delivery: Delivery | None = None
    remote: Remote = Remote()
    requesting_ms: int = 0
    """For how long at least one request was under way."""
    streamed: tuple[int, int] = (0, 0)
    """Bytes and batches, as a last progress event would count them."""
    rejected: int | None = None
    """Of a node that quarantines, the rows that it set aside. `rows` are those that passed."""

    @property
    def read(self) -> int:
        return self.rows + (self.rejected or 0)


class NodeResult(NamedTuple):
    node: Node
    status: Status
    work: Work = Work()
    error: NodeError | None = None
    attempts: int = 0
    strategy: str | None = None
    connector: str | None = None
    start_ms: int | None = None
    """When it first started, counted from the start of the run."""


class Tally(NamedTuple):
    succeeded: int
    failed: int
    skipped: int


def write_token(run_id: str, sink: Node) -> str:
    """Names the files that a sink appends in a run."""
    return sha256(f"{run_id}/{sink.name}".encode()).hexdigest()[:32]


def tally(results: Iterable[NodeResult]) -> Tally:
    statuses = [result.status for result in results]
    return Tally(statuses.count("success"), statuses.count("failed"), statuses.count("skipped"))


def verdict(results: list[NodeResult]) -> tuple[RunStatus, int]:
    """The run's status and the exit code. A cancellation that came too late to skip anything changes neither."""
    counts = tally(results)
    if any(result.error and result.error.code is Code.INTERNAL for result in results):
        return "fatal", 3
    if counts.failed:
        return "completed_with_failures", 1
    return ("fatal", 3) if counts.skipped else ("success", 0)
