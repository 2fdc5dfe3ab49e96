"""Holding the journal against the state file, git and the lanes. Looking changes nothing."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import anyio

from taskplane.base_branch.merged_detection import find_merged_batch, is_work_merged
from taskplane.core.events import RepairRequested
from taskplane.core.state.batch import BatchState
from taskplane.engine.hosts import host_of
from taskplane.git.locks import STALE_SECONDS
from taskplane.journal.store import DamagedJournal, Journal
from taskplane.merge_queue.audit import BranchAudit
from taskplane.operations.cleanup import StaleLanes, find_remains
from taskplane.operations.engine_client import engine_pid
from taskplane.operations.runs import RunReader
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError, describe
from taskplane.util.files import try_lock
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.views.status import batch_status
from taskplane.views.typescript_state import foreign_state
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True)
class Mismatch:
    problem: str
    remedy: str
    fix: Callable[[], str] | None = None  # Without one, the engine mends it.
    resists: bool = False  # The fix was tried, and failed.

    def mend(self) -> "Mismatch":
        """With the remedy as it turned out."""
        try:
            return Mismatch(self.problem, self.fix() if self.fix else self.remedy)
        except (UserError, OSError) as error:
            return Mismatch(self.problem, f"that could not be mended: {describe(error)}", resists=True)

    def __str__(self) -> str:
        return f"{self.problem}: {self.remedy}"


def journal_damage(workspace: Workspace) -> Mismatch | None:
    try:
        with Journal.open(workspace.journal) as journal:
            journal.check()
    except DamagedJournal as damage:
        return Mismatch(str(damage), "it is set aside", partial(_set_journal_aside, workspace))
    return None


def find_mismatches(workspace: Workspace, latest: RunReader | None = None) -> list[Mismatch]:
    """A caller that has read the `latest` batch already saves a second replay."""
    with Journal.open(workspace.journal) as journal:
        if not latest and (ids := journal.batch_ids()):
            latest = RunReader(workspace, ids[-1])
        found = _of_batch(latest) if latest else []
        if latest and found and engine_pid(workspace):  # It may have moved on between our two readings.
            found = [each for each in _of_batch(latest) if each in found]
        remains = find_remains(workspace, journal, latest.batch if latest else None)
        return found + list(map(of_remains, remains))


def of_remains(remains: StaleLanes) -> Mismatch:
    def fix() -> str:
        return "; ".join(["they are removed", *remains.remove()])

    problem = f"batch {remains.layout.names.batch_id} has left lanes behind"
    return Mismatch(problem, "they are stopped, saved and removed", fix)


def repair_request(mismatches: Sequence[Mismatch]) -> list[RepairRequested]:
    findings = tuple(each.problem for each in mismatches if not each.fix)
    return [RepairRequested(findings=findings)] if findings else []


def _of_batch(run: RunReader) -> list[Mismatch]:
    run.refresh()
    workspace, batch, layout = run.workspace, run.batch, run.layout
    if not batch.integration:
        layout.check_repositories_exist()
    found = list(_in_git(layout, batch))
    if not run.engine_pid and not batch.idle:
        found += _without_engine(layout, batch)
    if not foreign_state(workspace) and not _state_file_fits(layout, batch):
        found.append(
            Mismatch(
                f"{workspace.state_file.name} is outdated, damaged or gone", "it is rebuilt from the journal"
            )
        )
    return found


def _in_git(layout: RunPaths, batch: BatchState) -> Iterator[Mismatch]:
    audit, branch = BranchAudit(layout, batch), batch.names.orch_branch
    for lock, repo in audit.locks(STALE_SECONDS).items():
        yield Mismatch(f"a stale lock blocks {lock.stem}{in_repo(repo)}", "it is removed")
    for repo in audit.lost():
        tip = batch.tips[repo]
        if not (batch.ended_at and _is_merged_by_hand(layout, batch, repo)):
            yield Mismatch(f"the branch {branch}{in_repo(repo)} is gone", f"it is restored at {tip[:12]}")
    if moved := audit.moved():
        for repo in (repo for repo, tip in moved.tips.items() if tip != batch.tips[repo]):
            problem = f"{branch}{in_repo(repo)} is not where the journal has it"
            yield Mismatch(problem, "the batch goes on from where it is")
        for id in moved.landed:
            yield Mismatch(f"{id} is on {branch}, which the journal does not know", "it counts as landed")
        for id, repo in moved.unlanded.items():
            yield Mismatch(
                f"{id} had landed, but is no longer on {branch}{in_repo(repo)}",
                "it is merged again, or asked about",
            )
        for id, repos in moved.reverted.items():
            yield Mismatch(
                f"{id} had landed, but is reverted on {branch}{in_repo(listed(repos))}", "it counts as failed"
            )


def _is_merged_by_hand(layout: RunPaths, batch: BatchState, repo: str) -> bool:
    """After a squash, git may even have pruned the branch's commits."""
    workspace, repository = layout.workspace, layout.repositories[repo]
    tip = repository.resolve(batch.tips[repo])
    return (
        not tip
        or is_work_merged(workspace, repo, repository, "HEAD", tip)
        or bool(find_merged_batch(workspace, batch))
    )


def _without_engine(layout: RunPaths, batch: BatchState) -> Iterator[Mismatch]:
    yield Mismatch(f"the engine of batch {batch.id} is dead", "a new one adopts the lanes and goes on")
    host = host_of(batch, layout)
    for lane, id in batch.lanes.items():
        if anyio.run(host.probe, lane) == "dead":
            yield Mismatch(f"lane {lane} has no runner", f"the work on {id} is saved, and taken up again")


def _state_file_fits(layout: RunPaths, batch: BatchState) -> bool:
    """That of a batch under way trails the journal, so it only has to be readable."""
    with suppress(OSError, ValueError, TypeError):
        outside = {"enginePid": None, "project": None}  # A review worktree may go with no event.
        found = json.loads(layout.workspace.state_file.read_bytes()) | outside
        return not batch.idle or found == batch_status(batch, layout, None).model_dump(mode="json") | outside
    return False


def _set_journal_aside(workspace: Workspace) -> str:
    if not (lock := try_lock(workspace.engine_lock)):
        raise UserError(f"process {engine_pid(workspace)} still writes it", hint="end that, and try again")
    with lock:
        name = f"{workspace.journal.name}.damaged-{now()}"
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                workspace.journal.with_name(workspace.journal.name + suffix).rename(
                    workspace.runtime / (name + suffix)
                )
    return f"it is kept as {workspace.runtime / name}"
