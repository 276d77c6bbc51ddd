"""Requests on a few threads. Whoever waits for them stays free to notice that the run is stopping."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from pz_connectors.abi import Cancelled

T = TypeVar("T")
WIDTH = 8
_POLL = 0.05


class Workers:
    def __init__(self, checkpoint: Callable[[], None], width: int = WIDTH) -> None:
        self._checkpoint, self._width = checkpoint, width
        self._pool = ThreadPoolExecutor(width, "pz-request")
        self._running: set[Future[Any]] = set()

    def drain(self, down_to: int = 0) -> None:
        """Raises the first failure that it finds."""
        while len(self._running) > down_to:
            self._checkpoint()
            done, self._running = wait(self._running, _POLL, FIRST_COMPLETED)
            for future in done:
                future.result()

    def submit(self, action: Callable[[], T]) -> Future[T]:
        """Waits for a free thread, so that work never piles up."""
        self.drain(self._width - 1)
        self._running.add(future := self._pool.submit(action))
        return future

    def close(self, patient: bool = False) -> None:
        self._pool.shutdown(wait=patient, cancel_futures=True)


def in_parallel(actions: Iterable[Callable[[], T]], checkpoint: Callable[[], None]) -> list[T]:
    workers, patient = Workers(checkpoint), True
    try:
        futures = [workers.submit(action) for action in actions]
        workers.drain()
        return [future.result() for future in futures]
    except (Cancelled, KeyboardInterrupt):
        patient = False
        raise
    finally:
        workers.close(patient)
