"""However an attempt ends, its work is pinned before the lane says so."""

import time
from contextlib import suppress

from taskplane.batch.events import (
    AttemptBegan,
    AttemptEnded,
    CallStarted,
    Commits,
    HoldCause,
    LaneReport,
    Outcome,
    ReviewEnded,
    TrialBegan,
)
from taskplane.disk import full_disk
from taskplane.git.command import GitError
from taskplane.git.strays import expect_work
from taskplane.git.worktree import Worktree
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane
from taskplane.lanes.wipes import UNLINKED, WIPED, undo_wipe
from taskplane.packets.task import DONE_FILE
from taskplane.processes import end_processes
from taskplane.redaction import redacted
from taskplane.roots import labelled

_ROOM_LOOK_SECONDS = 0.5
_NO_FAILURES = ("finished", "stopped", "interrupted", "held", "out_of_money")


def end_attempt(lane: Lane, job: Job, outcome: Outcome, reason: str, hold: HoldCause | None = None) -> None:
    commits: Commits = {}
    lost = list(job.repos) if outcome == "lost_worktree" else []
    began = bool(reports := lane.reports(job))  # Until then, the worktree holds nothing of this attempt's.
    if _await_room(lane) and outcome not in _NO_FAILURES:
        outcome, reason = "disk_full", f"the disk was full\n{reason}"
    if outcome == "finished" and not all(lane.worktrees()[repo].repository.exists() for repo in job.repos):
        outcome, reason = "lost_worktree", UNLINKED
    if began and outcome != "finished" and job.role == "worker":
        with suppress(OSError):
            (lane.task_dir(job) / DONE_FILE).unlink()
    for repo in job.repos if began else ():
        worktree = lane.worktrees()[repo]
        if not worktree.repository.exists():  # Its work went along with it, and may come back.
            lost.append(repo)
            commits |= {repo: job.saved[repo]} if repo in job.saved else {}
            continue
        if outcome == "unknown" and (damage := _damage(worktree)):
            outcome, reason = damage[0], labelled(repo, damage[1])
        try:
            if outcome == "finished":
                commit: str | None = worktree.head()
            elif commit := _under_judgement(reports).get(repo):
                if worktree.exists():
                    worktree.reset(commit, lane.branch)
            else:
                if undo_wipe(worktree, job, repo):
                    outcome, reason, hold = "lost_worktree", labelled(repo, WIPED), None
                    lost.append(repo)
                commit = worktree.rescue(f"{job.task.id}: unfinished work", job.forced_paths(repo))
        except (GitError, OSError) as error:
            commit, hold = _last_checkpoint(lane, worktree, job.saved.get(repo)), None
            outcome, reason = _give_up(repo, worktree, outcome, reason, error)
            lost.append(repo)
        if commit:
            if not job.consultation:  # It has no work to keep.
                worktree.repository.drop_ref_locks([job.pin])
                worktree.repository.set_ref(job.pin, commit)
            commits[repo] = commit
            if worktree.exists():
                expect_work(worktree, kept=commit)
    ending = AttemptEnded(
        task_id=job.task.id,
        attempt=job.attempt,
        outcome=outcome,
        reason=redacted(reason).strip(),
        hold=hold,
        commits=commits,
        lost=tuple(dict.fromkeys(lost)),
    )
    lane.report(job, ending)


def _await_room(lane: Lane) -> bool:
    """Whether it had to wait. Until the work can be saved, it is safest where it is."""
    folders, waited = [lane.folder, *(folder for tree in lane.trees.values() for folder in tree)], False
    while full_disk(folders):
        waited = True
        time.sleep(_ROOM_LOOK_SECONDS)
    return waited


def _damage(worktree: Worktree) -> tuple[Outcome, str] | None:
    """What may explain an error of the runner's own."""
    if not worktree.exists():
        return "lost_worktree", UNLINKED
    if locks := worktree.locks():
        return "stale_lock", f"a stale {locks[0].name} blocked git in its worktree"
    return None


def _last_checkpoint(lane: Lane, worktree: Worktree, earlier: str | None) -> str | None:
    """Earlier work that came back uncommitted is more than the lane's branch has."""
    tip = worktree.repository.branch_tip(lane.branch)
    return earlier if earlier and (not tip or worktree.repository.contains(earlier, tip)) else tip


def _give_up(
    repo: str, worktree: Worktree, outcome: Outcome, reason: str, error: Exception
) -> tuple[Outcome, str]:
    """Where the last changes cannot be committed, no ticked box can be believed."""
    if not worktree.path.exists():
        return "lost_worktree", labelled(repo, "its worktree was deleted, with what it had not committed")
    is_lost = outcome in _NO_FAILURES or not worktree.exists()
    reason += f"\nIts last changes could not be committed ({error}); they are in {worktree.set_aside()}"
    return "lost_worktree" if is_lost else outcome, reason


def checkpoints(reports: list[LaneReport], heads: Commits) -> Commits:
    """Those of a running attempt's `heads` that are its own work."""
    began = next((each.commits for each in reports if isinstance(each, AttemptBegan)), {})
    commits = heads | _under_judgement(reports)
    return {repo: commits[repo] for repo, start in began.items() if commits.get(repo, start) != start}


def _under_judgement(reports: list[LaneReport]) -> Commits:
    """The commits of a review that was cut short. Whatever differs from them is a judge's doing, not work."""
    for report in reversed(reports):
        if isinstance(report, CallStarted | TrialBegan | ReviewEnded):
            return {} if isinstance(report, ReviewEnded) else report.judged or {}
    return {}


def salvage(lane: Lane, reason: str) -> None:
    """End the lane's processes, and then any attempt that they left open. The caller holds the lock."""
    end_processes(lane.slot, lane.recorded())
    job = lane.job()
    # One that never began is ended too, or the next runner would take it up.
    if job and not any(isinstance(report, AttemptEnded) for report in lane.reports(job)):
        end_attempt(lane, job, "interrupted", reason)
