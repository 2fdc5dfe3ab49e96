"""Repairing a batch whose journal no longer matches git or tmux, and cleaning up after past batches."""

import posixpath
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from taskplane.core.events import Event
from taskplane.delivery.waiting_work import find_waiting
from taskplane.engine.batch_lock import batch_lock
from taskplane.hosts.ray.preflight import check_token
from taskplane.journal.store import Journal
from taskplane.operations.caller import Caller
from taskplane.operations.cleanup import find_remains, sort_refs
from taskplane.operations.consistency_check import (
    Mismatch,
    find_mismatches,
    journal_damage,
    of_remains,
    repair_request,
)
from taskplane.operations.requests import request
from taskplane.operations.runs import POLL_SECONDS, RunReader, current_run
from taskplane.projects.crossrepo.handover.cleanup import CleanupResult, clean_up_deliveries
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError, describe
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, listed
from taskplane.views.typescript_state import refuse_foreign_batch
from taskplane.worktrees.run_paths import present_repositories


@dataclass(frozen=True)
class RepairReport:
    dry_run: bool
    mismatches: list[Mismatch]
    notes: list[str]

    def json(self) -> dict[str, object]:
        mismatches = [{"problem": found.problem, "remedy": found.remedy} for found in self.mismatches]
        return {"dryRun": self.dry_run, "mismatches": mismatches, "notes": self.notes}


@dataclass(frozen=True)
class CleanReport:
    lanes: list[Mismatch]
    removed: list[CleanupResult]
    kept: list[CleanupResult]


def repair_batch(workspace: Workspace, caller: Caller, *, dry_run: bool = False) -> RepairReport:
    with nullcontext() if dry_run else batch_lock(workspace, "`taskplane orch-repair`", caller.notify):
        found = []
        if damage := journal_damage(workspace):
            found.append(damage if dry_run else damage.mend())
            if dry_run or found[0].resists:  # The journal is still unreadable.
                return RepairReport(dry_run, found, [])
        mismatches = find_mismatches(workspace)
        found += mismatches if dry_run else _fix(workspace, caller, mismatches)
    return RepairReport(dry_run, found, _notes(workspace))


def repair_and_request(run: RunReader, caller: Caller, *events: Event) -> None:
    """Send the events that resume a run, after whatever repairs a kill has made necessary."""
    if events and (address := run.batch.cluster) and not run.engine_runs():
        check_token(address)
    if not run.is_latest_batch():  # A planning run has nothing in git.
        request(run, caller, *events, is_resuming=True)
        return
    with batch_lock(run.workspace, "`taskplane orch-resume`", caller.notify):
        mismatches = find_mismatches(run.workspace, run)
        request(run, caller, *repair_request(mismatches), *events, is_resuming=True)
        for mismatch in mismatches:
            caller.notify(str(mismatch.mend()))


def clean_up(
    workspace: Workspace, caller: Caller, project: str | None, *, branches: bool, dry_run: bool
) -> CleanReport:
    """Remove what past batches have left behind, or only what that project has delivered."""
    lock = nullcontext() if dry_run else batch_lock(workspace, "`taskplane clean`", caller.notify)
    lanes = []
    with lock, Journal.open(workspace.journal) as journal:
        found = clean_up_deliveries(workspace, journal, project, branches=branches, dry_run=dry_run)
        if project is None:
            stale = map(of_remains, find_remains(workspace, journal, journal.latest_batch()))
            lanes = [mismatch if dry_run else mismatch.mend() for mismatch in stale]
            refs = sort_refs(workspace, journal)
            if refs and not dry_run:
                for repo, repository in present_repositories(workspace).items():
                    repository.delete_refs([ref.name for ref in refs if ref.can_go and ref.repo == repo])
            found += (CleanupResult(f"{ref.name}{in_repo(ref.repo)}", ref.can_go, ref.why) for ref in refs)
    removed = [item for item in found if item.is_removed]
    return CleanReport(lanes, removed, [item for item in found if not item.is_removed])


def _fix(workspace: Workspace, caller: Caller, mismatches: Sequence[Mismatch]) -> list[Mismatch]:
    """Have the engine fix its share of the mismatches, and then fix the others."""
    if events := repair_request(mismatches):
        request(run := current_run(workspace), caller, *events)
        while run.fresh_batch().recovery.repairing and not run.batch.is_disk_full and run.engine_runs():
            time.sleep(POLL_SECONDS)
        if error := run.batch.failed_actions.get("Repair"):
            raise UserError(f"the repair failed: {error}", hint="see `taskplane orch-status`", exit_code=1)
    return [mismatch.mend() for mismatch in mismatches]


def _notes(workspace: Workspace) -> list[str]:
    """Facts that need no repair, but are worth knowing."""
    with Journal.open(workspace.journal) as journal:
        batch, known = journal.latest_batch(), journal.batch_ids()
    notes = [f"Batch {batch.id}: {batch.phase}, {counted(len(batch.tasks), 'task')}."] if batch else []
    for each in find_waiting(workspace):
        if each.folders and not each.branch.endswith(tuple(known)):
            names = listed(list(map(posixpath.basename, each.folders)), most=50)
            notes.append(
                f"{each.branch} has {names}; run {each.next_step}, or go on with `taskplane orch all`."
            )
    try:
        refuse_foreign_batch(workspace)
    except UserError as foreign:
        notes.append(describe(foreign))
    return notes
