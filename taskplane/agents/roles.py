"""Every role that an agent can fill. Each has a template or a charge of its name."""

from collections.abc import Callable
from dataclasses import dataclass

from taskplane.agents.answers import WorkerResult
from taskplane.batch.drafts import Analysis, Draft, Exploration
from taskplane.batch.verdicts import Advice, Verdict
from taskplane.model import Model
from taskplane.settings.agents import RoleSettings
from taskplane.settings.config import Config


@dataclass(frozen=True)
class Role:
    name: str
    purpose: str
    trigger: str  # When it is called.
    settings: Callable[[Config], RoleSettings]
    guidance_file: str
    answer: type[Model] | None = None
    is_judge: bool = False  # It changes nothing, and must answer.


def _consultant(name: str, purpose: str, trigger: str, answer: type[Model] = Verdict) -> Role:
    def settings(config: Config) -> RoleSettings:
        return config.roles.get(name, RoleSettings())

    return Role(name, purpose, trigger, settings, f"{name}.md", answer, is_judge=True)


WORKER = Role(
    "worker",
    "does a task's steps in a worktree of its own",
    "a task's dependencies have landed",
    lambda config: config.task_runner.worker,
    "task-worker.md",
    WorkerResult,
)
REVIEWER = Role(
    "reviewer",
    "judges work against what was asked for",
    "a task's review level asks for it, and at validation",
    lambda config: config.task_runner.reviewer,
    "task-reviewer.md",
    Verdict,
    is_judge=True,
)
MERGER = Role(
    "merger",
    "resolves a conflict",
    "a finished task does not merge cleanly",
    lambda config: config.orchestrator.merge,
    "task-merger.md",
)
SUPERVISOR = Role(
    "supervisor",
    "finds out why a task has not landed",
    "the playbooks have run out",
    lambda config: config.orchestrator.supervisor,
    "supervisor.md",
    Advice,
    is_judge=True,
)
EXPLORER = _consultant("explorer", "finds facts in the code", "an interview begins", Exploration)
ANALYST = _consultant("analyst", "turns an idea into requirements", "an idea has no spec", Analysis)
PLANNER = _consultant("planner", "turns a spec into a plan and its tasks", "a spec has no plan", Draft)
ARCHITECT = _consultant("architect", "judges a design", "a spec or a plan is drafted, and at validation")
CRITIC = _consultant("critic", "judges a plan", "the architect has seen a plan, and at full validation")
VERIFIER = _consultant("verifier", "judges whether the criteria are met", "the project's checks pass")
TEST_ENGINEER = _consultant("test-engineer", "finds what the tests leave out", "the plan's tasks have landed")
SECURITY_AUDITOR = _consultant("security-auditor", "finds weaknesses in a change", "at validation")
PERFORMANCE_ANALYST = _consultant("performance-analyst", "finds what will be slow", "at full validation")
DOC_WRITER = _consultant("doc-writer", "finds docs that a change outdates", "at full validation")
ROLES = {
    role.name: role
    for role in (
        *(WORKER, REVIEWER, MERGER, SUPERVISOR),
        *(EXPLORER, ANALYST, PLANNER, ARCHITECT, CRITIC),
        *(VERIFIER, TEST_ENGINEER, SECURITY_AUDITOR, PERFORMANCE_ANALYST, DOC_WRITER),
    )
}
