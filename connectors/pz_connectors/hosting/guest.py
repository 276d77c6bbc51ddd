"""What pz may ask of a package's process. It serves one node at a time."""

import os
import socket
import threading
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from queue import SimpleQueue
from typing import Any, NoReturn

from pz_connectors.abi import Cancelled, Capturing, Connector, ConnectorError, Plugin, Scan, Stream, WriteSession
from pz_connectors.hosting.context import Borrowed, Methods, methods_of, promised
from pz_connectors.hosting.peer import Peer
from pz_pure.codes import Code
from pz_pure.options import Options
from pz_pure.spec import ConnectorSpec
from pz_pure.spec_flaws import spec_flaws


def _unfit(message: str) -> ConnectorError:
    return ConnectorError(Code.CONNECTOR_MISSING, message, "correct the package, or tell its author")


def _misfit(what: str, value: object, wanted: str) -> ConnectorError:
    message = f"the connector's {what} a value of type {type(value).__name__}, not {wanted}"
    return ConnectorError(Code.NODE_FAILED, message, "tell the package's author")


def _batches(source: Iterable[Any]) -> Iterator[Any]:
    import pyarrow as pa

    try:
        for batch in source:
            if not isinstance(batch, pa.RecordBatch):
                raise _misfit("stream holds", batch, "a pyarrow.RecordBatch")
            yield batch
    finally:
        getattr(source, "close", lambda: None)()


def _lazy(stream: object) -> Stream:
    """Whatever holds the batches, they cross one at a time."""
    if not isinstance(stream, Stream):
        raise _misfit("read returned", stream, "a pz_connectors.abi.Stream")
    resume = stream.resume
    return stream._replace(batches=_batches(stream.batches), resume=(lambda: _batches(resume())) if resume else None)


class Guest:
    def __init__(self, descriptor: int) -> None:
        self.peer = Peer(socket.socket(fileno=descriptor), "guest", Cancelled, self._obey)
        self._connectors: dict[int, Connector] = {}
        self._context: Borrowed | None = None
        self._connecting = threading.Lock()
        self._imports: SimpleQueue[tuple[str, SimpleQueue[object]]] = SimpleQueue()

    def serve(self) -> NoReturn:
        """Plugins are imported on the main thread, as inside pz: a module may set a signal handler or an event loop."""

        def listen() -> None:
            try:
                self.peer.listen()
            finally:
                os._exit(0)

        threading.Thread(target=listen, name="pz-listener", daemon=True).start()
        while True:
            entry, answer = self._imports.get()
            try:
                answer.put(resolve_name(entry))
            except BaseException as error:
                answer.put(error)

    def _plugin(self, entry: str) -> Plugin:
        self._imports.put((entry, answer := SimpleQueue[object]()))
        if isinstance(plugin := answer.get(), BaseException):
            raise plugin
        if not isinstance(plugin, Plugin):
            raise _unfit(f"{entry} is not a pz_connectors.abi.Plugin")
        return plugin

    def _obey(self, verb: str, *args: Any) -> Any:
        return getattr(self, verb)(*args)

    def describe(self, package: str) -> list[tuple[str, ConnectorSpec, tuple[str, ...]]]:
        """Each connector's entry point, the data in its spec, and the names of the functions left out of that."""
        from importlib.metadata import distribution

        found = []
        for point in distribution(package).entry_points.select(group="pz.connectors"):
            if not point.attr:
                raise _unfit(f"the entry point '{point.name}' must name a Plugin, as in {point.module}:PLUGIN")
            spec = self._plugin(entry := f"{point.module}:{point.attr}").spec
            if flaws := "; ".join(spec_flaws(spec)):
                raise _unfit(f"in connector {point.name}, {flaws}")
            if spec.name != point.name:
                raise _unfit(f"the entry point '{point.name}' leads to a connector named '{spec.name}'")
            if spec.driver and not all(map(find_spec, spec.driver.modules)):
                raise ImportError(f"connector {spec.name} needs {spec.driver.requirement}")
            rules: dict[str, Any] = {f.name: None for f in fields(ConnectorSpec) if callable(getattr(spec, f.name))}
            found.append((entry, replace(spec, driver=None, **rules), tuple(rules)))
        return found

    def rule(self, entry: str, name: str, *args: Any) -> Any:
        result = getattr(self._plugin(entry).spec, name)(*args)
        return tuple(result) if isinstance(result, Iterator) else result

    def warm(self) -> None:
        import_module("pyarrow")

    def begin(self, context: Methods, sql: Methods) -> None:
        self._context = Borrowed(context, sql)

    def ask(self, connection: tuple[int, str, Options, Path], method: str, *args: Any) -> Any:
        number, entry, options, project = connection
        with self._connecting:
            if number not in self._connectors:
                self._connectors[number] = self._plugin(entry).connect(options, project)
        return promised(Capturing, method, getattr(self._connectors[number], method)(*args))

    def work(self, connection: tuple[int, str, Options, Path], method: str, request: Any, *args: Any) -> Any:
        result = self.ask(connection, method, request, self._context, *args)
        if method == "write":
            return methods_of(WriteSession, lambda: result)
        return _lazy(result) if method == "read" and not isinstance(result, Scan) else result

    def end(self, interrupted: bool) -> None:
        """An interrupted write still has its abort to come."""
        if self._context:
            self._context.end(interrupted)
        if not interrupted:
            self._context = None
            self.peer.forget()
