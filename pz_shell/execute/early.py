"""Early writes: a source lands in pieces, and a sink reads each piece from staging while the next one arrives."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from pz_connectors.abi import Cancelled, Query, Stream
from pz_pure.plan.following import Following
from pz_shell.workbench.protocol import Session

_POLL = 0.05
_NO_ROWS_YET = "error('pz: an early write may only export its rows')"


class Arrivals:
    """How many rows one attempt at a source has put in its table. `announce` is called at the first count."""

    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce = announce
        self._changed = threading.Condition()
        self._rows = 0
        self._complete: bool | None = None

    def landed(self, rows: int) -> None:
        """More are coming."""
        with self._changed:
            first, self._rows = not self._rows, rows
            self._changed.notify_all()
        if first and rows and self._complete is None:
            self._announce()

    def end(self, complete: bool) -> None:
        """Only the first call counts, so a table that is filled again is never taken for the rest of this one."""
        with self._changed:
            self._complete = complete if self._complete is None else self._complete
            self._changed.notify_all()

    def pieces(self, checkpoint: Callable[[], None]) -> Iterator[str]:
        """Tests that between them pass each row once. Later rows have higher ids."""
        taken = 0
        while True:
            with self._changed:
                while self._complete is None and self._rows == taken:
                    checkpoint()
                    self._changed.wait(_POLL)
                rows, complete = self._rows, self._complete
            if complete is False:
                raise Cancelled
            yield f"rowid >= {taken}" + f" AND rowid < {rows}" * (not complete)
            if complete:
                return
            taken = rows


class Follower:
    """A sink's view of a source that is still landing."""

    def __init__(self, following: Following, arrivals: Arrivals) -> None:
        self.sql, self._arrivals = following.sql(_NO_ROWS_YET), arrivals

    def stream(self, session: Session, query: Query, batch_bytes: int, checkpoint: Callable[[], None]) -> Stream:
        """`query` is row-wise, and built on `sql`."""

        def piece(test: str) -> Stream:
            return session.stream(query._replace(sql=query.sql.replace(_NO_ROWS_YET, test)), batch_bytes)

        def batches() -> Iterator[Any]:
            for test in self._arrivals.pieces(checkpoint):
                yield from piece(test).batches

        return piece("false")._replace(batches=batches())
