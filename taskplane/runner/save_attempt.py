"""Ending an attempt. Whatever the outcome, its work is pinned to a ref before the lane reports the end."""

import time
from contextlib import suppress
from functools import partial

from taskplane.core import events as e
from taskplane.git.command import GitError
from taskplane.git.commits import make_rescue_commit
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.stray_work import expect_work
from taskplane.runner.guards.findings import InspectedWork, InspectionFindings
from taskplane.runner.guards.git_state import is_well_formed, keep_commits
from taskplane.runner.guards.inspection import inspect
from taskplane.runner.guards.wiped_worktree import UNLINKED, WIPED
from taskplane.runner.job import ConsultantJob, Job, WorkerJob
from taskplane.runner.lane_files import Lane, as_remark
from taskplane.tasks.task import DONE_FILE
from taskplane.util.files import full_disk
from taskplane.util.processes import end_processes
from taskplane.util.redaction import redacted
from taskplane.util.roots import labelled

_DISK_POLL_SECONDS = 0.5
_NO_FAILURES = ("finished", "stopped", "interrupted", "held", "out_of_money")


def end_attempt(
    lane: Lane,
    job: Job,
    outcome: e.AttemptOutcome,
    reason: str,
    hold: e.HoldCause | None = None,
    question: str = "",
) -> None:
    commits: e.Commits = {}
    lost = list(job.repos) if outcome == "lost_worktree" else []
    reports = lane.reports(job)
    if _wait_for_disk_space(lane) and outcome not in _NO_FAILURES:
        outcome, reason = "disk_full", f"the disk was full\n{reason}"
    if outcome == "finished" and not all(lane.worktrees()[repo].original.exists() for repo in job.repos):
        outcome, reason = "lost_worktree", UNLINKED
    started_repos = job.repos if reports else ()  # Before the first report, no worktree has work to save.
    for repo in started_repos:
        worktree = lane.worktrees()[repo]
        if not worktree.original.exists():  # The user's repository is gone with the work, but may come back.
            lost.append(repo)
            if repo in job.saved:
                commits[repo] = job.saved[repo]
            continue
        worktree.locate()
        if outcome == "unknown" and (damage := _damage(worktree)):
            outcome, reason = damage[0], labelled(repo, damage[1])
        start = _start_commits(reports).get(repo, job.tips[repo])
        work = InspectedWork(job, repo, worktree, lane.branch, start, InspectionFindings())
        try:
            if outcome == "finished":
                commit: str | None = worktree.head()
            elif commit := _under_review(reports).get(repo):
                if worktree.exists():
                    worktree.reset(commit, lane.branch)
            else:
                commit = _save_unfinished(lane, work)
                if work.findings.was_wiped:
                    outcome, reason, hold = "lost_worktree", labelled(repo, WIPED), None
                    lost.append(repo)
        except (GitError, OSError) as error:
            commit, hold = _last_checkpoint(work), None
            outcome, reason = _give_up(repo, worktree, outcome, reason, error)
            lost.append(repo)
        if commit:
            _pin(work, commit)
            commits[repo] = commit
    ending = e.AttemptEnded(
        task_id=job.id,
        attempt=job.attempt,
        outcome=outcome,
        reason=redacted(reason).strip(),
        hold=hold,
        question=redacted(question).strip(),
        commits=commits,
        lost=tuple(dict.fromkeys(lost)),
    )
    lane.report(job, ending)


def _save_unfinished(lane: Lane, work: InspectedWork) -> str:
    job, worktree = work.job, work.worktree
    if worktree.exists():
        worktree.drop_locks()
    if job.role in ("worker", "merger"):
        inspect(work)
    if isinstance(job, WorkerJob):
        remark = partial(e.Remarked, task_id=job.id, attempt=job.attempt, kind="undone")
        for finding in work.findings.all:
            lane.report(job, remark(text=as_remark(finding.text), advice=finding.advice))
        if work.repo == job.placement.repo:
            (lane.task_dir(job) / DONE_FILE).unlink(missing_ok=True)
    message, forced = f"{job.id}: unfinished work", job.forced_paths(work.repo)
    return make_rescue_commit(worktree, message, forced, refused=work.findings.has_refused_content)


def _pin(work: InspectedWork, commit: str) -> None:
    job, worktree = work.job, work.worktree
    refs = {job.pin: commit}
    if worktree.exists():
        refs[f"refs/heads/{work.branch}"] = worktree.head()
    if not worktree.repository.exists():
        worktree.original.set_own_refs(refs)
    elif not isinstance(job, ConsultantJob):  # A consultant has no work to keep.
        worktree.repository.publish(refs)
    if worktree.exists():
        expect_work(worktree, kept=commit)


def _start_commits(reports: list[e.LaneReport]) -> e.Commits:
    return next((report.commits for report in reports if isinstance(report, e.AttemptBegan)), {})


def _wait_for_disk_space(lane: Lane) -> bool:
    """Wait while the disk is full, and return whether it was. Until then the work is safest where it is."""
    folders, waited = [lane.folder, *(folder for pair in lane.trees.values() for folder in pair)], False
    while full_disk(folders):
        waited = True
        time.sleep(_DISK_POLL_SECONDS)
    return waited


def _damage(worktree: PrivateWorktree) -> tuple[e.AttemptOutcome, str] | None:
    """Return the damage to a worktree that may explain an error in the runner itself."""
    if not worktree.exists():
        return "lost_worktree", UNLINKED
    if locks := worktree.locks():
        return "stale_lock", f"a stale {locks[0].name} blocked git in its worktree"
    return None


def _last_checkpoint(work: InspectedWork) -> str | None:
    """Return the last usable commit of a lost or damaged worktree. Its private repository may have it."""
    repository, earlier = work.worktree.original, work.job.saved.get(work.repo)
    with suppress(GitError, OSError):
        bases = keep_commits(work).history_of(own := work.worktree.repository.commit(work.branch))[1]
        if is_well_formed(work, own, bases):
            work.worktree.repository.publish({f"refs/heads/{work.branch}": own})
    tip = repository.branch_tip(work.branch)
    # Earlier work that was restored uncommitted holds more than the lane's branch does.
    return earlier if earlier and (not tip or repository.contains(earlier, tip)) else tip


def _give_up(
    repo: str, worktree: PrivateWorktree, outcome: e.AttemptOutcome, reason: str, error: Exception
) -> tuple[e.AttemptOutcome, str]:
    """Return the outcome of work that cannot be committed. Its ticked checkboxes cannot be trusted."""
    if not worktree.path.exists():
        return "lost_worktree", labelled(repo, "its worktree was deleted, with what it had not committed")
    is_lost = outcome in _NO_FAILURES or not worktree.exists()
    reason += f"\nIts last changes could not be committed ({error}); they are in {worktree.set_aside()}"
    return "lost_worktree" if is_lost else outcome, reason


def fetch_checkpoints(lane: Lane, job: Job, heads: e.Commits) -> e.Commits:
    """Fetch and return those of a running attempt's `heads` that are its own work."""
    reports, found = lane.reports(job), {}
    commits = heads | _under_review(reports)
    for repo, start in _start_commits(reports).items():
        worktree, commit = lane.worktrees()[repo], commits.get(repo, start)
        with suppress(GitError):  # The next attempt may be resetting the lane.
            if commit != start and worktree.repository.contains(commit, start):
                worktree.repository.publish({f"{worktree.repository.pin_prefix}/checkpoint": commit})
                found[repo] = commit
    return found


def _under_review(reports: list[e.LaneReport]) -> e.Commits:
    """Return the commits of an interrupted review. Changes since then are the reviewer's, and not work."""
    for report in reversed(reports):
        if isinstance(report, e.CallStarted | e.TrialBegan | e.ReviewEnded):
            return {} if isinstance(report, e.ReviewEnded) else report.judged or {}
    return {}


def end_interrupted_attempt(lane: Lane, reason: str) -> None:
    """End the lane's processes, and then any attempt that they left open. The caller holds the lock."""
    end_processes(lane.slot, lane.recorded_processes())
    # An attempt that never began is ended too, or the next runner would pick it up.
    if (job := lane.job()) and not lane.has_ended(job):
        end_attempt(lane, job, "interrupted", reason)
