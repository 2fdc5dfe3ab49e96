"""Telling the user, as a batch starts, what limits its cost and what does not."""

from collections.abc import Iterable, Iterator

from taskplane.agents.adapters.base import SHELL, AgentChoice
from taskplane.agents.adapters.registry import CLIS
from taskplane.agents.prices import model_prices
from taskplane.settings.models.config import Config
from taskplane.util.text import dollars


def budget_notes(config: Config, agents: Iterable[AgentChoice]) -> Iterator[str]:
    if not (paid := [agent for agent in agents if agent.protocol != SHELL]):
        return
    budget = config.orchestrator.budget
    task, batch = (dollars(limit) if limit else "none" for limit in (budget.task_usd, budget.batch_usd))
    yield f"Cost limits: {task} for each task (taskUsd), and {batch} for the batch (batchUsd)."
    if budget.task_usd or budget.batch_usd:
        yield from filter(None, dict.fromkeys(map(_why_not_enforced, paid)))


def _why_not_enforced(agent: AgentChoice) -> str | None:
    if agent.protocol not in (*CLIS, "acp"):
        return f"The budget cannot be enforced for {agent.name}, whose cost is unknown."
    if agent.model and not model_prices(agent.model):
        cause = f"No price is known for {agent.model}, so the"
    elif agent.protocol == "acp":
        cause = "The"
    else:
        return None
    return f"{cause} budget cannot be enforced for {agent.name} unless it reports its own cost."
