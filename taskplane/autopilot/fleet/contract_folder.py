"""The project's `contracts/`: for each contract a note, and its fixtures."""

import re
from collections.abc import Iterable

from taskplane.agents.prompts import contract_files
from taskplane.autopilot.fleet.forms import Form, part
from taskplane.autopilot.folder import ProjectFolder
from taskplane.batch.contracts import NAME, is_fixture_name
from taskplane.batch.outline import CONTRACTS, Contract
from taskplane.errors import UserError
from taskplane.packets.markdown import Document
from taskplane.redaction import redacted

_LABELS = ("Producer", "Consumers", "Version")


def noted(folder: ProjectFolder) -> list[str]:
    """The names of the contracts that have a note."""
    return sorted(each.stem for each in (folder.path / CONTRACTS).glob("*.md") if NAME.fullmatch(each.stem))


def read_contract(folder: ProjectFolder, name: str) -> Contract:
    shown = f"{CONTRACTS}/{name}.md"
    if name not in noted(folder):
        raise UserError(f"The contract {name} does not exist: there is no {shown}.")
    note = Document(redacted(folder.read(shown)))
    meaning = part(note, "Meaning")[:1]
    head = [each for each in note.sections if not meaning or each.line < meaning[0].line]
    form = Form(head, _LABELS)
    version = re.fullmatch(r"v?([1-9][0-9]{0,5})", form.value("Version"))
    if form.faults:
        raise UserError(f"In {shown}, {form.faults[0]}.")
    if not (version and len(form.names("Producer")) == 1):
        raise UserError(f"{shown} must give one Producer, its Consumers, and a whole number as its Version.")
    files = (each.name for each in sorted((folder.path / CONTRACTS).glob(f"{name}.*")) if each.is_file())
    return Contract(
        name=name,
        producer=form.names("Producer")[0],
        consumers=form.names("Consumers"),
        meaning="\n".join(note.text.split("\n")[meaning[0].line :]).strip() if meaning else "",
        version=int(version[1]),
        files={
            file: redacted(folder.read(f"{CONTRACTS}/{file}"))
            for file in files
            if is_fixture_name(name, file)
        },
    )


def write_contracts(
    folder: ProjectFolder, contracts: Iterable[Contract], *, replacing: Iterable[Contract] = ()
) -> None:
    texts = _files(contracts)
    for name in _files(replacing).keys() - texts.keys():
        (folder.path / CONTRACTS / name).unlink(missing_ok=True)
    for name, text in texts.items():
        folder.write(f"{CONTRACTS}/{name}", text)


def _files(contracts: Iterable[Contract]) -> dict[str, str]:
    """A name that an agent got wrong is reported as a fault, and never used as a path."""
    return {
        name: text
        for each in contracts
        if NAME.fullmatch(each.name)
        for name, text in contract_files([each]).items()
        if name == each.note or is_fixture_name(each.name, name)
    }
