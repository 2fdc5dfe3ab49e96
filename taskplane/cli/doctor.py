"""`taskplane doctor` and `taskplane version`: what is installed, and whether a batch could start."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import typer

from taskplane.cli.context import AsJson, Directory, say, say_json, warn
from taskplane.errors import Problem, UserError
from taskplane.git.clone import without_credentials
from taskplane.roots import SOLE_REPOSITORY, WorkspaceRoot, labelled
from taskplane.settings.definition import Definition
from taskplane.settings.workspace import Workspace
from taskplane.text import counted

if TYPE_CHECKING:
    from taskplane.settings.config import Config


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed"]
    finding: str
    next: str | None = None


def doctor(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Check the tools, the repository, the config and the tasks."""
    warnings: list[Problem] = []
    checks = list(_checks(warnings))
    healthy = all(check.status != "failed" for check in checks)
    if as_json:
        say_json({"ok": healthy, "checks": list(map(asdict, checks)), "warnings": list(map(str, warnings))})
    else:
        warn(warnings)
        for check in checks:
            first, *rest = check.finding.split("\n")
            say(f"{check.status:<8} {check.name:<13} {first}")
            for line in rest + ([f"next: {check.next}"] if check.next else []):
                say(f"{'':<23}{line}")
    if not healthy:
        raise typer.Exit(1)


def version(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the version of Taskplane."""
    from importlib import metadata

    number, python = metadata.version("taskplane"), sys.version.split()[0]
    if as_json:
        say_json({"version": number, "python": python})
    else:
        say(f"taskplane {number} (Python {python})")


def _checks(warnings: list[Problem]) -> Iterator[Check]:
    """Each check that can be made: one that rests on a failed one is left out."""
    from taskplane.engine.preflight import check_git, check_repository, check_tmux
    from taskplane.settings.loading import load_settings
    from taskplane.settings.sources import project_sources
    from taskplane.settings.survey import repositories_in

    yield (git := _attempt("git", check_git))
    yield _attempt("tmux", check_tmux)
    workspace = Workspace(WorkspaceRoot(Path.cwd()))
    if git.status == "ok":
        workspace = Workspace.find(Path.cwd())  # Unlike other commands, this one clones nothing.
    try:
        definition = workspace.definition
    except UserError as error:
        yield _failure("workspace", error)
        return
    if git.status == "ok" and definition:
        yield from _workspace(workspace, definition)
    elif git.status == "ok" and repositories_in(workspace.root):
        finding = f"{workspace.root} holds repositories, but is no workspace yet"
        yield Check("workspace", "failed", finding, "run `taskplane init`")
    elif git.status == "ok":
        yield _attempt("repository", partial(check_repository, workspace, SOLE_REPOSITORY))
    members = definition.members if definition else {}
    if any(
        each.awaits_clone and workspace.config_root.is_relative_to(each.root) for each in members.values()
    ):
        return
    try:
        settings = load_settings(workspace)
    except UserError as error:
        yield _failure("config", error)
        return
    warnings += settings.warnings
    files = ", ".join(source.name for source in project_sources(workspace) if source.exists)
    yield _found("config", files or "none, so the defaults apply", settings.warnings)
    yield from _agents(workspace, settings.config)
    if not (definition and members[definition.packet_repo].awaits_clone):
        yield _tasks(workspace, settings.config, warnings)
    for repo in members or [SOLE_REPOSITORY]:
        yield _verification(workspace, settings.config, repo)


def _workspace(workspace: Workspace, definition: Definition) -> Iterator[Check]:
    from taskplane.engine.preflight import absent_default_branch, check_repository

    yield Check("workspace", "ok", f"{workspace.root}, with tasks in {definition.tasks_root}")
    for id, member in definition.members.items():
        if member.awaits_clone:
            url = without_credentials(member.url or "")
            yield Check("repository", "ok", f"{id}: will be cloned from {url} to {member.root} on first use")
        else:
            check = _attempt("repository", partial(check_repository, workspace, id))
            if check.status == "ok" and (branch := absent_default_branch(member)):
                finding = f"{check.finding}; it has no branch {branch}, its default_branch"
                check = Check("repository", "warning", finding, f"correct that in {workspace.file}")
            yield check
    if problem := workspace.pointer_warning():
        yield Check("pointer", "warning", str(problem), "correct it, or run `taskplane init`")
    else:
        yield Check("pointer", "ok", f"the config is read from {workspace.config_root}")


def _agents(workspace: Workspace, config: "Config") -> Iterator[Check]:
    from taskplane.agents.health import check_starts
    from taskplane.agents.registry import agent_named
    from taskplane.agents.roles import ROLES
    from taskplane.agents.staffing import Staffing

    duties: dict[str, list[str]] = {}
    try:
        for role in ROLES.values():
            seat = Staffing(workspace, config).seat(role)
            duties.setdefault(seat.agent.name, []).append(role.name)
    except UserError as error:
        yield _failure("agent", error)
        return
    if seat.stand_in:
        duties.setdefault(seat.stand_in.name, []).append("fallback")
    for name in dict.fromkeys([*duties, *config.agents]):
        try:
            finding = check_starts(agent_named(config, name))
            yield Check("agent", "ok", f"{name} ({', '.join(duties.get(name, ['no role']))}): {finding}")
        except UserError as error:
            yield replace(_failure("agent", error), status="failed" if name in duties else "warning")


def _tasks(workspace: Workspace, config: "Config", warnings: list[Problem]) -> Check:
    from taskplane.packets.backlog import load_backlog

    try:
        backlog = load_backlog(workspace, config)
    except UserError as error:
        return _failure("tasks", error)
    warnings += backlog.warnings
    if not backlog.tasks:
        return Check("tasks", "warning", "none found", 'write one with `taskplane new "TITLE"`')
    pending = sum(not task.done for task in backlog.tasks)
    return _found("tasks", f"{pending} pending, {len(backlog.tasks) - pending} done", list(backlog.warnings))


def _verification(workspace: Workspace, config: "Config", repo: str) -> Check:
    if checks := config.checks_in(repo):
        return Check("verification", "ok", labelled(repo, "; ".join(checks)))
    key, work = (
        (f"workspace.repos.{repo}.verify", "work in it") if workspace.definition else ("verify", "a batch")
    )
    finding = labelled(repo, f"no commands, so {work} would be unverified")
    return Check("verification", "warning", finding, f"run `taskplane config {key} 'YOUR TEST COMMAND'`")


def _attempt(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", check())
    except UserError as error:
        return _failure(name, error)


def _failure(name: str, error: UserError) -> Check:
    return Check(name, "failed", str(error), error.hint or "correct that, then run `taskplane doctor` again")


def _found(name: str, finding: str, warnings: list[Problem]) -> Check:
    if warnings:
        return Check(name, "warning", f"{finding} ({counted(len(warnings), 'warning')})")
    return Check(name, "ok", finding)
