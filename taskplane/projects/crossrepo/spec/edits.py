"""What becomes of the operator's edits to the spec of a project that is under way."""

from collections.abc import Iterator
from dataclasses import dataclass

from taskplane.core.crossrepo.spec import CONTRACTS, Child, CrossRepoSpec
from taskplane.core.state.batch import BatchState
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.contract_folder import is_as_written
from taskplane.projects.crossrepo.spec.spec_check import branch_faults, command_faults, completion_faults
from taskplane.projects.crossrepo.spec.spec_file import SpecFile, refuse_faults
from taskplane.projects.folder import SPEC, ProjectFolder
from taskplane.util.errors import Problem
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True)
class Edits:
    spec: str = ""
    outline: CrossRepoSpec | None = None
    confirmed: tuple[Child, ...] = ()  # Those with other commands.
    warnings: tuple[Problem, ...] = ()


def edits_of(batch: BatchState, layout: RunPaths, folder: ProjectFolder) -> Edits:
    """Until there are tasks, each phase reads the spec itself."""
    if not (batch.project and batch.crossrepo.spec.children and batch.tasks and folder.read(SPEC)):
        return Edits()
    old, ground = batch.crossrepo.spec, ProjectRepos(layout.repositories, batch.bases)
    words = f"edits in {CONTRACTS}/ have no effect now; with --guidance, have a worker ask the coordinator"
    is_edited = not (batch.project.has_stale_files or is_as_written(folder, old.contracts))
    warnings = (Problem(words),) if is_edited else ()
    if (spec := SpecFile.read(folder, ground, under_way=old)).text == batch.project.spec:
        return Edits(warnings=warnings)
    refuse_faults(folder, (*spec.faults, *_faults(old, spec.outline, ground)))
    mended = tuple(each for each in spec.outline.children if each.commands != old.child(each.name).commands)
    return Edits(spec.text, spec.outline, mended, warnings)


def _faults(old: CrossRepoSpec, new: CrossRepoSpec, ground: ProjectRepos) -> Iterator[str]:
    if _graph(old) != _graph(new):
        yield "Its children and their order cannot change once they run; `--resume fresh` starts over."
        return
    if new.completion != old.completion:
        yield from completion_faults(new, ground)
    for child in new.children:
        if child.commands != old.child(child.name).commands:
            yield from command_faults(child)
        if child.branch != old.child(child.name).branch:
            yield from branch_faults(child, ground)


def _graph(outline: CrossRepoSpec) -> dict[str, set[str]]:
    return {each.name: {*each.depends_on} for each in outline.children}
