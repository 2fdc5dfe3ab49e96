"""What an attempt needs, in any role."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic

from typing_extensions import TypeVar

from taskplane.agents.checkout_paths import CheckoutPathRewriter
from taskplane.core import events as e
from taskplane.core.live_settings import LiveJobSettings
from taskplane.core.state.task import OperatorMessage
from taskplane.git.changes import changes_since, fork_point
from taskplane.git.commits import CommitPolicy, CommitRefused, commit_all
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.new_commits import clear_head_reflog
from taskplane.git.stray_work import expect_work, save_stray_work
from taskplane.runner.calls.cost import SpendLimit
from taskplane.runner.guards.findings import InspectedWork, InspectionFindings
from taskplane.runner.guards.inspection import inspect
from taskplane.runner.guards.wiped_worktree import WIPED
from taskplane.runner.job import Job, SuiteReviewJob, SupervisorJob, TaskJob, WorkerJob
from taskplane.runner.lane_files import Lane, as_remark
from taskplane.runner.output.transcript import Transcript
from taskplane.runner.worktree_owner import WorktreeOwner
from taskplane.util.roots import in_repo, labelled, qualified
from taskplane.worktrees.shell import WorktreeShell, WorktreeShells

AnyReport = TypeVar("AnyReport", bound=e.RunnerReport)
JobType = TypeVar("JobType", bound=Job, default=Job, covariant=True)


class AttemptAborted(Exception):
    """Ends an attempt short of its goal."""

    def __init__(
        self, outcome: e.AttemptOutcome, reason: str, hold: e.HoldCause | None = None, question: str = ""
    ) -> None:
        super().__init__(reason)
        self.outcome, self.hold, self.question = outcome, hold, question

    @classmethod
    def asking(cls, question: str) -> "AttemptAborted":
        return cls("question", f"its worker asks: {question}", question=question)

    @classmethod
    def held(cls, cause: e.HoldCause, reason: str) -> "AttemptAborted":
        return cls("held", reason, cause)


class AttemptContext(Generic[JobType]):
    def __init__(self, lane: Lane, job: JobType, sites: WorktreeShells) -> None:
        self.lane, self.job, self.sites = lane, job, sites
        self.trees = {repo: AttemptRepo(lane, job, sites[repo]) for repo in job.repos}
        self.references = {repo: AttemptRepo(lane, job, sites[repo]) for repo in job.references}
        self.offered = self.trees | self.references
        self.home = self.trees[job.placement.repo]
        roots = {lane.checkouts.get(repo, root): repo for repo, (root, _) in lane.trees.items()}
        self.whereabouts = CheckoutPathRewriter(
            {root: lane.trees[repo][1] if repo in self.offered else root for root, repo in roots.items()}
        )
        self.purse = SpendLimit(job.spent_usd)
        task_dir = str(lane.task_dir(job)) if isinstance(job, TaskJob) else ""
        self.variables = {"TASKPLANE_TASK_ID": job.id, "TASKPLANE_TASK_DIR": task_dir}
        if job.project.child:
            self.variables["TASKPLANE_CHILD"] = job.project.child.name
        self._log = lane.transcript(job.id)
        role = "" if job.role in ("worker", "consultant") else f"{job.role} for "
        label = f"lane {lane.number} · {role}{job.id}: {job.subject.title}"
        self.transcript = Transcript(self._log, lane.feed, label)
        self._delivered: set[int] = set()

    @property
    def task_dir(self: "AttemptContext[WorkerJob | SuiteReviewJob | SupervisorJob]") -> Path:
        return self.lane.task_dir(self.job)

    @property
    def folders(self) -> list[Path]:
        """The worktrees in which the task may work."""
        return [tree.worktree.path for tree in self.trees.values()]

    @property
    def tenancy(self) -> WorktreeOwner:
        lane, paths = self.lane, {repo: tree.worktree.path for repo, tree in self.offered.items()}
        return WorktreeOwner(
            root=lane.root,
            batch_id=lane.batch_id,
            task_id=self.job.id,
            worktrees=paths,
            brought=tuple(
                tree.worktree.path / path
                for tree in self.offered.values()
                for path in tree.worktree.supplied.copied_files()
            ),
            remote_lane=lane if lane.node else None,
        )

    def heads(self) -> e.Commits:
        return {repo: tree.worktree.head() for repo, tree in self.trees.items()}

    def check_out_references(self) -> None:
        for tree in self.references.values():
            tree.reset(tree.tip)
        self.sites.link_repos(self.offered)

    def provision(self) -> None:
        config = self.job.config
        self.check_out_references()
        for repo in self.job.prepared:
            site, before = self.sites[repo], config.worktrees_in(repo).before_task
            if failure := site.prepare(config, before, self._log, self.variables, self.transcript.aside):
                raise AttemptAborted(
                    "crashed", f"setup failed{in_repo(repo)}, so no agent was started: {failure}"
                )
            if site.was_touched:
                site.worktree.undo_unstaged()  # What setup changed is no part of the task.

    def begin(self) -> None:
        # First, so that after a kill in between there are no strays.
        self.report(e.AttemptBegan, commits={repo: tree.start for repo, tree in self.trees.items()})
        for tree in self.trees.values():
            expect_work(tree.worktree)
            clear_head_reflog(tree.worktree)
        for tree in self.references.values():
            expect_work(tree.worktree, kept=tree.tip)
        for tree in self.offered.values():
            self.tenancy.post(tree.worktree)

    def orders(self) -> LiveJobSettings:
        return (self.lane.job() or self.job).orders

    def undelivered(self) -> list[OperatorMessage]:
        messages = self.orders().messages
        return [each for each in messages if not each.delivered_at and each.number not in self._delivered]

    def note_delivery(self, number: int) -> None:
        self._delivered.add(number)
        self.report(e.MessageDelivered, number=number)

    def report(self, kind: type[AnyReport], /, **fields: Any) -> AnyReport:
        report = kind(task_id=self.job.id, attempt=self.job.attempt, **fields)
        self.lane.report(self.job, report)
        return report

    def remark(self, kind: e.RemarkKind, text: str, advice: str = "") -> None:
        text = as_remark(text)
        self.transcript.note(text)
        self.report(e.Remarked, kind=kind, text=text, advice=advice)

    def inspect(
        self, heads: e.Commits | None = None, is_finished: Callable[[], bool] = lambda: False
    ) -> InspectionFindings:
        """Make a well-formed result of what the agent left. Its call began at the `heads`."""
        findings = InspectionFindings()
        for repo, tree in self.trees.items():
            inspect(tree.work(findings), heads[repo] if heads else None, is_finished)
        for finding in findings.all:
            self.remark("undone", finding.text, finding.advice)
        if findings.was_wiped:
            raise AttemptAborted("lost_worktree", WIPED)
        for tree in self.trees.values():
            tree.site.restore_missing(self.job.config)
        return findings

    def commit(self, what: str) -> None:
        subject = self.job.subject
        # This is the form that most hooks for commit messages ask for.
        message = f"chore({subject.id}): {what}\n\n{subject.title}\n"
        settings = self.job.config.orchestrator
        for repo, tree in self.trees.items():
            policy = CommitPolicy(
                hooks=not settings.worktrees.skip_hooks,
                sign=self.job.config.may_sign and tree.worktree.original.signs_commits,
                seconds=settings.merge.timeout_minutes * 60,
                bookkeeping=self.job.bookkeeping(repo),
                variables=tree.site.environment_overrides(),
            )
            try:
                commit_all(tree.worktree, message, self.job.forced_paths(repo), policy)
            except CommitRefused as refusal:  # The next worker can mend what a hook names.
                raise AttemptAborted("crashed", labelled(repo, str(refusal))) from None


class AttemptRepo:
    def __init__(self, lane: Lane, job: Job, site: WorktreeShell) -> None:
        self.repo, self.site, self.worktree = site.repo, site, site.worktree
        self.repository = site.worktree.repository
        self.tip, self.saved = job.tips[site.repo], job.saved.get(site.repo)
        self.start = self.tip  # The commit that the worktree was last reset to.
        self.branch = lane.branch if site.repo in job.repos else None
        self._lane, self._job, self._has_started = lane, job, False

    def reset(self, commit: str) -> None:
        """The first time, `commit` must be one of the user's repository."""
        save_stray_work(self.worktree, self._lane.strays)
        if self._has_started:
            self.worktree.reset(commit, self.branch)
        else:
            self.worktree.start(commit, self.branch, {self._job.orch_branch: self.tip})
        self.start, self._has_started = commit, True

    def work(self, findings: InspectionFindings) -> InspectedWork:
        return InspectedWork(self._job, self.repo, self.worktree, self._lane.branch, self.start, findings)

    def merge(self, ours: str, theirs: str) -> MergedTree:
        return merge_trees(self.worktree.path, ours, theirs, self._job.config.orchestrator.merge.union_files)

    def fork(self) -> str:
        return fork_point(self.worktree, self.tip)

    def changes_since(self, base: str) -> dict[str, str]:
        """By their qualified paths."""
        return {qualified(self.repo, path): kind for path, kind in changes_since(self.worktree, base).items()}
