"""What code reads from a spec.md in a workspace, whether a run or a person wrote it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from taskplane.autopilot.fleet import forms
from taskplane.autopilot.fleet.contract_folder import noted, read_contract
from taskplane.autopilot.fleet.spec_check import Ground, outline_faults, with_branches
from taskplane.autopilot.folder import SPEC, ProjectFolder
from taskplane.batch.outline import CONTRACTS, MAX_CHILDREN, NONE, Child, Completion, Contract, Outline
from taskplane.errors import UserError, with_details
from taskplane.packets.markdown import Document, items, plain
from taskplane.redaction import redacted
from taskplane.text import listed, named

_LABELS = ("Scope", "Depends on", "Build", "Test", "Branch", "Criteria")
_COMPLETIONS: tuple[Completion, ...] = get_args(Completion)


@dataclass(frozen=True)
class SpecFile:
    text: str
    outline: Outline
    faults: tuple[str, ...]

    @classmethod
    def read(cls, folder: ProjectFolder, ground: Ground, name: str = SPEC) -> "SpecFile":
        document, faults = Document(redacted(folder.read(name))), list[str]()
        outline = Outline(
            children=_children(document, faults),
            contracts=_contracts(document, folder, faults),
            out_of_scope=forms.entries(document, "Out of scope"),
            completion=_completion(document, faults),
        )
        outline = with_branches(outline, ground, folder.slug)
        return cls(document.text, outline, (*faults, *outline_faults(outline, ground)))


def has_children(spec: str) -> bool:
    return bool(forms.part(Document(spec), forms.CHILDREN))


def refuse_faults(folder: ProjectFolder, faults: tuple[str, ...]) -> None:
    if faults:
        raise UserError(with_details(f"{folder.shown(SPEC)} cannot be run:", faults), hint="correct it")


def _children(document: Document, faults: list[str]) -> tuple[Child, ...]:
    children = []
    for name, form in forms.child_forms(document, _LABELS):
        faults += (f"Under {name}, {fault}." for fault in form.faults)
        children.append(_child(name, form))
    if len(children) > MAX_CHILDREN:
        faults.append(f"It has {len(children)} children; the limit is {MAX_CHILDREN}.")
    return tuple(children[:MAX_CHILDREN])


def _child(name: str, form: forms.Form) -> Child:
    commands: Mapping[str, str] = {
        label: " && ".join(map(forms.unquoted, form.entries(label))) for label in ("Build", "Test")
    }
    return Child(
        name=name,
        scope=form.text("Scope"),
        criteria=form.entries("Criteria"),
        depends_on=form.names("Depends on"),
        build=commands["Build"] or NONE,
        test=commands["Test"],
        branch=form.value("Branch"),
    )


def _contracts(document: Document, folder: ProjectFolder, faults: list[str]) -> tuple[Contract, ...]:
    written = (forms.first_name(entry) for entry in forms.entries(document, "Contracts"))
    names = dict.fromkeys(each.removeprefix(f"{CONTRACTS}/").removesuffix(".md") for each in written)
    faults += (
        f'{CONTRACTS}/{name}.md is not listed under "Contracts": list it, or remove it.'
        for name in noted(folder)
        if name not in names and name != "readme"
    )
    contracts = []
    for name in names:
        try:
            contracts.append(read_contract(folder, name))
        except UserError as error:
            faults.append(str(error))
    return tuple(contracts)


def _completion(document: Document, faults: list[str]) -> Completion:
    sections = forms.part(document, "Completion") or forms.part(document, "Completion mode")
    written = next((plain(item.text) for each in sections for item in items(each.body, each.line)), "staged")
    if not (completion := named(written.removesuffix("."), _COMPLETIONS)):
        faults.append(f'The completion is "{written[:60]}", which is none of {listed(_COMPLETIONS)}.')
    return completion or "staged"
