"""The values that events carry."""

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

# Who can decide.
OPERATOR, PLAYBOOK, SUPERVISOR, COORDINATOR = "operator", "playbook", "supervisor", "coordinator"

Commits = dict[str, str]  # By repository ID.
Phase = Literal["launching", "planning", "executing", "merging", "paused", "stopped", "completed", "failed"]
JobRole = Literal["worker", "merger", "supervisor", "consultant", "reviewer"]
QUEUE_ROLES: tuple[JobRole, ...] = ("merger", "reviewer")  # Their task keeps its place in the merge queue.
HoldCause = Literal[
    "conflict", "checks", "error", "review", "question", "login", "rate_limit", "network", "budget",
    "approval",
]  # fmt: skip
# Every other hold comes with a question.
ENDED_BY_RESUMING: tuple[HoldCause, ...] = ("checks", "login", "rate_limit", "network", "budget")
WaitCause = Literal["rate_limit", "network"]
RemarkKind = Literal["no_change", "undone", "outside_write", "stand_in", "unread", "late"]
AttemptOutcome = Literal["finished", "stopped", "held", "out_of_money"] | Symptom


class RepoOrigin(Model):
    """Where the batch starts in one repository."""

    base_branch: str | None
    base_commit: str
    staged_commit: str  # The base plus the task folders as the operator had them.
    # Where the base branch and its upstream were, by full ref name. A rewrite is noticed by this.
    base_tips: dict[str, str] = Field(default_factory=dict)


class RepoLayout(Model):
    """How the project and its repositories lie to each other."""

    repo: str  # It holds the task folders.
    roots: dict[str, str]  # Of every repository, from the project's root.
    path: str = "."  # The project's root from that of `repo`, if it lies inside.
    ignored_tasks: tuple[str, ...] = ()  # Git ignores their folders.

    @property
    def is_workspace(self) -> bool:
        return self.repo != SOLE_REPOSITORY

    def from_repo(self, path: str) -> str:
        """A `path` from the project's root into `repo`, from the root of that."""
        if self.path != ".":
            return posixpath.normpath(f"{self.path}/{path}")
        return posixpath.relpath(f"/{path}", f"/{self.roots[self.repo]}")

    def folder_of(self, task: Task) -> str:
        return self.from_repo(task.folder)

    @property
    def workdir(self) -> str:
        """Where commands run, from a repository's root."""
        return "." if self.is_workspace else self.path

    def with_task_repo(self, repos: Iterable[str]) -> tuple[str, ...]:
        """Add the repository of the task folders. It comes last, as it records that a task is done."""
        return (*(repo for repo in repos if repo != self.repo), self.repo)


class Overrides(Model):
    """Flags given to `orch`. They outlast any change of the config."""

    lanes: int | None = None
    agent: str | None = None
    schedule: Schedule | None = None
    until: int | None = None  # Nothing new starts after it.
    cluster: str | None = None
    allow_red_base: bool | None = None


class CallTrace(Model):
    """What a later call needs to go on from this one."""

    agent: str
    lane: int
    node: str = ""  # The key of the lane's node, on a cluster.
    repo: str = SOLE_REPOSITORY
    conversation: str | None  # None if it cannot be resumed, or is too full to be.
    usage: Usage  # Of the whole conversation.
    tool_calls: int
    last_tool: str
    last_output: str


class TaskRevision(Model):
    """What the operator edited in a task's folder after the batch began."""

    task: Task
    tree: str
    paths: tuple[str, ...]  # The files to take from `tree`.


class MergeCandidate(Model):
    """A task's merge commits, which no branch holds yet."""

    task_id: str
    commits: Commits
    suite_changes: tuple[SuiteChange, ...] = ()
    # Its edits to tests and their settings that neither its scope nor a reviewer allows: each file's key.
    unapproved: dict[str, str] = Field(default_factory=dict)
    untestable: tuple[str, ...] = ()  # Those of the files whose effect no run of the checks can show.
    with_old_tests: tuple[Commits, ...] = ()  # Its commits with those edits undone. Each must pass.


class TaskRemoval(Model):
    """How a landed task comes off the orch branch, and how its work can come back."""

    merges: Commits
    undo: Commits  # Each is a child of the merge, with the files from before it. Merging it reverts the task.
    redo: Commits  # Each is a child of that, with the files of the merge.


class Trouble(Model):
    task_id: str | None = None
    place: Place = "batch"
    symptom: Symptom
    evidence: str

    def facts(self) -> dict[str, Any]:
        """For another model about the same trouble."""
        return {name: getattr(self, name) for name in Trouble.model_fields}
