"""Repeating a request and resuming a stream, within one attempt at a node and on that node's budget."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pz_connectors.abi import ConnectorError, Stream
from pz_pure.artifacts.events import Happening
from pz_pure.compile.manifest import Node
from pz_pure.project.model import RateLimit
from pz_pure.run.dispatcher import retry_policy
from pz_pure.run.messages import RetryScheduled
from pz_pure.run.policy import after_failure, take_token
from pz_pure.run.results import Operations, Remote
from pz_shell.execute.clock import Clock, wait

T = TypeVar("T")


class Bucket:
    """One connection's rate limit, shared by all its nodes."""

    def __init__(self, limit: RateLimit) -> None:
        self._limit, self._lock, self._full_at = limit, threading.Lock(), -math.inf

    def take(self, now_ms: int) -> int:
        with self._lock:
            self._full_at, delay = take_token(self._limit, self._full_at, now_ms)
        return math.ceil(delay)


class Requests:
    def __init__(
        self,
        node: Node,
        failures: int,
        seed: str,
        clock: Clock,
        bucket: Bucket | None,
        emit: Callable[[Happening], None],
    ) -> None:
        self._node, self._earlier, self._seed = node, failures, seed
        self._clock, self._bucket, self._emit = clock, bucket, emit
        self._lock = threading.Lock()
        self.spent = 0
        self.operations, self.remote = Operations(), Remote()
        self.busy = self._busy_until = 0.0
        """Seconds with a request under way."""

    def add(self, more: Remote) -> None:
        with self._lock:
            self.remote = Remote._make(map(sum, zip(self.remote, more, strict=True)))

    def _timed(self, action: Callable[[], T]) -> T:
        began, throttled = time.perf_counter(), False
        try:
            return action()
        except ConnectorError as error:
            throttled = bool(error.transient and error.transient.throttled)
            raise
        finally:
            with self._lock:
                ended = time.perf_counter()
                self.busy, self._busy_until = self.busy + ended - max(began, self._busy_until), ended
            self.add(Remote(1, 0, (ended - began) * 1000, throttled))

    def _count(self, executed: int = 0, retried: int = 0, waited: int = 0) -> None:
        with self._lock:
            self.operations = Operations(*map(sum, zip(self.operations, (executed, retried, waited), strict=True)))

    def _recover(
        self, error: ConnectorError, spent: int, checkpoint: Callable[[], None], repeatable: bool, resumable: bool
    ) -> None:
        """Waits for the next try, or raises the error again if the next try is not this layer's to make."""
        policy, failures = retry_policy(self._node), self._earlier + spent + 1
        again = after_failure(policy, failures, error.transient, self._seed, repeatable=repeatable, resumable=resumable)
        if again is None or again.layer == "node":
            self.spent = max(self.spent, spent)
            raise error
        self._count(retried=1)
        self._emit(RetryScheduled(self._node, again.attempt, policy.max_attempts, again.delay_ms, error.error.message))
        wait(self._clock, again.delay_ms, checkpoint)

    def request(self, action: Callable[[], T], repeatable: bool, checkpoint: Callable[[], None]) -> T:
        """From any thread. Each request counts its own failures."""
        spent = self.spent
        while True:
            delay = self._bucket.take(self._clock.now_ms()) if self._bucket else 0
            self._count(executed=1, waited=delay)
            wait(self._clock, delay, checkpoint)
            try:
                return self._timed(action)
            except ConnectorError as error:
                self._recover(error, spent, checkpoint, repeatable, False)
                spent += 1

    def resuming(self, stream: Stream, checkpoint: Callable[[], None]) -> Stream:
        def batches(resume: Callable[[], Iterator[Any]]) -> Iterator[Any]:
            source = stream.batches.__iter__
            while True:
                try:
                    for batch in source():
                        self.spent = 0
                        yield batch
                    return
                except ConnectorError as error:
                    self._recover(error, self.spent, checkpoint, False, True)
                    self.spent += 1
                    source = resume

        return stream._replace(batches=batches(stream.resume)) if stream.resume else stream
