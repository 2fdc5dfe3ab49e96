"""What the explorer, the analyst and the planner answer. Their prompts show these descriptions."""

from typing import Annotated, Literal

from pydantic import Field

from taskplane.core.crossrepo.spec import CrossRepoSpec
from taskplane.util.model import Model
from taskplane.util.text import counted

Risk = Literal["LOW", "MEDIUM", "HIGH"]
Score = Annotated[float, Field(ge=0, le=1)]
NonBlank = Annotated[str, Field(pattern=r"\S")]

MAX_TASKS = 100


class Exploration(Model):
    facts: tuple[str, ...] = Field(description="What the code shows. Each cites its place as `path:line`.")

    @property
    def gist(self) -> str:
        return counted(len(self.facts), "fact")


class Clarity(Model):
    goal: Score = Field(description="What is to be built, and for whom.")
    constraints: Score = Field(description="What it must keep to, and what is left out.")
    criteria: Score = Field(description="How anyone can tell that it is done.")
    context: Score = Field(description="Where it fits into the code that exists.")

    @property
    def ambiguity(self) -> float:
        """The result is rounded, so that four scores of 0.8 meet a threshold of 0.2."""
        clarity = 0.35 * self.goal + 0.25 * self.constraints + 0.25 * self.criteria + 0.15 * self.context
        return round(1 - clarity, 4)


class Analysis(Model):
    clarity: Clarity
    spec: str = Field("", description="The requirements, in Markdown.")
    assumptions: tuple[str, ...] = Field((), description="What you took for granted.")
    gaps: tuple[str, ...] = Field(
        (), description="What only the operator can settle, the most important first."
    )
    question: str | None = Field(None, description="The one thing to ask next.")
    recommended: str | None = Field(None, description="The answer to it that you would give.")
    outline: CrossRepoSpec | None = None

    @property
    def gist(self) -> str:
        return f"ambiguity {self.clarity.ambiguity:.2f}, {counted(len(self.gaps), 'gap')}"


class DraftStep(Model):
    name: NonBlank
    items: tuple[str, ...] = Field((), description="Outcomes. Each becomes a checklist item.")


class DraftTask(Model):
    key: NonBlank = Field(description="A short name, by which `dependsOn` refers to it.")
    title: NonBlank
    mission: str = Field("", description="All that its worker must know. It sees no other task.")
    size: Literal["S", "M", "L"] = "M"
    depends_on: tuple[str, ...] = ()
    file_scope: tuple[str, ...] = Field((), description="The files, folders or globs that it changes.")
    steps: tuple[DraftStep, ...] = ()
    acceptance: tuple[str, ...] = Field((), description="Criteria, each with a command, a value or a file.")
    review_level: Literal["final", 0, 1, 2, 3] = "final"
    category: str | None = Field(None, description="The kind of work, if one of those listed fits.")
    role: str | None = Field(None, description="One of the project's own roles, if it should do the work.")
    repo: str | None = Field(None, description="The repository that it works in.")


class PlanOption(Model):
    name: str
    pros: tuple[str, ...] = ()
    cons: tuple[str, ...] = ()


class PlanDecision(Model):
    decision: str
    why: str = ""
    consequences: tuple[str, ...] = ()
    follow_ups: tuple[str, ...] = ()


class FailureScenario(Model):
    scenario: str = Field(description="How the plan has failed, as seen from afterwards.")
    mitigation: str = ""


class PlannedTests(Model):
    unit: tuple[str, ...] = ()
    integration: tuple[str, ...] = ()
    end_to_end: tuple[str, ...] = ()
    observability: tuple[str, ...] = ()


class Coverage(Model):
    criterion: int = Field(description="Its number among the child's criteria, from 1.")
    by: NonBlank = Field(description="The change or the test that meets it.")


class PlanDraft(Model):
    plan: str = Field(description="Markdown.")
    risk: Risk = "MEDIUM"
    tasks: tuple[DraftTask, ...] = Field(max_length=MAX_TASKS)
    principles: tuple[str, ...] = Field((), description="Three to five that the plan keeps to.")
    drivers: tuple[str, ...] = Field((), description="The three things that weigh most in the decision.")
    options: tuple[PlanOption, ...] = Field(
        (), description="At least two that could work, the chosen one first."
    )
    decision: PlanDecision | None = None
    pre_mortem: tuple[FailureScenario, ...] = Field(
        (), description="Three, if the risk is HIGH or you are asked for them."
    )
    test_plan: PlannedTests | None = Field(None, description="Needed in the same cases.")
    covers: tuple[Coverage, ...] = Field((), description="One for each of the child's criteria.")
    contract_tests: dict[str, str] = Field(
        default_factory=dict, description="The file that tests each contract, by its name."
    )
    question: str | None = Field(None, description="What you cannot plan without knowing.")

    @property
    def gist(self) -> str:
        if self.question:
            return f"a question: {self.question}"
        return f"{counted(len(self.tasks), 'task')}, {self.risk.lower()} risk"
