"""SQL outside a run that a signal can stop. On the main thread DuckDB takes the signal, and may then never close."""

import threading
from collections.abc import Callable
from typing import TypeVar

from pz_shell.execute.pool import in_background

T = TypeVar("T")
_POLL = 0.05


def stoppable(task: Callable[[], T], interrupt: Callable[[], None]) -> T:
    """After KeyboardInterrupt, the task is interrupted until it has ended."""
    ended = threading.Event()

    def watched() -> T:
        try:
            return task()
        finally:
            ended.set()

    result = in_background(watched)
    try:
        # A signal that another thread receives does not wake this one.
        while not ended.wait(_POLL):
            pass
    finally:
        while not ended.is_set():
            interrupt()
            ended.wait(_POLL)
    return result()
