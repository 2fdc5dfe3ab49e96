"""The state that an attempt needs in any role: its job, its worktrees, its transcript and its reports."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic

from typing_extensions import TypeVar

from taskplane.agents.checkout_paths import CheckoutPathRewriter
from taskplane.core import events as e
from taskplane.core.live_settings import LiveJobSettings
from taskplane.core.state.task import OperatorMessage
from taskplane.git.changes import changes_since, fork_points
from taskplane.git.commits import CommitPolicy, CommitRefused, commit_all
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.new_commits import clear_head_reflog
from taskplane.git.stray_work import expect_work, save_stray_work
from taskplane.runner.calls.cost import SpendLimit
from taskplane.runner.guards.findings import InspectedWork, InspectionFindings
from taskplane.runner.guards.git_state import sign_new_commits
from taskplane.runner.guards.inspection import inspect
from taskplane.runner.guards.wiped_worktree import WIPED
from taskplane.runner.job import Job, SuiteReviewJob, SupervisorJob, TaskJob, WorkerJob
from taskplane.runner.lane_files import Lane, as_remark
from taskplane.runner.output.transcript import Transcript
from taskplane.runner.worktree_owner import WorktreeOwner
from taskplane.sandbox.sandbox import Sandbox
from taskplane.tasks.task import DONE_FILE, REVIEWS_FOLDER, STATUS_FILE, WRAP_UP_FILE
from taskplane.util.files import remove_symlinks
from taskplane.util.roots import in_repo, labelled, qualified
from taskplane.worktrees.shell import WorktreeShell, WorktreeShells

AnyReport = TypeVar("AnyReport", bound=e.RunnerReport)
JobType = TypeVar("JobType", bound=Job, default=Job, covariant=True)


class AttemptAborted(Exception):
    """Raised to end an attempt before it has reached its goal."""

    def __init__(
        self, outcome: e.AttemptOutcome, reason: str, hold: e.HoldCause | None = None, question: str = ""
    ) -> None:
        super().__init__(reason)
        self.outcome, self.hold, self.question = outcome, hold, question

    @classmethod
    def asking(cls, question: str) -> "AttemptAborted":
        return cls("question", e.WORKER_ASKS + question, question=question)


class AttemptContext(Generic[JobType]):
    """One attempt at a job in a lane. Functions in this package take it as `ctx`."""

    def __init__(self, lane: Lane, job: JobType, shells: WorktreeShells) -> None:
        self.lane, self.job, self.shells = lane, job, shells
        self.repos = {repo: AttemptRepo(lane, job, shells[repo]) for repo in job.repos}  # It may edit these.
        self.references = {repo: AttemptRepo(lane, job, shells[repo]) for repo in job.references}
        self.all_repos = self.repos | self.references
        self.task_repo = self.repos[job.placement.repo]
        roots = {lane.checkouts.get(repo, root): repo for repo, (root, _) in lane.trees.items()}
        self.path_rewriter = CheckoutPathRewriter(
            {root: lane.trees[repo][1] if repo in self.all_repos else root for root, repo in roots.items()}
        )
        self.spend_limit = SpendLimit(job.spent_usd)
        task_dir = str(lane.task_dir(job)) if isinstance(job, TaskJob) else ""
        self.variables = {"TASKPLANE_TASK_ID": job.id, "TASKPLANE_TASK_DIR": task_dir}
        if job.project.child:
            self.variables["TASKPLANE_CHILD"] = job.project.child.name
        self._log = lane.transcript(job.id)
        role = "" if job.role in ("worker", "consultant") else f"{job.role} for "
        label = f"lane {lane.number} · {role}{job.id}: {job.subject.title}"
        self.transcript = Transcript(self._log, lane.feed, label)
        self._delivered: set[int] = set()
        self._last_take_over: e.TakeOverRequested | None = None

    @property
    def task_dir(self: "AttemptContext[WorkerJob | SuiteReviewJob | SupervisorJob]") -> Path:
        return self.lane.task_dir(self.job)

    @property
    def folders(self) -> list[Path]:
        """The worktrees that the task may change."""
        return [repo.worktree.path for repo in self.repos.values()]

    @property
    def owner(self) -> WorktreeOwner:
        worktrees = [repo.worktree for repo in self.all_repos.values()]
        copied = [worktree.path / path for worktree in worktrees for path in worktree.supplied.copied_files()]
        return WorktreeOwner(
            root=self.lane.root,
            batch_id=self.lane.batch_id,
            task_id=self.job.id,
            worktrees={repo_id: repo.worktree.path for repo_id, repo in self.all_repos.items()},
            brought=tuple(copied),
            notepad_socket=self.lane.notepad_socket,
            is_on_node=bool(self.lane.node),
        )

    @property
    def sandbox(self) -> Sandbox:
        return self.task_repo.worktree.sandbox

    def remove_links(self) -> None:
        """Remove symlinks in the place of the runner's files. It is not confined, and would follow them."""
        scratch, job = self.lane.scratch_dir(self.job), self.job
        own = [scratch]
        if isinstance(job, TaskJob):
            own += (
                self.lane.task_dir(job) / name
                for name in (STATUS_FILE, DONE_FILE, WRAP_UP_FILE, REVIEWS_FOLDER)
            )
            folder = Path(job.folder)
            own[:0] = (
                self.task_repo.worktree.path / part for part in (*reversed(folder.parents[:-1]), folder)
            )
        for path in own:
            if path.is_symlink():
                path.unlink()
            elif path == scratch or path.name == REVIEWS_FOLDER:
                remove_symlinks(path)

    def heads(self) -> e.Commits:
        return {repo_id: repo.worktree.head() for repo_id, repo in self.repos.items()}

    def fork_points(self) -> e.Commits:
        return {repo_id: repo.fork_point() for repo_id, repo in self.repos.items()}

    def check_out_references(self) -> None:
        for repo in self.references.values():
            repo.reset(repo.tip)
        self.shells.link_repos(self.all_repos)

    def provision(self) -> None:
        """Run the setup commands in the job's worktrees."""
        config = self.job.config
        self.check_out_references()
        for repo in self.job.setup_repos:
            shell, before = self.shells[repo], config.worktrees_in(repo).before_task
            if failure := shell.prepare(config, before, self._log, self.variables, self.transcript.pane_only):
                reason = f"setup failed{in_repo(repo)}, so no agent was started: {failure}"
                raise AttemptAborted("crashed", reason)
            if shell.was_touched:
                shell.worktree.undo_unstaged()  # The changes that setup made are not the task's work.
        self.remove_links()

    def begin(self) -> None:
        # The report comes first, so that a kill in between leaves no work that no attempt accounts for.
        starts = {repo_id: repo.start for repo_id, repo in self.repos.items()}
        self.report(e.AttemptBegan, commits=starts, sandbox=self.sandbox.backend)
        for repo in self.repos.values():
            expect_work(repo.worktree)
            clear_head_reflog(repo.worktree)
        for repo in self.references.values():
            expect_work(repo.worktree, kept=repo.tip)
        owner = self.owner
        for repo in self.all_repos.values():
            owner.write_to(repo.worktree)

    def live_settings(self) -> LiveJobSettings:
        """Return the settings that the engine can change while the attempt runs."""
        return (self.lane.job() or self.job).orders

    def undelivered(self) -> list[OperatorMessage]:
        pending = (message for message in self.live_settings().messages if not message.delivered_at)
        return [message for message in pending if message.number not in self._delivered]

    def note_delivery(self, number: int) -> None:
        self._delivered.add(number)
        self.report(e.MessageDelivered, number=number)

    def wanted_take_over(self) -> e.TakeOverRequested | None:
        request = self.live_settings().take_over
        return None if request == self._last_take_over else request

    def note_take_over(self, request: e.TakeOverRequested) -> None:
        self._last_take_over = request
        self.report(e.TakenOver)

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
        """Repair and check what the agent left. `heads` are the commits at which its call began."""
        findings = InspectionFindings()
        for repo_id, repo in self.repos.items():
            inspect(repo.to_inspect(findings), heads[repo_id] if heads else None, is_finished)
        for finding in findings.all:
            self.remark("undone", finding.text, finding.advice)
        if findings.was_wiped:
            raise AttemptAborted("lost_worktree", WIPED)
        for repo in self.repos.values():
            repo.shell.restore_missing(self.job.config)
        return findings

    def commit(self, summary: str) -> None:
        subject = self.job.subject
        # This is the form that most hooks for commit messages ask for.
        message = f"chore({subject.id}): {summary}\n\n{subject.title}\n"
        settings = self.job.config.orchestrator
        for repo_id, repo in self.repos.items():
            policy = CommitPolicy(
                hooks=not settings.worktrees.skip_hooks,
                seconds=settings.merge.timeout_minutes * 60,
                bookkeeping=self.job.bookkeeping(repo_id),
                variables=repo.shell.environment_overrides(),
            )
            if is_signed := self.job.config.may_sign and repo.worktree.original.signs_commits:
                repo.worktree.original.check_signer()  # Otherwise an unsigned commit would be left.
            try:
                commit_all(repo.worktree, message, self.job.forced_paths(repo_id), policy)
            except CommitRefused as refusal:  # The next worker can fix what the hook reports.
                raise AttemptAborted("crashed", labelled(repo_id, str(refusal))) from None
            finally:
                self.remove_links()  # A hook may have made some.
            if is_signed:
                sign_new_commits(repo.to_inspect(InspectionFindings()))


class AttemptRepo:
    """The lane's worktree of one repository, and the commits that the job has in it."""

    def __init__(self, lane: Lane, job: Job, shell: WorktreeShell) -> None:
        self.id, self.shell, self.worktree = shell.repo, shell, shell.worktree
        self.repository = shell.worktree.repository
        self.tip, self.saved = job.tips[shell.repo], job.saved.get(shell.repo)
        self.start = self.tip  # The commit that the worktree was last reset to.
        self.branch = lane.branch if shell.repo in job.repos else None
        self._lane, self._job, self._has_started = lane, job, False

    def reset(self, commit: str) -> None:
        """Reset the worktree. On the first call, `commit` must exist in the user's repository."""
        save_stray_work(self.worktree, self._lane.stray_branch_prefix)
        if self._has_started:
            self.worktree.reset(commit, self.branch)
        else:
            sandbox = self._lane.sandbox(self._job)
            self.worktree.start(commit, sandbox, self.branch, {self._job.orch_branch: self.tip})
        self.start, self._has_started = commit, True

    def to_inspect(self, findings: InspectionFindings) -> InspectedWork:
        return InspectedWork(self._job, self.id, self.worktree, self._lane.branch, self.start, findings)

    def merge(self, ours: str, theirs: str) -> MergedTree:
        return merge_trees(self.worktree.path, ours, theirs, self._job.config.orchestrator.merge.union_files)

    def fork_point(self) -> str:
        return fork_points(self.worktree, self.tip)[0]

    def own_changes(self) -> dict[str, str]:
        """Return the changes that came neither from the orch branch nor from a task that has landed on it."""
        first, *others = map(self.changes_since, fork_points(self.worktree, self.tip))
        return {path: kind for path, kind in first.items() if all(path in other for other in others)}

    def changes_since(self, base: str) -> dict[str, str]:
        """Return the kind of each change (A, D, M or T) by its qualified path."""
        return {qualified(self.id, path): kind for path, kind in changes_since(self.worktree, base).items()}
