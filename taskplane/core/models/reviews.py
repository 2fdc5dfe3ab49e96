"""The answers of reviewers and of the supervisor agent, and a review as the journal stores it."""

from typing import Literal

from pydantic import Field

from taskplane.core.models.check_results import CheckResult
from taskplane.tasks.task import StepKey
from taskplane.util.model import Model
from taskplane.util.roots import SOLE_REPOSITORY, in_repo
from taskplane.util.text import counted
from taskplane_supervisor.remedies import SupervisorRemedy

Severity = Literal["CRITICAL", "MAJOR", "MINOR"]
ReviewKind = Literal["plan", "code", "test", "quality", "acceptance", "suite"]
_WHOLE_TASK_SUBJECTS = {"code": "final review", "quality": "quality gate", "acceptance": "acceptance test"}


class ReviewFinding(Model):
    severity: Severity = "MAJOR"
    confidence: Literal["HIGH", "MEDIUM", "LOW"] = "MEDIUM"
    architectural: bool = Field(False, description="True only if no local change can fix it.")
    text: str = ""

    @property
    def is_serious(self) -> bool:
        return self.severity != "MINOR"

    def __str__(self) -> str:
        architectural = ", architectural" if self.architectural else ""
        return f"{self.severity} ({self.confidence.lower()} confidence{architectural}): {self.text}"


class Verdict(Model):
    verdict: Literal["APPROVE", "REVISE", "REJECT"]
    summary: str = ""
    findings: tuple[ReviewFinding, ...] = ()

    @property
    def all_findings(self) -> list[ReviewFinding]:
        """A verdict that does not approve and lists no finding has its reason in the summary."""
        if self.findings or self.verdict == "APPROVE":
            return list(self.findings)
        return [ReviewFinding(text=self.summary or f"The verdict was {self.verdict}, and gave no reason.")]

    @property
    def serious_findings(self) -> list[ReviewFinding]:
        return [finding for finding in self.all_findings if finding.is_serious]

    @property
    def objections(self) -> list[ReviewFinding]:
        """What must be fixed if this verdict does not let the work pass."""
        return self.serious_findings or self.all_findings

    def findings_by(self, role: str) -> "list[RoleFinding]":
        return [RoleFinding(role=role, finding=finding) for finding in self.all_findings]

    @property
    def gist(self) -> str:
        findings = f", with {counted(len(self.findings), 'finding')}" if self.findings else ""
        return f"{self.verdict}{findings}"

    def __str__(self) -> str:
        heading = f"{self.verdict}. {self.summary}".strip()
        return "\n".join([heading, *(f"- {finding}" for finding in self.findings)])


class RoleFinding(Model):
    role: str
    finding: ReviewFinding

    def __str__(self) -> str:
        return f"The {self.role}: {self.finding}"


class Advice(Model):
    """The supervisor agent's answer."""

    cause: str = Field(description="Why the task has not landed, as the evidence shows it.")
    approach: str = Field("", description="What the next worker should do, and what it should leave.")
    remedy: SupervisorRemedy = "restart"


class Review(Model):
    kind: ReviewKind
    step: int | None  # None for a review of the whole task.
    repo: str = SOLE_REPOSITORY  # That step's repository.
    commits: dict[str, str]  # What the reviewer saw, by repository.
    file: str  # The path from the task's folder. Empty for a review that the merge queue asked for.
    verdict: Verdict | None
    passed: bool
    void: bool = False  # A void review, as after a retry, neither approves nor counts as a cycle.
    # For a child's acceptance test: its commands' results, and the version of each contract.
    results: tuple[CheckResult, ...] = ()
    contracts: dict[str, int] = Field(default_factory=dict)

    @property
    def step_key(self) -> StepKey | None:
        return None if self.step is None else (self.step, self.repo)

    @property
    def subject(self) -> str:
        if self.kind == "suite":
            return "review of its changes to existing tests"
        if self.step is None:
            return _WHOLE_TASK_SUBJECTS[self.kind]
        return f"{self.kind} review of step {self.step}{in_repo(self.repo)}"

    @property
    def outcome(self) -> str:
        if not self.verdict:
            return "NO VERDICT"
        return "REVISE" if self.verdict.verdict == "APPROVE" and not self.passed else self.verdict.verdict


ChangeKind = Literal["removed", "skipped", "changed", "added"]  # Only a file of settings counts as added.


class SuiteChange(Model):
    """A task's change to an existing test, or to the settings of the tests."""

    file: str  # In a workspace, it starts with the repository's ID.
    test: str = ""  # Empty for a change outside any test.
    kind: ChangeKind
    in_scope: bool
    reviewed: bool = False  # A reviewer approved it, as the work fails without it.

    def __str__(self) -> str:
        return f"{self.kind} {self.test} in {self.file}" if self.test else f"{self.kind} {self.file}"
