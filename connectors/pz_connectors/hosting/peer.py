"""One end of a socket over which two processes call each other's functions.

A calling thread and the thread that answers it form a strand. Calls within a strand nest, so a callback runs on the
thread that is waiting for it, as it would in one process. A message is a header, JSON, and the Arrow buffers it lists.
"""

import json
import socket
import struct
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Any, NamedTuple

from pz_connectors.abi import Cancelled
from pz_connectors.hosting.values import Decoder, Encoder

ROOT = 0
"""The handle of the one function that is offered from the start."""
_HEADER, _MAGIC = struct.Struct("!4sI"), b"pz\x00\x01"
_MOST_JSON_BYTES = 256 * 2**20
_SOCKET_BYTES = 2**20


class _Message(NamedTuple):
    kind: str
    body: Any
    dropped: list[int]
    """Handles that the sender will not call again."""


class Peer:
    def __init__(
        self, link: socket.socket, side: str, lost: Callable[[], Exception], root: Callable[..., Any] | None = None
    ) -> None:
        """`side` tells this end's strands from the other's. `lost` makes what a call raises once the link is closed."""
        with suppress(OSError):
            link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
        self._link, self._side, self._lost, self._root = link, side, lost, root
        self._exports: dict[int, Callable[..., Any]] = {}
        self._handles, self._dropped = count(ROOT + 1), deque[int]()
        self._inboxes: dict[str, SimpleQueue[_Message | None]] = {}
        self._local, self._lock, self._sending = threading.local(), threading.Lock(), threading.Lock()
        self.calls = 0
        """How many of this end's calls are unanswered."""
        self.closed = False
        self.garbled = False

    def call(self, handle: int, /, *args: Any, **kwargs: Any) -> Any:
        strand = getattr(self._local, "strand", f"{self._side}{threading.get_ident()}")
        if strand is None:  # A finalizer, run on the thread that would have to read the answer.
            raise Cancelled
        parts = self._packed(strand, "call", (handle, args, kwargs))
        with self._lock:
            self.calls += 1
            inbox = self._inboxes.setdefault(strand, SimpleQueue())
        try:
            self._send(parts)
            answer = None if self.closed and inbox.empty() else self._serve(strand, inbox)
        except BaseException:  # As on Ctrl-C. The answer would be taken for the next call's.
            self.close()
            raise
        finally:
            with self._lock:
                self.calls -= 1
        if answer is None:
            raise self._lost()
        if answer.kind == "raise":
            raise answer.body
        return answer.body

    def tell(self, handle: int, /, *args: Any) -> None:
        """A call that nobody waits for, and whose outcome is lost."""
        self._send(self._packed(self._side, "tell", (handle, args, {})))

    def forget(self) -> None:
        """Withdraws every function but the root. A late call to one is cancelled."""
        self._exports = {}

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for inbox in self._inboxes.values():
                inbox.put(None)
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    def listen(self) -> None:
        """Hands each message to its strand, until the link is closed."""
        self._local.strand = None
        try:
            while True:
                self._route()
        except (EOFError, ConnectionError):
            pass
        except Exception:
            self.garbled = True
        self.close()
        with self._sending:
            self._link.close()

    def _route(self) -> None:
        magic, size = _HEADER.unpack(self._filled(bytearray(_HEADER.size)))
        if magic != _MAGIC or size > _MOST_JSON_BYTES:
            raise ValueError("not a message")
        strand, kind, body, dropped, sizes = json.loads(self._filled(bytearray(size)))
        if sizes:
            import pyarrow as pa
        buffers = [self._filled(pa.allocate_buffer(each)) for each in sizes]
        message = _Message(kind, Decoder(self._proxy, buffers)(body), dropped)
        with self._lock:
            if self.closed:
                raise EOFError
            if strand not in self._inboxes:
                self._inboxes[strand] = SimpleQueue()
                threading.Thread(target=self._attend, args=(strand,), name="pz-strand", daemon=True).start()
            self._inboxes[strand].put(message)

    def _filled(self, buffer: Any) -> Any:
        rest = memoryview(buffer).cast("B")
        while rest:
            if not (size := self._link.recv_into(rest, 0, socket.MSG_WAITALL)):
                raise EOFError
            rest = rest[size:]
        return buffer

    def _attend(self, strand: str) -> None:
        self._local.strand = strand
        self._serve(strand, self._inboxes[strand])

    def _serve(self, strand: str, inbox: SimpleQueue[_Message | None]) -> _Message | None:
        """Answers calls until something else comes."""
        while message := inbox.get():
            for handle in message.dropped:
                self._exports.pop(handle, None)
            if message.kind not in ("call", "tell"):
                return message
            answer = self._answer(strand, *message.body)
            if message.kind == "call":
                self._send(answer)
            if self.closed:
                break
        return None

    def _answer(self, strand: str, handle: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        try:
            if (function := self._root if handle == ROOT else self._exports.get(handle)) is None:
                raise Cancelled
            return self._packed(strand, "return", function(*args, **kwargs))
        except KeyboardInterrupt as error:
            if threading.current_thread() is threading.main_thread():
                raise
            return self._packed(strand, "raise", error)
        except BaseException as error:  # A driver's panic is not an Exception.
            try:
                return self._packed(strand, "raise", error)
            except Exception as unsendable:
                return self._packed(strand, "raise", unsendable.with_traceback(None))

    def _export(self, function: Callable[..., Any]) -> int:
        self._exports[handle := next(self._handles)] = function
        return handle

    def _proxy(self, handle: int) -> Callable[..., Any]:
        def proxy(*args: Any, **kwargs: Any) -> Any:
            return self.call(handle, *args, **kwargs)

        weakref.finalize(proxy, self._dropped.append, handle)
        return proxy

    def _packed(self, strand: str, kind: str, body: Any) -> list[Any]:
        encode, dropped = Encoder(self._export), []
        encoded = encode(body)
        with suppress(IndexError):
            while True:
                dropped.append(self._dropped.popleft())
        text = json.dumps([strand, kind, encoded, dropped, [buffer.size for buffer in encode.buffers]]).encode()
        if len(text) > _MOST_JSON_BYTES:
            raise ValueError("a value is too large to pass between pz and a restored connector; use Arrow batches")
        return [_HEADER.pack(_MAGIC, len(text)) + text, *encode.buffers]

    def _send(self, parts: list[Any]) -> None:
        try:
            with self._sending:
                for part in parts:
                    self._link.sendall(part)
        except OSError:
            self.close()
        parts.clear()
