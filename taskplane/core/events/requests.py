"""The events for the operator's requests."""

from typing import Literal

from pydantic import Field

from taskplane.core.crossrepo.spec import Child, CrossRepoSpec
from taskplane.core.events.base import (
    Commits,
    FileOverlap,
    FolderEdits,
    Overrides,
    RepoLayout,
    RepoOrigin,
    Signed,
    TakeOverTool,
    TaskEvent,
    TaskRemoval,
)
from taskplane.core.models.check_results import CheckResult
from taskplane.core.models.notepad import NoteKind
from taskplane.core.projects.request import ProjectRequest
from taskplane.sandbox.names import BackendName
from taskplane.settings.models.config import Config
from taskplane.tasks.task import Task
from taskplane_supervisor.autonomy import Autonomy
from taskplane_supervisor.remedies import Remedy


class RunStarted(Signed):
    batch_id: str
    operator: str
    config: Config
    has_config_file: bool = False
    config_warnings: tuple[str, ...] = ()  # Without their line numbers, which any edit may shift.
    overrides: Overrides = Overrides()
    origins: dict[str, RepoOrigin]
    placement: RepoLayout
    tasks: tuple[Task, ...]
    waves: tuple[tuple[str, ...], ...]
    messages: dict[str, str] = Field(default_factory=dict)  # A first message for the worker, by task.
    passed_over: tuple[str, ...] = ()  # The folders of the pending tasks that were not selected.
    project: ProjectRequest | None = None  # For a planning or autopilot run, whose workflow adds the tasks.
    proven_checks: tuple[str, ...] = ()  # The digests of the check settings that passed in the last batch.
    reused_baseline: tuple[CheckResult, ...] = ()  # That batch's last results, if its tree is this base.
    overlaps: dict[str, tuple[FileOverlap, ...]] = Field(default_factory=dict)  # In earlier batches, by file.
    sandbox: BackendName = "off"  # The back end that passed the trial on the operator's machine.


class BatchStarted(RunStarted):
    type: Literal["batch_started"] = "batch_started"


class PlanningStarted(RunStarted):
    """Starts a run that never has tasks or a branch, so it may run concurrently with a batch."""

    type: Literal["planning_started"] = "planning_started"


class ProjectResumed(Signed):
    type: Literal["project_resumed"] = "project_resumed"
    commission: ProjectRequest  # The request, with the flags that were given this time.
    # If a cross-repository run has started its children: the spec as edited, as text and parsed.
    spec: str = ""
    outline: CrossRepoSpec | None = None
    confirmed: tuple[Child, ...] = ()  # Later runs reuse the commands of these children.


class OperatorAnswered(Signed):
    type: Literal["operator_answered"] = "operator_answered"
    id: str
    choice: str
    text: str = ""


class SettingsChanged(Signed):
    type: Literal["settings_changed"] = "settings_changed"
    config: Config


class BatchPaused(Signed):
    type: Literal["batch_paused"] = "batch_paused"


class BatchResumed(Signed):
    type: Literal["batch_resumed"] = "batch_resumed"
    force: bool = False
    until: int | None = None  # With None, a deadline that is still ahead stays.
    allow_red_base: bool = False  # False does not undo an earlier True.
    no_sandbox: bool = False  # Likewise.


class BatchAborted(Signed):
    type: Literal["batch_aborted"] = "batch_aborted"
    hard: bool = False
    reason: str = ""  # Empty when the operator asked.


class BatchIntegrated(Signed):
    type: Literal["batch_integrated"] = "batch_integrated"
    into: dict[str, str]  # The operator's branch in each repository that had changes to integrate.


class TaskRetried(TaskEvent, Signed):
    type: Literal["task_retried"] = "task_retried"
    fresh: bool = False
    revision: FolderEdits | None = None


class TaskSkipped(TaskEvent, Signed):
    type: Literal["task_skipped"] = "task_skipped"


class TasksRequested(Signed):
    """The tasks join the batch at once, and can start when their folders are on the orch branch."""

    type: Literal["tasks_requested"] = "tasks_requested"
    tasks: tuple[Task, ...]
    waves: tuple[tuple[str, ...], ...]  # These come after the batch's existing waves.
    staged_before: str
    staged_commit: str  # `staged_before` plus these task folders.
    ignored_tasks: tuple[str, ...] = ()
    messages: dict[str, str] = Field(default_factory=dict)  # A first message for the worker, by task.


class TaskRejected(TaskEvent, Signed):
    type: Literal["task_rejected"] = "task_rejected"
    id: str  # The ID of the work item that reverts the task.
    reason: str
    removals: dict[str, TaskRemoval]  # The task and its landed dependents, the last to land first.

    @property
    def undone_merges(self) -> list[tuple[str, TaskRemoval]]:
        """Each merge to undo, with its task's ID, the last to land first."""
        every = [(id, each) for id, last in self.removals.items() for each in (last, *last.earlier)]
        return sorted(every, key=lambda pair: pair[1].age)


class RevisionRequested(TaskEvent, Signed):
    """The operator asks for a change to a landed task."""

    type: Literal["revision_requested"] = "revision_requested"
    text: str
    sources: tuple[str, ...] = ()  # The URLs of the review comments and CI jobs that the text quotes.


class TakeOverRequested(TaskEvent, Signed):
    """The operator wants to work in the task's lane by hand."""

    type: Literal["take_over_requested"] = "take_over_requested"
    tool: TakeOverTool


class SyncRequested(Signed):
    type: Literal["sync_requested"] = "sync_requested"
    id: str  # The ID of the work item that merges `ref`.
    ref: str
    commits: Commits  # Only for the repositories in which `ref` has something new.
    work: Commits  # What is merged: those commits, or a descendant that git merges better.
    done: tuple[str, ...] = ()  # The batch's open tasks that are marked as done in `ref`.


OperatorMerge = TaskRejected | SyncRequested


class WorkersSteered(Signed):
    type: Literal["workers_steered"] = "workers_steered"
    task_ids: tuple[str, ...]
    text: str


class AutonomyChanged(Signed):
    type: Literal["autonomy_changed"] = "autonomy_changed"
    level: Autonomy


class QuestionAnswered(Signed):
    type: Literal["question_answered"] = "question_answered"
    id: str
    choice: Remedy
    text: str = ""  # A message for the task's worker.


class RepairRequested(Signed):
    type: Literal["repair_requested"] = "repair_requested"
    findings: tuple[str, ...]


class NoteAdded(Signed):
    """`taskplane notepad` journals this without an engine, so no state may depend on it."""

    type: Literal["note_added"] = "note_added"
    kind: NoteKind
    text: str
    task_id: str | None = None  # The task in whose lane it was added.


class NoteDeleted(Signed):
    """This hides the earlier entries with that ID. It belongs to no run."""

    type: Literal["note_deleted"] = "note_deleted"
    note_id: str


RequestEvent = (
    BatchStarted | PlanningStarted | ProjectResumed | OperatorAnswered | SettingsChanged | BatchPaused
    | BatchResumed | BatchAborted | BatchIntegrated | TaskRetried | TaskSkipped | TasksRequested
    | TaskRejected | SyncRequested | WorkersSteered | AutonomyChanged | QuestionAnswered | RepairRequested
    | NoteAdded | NoteDeleted | RevisionRequested | TakeOverRequested
)  # fmt: skip
