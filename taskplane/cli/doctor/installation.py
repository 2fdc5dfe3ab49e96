"""Checks what is installed and whether a batch could start, without running any of the project's commands."""

import os
import shlex
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.adapters.registry import agent_named
from taskplane.agents.login_check import check_present, check_starts, is_startable, version_warning
from taskplane.agents.roles import ROLES
from taskplane.agents.selection import AgentSelector
from taskplane.cli.doctor.cluster import cluster_checks
from taskplane.cli.doctor.results import Check, failed_check, run_check
from taskplane.engine.preflight import check_repository, missing_default_branch
from taskplane.engine.sandbox_probe import probe_sandbox, trial_sandbox
from taskplane.git.transfer import without_credentials
from taskplane.hosts.required_programs import check_git, check_tmux
from taskplane.operations.new_batch_event import how_to_verify
from taskplane.sandbox.names import BACKEND_DESCRIPTIONS
from taskplane.sandbox.sandbox import Sandbox
from taskplane.sandbox.variables import withheld_names
from taskplane.settings.files.sources import preferences_source, project_sources
from taskplane.settings.loading import Settings, load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.definition import WorkspaceDefinition
from taskplane.settings.workspace.discovery import repositories_in
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import SOLE_REPOSITORY, WorkspaceRoot, labelled, shown_id
from taskplane.util.text import counted, listed


def basic_checks(warnings: list[Problem], cluster: str | None = None) -> Generator[Check, None, None]:
    """Yield the checks of a plain `doctor`, skipping any that depend on a check that failed."""
    yield (git := run_check("git", check_git))
    yield run_check("tmux", check_tmux)
    has_git = git.status == "ok"
    # Unlike other commands, the doctor clones no missing repository.
    workspace = Workspace.find(Path.cwd()) if has_git else Workspace(WorkspaceRoot(Path.cwd()))
    try:
        definition = workspace.definition
    except UserError as error:
        yield failed_check("workspace", error)
        return
    if has_git and definition:
        yield from _workspace_checks(workspace, definition)
    elif has_git and repositories_in(workspace.root):
        finding = f"{workspace.root} holds repositories, but is not a workspace yet"
        yield Check("workspace", "failed", finding, "run `taskplane init`")
    elif has_git:
        yield run_check("repository", partial(check_repository, workspace, SOLE_REPOSITORY))
    members = definition.members if definition else {}
    uncloned = [member.root for member in members.values() if member.needs_clone]
    if any(workspace.config_root.is_relative_to(root) for root in uncloned):
        return
    try:
        settings = load_settings(workspace)
    except UserError as error:
        yield failed_check("config", error)
        return
    warnings += settings.warnings
    files = ", ".join(source.name for source in project_sources(workspace) if source.exists)
    yield _ok_unless_warned("config", files or "none, so the defaults apply", settings.warnings)
    yield sandbox_check(workspace, settings.config)
    yield from _agent_checks(workspace, settings)
    if not (definition and members[definition.tasks_repo].needs_clone):
        yield _tasks_check(workspace, settings.config, warnings)
    yield from blank_command_checks(settings.config) or (
        verification_check(settings.config, repo) for repo in members or [SOLE_REPOSITORY]
    )
    if has_git:
        yield from _cluster_checks(workspace, settings, cluster)


def sandbox_check(workspace: Workspace, config: Config) -> Check:
    try:
        sandbox = probe_sandbox(workspace, config)
    except UserError as error:
        return failed_check("sandbox", error)
    finding = BACKEND_DESCRIPTIONS[sandbox.backend]
    if sandbox.is_on and (withheld := withheld_names(os.environ, sandbox.passed_variables)):
        finding += f"\nit withholds {listed(withheld, most=len(withheld))}, unless an agent needs one"
    return Check("sandbox", "ok", finding)


def _start_in_sandbox(workspace: Workspace, config: Config, agent: AgentChoice) -> str:
    with ExitStack() as cleanup:
        sandbox = Sandbox()
        with suppress(UserError):  # The check of the sandbox has reported that.
            sandbox = cleanup.enter_context(trial_sandbox(workspace, config))
        return check_starts(agent, sandbox, workspace.root)


def _is_from_project(settings: Settings, *section: str) -> bool:
    """Return whether the project's config sets this section. Any committer could have written it there."""
    entries = (entry for key, entry in settings.entries.items() if key[: len(section)] == section)
    return any(entry.origin.source != preferences_source().name for entry in entries)


def _cluster_checks(workspace: Workspace, settings: Settings, flag: str | None) -> Iterator[Check]:
    config = settings.config
    if not (address := config.cluster.effective_address(flag)):
        return
    if flag is None and _is_from_project(settings, "cluster", "address"):
        finding = f"{address}: not contacted, as the project's config names it"
        yield Check("cluster", "unknown", finding, f"run `taskplane doctor --cluster {shlex.quote(address)}`")
        return
    unstarted = [name for name in config.agents if _is_from_project(settings, "agents", name)]
    yield from cluster_checks(AgentSelector(workspace, config), address, unstarted=unstarted)


def _workspace_checks(workspace: Workspace, definition: WorkspaceDefinition) -> Iterator[Check]:
    yield Check("workspace", "ok", f"{workspace.root}, with tasks in {definition.tasks_root}")
    for repo, member in definition.members.items():
        if member.needs_clone:
            url = without_credentials(member.url or "")
            finding = f"{repo}: will be cloned from {url} to {member.root} on first use"
            yield Check("repository", "ok", finding)
        else:
            check = run_check("repository", partial(check_repository, workspace, repo))
            if check.status == "ok" and (branch := missing_default_branch(member)):
                finding = f"{check.finding}; it has no branch {branch}, its default_branch"
                check = Check("repository", "warning", finding, f"correct that in {workspace.file}")
            yield check
    if problem := workspace.pointer_warning():
        yield Check("pointer", "warning", str(problem), "correct it, or run `taskplane init`")
    else:
        yield Check("pointer", "ok", f"the config is read from {workspace.config_root}")


def _agent_checks(workspace: Workspace, settings: Settings) -> Iterator[Check]:
    config = settings.config
    roles_of: dict[str, list[str]] = {}
    try:
        for role in ROLES.values():
            assignment = AgentSelector(workspace, config).assign(role)
            roles_of.setdefault(assignment.agent.name, []).append(role.name)
    except UserError as error:
        yield failed_check("agent", error)
        return
    if assignment.stand_in:
        roles_of.setdefault(assignment.stand_in.name, []).append("fallback")
    for name in dict.fromkeys([*roles_of, *config.agents]):
        label = f"{name} ({', '.join(roles_of.get(name, ['no role']))})"
        try:
            agent = agent_named(config, name)
            if name in config.agents and not is_startable(agent):
                yield Check("agent", "unknown", f"{label}: {check_present(agent)}")
            elif name in config.agents and _is_from_project(settings, "agents", name):
                finding = f"{label}: {check_present(agent)}, as the project's config names it"
                yield Check("agent", "unknown", finding, "`taskplane doctor --overnight` starts it")
            else:
                reply = _start_in_sandbox(workspace, config, agent)
                yield Check("agent", "ok", f"{label}: {reply}")
                if warning := version_warning(agent, reply):
                    yield Check("agent", "warning", warning)
        except UserError as error:
            yield replace(failed_check("agent", error), status="failed" if name in roles_of else "warning")


def _tasks_check(workspace: Workspace, config: Config, warnings: list[Problem]) -> Check:
    try:
        backlog = load_backlog(workspace, config)
    except UserError as error:
        return failed_check("tasks", error)
    warnings += backlog.warnings
    if not backlog.tasks:
        return Check(
            "tasks", "warning", "none found", 'write one with `taskplane new "TITLE" --mission "TEXT"`'
        )
    pending = sum(not task.done for task in backlog.tasks)
    finding = f"{pending} pending, {len(backlog.tasks) - pending} done"
    return _ok_unless_warned("tasks", finding, list(backlog.warnings))


def blank_command_checks(config: Config) -> list[Check]:
    try:
        config.refuse_blank_checks()
    except UserError as error:
        return [failed_check("verification", error)]
    return []


def verification_check(config: Config, repo: str) -> Check:
    if checks := config.checks_in(repo):
        finding = labelled(repo, f"not run: {'; '.join(checks)}")
        return Check("verification", "unknown", finding, "`taskplane doctor --overnight` runs the checks")
    work = "work in it" if shown_id(repo) else "a batch"
    finding = labelled(repo, f"no commands, so {work} would be unverified")
    return Check("verification", "warning", finding, how_to_verify(repo))


def _ok_unless_warned(name: str, finding: str, warnings: list[Problem]) -> Check:
    if warnings:
        return Check(name, "warning", f"{finding} ({counted(len(warnings), 'warning')})")
    return Check(name, "ok", finding)
