"""However an attempt ends, its work is pinned before the lane says so."""

from contextlib import suppress

from taskplane.batch.events import (
    AttemptEnded,
    CallStarted,
    Commits,
    HoldCause,
    LaneReport,
    Outcome,
    ReviewEnded,
)
from taskplane.git.command import GitError
from taskplane.git.strays import expect_work
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane
from taskplane.packets.task import DONE_FILE
from taskplane.processes import end_processes
from taskplane.redaction import redacted


def end_attempt(lane: Lane, job: Job, outcome: Outcome, reason: str, hold: HoldCause | None = None) -> None:
    commits: Commits = {}
    began = bool(reports := lane.reports(job))  # Until then, the worktree holds nothing of this attempt's.
    if began and outcome != "finished" and job.role == "worker":
        with suppress(OSError):
            (lane.task_dir(job) / DONE_FILE).unlink()
    for repo, worktree in lane.worktrees().items() if began else ():
        try:
            if outcome == "finished":
                commit: str | None = worktree.head()
            else:
                commit = _under_review(reports) or worktree.rescue(
                    f"{job.task.id}: unfinished work", job.forced_paths(repo)
                )
        except (GitError, OSError) as error:
            commit = worktree.repository.branch_tip(lane.branch)
            outcome = "gave_up" if outcome == "finished" else outcome
            if worktree.path.exists():
                aside = worktree.set_aside()
                reason += f"\nIts last changes could not be committed ({error}); they are in {aside}"
        if commit:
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
    )
    lane.report(job, ending)


def _under_review(reports: list[LaneReport]) -> str | None:
    """The commit of a review that was cut short. Whatever differs from it is a judge's doing, not work."""
    last = next((each for each in reversed(reports) if isinstance(each, CallStarted | ReviewEnded)), None)
    return last.judged if isinstance(last, CallStarted) else None


def salvage(lane: Lane, reason: str) -> None:
    """End the lane's processes, and then any attempt that they left open. The caller holds the lock."""
    end_processes(lane.slot, lane.recorded())
    job = lane.job()
    # One that never began is ended too, or the next runner would take it up.
    if job and not any(isinstance(report, AttemptEnded) for report in lane.reports(job)):
        end_attempt(lane, job, "interrupted", reason)
