"""A bounded queue between a stream's producer, on a thread of its own, and its consumer."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pz_connectors.abi import Stream
from pz_pure.plan.budget import QUEUE_BATCHES

_POLL = 0.05
_END = object()


class Channel:
    """`checkpoint` raises to stop the consumer. `progress` gets the rows, bytes and batches so far."""

    def __init__(
        self, source: Stream, checkpoint: Callable[[], None], progress: Callable[[int, int, int], None]
    ) -> None:
        self._source, self._checkpoint, self._progress = source, checkpoint, progress
        self._queue: queue.Queue[Any] = queue.Queue(QUEUE_BATCHES)
        self._closed = False
        self.rows = 0
        self.drained = False
        self.producer_stall = self.consumer_stall = 0.0
        self.started = self.produced = time.perf_counter()
        self.stream = source._replace(batches=self._consume())
        self._thread = threading.Thread(target=self._produce, name="pz-producer", daemon=True)
        self._thread.start()

    def _put(self, item: object) -> None:
        began = time.perf_counter()
        while not self._closed:
            with suppress(queue.Full):
                self._queue.put(item, timeout=_POLL)
                break
        self.producer_stall += time.perf_counter() - began

    def _produce(self) -> None:
        last: object = _END
        try:
            for batch in self._source.batches:
                self._put(batch)
                if self._closed:
                    getattr(self._source.batches, "close", lambda: None)()
                    break
        except BaseException as error:
            last = error
        self.produced = time.perf_counter()
        self._put(last)

    def _take(self) -> Any:
        began = time.perf_counter()
        while True:
            self._checkpoint()
            with suppress(queue.Empty):
                item = self._queue.get(timeout=_POLL)
                self.consumer_stall += time.perf_counter() - began
                return item
            if self._closed:
                return RuntimeError("the stream was closed")

    def _consume(self) -> Iterator[Any]:
        size = count = 0
        while (item := self._take()) is not _END:
            if isinstance(item, BaseException):
                raise item
            self.rows, size, count = self.rows + item.num_rows, size + item.nbytes, count + 1
            self._progress(self.rows, size, count)
            yield item
        self.drained = True

    def close(self) -> None:
        """Does not wait long for a producer that is blocked in its source."""
        self._closed = True
        self._thread.join(4 * _POLL)
