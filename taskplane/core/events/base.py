"""The base classes of events, and the values that several events carry."""

import posixpath
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from taskplane.core.models.reviews import SuiteChange
from taskplane.core.models.usage import Usage
from taskplane.settings.models.orchestrator import Schedule
from taskplane.tasks.task import Task
from taskplane.util.model import Model
from taskplane.util.roots import SOLE_REPOSITORY
from taskplane_supervisor.policy import Place
from taskplane_supervisor.symptoms import Symptom

# The values of `Signed.by`.
OPERATOR, PLAYBOOK, SUPERVISOR, COORDINATOR = "operator", "playbook", "supervisor", "coordinator"

Commits = dict[str, str]  # A commit for each repository ID.
Phase = Literal["launching", "planning", "executing", "merging", "paused", "stopped", "completed", "failed"]
JobRole = Literal["worker", "merger", "supervisor", "consultant", "reviewer"]
QUEUE_ROLES: tuple[JobRole, ...] = ("merger", "reviewer")  # The task stays in the merge queue.
HoldCause = Literal[
    "conflict", "checks", "error", "review", "question", "login", "rate_limit", "network", "budget",
    "approval",
]  # fmt: skip
# `orch-resume` releases these holds. Every other hold comes with a question.
ENDED_BY_RESUMING: tuple[HoldCause, ...] = ("checks", "login", "rate_limit", "network", "budget")
WORKER_ASKS = "its worker asks: "  # The evidence of a worker's question begins with this.
WaitCause = Literal["rate_limit", "network", "outage"]
WAIT_PHRASES: dict[WaitCause, str] = {  # Each stands between the agent's name and a time.
    "rate_limit": "is rate-limited until",
    "network": "has lost the network; the next try is at",
    "outage": "gets server errors from its provider; the next try is at",
}
# "undone": Taskplane reverted an agent's edits. "stand_in": a fallback agent or model was used.
# "unread": the worker's result was ignored. "late": see `LateWorkSaved`.
RemarkKind = Literal["no_change", "undone", "outside_write", "stand_in", "unread", "late"]
TakeOverTool = Literal["agent", "shell"]
AttemptOutcome = Literal["finished", "stopped", "held", "out_of_money"] | Symptom


class BaseEvent(Model):
    time: int = 0  # Milliseconds since the epoch.


class Signed(BaseEvent):
    """An event that records who chose it and why, for the audit trail."""

    by: str = OPERATOR
    why: str = ""


class TaskEvent(BaseEvent):
    task_id: str


class AttemptEvent(TaskEvent):
    attempt: int


class RepoOrigin(Model):
    """Where the batch starts in one repository."""

    base_branch: str | None
    base_commit: str
    staged_commit: str  # The base plus the task folders as the operator had them.
    # The commits of the base branch and its upstream, by full ref name. They reveal a later rewrite.
    base_tips: dict[str, str] = Field(default_factory=dict)


class EarlyBase(Model):
    """The orch branches plus finished work that has not landed, on which a dependent starts early."""

    onto: Commits
    works: dict[str, Commits]  # By task, including the indirect prerequisites.
    commits: Commits  # Empty if they do not merge cleanly.


class FileOverlap(Model):
    """Two tasks that named the same file ran at the same time."""

    time: int
    has_conflicted: bool


class RepoLayout(Model):
    """Where the repositories are, relative to the project's root."""

    repo: str  # The repository that holds the task folders.
    roots: dict[str, str]  # Each repository's path from the project's root.
    path: str = "."  # The project's path from the root of `repo`, if the project is inside it.
    ignored_tasks: tuple[str, ...] = ()  # The tasks whose folders git ignores.

    @property
    def is_workspace(self) -> bool:
        return self.repo != SOLE_REPOSITORY

    def from_repo(self, path: str) -> str:
        """Convert a path from the project's root into a path from the root of `repo`."""
        if self.path != ".":
            return posixpath.normpath(f"{self.path}/{path}")
        return posixpath.relpath(f"/{path}", f"/{self.roots[self.repo]}")

    def folder_of(self, task: Task) -> str:
        return self.from_repo(task.folder)

    @property
    def workdir(self) -> str:
        """The folder in which commands run, from a repository's root."""
        return "." if self.is_workspace else self.path

    def with_repository(self, repo: str, path: str) -> "RepoLayout":
        return self.model_copy(update={"roots": self.roots | {repo: path}})

    def with_task_repo(self, repos: Iterable[str]) -> tuple[str, ...]:
        """Add the repository of the task folders. It comes last, as it records that a task is done."""
        return (*(repo for repo in repos if repo != self.repo), self.repo)


class Overrides(Model):
    """The flags given to `orch`. They take precedence over the config, even after it is edited."""

    lanes: int | None = None
    agent: str | None = None
    schedule: Schedule | None = None
    until: int | None = None  # No new work starts after this time.
    cluster: str | None = None
    allow_red_base: bool | None = None


class CallTrace(Model):
    """What a later agent call needs to continue from this one."""

    agent: str
    lane: int
    node: str = ""  # The key of the lane's node, on a cluster.
    repo: str = SOLE_REPOSITORY
    conversation: str | None  # None if it cannot be resumed, or is too full to be.
    usage: Usage  # The total of the whole conversation.
    tool_calls: int
    last_tool: str
    last_output: str


class FolderEdits(Model):
    """What the operator edited in a task's folder after the batch began. It is stored as `revision`."""

    task: Task
    tree: str
    paths: tuple[str, ...]  # The files to take from `tree`.


class MergeCandidate(Model):
    """A task's merge commits, which no branch holds yet."""

    task_id: str
    commits: Commits
    suite_changes: tuple[SuiteChange, ...] = ()
    # A key for each file of tests or test settings whose edit neither the scope nor a reviewer allows.
    unapproved: dict[str, str] = Field(default_factory=dict)
    untestable: tuple[str, ...] = ()  # The unapproved files whose effect no run of the checks can show.
    with_old_tests: tuple[Commits, ...] = ()  # The merge with those edits undone. Each must pass.


class TaskRemoval(Model):
    """How a landed task comes off the orch branch, and how its work can come back."""

    merges: Commits
    undo: Commits  # Each is a child of the merge, with the files from before it. Merging it reverts the task.
    redo: Commits  # Each is a child of the `undo` commit, with the files of the merge.
    age: int = 0  # How many merges of tasks have landed since.
    earlier: tuple["TaskRemoval", ...] = ()  # If this merge is a revision, the task's merges before it.


class Trouble(Model):
    """A failure that needs a recovery action."""

    task_id: str | None = None
    place: Place = "batch"
    symptom: Symptom
    evidence: str

    def facts(self) -> dict[str, Any]:
        """Return the fields of `Trouble` alone, to build another event about the same failure."""
        return {name: getattr(self, name) for name in Trouble.model_fields}
