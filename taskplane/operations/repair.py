"""Repairing a batch whose journal no longer matches git or tmux, and cleaning up after past batches."""

import json
import posixpath
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio

from taskplane.base_branch.merged_detection import find_merged_batch, is_work_merged
from taskplane.core.events import BatchResumed, Event, RepairRequested
from taskplane.core.state.batch import BatchState
from taskplane.delivery.waiting_work import find_waiting
from taskplane.engine.attempts import create_host
from taskplane.engine.batch_lock import batch_lock
from taskplane.engine.sandbox_probe import probe_sandbox
from taskplane.git.locks import STALE_SECONDS
from taskplane.hosts.ray.preflight import check_token
from taskplane.journal.store import DamagedJournal, Journal
from taskplane.merge_queue.branch_repair import BranchAudit
from taskplane.operations.caller import Caller
from taskplane.operations.cleanup import (
    OLD_LOG_DAYS,
    StaleLanes,
    classify_refs,
    find_old_logs,
    find_stale_lanes,
)
from taskplane.operations.engine_client import engine_pid
from taskplane.operations.requests import request
from taskplane.operations.runs import POLL_SECONDS, RunReader
from taskplane.projects.crossrepo.handover.cleanup import CleanupResult, clean_up_deliveries
from taskplane.settings.files.names import shown_path
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError, describe
from taskplane.util.files import try_lock
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, listed
from taskplane.views.foreign_state_file import read_typescript_state, refuse_typescript_batch
from taskplane.views.status import batch_status
from taskplane.worktrees.run_paths import RunPaths, present_repositories


@dataclass(frozen=True)
class Mismatch:
    problem: str
    remedy: str
    fix: Callable[[], str] | None = None  # If this is None, the engine does the repair.
    fix_failed: bool = False  # The fix was tried, and failed.

    def apply_fix(self) -> "Mismatch":
        """Run the fix, and return the mismatch with what was actually done."""
        try:
            return Mismatch(self.problem, self.fix() if self.fix else self.remedy)
        except (UserError, OSError) as error:
            return Mismatch(self.problem, f"that could not be fixed: {describe(error)}", fix_failed=True)

    def __str__(self) -> str:
        return f"{self.problem}: {self.remedy}"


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
    old_logs: list[Path]  # The folders of run files that `--logs` would remove.


def repair_batch(workspace: Workspace, caller: Caller, *, dry_run: bool = False) -> RepairReport:
    with nullcontext() if dry_run else batch_lock(workspace, "`taskplane orch-repair`", caller.notify):
        found = []
        if damage := _find_journal_damage(workspace):
            found.append(damage if dry_run else damage.apply_fix())
            if dry_run or found[0].fix_failed:  # The journal is still unreadable.
                return RepairReport(dry_run, found, [])
        if damaged := _find_damaged_runs(workspace):
            found += damaged if dry_run else [mismatch.apply_fix() for mismatch in damaged]
            if dry_run:
                return RepairReport(dry_run, found, [])
        mismatches = _find_mismatches(workspace)
        found += mismatches if dry_run else _fix(workspace, caller, mismatches)
    return RepairReport(dry_run, found, _notes(workspace))


def repair_and_request(run: RunReader, caller: Caller, *events: Event) -> None:
    """Send the events that resume a run, after whatever repairs a kill has made necessary."""
    if events and (address := run.batch.cluster) and not run.is_engine_running():
        check_token(address)
    events = tuple(_with_sandbox_checked(run, event) for event in events)
    if not run.is_latest_batch():  # A planning run has nothing in git.
        request(run, caller, *events, is_resuming=True)
        return
    with batch_lock(run.workspace, "`taskplane orch-resume`", caller.notify):
        mismatches = _find_mismatches(run.workspace, run)
        # The fixes come first, or they would remove the lanes that the resumed batch has begun to use.
        fixed = [mismatch.apply_fix() for mismatch in mismatches]
        request(run, caller, *_repair_request(mismatches), *events, is_resuming=True)
        for mismatch in fixed:
            caller.notify(str(mismatch))


def clean_up(
    workspace: Workspace, caller: Caller, project: str | None, *, branches: bool, logs: bool, dry_run: bool
) -> CleanReport:
    """Remove what past batches have left behind, or only what that project has delivered."""
    lock = nullcontext() if dry_run else batch_lock(workspace, "`taskplane clean`", caller.notify)
    lanes, old_logs = [], []
    with lock, Journal.open(workspace.journal) as journal:
        found = clean_up_deliveries(workspace, journal, project, branches=branches, dry_run=dry_run)
        if project is None:
            stale = map(_stale_lanes_mismatch, find_stale_lanes(workspace, journal, journal.latest_batch()))
            lanes = [mismatch if dry_run else mismatch.apply_fix() for mismatch in stale]
            refs = classify_refs(workspace, journal)
            if refs and not dry_run:
                for repo, repository in present_repositories(workspace).items():
                    repository.delete_refs([ref.name for ref in refs if ref.can_delete and ref.repo == repo])
            found += (CleanupResult(ref.name + in_repo(ref.repo), ref.can_delete, ref.why) for ref in refs)
            if not any(mismatch.fix_failed for mismatch in lanes):  # Saving a lane needs its reports.
                old_logs = find_old_logs(workspace, journal)
    if logs:
        for folder in () if dry_run else old_logs:
            shutil.rmtree(folder)
        why = f"these logs are over {OLD_LOG_DAYS} days old"
        found += (CleanupResult(shown_path(workspace.root, folder), True, why) for folder in old_logs)
    removed = [item for item in found if item.is_removed]
    return CleanReport(
        lanes, removed, [item for item in found if not item.is_removed], [] if logs else old_logs
    )


def _with_sandbox_checked(run: RunReader, event: Event) -> Event:
    """For a resume, check that the sandbox still works, or else pass on that the user has turned it off."""
    if not isinstance(event, BatchResumed) or not run.batch.config.sandbox.enabled:
        return event
    try:
        config = load_settings(run.workspace).config
    except UserError:
        config = run.batch.config  # The engine reports a broken config, and keeps the old one.
    return event.model_copy(update={"no_sandbox": not probe_sandbox(run.workspace, config).is_on})


def _fix(workspace: Workspace, caller: Caller, mismatches: Sequence[Mismatch]) -> list[Mismatch]:
    """Have the engine fix its share of the mismatches, and then fix the others."""
    if events := _repair_request(mismatches):
        with Journal.open(workspace.journal) as journal:
            run = RunReader(workspace, journal.batch_ids()[-1])  # The current run may be a planning run.
        request(run, caller, *events)
        while run.fresh_batch().recovery.repairing and not run.batch.is_disk_full and run.is_engine_running():
            time.sleep(POLL_SECONDS)
        if error := run.batch.failed_actions.get("Repair"):
            raise UserError(f"the repair failed: {error}", hint="see `taskplane orch-status`", exit_code=1)
    return [mismatch.apply_fix() for mismatch in mismatches]


def _notes(workspace: Workspace) -> list[str]:
    """Return facts that need no repair, but are worth knowing."""
    with Journal.open(workspace.journal) as journal:
        batch, known = journal.latest_batch(), journal.batch_ids()
    notes = [f"Batch {batch.id}: {batch.phase}, {counted(len(batch.tasks), 'task')}."] if batch else []
    for work in find_waiting(workspace):
        if work.folders and not work.branch.endswith(tuple(known)):
            names = listed(list(map(posixpath.basename, work.folders)), most=50)
            advice = f"run {work.next_step}, or continue with `taskplane orch all`"
            notes.append(f"{work.branch} has {names}; {advice}.")
    try:
        refuse_typescript_batch(workspace)
    except UserError as foreign:
        notes.append(describe(foreign))
    return notes


def _find_journal_damage(workspace: Workspace) -> Mismatch | None:
    try:
        with Journal.open(workspace.journal) as journal:
            journal.check()
    except DamagedJournal as damage:
        return Mismatch(str(damage), "it is set aside", partial(_set_journal_aside, workspace))
    return None


def _find_damaged_runs(workspace: Workspace) -> list[Mismatch]:
    """A bad event in an earlier run costs that run's history alone. Its branches stay."""
    with Journal.open(workspace.journal) as journal:
        damaged = journal.damaged_runs()
    return [
        Mismatch(str(damage), "that run is set aside", partial(_set_run_aside, workspace, run))
        for run, damage in damaged.items()
    ]


def _set_run_aside(workspace: Workspace, run: str) -> str:
    file = workspace.runtime / f"{workspace.journal.name}.damaged-{run}.jsonl"
    with Journal.open(workspace.journal, write=True) as journal:
        journal.set_aside(run, file)
    return f"that run's events are moved to {file}"


def _find_mismatches(workspace: Workspace, latest: RunReader | None = None) -> list[Mismatch]:
    """Compare the journal with the state file, git and the lanes. Passing `latest` saves a replay."""
    with Journal.open(workspace.journal) as journal:
        if not latest and (ids := journal.batch_ids()):
            latest = RunReader(workspace, ids[-1])
        found = _batch_mismatches(latest) if latest else []
        if latest and found and engine_pid(workspace):  # The engine may have moved on while we read.
            found = [mismatch for mismatch in _batch_mismatches(latest) if mismatch in found]
        stale = find_stale_lanes(workspace, journal, latest.batch if latest else None)
        return found + list(map(_stale_lanes_mismatch, stale))


def _stale_lanes_mismatch(stale: StaleLanes) -> Mismatch:
    problem = f"batch {stale.paths.names.batch_id} has left lanes behind"
    return Mismatch(problem, "they are stopped, saved and removed", stale.remove)


def _repair_request(mismatches: Sequence[Mismatch]) -> list[RepairRequested]:
    findings = tuple(mismatch.problem for mismatch in mismatches if not mismatch.fix)
    return [RepairRequested(findings=findings)] if findings else []


def _batch_mismatches(run: RunReader) -> list[Mismatch]:
    run.refresh()
    workspace, batch, paths = run.workspace, run.batch, run.paths
    if not batch.integration:
        paths.check_repositories_exist()
    found = list(_git_mismatches(paths, batch))
    if not run.engine_pid and not batch.idle:
        found += _dead_engine_mismatches(paths, batch)
    if not read_typescript_state(workspace) and not _is_state_file_current(paths, batch):
        problem = f"{workspace.state_file.name} is outdated, damaged or gone"
        found.append(Mismatch(problem, "it is rebuilt from the journal"))
    return found


def _git_mismatches(paths: RunPaths, batch: BatchState) -> Iterator[Mismatch]:
    audit, branch = BranchAudit(paths, batch), batch.names.orch_branch
    for lock, repo in audit.locks(STALE_SECONDS).items():
        yield Mismatch(f"a stale lock blocks {lock.stem}{in_repo(repo)}", "it is removed")
    for repo in audit.lost():
        tip = batch.tips[repo]
        if not (batch.ended_at and _is_merged_by_hand(paths, batch, repo)):
            yield Mismatch(f"the branch {branch}{in_repo(repo)} is gone", f"it is restored at {tip[:12]}")
    if moved := audit.moved():
        for repo, tip in moved.tips.items():
            if tip != batch.tips[repo]:
                problem = f"{branch}{in_repo(repo)} is not where the journal has it"
                yield Mismatch(problem, "the batch continues from where it is")
        for id in moved.landed:
            yield Mismatch(f"{id} is on {branch}, which the journal does not know", "it counts as landed")
        for id, repo in moved.unlanded.items():
            problem = f"{id} had landed, but is no longer on {branch}{in_repo(repo)}"
            yield Mismatch(problem, "it is merged again, or asked about")
        for id, repos in moved.reverted.items():
            problem = f"{id} had landed, but is reverted on {branch}{in_repo(listed(repos))}"
            yield Mismatch(problem, "it counts as failed")


def _is_merged_by_hand(paths: RunPaths, batch: BatchState, repo: str) -> bool:
    workspace, repository = paths.workspace, paths.repositories[repo]
    if not (tip := repository.resolve(batch.tips[repo])):
        return True  # After a squash, git may have pruned the branch's commits.
    is_merged = is_work_merged(workspace, repo, repository, "HEAD", tip)
    return is_merged or bool(find_merged_batch(workspace, batch))


def _dead_engine_mismatches(paths: RunPaths, batch: BatchState) -> Iterator[Mismatch]:
    yield Mismatch(f"the engine of batch {batch.id} is dead", "a new one adopts the lanes and continues")
    host = create_host(batch, paths, lambda _: None)
    for lane, id in batch.lanes.items():
        if anyio.run(host.probe, lane) == "dead":
            yield Mismatch(f"lane {lane} has no runner", f"the work on {id} is saved, and the task restarts")


def _is_state_file_current(paths: RunPaths, batch: BatchState) -> bool:
    """The state file of a running batch trails the journal, so it only has to be readable."""
    with suppress(OSError, ValueError, TypeError):
        outside = {"enginePid": None, "project": None}  # A review worktree may go with no event.
        found = json.loads(paths.workspace.state_file.read_bytes()) | outside
        return not batch.idle or found == batch_status(batch, paths, None).model_dump(mode="json") | outside
    return False


def _set_journal_aside(workspace: Workspace) -> str:
    if not (lock := try_lock(workspace.engine_lock)):
        hint = "end that and its parent, the watchdog, and try again"
        raise UserError(f"process {engine_pid(workspace)} still writes it", hint=hint)
    with lock:
        name = f"{workspace.journal.name}.damaged-{now()}"
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                file = workspace.journal.with_name(workspace.journal.name + suffix)
                file.rename(workspace.runtime / (name + suffix))
    return f"it is kept as {workspace.runtime / name}"
