"""Validating a contract, its fixtures, and the coordinator's changes to it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from taskplane.core.crossrepo.coordinator_answers import MAX_AMENDMENTS, CoordinatorAnswer
from taskplane.core.crossrepo.spec import Contract
from taskplane.util.text import listed, shortened

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")
MAX_CONTRACT_LENGTH = 64_000  # Prompts hold every contract whole.
BACKUP_SUFFIXES = (".bak", ".orig", ".tmp", "~")  # The endings of editors' backups.
_SCHEMA = ".schema.json"
_MESSAGE_LENGTH = 300


def is_fixture_name(contract: str, file: str) -> bool:
    """Whether a fixture of the contract may have this file name."""
    is_own = re.fullmatch(rf"{re.escape(contract)}\.[\w.-]{{0,80}}\w", file, re.ASCII)
    return bool(is_own) and file.lower() != f"{contract}.md" and not file.endswith(BACKUP_SUFFIXES)


def contract_errors(contract: Contract) -> Iterator[str]:
    """Yield a sentence for each error in the contract."""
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
        yield f"The contract {name} has no fixture, such as {name}{_SCHEMA} or {name}.example.json."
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
    """Validate the schemas, and each example against the schema whose name is its longest prefix."""
    validators, schemas = {}, [file for file in documents if file.endswith(_SCHEMA)]
    for file in schemas:
        schema = documents[file]
        has_dialect = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
        validator_class = validator_for(schema if has_dialect else {}, default=Draft202012Validator)
        try:
            validator_class.check_schema(schema)
            validators[file] = validator_class
        except SchemaError as error:
            yield f"{file} is no JSON Schema: {shortened(error.message, _MESSAGE_LENGTH)}."

    def sibling(address: str) -> Resource[Any]:
        """Resolve a `$ref` by its file name alone, so that nothing is fetched from the network."""
        return DRAFT202012.create_resource(documents[address.rpartition("/")[2]])

    registry = Registry[Any](retrieve=sibling)  # type: ignore[call-arg]
    examples = [file for file in documents if ".example" in file and file not in schemas]
    for file in examples:
        fitting = (name for name in schemas if file.startswith(f"{name.removesuffix(_SCHEMA)}."))
        if not (schema := max(fitting, key=len, default=None)):
            if schemas:
                yield f"{file} is held against no schema: begin its name as that of one of {listed(schemas)}."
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


def answer_problem(
    answer: CoordinatorAnswer, contracts: tuple[Contract, ...], amended: Mapping[str, int]
) -> str | None:
    """Return why the coordinator's answer cannot be accepted, or None if it can."""
    if not (answer.quote or answer.reason):
        return "it had neither a quote nor a reason"
    if not (change := answer.contract):
        return None
    if change.name not in (names := [contract.name for contract in contracts]):
        return f"{change.name} is no contract; there are: {listed(names, most=100) or 'none'}"
    if amended.get(change.name, 0) >= MAX_AMENDMENTS:
        return f"{change.name} has been changed {MAX_AMENDMENTS} times, and must now stay as it is"
    new = change.applied_to(contracts)
    if _content(new) == _content(contracts[names.index(change.name)]):
        return f"it changed nothing in {change.name}"
    return " ".join(contract_errors(new)).removesuffix(".") or None


def _content(contract: Contract) -> object:
    return contract.meaning.split(), {name: text.split() for name, text in contract.files.items()}
