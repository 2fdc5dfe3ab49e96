"""Removing what projects have handed over. Whatever the operator has added stays."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from taskplane.core.projects.crossrepo_spec import Child
from taskplane.core.state.batch import BatchState
from taskplane.journal.store import Journal
from taskplane.projects.crossrepo.handover.change_ownership import ChangeOwnership
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import suggestion
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True)
class Tidied:
    name: str  # Of a worktree or a branch.
    is_removed: bool
    why: str


def tidy(
    workspace: Workspace, journal: Journal, slug: str | None, *, branches: bool, dry_run: bool
) -> list[Tidied]:
    """After one project, or all that are not under way."""
    found: dict[str, Tidied] = {}
    for batch in _ended_runs(journal, slug):
        layout = RunPaths.of(workspace, batch)
        shares = ChangeOwnership(batch, layout)
        for child in (each for each in shares.children if layout.repositories[each.repo].exists()):
            tidied = [*_review(workspace, shares, child, dry_run=dry_run)]
            tidied += _branch(batch, shares, child, dry_run=dry_run) if branches else ()
            found |= {each.name: each for each in tidied}  # The runs of a project share the names.
    return list(found.values())


def _ended_runs(journal: Journal, slug: str | None) -> list[BatchState]:
    slugs = {id: name for id in journal.run_ids() if (name := journal.project_of(id))}
    if slug is not None and slug not in slugs.values():
        raise UserError(
            f"no project is called {slug}{suggestion(slug, slugs.values())}", hint="see `taskplane history`"
        )
    runs = [journal.batch(id) for id in journal.batch_ids() if id in slugs and slug in (None, slugs[id])]
    busy = {slugs[each.id] for each in runs if each.is_unfinished}
    if slug in busy:
        command = f"taskplane autopilot {slug}"
        raise UserError(
            f"the project {slug} is not finished",
            hint=f"go on with `{command}`, or end it with `{command} --cancel`",
        )
    return [each for each in runs if slugs[each.id] not in busy]


def _review(
    workspace: Workspace, shares: ChangeOwnership, child: Child, *, dry_run: bool
) -> Iterator[Tidied]:
    review = shares.review(child)
    name = os.path.relpath(review.path, workspace.root)
    if not review.exists():
        if not dry_run and not review.path.exists():
            review.remove()  # Git may still list it.
    elif review.is_edited():
        yield Tidied(name, False, "you have edited it")
    else:
        if not dry_run:
            review.remove()
        yield Tidied(name, True, "you have not edited it")


def _branch(batch: BatchState, shares: ChangeOwnership, child: Child, *, dry_run: bool) -> Iterator[Tidied]:
    cutter, name = shares.cutter(child), f"refs/heads/{child.branch}{in_repo(child.repo)}"
    repository, base = cutter.repository, batch.start.origins[child.repo].base_branch
    if not (tip := repository.branch_tip(child.branch)) or not cutter.has_made(tip):
        return
    is_merged = base and (head := repository.branch_tip(base)) and repository.contains(head, tip)
    # An amended commit keeps its trailer.
    last = next((each.commit for each in shares.handovers(child) if each.commit), tip)
    pin = batch.names.pin(batch.children()[child.name][0].task.id, "branch")
    if folder := repository.checkout_of(child.branch):
        yield Tidied(name, False, f"it is checked out in {folder}")
    elif not is_merged and not (tip == last and cutter.has_made_all_of(tip)):
        yield Tidied(name, False, "it has commits of yours")
    else:
        if not dry_run:
            repository.set_ref(pin, tip)
            repository.delete_branch(child.branch)
        yield Tidied(name, True, f"{base if is_merged else pin} has it")
