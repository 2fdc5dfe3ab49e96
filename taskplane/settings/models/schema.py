"""The JSON Schema of the config, and a description of the values that each key allows."""

from functools import cache
from typing import Any

from taskplane.settings.models.config import Config
from taskplane.settings.models.known_keys import Key

Schema = dict[str, Any]


@cache
def config_schema() -> Schema:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}


def schema_at(key: Key) -> Schema:
    """Return the schema of a known key. A name that the user chose inherits its section's description."""
    root = schema = config_schema()
    for name in key:
        child = schema.get("properties", {}).get(name) or schema["additionalProperties"]
        target = root["$defs"][child["$ref"].rpartition("/")[2]] if "$ref" in child else {}
        optional = child.get("anyOf", [{}])[0]
        schema = {"description": schema["description"]} | target | optional | child
    return schema


def allowed_values(key: Key) -> str:
    match schema_at(key):
        case {"enum": choices}:
            return "one of " + ", ".join(choice or '""' for choice in choices)
        case {"type": "integer", "minimum": low, "maximum": high}:
            return str(low) if low == high else f"a whole number from {low} to {high}"
        case {"type": "integer", "minimum": low}:
            return f"a whole number, {low} or more"
        case {"type": "number", "minimum": low, "maximum": high}:
            return f"a number from {low} to {high}"
        case {"type": "number", "minimum": low}:
            return f"a number, {low} or more"
        case {"type": "number", "exclusiveMinimum": low, "maximum": high}:
            return f"a number above {low}, and at most {high}"
        case {"type": "number", "exclusiveMinimum": low}:
            return f"a number above {low}"
        case {"type": "boolean"}:
            return "true or false"
        case {"type": "array", "items": {"enum": choices}}:
            return "a list of: " + ", ".join(choices)
        case {"type": "array", "minItems": 1}:
            return "a list of one or more strings"
        case {"anyOf": [{"type": "string"}, {"type": "array"}]}:
            return "a list of strings, or one string with commas"
        case {"type": "array"}:
            return "a list of strings"
        case {"type": "object"}:
            return "a section of keys and values"
        case _:
            return "a string"
