"""Time, for everything that waits. Tests bring their own."""

import time
from collections.abc import Callable
from typing import Protocol

POLL_MS = 50


class Clock(Protocol):
    def now_ms(self) -> int: ...

    def sleep(self, ms: int) -> None: ...


class SystemClock:
    def now_ms(self) -> int:
        return time.monotonic_ns() // 1_000_000

    def sleep(self, ms: int) -> None:
        time.sleep(ms / 1000)


def wait(clock: Clock, ms: int, checkpoint: Callable[[], None]) -> None:
    """Ends early if `checkpoint` raises."""
    end = clock.now_ms() + ms
    while (left := end - clock.now_ms()) > 0:
        checkpoint()
        clock.sleep(min(left, POLL_MS))
