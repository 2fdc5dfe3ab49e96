"""Checks that every agent that the batch would call can start and is logged in."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from taskplane.agents.adapters.base import SHELL, AgentChoice, Login, LoginKind
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.login_check import check_starts, find_login, version_warning
from taskplane.agents.roles import MERGER, REVIEWER, ROLES, SUPERVISOR, WORKER
from taskplane.agents.selection import AgentSelector, RoleAssignment, assignment_key
from taskplane.cli.doctor.results import Check, CheckStatus, config_hint, failed_check
from taskplane.cli.doctor.target_batch import TargetBatch
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.text import listed
from taskplane.worktrees.shell import WorktreeShell

_FALLBACK = "fallback"
LOGIN_DESCRIPTIONS: dict[LoginKind, str] = {
    "subscription": "logged in with a subscription",
    "api_key": "logged in with an API key",
    "other": "logged in; whether by a key or a subscription is unknown",
    "needless": "needs no login",
    "none": "not logged in",
    "unknown": "whether it is logged in is unknown",
}


@dataclass(frozen=True, kw_only=True)
class LoginCheck(Check):
    agent: str
    model: str | None  # None means the agent's default model.
    roles: list[str]
    tasks: list[str]  # The tasks that select this agent through their agent, role or category.
    login: LoginKind


@dataclass
class _AgentUse:
    """An agent with one model, and the roles and tasks that use it."""

    agent: AgentChoice
    roles: dict[str, None] = field(default_factory=dict)
    tasks: list[str] = field(default_factory=list)
    is_needed: bool = False  # If False, the batch may finish without ever calling this agent.


class _AgentUses(dict[tuple[str, str], _AgentUse]):
    def add(self, role: str, assignment: RoleAssignment, *, is_needed: bool) -> _AgentUse:
        use = self._add_role(assignment.agent, role)
        use.is_needed |= is_needed
        if assignment.stand_in:
            self._add_role(assignment.stand_in, _FALLBACK)
        return use

    def _add_role(self, agent: AgentChoice, role: str) -> _AgentUse:
        use = self.setdefault((agent.name, agent.model), _AgentUse(agent))
        use.roles[role] = None
        return use


def agent_checks(batch: TargetBatch, shell: WorktreeShell) -> Iterator[Check]:
    """Check each agent in the scratch lane, which has the settings and files that a real call would find."""
    selector = AgentSelector(batch.workspace, batch.config, batch.overrides.agent)
    try:
        uses = _agent_uses(batch, selector)
    except UserError as error:
        yield failed_check("agent", error)
        return
    logins: dict[tuple[str, str], Login] = {}
    versions: dict[str, str] = {}
    sandbox = shell.worktree.sandbox
    for use in uses.values():
        agent = use.agent
        key = agent.name, "" if adapter_for(agent.protocol).providers else agent.model
        try:
            if agent.name not in versions:
                versions[agent.name] = check_starts(agent, sandbox, shell.workdir)
                yield Check("agent", "ok", f"{agent.name}: {versions[agent.name]}")
                if warning := version_warning(agent, versions[agent.name]):
                    yield Check("agent", "warning", warning)
            if key not in logins:
                logins[key] = find_login(agent, shell.workdir, shell.full_environment(), sandbox)
        except UserError as error:
            finding = f"{_describe(use)}\n{error}"
            yield Check("agent", "failed" if use.is_needed else "warning", finding, error.hint)
        else:
            yield _login_check(use, logins[key])
    yield from _recovery_role_checks(selector)
    has_subscription = any(login.kind == "subscription" for login in logins.values())
    if has_subscription and not batch.config.orchestrator.rate_limit.fallback_agent:
        finding = "at a subscription's limit, work waits for the reset and then continues by itself"
        yield Check("usage limit", "ok", finding, f"{config_hint('fallbackAgent', 'NAME')} for a stand-in")


def _agent_uses(batch: TargetBatch, selector: AgentSelector) -> _AgentUses:
    uses, similar_tasks = _AgentUses(), dict[object, list[Task]]()
    for role in ROLES.values():
        is_needed = role in (MERGER, SUPERVISOR) or (role in (WORKER, REVIEWER) and not batch.tasks)
        uses.add(role.name, selector.assign(role), is_needed=is_needed)
    usual = selector.assign_for_attempt(reviewed=True)
    for task in batch.tasks:
        similar_tasks.setdefault(assignment_key(task, batch.config), []).append(task)
    for tasks in similar_tasks.values():
        first = tasks[0]
        assignments = replace(selector, task=first).assign_for_attempt(reviewed=bool(first.review))
        for role_name, assignment in assignments.items():
            use = uses.add(assignment.acts_as or role_name, assignment, is_needed=True)
            if assignment.acts_as or str(assignment.agent) != str(usual[role_name].agent):
                use.tasks += [task.id for task in tasks if task.id not in use.tasks]
    return uses


def _describe(use: _AgentUse) -> str:
    agent = use.agent
    tasks = f" (named by {listed(use.tasks)})" if use.tasks else ""
    model = "" if agent.protocol == SHELL else f", {agent.model or 'its own model'}"
    return f"{agent.name}{model}: {listed(list(use.roles), most=5)}{tasks}"


def _login_check(use: _AgentUse, login: Login) -> Check:
    status: CheckStatus = "ok"
    agent, hint = use.agent, None
    if login.kind == "none":
        status = "failed" if use.is_needed else "warning"
        hint = adapter_for(agent.protocol).login_hint
    elif login.kind == "unknown":
        status, hint = "unknown", "run one small task with it first"
    detail = f" ({login.detail})" if login.detail else ""
    if status == "warning" and _FALLBACK not in use.roles:
        detail += "; no pending task needs it"
    return LoginCheck(
        "login",
        status,
        f"{_describe(use)}\n{LOGIN_DESCRIPTIONS[login.kind]}{detail}",
        hint,
        agent=agent.name,
        model=agent.model or None,
        roles=list(use.roles),
        tasks=use.tasks,
        login=login.kind,
    )


def _recovery_role_checks(selector: AgentSelector) -> Iterator[Check]:
    merger, effect = selector.assign(MERGER).agent, "so a conflict is not resolved"
    if merger.protocol == SHELL:
        hint = config_hint("merge.agent", "NAME")
        yield Check("merger", "warning", f"it is the shell agent, {effect}", hint)
    elif adapter_for(merger.protocol).only_reads(merger):
        hint = config_hint("merge.tools", "read,write,edit,bash")
        yield Check("merger", "warning", f"it has no tool that edits, {effect}", hint)
    if selector.assign(SUPERVISOR).agent.protocol == SHELL:
        finding = "it is the shell agent, so a task that is stuck gets no guided attempt"
        yield Check("supervisor", "warning", finding, config_hint("supervisor.agent", "NAME"))
