"""A read's options as typed values."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import NamedTuple
from urllib.parse import unquote

from pz_connectors.http import options as schemas
from pz_connectors.http.bindings import BINDING, BOUNDS, FORM_TYPE, JSON_TYPE, Template
from pz_connectors.http.checking import Checker, is_pointer
from pz_connectors.http.moments import NAMED, Format, is_pattern, zone_of
from pz_connectors.http.paging import Paging, paging_of
from pz_connectors.http.statuses import Rule, rules_of
from pz_pure.codes import Code
from pz_pure.columns.types import TIMESTAMP, VARCHAR, Column, DataType, header_key, parse_type
from pz_pure.document import Entries, Scalar
from pz_pure.options import Options
from pz_pure.problems import Problem, suggest
from pz_pure.spec import POINTERS

Item = Mapping[str, str]
"""Each field's value, as JSON."""
_RAW = (
    Column(schemas.PAYLOAD, VARCHAR),
    Column(schemas.PAGE, DataType("INTEGER")),
    Column(schemas.FETCHED_AT, TIMESTAMP),
)
_FIELD = re.compile("(?!pz_)[a-z_][a-z0-9_]*")


class Endpoint(NamedTuple):
    template: Template
    paging: Paging
    items: str
    error_pointer: str | None
    rules: tuple[Rule, ...]
    max_pages: int | None


class Each(NamedTuple):
    """`for_each`. Its items are `values`, or else come from the `listing`."""

    listing: Endpoint | None
    fields: Mapping[str, str]
    values: tuple[Item, ...]
    skips_missing: bool
    max_items: int | None
    dedupe: bool
    concurrency: int


class Reading(NamedTuple):
    endpoint: Endpoint
    each: Each | None
    raw: bool
    pointers: Mapping[str, str]
    """By column. One that has none takes the item's field, or else the record's key, of its name."""
    form: Format | None
    """Of the bounds."""
    run_date: tuple[int, Format]
    delta_pointer: str | None

    @property
    def endpoints(self) -> list[Endpoint]:
        return [self.endpoint, *filter(None, [self.each and self.each.listing])]

    @property
    def names(self) -> set[str]:
        return {name for endpoint in self.endpoints for name in endpoint.template.names}

    def sampled(self) -> "Reading":
        """One page, of one item."""
        each = self.each and self.each._replace(max_items=1, concurrency=1)
        return self._replace(endpoint=self.endpoint._replace(max_pages=1), each=each)


def raw_columns(options: Options) -> tuple[Column, ...]:
    item = [Column(schemas.ITEM, VARCHAR)] if "for_each" in options.values else []
    name, kind = options.text("cursor"), options.text("cursor_type")
    return *_RAW, *item, *([Column(name, parse_type(kind))] if name and kind else [])


def reading_of(options: Options, contract: Sequence[Column] | None, found: list[Problem]) -> Reading:
    """Adds each problem to `found`."""
    check = Checker(options, found)
    raw = contract is None or (tuple(contract) == raw_columns(options) and not options.doc.find("columns"))
    each = _each(check)
    endpoint = _endpoint(check, list(each.fields) if each else [], check.has("for_each") and not each)
    pointers = _raw_pointers(check) if raw else _pointers(check, contract or ())
    if each:
        check.need(not re.search("[?#]", check.text("path")), "path", "of an item cannot hold ? or #", "use `query`")
        check.need(
            endpoint.paging.concurrency == 1, "pagination", "of an item has no concurrency", "set it in for_each"
        )
    if check.has("delta_pointer"):
        check.forbid(("for_each", "max_pages"), "'delta_pointer'")
        check.need(endpoint.template.method == "GET", "delta_pointer", "needs method get", "remove 'method'")
        alone = endpoint.paging.concurrency == 1
        check.need(alone, "delta_pointer", "reads one page at a time", "remove concurrency")
    if options.flag("stop_at_watermark"):
        check.forbid(("for_each", "delta_pointer", "max_pages"), "'stop_at_watermark'")
        check.need(check.text("cursor_order") == "desc", "stop_at_watermark", "needs `cursor_order: desc`", "add it")
        check.need(
            endpoint.paging.concurrency == 1, "stop_at_watermark", "reads one page at a time", "remove concurrency"
        )
    reading = Reading(endpoint, each, raw, pointers, _form(check), _run_date(check), check.pointer("delta_pointer"))
    for key in ("watermark_format", "watermark_time_zone", "watermark_inclusive"):
        check.need(not check.has(key) or reading.names & set(BOUNDS), key, "has no binding to apply to", "remove it")
    check.need(not check.has("run_date") or "run_date" in reading.names, "run_date", "is not used", "remove it")
    return reading


def check_path(check: Checker) -> None:
    path = check.text("path")
    check.need(
        re.fullmatch(r"/[^#\x00-\x1f]*", path), "path", "must start with / and hold no #", "write it like /orders"
    )
    inside = ".." not in unquote(path.partition("?")[0]).split("/")
    check.need(inside, "path", "leaves 'base_url'", "shorten 'base_url' instead", Code.LEAVES_ROOT)


def _endpoint(check: Checker, fields: Sequence[str] = (), any_field: bool = False) -> Endpoint:
    path, body, as_form = check.text("path"), check.options.values.get("body"), check.text("body_format") == "form"
    check_path(check)
    check.need(body is None or check.text("method") == "post", "body", "needs `method: post`", "add it")
    check.need(isinstance(body, dict | list | str | None), "body", "must be a map, a list or text", "put it in quotes")
    check.need(
        isinstance(body, dict) or not check.has("body_format"), "body_format", "needs a map as 'body'", "remove it"
    )
    check.need(
        isinstance(body, str) or not check.has("content_type"), "content_type", "needs text as 'body'", "remove it"
    )
    template = Template(
        check.text("method").upper(),
        path,
        tuple(check.texts("query")),
        None if as_form else body,
        tuple(check.texts("body")) if as_form else None,
        FORM_TYPE if as_form else check.text("content_type") or JSON_TYPE,
    )
    known = [*BOUNDS, "run_date", *(f"item.{name}" for name in fields)]
    for name in sorted(template.names.difference(known)):
        key = next((key for key in ("query", "body") if name in str(check.options.values.get(key, ""))), "path")
        check.need(any_field, key, f"has the unknown binding {{{{ {name} }}}}", suggest(name, known))
    if isinstance(body, str) and "json" in template.content_type:
        plain = not any(name.startswith("item.") for name in BINDING.findall(body))
        check.need(
            plain, "body", "is JSON text, in which an item's value could change its meaning", "write it as a map"
        )
    return Endpoint(
        template,
        paging_of(check, template),
        check.pointer("items") or "",
        check.pointer("error_pointer"),
        rules_of(check),
        check.options.integer("max_pages"),
    )


def _each(parent: Checker) -> Each | None:
    if (check := parent.section("for_each", (*schemas.FOR_EACH, *schemas.REQUEST))) is None:
        return None
    options, listing = check.options, None
    if check.has("values"):
        check.forbid(("path", "fields", "max_items", *(option.name for option in schemas.REQUEST)), "'values'")
        values = tuple(map(_item, options.elements("values")))
        fields = dict.fromkeys(values[0], "") if values else {}
        alike = fields and all(item.keys() == fields.keys() for item in values)
        check.need(alike, "values", "must be maps with the same keys, of text, numbers or booleans", "write [{id: 1}]")
    else:
        values, fields = (), dict(check.texts("fields"))
        check.need(
            fields and all(map(is_pointer, fields.values())), "fields", "must map names to pointers", "write {id: /id}"
        )
        listing = _endpoint(check)
        check.need(listing.paging.concurrency == 1, "pagination", "of a list has no concurrency", "set it in for_each")
    for name in fields:
        hint = "use lower-case letters, digits and _, and start with neither a digit nor pz_"
        check.need(_FIELD.fullmatch(name), "fields" if listing else "values", f"cannot name a field {name!r}", hint)
    skips, concurrency = check.text("on_missing") == "skip", options.integer("concurrency") or 1
    return Each(listing, fields, values, skips, options.integer("max_items"), options.flag("dedupe"), concurrency)


def _item(doc: object) -> Item:
    """Empty unless the document is a map of scalars."""
    entries = doc.entries if isinstance(doc, Entries) else ()
    scalars = {key: own for _, key, own in entries if isinstance(own, Scalar) and own.value is not None}
    item = {
        k: s.text if isinstance(s.value, float) else json.dumps(s.value, ensure_ascii=False) for k, s in scalars.items()
    }
    return item if len(item) == len(entries) else {}


def _raw_pointers(check: Checker) -> dict[str, str]:
    name, pointer = check.text("cursor"), check.pointer("cursor_pointer")
    check.need(check.has("cursor_type") or not name, "cursor", "needs 'cursor_type'", "add it, or declare `columns`")
    for key in ("cursor_type", "cursor_pointer"):
        check.need(name or not check.has(key), key, "needs 'cursor'", "add it")
    taken = header_key(name) in (*(column.name for column in _RAW), schemas.ITEM)
    check.need(not taken, "cursor", "has the name of another column", "rename it, and set 'cursor_pointer'")
    return {} if pointer is None else {name: pointer}


def _pointers(check: Checker, contract: Sequence[Column]) -> dict[str, str]:
    check.forbid(("cursor_type", "cursor_pointer"), "'columns'")
    names = [column.name for column in contract]
    declared = not check.has("cursor") or header_key(check.text("cursor")) in map(header_key, names)
    check.need(declared, "cursor", "is not in 'columns'", suggest(check.text("cursor"), names))
    given = check.options.values.get(POINTERS)
    pointers = {name: str(pointer) for name, pointer in given.items()} if isinstance(given, dict) else {}
    for name, pointer in pointers.items():
        check.need(
            is_pointer(pointer), "columns", f"gives '{name}' something that is no JSON pointer", "write it like /a/b"
        )
    return pointers


def _zoned(check: Checker, key: str, pattern: str, epoch: bool = False) -> Format:
    zone = zone_of(check.text(key) or "UTC")
    check.need(zone, key, "is not a time zone", "write it like Europe/Oslo")
    return Format(pattern, zone or UTC, epoch)


def _form(check: Checker) -> Format | None:
    name = check.text("watermark_format")
    local = name not in ("", "iso8601", "epoch_s", "epoch_ms")
    check.need(
        local or not check.has("watermark_time_zone"), "watermark_time_zone", "needs `date` or a pattern", "remove it"
    )
    if name and name not in NAMED and not is_pattern(name):
        hint = suggest(name, NAMED, "use yyyy, MM, dd, HH, mm, ss and fff, from the year down without a gap")
        check.need(False, "watermark_format", "is neither a known name nor a pattern", hint)
        return None
    return _zoned(check, "watermark_time_zone", NAMED.get(name, name), name.startswith("epoch")) if name else None


def _run_date(parent: Checker) -> tuple[int, Format]:
    if (check := parent.section("run_date", schemas.RUN_DATE)) is None:
        return 0, Format(NAMED["date"])
    check.need(
        is_pattern(check.text("format"), "yMd", whole=False), "format", "is not a date pattern", "use yyyy, MM and dd"
    )
    return check.options.integer("offset_days") or 0, _zoned(check, "timezone", check.text("format"))
