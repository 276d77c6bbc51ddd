"""One address in a store, with each request made at a node's pace."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from pz_connectors.abi import ConnectorError
from pz_connectors.files.workers import in_parallel
from pz_connectors.objects.client import Client, Entry, Pace, paged, unless, unreachable
from pz_connectors.objects.options import Address
from pz_pure.codes import Code
from pz_pure.run.policy import Transient

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


class Bucket(NamedTuple):
    client: Client
    at: Address
    pace: Pace

    def ask(self, method: Callable[Concatenate[Address, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.pace.request(lambda: method(self.at, *args, **kwargs))

    def each(self, action: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return in_parallel((partial(action, item) for item in items), self.pace.checkpoint)

    def listing(self, prefix: str, deep: bool) -> Iterator[Entry]:
        return paged(self.pace, partial(self.client.objects, self.at, prefix, deep), self.at.url(prefix))

    def head(self, key: str) -> Entry | None:
        return unless(lambda: self.ask(self.client.head, key), Code.FILE_MISSING)

    def delete(self, key: str) -> None:
        unless(lambda: self.ask(self.client.delete, key), Code.FILE_MISSING)

    def get(self, entry: Entry, start: int, end: int) -> bytes:
        def whole() -> bytes:
            if len(data := self.client.get(self.at, entry, start, end)) != end - start:
                raise unreachable(self.at.url(entry.key), f"{len(data)} bytes came in place of {end - start}")
            return data

        if (data := unless(lambda: self.pace.request(whole), Code.FILE_CHANGED, Code.FILE_MISSING)) is None:
            # Transient only from here on: the request would fail again, but the node may start over.
            message = f"{self.at.url(entry.key)} changed while it was being read"
            raise ConnectorError(Code.FILE_CHANGED, message, "run again once it is complete", Transient())
        self.pace.transferred(len(data))
        return data
