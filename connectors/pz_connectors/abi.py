"""What a connector implements, and what pz lends it.

A connector's package exposes a `Plugin` through the `pz.connectors` entry point. Importing the plugin must import no
driver, because every verb reads its spec.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar

from pz_pure.codes import Code
from pz_pure.columns.conform import raised_by_guard
from pz_pure.columns.types import Column
from pz_pure.options import Options
from pz_pure.plan.pushdown import Pushdown
from pz_pure.project.model import Read, Write
from pz_pure.run.policy import Transient
from pz_pure.run.results import FileIdentity, NodeError
from pz_pure.spec import ConnectorSpec
from pz_pure.state.marks import Mark
from pz_pure.state.slices import Bounds

if TYPE_CHECKING:
    import pyarrow as pa

    from pz_pure.spark.reading import FileGroup
    from pz_pure.spark.writing import Encoding

T = TypeVar("T")


class ConnectorError(Exception):
    """A failure that the user can act on. pz masks secrets in it before anyone sees it."""

    def __init__(self, code: Code, message: str, hint: str | None = None, transient: Transient | None = None) -> None:
        """Only a `transient` failure is retried."""
        super().__init__(message)
        self.transient = transient
        self.error = NodeError(code, message, hint)


class Cancelled(Exception):
    """The run is stopping. Let it pass."""


class SqlError(Exception):
    """`kind` tells a fault in the input, or in the statement's names and types, from any other."""

    def __init__(self, message: str, kind: Literal["input", "binding", "other"], line: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.line = line


class Stream(NamedTuple):
    """Arrow batches, each of which must have the schema. `columns` gives DuckDB types where Arrow's say too little."""

    schema: "pa.Schema"
    batches: "Iterator[pa.RecordBatch]"
    columns: tuple[Column, ...] | None = None
    resume: "Callable[[], Iterator[pa.RecordBatch]] | None" = None
    """After a transient failure, the batches that follow the last one yielded."""
    items: tuple[str, ...] = ()
    """For each of `columns`, SQL that computes it from the batches, where a cast of its namesake will not do."""


class Limit(NamedTuple):
    """Rows with a cursor above this time may still be committed."""

    mark: Mark
    reason: str
    cut: bool = False
    """Set if instead the read stopped at this cursor, of any type, and left rows at or above it unread."""


class Query(NamedTuple):
    sql: str
    columns: tuple[Column, ...]


class Scan(NamedTuple):
    """A query that DuckDB runs to read the source itself."""

    sql: str
    columns: tuple[Column, ...]
    guarded: bool = False
    """Whether computing the columns checks their values, so that it can fail."""
    files: tuple[FileIdentity, ...] = ()
    """Set only if the query reads nothing but these local files, and will keep working after the run."""
    otherwise: "Callable[[SqlError], Scan] | None" = None
    """Called if the query fails on its input. It returns a more careful scan, or raises a better error."""


class Sql(Protocol):
    """A DuckDB cursor of the connector's own. Each method may raise SqlError or Cancelled."""

    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...

    def columns(self, sql: str) -> tuple[Column, ...]: ...

    def stream(self, query: Query, batch_bytes: int) -> Stream: ...

    def receive(self, stream: Stream) -> Query:
        """A query that consumes the stream, and so can run once."""


class Cluster(Protocol):
    """Executors that read and write files on shared storage. They return None for what they cannot do exactly."""

    def decline(self, reason: str) -> None:
        """Tells the user why the rows pass through pz instead."""

    def read(self, groups: "Sequence[FileGroup]", own: Scan) -> Scan | None:
        """Of Parquet files, `own` is DuckDB's scan of the same rows."""

    def write(
        self, query: Query, encoding: "Encoding", keys: Sequence[str]
    ) -> list[tuple[Sequence[str | None], Callable[[Path, bool], int]]] | None:
        """For each value of the keys, which are SQL, a function that puts a file of its rows at a path."""


class Context(Protocol):
    @property
    def sql(self) -> Sql: ...

    @property
    def cluster(self) -> Cluster | None:
        """For the file layer, in a run on Spark."""

    def scratch(self) -> Path:
        """A fresh path for a temporary file, removed when the node ends."""

    def checkpoint(self) -> None:
        """Raises Cancelled if the run is stopping. Call it in every loop that may take long."""

    def note(self, message: str, level: Literal["note", "warning"] = "note") -> None: ...

    def ambiguous_dates(self, columns: tuple[str, ...]) -> None: ...

    def request(self, action: Callable[[], T], repeatable: bool = True) -> T:
        """Makes one remote request under the rate limit. A repeatable one is repeated after a transient failure."""

    def transferred(self, size: int) -> None:
        """Adds to the bytes that the node's requests have sent and received."""

    def offer_token(self, token: str) -> None:
        """From a read, the next read's token, once every sink has the rows. From a write, the receipt for `settle`."""

    def progress(self, rows: int, size: int = 0) -> None:
        """From a read that returns a Scan, the rows and bytes fetched so far.

        From a commit under CheckpointableWrites, the rows that the target has confirmed: first those that it skips,
        then after each request. pz records them with the token last offered.
        """

    def hold_back(self, limit: Limit) -> None:
        """Keeps an incremental read's watermark from passing the limit."""

    def set_aside(self, rejects: Callable[[], str]) -> None:
        """From a read with `max_rejects`. Once the rows have landed, pz calls the function that it was given last.

        That returns a query for the rows that were left out, with the columns of `pz_pure.run.rejects.OFFERED`. It
        omits those whose cursor is outside the bounds, and may stop at one more than `max_rejects`.
        """

    def at_end(self, action: Callable[[], None]) -> None:
        """The action runs once, on any thread, when the node ends or is interrupted. It must not block for long."""

    def export(self, query: Query, batch_bytes: int) -> AbstractContextManager[Stream]:
        """The query's rows, produced on another thread."""


class ReadRequest(NamedTuple):
    """pz applies the contract, the pushdown and the bounds to whatever comes back, so a connector may ignore them."""

    entity: str
    read: Read
    pushdown: Pushdown = Pushdown()
    native: bool = True
    batch_bytes: int = 2**20
    bounds: Bounds | None = None
    token: str | None = None
    known: tuple[Column, ...] = ()
    """Types from earlier runs, for a connector that infers them from values which may not show them."""
    any_row: bool = False
    """Whether pz only wants to know if some row is within the bounds."""
    only_columns: bool = False
    """Whether pz only wants the columns. A stream has none if they cannot be learnt without side effects."""
    connection: str = ""
    afresh: bool = False
    """For change capture: take a snapshot, whatever the token says."""
    whole: bool = False
    """For change capture: take a snapshot, provided that the token is still good."""
    watermark: Mark | None = None
    """Rows above this are new. The bounds may start lower."""
    started: Mark | None = None
    """The run's start."""
    spool: str | None = None
    """With CheckpointableReads, a folder to create. It holds what a failed attempt at the same read left in it."""
    env: str = ""
    """For change capture: the name given to `--env`. Each environment needs its own position on the server."""


class Removal(NamedTuple):
    """The rows that a merge also deletes, or marks as deleted, in the same transaction."""

    keys: Query | None
    """None stands for every row that the merge does not write."""


class WriteRequest(NamedTuple):
    entity: str
    write: Write
    token: str
    """32 hex digits that identify this write."""
    batch_bytes: int = 2**20
    redacted: tuple[str, ...] = ()
    """Columns whose values stay out of messages."""
    receipt: str | None = None
    removal: Removal | None = None
    only_changes: bool = False
    """Whether the rows make sense only on top of those that earlier runs wrote."""
    early: bool = False
    """With EarlyWrite: the rows are still arriving, and may yet fail a check. Take them through one `export` of a
    row-wise query. If the write needs more, blocks readers or would outlast an abort, raise Cancelled to be called
    again later."""
    confirmed: int = 0
    """With CheckpointableWrites, how far an earlier attempt got. `token` and `receipt` are then that attempt's."""


class WriteSession(Protocol):
    """pz calls `prepare`, then `commit` or `abort`. It also calls `abort` if `prepare` or `commit` raises."""

    def prepare(self, data: Query | Stream) -> int:
        """Take all the rows, make none visible, and return their count. NativeCopy and QueryWrite get a Query."""

    def commit(self) -> None: ...

    def abort(self) -> None: ...


class EarlySession(WriteSession, Protocol):
    """The session of an early write."""

    def is_open(self) -> bool:
        """Asked just before the commit, since a server may end a transaction that has been idle."""


class Connector(Protocol):
    """One instance serves a connection for a whole run, from several threads."""

    def probe(self, writes: bool) -> None:
        """Raise if the connection cannot be used. Change nothing."""

    def read(self, request: ReadRequest, context: Context) -> Scan | Stream: ...

    def write(self, request: WriteRequest, context: Context) -> WriteSession: ...

    def settle(self, request: WriteRequest) -> bool | None:
        """Whether a commit that was cut off took effect, or None if that is unknown. Finish it if you can."""


class Changes(NamedTuple):
    stream: Stream
    """A snapshot's rows, or change rows, which start with the columns of `pz_pure.run.changes.HEADER`."""
    key: tuple[str, ...]
    snapshot: bool
    token: str | None
    position: str | None


class Health(NamedTuple):
    name: str | None
    healthy: bool
    retained_bytes: int | None
    details: tuple[str, ...]


class Dropped(NamedTuple):
    name: str
    on_server: bool
    remediation: tuple[str, ...]


class Capturing(Connector, Protocol):
    """A connector with ChangeCapture."""

    def capture(self, request: ReadRequest, context: Context, keep: Callable[[str], None] | None) -> Changes:
        """`keep` stores a token at once. It is None if none will be stored, and then nothing may be left behind."""

    def confirm(self, request: ReadRequest) -> None:
        """The token has been stored, so the server may forget what came before it."""

    def health(self, request: ReadRequest) -> Health: ...

    def release(self, request: ReadRequest) -> Dropped: ...


class Plugin(NamedTuple):
    spec: ConnectorSpec
    connect: Callable[[Options, Path], Connector]
    """From the connection's resolved options and the project's directory."""


def persisting(scan: Scan, action: Callable[[Scan], T]) -> T:
    """Runs the action on ever more careful scans, until one gets through or the input is found at fault."""
    while True:
        try:
            return action(scan)
        except SqlError as error:
            if error.kind != "input" or scan.otherwise is None or raised_by_guard(str(error)):
                raise
            scan = scan.otherwise(error)


def proved(scan: Scan, sql: Sql, rows: int | None = None) -> Scan:
    """The scan, or a more careful one, once it has run through all its rows or the given number without an error."""

    def attempt(each: Scan) -> Scan:
        sql.rows(f"SELECT max(hash(*COLUMNS(*))) FROM (FROM ({each.sql}) LIMIT {rows or 'ALL'})")
        return each

    return persisting(scan, attempt) if scan.guarded else scan


def identity_of(path: Path) -> FileIdentity:
    status = path.stat()
    return FileIdentity(str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
