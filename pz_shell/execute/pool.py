"""Worker threads. They are daemons, so that a connector which will not stop cannot keep the process alive."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")


def in_background(task: Callable[[], T]) -> Callable[[], T]:
    """Starts the task. The function returned waits for it, then gives its value or raises its exception."""
    values: list[T] = []
    errors: list[BaseException] = []

    def attempt() -> None:
        try:
            values.append(task())
        except BaseException as error:
            errors.append(error)

    def result() -> T:
        thread.join()
        if errors:
            raise errors[0]
        return values[0]

    thread = threading.Thread(target=attempt, name="pz-background", daemon=True)
    thread.start()
    return result


class Pool:
    def __init__(self, size: int) -> None:
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, name="pz-worker", daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def _work(self) -> None:
        while task := self._tasks.get():
            task()

    def submit(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)

    def close(self) -> None:
        for _ in self._threads:
            self._tasks.put(None)
