"""Describes an answer's model for a prompt. This takes a fraction of the space of its JSON Schema."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from taskplane.util.model import Model

_Schema = dict[str, Any]
_INDENT = "  "


def answer_format(model: type[Model], unused_fields: Collection[str] = ()) -> str:
    """Return the model as a TypeScript type, without the fields that have one of these names."""
    schema = _schema_of(model)
    return _Writer(schema.get("$defs", {}), unused_fields).type_of(schema, "")


@cache
def _schema_of(model: type[Model]) -> _Schema:
    return model.model_json_schema()


@dataclass(frozen=True)
class _Writer:
    definitions: dict[str, _Schema]
    unused_fields: Collection[str]

    def type_of(self, schema: _Schema, indent: str) -> str:
        if "$ref" in schema:
            return self.type_of(self.definitions[schema["$ref"].rpartition("/")[2]], indent)
        if "anyOf" in schema:
            return " | ".join(
                self.type_of(each, indent) for each in schema["anyOf"] if each != {"type": "null"}
            )
        if "enum" in schema:
            return " | ".join(map(json.dumps, schema["enum"]))
        if "properties" in schema:
            return self._object(schema, indent)
        if "additionalProperties" in schema:
            return f"{{ [name: string]: {self.type_of(schema['additionalProperties'], indent)} }}"
        if "items" in schema:
            return f"{self.type_of(schema['items'], indent)}[]"
        return "number" if schema["type"] == "integer" else str(schema["type"])

    def _object(self, schema: _Schema, indent: str) -> str:
        lines, inner = ["{"], indent + _INDENT
        for name, field in schema["properties"].items():
            if name not in self.unused_fields:
                mark = "" if name in schema.get("required", ()) else "?"
                first, *rest = f"{inner}{name}{mark}: {self.type_of(field, inner)}".split("\n")
                lines += [f"{first}  // {field['description']}" if "description" in field else first, *rest]
        return "\n".join([*lines, f"{indent}}}"])
