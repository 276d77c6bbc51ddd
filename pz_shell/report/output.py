"""Printing that cannot harm a run."""

import re
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Protocol, TextIO

from pz_pure.artifacts.events import RunEvent

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Data in a message must not be able to drive the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: str, stream: TextIO | None = None) -> None:
    """A closed or full stream loses the text and nothing else."""
    with suppress(OSError, ValueError):
        print(printable(text), file=stream or sys.stdout, flush=True)


def complain(text: str) -> None:
    if sys.stderr:
        say(text, sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


class View(Protocol):
    def show(self, event: RunEvent) -> None: ...

    def close(self) -> None: ...


class Relay:
    """Shows events on a thread of its own, so that a blocked terminal or pipe never holds up the run."""

    def __init__(self, view: View) -> None:
        self._events: SimpleQueue[RunEvent | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._show_all, args=(view,), name="pz-report", daemon=True)
        self._thread.start()

    def __call__(self, event: RunEvent) -> None:
        self._events.put(event)

    def _show_all(self, view: View) -> None:
        while event := self._events.get():
            with suppress(OSError, SystemExit):
                view.show(event)
        with suppress(OSError, SystemExit):
            view.close()

    def finish(self, give_up: Callable[[], bool]) -> None:
        """Waits for the reader to take everything, unless `give_up` says that the user wants out."""
        self._events.put(None)
        while self._thread.is_alive():
            leaving = give_up()
            self._thread.join(0.3)
            if leaving:
                return
