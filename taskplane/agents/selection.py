"""Who fills a role for a task: the agent, its model, its stand-in, and the project's guidance for it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from taskplane.agents.adapters.protocol import SHELL, AgentChoice
from taskplane.agents.adapters.registry import CLIS, adapter_for, agent_named, installed_agents
from taskplane.agents.roles import REVIEWER, WORKER, Role, find_role
from taskplane.core.scheduling.classification import Classification, classify
from taskplane.settings.files.role_files import Guidance, read_guidance
from taskplane.settings.models.agents import RoleSettings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.task import Task
from taskplane.util.model import Model

QUALITY_SEAT = "quality"
# The TypeScript Taskplane writes these into every config, so they are nobody's choice.
_STOCK_TOOLS = ("read,write,edit,bash,grep,find,ls", "read,bash,grep,find,ls")


class RoleAssignment(Model):
    agent: AgentChoice
    stand_in: AgentChoice | None  # While the agent is rate-limited.
    guidance: Guidance
    # A worker's, from its task.
    acts_as: str | None = None
    classification: Classification | None = None


@dataclass(frozen=True)
class AgentSelector:
    workspace: Workspace
    config: Config
    flag: str | None = None  # `--agent`
    task: Task | None = None

    def for_work(self, *, reviewed: bool) -> dict[str, RoleAssignment]:
        """The seats that a worker's attempt needs."""
        seats, gate = {WORKER.name: self.seat(WORKER)}, self.config.task_runner.quality_gate
        if reviewed:
            seats[REVIEWER.name] = self.seat(REVIEWER)
        if gate.enabled:
            seats[QUALITY_SEAT] = self.seat(REVIEWER, gate.review_model)
        return seats

    def seat(self, role: Role, model: str = "") -> RoleAssignment:
        """A `model` replaces the role's."""
        if role is WORKER and (task := self.task):
            own = find_role(self.workspace, task.role) if task.role else WORKER
            return self.worker(own, classify(task, self.config))
        if role is WORKER or role.is_own:
            return self.worker(role)
        settings, guidance = self._setup(role)
        settings = settings.model_copy(update={"model": model or settings.model})
        return self._seat(settings.agent or self.flag, settings, guidance)

    def advisor(self, role: str) -> RoleAssignment:
        """For an extension. One of the project's own roles is then no worker."""
        return self.seat(replace(find_role(self.workspace, role), is_own=False))

    def lent(self, role: Role, agent: str | None) -> RoleAssignment:
        """The role's seat, with that agent in it. The role's model is meant for its usual one."""
        usual = self.seat(role)
        if not agent or agent.lower() == usual.agent.name.lower():
            return usual
        settings, guidance = self._setup(role)
        return self._seat(agent, settings.model_copy(update={"model": ""}), guidance)

    def worker(self, role: Role, kind: Classification | None = None) -> RoleAssignment:
        """The worker's own setup, under that of the tier, under that of the `role` that it acts as."""
        settings, guidance = self._setup(WORKER)
        roles_settings, roles_guidance = (settings, guidance) if role is WORKER else self._setup(role)
        if kind and not (settings.model or roles_settings.model):
            settings = self._over(self._tier(kind, settings), settings)
        if role is not WORKER:
            settings, guidance = self._over(roles_settings, settings), roles_guidance.after(guidance)
        tuning: dict[str, object] = {"temperature": kind.temperature} if kind else {}
        if kind and not settings.thinking:
            tuning |= {"thinking": kind.thinking, "thinking_tokens": kind.thinking_tokens}
        seat = self._seat(self._tasks_own or self.flag or settings.agent, settings, guidance, **tuning)
        acts_as = None if role is WORKER else role.name
        return seat.model_copy(update={"acts_as": acts_as, "classification": kind})

    @property
    def _tasks_own(self) -> str | None:
        return self.task.agent if self.task else None

    def _setup(self, role: Role) -> tuple[RoleSettings, Guidance]:
        """The role's file fills in what the config leaves unset."""
        settings = role.settings(self.config)
        guidance = read_guidance(self.workspace.config_root, role.guidance_file)
        tools = () if ",".join(settings.tools) in _STOCK_TOOLS else settings.tools
        filled = {"model": settings.model or guidance.model, "tools": tools or guidance.tools}
        return settings.model_copy(update=filled), guidance

    def _tier(self, kind: Classification, workers: RoleSettings) -> RoleSettings:
        """Its model is tied to an agent, so that it is not pressed on one that a task or a flag names."""
        tier = self.config.categories.tiers.of(kind.tier)
        if tier.model and not tier.agent and (usual := self._usual(workers)):
            return RoleSettings(agent=self._able(usual, tier.model).name, model=tier.model)
        return RoleSettings(agent=tier.agent, model=tier.model)

    def _over(self, top: RoleSettings, base: RoleSettings) -> RoleSettings:
        keeps_agent = not top.agent or top.agent.lower() == str(self._usual(base)).lower()
        return RoleSettings(
            agent=top.agent or (self._able(base.agent, top.model).name if base.agent else None),
            model=top.model or (base.model if keeps_agent else ""),
            thinking=top.thinking or base.thinking,
            tools=top.tools or base.tools,
        )

    def _usual(self, workers: RoleSettings) -> str | None:
        return workers.agent or self.config.default_agent or next(iter(installed_agents()), None)

    def _seat(
        self, named: str | None, settings: RoleSettings, guidance: Guidance, **tuning: object
    ) -> RoleAssignment:
        agent = agent_named(self.config, named) if named else self._able(self._default(), settings.model)
        is_anothers = settings.agent and agent.name.lower() != settings.agent.lower()
        details = {"thinking": settings.thinking, "tools": settings.tools, **tuning}
        stand_in = self.config.orchestrator.rate_limit.fallback_agent
        return RoleAssignment(
            agent=agent.model_copy(update={**details, "model": "" if is_anothers else settings.model}),
            stand_in=agent_named(self.config, stand_in).model_copy(update=details) if stand_in else None,
            guidance=guidance,
        )

    def _default(self) -> str | None:
        name = self.config.default_agent or self.config.task_runner.worker.agent
        if not name and not (str(self._tasks_own).lower() == SHELL and installed_agents()):
            return self._tasks_own
        return name

    def _able(self, name: str | None, model: str) -> AgentChoice:
        """That agent, or else an installed one that runs the model."""
        usual = agent_named(self.config, name)
        if _runs(usual, model):
            return usual
        others = (agent_named(self.config, name) for name in installed_agents())
        return next((other for other in others if _runs(other, model)), usual)


def agents_in(seats: Iterable[RoleAssignment]) -> list[AgentChoice]:
    return [agent for seat in seats for agent in (seat.agent, seat.stand_in) if agent]


def staffing_key(task: Task, config: Config) -> Hashable:
    """Tasks for which this is the same have the same seats."""
    return task.agent, task.role, bool(task.review_level), classify(task, config)


def _runs(agent: AgentChoice, model: str) -> bool:
    """False only where `provider/model` names the provider of another vendor's CLI."""
    provider, slash, _ = model.partition("/")
    if not slash or not (own := adapter_for(agent.protocol).providers) or provider in own:
        return True
    return not any(provider in adapter_for(name).providers for name in CLIS)
