"""Chooses the agent, the model, the fallback agent and the project's guidance for each role."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from taskplane.agents.adapters.base import SHELL, AgentChoice
from taskplane.agents.adapters.registry import CLIS, adapter_for, agent_named, installed_agents
from taskplane.agents.roles import REVIEWER, WORKER, Role, find_role
from taskplane.core.scheduling.classification import Classification, classify
from taskplane.settings.files.role_files import RoleGuidance, read_guidance
from taskplane.settings.models.agents import RoleSettings
from taskplane.settings.models.config import Config
from taskplane.settings.roles import role_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import Task
from taskplane.util.model import Model

QUALITY_REVIEWER = "quality"
# The TypeScript Taskplane writes these lists into every config, so they do not count as the user's choice.
_STOCK_TOOLS = ("read,write,edit,bash,grep,find,ls", "read,bash,grep,find,ls")


class RoleAssignment(Model):
    agent: AgentChoice
    stand_in: AgentChoice | None  # The fallback, which is used while `agent` is rate-limited.
    guidance: RoleGuidance
    # Only a worker has these two. They come from its task.
    acts_as: str | None = None
    classification: Classification | None = None


@dataclass(frozen=True)
class AgentSelector:
    """Assigns agents to roles, from the config, the `--agent` flag and the task."""

    workspace: Workspace
    config: Config
    agent_flag: str | None = None
    task: Task | None = None

    def assign_for_attempt(self, *, reviewed: bool) -> dict[str, RoleAssignment]:
        """Return the assignments that a worker's attempt needs, by role name."""
        assignments = {WORKER.name: self.assign(WORKER)}
        if reviewed:
            assignments[REVIEWER.name] = self.assign(REVIEWER)
        if (gate := self.config.task_runner.quality_gate).enabled:
            assignments[QUALITY_REVIEWER] = self.assign(REVIEWER, gate.review_model)
        return assignments

    def assign(self, role: Role, model: str = "") -> RoleAssignment:
        """Choose the agent for a role. A non-empty `model` replaces the role's configured model."""
        if role is WORKER and (task := self.task):
            acting_role = find_role(self.workspace, task.role) if task.role else WORKER
            return self.assign_worker(acting_role, classify(task, self.config))
        if role is WORKER or role.is_own:
            return self.assign_worker(role)
        settings, guidance = self._role_setup(role)
        settings = settings.model_copy(update={"model": model or settings.model})
        return self._build_assignment(settings.agent or self.agent_flag, settings, guidance)

    def assign_extension(self, role: str) -> RoleAssignment:
        """Choose the agent for an extension. A custom role then does not inherit the worker's settings."""
        return self.assign(replace(find_role(self.workspace, role), is_own=False))

    def assign_named_agent(self, role: Role, agent: str | None) -> RoleAssignment:
        """Assign the named agent to a role. The role's model applies only to the role's usual agent."""
        usual = self.assign(role)
        if not agent or agent.lower() == usual.agent.name.lower():
            return usual
        settings, guidance = self._role_setup(role)
        return self._build_assignment(agent, settings.model_copy(update={"model": ""}), guidance)

    def assign_worker(self, role: Role, classification: Classification | None = None) -> RoleAssignment:
        """Choose a worker's agent. Settings come from `role` first, then the tier, then the worker."""
        settings, guidance = self._role_setup(WORKER)
        own_settings, own_guidance = (settings, guidance) if role is WORKER else self._role_setup(role)
        if classification and not (settings.model or own_settings.model):
            settings = self._overlay(self._tier_settings(classification, settings), settings)
        if role is not WORKER:
            settings, guidance = self._overlay(own_settings, settings), own_guidance.appended_to(guidance)
        tuning: dict[str, object] = {"temperature": classification.temperature} if classification else {}
        if classification and not settings.thinking:
            tuning |= {"thinking": classification.thinking, "thinking_tokens": classification.thinking_tokens}
        named = self._task_agent or self.agent_flag or settings.agent
        assignment = self._build_assignment(named, settings, guidance, **tuning)
        acts_as = None if role is WORKER else role.name
        return assignment.model_copy(update={"acts_as": acts_as, "classification": classification})

    @property
    def _task_agent(self) -> str | None:
        return self.task.agent if self.task else None

    def _role_setup(self, role: Role) -> tuple[RoleSettings, RoleGuidance]:
        """Return the role's settings and guidance. The role's file fills in what the config leaves unset."""
        settings = role_settings(self.config, role.name)
        guidance = read_guidance(self.workspace.config_root, role.guidance_file)
        tools = () if ",".join(settings.tools) in _STOCK_TOOLS else settings.tools
        filled = {"model": settings.model or guidance.model, "tools": tools or guidance.tools}
        return settings.model_copy(update=filled), guidance

    def _tier_settings(self, classification: Classification, settings: RoleSettings) -> RoleSettings:
        """Pair the tier's model with an agent, so that it is not forced on one that a task or flag names."""
        tier = self.config.categories.tiers.for_tier(classification.tier)
        if tier.model and not tier.agent and (usual := self._usual_agent(settings)):
            return RoleSettings(agent=self._agent_for_model(usual, tier.model).name, model=tier.model)
        return RoleSettings(agent=tier.agent, model=tier.model)

    def _overlay(self, top: RoleSettings, base: RoleSettings) -> RoleSettings:
        keeps_agent = not top.agent or top.agent.lower() == str(self._usual_agent(base)).lower()
        return RoleSettings(
            agent=top.agent or (self._agent_for_model(base.agent, top.model).name if base.agent else None),
            model=top.model or (base.model if keeps_agent else ""),
            thinking=top.thinking or base.thinking,
            tools=top.tools or base.tools,
        )

    def _usual_agent(self, settings: RoleSettings) -> str | None:
        return settings.agent or self.config.default_agent or next(iter(installed_agents()), None)

    def _build_assignment(
        self, named: str | None, settings: RoleSettings, guidance: RoleGuidance, **tuning: object
    ) -> RoleAssignment:
        if named:
            agent = agent_named(self.config, named)
        else:
            agent = self._agent_for_model(self._default_agent(), settings.model)
        is_other_agent = settings.agent and agent.name.lower() != settings.agent.lower()
        details = {"thinking": settings.thinking, "tools": settings.tools, **tuning}
        fallback = self.config.orchestrator.rate_limit.fallback_agent
        return RoleAssignment(
            agent=agent.model_copy(update={**details, "model": "" if is_other_agent else settings.model}),
            stand_in=agent_named(self.config, fallback).model_copy(update=details) if fallback else None,
            guidance=guidance,
        )

    def _default_agent(self) -> str | None:
        """Return the config's default, or else the task's agent. None means the first installed CLI."""
        if name := self.config.default_agent or self.config.task_runner.worker.agent:
            return name
        is_shell = str(self._task_agent).lower() == SHELL
        return None if is_shell and installed_agents() else self._task_agent

    def _agent_for_model(self, name: str | None, model: str) -> AgentChoice:
        """Return the named agent if it can run the model, and otherwise an installed one that can, if any."""
        usual = agent_named(self.config, name)
        if _can_run(usual, model):
            return usual
        others = (agent_named(self.config, name) for name in installed_agents())
        return next((other for other in others if _can_run(other, model)), usual)


def agents_in(assignments: Iterable[RoleAssignment]) -> list[AgentChoice]:
    return [agent for assignment in assignments for agent in (assignment.agent, assignment.stand_in) if agent]


def assignment_key(task: Task, config: Config) -> Hashable:
    """Return a key that is equal for tasks that get the same assignments."""
    return task.agent, task.role, bool(task.review), classify(task, config)


def _can_run(agent: AgentChoice, model: str) -> bool:
    """Return False only if `model` is `provider/name` and that provider belongs to another vendor's CLI."""
    provider, slash, _ = model.partition("/")
    if not slash or not (providers := adapter_for(agent.protocol).providers) or provider in providers:
        return True
    return not any(provider in adapter_for(name).providers for name in CLIS)
