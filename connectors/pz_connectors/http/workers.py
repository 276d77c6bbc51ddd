"""Work on other threads. They are daemons, so that a request which hangs cannot keep the process alive."""

import threading
import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, TypeVar

T = TypeVar("T")
POLL = 0.05


class Task(Generic[T]):
    def __init__(self, action: Callable[[], T]) -> None:
        self._values: list[T] = []
        self._errors: list[BaseException] = []
        self._thread = threading.Thread(target=self._attempt, args=(action,), name="pz-http", daemon=True)
        self._thread.start()

    def _attempt(self, action: Callable[[], T]) -> None:
        try:
            self._values.append(action())
        except BaseException as error:
            self._errors.append(error)

    def result(self, checkpoint: Callable[[], None]) -> T:
        """Waits until the task ends, or `checkpoint` raises."""
        while self._thread.is_alive():
            checkpoint()
            self._thread.join(POLL)
        if self._errors:
            raise self._errors[0]
        return self._values[0]


def for_all(action: Callable[[T], None], things: Iterable[T], at_once: int, checkpoint: Callable[[], None]) -> None:
    """Raises the first failure without waiting for the other actions, but starts none after it."""
    waiting, lock, failures = iter(things), threading.Lock(), list[BaseException]()

    def work() -> None:
        try:
            while not failures:
                with lock:
                    taken = list(islice(waiting, 1))
                if not taken:
                    return
                action(taken[0])
        except BaseException as error:
            failures.append(error)

    def watch() -> None:
        if failures:
            raise failures[0]
        checkpoint()

    for task in [Task(work) for _ in range(at_once)]:
        task.result(watch)
    watch()


def sleep_until(moment: Callable[[], float], checkpoint: Callable[[], None]) -> None:
    """`moment` is on the monotonic clock, and may move."""
    while (left := moment() - time.monotonic()) > 0:
        checkpoint()
        time.sleep(min(left, POLL))
