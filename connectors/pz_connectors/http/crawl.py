"""Fetches a read's pages into its spool. Of those that an earlier attempt spooled, only the last is fetched again."""

import json
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import NamedTuple

from msgspec import Raw

from pz_connectors.abi import Cancelled, ConnectorError, Context
from pz_connectors.http import paging as pages
from pz_connectors.http.bindings import Fillings, Request, filling
from pz_connectors.http.client import Caller, Client
from pz_connectors.http.columns import line_start
from pz_connectors.http.documents import Document, Malformed, scalar_of
from pz_connectors.http.paging import Paging, Position
from pz_connectors.http.reads import Each, Endpoint, Item, Reading
from pz_connectors.http.spool import Page, Spool
from pz_connectors.http.statuses import Situation
from pz_connectors.http.stopping import Brake, Stop
from pz_connectors.http.transport import Answer
from pz_connectors.http.urls import with_params
from pz_connectors.http.workers import Task, for_all
from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.state.marks import parse_mark

_DIGESTED = 50
"""About so many of a page's records tell it from the page before."""
Cursors = Callable[[Sequence[Raw]], tuple[str | None, str | None]]


class Chain(NamedTuple):
    """The pages of a read, of a list, or of one item."""

    key: str
    endpoint: Endpoint
    values: Fillings
    item: Item | None = None
    lists: bool = False
    start: str | None = None
    """A stored delta link."""


class Shifted(Exception):
    """The page after which a crawl would resume no longer holds the same records."""


class Fetched(NamedTuple):
    page: Page
    records: Sequence[Raw] = ()
    at: str = ""


class Crawl:
    def __init__(
        self, client: Client, reading: Reading, spool: Spool, context: Context, cursors: Cursors, enough: int | None
    ) -> None:
        """A preview wants no more pages once it has `enough` rows."""
        self._client, self._reading, self._spool, self._context = client, reading, spool, context
        self._cursors, self._enough, self.sliced = cursors, enough, False
        at_once = reading.each.concurrency if reading.each else reading.endpoint.paging.concurrency
        self._caller = Caller(self._checkpoint, context.note, concurrent=at_once > 1, transferred=context.transferred)
        self._over = False
        self.brake, self.fetched = Brake(), 0
        self.filled = 0
        """The pages fetched that had records."""
        self.stop: Stop | None = None
        self.delta: str | None = None
        self.passed_over: list[str] = []
        self.capped: set[str] = set()

    def _checkpoint(self) -> None:
        self._context.checkpoint()
        if self._over:
            raise Cancelled

    def _has_enough(self) -> bool:
        self.sliced = self._enough is not None and self._spool.rows >= self._enough
        return self.sliced

    def run(self, values: Fillings, brake: Brake, token: str | None) -> None:
        try:
            if self._reading.each:
                self._for_each(self._reading.each, values)
                return
            self.brake = brake
            for page in self._pages(Chain("", self._reading.endpoint, values, start=token)):
                first, last = (parse_mark(text or "") for text in page.cursors)
                self.brake, self.delta = self.brake.after(first, last), page.delta or self.delta
                if page.next and (stop := self.brake.stop):
                    self.stop = stop
                    return
        finally:
            self._over = True

    def _capped(self, chain: Chain) -> Iterator[Page]:
        for number, page in enumerate(self._pages(chain), 1):
            yield page
            if page.next and number == chain.endpoint.max_pages:
                self.capped.add("max_pages")
                return

    def _items(self, each: Each, values: Fillings) -> Iterator[Item]:
        listed = self._capped(Chain("list", each.listing, values, lists=True)) if each.listing else ()
        items: Iterable[Item] = each.values or (item for page in listed for item in page.items)
        seen, taken = set[str](), 0
        for item in items:
            if self._has_enough():
                return
            if each.dedupe:
                if (text := _item_json(item)) in seen:
                    continue
                seen.add(text)
            if taken == each.max_items:
                self.capped.add("max_items")
                return
            taken += 1
            yield item

    def _for_each(self, each: Each, values: Fillings) -> None:
        endpoint = self._reading.endpoint
        bound = sorted(name for name in endpoint.template.names if name.startswith("item."))

        def read(numbered: tuple[int, Item]) -> None:
            number, item = numbered
            own = {name: scalar_of(item[name.removeprefix("item.")]) for name in bound}
            if lacking := next((name for name in bound if own[name] is None), None):
                message = f"{lacking} is missing, null or nested in item {number}"
                raise ConnectorError(Code.UNSENDABLE, message, "correct its pointer under `fields`")
            deque(self._capped(Chain(f"item {number}", endpoint, {**values, **own}, item)), maxlen=0)

        for_all(read, enumerate(self._items(each, values), 1), each.concurrency, self._checkpoint)

    def _request(self, chain: Chain, position: Position) -> Request:
        endpoint = chain.endpoint
        request = pages.request_at(
            position, endpoint.paging, endpoint.template, self._client.server.base_url, chain.values
        )
        if chain.start is None or position.url:
            return request
        in_query = position != pages.first_position(endpoint.paging) and endpoint.paging.location == "query"
        token = [(endpoint.paging.param, position.value.text)] if position.value and in_query else []
        return request._replace(url=with_params(chain.start, token))

    def _pages(self, chain: Chain) -> Iterator[Page]:
        paging, spool = chain.endpoint.paging, self._spool
        trail = pages.Trail(chain.endpoint.template.path, chain.endpoint.max_pages)
        position, ahead = pages.first_position(paging), dict[int, Task[Fetched]]()
        inherited: tuple[Position, Page] | None = None
        for number in count():
            trail.visit(self._request(chain, position))
            if page := spool.earlier.get(key := f"{chain.key}/{number}"):
                inherited = position, page
            else:
                if inherited:
                    self._check_in_place(chain, number - 1, *inherited)
                    inherited = None
                if paging.concurrency > 1:
                    most = max(
                        number + 1, min(number + paging.concurrency, chain.endpoint.max_pages or pages.MOST_PAGES)
                    )
                    for later in (later for later in range(number, most) if later not in ahead):
                        ahead[later] = Task(partial(self._fetch, chain, pages.numbered(paging, later), later))
                fetched = ahead.pop(number).result(self._checkpoint) if ahead else self._fetch(chain, position, number)
                page = self._keep(key, chain, number, fetched)
            trail.received(page.records, page.digest)
            self.passed_over += [page.passed_over] if page.passed_over else []
            yield page
            if page.next is None or self._has_enough():
                return
            position = page.next

    def _check_in_place(self, chain: Chain, number: int, position: Position, before: Page) -> None:
        """If an earlier row has gone or moved, an unread one has slid onto this page. A link may hide an offset too."""
        now = self._fetch(chain, position, number).page
        if (now.records, now.digest) != (before.records, before.digest):
            raise Shifted

    def _keep(self, key: str, chain: Chain, number: int, fetched: Fetched) -> Page:
        page, records, at = fetched
        if (longest := max(map(len, records), default=0)) > limits.RECORD_BYTES:
            message = f"a record on page {number + 1} is larger than {limits.RECORD_BYTES // 2**20} MiB"
            raise ConnectorError(Code.PAST_LIMIT, message, "point `items` at the array of records")
        if self.brake.needs_cursors:
            page = page._replace(cursors=self._cursors(records))
        start = line_start(number, at if self._reading.raw else "", _item_json(chain.item) if chain.item else "0")
        told = [text for text in (page.delta, *(page.next or ())) if text]
        self._spool.add(key, page, start, records, longest, not told or self._client.is_clean(str(told)))
        self._context.progress(self._spool.rows, self._spool.size)
        self.fetched += 1
        self.filled += bool(records)
        return page

    def _fetch(self, chain: Chain, position: Position, number: int) -> Fetched:
        request, each = self._request(chain, position), self._reading.each
        missable = bool(each and each.skips_missing and chain.item)
        situation = Situation(chain.endpoint.rules, number == 0, chain.start is not None, missable)
        action, answer = self._context.request(lambda: self._client.send(request, situation, self._caller))
        if action != "accept":
            return Fetched(Page(passed_over=str(answer.status)))
        try:
            return self._taken_apart(chain, position, answer)
        except Malformed as fault:
            said = self._client.excerpt(f"the answer to {request.method} {answer.url} {fault}")
            raise ConnectorError(Code.BAD_RESPONSE, said, "check `path`, and the pointers such as `items`") from None

    def _taken_apart(self, chain: Chain, position: Position, answer: Answer) -> Fetched:
        endpoint, reading, empty = chain.endpoint, self._reading, answer.status == 204
        document = Document.of(b"null" if empty else answer.body, answer.headers.get("content-type", ""), reading.raw)
        if (
            endpoint.error_pointer is not None
            and not empty
            and (complaint := document.complaint(endpoint.error_pointer))
        ):
            message = f"{endpoint.template.path} reports an error: {self._client.excerpt(complaint)}"
            raise ConnectorError(Code.REFUSED_BY_SERVER, message, "correct the request")
        records = [] if empty else document.records(endpoint.items)
        following = pages.following(
            endpoint.paging, position, len(records), self._lead(endpoint.paging, document, answer)
        )
        delta = None if reading.delta_pointer is None else document.scalar(reading.delta_pointer)
        digest = zlib.crc32(b"".join(records[:: 1 + len(records) // _DIGESTED]))
        page = Page(len(records), following, digest, delta and self._client.link(delta.text, answer.url))
        if chain.lists and reading.each:
            return Fetched(page._replace(items=[_item(Document(record), reading.each) for record in records]))
        return Fetched(page, records, f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}")

    def _lead(self, paging: Paging, document: Document, answer: Answer) -> Position | None:
        if paging.strategy == "link_header":
            link = pages.next_link(answer.headers.get("link", ""))
            return None if link is None else Position(url=self._client.link(link, answer.url))
        if paging.header:
            return Position(filling(text)) if (text := answer.headers.get(paging.header)) else None
        if paging.pointer is None or (found := document.scalar(paging.pointer)) is None:
            return None
        return (
            Position(found) if paging.strategy == "cursor" else Position(url=self._client.link(found.text, answer.url))
        )


def _item(record: Document, each: Each) -> Item:
    return {name: bytes(record.at(pointer) or b"null").decode() for name, pointer in each.fields.items()}


def _item_json(item: Item) -> str:
    return "{" + ",".join(f"{json.dumps(name)}:{value}" for name, value in item.items()) + "}"
