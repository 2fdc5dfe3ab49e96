"""Parsing a spec.md that has children, and finding the edits to it that a running project must apply."""

import re
from collections.abc import Iterator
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
from taskplane.core.state.batch import BatchState
from taskplane.projects.crossrepo import markdown_fields
from taskplane.projects.crossrepo.markdown_fields import ChildNamer
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.contract_folder import is_as_written, read_contract, stray_files
from taskplane.projects.crossrepo.spec.spec_check import (
    branch_errors,
    command_errors,
    completion_errors,
    spec_errors,
    with_branches,
)
from taskplane.projects.folder import SPEC, ProjectFolder
from taskplane.tasks.parse.markdown import MarkdownDocument, parse_items, strip_markup
from taskplane.util.errors import Problem, UserError, with_details
from taskplane.util.redaction import redacted
from taskplane.util.text import listed, match_name, shortened
from taskplane.worktrees.run_paths import RunPaths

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
        repos: ProjectRepos,
        name: str = SPEC,
        running: CrossRepoSpec | None = None,
    ) -> "SpecFile":
        """Read the spec. A spec that is `running` keeps its contracts, and the branches that are omitted."""
        branches = {child.name: child.branch for child in running.children} if running else {}
        document, errors = MarkdownDocument(redacted(folder.read(name))), list[str]()
        as_child = markdown_fields.child_namer(repos.repositories)
        outline = CrossRepoSpec(
            children=_children(document, as_child, branches, errors),
            contracts=running.contracts if running else _contracts(document, as_child, folder, errors),
            out_of_scope=markdown_fields.entries(document, "Out of scope", or_prose=True),
            completion=_completion(document, errors),
        )
        outline = with_branches(outline, repos, folder.slug)
        return cls(document.text, outline, (*errors, *spec_errors(outline, repos)))


def has_children(spec: str) -> bool:
    return bool(markdown_fields.part(MarkdownDocument(spec), markdown_fields.CHILDREN))


def raise_spec_errors(folder: ProjectFolder, errors: tuple[str, ...]) -> None:
    if errors:
        raise UserError(
            with_details(f"{folder.display_path(SPEC)} cannot be run:", errors), hint="correct it"
        )


def _children(
    document: MarkdownDocument, as_child: ChildNamer, branches: dict[str, str], errors: list[str]
) -> tuple[Child, ...]:
    children = []
    for name, form in markdown_fields.child_forms(document, _LABELS, as_child):
        child = Child(
            name=name,
            scope=" ".join(form.entries("Scope")),
            criteria=form.entries("Criteria"),
            depends_on=form.names("Depends on", as_child),
            build=" && ".join(form.literals("Build")) or NONE,
            test=" && ".join(form.literals("Test")),
            branch=form.value("Branch") or branches.get(name, ""),
        )
        children.append(child)
        errors += (f"Under {name}, {error}." for error in form.errors)
    if len(children) > MAX_CHILDREN:
        errors.append(f"It has {len(children)} children; the limit is {MAX_CHILDREN}.")
    return tuple(children[:MAX_CHILDREN])


def _contracts(
    document: MarkdownDocument, as_child: ChildNamer, folder: ProjectFolder, errors: list[str]
) -> tuple[Contract, ...]:
    written = (markdown_fields.first_name(entry) for entry in markdown_fields.entries(document, "Contracts"))
    names = dict.fromkeys(text.removeprefix(f"{CONTRACTS}/").removesuffix(".md") for text in written)
    errors += (
        f'{CONTRACTS}/{file} belongs to no contract that is listed under "Contracts": begin its name with '
        "a contract's and a dot, or remove it."
        for file in stray_files(folder, names)
    )
    contracts = []
    for name in names:
        try:
            contracts.append(read_contract(folder, name, as_child))
        except UserError as error:
            errors.append(str(error))
    return tuple(contracts)


def _completion(document: MarkdownDocument, errors: list[str]) -> Completion:
    written = "staged"
    for section in document.sections:
        if section.level == 2 and (found := _COMPLETION.fullmatch(section.topic)):
            below = (strip_markup(item.text) for item in parse_items(section.body, section.line))
            written = found[1] or next(below, "staged")
    if not (completion := match_name(written.removesuffix("."), _COMPLETIONS)):
        errors.append(
            f'The completion is "{shortened(written, 60)}", which is not one of {listed(_COMPLETIONS)}.'
        )
    return completion or "staged"


@dataclass(frozen=True)
class SpecEdits:
    spec: str = ""
    outline: CrossRepoSpec | None = None
    confirmed: tuple[Child, ...] = ()  # The children whose commands have changed.
    warnings: tuple[Problem, ...] = ()
    respecified: tuple[Child, ...] = ()  # The children whose scope or criteria have changed.


def read_spec_edits(batch: BatchState, paths: RunPaths, folder: ProjectFolder) -> SpecEdits:
    """Return the edits to apply at a resume. Until there are tasks, each phase reads the spec itself."""
    if not (batch.project and batch.crossrepo.spec.children and batch.tasks and folder.read(SPEC)):
        return SpecEdits()
    old, repos = batch.crossrepo.spec, ProjectRepos(paths.repositories, batch.bases)
    warning = f"edits in {CONTRACTS}/ have no effect now; with --guidance, have a worker ask the coordinator"
    as_child = markdown_fields.child_namer(repos.repositories)
    is_edited = not (batch.project.has_stale_files or is_as_written(folder, old.contracts, as_child))
    warnings = (Problem(warning),) if is_edited else ()
    if (spec := SpecFile.read(folder, repos, running=old)).text == batch.project.spec:
        return SpecEdits(warnings=warnings)
    raise_spec_errors(folder, (*spec.faults, *_errors(old, spec.outline, repos)))
    changed = (new for new in spec.outline.children if new.commands != old.child(new.name).commands)
    pairs = ((old.child(new.name), new) for new in spec.outline.children)
    respecified = (new for was, new in pairs if (was.scope, was.criteria) != (new.scope, new.criteria))
    return SpecEdits(spec.text, spec.outline, tuple(changed), warnings, tuple(respecified))


def _errors(old: CrossRepoSpec, new: CrossRepoSpec, repos: ProjectRepos) -> Iterator[str]:
    before, after = ({child.name: {*child.depends_on} for child in spec.children} for spec in (old, new))
    if before != after:
        yield "Its children and their order cannot change once they run; `--resume fresh` starts over."
        return
    if new.completion != old.completion:
        yield from completion_errors(new, repos)
    for child in new.children:
        if child.commands != old.child(child.name).commands:
            yield from command_errors(child)
        if child.branch != old.child(child.name).branch:
            yield from branch_errors(child, repos)
