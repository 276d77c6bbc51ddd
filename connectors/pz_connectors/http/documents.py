"""Takes an answer apart without parsing its values, so that each record keeps the very text that the server sent."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, reduce
from typing import Any

from msgspec import DecodeError, Raw, defstruct
from msgspec.json import Decoder, format

from pz_connectors.http.bindings import Filling, steps_of
from pz_pure.problems import listed

_ARRAY, _OBJECT = Decoder(list[Raw]), Decoder(dict[str, Raw])
_NOTHING = (b"null", b"false", b"[]", b"{}")


class Malformed(Exception):
    """Its text says what is wrong with the answer."""


def _kind(value: Raw) -> bytes:
    return bytes(memoryview(value)[:1])


@cache
def _straight_to(pointer: str) -> Decoder[Any]:
    """It splits the array at the pointer in one pass."""
    kind: Any = list[Raw]
    for step in reversed(steps_of(pointer)):
        kind = defstruct("Step", [("inner", kind)], rename={"inner": step})
    return Decoder(kind)


@contextmanager
def _as_json() -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError):
        raise Malformed("is not text in the encoding that it declares") from None
    except (DecodeError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise Malformed(f"is not JSON ({cause.removeprefix('JSON is malformed: ')})") from None


class Document:
    """Raises Malformed."""

    def __init__(self, value: Raw) -> None:
        self._value = value
        self._children: Mapping[str, Raw] | list[Raw] | None = None

    @classmethod
    def of(cls, body: bytes, content_type: str, compact: bool) -> "Document":
        """It keeps no tab or line break, and if `compact`, no blank between values."""
        if not body:
            raise Malformed("is empty")
        charset = re.search(r'(?i)charset="?([\w-]+)', content_type)
        with _as_json():
            if not body.isascii() or b"\0" in body[:4]:
                body = _text(body, charset[1] if charset else "utf-8").encode()
            if (body := body.strip(b" \t\r\n")).startswith(b"<"):
                raise Malformed("is not JSON but HTML or XML")
            compact = compact or body[:1] not in (b"{", b"[") or any(blank in body for blank in b"\t\r\n")
            return cls(Raw(format(body, indent=-1) if compact else body))

    def _child(self, step: str) -> Raw | None:
        if self._children is None:
            value, kind = self._value, _kind(self._value)
            with _as_json():
                self._children = _OBJECT.decode(value) if kind == b"{" else _ARRAY.decode(value) if kind == b"[" else {}
        if isinstance(self._children, Mapping):
            return self._children.get(step)
        within = re.fullmatch("[0-9]{1,9}", step) and int(step) < len(self._children)
        return self._children[int(step)] if within else None

    def at(self, pointer: str) -> Raw | None:
        here = self
        for step in steps_of(pointer):
            if (value := here._child(step)) is None:
                return None
            here = Document(value)
        return here._value

    def records(self, pointer: str) -> list[Raw]:
        with suppress(DecodeError, RecursionError, ValueError):
            found = _straight_to(pointer).decode(self._value)
            return list(reduce(getattr, ["inner"] * pointer.count("/"), found))
        keys, value = self.names(), self.at(pointer)
        kind = b"" if value is None else _kind(value)
        if value is None or kind not in (b"[", b"{", b"n"):
            raise Malformed(f"has no records at '{pointer}'" + (f"; its keys are {listed(keys)}" if keys else ""))
        return _ARRAY.decode(value) if kind == b"[" else [value] if kind == b"{" else []

    def scalar(self, pointer: str) -> Filling | None:
        """None if the value is missing, null or empty."""
        value = self.at(pointer)
        if value is not None and _kind(value) in b"[{tf":
            raise Malformed(f"has neither text nor a number at '{pointer}'")
        return own if value is not None and (own := scalar_of(bytes(value).decode())) and own.text else None

    def complaint(self, pointer: str) -> str | None:
        value = self.at(pointer)
        return None if value is None or bytes(value) in _NOTHING else bytes(value).decode()

    def names(self) -> list[str]:
        self._child("")
        return list(self._children) if isinstance(self._children, dict) else []


def _text(body: bytes, charset: str) -> str:
    """JSON is UTF-8, whatever a server says by default. Its word counts only for bytes that cannot be."""
    try:
        return body.decode(json.detect_encoding(body))
    except UnicodeDecodeError:
        return body.decode(charset)


def scalar_of(text: str) -> Filling | None:
    """From JSON text. None for null, an array or an object."""
    return None if text[0] in "[{n" else Filling(json.loads(text) if text[0] == '"' else text, text)
