"""What a project's events add up to. The conductor decides on this alone, so it can be lost at any time."""

from collections import Counter
from dataclasses import dataclass, field

from taskplane.core import events as e
from taskplane.core.projects.crossrepo_spec import CrossRepoSpec
from taskplane.core.projects.request import (
    Consultation,
    ExtensionResult,
    Handover,
    ProjectPhase,
    ProjectRequest,
)

_AFTER_CHECKING = (None, "PHASE4_QA_STUCK", "PHASE5_REJECTED")


@dataclass
class PhaseVisit:
    """One stay in a phase. A re-entry is another."""

    start: e.PhaseStarted
    reentries: int  # Before it.
    moves: dict[str, e.WorkflowStep] = field(default_factory=dict)  # By their keys, as are the next two.
    consultations: dict[str, Consultation] = field(default_factory=dict)
    replies: dict[str, e.OperatorAnswered] = field(default_factory=dict)


@dataclass
class ProjectState:
    commission: ProjectRequest
    visits: list[PhaseVisit] = field(default_factory=list)
    outcomes: dict[ProjectPhase, str] = field(default_factory=dict)  # Of the phases that are passed.
    spec: str = ""
    published: tuple[str, ...] = ()  # The tasks that it has put into the task area.
    execution: e.ExecutionChosen | None = None
    question: e.OperatorAsked | None = None  # The open one.
    asked: int = 0
    reentries: int = 0
    gets_new_chances: bool = False  # The operator has resumed it after its checks were over.
    evidence: e.EvidenceGathered | None = None  # The latest of the work.
    judged: e.Commits = field(default_factory=dict)  # What the latest consultation saw.
    ending: e.ProjectEnded | None = None
    endings: int = 0
    changes: int = 0
    # In a workspace.
    outline: CrossRepoSpec = field(default_factory=CrossRepoSpec)  # With the contracts as they are now.
    settled: list[e.QuestionSettled] = field(default_factory=list)
    amendments: list[e.ContractChanged] = field(default_factory=list)
    amended: Counter[str] = field(default_factory=Counter)  # How often each was, since it last ended.
    has_stale_files: bool = False  # A contract has changed since its files were written.
    advisories: list[ExtensionResult] = field(default_factory=list)
    handovers: dict[str, Handover] = field(default_factory=dict)  # The latest of each child.

    @property
    def stage(self) -> ProjectPhase:
        return self.visits[-1].start.stage if self.visits else self.commission.first_stage

    @property
    def is_handing_over(self) -> bool:
        """Its files are written. All that it may still do is to start autopilot on them."""
        return bool(self.published) and not self.ending

    def apply(self, event: e.Event) -> None:
        match event:
            case e.PhaseStarted():
                if self.visits and event.outcome:
                    self.outcomes[self.stage] = event.outcome
                for later in self.commission.stages[self.commission.stages.index(event.stage) :]:
                    self.outcomes.pop(later, None)
                self.visits.append(PhaseVisit(event, self.reentries))
                self.gets_new_chances = False
            case e.WorkflowStep():
                self.visits[-1].moves[event.key] = event
                self._take_move(event)
            case e.OperatorAnswered() if self.question:
                self.visits[-1].replies[self.question.key], self.question = event, None
            case e.ProjectEnded():
                self.ending, self.endings = event, self.endings + 1
                self.amended.clear()
                if not event.stop and not self.commission.skips(self.stage):
                    self.outcomes[self.stage] = event.outcome
            case e.ProjectResumed():
                if self.ending and self.ending.stop in _AFTER_CHECKING and not self.ending.task_ids:
                    self.gets_new_chances, self.reentries = True, 0
                self.commission, self.ending = event.commission, None
                if edited := event.outline:  # A contract may have changed since that was read.
                    self.spec = event.spec
                    self.outline = edited.model_copy(update={"contracts": self.outline.contracts})
            case (
                e.TaskRetried() | e.TaskSkipped() | e.TasksRequested() | e.TaskRejected() | e.SyncRequested()
            ):
                self.ending = None
            case e.QuestionSettled():
                self.settled.append(event)
            case e.ContractChanged():
                self.outline, self.has_stale_files = self.outline.with_contract(event.contract), True
                self.amendments.append(event)
                self.amended[event.contract.name] += 1
            case e.ExtensionReported():
                self.advisories.append(event.advisory)
            case _:
                return
        self.changes += 1

    def _take_move(self, move: e.WorkflowStep) -> None:
        match move:
            case e.SpecRead():
                self.spec, self.outline = move.text, move.outline or self.outline
            case e.ContractsWritten():
                self.has_stale_files = False
            case e.ExtensionRan():
                self.advisories.append(move.advisory)
            case e.ChildHandedOver():
                self.handovers[move.handover.child] = move.handover
            case e.ConsultationsOpened():
                self.visits[-1].consultations |= {each.key: each for each in move.consultations}
                if not any(each.inquiry or each.is_extension for each in move.consultations):
                    self.judged = move.commits
            case e.OperatorAsked():
                self.question, self.asked = move, self.asked + 1
            case e.PlanWritten(is_published=True):
                self.published = move.task_ids
            case e.ExecutionChosen():
                self.execution = move
            case e.TasksAdded():
                self.reentries += move.purpose in ("repair", "rework")
            case e.EvidenceGathered() if not move.is_base:
                self.evidence = move
