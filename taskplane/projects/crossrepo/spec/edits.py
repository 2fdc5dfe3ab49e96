"""Applying the operator's edits to the spec of a project that is running."""

from collections.abc import Iterator
from dataclasses import dataclass

from taskplane.core.crossrepo.spec import CONTRACTS, Child, CrossRepoSpec
from taskplane.core.state.batch import BatchState
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.contract_folder import is_as_written
from taskplane.projects.crossrepo.spec.spec_check import branch_errors, command_errors, completion_errors
from taskplane.projects.crossrepo.spec.spec_file import SpecFile, refuse_faults
from taskplane.projects.folder import SPEC, ProjectFolder
from taskplane.util.errors import Problem
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True)
class Edits:
    spec: str = ""
    outline: CrossRepoSpec | None = None
    confirmed: tuple[Child, ...] = ()  # The children whose commands have changed.
    warnings: tuple[Problem, ...] = ()


def edits_of(batch: BatchState, paths: RunPaths, folder: ProjectFolder) -> Edits:
    """Return the edits to apply at a resume. Until there are tasks, each phase reads the spec itself."""
    if not (batch.project and batch.crossrepo.spec.children and batch.tasks and folder.read(SPEC)):
        return Edits()
    old, repos = batch.crossrepo.spec, ProjectRepos(paths.repositories, batch.bases)
    warning = f"edits in {CONTRACTS}/ have no effect now; with --guidance, have a worker ask the coordinator"
    is_edited = not (batch.project.has_stale_files or is_as_written(folder, old.contracts))
    warnings = (Problem(warning),) if is_edited else ()
    if (spec := SpecFile.read(folder, repos, running=old)).text == batch.project.spec:
        return Edits(warnings=warnings)
    refuse_faults(folder, (*spec.faults, *_errors(old, spec.outline, repos)))
    changed = (new for new in spec.outline.children if new.commands != old.child(new.name).commands)
    return Edits(spec.text, spec.outline, tuple(changed), warnings)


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
