"""The request that starts a planning or autopilot run, and the other models that the run's events carry."""

from collections.abc import Collection
from typing import Literal, get_args

from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer, CoordinatorQuestion
from taskplane.core.crossrepo.interview_answers import InterviewAnswers
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.plan_answers import Analysis, Exploration, PlanDraft
from taskplane.diagnostics.findings import Diagnostic
from taskplane.settings.models.autopilot import AutopilotOptions
from taskplane.settings.models.features import ExtensionPoint
from taskplane.util.model import Model
from taskplane.util.text import counted

PROJECTS = ".pi/projects"

ProjectMode = Literal["autopilot", "auto", "interview", "direct", "consensus", "review"]
ProjectPhase = Literal["intake", "planning", "execution", "qa", "validation"]
PROJECT_PHASES: tuple[ProjectPhase, ...] = ("intake", "planning", "execution", "qa", "validation")
ConsultationGoal = Literal[
    "explore", "intake", "interview", "notes", "draft", "judge-plan", "audit", "verify", "validate",
    "settle", ExtensionPoint,
]  # fmt: skip
Purpose = Literal["plan", "tests", "qa", "repair", "rework", "follow-up"]  # Why tasks are added.
StopCode = Literal[
    "PHASE1_AMBIGUOUS", "PHASE2_NO_CONSENSUS", "PHASE3_BLOCKED", "PHASE4_QA_STUCK", "PHASE5_REJECTED",
    "PLAN_NOT_APPROVED", "NO_ANSWER", "NOT_DELIVERED",
]  # fmt: skip
# Each has a required field that the others lack, so that a stored answer parses as only one.
ConsultationAnswer = Verdict | Analysis | PlanDraft | Exploration | CoordinatorAnswer


class ProjectRequest(AutopilotOptions):
    slug: str
    idea: str
    mode: ProjectMode
    area: str  # The name of the task area that gets the tasks.
    first_stage: ProjectPhase = "intake"
    has_children: bool = False  # The run is cross-repository, so its spec has or will get children.
    sheet: InterviewAnswers | None = None  # The answers file for a cross-repository interview.
    contracts: str = ""  # The text of the contracts that the operator wrote as a starting point.
    reviewed: str = ""  # The text of the plan that `--review` names.
    answers: tuple[tuple[str, str], ...] = ()  # The questions and answers of an abandoned interview.
    accepts_plan: bool = False  # The plan is used whatever its status.
    base: str | None = None
    interactive: bool = False
    architect: str | None = None  # The agent for that role, as is `critic`.
    critic: str | None = None
    set_by_flags: tuple[str, ...] | None = None  # None for a run from before the config had these options.

    @property
    def fixed_options(self) -> set[str]:
        """The options that flags have set, which the config does not change when the run is resumed."""
        if self.set_by_flags is None:
            return {name for name, usual in AutopilotOptions() if getattr(self, name) != usual}
        return {*self.set_by_flags}

    @property
    def folder(self) -> str:
        return f"{PROJECTS}/{self.slug}"

    @property
    def stages(self) -> tuple[ProjectPhase, ...]:
        """The phases of this mode, whether or not they are skipped."""
        if self.mode == "autopilot":
            return PROJECT_PHASES
        return PROJECT_PHASES[1:2] if self.mode == "review" else PROJECT_PHASES[:2]

    def skips(self, stage: ProjectPhase) -> bool:
        is_early = PROJECT_PHASES.index(stage) < PROJECT_PHASES.index(self.first_stage)
        return is_early or {"qa": self.skip_qa, "validation": self.skip_validation}.get(stage, False)


class Consultation(Model):
    """A request for one role's answer. It runs in a lane, as a task does, and changes no file."""

    id: str
    key: str  # The workflow's name for it, within one visit of a phase.
    role: str
    goal: ConsultationGoal
    title: str
    matter: dict[str, str]  # The sections of the prompt, by heading.
    agent: str | None = None  # This replaces the role's own agent.
    language: str = ""
    child: str = ""  # The child that it is about.
    inquiry: CoordinatorQuestion | None = None  # Set if it is a question for the coordinator.
    unused_fields: tuple[str, ...] = ()  # The fields of the answer that the prompt does not ask for.

    @property
    def sees_work(self) -> bool:
        return self.goal in ("audit", "verify", "validate", "post-test", "post-run")

    @property
    def is_extension(self) -> bool:
        return self.goal in get_args(ExtensionPoint)

    @property
    def template_name(self) -> str:
        """The name of the template that holds its instructions."""
        if self.is_extension:
            return "extension"
        return f"child-{self.role}" if self.child and self.role in ("planner", "critic") else self.role


class ExtensionResult(Model):
    """The output of an extension. Events store it as `advisory`."""

    name: str
    point: ExtensionPoint
    child: str = ""
    has_failed: bool
    text: str

    def __str__(self) -> str:
        about = f" of {self.child}" if self.child else ""
        failed = ", failed" if self.has_failed else ""
        return f"{self.name}, at {self.point}{about}{failed}: {self.text or 'no output'}"


class Handover(Model):
    """How a finished child's work was delivered."""

    child: str
    branch: str
    base: str  # The branch that it is meant for.
    commit: str | None = None  # None if the branch could not be made.
    files: int = 0
    lines_added: int = 0
    lines_removed: int = 0
    results: tuple[CheckResult, ...] = ()  # Its commands' results on this branch alone.
    worktree: str | None = None  # From the workspace's root.
    url: str | None = None
    remarks: tuple[str, ...] = ()
    error: str = ""

    def with_remarks(self, *remarks: str) -> "Handover":
        return self.model_copy(update={"remarks": (*self.remarks, *remarks)})


class Evidence(Model):
    """The results of the project's own checks and diagnostic tools."""

    results: tuple[CheckResult, ...]
    guessed: tuple[str, ...] = ()  # The names of the results whose commands were detected, not configured.
    guessed_tests: tuple[str, ...] = ()  # The guessed ones that serve as checks, as none is configured.
    errors: tuple[Diagnostic, ...] = ()
    diagnostics: str = ""  # A summary of the diagnostic tools' run.
    unchecked: tuple[str, ...] = ()  # What the diagnostic tools left out.

    @property
    def all_passed(self) -> bool:
        return all(result.status == "passed" for result in self.results)

    @property
    def unavailable(self) -> list[CheckResult]:
        """The detected commands that could not run, such as a linter that is not installed."""
        return [each for each in self.results if each.name in self.guessed and each.status == "broken"]

    def commands(self, repo: str, names: Collection[str]) -> list[str]:
        return [result.command for result in self.results if result.repo == repo and result.name in names]

    def __str__(self) -> str:
        passed = sum(result.status == "passed" for result in self.results)
        checks = (
            f"{passed} of {counted(len(self.results), 'check')} passed" if self.results else "no check ran"
        )
        return "; ".join([checks, *failures(self.results), self.diagnostics])
