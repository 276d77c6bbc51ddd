"""A Context for a connector in another process than its node."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any, TypeAlias, TypeVar

from pz_connectors.abi import Cancelled, Context, Sql

T = TypeVar("T")
Methods: TypeAlias = Mapping[str, Callable[..., Any]]


def promised(protocol: type, method: str, result: Any) -> Any:
    """A result that the protocol does not ask for stays behind, lest it fail to cross and so fail a finished commit."""
    return None if getattr(protocol, method).__annotations__["return"] is None else result


def methods_of(protocol: type, target: Callable[[], object]) -> Methods:
    """The protocol's methods and no others, as functions that can be sent. `target` is asked for at each call."""

    def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
        return promised(protocol, name, getattr(target(), name)(*args, **kwargs))

    members = vars(protocol).items()
    return {name: partial(call, name) for name, each in members if isinstance(each, FunctionType) and name[0] != "_"}


def lend(context: Context) -> tuple[Methods, Methods]:
    return methods_of(Context, lambda: context), methods_of(Sql, lambda: context.sql)


class Borrowed:
    """What is not defined here is a call to the node's own context."""

    cluster = None

    def __init__(self, context: Methods, sql: Methods) -> None:
        self._context, self.sql = SimpleNamespace(**context), SimpleNamespace(**sql)
        self._endings: list[Callable[[], None]] = []
        self._ended = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def checkpoint(self) -> None:
        if self._ended:
            raise Cancelled

    def note(self, message: object, level: str = "note") -> None:
        self._context.note(str(message), level)

    def offer_token(self, token: object) -> None:
        if not isinstance(token, str):
            raise TypeError(f"offer_token takes a str, not {type(token).__name__}")
        self._context.offer_token(token)

    def at_end(self, action: Callable[[], None]) -> None:
        self._endings.append(action)

    def end(self, interrupted: bool) -> None:
        self._ended |= interrupted
        while self._endings:
            with suppress(Exception):
                self._endings.pop()()
        self._ended = True

    def request(self, action: Callable[[], T], repeatable: bool = True) -> T:
        """pz paces and repeats the action, but its result and its exception are the connector's own, and stay here."""
        results: list[T] = []
        errors: list[BaseException] = []

        def attempt() -> None:
            try:
                results.append(action())
            except BaseException as error:
                errors[:] = [error]
                raise

        try:
            self._context.request(attempt, repeatable)
            return results.pop()
        except Exception as error:
            if isinstance(error, Cancelled) or not errors:
                raise
        raise errors.pop()
