"""Rewrites a tool's input schema as JSON Schema 2020-12, with one plain object at its root.

Providers refuse a whole request for one schema that they can't read. What is rewritten or left out
here is only a hint to the model, since the server still checks each call.
"""

import json
import math
from collections import defaultdict
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

# Real schemas are a tenth as deep, and parsers give up at about 200.
MOST_LEVELS = 100

_TYPES = {name: name for name in ("array", "boolean", "integer", "null", "number", "object")}
_TYPES |= {"string": "string", "str": "string", "int": "integer", "float": "number"}
_TYPES |= {"bool": "boolean", "list": "array", "dict": "object"}

_ALTERNATIVES = ("oneOf", "anyOf", "allOf")
_SCHEMA_LISTS = (*_ALTERNATIVES, "prefixItems")
_SCHEMA_TABLES = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_CONDITIONS = ("not", "if", "then", "else")
_SUBSCHEMAS = ("items", "additionalProperties", "propertyNames", "contains", *_CONDITIONS)
_VALUE_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("title", "description", "format", "pattern", "$ref"), (str,)),
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), (int, float)),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), (int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), (int,)),
    **dict.fromkeys(("enum", "examples", *_SCHEMA_LISTS), (list,)),
    **dict.fromkeys(_SCHEMA_TABLES, (dict,)),
    **dict.fromkeys(_SUBSCHEMAS, (dict, bool, str)),
}


def repair_schema(given: object) -> Schema:
    """Raises `ValueError` if it is nested too deeply to send."""
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    root = _as_one_object(_repaired(_finite(given, 0)))
    _drop_broken_references(root, root)
    return root


def _finite(value: object, level: int) -> object:
    """Leave out `Infinity` and `NaN`, which Python's servers write and JSON does not have."""
    if level > MOST_LEVELS:
        raise ValueError(f"its schema is over {MOST_LEVELS} levels deep")

    def is_json(child: object) -> bool:
        return not isinstance(child, float) or math.isfinite(child)

    match value:
        case dict():
            return {k: _finite(child, level + 1) for k, child in value.items() if is_json(child)}
        case list():
            return [_finite(child, level + 1) for child in value if is_json(child)]
    return value


def _repaired(given: object) -> Schema:
    if not isinstance(given, dict):
        return _repaired({"type": given}) if isinstance(given, str) else {}
    schema = {
        key: value
        for key, value in _in_current_dialect(given).items()
        if key not in _VALUE_TYPES or type(value) in _VALUE_TYPES[key]
    }
    required = _required(schema)
    schema.pop("required", None)
    for key, value in schema.items():
        if key in _SCHEMA_TABLES:
            schema[key] = {name: _repaired(child) for name, child in value.items()}
        elif key in _SCHEMA_LISTS:
            schema[key] = [_repaired(child) for child in value] or [{}]
        elif key in _SUBSCHEMAS and not isinstance(value, bool):
            schema[key] = _repaired(value)
    named = schema.get("type")
    names = (str(name).lower() for name in (named if isinstance(named, list) else [named]))
    types = list(dict.fromkeys(_TYPES[name] for name in names if name in _TYPES))
    if types:
        schema["type"] = types if types[1:] else types[0]
    else:
        schema.pop("type", None)
    if "array" in types:
        schema.setdefault("items", {})  # OpenAI refuses an array without it.
    return schema | ({"required": required} if required else {})


def _in_current_dialect(given: Schema) -> Schema:
    """Rewrite the older drafts' tuples and bounds, which mean something else without `$schema`.

    Keeping `$schema` would not do: Kimi and Grok refuse such tuples whatever it says.
    """
    schema = {key: value for key, value in given.items() if key != "$schema"}
    if isinstance(positions := schema.get("items"), list):
        rest = schema.pop("additionalItems", {})
        schema |= {"prefixItems": positions, "items": rest if isinstance(rest, dict) else {}}
        if rest is False:
            schema.setdefault("maxItems", len(positions))
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if schema.get(flag) is True and bound in schema:
            schema[flag] = schema.pop(bound)
    return schema


def _required(schema: Schema) -> list[str]:
    """The required names, with those of properties that say `"required": true` themselves."""
    listed = schema.get("required")
    names = [*listed] if isinstance(listed, list) else [listed]
    for name, child in schema.get("properties", {}).items():
        if isinstance(child, dict) and child.get("required") is True:
            names.append(name)
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))


def _as_one_object(schema: Schema) -> Schema:
    """Merge a root's reference and alternatives into it, since Claude and GPT refuse those."""
    root = {key: value for key, value in schema.items() if key not in ("enum", "not", "$ref")}
    variants = defaultdict[str, dict[str, Schema]](dict)
    required: list[str] = []
    parts, seen = [(schema, True)], set()
    for part, always_applies in parts:  # The list grows as parts name further parts.
        if id(part) in seen:
            continue
        seen.add(id(part))
        for name, value in part.get("properties", {}).items():
            variants[name].setdefault(json.dumps(value, sort_keys=True), value)
        required += part.get("required", ()) if always_applies else ()
        if (target := _target(part.get("$ref"), schema)) is not None:
            parts.append((target, always_applies))
        for keyword in _ALTERNATIVES:
            root.pop(keyword, None)
            parts += ((p, always_applies and keyword == "allOf") for p in part.get(keyword, ()))
    forms = {name: [*distinct.values()] for name, distinct in variants.items()}
    properties = {name: {"anyOf": each} if each[1:] else each[0] for name, each in forms.items()}
    root |= {"type": "object", "properties": properties}
    return root | ({"required": list(dict.fromkeys(required))} if required else {})


def _drop_broken_references(schema: Schema, root: Schema) -> None:
    if "$ref" in schema and _target(schema["$ref"], root) is None:
        del schema["$ref"]
    for child in _children(schema):
        _drop_broken_references(child, root)


def _children(schema: Schema) -> list[Schema]:
    children = [schema.get(key) for key in _SUBSCHEMAS]
    children += (child for key in _SCHEMA_LISTS for child in schema.get(key, ()))
    children += (child for key in _SCHEMA_TABLES for child in schema.get(key, {}).values())
    return [child for child in children if isinstance(child, dict)]


def _target(reference: str | None, root: Schema) -> Schema | None:
    """The subschema of `root` that a reference points to, or None if there is none."""
    start, *path = unquote(reference or "").split("/")
    steps = (step.replace("~1", "/").replace("~0", "~") for step in path)
    found: Any = root if start == "#" else None
    try:
        for key in steps:
            if key in _SCHEMA_TABLES:
                found = found[key][next(steps)]
            elif key in _SCHEMA_LISTS:
                found = found[key][int(next(steps))]
            else:
                found = found[key] if key in _SUBSCHEMAS else None
    except (LookupError, TypeError, ValueError, StopIteration):
        return None
    return found if isinstance(found, dict) else None
