"""Removing the review worktrees and branches that projects delivered. The operator's work stays."""

import os
from dataclasses import dataclass

from taskplane.core.crossrepo.spec import Child
from taskplane.core.state.batch import BatchState
from taskplane.journal.store import Journal
from taskplane.projects.crossrepo.handover.change_ownership import ChangeOwnership
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import suggestion
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True)
class CleanupResult:
    name: str  # The worktree or branch.
    is_removed: bool
    why: str


def clean_up_deliveries(
    workspace: Workspace, journal: Journal, slug: str | None, *, branches: bool, dry_run: bool
) -> list[CleanupResult]:
    """Clean up after the project `slug`, or after every project that has ended."""
    found = []
    for batch in _ended_runs(journal, slug):
        paths = RunPaths.of(workspace, batch)
        ownership = ChangeOwnership(batch, paths)
        for child in ownership.children:
            if paths.repositories[child.repo].exists():
                found.append(_remove_review(workspace, ownership, child, dry_run=dry_run))
                if branches:
                    found.append(_remove_branch(batch, ownership, child, dry_run=dry_run))
    return list({item.name: item for item in found if item}.values())  # A project's runs share the names.


def _ended_runs(journal: Journal, slug: str | None) -> list[BatchState]:
    slugs = {id: name for id in journal.run_ids() if (name := journal.project_of(id))}
    if slug is not None and slug not in slugs.values():
        message = f"no project is called {slug}{suggestion(slug, slugs.values())}"
        raise UserError(message, hint="see `taskplane history`")
    runs = [journal.batch(id) for id in journal.batch_ids() if id in slugs and slug in (None, slugs[id])]
    busy = {slugs[run.id] for run in runs if run.is_unfinished}
    if slug in busy:
        command = f"taskplane autopilot {slug}"
        hint = f"continue with `{command}`, or end it with `{command} --cancel`"
        raise UserError(f"the project {slug} is not finished", hint=hint)
    return [run for run in runs if slugs[run.id] not in busy]


def _remove_review(
    workspace: Workspace, ownership: ChangeOwnership, child: Child, *, dry_run: bool
) -> CleanupResult | None:
    review = ownership.review_worktree(child)
    name = os.path.relpath(review.path, workspace.root)
    if not review.exists():
        if not dry_run and not review.path.exists():
            review.remove()  # Git may still list the worktree.
        return None
    if review.is_edited():
        return CleanupResult(name, False, "you have edited it")
    if not dry_run:
        review.remove()
    return CleanupResult(name, True, "you have not edited it")


def _remove_branch(
    batch: BatchState, ownership: ChangeOwnership, child: Child, *, dry_run: bool
) -> CleanupResult | None:
    extractor, name = ownership.extractor(child), f"refs/heads/{child.branch}{in_repo(child.repo)}"
    repository, base = extractor.repository, batch.start.origins[child.repo].base_branch
    if not (tip := repository.branch_tip(child.branch)) or not extractor.has_made(tip):
        return None
    is_merged = base and (head := repository.branch_tip(base)) and repository.contains(head, tip)
    # An amended commit keeps its trailer, so the tip is also compared with the delivered commit.
    last = next((past.commit for past in ownership.handovers(child) if past.commit), tip)
    pin = batch.names.pin(batch.crossrepo.children()[child.name][0].task.id, "branch")
    if folder := repository.checkout_of(child.branch):
        return CleanupResult(name, False, f"it is checked out in {folder}")
    if not is_merged and not (tip == last and extractor.has_made_all_of(tip)):
        return CleanupResult(name, False, "it has commits of yours")
    if not dry_run:
        repository.set_ref(pin, tip)
        repository.delete_branch(child.branch)
    return CleanupResult(name, True, f"{base if is_merged else pin} has it")
