"""Option schemas as JSON Schema (draft 7).

They take what `read_options` takes, but for a bare `true` or `false` as text, which editors would offer for every key.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeAlias, cast

from pz_pure.document import Value, unquoted
from pz_pure.options import REFERENCE, SWITCHES, Blocks, Option, Schema, Variants, bare

JsonSchema: TypeAlias = dict[str, Value]
_DURATION = "^[0-9]{1,9}(ms|s|m|h|d)$"


def options_schema(
    options: Schema,
    inner: Mapping[str, JsonSchema] | None = None,
    *,
    blocks: Blocks | None = None,
    references: bool = False,
) -> JsonSchema:
    """A map of these options and no others. With `references`, any single value may hold a `${NAME}`.

    `inner` says more about some options, by name. Its keywords replace those that the option's kind gives.
    """
    properties: JsonSchema = {
        each.name: _described(each, references) | (inner or {}).get(each.name, _block(each, blocks or {}, references))
        for each in options
    }
    required: list[Value] = [each.name for each in options if each.required]
    schema: JsonSchema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": required} if required else schema


def keys_of(schema: JsonSchema) -> JsonSchema:
    """What the schema asks of a map, with no demand that the value be one."""
    return {key: value for key, value in schema.items() if key != "type"}


def joined(first: JsonSchema, second: JsonSchema) -> JsonSchema:
    """A map with the keys of both."""
    both = cast("tuple[dict[str, Any], ...]", (first, second))
    properties = {name: value for each in both for name, value in each["properties"].items()}
    required = [name for each in both for name in each.get("required", ())]
    return first | {"properties": properties} | ({"required": required} if required else {})


def by_tag(tag: Option, cases: Mapping[str, JsonSchema], *, references: bool = False) -> JsonSchema:
    """A map that fits the case which its `tag` names."""
    branches: list[Value] = [
        {
            "if": {"type": "object", "properties": {tag.name: {"const": name}}, "required": [tag.name]},
            "then": keys_of(case),
        }
        for name, case in cases.items()
    ]
    named = options_schema((tag._replace(choices=tuple(cases)),), references=references)
    return named | {"additionalProperties": True} | ({"allOf": branches} if branches else {})


def any_spelling(*words: str, between: str = "") -> str:
    """A pattern for these words in any case. JSON Schema's patterns take no flags."""

    def letter(each: str) -> str:
        return f"[{each.upper()}{each.lower()}]" if each.isalnum() else f"\\u{ord(each):04x}"

    return f"^{between}(?:{'|'.join(between.join(map(letter, word)) for word in words)}){between}$"


def _block(option: Option, blocks: Blocks, references: bool) -> JsonSchema:
    if option.name not in blocks or option.kind not in ("map", "list", "any"):
        return {}
    below = {name: block for name, block in blocks.items() if name != option.name}
    keys = partial(options_schema, blocks=below, references=references)
    if isinstance(block := blocks[option.name], Variants):
        tag = Option(block.tag, "text", "which kind", required=True)
        schema = by_tag(tag, {name: keys((tag, *own)) for name, own in block.schemas.items()}, references=references)
    else:
        schema = keys(block)
    return {"items": schema} if option.kind == "list" else keys_of(schema)


def _described(option: Option, references: bool) -> JsonSchema:
    shown = option.default is not None and option.kind != "duration"  # A duration's default is in milliseconds.
    default: JsonSchema = {"default": option.default} if shown else {}
    return {"description": option.doc, **default, **_value(option, [REFERENCE.pattern] * references)}


def _value(option: Option, patterns: list[str]) -> JsonSchema:
    """Text that matches one of `patterns` passes too. A bare number is text to pz as well."""
    text: list[Value] = ["string", "number"]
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
