"""A request's template, and the request that it becomes. Each value is escaped for its place, and expanded once."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from html import escape
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from pz_connectors.abi import ConnectorError
from pz_connectors.http.urls import encoded, is_segment, joined, with_params
from pz_pure.codes import Code
from pz_pure.document import Value

BINDING = re.compile(r"\{\{\s*(.*?)\s*\}\}")
BOUNDS = ("watermark", "window_upper")
JSON_TYPE, FORM_TYPE = "application/json", "application/x-www-form-urlencoded"
_QUOTED = re.compile(rf'"\{{\{{\s*([\w.]+)\s*\}}\}}"|{BINDING.pattern}')


class Filling(NamedTuple):
    """A binding's value as text, and as JSON."""

    text: str
    json: str


class Verbatim(str):
    """JSON text that goes into a body as it is."""


Fillings = Mapping[str, Filling | None]


class Request(NamedTuple):
    method: str
    url: str
    body: bytes | None = None
    headers: tuple[tuple[str, str], ...] = ()


class Template(NamedTuple):
    method: str
    path: str
    query: tuple[tuple[str, str], ...] = ()
    body: Value = None
    form: tuple[tuple[str, str], ...] | None = None
    content_type: str = JSON_TYPE

    @property
    def names(self) -> set[str]:
        texts = (self.path, *(value for _, value in (*self.query, *(self.form or ()))), *_strings(self.body))
        return {name for text in texts for name in BINDING.findall(text)}


def _strings(value: Value) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def filling(text: str, is_number: bool = False) -> Filling:
    return Filling(text, text if is_number else json.dumps(text))


def _filled(text: str, values: Fillings, spell: Callable[[str], str] = str) -> str | None:
    """None if a binding has no value yet."""
    if not all(map(values.get, BINDING.findall(text))):
        return None
    return BINDING.sub(lambda match: spell(own.text) if (own := values[match[1]]) else "", text)


def _params(pairs: tuple[tuple[str, str], ...], values: Fillings) -> list[tuple[str, str]]:
    return [(name, text) for name, value in pairs if (text := _filled(value, values)) is not None]


def path_of(template: str, values: Fillings) -> str:
    path = _filled(template, values, lambda text: quote(text, safe=""))
    if path is None:
        hint = "move it to `query`, or give the read a window with `initial`"
        raise ConnectorError(Code.UNSENDABLE, f"a binding in the path {template} has no value yet", hint)
    segments = zip(template.partition("?")[0].split("/"), path.partition("?")[0].split("/"), strict=True)
    if not all(is_segment(new) for old, new in segments if new != old):
        message = f"a value makes a segment of {template} empty, . or .."
        raise ConnectorError(Code.UNSENDABLE, message, "leave such items out")
    return path


def _tree(value: Value, values: Fillings) -> Value:
    match value:
        case str() if (whole := BINDING.fullmatch(value)) and whole[1] in values:
            return Verbatim(own.json) if (own := values[whole[1]]) else None
        case str():
            return _filled(value, values)
        case list():
            return [_tree(each, values) for each in value]
        case dict():
            return {key: _tree(each, values) for key, each in value.items()}
    return value


def _json(value: Value) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{_json(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    return str(value) if isinstance(value, Verbatim) else repr(value) if isinstance(value, float) else json.dumps(value)


def _placed(tree: Value, steps: list[str], value: Value) -> Value:
    if not steps:
        return value
    if isinstance(tree, list) and steps[0].isdecimal() and (at := int(steps[0])) < len(tree):
        return [*tree[:at], _placed(tree[at], steps[1:], value), *tree[at + 1 :]]
    own = tree if isinstance(tree, dict) else {}
    return {**own, steps[0]: _placed(own.get(steps[0]), steps[1:], value)}


def steps_of(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def escaped(key: str) -> str:
    """The pointer to a key."""
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _text_body(text: str, content_type: str, values: Fillings) -> str:
    def in_json(match: re.Match[str]) -> str:
        own = values.get(match[1] or match[2])
        return "null" if own is None else json.dumps(own.text) if match[1] else json.dumps(own.text)[1:-1]

    if "json" in content_type:
        return _QUOTED.sub(in_json, text)
    spell: Callable[[str], str] = quote_plus if FORM_TYPE in content_type else escape if "xml" in content_type else str
    return BINDING.sub(lambda match: spell(own.text) if (own := values.get(match[1])) else "", text)


def request_of(
    template: Template, base_url: str, values: Fillings, location: str = "query", extra: Mapping[str, Filling] = {}
) -> Request:
    """`extra` are the parameters that choose a page, and `location` says where they go."""
    texts = [(name, own.text) for name, own in extra.items()]
    url = with_params(joined(base_url, path_of(template.path, values)), _params(template.query, values))
    url = with_params(url, texts) if location == "query" else url
    headers, body = tuple(texts) if location == "header" else (), None
    if template.form is not None:
        body = "&".join(encoded(_params(template.form, values)))
    elif isinstance(template.body, str):
        body = _text_body(template.body, template.content_type, values)
    elif template.body is not None or location == "body":
        tree = _tree({} if template.body is None else template.body, values)
        for name, own in extra.items() if location == "body" else ():
            tree = _placed(tree, steps_of(name) if name.startswith("/") else [name], Verbatim(own.json))
        body = _json(tree)
    if body is None:
        return Request(template.method, url, None, headers)
    return Request(template.method, url, body.encode(), (*headers, ("Content-Type", template.content_type)))
