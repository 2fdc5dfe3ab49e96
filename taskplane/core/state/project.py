"""The state of a planning or autopilot run. The workflow keeps no other, so it can restart at any time."""

from collections import Counter
from dataclasses import dataclass, field

from taskplane.core import events as e
from taskplane.core.crossrepo.spec import CrossRepoSpec
from taskplane.core.projects.request import (
    Consultation,
    ExtensionResult,
    Handover,
    ProjectPhase,
    ProjectRequest,
)


@dataclass
class PhaseVisit:
    """One pass through a phase. Returning to the phase starts another visit."""

    start: e.PhaseStarted
    reentries: int  # The project's count when the visit began.
    steps: dict[str, e.WorkflowStep] = field(default_factory=dict)  # By their keys, as are the next two.
    consultations: dict[str, Consultation] = field(default_factory=dict)
    replies: dict[str, e.OperatorAnswered] = field(default_factory=dict)


@dataclass
class ProjectState:
    request: ProjectRequest
    visits: list[PhaseVisit] = field(default_factory=list)
    outcomes: dict[ProjectPhase, str] = field(default_factory=dict)  # For each phase that has passed.
    spec: str = ""
    published: tuple[str, ...] = ()  # The tasks that it has put into the task area.
    execution: e.ExecutionChosen | None = None
    question: e.OperatorAsked | None = None  # The open question.
    asked: int = 0
    reentries: int = 0  # How often validation has sent the work back.
    restarts_checking: bool = False  # The operator has resumed it after its checks were over.
    evidence: e.EvidenceGathered | None = None  # The latest that is not about the base.
    judged: e.Commits = field(default_factory=dict)  # What the latest consultation saw.
    ending: e.ProjectEnded | None = None
    endings: int = 0
    changes: int = 0  # Each change of this state restarts the workflow step that is being computed.
    # For a cross-repository run. The spec has the contracts as they are now.
    crossrepo_spec: CrossRepoSpec = field(default_factory=CrossRepoSpec)
    settled_questions: list[e.QuestionSettled] = field(default_factory=list)
    amendments: list[e.ContractChanged] = field(default_factory=list)
    amended: Counter[str] = field(default_factory=Counter)  # Changes per contract since the last ending.
    has_stale_files: bool = False  # A contract has changed since its files were written.
    extension_results: list[ExtensionResult] = field(default_factory=list)
    handovers: dict[str, Handover] = field(default_factory=dict)  # Each child's latest delivery.

    @property
    def phase(self) -> ProjectPhase:
        return self.visits[-1].start.stage if self.visits else self.request.first_stage

    @property
    def is_handing_over(self) -> bool:
        """Whether its task folders are written, so that all it may still do is start autopilot on them."""
        return bool(self.published) and not self.ending
