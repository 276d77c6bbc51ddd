"""YAML as it is written: where each node starts and ends in the text, with aliases and merges left as they are."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, cast

import yaml

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Span(NamedTuple):
    kind: Literal["scalar", "alias", "list", "map"]
    start: int
    end: int
    anchor: str | None = None
    """The one that it defines, or for an alias the one that it refers to."""
    text: str = ""
    style: str = ""
    """A scalar's quote, `|` or `>`, or `flow` for a collection in brackets."""
    children: "tuple[Span, ...]" = ()

    @property
    def pairs(self) -> "list[tuple[Span, Span]]":
        return list(zip(self.children[::2], self.children[1::2], strict=True)) if self.kind == "map" else []

    @property
    def is_block(self) -> bool:
        return self.kind in ("list", "map") and self.style != "flow"

    @property
    def is_merge_key(self) -> bool:
        return self.text == "<<" and not self.style

    def walk(self) -> "Iterator[Span]":
        yield self
        for child in self.children:
            yield from child.walk()


def root_of(text: str) -> Span:
    """The text must be valid YAML, without a BOM. A file with no content has an empty scalar at its end."""
    events = yaml.parse(text, Loader=_LOADER)
    roots = [_span(next(events), events, text) for event in events if isinstance(event, yaml.DocumentStartEvent)]
    return next((root for root in roots if root.end > root.start), Span("scalar", len(text), len(text)))


def _span(event: Any, events: Iterator[Any], text: str) -> Span:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return Span("alias", start, end, event.anchor)
    if isinstance(event, yaml.ScalarEvent):
        if event.style in ("|", ">"):  # It takes in the line breaks below it, which count only under `+`.
            keeps = re.match(r"[^|>]*[|>]\d?\+", text[start:end])
            end = start + len(re.sub(r"(\r\n|\r|\n) *\Z", "", text[start:end]) if keeps else text[start:end].rstrip())
        return Span("scalar", start, end, event.anchor, event.value, event.style or "")
    children = []
    while not isinstance(last := next(events), yaml.CollectionEndEvent):
        children.append(_span(last, events, text))
    kind: Literal["list", "map"] = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
    end = cast("Any", last).end_mark.index if event.flow_style else children[-1].end
    return Span(kind, start, end, event.anchor, "", "flow" if event.flow_style else "", tuple(children))


def comments(text: str) -> list[str]:
    code, position = [], 0
    for span in root_of(text).walk():
        if span.kind == "scalar":
            header = re.match(r"[^\r\n]*", text[span.start : span.end]) if span.style in ("|", ">") else None
            code += [text[position : span.start], header[0] + "\n" if header else ""]
            position = span.end
    return [found.rstrip() for found in re.findall(r"#[^\r\n]*", "".join(code) + text[position:])]
