"""The requests that an object store answers, and what their failures mean."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from pz_connectors.abi import ConnectorError
from pz_connectors.objects.options import Address
from pz_pure.codes import Code
from pz_pure.run.policy import Transient

T = TypeVar("T")
CONNECT_SECONDS, READ_SECONDS = 10, 60
CONNECTIONS = 64
Cause: TypeAlias = Literal["login", "bucket", "busy"]


class Entry(NamedTuple):
    key: str
    size: int
    etag: str


class Upload(NamedTuple):
    """An object's parts, which no reader sees until it is completed."""

    key: str
    id: str


class Page(NamedTuple, Generic[T]):
    items: list[T]
    following: str | None


class Client(Protocol):
    """Each method makes one request and never repeats it. It raises only ConnectorError, as `refusal` makes them."""

    def probe(self) -> None:
        """Shows that the service answers, and knows the credentials."""

    def objects(self, at: Address, prefix: str, deep: bool, page: str | None) -> Page[Entry]:
        """Unless `deep`, a folder stands for all that is in it. A folder's key ends in a slash."""

    def head(self, at: Address, key: str) -> Entry: ...

    def get(self, at: Address, entry: Entry, start: int, end: int) -> bytes:
        """Only from the version that has the entry's etag."""

    def put(self, at: Address, key: str, data: bytes) -> None: ...

    def delete(self, at: Address, key: str) -> None: ...

    def begin(self, at: Address, key: str, token: str) -> Upload: ...

    def send(self, at: Address, upload: Upload, number: int, data: bytes) -> str:
        """Parts count from 1. Returns what `complete` knows this one by."""

    def complete(self, at: Address, upload: Upload, parts: Sequence[str], token: str) -> bool:
        """Whether the object is now this upload, also if an earlier call made it so."""

    def is_open(self, at: Address, upload: Upload) -> bool: ...

    def cancel(self, at: Address, upload: Upload) -> None: ...

    def uploads(self, at: Address, prefix: str, page: str | None) -> Page[Upload]:
        """The open ones that would stay until someone cancels them."""


class Pace(Protocol):
    """The part of a Context that requests need."""

    def request(self, action: Callable[[], T], repeatable: bool = True) -> T: ...

    def checkpoint(self) -> None: ...

    def transferred(self, size: int) -> None: ...


class Unpaced:
    """For requests outside a node, or after it was told to stop."""

    def request(self, action: Callable[[], T], repeatable: bool = True) -> T:
        try:
            return action()
        except ConnectorError as error:
            if not error.transient:
                raise
        return action()

    def checkpoint(self) -> None:
        pass

    def transferred(self, size: int) -> None:
        pass


def paged(pace: Pace, ask: Callable[[str | None], Page[T]], url: str) -> Iterator[T]:
    """To the true end: a page may be empty and still have another after it."""
    page, seen = None, set()
    while True:
        items, page = pace.request(partial(ask, page))
        yield from items
        if not page:
            return
        if page in seen:
            raise ConnectorError(Code.REFUSED_BY_SERVER, f"the listing of {url} repeats a page", "check `endpoint`")
        seen.add(page)


def unless(action: Callable[[], T], *codes: Code) -> T | None:
    try:
        return action()
    except ConnectorError as error:
        if error.error.code not in codes:
            raise
        return None


def refusal(url: str, status: int, said: str, cause: Cause | None, retry_after: str | None) -> ConnectorError:
    """`cause` is set where the store's own error code says more than the status."""
    message = f"{url}: the store answered {status} {said}".rstrip()
    if cause == "login" or status == 401:
        return ConnectorError(Code.NO_CONNECTION, message, "check the connection's credentials")
    if cause == "bucket":
        return ConnectorError(Code.REFUSED_BY_SERVER, message, "create the bucket or container, or correct its name")
    if cause == "busy" or status in (408, 429, 500, 502, 503, 504):
        wait = int(retry_after) * 1000 if retry_after and re.fullmatch("[0-9]{1,6}", retry_after) else 0
        transient = Transient(wait, throttled=status in (429, 503))  # Both stores ask for fewer requests with a 503.
        return ConnectorError(Code.REFUSED_BY_SERVER, message, "try again later, or set `rate_limit`", transient)
    code, hint = {
        403: (Code.PERMISSION_DENIED, "check the credentials, and what they may do there"),
        404: (Code.FILE_MISSING, "check the path and `endpoint`"),
        412: (Code.FILE_CHANGED, "run again once it is complete"),
        416: (Code.FILE_CHANGED, "run again once it is complete"),
    }.get(status, (Code.REFUSED_BY_SERVER, "check the connection's options"))
    return ConnectorError(code, message, hint)


def not_a_store(url: str) -> ConnectorError:
    return ConnectorError(Code.REFUSED_BY_SERVER, f"{url}: the answer is not that of a store", "check `endpoint`")


def unreachable(url: str, cause: str) -> ConnectorError:
    """A certificate that is not trusted stays so."""
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        hint = "name a file of the authorities to trust in REQUESTS_CA_BUNDLE"
        return ConnectorError(Code.NO_CONNECTION, f"{url}: {cause}", hint)
    return ConnectorError(Code.NO_CONNECTION, f"{url}: {cause}", "check the network and `endpoint`", Transient())
