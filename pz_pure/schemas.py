"""Option schemas as JSON Schema (draft 7). A value that `read_options` takes is never refused here."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TypeAlias

from pz_pure.document import Value, unquoted
from pz_pure.options import REFERENCE, SWITCHES, Option, Schema, bare

JsonSchema: TypeAlias = dict[str, Value]
_DURATION = "^[0-9]{1,9}(ms|s|m|h|d)$"


def options_schema(
    options: Schema, inner: Mapping[str, JsonSchema] = MappingProxyType({}), *, references: bool = False
) -> JsonSchema:
    """A map of these options and no others. With `references`, any single value may hold a `${NAME}`.

    `inner` says more about some options, by name. Its keywords replace those that the option's kind gives.
    """
    properties: JsonSchema = {each.name: _described(each, references) | inner.get(each.name, {}) for each in options}
    required: list[Value] = [each.name for each in options if each.required]
    schema: JsonSchema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": required} if required else schema


def any_spelling(*words: str, between: str = "") -> str:
    """A pattern for these words in any case. JSON Schema's patterns take no flags."""

    def letter(each: str) -> str:
        return f"[{each.upper()}{each.lower()}]" if each.isalnum() else f"\\u{ord(each):04x}"

    return f"^{between}(?:{'|'.join(between.join(map(letter, word)) for word in words)}){between}$"


def _described(option: Option, references: bool) -> JsonSchema:
    shown = option.default is not None and option.kind != "duration"  # A duration's default is in milliseconds.
    default: JsonSchema = {"default": option.default} if shown else {}
    return {"description": option.doc, **default, **_value(option, [REFERENCE.pattern] * references)}


def _value(option: Option, patterns: list[str]) -> JsonSchema:
    """Text that matches one of `patterns` passes too. A bare word that YAML types is still text to pz."""
    text: list[Value] = ["string", "number", "boolean"]
    empty: list[Value] = [] if option.required else ["null"]
    match option.kind:
        case "text" if option.choices:
            choices: JsonSchema = {"enum": [*dict.fromkeys((*option.choices, *map(unquoted, option.choices)))]}
            if option.loose:
                patterns = [*patterns, any_spelling(*map(bare, option.choices), between="[-_ ]*")]
            return {"anyOf": [choices, {"type": "string", "pattern": "|".join(patterns)}]} if patterns else choices
        case "text":
            return {"type": text}
        case "integer":
            bounds = {"minimum": option.minimum, "maximum": option.maximum}
            number: JsonSchema = {"type": ["integer", "string"], "pattern": patterns[0]} if patterns else {}
            return {"type": "integer", **number, **{key: at for key, at in bounds.items() if at is not None}}
        case "boolean":
            return {"type": ["boolean", "string"], "pattern": "|".join([*patterns, any_spelling(*SWITCHES)])}
        case "duration":
            return {"type": "string", "pattern": "|".join([*patterns, _DURATION])}
        case "names":
            return {"type": [*text, "array", *empty], "items": {"type": text}, "minItems": option.minimum or 0}
        case "list":
            return {"type": ["array", *empty]}
        case "map":
            return {"type": ["object", *empty]}
        case "any":
            return {}
