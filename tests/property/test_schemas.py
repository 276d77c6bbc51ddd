"""A JSON Schema and `read_options` judge a value alike."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from pz_pure.codes import Code
from pz_pure.document import value_of
from pz_pure.options import Option, read_options
from pz_pure.project.yaml_text import parse_yaml
from pz_pure.schemas import options_schema

OPTIONS = (
    Option("text", "text", ""),
    Option("choice", "text", "", "a", choices=("a", "false", "12")),
    Option("loose", "text", "", choices=("verify-full", "v1.2"), loose=True),
    Option("integer", "integer", "", minimum=1, maximum=12),
    Option("boolean", "boolean", ""),
    Option("duration", "duration", ""),
    Option("names", "names", ""),
    Option("some", "names", "", minimum=1),
    Option("list", "list", ""),
    Option("map", "map", ""),
)
VALUES = (
    *("", "a", "b", "0", "1", "12", "13", "1.5", "'5'", "true", "false", "Yes", "OFF", "5s", "10ms", "5 s", "5w"),
    *("Verify_Full", "verify", "V1.2", "v1x2", "[]", "[a, 1]", "[[a]]", "{}", "{a: 1}", "${A}", "x${A}", "$A"),
)


@settings(max_examples=700)
@given(st.sampled_from([*(option.name for option in OPTIONS), "typo"]), st.sampled_from(VALUES), st.booleans())
def test_a_schema_takes_what_pz_takes(key, value, references):
    doc, found = parse_yaml("f", f"{key}: {value}").unwrap(), []
    read_options(doc, OPTIONS, "it", Code.BAD_OPTION, found, references=references)
    schema = json.loads(json.dumps(options_schema(OPTIONS, references=references)))
    if references and "${" in value and key in ("list", "map"):  # pz refuses it once the variable is filled in.
        found.append("not a collection")
    assert Draft7Validator(schema).is_valid(value_of(doc)) == (not found)


def test_required_keys_defaults_and_descriptions_are_carried():
    schema = options_schema((Option("a", "text", "the first", required=True), Option("b", "integer", "more", 4)))
    Draft7Validator.check_schema(schema)
    assert schema["required"] == ["a"]
    assert schema["properties"]["b"] == {"description": "more", "default": 4, "type": "integer"}
