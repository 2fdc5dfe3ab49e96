"""The things that can get a lane: tasks, the operator's merges, and consultations.

Each class holds only the state of its kind. Tasks have the most, and are in `task.py`.
"""

import posixpath
from dataclasses import dataclass, field
from typing import Literal

from taskplane.core import events as e
from taskplane.core.projects.request import Consultation, ConsultationAnswer
from taskplane.tasks.task import Task
from taskplane.util.model import Model
from taskplane.util.sleeps import Sleep, awake_ms

TaskStage = Literal["pending", "running", "merging", "succeeded", "failed", "blocked", "skipped", "held"]
SETTLED = ("succeeded", "skipped")  # Dependents may land, and need not start early.
UNDER_WAY = ("pending", "running", "merging")
RETRIABLE = ("failed", "held", "skipped")


class WorkSubject(Model):
    """What a lane must know about any kind of work."""

    id: str
    title: str
    repos: tuple[str, ...]  # The repositories that it works in.
    reads: tuple[str, ...] = ()  # It also gets worktrees of these, to read.
    area: str  # The path of the task area whose context and standards apply.

    @classmethod
    def of_task(cls, task: Task) -> "WorkSubject":
        area = posixpath.dirname(task.folder)
        return cls(id=task.id, title=task.title, repos=task.repos, reads=task.reads, area=area)


@dataclass
class CallState:
    """One call of an agent."""

    start: e.CallStarted
    sleeps: list[Sleep]  # Shared with the work item.
    figures: e.CallFigures | None = None
    running: bool = True
    cut_at: int | None = None  # When the attempt ended, if the call was still running.

    def seconds(self, now: int) -> float:
        if isinstance(self.figures, e.CallEnded):
            return self.figures.seconds
        return awake_ms(self.sleeps, self.start.time, self.cut_at or now) / 1000


@dataclass
class AttemptState:
    """One use of a lane, in any role."""

    number: int = 0  # Zero before the first attempt.
    role: e.JobRole = "worker"
    lane: int | None = None
    assigned_at: int = 0
    released_at: int = 0
    has_begun: bool = False  # Until then, the lane's worktrees hold another task's files.
    offset: int = 0  # How far the runner's report file has been read.
    waiting: e.AgentAwaited | None = None  # Set while it waits for a rate limit or the network.
    awaits_node: str | None = None  # On a cluster, what kind of node it waits for.
    node: str | None = None


@dataclass(kw_only=True)
class WorkItem:
    subject: WorkSubject
    stage: TaskStage = "pending"  # Never "blocked", which is derived from the dependencies.
    reason: str = ""  # Why it is at this stage.
    hold: e.HoldCause | None = None
    needs_operator: bool = False  # It is failed or held, and no recovery has been chosen since.
    started_at: int | None = None
    ended_at: int | None = None
    last_attempt: AttemptState = field(default_factory=AttemptState)
    lane_ms: int = 0  # The time of the attempts that have ended.
    waited_ms: int = 0  # The time of the waits for an agent that have ended.
    sleeps: list[Sleep] = field(default_factory=list)  # The machine's, while in a lane or in the queue.
    retries: int = 0  # Since the operator last retried it. `maxRetries` limits this.
    total_retries: int = 0  # Including the operator's.
    calls: list[CallState] = field(default_factory=list)
    remarks: dict[str, e.RemarkKind] = field(default_factory=dict)  # By their text.
    late_work: list[e.LateWorkSaved] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.subject.id

    @property
    def spent_usd(self) -> float:
        """The cost of the calls whose cost is known."""
        return sum(call.figures.cost_usd for call in self.calls if call.figures)

    def attempt_ms(self, now: int) -> int:
        """How long the last attempt has taken, without the machine's sleeps."""
        return awake_ms(self.sleeps, self.last_attempt.assigned_at, now)

    def wait_ms(self, now: int) -> int:
        """How long it has been waiting for its agent, if it is."""
        waiting = self.last_attempt.waiting
        return awake_ms(self.sleeps, waiting.time, now) if waiting else 0


@dataclass(kw_only=True)
class ConsultationState(WorkItem):
    """A planning role's call. It succeeds by answering, and changes no file."""

    consultation: Consultation
    answer: ConsultationAnswer | None = None


@dataclass
class MergeProgress:
    """How far some work has got in the merge queue."""

    conflicts: tuple[str, ...] = ()  # While there are any, the work waits for the merger.
    past_conflicts: set[str] = field(default_factory=set)  # Every file that it has had a conflict in.
    last_conflict: str | None = None  # A file.
    resolution: e.Commits = field(default_factory=dict)
    resolved_files: tuple[str, ...] = ()
    merger_note: str = ""
    is_requested: bool = False  # Someone asked for this merge, so a conflict needs no question.
    was_held: bool = False  # It was held in the queue, so a retry needs no worker.
    stacked: tuple[e.Commits, e.Commits] | None = None  # The tips before and after its latest merge.
    landed: e.Commits = field(default_factory=dict)  # Its latest merge commit that landed in each repository.


@dataclass(kw_only=True)
class MergeItem(WorkItem):
    """Work that goes through the merge queue."""

    work: e.Commits = field(default_factory=dict)
    saved: e.WorkSaved | None = None
    merge: MergeProgress = field(default_factory=MergeProgress)
    verified: bool | None = None
    remedies: list[e.RemedyChosen] = field(default_factory=list)  # Since the operator last retried it.

    @property
    def unsaved(self) -> bool:
        """Whether its work is pinned, but not yet on a branch."""
        is_on_branch = self.stage == "succeeded" or (self.saved and self.saved.work == self.work)
        return bool(self.work) and not is_on_branch

    @property
    def awaits_agent(self) -> bool:
        """Whether it cannot be stacked before a merger or a reviewer has dealt with it."""
        return bool(self.merge.conflicts)


@dataclass(kw_only=True)
class OperatorMergeState(MergeItem):
    """A sync or a rejection. It has no worker, and starts in the merge queue."""

    request: e.OperatorMerge
