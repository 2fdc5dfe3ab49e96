"""What came of the engine's actions."""

from typing import Literal

from pydantic import Field

from taskplane.core.events.base import BaseEvent, TaskEvent
from taskplane.core.events.values import Commits, MergeCandidate, Phase, Trouble
from taskplane.core.models.check_results import CheckResult
from taskplane.settings.models.config import Config
from taskplane_supervisor.symptoms import Symptom


class BranchesMoved(BaseEvent):
    """The orch branches were created, or someone else moved them."""

    type: Literal["branches_moved"] = "branches_moved"
    tips: Commits
    # The tasks of which git knows better than the journal.
    landed: tuple[str, ...] = ()
    unlanded: dict[str, str] = Field(default_factory=dict)  # With a repository in which that is so.
    reverted: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # With every such repository.


class FoldersAdded(BaseEvent):
    type: Literal["folders_added"] = "folders_added"
    task_ids: tuple[str, ...]
    tips: Commits


class WorkSaved(TaskEvent):
    type: Literal["work_saved"] = "work_saved"
    branch: str
    work: Commits
    tips: Commits  # Of the branch. If it moves from here, the operator has added to it.


class BaselineChecked(BaseEvent):
    type: Literal["baseline_checked"] = "baseline_checked"
    commits: Commits
    results: tuple[CheckResult, ...]
    is_base: bool = True  # Nothing has landed yet.


class StackBuilt(BaseEvent):
    """A task of `order` that is nowhere else here conflicts only with a candidate, and waits its turn."""

    type: Literal["stack_built"] = "stack_built"
    onto: Commits
    order: tuple[str, ...]
    candidates: tuple[MergeCandidate, ...]
    conflicts: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # Files, by task.
    errors: dict[str, str] = Field(default_factory=dict)


class StackChecked(TaskEvent):
    """The stack, up to and including this task."""

    type: Literal["stack_checked"] = "stack_checked"
    commits: Commits
    results: tuple[CheckResult, ...]


class OldTestsChecked(TaskEvent):
    """The stack up to this task, with its unapproved edits to tests undone."""

    type: Literal["old_tests_checked"] = "old_tests_checked"
    commits: Commits  # The candidate's own.
    results: tuple[CheckResult, ...]


class StackLanded(BaseEvent):
    type: Literal["stack_landed"] = "stack_landed"
    task_ids: tuple[str, ...]
    commits: Commits
    verified: bool
    reason: str = ""


class IntegrationDeclined(BaseEvent):
    """Why `integration: auto` left the branch to the operator."""

    type: Literal["integration_declined"] = "integration_declined"
    reason: str


class ActionFailed(BaseEvent):
    type: Literal["action_failed"] = "action_failed"
    action: str  # The name of its class, on which a replay depends.
    reason: str
    symptom: Symptom | None = None  # Without one, the batch pauses.
    half_done: bool = False  # A landing has moved some of its branches, and must be finished.


class Repaired(BaseEvent):
    type: Literal["repaired"] = "repaired"
    mended: tuple[str, ...]


class Notified(BaseEvent):
    type: Literal["notified"] = "notified"
    through: int  # How many notices have been sent in all.
    error: str = ""


class ConfigEdited(BaseEvent):
    type: Literal["config_edited"] = "config_edited"
    config: Config
    warnings: tuple[str, ...] = ()  # Those that the batch did not start with.


class TroubleSeen(BaseEvent):
    """With the machine or the config. It lasts until it is over."""

    type: Literal["trouble_seen"] = "trouble_seen"
    trouble: Trouble


class TroubleOver(BaseEvent):
    type: Literal["trouble_over"] = "trouble_over"
    symptom: Symptom


class MachineSlept(BaseEvent):
    type: Literal["machine_slept"] = "machine_slept"
    start: int
    end: int


class DeadlineReached(BaseEvent):
    type: Literal["deadline_reached"] = "deadline_reached"
    until: int


class BatchRested(BaseEvent):
    type: Literal["batch_rested"] = "batch_rested"
    phase: Phase
    leftovers: tuple[str, ...] = ()  # What could not be tidied away, and why.


EngineEvent = (
    BranchesMoved
    | FoldersAdded
    | WorkSaved
    | BaselineChecked
    | StackBuilt
    | StackChecked
    | OldTestsChecked
    | StackLanded
    | IntegrationDeclined
    | ActionFailed
    | Repaired
    | Notified
    | ConfigEdited
    | TroubleSeen
    | TroubleOver
    | MachineSlept
    | DeadlineReached
    | BatchRested
)
