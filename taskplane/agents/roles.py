"""Every role that an agent can fill. Each has a template of its name."""

from collections.abc import Callable
from dataclasses import dataclass

from taskplane.agents.answers import WorkerResult
from taskplane.batch.verdicts import Advice, Verdict
from taskplane.model import Model
from taskplane.settings.agents import RoleSettings
from taskplane.settings.config import Config


@dataclass(frozen=True)
class Role:
    name: str
    settings: Callable[[Config], RoleSettings]
    guidance_file: str
    answer: type[Model] | None = None
    is_judge: bool = False  # It changes nothing, and must answer.


WORKER = Role("worker", lambda config: config.task_runner.worker, "task-worker.md", WorkerResult)
REVIEWER = Role(
    "reviewer",
    lambda config: config.task_runner.reviewer,
    "task-reviewer.md",
    Verdict,
    is_judge=True,
)
MERGER = Role("merger", lambda config: config.orchestrator.merge, "task-merger.md")
SUPERVISOR = Role(
    "supervisor", lambda config: config.orchestrator.supervisor, "supervisor.md", Advice, is_judge=True
)
ROLES = {role.name: role for role in (WORKER, REVIEWER, MERGER, SUPERVISOR)}
