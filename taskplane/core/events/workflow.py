"""What a project's conductor decides."""

from typing import Literal

from pydantic import Field

from taskplane.core.crossrepo.spec import Child, ChildLink, CrossRepoSpec
from taskplane.core.events.base import BaseEvent
from taskplane.core.events.values import Commits
from taskplane.core.projects.plan_answers import Risk
from taskplane.core.projects.request import (
    Consultation,
    Evidence,
    Execution,
    ExtensionResult,
    Handover,
    ProjectPhase,
    Purpose,
    StopCode,
)
from taskplane.tasks.task import Task


class PhaseStarted(BaseEvent):
    type: Literal["phase_started"] = "phase_started"
    stage: ProjectPhase
    outcome: str = ""  # Of the phase before, if that was passed.
    why: str = ""  # The project comes back to this phase.
    findings: tuple[str, ...] = ()  # For which the work is done over.
    pause: bool = False


class WorkflowStep(BaseEvent):
    """Within one visit of a phase, it is made once."""

    key: str


class SpecRead(WorkflowStep):
    type: Literal["spec_read"] = "spec_read"
    text: str
    outline: CrossRepoSpec | None = None  # In a workspace, until there are tasks.


class WorkspaceSurveyed(WorkflowStep):
    type: Literal["workspace_surveyed"] = "workspace_surveyed"
    found: tuple[Child, ...]  # Each repository and package, with its commands.
    remembered: tuple[str, ...]  # Those whose commands the operator has confirmed before.


class SpecDrafted(WorkflowStep):
    type: Literal["spec_drafted"] = "spec_drafted"
    faults: tuple[str, ...]


class SpecReviewed(WorkflowStep):
    """The draft as the operator left it."""

    type: Literal["spec_reviewed"] = "spec_reviewed"
    text: str
    outline: CrossRepoSpec
    faults: tuple[str, ...]
    confirmed: tuple[Child, ...] = ()  # Their commands are remembered.


class ChildrenReplanned(WorkflowStep):
    """Their plans had not passed, and their tasks are retried."""

    type: Literal["children_replanned"] = "children_replanned"
    duties: dict[str, ChildLink]  # By task, as are the plans.
    plans: dict[str, str]


class ContractsWritten(WorkflowStep):
    type: Literal["contracts_written"] = "contracts_written"


class ExtensionRan(WorkflowStep):
    type: Literal["extension_ran"] = "extension_ran"
    advisory: ExtensionResult


class ChildHandedOver(WorkflowStep):
    type: Literal["child_handed_over"] = "child_handed_over"
    handover: Handover


class ConsultationsOpened(WorkflowStep):
    type: Literal["consultations_opened"] = "consultations_opened"
    consultations: tuple[Consultation, ...]
    commits: Commits


class OperatorAsked(WorkflowStep):
    type: Literal["operator_asked"] = "operator_asked"
    id: str
    question: str
    details: str = ""
    options: dict[str, str]  # What each choice does. The first is recommended.
    wordy: str | None = None  # The choice that needs words. Words alone are taken for it.
    has_default: bool = False  # Enter takes the recommended choice.


class IdsReserved(WorkflowStep):
    """Before their folders are written, so that writing them again makes no others."""

    type: Literal["ids_reserved"] = "ids_reserved"
    task_ids: tuple[str, ...]


class PlanWritten(WorkflowStep):
    type: Literal["plan_written"] = "plan_written"
    task_ids: tuple[str, ...]
    is_published: bool  # Their folders are in the task area.


class ExecutionChosen(WorkflowStep):
    type: Literal["execution_chosen"] = "execution_chosen"
    execution: Execution
    why: str
    plan: str
    risk: Risk
    done_before: tuple[str, ...] = ()  # The plan's task folders that the base has as finished.
    assumptions: tuple[str, ...] = ()  # In a workspace: those that the spec and the plan came with.


class TasksAdded(WorkflowStep):
    type: Literal["tasks_added"] = "tasks_added"
    purpose: Purpose
    tasks: tuple[Task, ...]
    waves: tuple[tuple[str, ...], ...]  # They follow those that the batch has, except for a follow-up.
    tips: Commits  # With the tasks' folders.
    duties: dict[str, ChildLink] = Field(default_factory=dict)  # By task.


class EvidenceGathered(WorkflowStep):
    type: Literal["evidence_gathered"] = "evidence_gathered"
    commits: Commits
    is_base: bool
    evidence: Evidence


class ProjectEnded(BaseEvent):
    type: Literal["project_ended"] = "project_ended"
    stop: StopCode | None = None  # None if it got to its end.
    outcome: str  # Of its last phase.
    details: tuple[str, ...] = ()
    task_ids: tuple[str, ...] = ()  # The failed tasks or consultations that stopped it.
    files: tuple[str, ...] = ()
    handed_to: str | None = None  # The batch that runs its plan.


WorkflowEvent = (
    PhaseStarted
    | SpecRead
    | WorkspaceSurveyed
    | SpecDrafted
    | SpecReviewed
    | ChildrenReplanned
    | ContractsWritten
    | ExtensionRan
    | ChildHandedOver
    | ConsultationsOpened
    | OperatorAsked
    | IdsReserved
    | PlanWritten
    | ExecutionChosen
    | TasksAdded
    | EvidenceGathered
    | ProjectEnded
)
