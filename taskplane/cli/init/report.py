"""Prints what `init` wrote and what its trial found, with advice on what to do next."""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.agents.adapters.registry import choose_agent
from taskplane.cli.context import say, say_json, warn
from taskplane.cli.init.changes import FileAction
from taskplane.cli.init.ignored_files import as_pattern
from taskplane.cli.init.trial import Trial, project_checkouts
from taskplane.cli.init.trial_runs import TRIAL_MINUTES
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.operations.new_batch_event import how_to_verify
from taskplane.settings.files.names import shown_path
from taskplane.settings.models.config import Config
from taskplane.settings.models.task_runner import AreaSettings
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import in_repo, shown_id
from taskplane.util.text import listed
from taskplane.worktrees.python.discovery import describe_environments, is_environment
from taskplane.worktrees.shell import setup_commands

_OUTPUT_LINES = 15


@dataclass(frozen=True)
class InitPlan:
    """The config that the project will have, the files to write, and what the trials found."""

    config: Config
    area: AreaSettings
    changes: list[FileAction]
    warnings: list[Problem]
    trials: Mapping[str, Trial] = field(default_factory=dict)


def print_json_report(workspace: Workspace, plan: InitPlan, dry_run: bool, next_command: str) -> None:
    agent = None
    with suppress(UserError):
        agent = choose_agent(plan.config)
    say_json(
        {
            "root": str(workspace.root),
            "dryRun": dry_run,
            "files": [{"path": change.path, "action": change.action} for change in plan.changes],
            "agent": agent,
            "verify": plan.config.verify_commands,
            "workspace": _workspace_json(workspace, plan.config),
            "trials": [_trial_json(trial, plan.config, repo) for repo, trial in plan.trials.items()],
            "warnings": list(map(str, plan.warnings)),
            "next": next_command,
        }
    )


def _workspace_json(workspace: Workspace, config: Config) -> dict[str, object] | None:
    if not (definition := workspace.definition):
        return None
    return {
        "repos": {
            id: {"path": str(member.root), "verify": config.checks_in(id)}
            for id, member in definition.members.items()
        },
        "configRoot": str(workspace.config_root),
        "taskPacketRepo": definition.tasks_repo,
        "defaultRepo": definition.default_repo,
    }


def print_report(workspace: Workspace, plan: InitPlan, dry_run: bool, next_command: str) -> None:
    warn(plan.warnings)
    say(f"In {workspace.root}{', with nothing written' if dry_run else ''}:")
    for change in plan.changes:
        kept = "  (exists; --force overwrites it)" if change.action == "keep" and change.forcible else ""
        say(f"  {change.action:<9}  {change.path}{kept}")
    if definition := workspace.definition:
        tasks_repo, default_repo = definition.tasks_repo, definition.default_repo
        say(f"Repositories: {', '.join(definition.members)}")
        say(f"Tasks: kept in {tasks_repo}; those that name none work in {default_repo}")
        say(f"Config: in {shown_path(workspace.root, workspace.config_root)}; --config-repo ID chooses where")
    try:
        say(f"Agent: {choose_agent(plan.config)}")
    except UserError as error:
        say(f"Agent: {error}\n  {error.hint}")
    for repo, checkout in project_checkouts(workspace).items():
        say("\n".join(_toolchain_lines(plan.config, repo, checkout)))
        if trial := plan.trials.get(repo):
            for line in _trial_lines(trial, plan.config, repo, workspace.root):
                say(line)
    say(f"Next: {next_command}")


def _toolchain_lines(config: Config, repo: str, checkout: Path) -> Iterator[str]:
    none = f"none found, so {'work in it' if shown_id(repo) else 'batches'} will be unverified"
    checks = "; ".join(config.checks_in(repo)) or f"{none}\n  {how_to_verify(repo)}"
    yield f"Checks{in_repo(repo)}: {checks}"
    if commands := setup_commands(config, repo, checkout):
        yield f"Setup of each worktree{in_repo(repo)}: {'; '.join(commands)}"
    if copies := config.worktrees_in(repo).copy_files:
        yield f"Copied into each worktree{in_repo(repo)}: {', '.join(copies)}"
    patterns = config.worktrees_in(repo).link_files
    if environments := describe_environments(checkout, patterns):
        yield f"Python in each worktree{in_repo(repo)}: {environments}"
    if links := [pattern for pattern in patterns if not is_environment(checkout / pattern)]:
        yield f"Linked into each worktree{in_repo(repo)}, so agents can change it: {', '.join(links)}"


def linters_to_offer(trial: Trial, config: Config, repo: str) -> dict[str, str]:
    """Return the linters that pass on HEAD and are not checks yet, by name."""
    passing = {name: result.command for name, result in trial.linters.items() if result.status == "passed"}
    return {name: command for name, command in passing.items() if command not in config.checks_in(repo)}


def _trial_lines(trial: Trial, config: Config, repo: str, root: Path) -> Iterator[str]:
    if failure := trial.best.failure:
        yield f"Trial{in_repo(repo)}: failed in a fresh checkout of HEAD. {failure}:"
        yield from (f"    {line}" for line in failure.output.strip().splitlines()[-_OUTPUT_LINES:])
        if trial.log:
            yield f"  Log: {shown_path(root, trial.log)}"
        yield from (f"  {line}" for line in _advice(trial, failure, config, repo))
        return
    if trial.best.results:
        yield f"Trial{in_repo(repo)}: the checks pass in a fresh checkout of HEAD"
    if changed := trial.best.changed:
        yield f"  Setup or a check rewrites tracked files: {listed(changed)}. Update and commit them."
    if offered := linters_to_offer(trial, config, repo):
        yield f"Linters that pass{in_repo(repo)}, but are not checks yet. To add them:"
        yield from (f"  {command}" for command in _commands_to_add(offered, config, repo))
    if failing := failures(tuple(trial.linters.values())):
        yield f"Linters that the project configures, but that fail or are not installed{in_repo(repo)}:"
        yield from (f"  {result}" for result in failing)


def _trial_json(trial: Trial, config: Config, repo: str) -> dict[str, object]:
    failure, offered = trial.best.failure, linters_to_offer(trial, config, repo)
    return {
        "repo": shown_id(repo),
        "passed": not failure,
        "repaired": trial.best.toolchain != trial.detected,
        "setup": list(trial.best.setup),
        "copyFiles": list(trial.best.toolchain.copies),
        "rewrittenFiles": list(trial.best.changed),
        "failure": failure and {"command": failure.command, "how": failure.how, "output": failure.output},
        "log": str(trial.log) if trial.log else None,
        "advice": list(_advice(trial, failure, config, repo)) if failure else [],
        "linters": [
            {"name": name, "command": result.command, "passed": result.status == "passed"}
            for name, result in trial.linters.items()
        ],
        "addLinters": " && ".join(_commands_to_add(offered, config, repo)) if offered else None,
    }


def _commands_to_add(offered: dict[str, str], config: Config, repo: str) -> list[str]:
    if shown_id(repo) or config.orchestrator.merge.verify:
        return [_set_command(repo, "verify", [*config.checks_in(repo), *offered.values()])]
    settings = {f"taskRunner.testing.commands.{name}": command for name, command in offered.items()}
    return [shlex.join(["taskplane", "config", key, command]) for key, command in settings.items()]


def _advice(trial: Trial, failure: CheckResult, config: Config, repo: str) -> Iterator[str]:
    best, copies = trial.best, config.worktrees_in(repo).copy_files
    if best.timed_out:
        yield f"`init` waits {TRIAL_MINUTES} minutes, and a batch longer, so a slow command may still work."
        yield f"If it watches for changes, name one that ends: `{_set_command(repo, 'verify', ['COMMAND'])}`"
    elif failure.is_setup:
        yield f"A batch would stop here. To change the setup: `{_set_command(repo, 'setup', ['COMMAND'])}`"
        if best.toolchain.installs and not shown_id(repo):
            yield "To leave out the lock file's install: `taskplane config preWarm.autoDetect false`"
    else:
        yield "A batch would stop here. The trial has only committed files, so commit any that are missing."
        setup = [*(best.setup if shown_id(repo) else config.worktrees_in(repo).setup), "COMMAND"]
        yield f"If something is not installed: `{_set_command(repo, 'setup', setup)}`"
        yield f"If an ignored file is missing: `{_set_command(repo, 'copyFiles', [*copies, 'PATH'])}`"
        yield f"If the command is wrong: `{_set_command(repo, 'verify', ['COMMAND'])}`"
    if trial.secrets:
        command = _set_command(repo, "copyFiles", [*copies, *map(as_pattern, trial.secrets[:8])])
        yield f"Not copied, as they may hold secrets that agents could then read: {listed(trial.secrets)}"
        yield f"If the checks need them: `{command}`"
    if failure.status == "failed":
        yield "If a test really fails, fix it, or run `taskplane orch all --allow-red-base`."
    yield "`taskplane doctor --overnight` tries the checks again."


def _set_command(repo: str, name: str, values: list[str]) -> str:
    section = "merge" if name == "verify" else "worktrees"
    key = f"workspace.repos.{repo}.{name}" if shown_id(repo) else f"orchestrator.{section}.{name}"
    return shlex.join(["taskplane", "config", key, json.dumps(values, ensure_ascii=False)])
