"""Whatever a server calls a schema becomes one that providers take."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from ullage.mcp.schemas import repair_schema

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    ("given", "mended"),
    [
        (
            {"type": "array", "items": [NUMBER, TEXT], "additionalItems": False},
            {"type": "array", "prefixItems": [NUMBER, TEXT], "items": {}, "maxItems": 2},
        ),
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"maximum": 9, "exclusiveMaximum": False}, {"maximum": 9}),
        ({"type": "list", "description": None}, {"type": "array", "items": {}}),
        ({"type": "any", "default": None}, {"default": None}),
        ({"$ref": "#/$defs/Gone", "title": "Gone"}, {"title": "Gone"}),
        ({"$ref": "#"}, {"$ref": "#"}),
        ({"default": {"items": [1], "type": "x"}}, {"default": {"items": [1], "type": "x"}}),
    ],
)
def test_a_property_keeps_its_meaning_in_the_current_dialect(given, mended):
    schema = {"$schema": DRAFT_7, "type": "object", "properties": {"items": given}}

    assert repair_schema(schema) == {"type": "object", "properties": {"items": mended}}


def test_a_root_is_merged_with_what_it_refers_to():
    parts = {
        "A": {"properties": {"a": TEXT}, "required": ["a"], "oneOf": [{"$ref": "#/$defs/B"}]},
        "B": {"properties": {"a": NUMBER, "b": TEXT}, "required": ["b"], "allOf": [{"$ref": "#"}]},
    }

    mended = repair_schema(json.dumps({"$ref": "#/$defs/A", "$defs": parts}))

    assert mended["properties"] == {"a": {"anyOf": [TEXT, NUMBER]}, "b": TEXT}
    assert mended["required"] == ["a"]


NESTING = ["properties", "items", "additionalItems", "oneOf", "allOf", "$defs", "not", "a"]
KEYWORDS = st.sampled_from(
    [*NESTING, "type", "required", "$ref", "enum", "description", "minimum", "exclusiveMinimum"]
)
WORDS = st.sampled_from(["array", "object", "int", "a", "#", "#/$defs/a", "#/oneOf/0"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | WORDS,
    lambda value: st.lists(value, max_size=3) | st.dictionaries(KEYWORDS, value, max_size=5),
    max_leaves=20,
)


@settings(max_examples=200)
@given(st.dictionaries(KEYWORDS, VALUES, max_size=5) | VALUES)
def test_any_value_becomes_a_valid_schema_of_an_object(value):
    mended = repair_schema(value)

    Draft202012Validator.check_schema(json.loads(json.dumps(mended, allow_nan=False)))
    assert mended["type"] == "object"
    assert not mended.keys() & {"oneOf", "anyOf", "allOf", "enum", "not", "$ref"}
