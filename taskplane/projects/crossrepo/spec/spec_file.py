"""What code reads from a spec.md in a workspace, whether a run or a person wrote it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from taskplane.core.crossrepo.spec import (
    CONTRACTS,
    MAX_CHILDREN,
    NONE,
    Child,
    Completion,
    Contract,
    CrossRepoSpec,
)
from taskplane.projects.crossrepo import labelled_lines
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.contract_folder import read_contract, strays
from taskplane.projects.crossrepo.spec.spec_check import outline_faults, with_branches
from taskplane.projects.folder import SPEC, ProjectFolder
from taskplane.tasks.parse.markdown import MarkdownDocument, parse_items, strip_markup
from taskplane.util.errors import UserError, with_details
from taskplane.util.redaction import redacted
from taskplane.util.text import listed, match_name

_LABELS = ("Scope", "Depends on", "Build", "Test", "Branch", "Criteria")
_COMPLETION = re.compile(r"completion(?: mode)?(?:\s*:\s*(.+))?")
_COMPLETIONS: tuple[Completion, ...] = get_args(Completion)


@dataclass(frozen=True)
class SpecFile:
    text: str
    outline: CrossRepoSpec
    faults: tuple[str, ...]

    @classmethod
    def read(
        cls,
        folder: ProjectFolder,
        ground: ProjectRepos,
        name: str = SPEC,
        under_way: CrossRepoSpec | None = None,
    ) -> "SpecFile":
        """What is `under_way` keeps its contracts, and the branches that the spec does not name."""
        branches = {each.name: each.branch for each in under_way.children} if under_way else {}
        document, faults = MarkdownDocument(redacted(folder.read(name))), list[str]()
        outline = CrossRepoSpec(
            children=_children(document, branches, faults),
            contracts=under_way.contracts if under_way else _contracts(document, folder, faults),
            out_of_scope=labelled_lines.entries(document, "Out of scope", or_prose=True),
            completion=_completion(document, faults),
        )
        outline = with_branches(outline, ground, folder.slug)
        return cls(document.text, outline, (*faults, *outline_faults(outline, ground)))


def has_children(spec: str) -> bool:
    return bool(labelled_lines.part(MarkdownDocument(spec), labelled_lines.CHILDREN))


def refuse_faults(folder: ProjectFolder, faults: tuple[str, ...]) -> None:
    if faults:
        raise UserError(with_details(f"{folder.shown(SPEC)} cannot be run:", faults), hint="correct it")


def _children(
    document: MarkdownDocument, branches: Mapping[str, str], faults: list[str]
) -> tuple[Child, ...]:
    children = []
    for name, form in labelled_lines.child_forms(document, _LABELS):
        children.append(_child(name, form, branches.get(name, "")))
        faults += (f"Under {name}, {fault}." for fault in form.faults)
    if len(children) > MAX_CHILDREN:
        faults.append(f"It has {len(children)} children; the limit is {MAX_CHILDREN}.")
    return tuple(children[:MAX_CHILDREN])


def _child(name: str, form: labelled_lines.Form, branch: str) -> Child:
    return Child(
        name=name,
        scope=form.text("Scope"),
        criteria=form.entries("Criteria"),
        depends_on=form.names("Depends on"),
        build=" && ".join(form.literals("Build")) or NONE,
        test=" && ".join(form.literals("Test")),
        branch=form.value("Branch") or branch,
    )


def _contracts(document: MarkdownDocument, folder: ProjectFolder, faults: list[str]) -> tuple[Contract, ...]:
    written = (labelled_lines.first_name(entry) for entry in labelled_lines.entries(document, "Contracts"))
    names = dict.fromkeys(each.removeprefix(f"{CONTRACTS}/").removesuffix(".md") for each in written)
    faults += (
        f'{CONTRACTS}/{file} belongs to no contract that is listed under "Contracts": begin its name with '
        "a contract's and a dot, or remove it."
        for file in strays(folder, names)
    )
    contracts = []
    for name in names:
        try:
            contracts.append(read_contract(folder, name))
        except UserError as error:
            faults.append(str(error))
    return tuple(contracts)


def _completion(document: MarkdownDocument, faults: list[str]) -> Completion:
    written = "staged"
    for section in document.sections:
        if section.level == 2 and (found := _COMPLETION.fullmatch(section.topic)):
            below = (strip_markup(item.text) for item in parse_items(section.body, section.line))
            written = found[1] or next(below, "staged")
    if not (completion := match_name(written.removesuffix("."), _COMPLETIONS)):
        faults.append(f'The completion is "{written[:60]}", which is none of {listed(_COMPLETIONS)}.')
    return completion or "staged"
