"""One connection to a database, for one node. A driver's subclass supplies the methods that start with `_`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, cast

from pz_connectors.abi import Cancelled, ConnectorError, Limit, ReadRequest, SqlError, Stream
from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Carrier, Field, Target
from pz_connectors.databases.options import Table
from pz_pure.codes import Code
from pz_pure.options import Options
from pz_pure.run.policy import Transient

T = TypeVar("T")
Trouble = Literal["lost", "login", "busy", "denied", "refused"]
Rows = list[tuple[Any, ...]]
_TROUBLES: dict[Trouble, tuple[Code, str, Transient | None]] = {
    "lost": (Code.NO_CONNECTION, "check `host`, `port` and the server, then run `pz retry`", Transient()),
    "login": (Code.NO_CONNECTION, "check the connection's options", None),
    "busy": (Code.REFUSED_BY_DATABASE, "run `pz retry` when the database is less busy", Transient()),
    "denied": (Code.PERMISSION_DENIED, "grant this user access", None),
    "refused": (Code.REFUSED_BY_DATABASE, "correct the data, the query or the table, then run `pz retry`", None),
}
_CANCELS, _BETWEEN_CANCELS = 4, 0.2


def failure(trouble: Trouble, message: str) -> ConnectorError:
    code, hint, transient = _TROUBLES[trouble]
    return ConnectorError(code, " ".join(message.split()), hint, transient)


class Purpose(NamedTuple):
    options: Options
    project: Path
    writes: bool
    kept: list[Any]

    def shared(self, make: Callable[[], T]) -> T:
        """One object for all the links of a connection. Two that start at once may each make it."""
        if not self.kept:
            self.kept.append(make())
        return cast("T", self.kept[0])

    def file(self, key: str) -> Path | None:
        return self.project / Path(path).expanduser() if (path := self.options.text(key)) else None


class Written(NamedTuple):
    """The result of a statement that ran as it was written."""

    fields: tuple[Field, ...]
    batches: Iterator[Any]


class Link:
    """Closing it rolls back what was not committed. Only `end` may be called from a second thread."""

    dialect: Dialect

    def __init__(self, purpose: Purpose) -> None:
        self.purpose = purpose
        self._state = threading.Condition()
        self._calls = 0
        self.ended = self._timed_out = False

    # What a driver supplies

    def _open(self) -> None:
        raise NotImplementedError

    def _run(self, sql: str) -> None:
        self._rows(sql)

    def _rows(self, sql: str) -> Rows:
        raise NotImplementedError

    def _batches(self, sql: str, carriers: Sequence[Carrier], batch_bytes: int) -> Iterator[Any]:
        """At least one, which may be empty. The columns are named c0, c1 and so on."""
        raise NotImplementedError

    def _as_written(self, sql: str, batch_bytes: int) -> Written:
        raise NotImplementedError

    def _load(self, table: Table, fields: Sequence[Field], stream: Stream, scratch: Callable[[], Path]) -> int:
        raise NotImplementedError

    def _failure(self, error: Exception) -> ConnectorError | None:
        """None if the error is not the driver's."""
        raise NotImplementedError

    def _cancel(self) -> None:
        """From a second thread, while a call is under way."""

    def _close(self) -> None:
        raise NotImplementedError

    def target(self, table: Table) -> Target | None:
        raise NotImplementedError

    def describe(self, relation: str) -> tuple[Field, ...]:
        """The columns of what `as_relation` made of a query. It is not run."""
        raise NotImplementedError

    def begin_reading(self, cursor: Field | None) -> Limit | None:
        """Returns the time above which the cursor may yet get rows, if the database can tell."""
        return None

    def share_snapshot(self, others: "Sequence[Link]", table: Table | None) -> str | None:
        """Makes the others see what this link sees. Returns the reason if they must not be used."""
        return None

    def statement(self, request: ReadRequest) -> str | None:
        """What a read runs as written, if its options say so."""
        return None

    def receipt(self) -> str | None:
        """Names the open transaction, for `committed`."""
        return None

    def committed(self, receipt: str) -> bool | None:
        return None

    # What the SQL layer calls

    def open(self) -> None:
        with self.calling(timed=False):
            self._open()

    def run(self, *statements: str) -> None:
        for sql in statements:
            with self.calling():
                self._run(sql)

    def rows(self, sql: str) -> Rows:
        with self.calling():
            return self._rows(sql)

    def batches(self, sql: str, carriers: Sequence[Carrier], batch_bytes: int) -> Iterator[Any]:
        return self._guarded(self._batches(sql, carriers, batch_bytes))

    def as_written(self, sql: str, batch_bytes: int) -> Written:
        with self.calling():
            fields, batches = self._as_written(sql, batch_bytes)
        return Written(fields, self._guarded(batches))

    def load(self, table: Table, fields: Sequence[Field], stream: Stream, scratch: Callable[[], Path]) -> int:
        """Returns the number of rows. A table with no schema is a temporary one."""
        with self.calling():
            return self._load(table, fields, stream, scratch)

    def _guarded(self, batches: Iterator[Any]) -> Iterator[Any]:
        while True:
            with self.calling():
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    @contextmanager
    def calling(self, timed: bool = True) -> Iterator[None]:
        """Around every use of the driver, so that nothing is closed under it."""
        with self._state:
            if self.ended:
                raise Cancelled
            self._calls += 1
        seconds = self.purpose.options.integer("command_timeout_seconds") if timed else None
        timer = threading.Timer(seconds, self._time_out) if seconds else None
        try:
            if timer:
                timer.start()
            yield
            if self.ended:  # A statement that was cancelled may look as if it had finished.
                raise Cancelled
        except Exception as error:
            if self._timed_out:
                message, hint = f"a statement took longer than {seconds} s", "raise command_timeout_seconds"
                raise ConnectorError(Code.REFUSED_BY_DATABASE, message, hint, Transient()) from None
            if self.ended:
                raise Cancelled from None
            if isinstance(error, ConnectorError | SqlError | Cancelled) or not (translated := self._failure(error)):
                raise
            raise translated from None
        finally:
            if timer:
                timer.cancel()
            with self._state:
                self._calls -= 1
                self._close_if_idle()
                self._state.notify_all()

    def _close_if_idle(self) -> None:
        if self.ended and not self._calls:
            with suppress(Exception):
                self._close()

    def _time_out(self) -> None:
        self._timed_out = True
        self.end()

    def end(self) -> None:
        """Cancels the running statement, and closes the link once that has returned."""
        with self._state:
            if self.ended:
                return
            self.ended = True
            self._close_if_idle()
            for _ in range(_CANCELS):  # A cancel that arrives before its statement is lost.
                if self._calls:
                    with suppress(Exception):
                        self._cancel()
                    self._state.wait(_BETWEEN_CANCELS)
