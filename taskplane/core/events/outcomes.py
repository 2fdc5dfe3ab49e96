"""The events for the outcomes of the engine's actions, and for what the engine observes."""

from typing import Literal

from pydantic import Field

from taskplane.core.events.base import (
    BaseEvent,
    Commits,
    EarlyBase,
    MergeCandidate,
    Phase,
    TaskEvent,
    Trouble,
)
from taskplane.core.models.check_results import CheckResult
from taskplane.settings.models.config import Config
from taskplane_supervisor.symptoms import Symptom


class BranchesMoved(BaseEvent):
    """The orch branches were created, or someone else moved them."""

    type: Literal["branches_moved"] = "branches_moved"
    tips: Commits
    # The tasks about which git contradicts the journal.
    landed: tuple[str, ...] = ()
    unlanded: dict[str, str] = Field(default_factory=dict)  # A repository that lacks the task's work.
    reverted: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # The repositories with a revert.


class FoldersAdded(BaseEvent):
    type: Literal["folders_added"] = "folders_added"
    task_ids: tuple[str, ...]
    tips: Commits


class EarlyBaseMerged(TaskEvent):
    type: Literal["early_base_merged"] = "early_base_merged"
    base: EarlyBase


class WorkSaved(TaskEvent):
    type: Literal["work_saved"] = "work_saved"
    branch: str
    work: Commits
    tips: Commits  # The branch's tips. If they move, the operator has added to the work.


class BaselineChecked(BaseEvent):
    type: Literal["baseline_checked"] = "baseline_checked"
    commits: Commits
    results: tuple[CheckResult, ...]
    is_base: bool = True  # Nothing has landed yet.


class StackBuilt(BaseEvent):
    """A task that is only in `order` conflicts with a candidate, and waits until that has landed or left."""

    type: Literal["stack_built"] = "stack_built"
    onto: Commits
    order: tuple[str, ...]
    candidates: tuple[MergeCandidate, ...]
    conflicts: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # Files, by task.
    errors: dict[str, str] = Field(default_factory=dict)
    outdated: tuple[str, ...] = ()  # Started early, and no longer fits what became of its prerequisites.


class StackChecked(TaskEvent):
    """The checks ran on the stack, up to and including this task."""

    type: Literal["stack_checked"] = "stack_checked"
    commits: Commits
    results: tuple[CheckResult, ...]


class OldTestsChecked(TaskEvent):
    """The checks ran on the stack up to this task, with its unapproved edits to tests undone."""

    type: Literal["old_tests_checked"] = "old_tests_checked"
    commits: Commits  # The candidate's own commits, with the edits.
    results: tuple[CheckResult, ...]


class StackLanded(BaseEvent):
    type: Literal["stack_landed"] = "stack_landed"
    task_ids: tuple[str, ...]
    commits: Commits
    verified: bool
    reason: str = ""


class IntegrationDeclined(BaseEvent):
    """`integration: auto` left the orch branch for the operator to integrate."""

    type: Literal["integration_declined"] = "integration_declined"
    reason: str


class ActionFailed(BaseEvent):
    type: Literal["action_failed"] = "action_failed"
    action: str  # The name of the action's class. A replay depends on it.
    reason: str
    symptom: Symptom | None = None  # Without one, the batch pauses.
    half_done: bool = False  # A landing has moved some of its branches, and must be finished.


class Repaired(BaseEvent):
    type: Literal["repaired"] = "repaired"
    mended: tuple[str, ...]  # A description of each repair.


class Notified(BaseEvent):
    type: Literal["notified"] = "notified"
    through: int  # The total number of notices sent so far.
    error: str = ""


class ConfigEdited(BaseEvent):
    type: Literal["config_edited"] = "config_edited"
    config: Config
    warnings: tuple[str, ...] = ()  # Only the warnings that the batch did not start with.


class TroubleSeen(BaseEvent):
    """Something is wrong with the machine or the config, until a `TroubleOver` says otherwise."""

    type: Literal["trouble_seen"] = "trouble_seen"
    trouble: Trouble


class TroubleOver(BaseEvent):
    type: Literal["trouble_over"] = "trouble_over"
    symptom: Symptom


class MachineSlept(BaseEvent):
    type: Literal["machine_slept"] = "machine_slept"
    start: int
    end: int


class EngineRestarted(BaseEvent):
    type: Literal["engine_restarted"] = "engine_restarted"


class DeadlineReached(BaseEvent):
    type: Literal["deadline_reached"] = "deadline_reached"
    until: int


class BatchRested(BaseEvent):
    """The batch has finished or paused, and is idle."""

    type: Literal["batch_rested"] = "batch_rested"
    phase: Phase
    leftovers: tuple[str, ...] = ()  # What could not be cleaned up, and why.


EngineEvent = (
    BranchesMoved | FoldersAdded | EarlyBaseMerged
    | WorkSaved | BaselineChecked | StackBuilt | StackChecked
    | OldTestsChecked | StackLanded | IntegrationDeclined | ActionFailed | Repaired | Notified
    | ConfigEdited | TroubleSeen | TroubleOver | MachineSlept | EngineRestarted
    | DeadlineReached | BatchRested
)  # fmt: skip
