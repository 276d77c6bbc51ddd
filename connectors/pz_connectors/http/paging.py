"""Which page comes next, and when a crawl has reached its end."""

import re
from typing import NamedTuple

from pz_connectors.abi import ConnectorError
from pz_connectors.http.bindings import Filling, Fillings, Request, Template, filling, request_of
from pz_connectors.http.checking import Checker, is_pointer
from pz_connectors.http.options import PAGINATION
from pz_connectors.http.urls import HEADER_NAME, OWN_HEADERS
from pz_pure.codes import Code

MOST_PAGES = 50_000
_SAME_IN_A_ROW = 3
_LINK = re.compile(r'<([^>]*)>((?:\s*;\s*[\w*-]+\s*(?:=\s*(?:"(?:[^"\\]|\\.)*"|[^;,]*))?)*)')
_LINK_PARAM = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;,]*))')


class Paging(NamedTuple):
    strategy: str = "none"
    param: str = ""
    start: int = 0
    size_param: str = ""
    size: int | None = None
    stop_on_short: bool = False
    location: str = "query"
    pointer: str | None = None
    header: str | None = None
    concurrency: int = 1


class Position(NamedTuple):
    """Where a page is: at a number or offset, a token, or a link. The first page may need none."""

    value: Filling | None = None
    url: str | None = None


def paging_of(parent: Checker, template: Template) -> Paging:
    if (check := parent.variant("pagination", "strategy", PAGINATION)) is None:
        return Paging()
    own, text = check.options, check.text
    paging = Paging(
        text("strategy"),
        text("param"),
        own.integer("start") or 0,
        text("size_param"),
        own.integer("size"),
        own.flag("stop_on_short_page"),
        text("location") or "query",
        check.pointer("pointer"),
        text("header").lower() or None,
        own.integer("concurrency") or 1,
    )
    for key in ("size_param", "stop_on_short_page"):
        check.need(paging.size or not check.has(key), key, "needs 'size'", "add it")
    check.need(paging.size_param or paging.stop_on_short or not paging.size, "size", "needs 'size_param'", "add it")
    check.need(not paging.param or paging.param != paging.size_param, "param", "equals 'size_param'", "rename one")
    if paging.strategy == "cursor":
        check.need(
            check.has("pointer") != check.has("header"), "param", "needs one of 'pointer' and 'header'", "set one"
        )
    if paging.location == "body":
        fits = template.method == "POST" and template.form is None and isinstance(template.body, dict | None)
        check.need(fits, "location", "body needs a POST whose body is a JSON map", "set `method: post`")
        for key in ("param", "size_param"):
            check.need(
                is_pointer(text(key)) or text(key)[0] != "/", key, "is not a JSON pointer", "write it like /page"
            )
    if paging.location == "header":
        free = paging.param.lower() not in (*OWN_HEADERS, "authorization", "content-type")
        check.need(free and HEADER_NAME.fullmatch(paging.param), "param", "cannot be a header's name", "choose another")
    return paging


def numbered(paging: Paging, steps: int) -> Position:
    """So many pages, or records, after the start."""
    return Position(filling(str(paging.start + steps), is_number=True))


def first_position(paging: Paging) -> Position:
    return numbered(paging, 0) if paging.strategy in ("page", "offset") else Position()


def following(paging: Paging, position: Position, records: int, lead: Position | None) -> Position | None:
    """`lead` is the link or token that the page gave. Only pages that are counted end when they are empty."""
    if paging.strategy not in ("page", "offset"):
        return None if paging.strategy == "none" else lead
    if not records or (paging.stop_on_short and records < (paging.size or 0)):
        return None
    passed = int(position.value.text) - paging.start if position.value else 0
    return numbered(paging, passed + (1 if paging.strategy == "page" else records))


def request_at(position: Position, paging: Paging, template: Template, base_url: str, values: Fillings) -> Request:
    extra = {paging.param: position.value} if position.value else {}
    if paging.size and paging.size_param:
        extra[paging.size_param] = filling(str(paging.size), is_number=True)
    request = request_of(template, base_url, values, paging.location, extra)
    return request._replace(url=position.url) if position.url else request


def next_link(header: str) -> str | None:
    for link in _LINK.finditer(header):
        relation = next((a or b for name, a, b in _LINK_PARAM.findall(link[2]) if name.lower() == "rel"), "")
        if "next" in relation.lower().split():
            return link[1]
    return None


class Trail:
    """The pages of one crawl so far. It refuses to go round in a circle."""

    def __init__(self, name: str, max_pages: int | None) -> None:
        self._name, self._most = name, MOST_PAGES + (max_pages or 0)
        self._visited: set[int] = set()
        self._last, self._same = 0, 0

    def visit(self, request: Request) -> None:
        if hash(request) in self._visited:
            message = f"page {len(self._visited)} of {self._name} leads to a page that was read already"
            raise ConnectorError(Code.ENDLESS_PAGES, message, "check that `pagination` names the API's next token")
        if len(self._visited) >= self._most:
            message = f"{self._name} has more than {self._most} pages"
            raise ConnectorError(Code.PAST_LIMIT, message, "ask for larger pages, or set `max_pages`")
        self._visited.add(hash(request))

    def received(self, records: int, digest: int) -> None:
        self._last, self._same = digest, self._same + 1 if records and digest == self._last else 1
        if self._same >= _SAME_IN_A_ROW:
            message = f"{self._name} gave the same records for {_SAME_IN_A_ROW} pages in a row"
            raise ConnectorError(Code.ENDLESS_PAGES, message, "check that the API knows the `param` of `pagination`")
