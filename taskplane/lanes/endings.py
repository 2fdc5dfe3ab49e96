"""However an attempt ends, its work is pinned before the lane says so."""

from contextlib import suppress

from taskplane.batch.events import AttemptEnded, Commits, Outcome
from taskplane.git.command import GitError
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane
from taskplane.packets.task import DONE_FILE
from taskplane.processes import end_processes
from taskplane.text import printable


def end_attempt(lane: Lane, job: Job, outcome: Outcome, reason: str) -> None:
    commits: Commits = {}
    if outcome != "finished":
        with suppress(OSError):
            (lane.task_dir(job) / DONE_FILE).unlink()
    # Before an attempt's first report, the worktree holds nothing of its own.
    for repo, worktree in lane.worktrees().items() if lane.reports(job) else ():
        try:
            if outcome == "finished":
                commit: str | None = worktree.head()
            else:
                commit = worktree.rescue(f"{job.task.id}: unfinished work", job.forced_paths(repo))
        except (GitError, OSError) as error:
            commit = worktree.repository.branch_tip(lane.branch)
            outcome = "gave_up" if outcome == "finished" else outcome
            if worktree.path.exists():
                aside = worktree.set_aside(f"unsaved-{job.key}")
                reason += f"\nIts last changes could not be committed ({error}); they are in {aside}"
        if commit:
            worktree.repository.set_ref(job.pin, commit)
            commits[repo] = commit
    ending = AttemptEnded(
        task_id=job.task.id,
        attempt=job.attempt,
        outcome=outcome,
        reason=printable(reason).strip(),
        commits=commits,
    )
    lane.report(job, ending)


def salvage(lane: Lane, reason: str) -> None:
    """End the lane's processes, and then any attempt that they left open. The caller holds the lock."""
    end_processes(lane.slot, lane.recorded())
    job = lane.job()
    if job and (reports := lane.reports(job)) and not isinstance(reports[-1], AttemptEnded):
        end_attempt(lane, job, "interrupted", reason)
