"""The events for the steps of a planning or autopilot run."""

from typing import Literal

from pydantic import Field

from taskplane.core.crossrepo.spec import Child, ChildLink, CrossRepoSpec
from taskplane.core.events.base import BaseEvent, Commits, RepoOrigin
from taskplane.core.projects.plan_answers import Risk
from taskplane.core.projects.request import (
    Consultation,
    Evidence,
    ExtensionResult,
    Handover,
    ProjectPhase,
    Purpose,
    StopCode,
)
from taskplane.settings.models.autopilot import Execution
from taskplane.tasks.task import Task


class PhaseStarted(BaseEvent):
    type: Literal["phase_started"] = "phase_started"
    stage: ProjectPhase
    outcome: str = ""  # The outcome of the previous phase, if that phase passed.
    why: str = ""  # Set if the project returns to this phase.
    findings: tuple[str, ...] = ()  # The findings for which the work is redone.
    pause: bool = False


class WorkflowStep(BaseEvent):
    """A step that is taken once for each `key` within one visit of a phase."""

    key: str


class SpecRead(WorkflowStep):
    type: Literal["spec_read"] = "spec_read"
    text: str
    outline: CrossRepoSpec | None = None  # The parsed spec. It is set in a workspace, until there are tasks.


class WorkspaceSurveyed(WorkflowStep):
    type: Literal["workspace_surveyed"] = "workspace_surveyed"
    found: tuple[Child, ...]  # Each repository and package, with its commands.
    remembered: tuple[str, ...]  # The children whose commands the operator confirmed in an earlier run.


class RepositoryAdded(WorkflowStep):
    """The operator added a repository in the interview. It counts as if the run had started with it."""

    type: Literal["repository_added"] = "repository_added"
    repo: str
    path: str  # From the workspace's root.
    origin: RepoOrigin


class SpecDrafted(WorkflowStep):
    type: Literal["spec_drafted"] = "spec_drafted"
    faults: tuple[str, ...]  # The validation errors.


class SpecReviewed(WorkflowStep):
    """The operator has read the draft of the spec, and may have edited it."""

    type: Literal["spec_reviewed"] = "spec_reviewed"
    text: str
    outline: CrossRepoSpec
    faults: tuple[str, ...]
    confirmed: tuple[Child, ...] = ()  # Later runs reuse the commands of these children.


class ChildrenReplanned(WorkflowStep):
    """Children whose plans were refused have been planned again, and their tasks are retried."""

    type: Literal["children_replanned"] = "children_replanned"
    duties: dict[str, ChildLink]  # Each task's child.
    plans: dict[str, str]  # By task.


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
    wordy: str | None = None  # The choice that needs a text. A text without a choice selects it.
    has_default: bool = False  # Enter takes the recommended choice.


class IdsReserved(WorkflowStep):
    """Recorded before the task folders are written, so that writing them again uses the same IDs."""

    type: Literal["ids_reserved"] = "ids_reserved"
    task_ids: tuple[str, ...]


class PlanWritten(WorkflowStep):
    type: Literal["plan_written"] = "plan_written"
    task_ids: tuple[str, ...]
    is_published: bool  # The task folders are in the task area.


class ExecutionChosen(WorkflowStep):
    type: Literal["execution_chosen"] = "execution_chosen"
    execution: Execution
    why: str
    plan: str
    risk: Risk
    done_before: tuple[str, ...] = ()  # The plan's task folders that are already done on the base branch.
    assumptions: tuple[str, ...] = ()  # In a workspace, the assumptions of the spec and the plan.


class TasksAdded(WorkflowStep):
    type: Literal["tasks_added"] = "tasks_added"
    purpose: Purpose
    tasks: tuple[Task, ...]
    waves: tuple[tuple[str, ...], ...]  # These come after the batch's existing waves, except for a follow-up.
    tips: Commits  # The orch branches, with the task folders added.
    duties: dict[str, ChildLink] = Field(default_factory=dict)  # Each task's cross-repository child.


class EvidenceGathered(WorkflowStep):
    type: Literal["evidence_gathered"] = "evidence_gathered"
    commits: Commits
    is_base: bool
    evidence: Evidence


class ProjectEnded(BaseEvent):
    type: Literal["project_ended"] = "project_ended"
    stop: StopCode | None = None  # None if the project completed.
    outcome: str  # The outcome of its last phase.
    details: tuple[str, ...] = ()
    task_ids: tuple[str, ...] = ()  # The failed tasks or consultations that stopped it.
    files: tuple[str, ...] = ()
    handed_to: str | None = None  # The batch that runs its plan.


WorkflowEvent = (
    PhaseStarted | SpecRead | WorkspaceSurveyed | SpecDrafted | SpecReviewed | ChildrenReplanned
    | ContractsWritten | ExtensionRan | ChildHandedOver | ConsultationsOpened | OperatorAsked | IdsReserved
    | PlanWritten | ExecutionChosen | TasksAdded | EvidenceGathered | ProjectEnded | RepositoryAdded
)  # fmt: skip
