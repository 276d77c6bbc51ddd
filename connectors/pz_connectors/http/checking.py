"""Reads the blocks inside options, and collects what is wrong with them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Items, Scalar
from pz_pure.options import Option, Options, Schema, as_map, read_options
from pz_pure.problems import Problem

_POINTER = re.compile(r"(?:/(?:[^~/]|~[01])*)*")


def is_pointer(text: object) -> bool:
    return isinstance(text, str) and bool(_POINTER.fullmatch(text))


class Checker(NamedTuple):
    options: Options
    found: list[Problem]
    references: bool = False

    @staticmethod
    def word(doc: Entries, key: str) -> str:
        return entry.value.text if (entry := doc.find(key)) and isinstance(entry.value, Scalar) else ""

    def has(self, key: str) -> bool:
        """Whether the user set it."""
        return key in self.options.values and self.options.doc.find(key) is not None

    def text(self, key: str) -> str:
        return self.options.text(key) or ""

    def need(self, holds: object, key: str, fault: str, hint: str, code: Code = Code.BAD_OPTION) -> None:
        if not holds:
            self.found.append(Problem(code, f"'{key}' {fault}", self.options.at(key), hint))

    def forbid(self, keys: tuple[str, ...], beside: str) -> None:
        for key in keys:
            self.need(not self.has(key), key, f"does not go with {beside}", "remove one of the two")

    def pointer(self, key: str) -> str | None:
        text = self.options.text(key)
        self.need(text is None or is_pointer(text), key, "is not a JSON pointer", "write it like /data/items")
        return text

    def texts(self, key: str) -> list[tuple[str, str]]:
        """A map's values as they were written. A list gives several, and null gives none."""
        pairs = []
        for _, name, value in self.options.section(key).entries:
            for each in value.items if isinstance(value, Items) else (value,):
                self.need(isinstance(each, Scalar), key, f"has a map under {name!r}", "put quotes around {{ ... }}")
                if isinstance(each, Scalar) and each.value is not None:
                    pairs.append((name, str.__str__(each.text)))
        return pairs

    def block(self, doc: Doc, what: str, schema: Schema) -> "Checker | None":
        """None if it breaks its schema."""
        before = len(self.found)
        entries = as_map(doc, what, Code.BAD_OPTION, self.found)
        options = read_options(entries, schema, what, Code.BAD_OPTION, self.found, references=self.references)
        return self._replace(options=options) if len(self.found) == before else None

    def section(self, key: str, schema: Schema) -> "Checker | None":
        entry = self.options.doc.find(key)
        return self.block(entry.value._replace(at=entry.at), key, schema) if entry and self.has(key) else None

    def variant(self, key: str, tag: str, schemas: Mapping[str, Schema]) -> "Checker | None":
        """A block whose keys depend on the value of its `tag`."""
        doc, first = self.options.section(key), Option(tag, "text", "which kind", required=True, choices=tuple(schemas))
        if self.has(key) and (kind := self.word(doc, tag)) not in schemas:
            return self.block(doc.only(tag)._replace(at=self.options.at(key)), key, (first,))
        return self.section(key, (first, *schemas[kind])) if self.has(key) else None
