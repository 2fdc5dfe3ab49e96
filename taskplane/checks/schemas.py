"""Validating a contract's JSON Schemas and examples.

A pattern or a `$ref` can take exponential time and cannot be interrupted, so a child process does the work.
"""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from taskplane.util.processes import module_command
from taskplane.util.text import listed, shortened

SCHEMA_SUFFIX = ".schema.json"
_MESSAGE_LENGTH = 300
_TIMEOUT_SECONDS = 20


def schema_errors(documents: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each error in the documents, which are given by their file names."""
    if not (schemas := [file for file in documents if file.endswith(SCHEMA_SUFFIX)]):
        return []
    try:
        return list(json.loads(_run_child(json.dumps(documents))))
    except subprocess.TimeoutExpired:
        return [
            f"{listed(schemas)} cannot be applied in {_TIMEOUT_SECONDS} s: simplify the patterns and `$ref`s."
        ]
    except subprocess.CalledProcessError:
        return [f"{listed(schemas)} cannot be read as JSON Schema."]


@lru_cache(maxsize=64)
def _run_child(documents: str) -> bytes:
    command = module_command(__name__)
    return subprocess.check_output(command, input=documents.encode(), timeout=_TIMEOUT_SECONDS)


def _errors_in(documents: Mapping[str, Any]) -> Iterator[str]:
    """Validate the schemas, and each example against the schema whose name is its longest prefix."""
    validators, schemas = {}, [file for file in documents if file.endswith(SCHEMA_SUFFIX)]
    for file in schemas:
        schema = documents[file]
        has_dialect = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
        validator_class = validator_for(schema if has_dialect else {}, default=Draft202012Validator)
        try:
            validator_class.check_schema(schema)
            validators[file] = validator_class
        except SchemaError as error:
            yield f"{file} is not a JSON Schema: {shortened(error.message, _MESSAGE_LENGTH)}."

    def sibling(address: str) -> Resource[Any]:
        """Resolve a `$ref` by its file name alone, so that nothing is fetched from the network."""
        return DRAFT202012.create_resource(documents[address.rpartition("/")[2]])

    registry = Registry[Any](retrieve=sibling)  # type: ignore[call-arg]
    examples = [file for file in documents if ".example" in file and file not in schemas]
    for file in examples:
        fitting = (name for name in schemas if file.startswith(f"{name.removesuffix(SCHEMA_SUFFIX)}."))
        if not (schema := max(fitting, key=len, default=None)):
            yield f"{file} has no schema: begin its name as that of one of {listed(schemas)}."
            continue
        if not (cls := validators.get(schema)):
            continue
        try:
            validator = cls(documents[schema], registry=registry, format_checker=cls.FORMAT_CHECKER)
            mismatch = best_match(validator.iter_errors(documents[file]))
        except Unresolvable as error:
            yield f"{schema} refers to {error.ref}, which is not among the contract's schemas."
        except Exception as error:  # A `$ref` may lead to anything, or to itself.
            yield f"{schema} cannot be applied; see where its `$ref`s lead ({type(error).__name__})."
        else:
            if mismatch:
                how = shortened(mismatch.message, _MESSAGE_LENGTH)
                yield f"{file} does not fit {schema}, at {mismatch.json_path}: {how}."


if __name__ == "__main__":
    print(json.dumps(list(_errors_in(json.load(sys.stdin)))))
