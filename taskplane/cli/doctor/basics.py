"""What is installed, and whether a batch could start. None of the project's commands is run."""

import shlex
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from taskplane.agents.adapters.registry import agent_named
from taskplane.agents.health import check_present, check_starts, is_startable
from taskplane.agents.roles import ROLES
from taskplane.agents.selection import AgentSelector
from taskplane.cli.doctor.check import Check, attempt, failure
from taskplane.cli.doctor.cluster import cluster_checks
from taskplane.engine.launch import how_to_verify
from taskplane.engine.preflight import absent_default_branch, check_repository
from taskplane.git.transfer import without_credentials
from taskplane.hosts.required_programs import check_git, check_tmux
from taskplane.settings.files.sources import preferences_source, project_sources
from taskplane.settings.loading import Settings, load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.definition import Definition
from taskplane.settings.workspace.survey import repositories_in
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import SOLE_REPOSITORY, WorkspaceRoot, labelled, shown_id
from taskplane.util.text import counted


def basics(warnings: list[Problem], cluster: str | None = None) -> Generator[Check, None, None]:
    """Each check that can be made: one that rests on a failed one is left out."""
    yield (git := attempt("git", check_git))
    yield attempt("tmux", check_tmux)
    workspace = Workspace(WorkspaceRoot(Path.cwd()))
    if git.status == "ok":
        workspace = Workspace.find(Path.cwd())  # Unlike other commands, this one clones nothing.
    try:
        definition = workspace.definition
    except UserError as error:
        yield failure("workspace", error)
        return
    if git.status == "ok" and definition:
        yield from _workspace(workspace, definition)
    elif git.status == "ok" and repositories_in(workspace.root):
        finding = f"{workspace.root} holds repositories, but is no workspace yet"
        yield Check("workspace", "failed", finding, "run `taskplane init`")
    elif git.status == "ok":
        yield attempt("repository", partial(check_repository, workspace, SOLE_REPOSITORY))
    members = definition.members if definition else {}
    if any(
        each.awaits_clone and workspace.config_root.is_relative_to(each.root) for each in members.values()
    ):
        return
    try:
        settings = load_settings(workspace)
    except UserError as error:
        yield failure("config", error)
        return
    warnings += settings.warnings
    files = ", ".join(source.name for source in project_sources(workspace) if source.exists)
    yield _found("config", files or "none, so the defaults apply", settings.warnings)
    yield from _agents(workspace, settings)
    if not (definition and members[definition.packet_repo].awaits_clone):
        yield _tasks(workspace, settings.config, warnings)
    yield from empty_commands(settings.config) or (
        verification(settings.config, repo) for repo in members or [SOLE_REPOSITORY]
    )
    if git.status == "ok":
        yield from _cluster(workspace, settings, cluster)


def _is_from_project(settings: Settings, *section: str) -> bool:
    """Whoever can commit to the repository may have written it, unlike the user's own preferences."""
    entries = (entry for key, entry in settings.entries.items() if key[: len(section)] == section)
    return any(entry.origin.source != preferences_source().name for entry in entries)


def _cluster(workspace: Workspace, settings: Settings, flag: str | None) -> Iterator[Check]:
    config = settings.config
    if not (address := config.cluster.chosen(flag)):
        return
    if flag is None and _is_from_project(settings, "cluster", "address"):
        finding = f"{address}: not contacted, as the project's config names it"
        yield Check("cluster", "unknown", finding, f"run `taskplane doctor --cluster {shlex.quote(address)}`")
        return

    unstarted = [name for name in config.agents if _is_from_project(settings, "agents", name)]
    yield from cluster_checks(AgentSelector(workspace, config), address, unstarted=unstarted)


def _workspace(workspace: Workspace, definition: Definition) -> Iterator[Check]:
    yield Check("workspace", "ok", f"{workspace.root}, with tasks in {definition.tasks_root}")
    for id, member in definition.members.items():
        if member.awaits_clone:
            url = without_credentials(member.url or "")
            yield Check("repository", "ok", f"{id}: will be cloned from {url} to {member.root} on first use")
        else:
            check = attempt("repository", partial(check_repository, workspace, id))
            if check.status == "ok" and (branch := absent_default_branch(member)):
                finding = f"{check.finding}; it has no branch {branch}, its default_branch"
                check = Check("repository", "warning", finding, f"correct that in {workspace.file}")
            yield check
    if problem := workspace.pointer_warning():
        yield Check("pointer", "warning", str(problem), "correct it, or run `taskplane init`")
    else:
        yield Check("pointer", "ok", f"the config is read from {workspace.config_root}")


def _agents(workspace: Workspace, settings: Settings) -> Iterator[Check]:
    config = settings.config
    duties: dict[str, list[str]] = {}
    try:
        for role in ROLES.values():
            seat = AgentSelector(workspace, config).seat(role)
            duties.setdefault(seat.agent.name, []).append(role.name)
    except UserError as error:
        yield failure("agent", error)
        return
    if seat.stand_in:
        duties.setdefault(seat.stand_in.name, []).append("fallback")
    for name in dict.fromkeys([*duties, *config.agents]):
        try:
            agent, who = agent_named(config, name), f"{name} ({', '.join(duties.get(name, ['no role']))})"
            if name not in config.agents:
                yield Check("agent", "ok", f"{who}: {check_starts(agent)}")
            elif not is_startable(agent):
                yield Check("agent", "unknown", f"{who}: {check_present(agent)}")
            elif _is_from_project(settings, "agents", name):
                finding = f"{who}: {check_present(agent)}, as the project's config names it"
                yield Check("agent", "unknown", finding, "`taskplane doctor --overnight` starts it")
            else:
                yield Check("agent", "ok", f"{who}: {check_starts(agent)}")
        except UserError as error:
            yield replace(failure("agent", error), status="failed" if name in duties else "warning")


def _tasks(workspace: Workspace, config: Config, warnings: list[Problem]) -> Check:
    try:
        backlog = load_backlog(workspace, config)
    except UserError as error:
        return failure("tasks", error)
    warnings += backlog.warnings
    if not backlog.tasks:
        return Check("tasks", "warning", "none found", 'write one with `taskplane new "TITLE"`')
    pending = sum(not task.done for task in backlog.tasks)
    return _found("tasks", f"{pending} pending, {len(backlog.tasks) - pending} done", list(backlog.warnings))


def empty_commands(config: Config) -> list[Check]:
    try:
        config.check_not_blank()
    except UserError as error:
        return [failure("verification", error)]
    return []


def verification(config: Config, repo: str) -> Check:
    if checks := config.checks_in(repo):
        finding = labelled(repo, f"not run: {'; '.join(checks)}")
        return Check("verification", "unknown", finding, "`taskplane doctor --overnight` runs the checks")
    work = "work in it" if shown_id(repo) else "a batch"
    finding = labelled(repo, f"no commands, so {work} would be unverified")
    return Check("verification", "warning", finding, how_to_verify(repo))


def _found(name: str, finding: str, warnings: list[Problem]) -> Check:
    if warnings:
        return Check(name, "warning", f"{finding} ({counted(len(warnings), 'warning')})")
    return Check(name, "ok", finding)
