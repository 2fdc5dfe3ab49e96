"""What an attempt needs, in any role."""

from typing import Any, TypeVar

from taskplane.agents.paths import Whereabouts
from taskplane.batch import events as e
from taskplane.batch.orders import Orders
from taskplane.batch.task_state import Message
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.strays import expect_work, keep_strays
from taskplane.git.worktree import CommitPolicy, CommitRefused
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane
from taskplane.lanes.purse import Purse
from taskplane.lanes.site import Site
from taskplane.lanes.transcript import Transcript
from taskplane.redaction import redacted

_REMARK_LENGTH = 600

Kind = TypeVar("Kind", bound=e.Report)


class Setback(Exception):
    """Ends an attempt short of its goal."""

    def __init__(self, outcome: e.Outcome, reason: str, hold: e.HoldCause | None = None) -> None:
        super().__init__(reason)
        self.outcome, self.hold = outcome, hold

    @classmethod
    def held(cls, cause: e.HoldCause, reason: str) -> "Setback":
        return cls("held", reason, cause)


class Bench:
    def __init__(self, lane: Lane, job: Job, site: Site) -> None:
        self.lane, self.job, self.site, self.worktree = lane, job, site, site.worktree
        self.tip, self.saved = job.tips[job.placement.repo], job.saved.get(job.placement.repo)
        self.start = self.tip  # The commit that the worktree was last reset to.
        self.task_dir = lane.task_dir(job)
        self.whereabouts = Whereabouts(self.worktree.repository.root, self.worktree.path)
        self.purse = Purse(job.spent_usd)
        self.variables = {"TASKPLANE_TASK_ID": job.task.id, "TASKPLANE_TASK_DIR": str(self.task_dir)}
        self._log = lane.logs / f"{job.task.id}.log"
        self.transcript = Transcript(self._log)
        self._delivered: set[int] = set()

    def merge(self, ours: str, theirs: str) -> MergedTree:
        return merge_trees(self.worktree.path, ours, theirs, self.job.config.orchestrator.merge.union_files)

    def reset(self, commit: str) -> None:
        keep_strays(self.worktree, self.lane.strays)
        self.worktree.reset(commit, self.lane.branch)
        self.start = commit

    def provision(self) -> None:
        config = self.job.config
        if failure := self.site.prepare(
            config, config.orchestrator.worktrees.before_task, self._log, self.variables
        ):
            raise Setback("crashed", f"setup failed, so no agent was started: {failure}")
        if self.site.was_touched:
            self.worktree.undo_unstaged()  # What setup changed is no part of the task.

    def begin(self) -> None:
        self.report(e.AttemptBegan)  # First, so that after a kill in between there are no strays.
        expect_work(self.worktree)

    def orders(self) -> Orders:
        return (self.lane.job() or self.job).orders

    def undelivered(self) -> list[Message]:
        messages = self.orders().messages
        return [each for each in messages if not each.delivered_at and each.number not in self._delivered]

    def note_delivery(self, number: int) -> None:
        self._delivered.add(number)
        self.report(e.MessageDelivered, number=number)

    def report(self, kind: type[Kind], /, **fields: Any) -> Kind:
        report = kind(task_id=self.job.task.id, attempt=self.job.attempt, **fields)
        self.lane.report(self.job, report)
        return report

    def remark(self, kind: e.RemarkKind, text: str) -> None:
        text = " ".join(redacted(text).split())[:_REMARK_LENGTH]
        self.transcript.note(text)
        self.report(e.Remarked, kind=kind, text=text)

    def commit(self, what: str) -> None:
        task = self.job.task
        message = f"chore({task.id}): {what}\n\n{task.title}\n"  # The form that most message hooks ask for.
        settings = self.job.config.orchestrator
        policy = CommitPolicy(
            hooks=not settings.worktrees.skip_hooks,
            sign=self.job.config.may_sign and self.worktree.repository.signs_commits,
            seconds=settings.merge.timeout_minutes * 60,
            bookkeeping=self.job.bookkeeping,
        )
        try:
            self.worktree.commit(message, self.job.forced_paths(self.job.placement.repo), policy)
        except CommitRefused as refusal:
            raise Setback("crashed", str(refusal)) from None  # The next worker can mend what a hook names.
