"""Who fills a role for a task: the agent, its model, its stand-in, and the project's guidance for it."""

from dataclasses import dataclass

from taskplane.agents.protocol import AgentChoice
from taskplane.agents.registry import CLIS, SHELL, adapter_for, agent_named, installed_agents
from taskplane.agents.roles import REVIEWER, WORKER, Role
from taskplane.model import Model
from taskplane.settings.config import Config
from taskplane.settings.guidance import Guidance, read_guidance
from taskplane.settings.workspace import Workspace

QUALITY_SEAT = "quality"
# The TypeScript Taskplane writes these into every config, so they are nobody's choice.
_STOCK_TOOLS = ("read,write,edit,bash,grep,find,ls", "read,bash,grep,find,ls")


class Seat(Model):
    agent: AgentChoice
    stand_in: AgentChoice | None  # While the agent is rate-limited.
    guidance: Guidance


@dataclass(frozen=True)
class Staffing:
    workspace: Workspace
    config: Config
    flag: str | None = None  # `--agent`
    tasks_own: str | None = None

    def for_work(self, *, reviewed: bool) -> dict[str, Seat]:
        """The seats that a worker's attempt needs."""
        seats, gate = {WORKER.name: self.seat(WORKER)}, self.config.task_runner.quality_gate
        if reviewed:
            seats[REVIEWER.name] = self.seat(REVIEWER)
        if gate.enabled:
            seats[QUALITY_SEAT] = self.seat(REVIEWER, gate.review_model)
        return seats

    def seat(self, role: Role, model: str = "", *, agent_name: str | None = None) -> Seat:
        """A `model` or an agent replaces the role's."""
        settings, guidance = (
            role.settings(self.config),
            read_guidance(self.workspace.config_root, role.guidance_file),
        )
        model = model or settings.model or guidance.model
        agent = agent_named(self.config, agent_name) if agent_name else self._agent(role, model)
        meant_for = settings.agent or (agent_name and self._agent(role, model).name)
        if meant_for and agent.name.lower() != meant_for.lower():
            model = ""  # It was meant for another agent.
        tools = () if ",".join(settings.tools) in _STOCK_TOOLS else settings.tools
        details = {"thinking": settings.thinking, "tools": tools or guidance.tools}
        stand_in = self.config.orchestrator.rate_limit.fallback_agent
        return Seat(
            agent=agent.model_copy(update={**details, "model": model}),
            stand_in=agent_named(self.config, stand_in).model_copy(update=details) if stand_in else None,
            guidance=guidance,
        )

    def _agent(self, role: Role, model: str) -> AgentChoice:
        config, own = self.config, role.settings(self.config).agent
        if named := (self.tasks_own or self.flag or own) if role is WORKER else (own or self.flag):
            return agent_named(config, named)
        name = config.default_agent or config.task_runner.worker.agent
        if not name and not (str(self.tasks_own).lower() == SHELL and installed_agents()):
            name = self.tasks_own
        usual = agent_named(config, name)
        if _runs(usual, model):
            return usual
        others = (agent_named(config, name) for name in installed_agents())
        return next((other for other in others if _runs(other, model)), usual)


def _runs(agent: AgentChoice, model: str) -> bool:
    """False only where `provider/model` names the provider of another vendor's CLI."""
    provider, slash, _ = model.partition("/")
    if not slash or not (own := adapter_for(agent.protocol).providers) or provider in own:
        return True
    return not any(provider in adapter_for(name).providers for name in CLIS)
