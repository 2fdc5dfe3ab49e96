"""What a project is asked to do, and the models that its events carry."""

from collections.abc import Collection
from typing import Literal, get_args

from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer, CoordinatorQuestion
from taskplane.core.crossrepo.interview_answers import InterviewAnswers
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import Analysis, Exploration, PlanDraft
from taskplane.diagnostics.findings import Diagnostic
from taskplane.settings.models.features import ExtensionPoint
from taskplane.util.model import Model
from taskplane.util.text import counted

PROJECTS = ".pi/projects"

ProjectMode = Literal["autopilot", "interview", "direct", "consensus", "review"]
ProjectPhase = Literal["intake", "planning", "execution", "qa", "validation"]
STAGES: tuple[ProjectPhase, ...] = ("intake", "planning", "execution", "qa", "validation")
Execution = Literal["ralph", "team"]
ConsultationGoal = Literal[
    "explore",
    "intake",
    "interview",
    "notes",
    "draft",
    "judge-plan",
    "audit",
    "verify",
    "validate",
    "settle",
    ExtensionPoint,
]
Purpose = Literal["plan", "tests", "qa", "repair", "rework", "follow-up"]  # Why tasks are added.
StopCode = Literal[
    "PHASE1_AMBIGUOUS",
    "PHASE2_NO_CONSENSUS",
    "PHASE3_BLOCKED",
    "PHASE4_QA_STUCK",
    "PHASE5_REJECTED",
    "PLAN_NOT_APPROVED",
    "NO_ANSWER",
    "NOT_DELIVERED",
]
# Each has a required field that the others lack.
ConsultationAnswer = Verdict | Analysis | PlanDraft | Exploration | CoordinatorAnswer


class ProjectRequest(Model):
    slug: str
    idea: str
    mode: ProjectMode
    area: str  # The name of the one that gets its tasks.
    first_stage: ProjectPhase = "intake"
    has_children: bool = False  # Its spec has or will get some, as it is in a workspace.
    sheet: InterviewAnswers | None = None  # It stands in for the operator in the interview there.
    contracts: str = ""  # The text of those that the operator has written for it to start from.
    reviewed: str = ""  # The text of the plan that `--review` names.
    answers: tuple[tuple[str, str], ...] = ()  # From an interview that was given up, with their questions.
    accepts_plan: bool = False  # Whatever its status.
    base: str | None = None
    language: str = ""
    threshold: float = 0.2
    deliberate: bool = False
    interactive: bool = False
    architect: str | None = None  # An agent.
    critic: str | None = None
    pause_after: tuple[Literal["spec", "plan"], ...] = ()
    execution: Execution | None = None
    max_qa_cycles: int = 5
    skip_qa: bool = False
    skip_validation: bool = False
    full_validation: bool = False

    @property
    def folder(self) -> str:
        return f"{PROJECTS}/{self.slug}"

    @property
    def stages(self) -> tuple[ProjectPhase, ...]:
        """Those that belong to its mode, whether or not they are skipped."""
        if self.mode == "autopilot":
            return STAGES
        return STAGES[1:2] if self.mode == "review" else STAGES[:2]

    def skips(self, stage: ProjectPhase) -> bool:
        is_early = STAGES.index(stage) < STAGES.index(self.first_stage)
        return is_early or {"qa": self.skip_qa, "validation": self.skip_validation}.get(stage, False)


class Consultation(Model):
    """One role's answer to one matter. It runs in a lane, as a task does, and changes nothing."""

    id: str
    key: str  # What the conductor knows it by, within one visit of a phase.
    role: str
    goal: ConsultationGoal
    title: str
    matter: dict[str, str]  # By heading.
    agent: str | None = None  # In the place of the role's own.
    language: str = ""
    child: str = ""  # The one that it is about.
    inquiry: CoordinatorQuestion | None = None  # For the coordinator.

    @property
    def sees_work(self) -> bool:
        return self.goal in ("audit", "verify", "validate", "post-test", "post-run")

    @property
    def is_extension(self) -> bool:
        return self.goal in get_args(ExtensionPoint)

    @property
    def charge(self) -> str:
        """The name of the text that says what it is to do."""
        if self.is_extension:
            return "extension"
        return f"child-{self.role}" if self.child and self.role in ("planner", "critic") else self.role


class ExtensionResult(Model):
    """What came of an extension."""

    name: str
    point: ExtensionPoint
    child: str = ""
    has_failed: bool
    text: str

    def __str__(self) -> str:
        about = f" of {self.child}" if self.child else ""
        return (
            f"{self.name}, at {self.point}{about}{', failed' * self.has_failed}: {self.text or 'no output'}"
        )


class Handover(Model):
    """Where a finished child's work has gone."""

    child: str
    branch: str
    base: str  # The branch that it is meant for.
    commit: str | None = None  # None if the branch could not be made.
    files: int = 0
    lines_added: int = 0
    lines_removed: int = 0
    results: tuple[CheckResult, ...] = ()  # Of its commands, on the branch alone.
    worktree: str | None = None  # From the workspace's root.
    url: str | None = None
    remarks: tuple[str, ...] = ()
    error: str = ""

    def remarking(self, *remarks: str) -> "Handover":
        return self.model_copy(update={"remarks": (*self.remarks, *remarks)})


class Evidence(Model):
    """What running the project's own tools showed."""

    results: tuple[CheckResult, ...]
    guessed: tuple[str, ...] = ()  # The names of the results whose commands no config asks for.
    guessed_tests: tuple[str, ...] = ()  # Those of them that stand in for the checks, as none is configured.
    errors: tuple[Diagnostic, ...] = ()
    diagnostics: str = ""  # How those went, in words.
    unchecked: tuple[str, ...] = ()  # What they left out.

    def commands(self, repo: str, names: Collection[str]) -> list[str]:
        return [result.command for result in self.results if result.repo == repo and result.name in names]

    def __str__(self) -> str:
        passed = sum(result.status == "passed" for result in self.results)
        checks = (
            f"{passed} of {counted(len(self.results), 'check')} passed" if self.results else "no check ran"
        )
        return "; ".join([checks, *failures(self.results), self.diagnostics])
