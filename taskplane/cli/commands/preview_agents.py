"""What `orch-plan` says of who will work on each task, and why."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

from taskplane.agents.roles import WORKER
from taskplane.agents.selection import AgentSelector, assignment_key
from taskplane.core.scheduling.classification import CategorySource, classify
from taskplane.settings.models.agents import ModelTier
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.categories import CategoryName
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.text import listed, wrapped

_MOST_IDS = 20


class Delegation(Model):
    category: CategoryName | None = None
    source: CategorySource | None = None
    keywords: tuple[str, ...] = ()
    tier: ModelTier | None = None
    role: str | None = None
    agent: str | None = None
    model: str | None = None
    thinking: str | None = None
    thinking_tokens: int | None = None
    temperature: float | None = None
    problem: str | None = None  # Why there is no agent. A plan is worth seeing without one.

    def __str__(self) -> str:
        why = {"stated": "stated", "size": "by size"}.get(str(self.source)) or listed(self.keywords, 3)
        kind = f"{self.category} ({why}), {self.tier} tier → " if self.category else ""
        worker = f"{self.agent} ({self.model})" if self.model else self.agent or f"nobody: {self.problem}"
        role = f" as {self.role}" if self.role else ""
        return f"{kind}{worker}{role}" + (f", thinking {self.thinking}" if self.thinking else "")


def delegations(
    workspace: Workspace, config: Config, tasks: Sequence[Task], flag: str | None
) -> dict[str, Delegation]:
    """By task ID. `flag` is `--agent`."""
    alike: dict[Hashable, list[Task]] = {}
    for task in tasks:
        alike.setdefault((assignment_key(task, config), task.detected), []).append(task)
    chosen: dict[str, Delegation] = {}
    for group in alike.values():
        chosen |= dict.fromkeys([task.id for task in group], _delegation(workspace, config, group[-1], flag))
    return {task.id: chosen[task.id] for task in tasks}


def _delegation(workspace: Workspace, config: Config, task: Task, flag: str | None) -> Delegation:
    kind = classify(task, config)
    why = kind.model_dump(exclude={"capped"}) if kind else {}
    keywords = task.detected.keywords if kind and task.detected else ()
    try:
        seat = AgentSelector(workspace, config, flag, task).assign(WORKER)
    except UserError as error:
        return Delegation(**why, keywords=keywords, problem=str(error))
    return Delegation(
        **why,
        keywords=keywords,
        role=seat.acts_as,
        agent=seat.agent.name,
        model=seat.agent.model or None,
        thinking=seat.agent.thinking or None,
        thinking_tokens=seat.agent.thinking_tokens,
        temperature=seat.agent.temperature,
    )


def delegation_lines(chosen: Mapping[str, Delegation]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for id, delegation in chosen.items():
        alike.setdefault(str(delegation), []).append(id)
    yield from ("", "Who works on them:")
    for words, ids in alike.items():
        yield from wrapped(f"{listed(ids, _MOST_IDS)}: {words}", "  ")
