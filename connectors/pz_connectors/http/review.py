"""The rules between options, and the other answers that the core asks of the spec."""

import re

from pz_connectors.http.bindings import BINDING, BOUNDS
from pz_connectors.http.checking import Checker
from pz_connectors.http.options import FETCHED_AT, KEY, PAGE
from pz_connectors.http.reads import Reading, check_path, raw_columns, reading_of
from pz_connectors.http.server import server_of
from pz_connectors.http.urls import HEADER_NAME, OWN_HEADERS, joined
from pz_pure.codes import Code
from pz_pure.columns.types import Column, header_key
from pz_pure.options import Options
from pz_pure.problems import Problem
from pz_pure.spec import Location, Side

IN_CLEAR = "is plain http, so the credentials travel unencrypted"
_COPIES_OF_A_PAGE = 3


def of_connection(options: Options) -> list[Problem]:
    check = Checker(options, [])
    check.need(not server_of(options, check.found).in_clear, "base_url", IN_CLEAR, "use https", Code.RISKY_OPTION)
    return check.found


def of_side(side: Side) -> list[Problem]:
    check = Checker(side.options, [])
    if side.direction == "write":
        _review_write(check, side.merge_keys)
        return check.found
    reading, server = reading_of(side.options, side.contract, check.found), server_of(side.connection, [])
    taken = {name.lower() for name in (*server.headers, *server.credentials.headers)}
    for paging in (endpoint.paging for endpoint in reading.endpoints):
        secret = server.credentials.param and server.credentials.param[0] in {paging.param, paging.size_param} - {""}
        clash = secret if paging.location == "query" else paging.location == "header" and paging.param.lower() in taken
        check.need(not clash, "pagination", "uses a name that the connection sets", "rename one of the two")
    descends = check.text("cursor_order") == "desc" and check.has("max_pages")
    hint = "remove it; `stop_at_watermark` shortens a descending crawl safely"
    check.need(not descends, "max_pages", "would skip the older rows of a descending read", hint, Code.CAPPED_DESCENT)
    return check.found


def _review_write(check: Checker, keys: tuple[str, ...] | None) -> None:
    path, header = check.text("path"), check.text("idempotency_key_header")
    check_path(check)
    check.need(not BINDING.search(path), "path", "of a write takes no bindings", f"use {KEY} in a merge")
    named = HEADER_NAME.fullmatch(header) and header.lower() not in OWN_HEADERS
    check.need(named, "idempotency_key_header", "cannot be a header's name", "choose another")
    if keys is None:
        check.need(KEY not in path, "path", f"holds {KEY}, but the write is not a merge", "set `strategy: merge`")
        return
    check.need(KEY in path, "path", f"of a merge must hold {KEY}", f"write it like /orders/{KEY}")
    check.need(len(keys) < 2, "keys", "of an HTTP merge must be one column", "combine them in the pipeline")
    check.forbid(("body_format", "rows_per_request"), "a merge")


def of_sync(side: Side, kind: str | None, windowed: bool) -> list[Problem]:
    check, reading = Checker(side.options, []), reading_of(side.options, side.contract, [])
    for name in sorted(reading.names.intersection(BOUNDS)):
        hint = "add `sync`, or compare the cursor with watermark()" if kind is None else "add a window, or remove it"
        check.need(
            kind and (windowed or name == "watermark"), "path", f"or its request binds {name}, which has no value", hint
        )
    check.need(
        kind or not side.options.flag("stop_at_watermark"), "stop_at_watermark", "needs a watermark", "add `sync`"
    )
    if kind or reading.delta_pointer is not None:
        skips = any(rule.action == "skip" for endpoint in reading.endpoints for rule in endpoint.rules)
        hint = "use `on_missing: skip` for items that are gone, or read in full"
        check.need(not skips, "on_status", "could skip rows that state then passes", hint, Code.SKIPS_WITH_STATE)
    if kind:
        same = not check.has("cursor") or header_key(check.text("cursor")) == header_key(side.cursor or "")
        check.need(same, "cursor", f"differs from the watermark's, '{side.cursor}'", "use one name")
        _review_cursor(check, side, reading, kind)
    return check.found


def _review_cursor(check: Checker, side: Side, reading: Reading, kind: str) -> None:
    if reading.each:
        capped = reading.each.max_items or any(endpoint.max_pages for endpoint in reading.endpoints)
        check.need(
            not capped, "for_each", "with a cap would leave rows behind the watermark", "remove max_items and max_pages"
        )
    check.need(
        not (reading.raw and side.cursor in (PAGE, FETCHED_AT)),
        "sync",
        "needs a cursor from the records",
        "set 'cursor' and 'cursor_type'",
    )
    if form := reading.form:
        daily = form.unit[0] in "yMd"
        fits = kind == "timestamp" or (kind == "date" and daily)
        check.need(fits, "watermark_format", f"does not fit a cursor of type {kind}", "remove it")
        hint = "merge the rows, or use a finer format"
        exact = kind != "timestamp" or not daily
        check.need(
            exact, "watermark_format", "is coarse, so every run fetches whole days again", hint, Code.RISKY_OPTION
        )


def default_contract(side: Side) -> tuple[Column, ...]:
    return raw_columns(side.options)


def locate(side: Side) -> Location:
    base = re.sub("[?#].*", "", side.connection.text("base_url") or "")
    return Location(joined(base, side.options.text("path") or f"/{side.entity}"))


def memory(options: Options) -> int:
    return _COPIES_OF_A_PAGE * (options.integer("max_response_mb") or 256) * 2**20
