"""The ABI's values as JSON, and back. Whatever is not an atom becomes a list that starts with its tag.

Any record or enum of the ABI travels by its fields, so a new one needs no change here. Decoding imports nothing that
the sender names, and calls no constructor but those. Functions and iterators stay where they are and travel as handles.
"""

import dataclasses
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Self
from uuid import UUID

from pz_connectors.abi import Cancelled, ConnectorError, SqlError
from pz_pure.codes import Code
from pz_pure.document import Written
from pz_pure.hidden import Hidden, hide
from pz_pure.run.policy import Transient

_PLAIN: Mapping[type, Callable[[Any], Any]] = {str: str.__str__, int: int.__int__, float: float.__float__}
_COLLECTIONS: Mapping[str, Any] = {kind.__name__: kind for kind in (list, tuple, frozenset, set)}
_CODES = {code.value: code for code in Code}
_TEXTS: Mapping[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "written": (Written, repr, Written),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "path": (Path, str, Path),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (timedelta, lambda span: span // timedelta.resolution, lambda count: count * timedelta.resolution),
}


def _fields(kind: type) -> tuple[str, ...] | None:
    """None unless it is a record or an enum of the ABI."""
    if kind.__module__ != "pz_connectors.abi" and not kind.__module__.startswith("pz_pure."):
        return None
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return ("value",) if issubclass(kind, Enum) else getattr(kind, "_fields", None)


@cache
def _record(kind: type) -> tuple[type, tuple[str, ...]] | None:
    return next(((base, names) for base in kind.__mro__ if (names := _fields(base)) is not None), None)


def _no_handles(_: object) -> Any:
    raise TypeError("a function cannot be stored")


class Encoder:
    """`export` gives a function its handle. Arrow data is gathered in `buffers`, to be sent beside the JSON."""

    def __init__(self, export: Callable[[Callable[..., Any]], int] = _no_handles) -> None:
        self._export = export
        self.buffers: list[Any] = []

    def __call__(self, value: Any) -> Any:
        if value is None or type(value) in (str, int, bool, float):
            return value
        if record := _record(value.__class__):
            base, names = record
            return ["record", base.__module__, base.__name__, {name: self(getattr(value, name)) for name in names}]
        for tag, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return [tag, *map(self, value)]
        if isinstance(value, Mapping):
            return ["dict", *([self(key), self(item)] for key, item in value.items())]
        for tag, (kind, spell, _) in _TEXTS.items():
            if isinstance(value, kind):
                return [tag, spell(value)]
        for kind, plain in _PLAIN.items():
            if isinstance(value, kind):
                return ["hidden", plain(value), value.shown] if isinstance(value, Hidden) else plain(value)
        return self._live(value)

    def _live(self, value: Any) -> Any:
        if isinstance(value, BaseException):
            return self._error(value)
        if isinstance(value, Iterator):
            close = getattr(value, "close", lambda: None)
            return ["iterator", self(lambda: list(islice(value, 1))), self(close)]
        if isinstance(value, AbstractContextManager):
            return ["manager", self(value.__enter__), self(lambda: value.__exit__(None, None, None))]
        if callable(value):
            return ["function", self._export(value)]
        import pyarrow as pa

        if not isinstance(value, pa.Schema | pa.RecordBatch):
            raise TypeError(f"a {type(value).__name__} cannot pass between pz and a restored connector")
        self.buffers.append(value.serialize() if isinstance(value, pa.Schema) else _stream_of(value))
        return ["schema" if isinstance(value, pa.Schema) else "batch", len(self.buffers) - 1]

    def _error(self, error: BaseException) -> Any:
        arguments: tuple[Any, ...]
        if isinstance(error, ConnectorError):
            kind, arguments = "ConnectorError", _sound(error)
        elif isinstance(error, SqlError):
            kind, arguments = "SqlError", (str(error), error.kind, error.line)
        elif isinstance(error, Cancelled | OSError):
            kind, arguments = "Cancelled" if isinstance(error, Cancelled) else "OSError", (str(error),)
        else:  # A library's own may have any of those names.
            kind, arguments = "other", (type(error).__name__, str(error))
        return ["error", kind, self(arguments), "".join(traceback.format_exception(error))]


def _sound(error: ConnectorError) -> tuple[Code, str, str | None, Transient | None]:
    """Its arguments in their declared types, on which the whole run relies."""
    code, message, hint = error.error
    wait = int(getattr(error.transient, "retry_after_ms", 0) or 0)
    text = str(message) if code in _CODES else f"{code}: {message}"
    return (
        _CODES.get(code, Code.NODE_FAILED),
        text,
        str(hint) if hint else None,
        Transient(wait) if error.transient else None,
    )


def _stream_of(batch: Any) -> Any:
    """With its own schema and dictionaries, so that a batch which breaks its stream's promise arrives as it is."""
    import pyarrow as pa

    def write(sink: Any) -> Any:
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return sink

    buffer = pa.allocate_buffer(write(pa.MockOutputStream()).size())
    write(pa.FixedSizeBufferWriter(buffer))
    return buffer


class _Pulling:
    """One item crosses for each that is asked for, so neither side runs ahead of the other."""

    def __init__(self, pull: Callable[[], list[Any]], close: Callable[[], None]) -> None:
        self._pull, self.close = pull, close

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(iter(self._pull()))


@contextmanager
def _managing(enter: Callable[[], Any], leave: Callable[[], None]) -> Iterator[Any]:
    value = enter()
    try:
        yield value
    finally:
        with suppress(Cancelled):
            leave()


def _error(kind: str, arguments: tuple[Any, ...], trace: str) -> Exception:
    error: Exception
    if kind == "ConnectorError":
        error = ConnectorError(_CODES[arguments[0]], *arguments[1:])
    elif kind == "other":
        error = type(arguments[0], (Exception,), {})(arguments[1])
    else:
        error = {base.__name__: base for base in (Cancelled, SqlError, OSError)}[kind](*arguments)
    error.add_note(f"In the other process: {trace}")
    return error


class Decoder:
    """`proxy` makes a function of a handle. Input that no Encoder wrote raises some Exception."""

    def __init__(self, proxy: Callable[[int], Any] = _no_handles, buffers: Sequence[Any] = ()) -> None:
        self._proxy, self._buffers = proxy, buffers

    def __call__(self, data: Any) -> Any:
        match data:
            case None | str() | int() | float():
                return data
            case ["record", module, name, fields]:
                kind = vars(sys.modules[module])[name]
                if not isinstance(kind, type) or _fields(kind) is None:
                    raise TypeError(f"{module}.{name} is not a value of the ABI")
                return kind(**{key: self(item) for key, item in fields.items()})
            case [tag, *items] if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](map(self, items))
            case ["dict", *pairs]:
                return {self(key): self(item) for key, item in pairs}
            case ["hidden", value, shown]:
                return hide(value, shown)
            case ["error", kind, arguments, trace]:
                return _error(kind, self(arguments), trace)
            case ["iterator", pull, close]:
                return _Pulling(self(pull), self(close))
            case ["manager", enter, leave]:
                return _managing(self(enter), self(leave))
            case ["function", handle]:
                return self._proxy(handle)
            case ["schema" | "batch" as tag, index]:
                import pyarrow as pa

                if tag == "schema":
                    return pa.ipc.read_schema(self._buffers[index])
                batch = pa.ipc.open_stream(self._buffers[index]).read_next_batch()
                batch.validate()
                return batch
        tag, text = data
        return _TEXTS[tag][2](text)
