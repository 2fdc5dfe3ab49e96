"""The project's `contracts/` folder, which has a note and fixtures for each contract."""

import re
from collections.abc import Collection, Iterable

from taskplane.agents.prompts import contract_files
from taskplane.checks.contracts import (
    BACKUP_SUFFIXES,
    MAX_CONTRACT_LENGTH,
    NAME,
    is_fixture_name,
)
from taskplane.core.crossrepo.spec import CONTRACTS, Contract
from taskplane.projects.crossrepo.markdown_fields import ChildNamer, LabelledLines, part
from taskplane.projects.folder import ProjectFolder
from taskplane.tasks.parse.markdown import MarkdownDocument
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import shortened

_LABELS = ("Producer", "Consumers", "Version")


def read_contract(folder: ProjectFolder, name: str, as_child: ChildNamer) -> Contract:
    shown, present = f"{CONTRACTS}/{name}.md", _names(folder)
    if not (NAME.fullmatch(name) and f"{name}.md" in present):
        raise UserError(f"The contract {name} does not exist: there is no {shown}.")
    note = MarkdownDocument(redacted(folder.read(shown)))
    meaning = part(note, "Meaning")[:1]
    head = [section for section in note.sections if not meaning or section.line < meaning[0].line]
    form = LabelledLines(head, _LABELS)
    version = re.fullmatch(r"v?([1-9][0-9]{0,5})", form.value("Version"))
    if form.errors:
        raise UserError(f"In {shown}, {form.errors[0]}.")
    if not (version and len(form.names("Producer", as_child)) == 1):
        raise UserError(f"{shown} must give one Producer, its Consumers, and a whole number as its Version.")
    fixtures = [file for file in present if is_fixture_name(name, file)]
    return Contract(
        name=name,
        producer=form.names("Producer", as_child)[0],
        consumers=form.names("Consumers", as_child),
        meaning="\n".join(note.text.split("\n")[meaning[0].line :]).strip() if meaning else "",
        version=int(version[1]),
        files={file: redacted(folder.read(f"{CONTRACTS}/{file}")) for file in fixtures},
    )


def stray_files(folder: ProjectFolder, contracts: Collection[str]) -> list[str]:
    """List the files that belong to none of the `contracts`."""
    notes = {f"{contract}.md" for contract in contracts}
    others = (name for name in _names(folder) if name not in notes)
    return [name for name in others if not any(is_fixture_name(contract, name) for contract in contracts)]


def read_operator_contracts(folder: ProjectFolder) -> str:
    texts = (f"{name}:\n{folder.read(f'{CONTRACTS}/{name}')}" for name in _names(folder))
    return shortened(redacted("\n\n".join(texts)), MAX_CONTRACT_LENGTH)


def is_as_written(folder: ProjectFolder, contracts: Collection[Contract], as_child: ChildNamer) -> bool:
    """Whether the folder still has these contracts, however its notes are laid out."""
    try:
        found = _files(read_contract(folder, contract.name, as_child) for contract in contracts)
    except UserError:
        return False
    return all(found.get(name, "").split() == text.split() for name, text in _files(contracts).items())


def write_contracts(folder: ProjectFolder, contracts: Iterable[Contract]) -> None:
    for name, text in _files(contracts).items():
        folder.write(f"{CONTRACTS}/{name}", text)


def _names(folder: ProjectFolder) -> list[str]:
    """List the folder's files, without those that editors and file managers leave."""
    found = (path.name for path in (folder.path / CONTRACTS).glob("[!.#]*") if path.is_file())
    return sorted(
        name for name in found if not name.endswith(BACKUP_SUFFIXES) and name.lower() != "readme.md"
    )


def _files(contracts: Iterable[Contract]) -> dict[str, str]:
    """Return the texts by file name. An invalid name is reported elsewhere, and never used as a path."""
    return {
        name: text
        for contract in contracts
        if NAME.fullmatch(contract.name)
        for name, text in contract_files([contract]).items()
        if name == contract.note or is_fixture_name(contract.name, name)
    }
