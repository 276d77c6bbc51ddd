"""One attempt at one node: its cursors, its clock and its temporary files. It is also the connector's Context."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

from pz_connectors.abi import Cancelled, Cluster, Limit, Query, Stream
from pz_pure.artifacts.events import AmbiguousDates, Happening, NodeProgress, Notice
from pz_pure.compile.manifest import Node, SourceLoad
from pz_pure.run.results import Delivery, Remote, Stage, Work
from pz_shell.execute.channel import Channel
from pz_shell.execute.early import Arrivals, Follower
from pz_shell.execute.requests import Requests
from pz_shell.workbench.protocol import Session, Workbench

T = TypeVar("T")
_StageName = Literal["extract", "ingest", "egress", "write"]
_PROGRESS_EVERY = 0.1
_SCRATCH_NAMES = itertools.count()


class Job:
    def __init__(
        self, node: Node, workbench: Workbench, scratch: Path, emit: Callable[[Happening], None], requests: Requests
    ) -> None:
        self.node, self.emit, self.requests = node, emit, requests
        self.token: str | None = None
        self.limit: Limit | None = None
        self.rejects: Callable[[], str] | None = None
        self.arrivals: Arrivals | None = None
        self.follower: Follower | None = None
        self.delivery: Delivery | None = None
        self.on_progress: Callable[[int], None] = lambda _: None
        self._fetches = itertools.count(1)
        self._endings: list[Callable[[], None]] = []
        self._ender: threading.Thread | None = None
        self._workbench, self._scratch = workbench, scratch
        self._sessions: dict[str, Session] = {}
        self._files: list[Path] = []
        self._stages: dict[str, Stage] = {}
        self._stalls: tuple[int, int] | None = None
        self._began = time.perf_counter()
        self._reported = 0.0
        self._streamed = 0, 0
        self.interrupted = False

    def _session(self, role: str) -> Session:
        self.checkpoint()
        if role not in self._sessions:
            self._sessions[role] = self._workbench.session(self)
        return self._sessions[role]

    @property
    def staging(self) -> Session:
        """The executor's cursor. It is not the connector's, because a stream keeps one busy at each end."""
        return self._session("executor")

    @property
    def sql(self) -> Session:
        return self._session("connector")

    @property
    def cluster(self) -> Cluster | None:
        return self.sql.cluster

    def scratch(self) -> Path:
        self._scratch.mkdir(exist_ok=True)
        self._files.append(self._scratch / f"scratch-{next(_SCRATCH_NAMES)}")
        return self._files[-1]

    def checkpoint(self) -> None:
        if self.interrupted:
            raise Cancelled

    def note(self, message: str, level: Literal["note", "warning"] = "note") -> None:
        self.emit(Notice(level, message, self.node.connection))

    def ambiguous_dates(self, columns: tuple[str, ...]) -> None:
        self.emit(
            AmbiguousDates(self.node, self.node.work.entity if isinstance(self.node.work, SourceLoad) else "", columns)
        )

    def request(self, action: Callable[[], T], repeatable: bool = True) -> T:
        return self.requests.request(action, repeatable, self.checkpoint)

    def transferred(self, size: int) -> None:
        self.requests.add(Remote(wire_bytes=size))

    def offer_token(self, token: str) -> None:
        self.token = token

    def progress(self, rows: int, size: int = 0) -> None:
        self.on_progress(rows)
        self._progress(rows, size, next(self._fetches))

    def hold_back(self, limit: Limit) -> None:
        self.limit = limit

    def set_aside(self, rejects: Callable[[], str]) -> None:
        self.rejects = rejects

    def at_end(self, action: Callable[[], None]) -> None:
        self._endings.append(action)

    def _end(self) -> None:
        with suppress(IndexError):
            while True:
                action = self._endings.pop()
                with suppress(Exception):
                    action()

    @contextmanager
    def export(self, query: Query, batch_bytes: int) -> Iterator[Stream]:
        if self.follower:
            stream = self.follower.stream(self.staging, query, batch_bytes, self.checkpoint)
        else:
            stream = self.staging.stream(query, batch_bytes)
        with self.channel(stream, "egress") as channel:
            yield channel.stream

    def interrupt(self) -> None:
        self.interrupted = True
        if self._endings and not self._ender:
            (ender := threading.Thread(target=self._end, name="pz-ender", daemon=True)).start()
            self._ender = ender
        for session in list(self._sessions.values()):
            session.interrupt()

    def _record(self, name: _StageName, began: float, ended: float) -> None:
        """A stage that is entered twice, as a write is for its commit, lasts from the first start to the last end."""
        start = self._stages[name].start_ms if name in self._stages else int((began - self._began) * 1000)
        self._stages[name] = Stage(name, start, max(0, int((ended - self._began) * 1000) - start))

    @contextmanager
    def stage(self, name: _StageName) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self._record(name, began, time.perf_counter())

    @contextmanager
    def channel(self, stream: Stream, producer: _StageName) -> Iterator[Channel]:
        channel = Channel(self.requests.resuming(stream, self.checkpoint), self.checkpoint, self._progress)
        try:
            yield channel
        finally:
            channel.close()
            self._record(producer, channel.started, channel.produced)
            self._stalls = int(channel.producer_stall * 1000), int(channel.consumer_stall * 1000)

    def _progress(self, rows: int, size: int, batches: int) -> None:
        self._streamed = size, batches
        if (now := time.perf_counter()) - self._reported >= _PROGRESS_EVERY:
            self._reported = now
            self.emit(NodeProgress(self.node, rows, size, batches))

    def work(self, rows: int = 0) -> Work:
        elapsed, operations = int((time.perf_counter() - self._began) * 1000), self.requests.operations
        return Work(
            rows,
            elapsed,
            tuple(self._stages.values()),
            self._stalls,
            operations=operations if any(operations) else None,
            delivery=self.delivery,
            remote=self.requests.remote,
            requesting_ms=int(self.requests.busy * 1000),
            streamed=self._streamed,
        )

    def close(self) -> None:
        self._end()
        if self._ender:
            self._ender.join()
        while self._sessions:
            self._sessions.popitem()[1].close()
        for file in self._files:
            file.unlink(missing_ok=True)
