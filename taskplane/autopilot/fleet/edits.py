"""What becomes of the operator's edits to the spec of a project that is under way."""

from collections.abc import Iterator
from dataclasses import dataclass

from taskplane.autopilot.fleet.contract_folder import is_as_written
from taskplane.autopilot.fleet.ground import Ground
from taskplane.autopilot.fleet.spec_check import branch_faults, command_faults, completion_faults
from taskplane.autopilot.fleet.spec_file import SpecFile, refuse_faults
from taskplane.autopilot.folder import SPEC, ProjectFolder
from taskplane.batch.outline import CONTRACTS, Child, Outline
from taskplane.batch.state import Batch
from taskplane.errors import Problem
from taskplane.journal.layout import Layout


@dataclass(frozen=True)
class Edits:
    spec: str = ""
    outline: Outline | None = None
    confirmed: tuple[Child, ...] = ()  # Those with other commands.
    warnings: tuple[Problem, ...] = ()


def edits_of(batch: Batch, layout: Layout, folder: ProjectFolder) -> Edits:
    """Until there are tasks, each phase reads the spec itself."""
    if not (batch.project and batch.outline.children and batch.tasks and folder.read(SPEC)):
        return Edits()
    old, ground = batch.outline, Ground(layout.repositories, batch.bases)
    words = f"edits in {CONTRACTS}/ have no effect now; with --guidance, have a worker ask the coordinator"
    is_edited = not (batch.project.has_stale_files or is_as_written(folder, old.contracts))
    warnings = (Problem(words),) if is_edited else ()
    if (spec := SpecFile.read(folder, ground, under_way=old)).text == batch.project.spec:
        return Edits(warnings=warnings)
    refuse_faults(folder, (*spec.faults, *_faults(old, spec.outline, ground)))
    mended = tuple(each for each in spec.outline.children if each.commands != old.child(each.name).commands)
    return Edits(spec.text, spec.outline, mended, warnings)


def _faults(old: Outline, new: Outline, ground: Ground) -> Iterator[str]:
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


def _graph(outline: Outline) -> dict[str, set[str]]:
    return {each.name: {*each.depends_on} for each in outline.children}
