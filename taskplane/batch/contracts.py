"""What code can tell of a contract's fixtures."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from taskplane.batch.outline import Contract
from taskplane.text import shortened

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")
MAX_CONTRACT_LENGTH = 64_000  # Prompts hold every contract whole.
_SCHEMA, _EXAMPLE = ".schema.json", ".example.json"
_MESSAGE_LENGTH = 300


def is_fixture_name(contract: str, file: str) -> bool:
    """Nor is an editor's backup one."""
    is_own = re.fullmatch(rf"{contract}\.[\w.-]{{0,80}}\w", file, re.ASCII)
    return bool(is_own) and file.lower() != f"{contract}.md" and not file.endswith((".bak", ".orig", ".tmp"))


def contract_faults(contract: Contract) -> Iterator[str]:
    name, documents = contract.name, dict[str, Any]()
    if not NAME.fullmatch(name):
        yield f'"{name}" cannot name a contract: use lower-case letters, digits and hyphens.'
        return
    if len(contract.meaning) + sum(map(len, contract.files.values())) > MAX_CONTRACT_LENGTH:
        yield f"The contract {name} has more than {MAX_CONTRACT_LENGTH:,} characters."
        return
    if not contract.meaning.strip():
        yield f"The contract {name} does not say what it means."
    if not contract.files:
        yield f"The contract {name} has no fixture, such as {name}{_SCHEMA} or {name}{_EXAMPLE}."
    for file, text in contract.files.items():
        if not is_fixture_name(name, file):
            yield f'"{file}" cannot be a fixture of {name}: call it {name}.SOMETHING, but not {name}.md.'
        elif file.endswith(".json"):
            try:
                documents[file] = json.loads(text)
            except (ValueError, RecursionError) as error:
                yield f"{file} is not JSON: {error}."
    yield from _schema_faults(documents)


def _schema_faults(documents: Mapping[str, Any]) -> Iterator[str]:
    """An example is held against the schema whose name is the longest beginning of its own."""
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    kinds = {}
    for file, schema in ((file, each) for file, each in documents.items() if file.endswith(_SCHEMA)):
        has_dialect = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
        kind = validator_for(schema if has_dialect else {}, default=Draft202012Validator)
        try:
            kind.check_schema(schema)
            kinds[file] = kind
        except SchemaError as error:
            yield f"{file} is no JSON Schema: {shortened(error.message, _MESSAGE_LENGTH)}."
    # With a registry of its own, a validator fetches no `$ref` from the network.
    registry = Registry[Any]().with_resources(
        (file, DRAFT202012.create_resource(documents[file])) for file in kinds
    )
    for file in (file for file in documents if file.endswith(_EXAMPLE)):
        fitting = (each for each in kinds if file.startswith(f"{each.removesuffix(_SCHEMA)}."))
        if not (schema := max(fitting, key=len, default=None)):
            continue
        try:
            misfit = best_match(
                kinds[schema](documents[schema], registry=registry).iter_errors(documents[file])
            )
        except Unresolvable as error:
            yield f"{schema} refers to {error.ref}, which is not among the contract's schemas."
        except RecursionError:
            yield f"{schema} refers to itself without end."
        else:
            if misfit:
                how = shortened(misfit.message, _MESSAGE_LENGTH)
                yield f"{file} does not fit {schema}, at {misfit.json_path}: {how}."
