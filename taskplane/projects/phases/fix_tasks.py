"""The tasks that mend what QA and validation find."""

from collections.abc import Sequence
from dataclasses import dataclass

from taskplane.agents.prompts import render_document
from taskplane.core.models.reviews import ReviewFinding, Verdict
from taskplane.core.projects.plan_answers import DraftStep, DraftTask
from taskplane.core.projects.request import Purpose
from taskplane.projects.steps import ProjectRun


@dataclass(frozen=True)
class QaFailure:
    text: str
    marks: frozenset[str]  # If a later failure has one of these too, it is the same.
    output: str = ""
    repo: str | None = None


def weighty(verdict: Verdict) -> list[ReviewFinding]:
    return [finding for finding in verdict.findings if finding.severity != "MINOR"]


def objections(verdict: Verdict) -> list[ReviewFinding]:
    """What must be mended after a verdict that does not let the work pass."""
    unexplained = ReviewFinding(
        text=verdict.summary or f"The verdict was {verdict.verdict}, and gave no reason."
    )
    return weighty(verdict) or list(verdict.findings) or [unexplained]


def qa_fixes(run: ProjectRun, failures: Sequence[QaFailure]) -> list[DraftTask]:
    """One for each repository that has any."""
    return [
        _fix(run, "qa", "Fix what QA found", "Each failure is mended at its cause", own, repo)
        for repo in dict.fromkeys(each.repo for each in failures)
        for own in [[each for each in failures if each.repo == repo]]
    ]


def missing_tests(run: ProjectRun, gaps: Sequence[str]) -> DraftTask:
    done = "Each gap has a test that failed first or can fail, and the tests pass"
    return _fix(run, "tests", "Close the gaps in the tests", done, _from_judges(gaps))


def repair(run: ProjectRun, findings: Sequence[str]) -> DraftTask:
    return _fix(run, "repair", "Fix what validation found", "Each finding is mended", _from_judges(findings))


def rework(run: ProjectRun, findings: Sequence[str]) -> DraftTask:
    done = "The design answers each finding, and the spec is still met"
    task = _fix(run, "rework", "Rework what validation rejected", done, _from_judges(findings))
    return task.model_copy(update={"size": "L"})


def _from_judges(findings: Sequence[str]) -> list[QaFailure]:
    return [QaFailure(text, frozenset()) for text in findings]


def _fix(
    run: ProjectRun,
    purpose: Purpose,
    title: str,
    done: str,
    failures: Sequence[QaFailure],
    repo: str | None = None,
) -> DraftTask:
    repos = run.worked_in
    mission = render_document(
        "fix",
        purpose=purpose,
        failures=failures,
        other_repos=[] if repo else repos[1:],
    )
    steps = (DraftStep(name=title, items=(done,)),)
    return DraftTask(
        key=repo or purpose, title=title, mission=mission, size="S", steps=steps, repo=repo or repos[0]
    )
