"""A node's hold on a process, from its first call to its end."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pz_connectors.abi import Cancelled, ConnectorError, Context, Query, Stream
from pz_connectors.hosting.context import Methods, lend
from pz_pure.restore.messages import last_lines
from pz_shell.hosting.host import Host
from pz_shell.hosting.process import in_thread

_GRACE = 0.8
"""Seconds that an interrupted call gets to return. It is less than the run waits for a node."""
_SETTLING = 60.0
"""Seconds that an interrupted write gets for its abort, unless the run ends first."""
_POLL = 0.01


class Lease:
    def __init__(self, host: Host, context: Context) -> None:
        self._host, self._context = host, context
        self.process = host.take()
        self.open_writes: set[object] = set()
        self.settling = False
        """Whether a commit or an abort is under way."""

    def begin(self) -> None:
        self.process.call("begin", *lend(self._context))

    def end(self) -> None:
        """Only a process whose node ended in good order serves another."""
        try:
            self._context.checkpoint()
        except Cancelled:
            in_thread(self._wind_down)
            return
        if self.process.peer.closed or self.open_writes:
            self.process.stop()
        elif self.process.peer.calls:
            in_thread(self._wind_down)
        else:
            self.process.call("end", False)
            self.process.peer.forget()
            output = self.process.take_output()
            self._host.give_back(self.process)
            if output and os.environ.get("PZ_DEBUG", "") not in ("", "0"):
                self._context.note(f"package {self._host.package} printed:{last_lines(output, 200)}")

    def _wind_down(self) -> None:
        def tell() -> None:
            with suppress(Exception):
                self.process.call("end", True)

        peer, began, telling = self.process.peer, time.monotonic(), in_thread(tell)
        while not peer.closed and (telling.is_alive() or peer.calls or self.open_writes):
            patient = not peer.calls or self.settling
            if time.monotonic() - began > (_SETTLING if patient else _GRACE):
                break
            time.sleep(_POLL)
        self.process.stop()


class HostedWrite:
    def __init__(self, lease: Lease, session: Methods) -> None:
        self._lease, self._session = lease, session
        lease.open_writes.add(self)

    def prepare(self, data: Query | Stream) -> Any:
        return self._session["prepare"](data)

    def _settle(self, action: Callable[[], None]) -> None:
        self._lease.settling = True
        try:
            action()
        finally:
            self._lease.settling = False

    def commit(self) -> None:
        self._settle(self._session["commit"])
        self._lease.open_writes.discard(self)

    def abort(self) -> None:
        try:
            self._settle(self._session["abort"])
        except (Cancelled, ConnectorError):
            if not self._lease.process.peer.closed:  # A process that is gone will publish nothing.
                raise
        finally:
            self._lease.open_writes.discard(self)
