"""Validating a contract, its fixtures, and the coordinator's changes to it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from taskplane.checks.schemas import SCHEMA_SUFFIX, schema_errors
from taskplane.core.crossrepo.coordinator_answers import MAX_AMENDMENTS, CoordinatorAnswer
from taskplane.core.crossrepo.spec import Contract
from taskplane.util.text import listed

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")
MAX_CONTRACT_LENGTH = 64_000  # Prompts hold every contract whole.
BACKUP_SUFFIXES = (".bak", ".orig", ".tmp", "~")  # The endings of editors' backups.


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
        yield f"The contract {name} has no fixture, such as {name}{SCHEMA_SUFFIX} or {name}.example.json."
    for file, text in contract.files.items():
        if not is_fixture_name(name, file):
            yield f'"{file}" cannot be a fixture of {name}: call it {name}.SOMETHING, but not {name}.md.'
        elif file.endswith(".json"):
            try:
                documents[file] = json.loads(text)
            except (ValueError, RecursionError) as error:
                yield f"{file} is not JSON: {error}."
    yield from schema_errors(documents)


def answer_problem(
    answer: CoordinatorAnswer, contracts: tuple[Contract, ...], amended: Mapping[str, int]
) -> str | None:
    """Return why the coordinator's answer cannot be accepted, or None if it can."""
    if not (answer.quote or answer.reason):
        return "it had neither a quote nor a reason"
    if not (change := answer.contract):
        return None
    if change.name not in (names := [contract.name for contract in contracts]):
        return f"{change.name} is not a contract; the contracts are: {listed(names, most=100) or 'none'}"
    if amended.get(change.name, 0) >= MAX_AMENDMENTS:
        return f"{change.name} has been changed {MAX_AMENDMENTS} times, and must now stay as it is"
    new = change.applied_to(contracts)
    if _content(new) == _content(contracts[names.index(change.name)]):
        return f"it changed nothing in {change.name}"
    return " ".join(contract_errors(new)).removesuffix(".") or None


def _content(contract: Contract) -> object:
    return contract.meaning.split(), {name: text.split() for name, text in contract.files.items()}
