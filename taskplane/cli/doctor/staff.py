"""Who would be called in the night, and whether they could answer."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from taskplane.agents.adapters.protocol import SHELL, AgentChoice, Login, LoginKind
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.health import check_starts, login_of
from taskplane.agents.roles import MERGER, REVIEWER, ROLES, SUPERVISOR, WORKER
from taskplane.agents.selection import AgentSelector, RoleAssignment, staffing_key
from taskplane.cli.doctor.check import Check, Status, failure, set_to
from taskplane.cli.doctor.night import Night
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.text import listed
from taskplane.worktrees.shell import WorktreeShell

_FALLBACK = "fallback"
LOGIN_WORDS: dict[LoginKind, str] = {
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
    model: str | None  # None: the agent's own.
    roles: list[str]
    tasks: list[str]  # Those that name it, by their agent, role or category.
    login: LoginKind


@dataclass
class _Post:
    """An agent with one model, and all that it is used for."""

    agent: AgentChoice
    roles: dict[str, None] = field(default_factory=dict)
    tasks: list[str] = field(default_factory=list)
    is_needed: bool = False  # Otherwise the batch may well end without a call of it.


class _Posts(dict[tuple[str, str], _Post]):
    def fill(self, role: str, seat: RoleAssignment, *, is_needed: bool) -> _Post:
        post = self._post(seat.agent, role)
        post.is_needed |= is_needed
        if seat.stand_in:
            self._post(seat.stand_in, _FALLBACK)
        return post

    def _post(self, agent: AgentChoice, role: str) -> _Post:
        post = self.setdefault((agent.name, agent.model), _Post(agent))
        post.roles[role] = None
        return post


def staff(night: Night, site: WorktreeShell) -> Iterator[Check]:
    """Each is asked in the scratch lane, which has the settings and the files that a call would find."""
    staffing = AgentSelector(night.workspace, night.config, night.overrides.agent)
    try:
        posts = _posts(night, staffing)
    except UserError as error:
        yield failure("agent", error)
        return
    logins: dict[tuple[str, str], Login] = {}
    versions: dict[str, str] = {}
    for post in posts.values():
        agent = post.agent
        key = agent.name, "" if adapter_for(agent.protocol).providers else agent.model
        try:
            if agent.name not in versions:
                versions[agent.name] = check_starts(agent)
                yield Check("agent", "ok", f"{agent.name}: {versions[agent.name]}")
            if key not in logins:
                logins[key] = login_of(agent, site.workdir, site.environment())
        except UserError as error:
            finding = f"{_who(post)}\n{error}"
            yield Check("agent", "failed" if post.is_needed else "warning", finding, error.hint)
        else:
            yield _login(post, logins[key])
    yield from _recovery(staffing)
    if not night.config.orchestrator.rate_limit.fallback_agent and any(
        login.kind == "subscription" for login in logins.values()
    ):
        finding = "at a subscription's limit, work waits for the reset and then goes on by itself"
        yield Check("usage limit", "ok", finding, f"{set_to('fallbackAgent', 'NAME')} for a stand-in")


def _posts(night: Night, staffing: AgentSelector) -> _Posts:
    posts, alike = _Posts(), dict[object, list[Task]]()
    for role in ROLES.values():
        is_needed = role in (MERGER, SUPERVISOR) or (role in (WORKER, REVIEWER) and not night.tasks)
        posts.fill(role.name, staffing.seat(role), is_needed=is_needed)
    usual = staffing.for_work(reviewed=True)
    for task in night.tasks:
        alike.setdefault(staffing_key(task, night.config), []).append(task)
    for tasks in alike.values():
        own = AgentSelector(night.workspace, night.config, night.overrides.agent, tasks[0])
        for role_name, seat in own.for_work(reviewed=bool(tasks[0].review_level)).items():
            post = posts.fill(seat.acts_as or role_name, seat, is_needed=True)
            if seat.acts_as or str(seat.agent) != str(usual[role_name].agent):
                post.tasks += [task.id for task in tasks if task.id not in post.tasks]
    return posts


def _who(post: _Post) -> str:
    agent, tasks = post.agent, f" (named by {listed(post.tasks)})" * bool(post.tasks)
    model = "" if agent.protocol == SHELL else f", {agent.model or 'its own model'}"
    return f"{agent.name}{model}: {listed(list(post.roles), most=5)}{tasks}"


def _login(post: _Post, login: Login) -> Check:
    status: Status = "ok"
    agent, next = post.agent, None
    if login.kind == "none":
        status, next = "failed" if post.is_needed else "warning", adapter_for(agent.protocol).login
    elif login.kind == "unknown":
        status, next = "unknown", "run one small task with it first"
    detail = f" ({login.detail})" * bool(login.detail)
    if status == "warning" and _FALLBACK not in post.roles:
        detail += "; no pending task needs it"
    return LoginCheck(
        "login",
        status,
        f"{_who(post)}\n{LOGIN_WORDS[login.kind]}{detail}",
        next,
        agent=agent.name,
        model=agent.model or None,
        roles=list(post.roles),
        tasks=post.tasks,
        login=login.kind,
    )


def _recovery(staffing: AgentSelector) -> Iterator[Check]:
    merger, held = staffing.seat(MERGER).agent, "so a conflict is not resolved"
    if merger.protocol == SHELL:
        yield Check("merger", "warning", f"it is the shell agent, {held}", set_to("merge.agent", "NAME"))
    elif merger.tools and not {"write", "edit", "bash"} & {*map(str.lower, merger.tools)}:
        change = set_to("merge.tools", "read,write,edit,bash")
        yield Check("merger", "warning", f"it has no tool that edits, {held}", change)
    if staffing.seat(SUPERVISOR).agent.protocol == SHELL:
        finding = "it is the shell agent, so a task that is stuck gets no guided attempt"
        yield Check("supervisor", "warning", finding, set_to("supervisor.agent", "NAME"))
