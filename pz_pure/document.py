"""Configuration with its positions. YAML files and template call arguments both become this tree."""

import re
from typing import NamedTuple, Self, TypeAlias

from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.problems import Place, Refusal


class Written(float):
    """A number that prints with the digits it was written with, however many there are."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text

    def __neg__(self) -> "Written":
        return Written(self.text[1:] if self.text[0] == "-" else f"-{self.text}")


Atom: TypeAlias = bool | int | float | str | None
Value: TypeAlias = "Atom | list[Value] | dict[str, Value]"


class Scalar(NamedTuple):
    at: Place
    text: str
    value: Atom
    quoted: bool = False


class Items(NamedTuple):
    at: Place
    items: "tuple[Doc, ...]"


class Entry(NamedTuple):
    at: Place
    key: str
    value: "Doc"


class Entries(NamedTuple):
    at: Place
    entries: tuple[Entry, ...] = ()

    def find(self, key: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.key == key), None)

    def without(self, *keys: str) -> "Entries":
        return Entries(self.at, tuple(entry for entry in self.entries if entry.key not in keys))

    def only(self, *keys: str) -> "Entries":
        return Entries(self.at, tuple(entry for entry in self.entries if entry.key in keys))


Doc: TypeAlias = Scalar | Items | Entries

_WORDS: dict[str, Atom] = {"": None, "~": None}
for _word, _value in (("null", None), ("true", True), ("false", False)):
    _WORDS |= dict.fromkeys((_word, _word.title(), _word.upper()), _value)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+(?:[eE][-+]?[0-9]+)?)?")


def unquoted(text: str) -> Atom:
    """What a bare word means. Only plain spellings are typed, so `NO`, `007` and `1:30` stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return Written(text) if number[1] else int(text)
    return text


def is_null(doc: Doc) -> bool:
    return isinstance(doc, Scalar) and doc.value is None


def value_of(doc: Doc) -> Value:
    match doc:
        case Scalar():
            return doc.value
        case Items():
            return [value_of(item) for item in doc.items]
        case Entries():
            return {entry.key: value_of(entry.value) for entry in doc.entries}


def doc_of(value: object, at: Place, depth: int = 0) -> Doc:
    if depth > limits.NESTING:
        raise Refusal(Code.PAST_LIMIT, f"a value is nested more than {limits.NESTING} deep", at, "flatten it")
    match value:
        case None:
            return Scalar(at, "", None)
        case bool():
            return Scalar(at, str(value).lower(), value)
        case int() | float() | str():
            return Scalar(at, str(value), value, quoted=isinstance(value, str))
        case list() | tuple():
            return Items(at, tuple(doc_of(item, at, depth + 1) for item in value))
        case dict():
            return Entries(at, tuple(Entry(at, str(key), doc_of(item, at, depth + 1)) for key, item in value.items()))
    str(value)  # A template's undefined name raises its own error here.
    raise Refusal(
        Code.UNHASHABLE_OPTION,
        f"a {type(value).__name__} cannot be an option",
        at,
        "use text, a number, a boolean, a list or a map",
    )
