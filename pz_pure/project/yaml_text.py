"""YAML text becomes a Doc, within the limits on nesting and aliases."""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from returns.result import Failure, Result, Success

from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Entry, Items, Scalar, unquoted
from pz_pure.problems import Place, Problem, Refusal

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LOOKALIKES = {"\t": "a tab", "\xa0": "a no-break space", "\u201c": "a typographic quote", "```": "a code fence"}


def parse_yaml(file: str, text: str) -> Result[Doc, Problem]:
    try:
        return Success(_Builder(file, yaml.parse(text, Loader=_LOADER)).document())
    except Refusal as refusal:
        return Failure(refusal.problem)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
        cause = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be parsed")
        return Failure(Problem(Code.BAD_YAML, f"invalid YAML: {cause}", Place(file, line), _next_step(text, line)))


def _next_step(text: str, line: int) -> str:
    nearby = "\n".join(text.split("\n")[max(0, line - 2) : line])
    for characters, name in _LOOKALIKES.items():
        if characters in nearby:
            return f"this line or the one above has {name}; remove it, and indent with spaces"
    if bare := re.match(r"[^{\[]*(?<!\$)[{\[].*?(?<=[\s,\[])(\$\{\w+\})", nearby.rpartition("\n")[2]):
        return f'inside {{...}} or [...], a variable needs quotes: write "{bare[1]}"'
    return "check the indentation, and quote a value that holds `: ` or starts with a symbol such as *, { or %"


class _Builder:
    def __init__(self, file: str, events: Iterator[Any]) -> None:
        self._file = file
        self._events = events
        self._anchors: dict[str, tuple[Doc, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Doc:
        documents = [self._doc(next(self._events), 0) for e in self._events if isinstance(e, yaml.DocumentStartEvent)]
        filled = [doc for doc in documents if not (isinstance(doc, Scalar) and not doc.text)]
        if len(filled) > 1:
            raise Refusal(Code.BAD_YAML, "the file holds several YAML documents", filled[1].at, "remove the `---`")
        return filled[0] if filled else Scalar(Place(self._file, 1), "", None)

    def _count(self, values: int, depth: int, at: Place) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > limits.NESTING:
            raise Refusal(Code.PAST_LIMIT, f"YAML is nested more than {limits.NESTING} deep", at, "flatten it")
        if self._values > limits.YAML_VALUES:
            message = f"with its aliases expanded the file holds more than {limits.YAML_VALUES} values"
            raise Refusal(Code.PAST_LIMIT, message, at, "use fewer aliases")

    def _doc(self, event: Any, depth: int) -> Doc:
        at = Place(self._file, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                hint = "define the anchor first, or quote a value that starts with *"
                raise Refusal(Code.BAD_YAML, "an alias refers to no finished anchor", at, hint)
            doc, values, height = self._anchors[event.anchor]
            self._count(values, depth + height, at)
            return doc
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise Refusal(Code.BAD_YAML, "YAML tags are not supported", at, "quote a value that starts with !")
        before, deepest, self._deepest = self._values, self._deepest, depth
        self._count(1, depth, at)
        if isinstance(event, yaml.ScalarEvent):
            quoted = bool(event.style or event.tag)
            doc = Scalar(at, event.value, event.value if quoted else unquoted(event.value), quoted)
        elif isinstance(event, yaml.SequenceStartEvent):
            doc = Items(at, tuple(self._children(depth)))
        else:
            doc = self._map(at, self._children(depth))
        if event.anchor:
            self._anchors[event.anchor] = doc, self._values - before, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return doc

    def _children(self, depth: int) -> Iterator[Doc]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._doc(event, depth + 1)

    def _map(self, at: Place, children: Iterator[Doc]) -> Entries:
        own: dict[str, Entry] = {}
        merged: dict[str, Entry] = {}
        for key in children:
            value = next(children)
            if not isinstance(key, Scalar):
                raise Refusal(Code.BAD_YAML, "a key must be text", key.at, "quote a value that starts with { or [")
            if key.text == "<<" and not key.quoted:
                for base in value.items if isinstance(value, Items) else (value,):
                    if not isinstance(base, Entries):
                        raise Refusal(Code.BAD_YAML, "`<<` merges only maps", key.at, "point the alias at a map")
                    merged = {entry.key: entry for entry in base.entries} | merged
            elif key.text in own:
                hint = f"keep one of them; the first is on line {own[key.text].at.line}"
                raise Refusal(Code.BAD_YAML, f"duplicate key '{key.text}'", key.at, hint)
            else:
                own[key.text] = Entry(key.at, key.text, value)
        return Entries(at, tuple((merged | own).values()))
