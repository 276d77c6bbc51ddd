"""Option schemas, and the one reader that checks a map against a schema. The docs' tables use the same schemas."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Entry, Items, Scalar, Value, is_null, value_of
from pz_pure.problems import Place, Problem, suggest
from pz_pure.units import duration_ms

Kind: TypeAlias = Literal["text", "integer", "boolean", "names", "duration", "list", "map", "any"]
REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")
"""`${NAME}`, or with group 1 set, the escape `$${NAME}`."""
SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Option(NamedTuple):
    name: str
    kind: Kind
    doc: str
    default: Value = None
    required: bool = False
    secret: bool = False
    choices: tuple[str, ...] = ()
    minimum: int | None = None
    maximum: int | None = None
    code: Code | None = None
    """Reported for a bad value, in place of the code of the section that the option is in."""
    loose: bool = False
    """Whether case, blanks, `-` and `_` are ignored in a choice."""
    secret_keys: str = ""
    """Of a secret map, a pattern for the keys whose values are masked, if not all are."""

    @property
    def expected(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if self.kind == "integer" and self.minimum is not None:
            bound = f"from {self.minimum} to {self.maximum}" if self.maximum else f"of at least {self.minimum}"
            return f"a whole number {bound}"
        return {
            "text": "text",
            "integer": "a whole number",
            "boolean": "true or false",
            "names": "a name or a list of distinct names",
            "duration": "a duration such as 500ms, 30s, 5m, 2h or 1d",
            "list": "a list",
            "map": "a map of keys and values",
            "any": "text or a map",
        }[self.kind]


Schema: TypeAlias = tuple[Option, ...]
Refused: TypeAlias = Mapping[str, tuple[Code, str]]
"""Keys that are known but not accepted, each with its code and next step."""


@dataclass(frozen=True)
class Options:
    """Checked values, defaults included. A key with no value is absent."""

    values: Mapping[str, Value] = field(default_factory=dict)
    doc: Entries = field(default=Entries(Place("")), compare=False)

    def at(self, name: str) -> Place:
        return (self.doc.find(name) or self.doc).at

    def text(self, name: str) -> str | None:
        value = self.values.get(name)
        return str.__str__(value) if isinstance(value, str) else None  # A plain str, even of a hidden value.

    def integer(self, name: str) -> int | None:
        value = self.values.get(name)
        return value if isinstance(value, int) else None

    def flag(self, name: str) -> bool:
        return self.values.get(name) is True

    def names(self, name: str) -> tuple[str, ...]:
        value = self.values.get(name)
        return tuple(str.__str__(str(name)) for name in value) if isinstance(value, list) else ()

    def section(self, name: str) -> Entries:
        entry = self.doc.find(name)
        return entry.value if entry and isinstance(entry.value, Entries) else Entries(self.at(name))

    def elements(self, name: str) -> tuple[Doc, ...]:
        entry = self.doc.find(name)
        return entry.value.items if entry and isinstance(entry.value, Items) else ()


def without_secrets(options: Options, schema: Schema) -> dict[str, Value]:
    def public(value: Value, keys: str) -> Value:
        if not isinstance(value, dict):
            return value
        return {key: public(each, keys) for key, each in value.items() if not re.search(keys, key)}

    secret = {option.name: option.secret_keys for option in schema if option.secret}
    kept = ((key, value) for key, value in options.values.items() if secret.get(key) != "")
    return {key: public(value, secret[key]) if key in secret else value for key, value in kept}


def unsupported(feature: str) -> tuple[Code, str]:
    return Code.UNSUPPORTED, f"remove it; this version of pz has no {feature}"


def as_map(doc: Doc, what: str, code: Code, found: list[Problem]) -> Entries:
    """`doc` if it is a map, and otherwise an empty one. Only null passes for empty without a problem."""
    if isinstance(doc, Entries):
        return doc
    if not is_null(doc):
        found.append(Problem(code, f"{what} must be a map", doc.at, "write `key: value`, with a blank after the colon"))
    return Entries(doc.at)


def read_options(
    doc: Entries,
    schema: Schema,
    what: str,
    code: Code,
    found: list[Problem],
    refused: Refused | None = None,
    *,
    references: bool = False,
) -> Options:
    """Check `doc`, adding each problem to `found`. With `references`, a value holding `${NAME}` is kept unchecked."""
    known = {option.name: option for option in schema}
    values = {option.name: option.default for option in schema if option.default is not None}
    for entry in doc.entries:
        option = known.get(entry.key)
        if refused and entry.key in refused:
            reason, hint = refused[entry.key]
            found.append(Problem(reason, f"'{entry.key}' is not supported in {what}", entry.at, hint))
        elif option is None:
            found.append(Problem(code, f"unknown key {entry.key!r} in {what}", entry.at, suggest(entry.key, known)))
        elif references and isinstance(entry.value, Scalar) and REFERENCE.search(entry.value.text):
            values[entry.key] = entry.value.text
        elif (value := _typed(option, entry.value)) is not None:
            values[entry.key] = value
        elif not (is_null(entry.value) and option.kind in ("map", "list", "names") and not option.required):
            found.append(_bad_value(option, entry, what, code))
    for option in schema:
        if option.required and not doc.find(option.name):
            found.append(Problem(code, f"{what} needs '{option.name}'", doc.at, f"add `{option.name}:` ({option.doc})"))
    return Options(values, doc)


def _typed(option: Option, doc: Doc) -> Value:
    """The value, or None if it is not one that the option takes."""
    match option.kind, doc:
        case ("map", Entries()) | ("list", Items()) | ("any", _):
            return value_of(doc)
        case "names", Scalar() | Items():
            items = doc.items if isinstance(doc, Items) else () if is_null(doc) else (doc,)
            names = [item.text for item in items if isinstance(item, Scalar) and item.text.strip()]
            enough = len(names) >= (option.minimum or 0)
            return list(names) if enough and len(set(names)) == len(items) else None
        case _, Scalar(value=None):
            return None
        case "text", Scalar() if option.loose:
            return next((choice for choice in option.choices if bare(choice) == bare(doc.text)), None)
        case "text", Scalar():
            return doc.text if doc.text in option.choices or not option.choices else None
        case "boolean", Scalar(quoted=False):
            return SWITCHES.get(doc.text.lower())
        case "duration", Scalar():
            return _within(option, duration_ms(doc.text))
        case "integer", Scalar(value=int() as number) if not isinstance(number, bool):
            return _within(option, number)
    return None


def bare(choice: str) -> str:
    return re.sub("[-_ ]", "", choice).lower()


def _within(option: Option, number: int | None) -> int | None:
    if number is None or (option.minimum is not None and number < option.minimum):
        return None
    return None if option.maximum is not None and number > option.maximum else number


def _bad_value(option: Option, entry: Entry, what: str, code: Code) -> Problem:
    """The value itself stays out of the message, since it may be a secret in the wrong place."""
    hint = "correct the value"
    if isinstance(entry.value, Scalar):
        if is_null(entry.value):
            hint = "give it a value"
        elif option.choices:
            hint = suggest(entry.value.text, option.choices, hint)
        elif entry.value.quoted and option.kind in ("integer", "boolean"):
            hint = "write it without quotes"
    return Problem(option.code or code, f"'{entry.key}' in {what} must be {option.expected}", entry.at, hint)
