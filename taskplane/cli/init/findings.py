"""Telling the user what the trial of the checks found, and what to do about it."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

import typer

from taskplane.cli.init.attempts import TRIAL_MINUTES
from taskplane.cli.init.ignored import as_pattern
from taskplane.cli.init.trial import Trial
from taskplane.core.models.check_results import CheckResult
from taskplane.settings.files.names import shown_path
from taskplane.settings.models.config import Config
from taskplane.util.roots import in_repo, shown_id
from taskplane.util.text import listed

_OUTPUT_LINES = 15


def offers(trial: Trial, config: Config, repo: str) -> dict[str, str]:
    """The linters that pass on HEAD and are no checks yet, by name."""
    passing = {name: each.command for name, each in trial.linters.items() if each.status == "passed"}
    return {name: command for name, command in passing.items() if command not in config.checks_in(repo)}


def ask_about(offered: dict[str, str], repo: str) -> dict[str, str]:
    """Those that the user accepts."""
    return {
        name: command
        for name, command in offered.items()
        if typer.confirm(f"`{command}` passes{in_repo(repo)}. Add it to the checks?", default=True)
    }


def trial_lines(trial: Trial, config: Config, repo: str, root: Path) -> Iterator[str]:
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
    if offered := offers(trial, config, repo):
        yield f"Linters that pass{in_repo(repo)}, but are no checks yet. To add them:"
        yield from (f"  {command}" for command in _commands_to_add(offered, config, repo))
    if failing := [str(each) for each in trial.linters.values() if each.status != "passed"]:
        yield f"Linters that the project configures, but that fail or are not installed{in_repo(repo)}:"
        yield from (f"  {each}" for each in failing)


def trial_json(trial: Trial, config: Config, repo: str) -> dict[str, object]:
    failure, offered = trial.best.failure, offers(trial, config, repo)
    return {
        "repo": shown_id(repo),
        "passed": not failure,
        "repaired": trial.best.toolchain != trial.first,
        "setup": list(trial.best.setup),
        "copyFiles": list(trial.best.toolchain.copies),
        "rewrittenFiles": list(trial.best.changed),
        "failure": failure and {"command": failure.command, "how": failure.how, "output": failure.output},
        "log": trial.log and str(trial.log),
        "advice": list(_advice(trial, failure, config, repo)) if failure else [],
        "linters": [
            {"name": name, "command": each.command, "passed": each.status == "passed"}
            for name, each in trial.linters.items()
        ],
        "addLinters": " && ".join(_commands_to_add(offered, config, repo)) if offered else None,
    }


def _commands_to_add(offered: dict[str, str], config: Config, repo: str) -> list[str]:
    if shown_id(repo) or config.orchestrator.merge.verify:
        return [_set(repo, "verify", [*config.checks_in(repo), *offered.values()])]
    keys = {f"taskRunner.testing.commands.{name}": command for name, command in offered.items()}
    return [shlex.join(["taskplane", "config", *each]) for each in keys.items()]


def _advice(trial: Trial, failure: CheckResult, config: Config, repo: str) -> Iterator[str]:
    best, copies = trial.best, config.worktrees_in(repo).copy_files
    if best.timed_out:
        yield f"`init` waits {TRIAL_MINUTES} minutes, and a batch longer, so a slow command may still work."
        yield f"If it watches for changes, name one that ends: `{_set(repo, 'verify', ['COMMAND'])}`"
    elif failure.is_setup:
        yield f"A batch would stop here. To change the setup: `{_set(repo, 'setup', ['COMMAND'])}`"
        if best.toolchain.installs and not shown_id(repo):
            yield "To leave out the lock file's install: `taskplane config preWarm.autoDetect false`"
    else:
        yield "A batch would stop here. The trial has only committed files, so commit any that are missing."
        setup = [*(best.setup if shown_id(repo) else config.worktrees_in(repo).setup), "COMMAND"]
        yield f"If something is not installed: `{_set(repo, 'setup', setup)}`"
        yield f"If an ignored file is missing: `{_set(repo, 'copyFiles', [*copies, 'PATH'])}`"
        yield f"If the command is wrong: `{_set(repo, 'verify', ['COMMAND'])}`"
    if trial.secrets:
        command = _set(repo, "copyFiles", [*copies, *map(as_pattern, trial.secrets[:8])])
        yield f"Not copied, as they may hold secrets that agents could then read: {listed(trial.secrets)}"
        yield f"If the checks need them: `{command}`"
    if failure.status == "failed":
        yield "If a test really fails, fix it, or run `taskplane orch all --allow-red-base`."
    yield "`taskplane doctor --overnight` tries the checks again."


def _set(repo: str, name: str, values: list[str]) -> str:
    section = "merge" if name == "verify" else "worktrees"
    key = f"workspace.repos.{repo}.{name}" if shown_id(repo) else f"orchestrator.{section}.{name}"
    return shlex.join(["taskplane", "config", key, json.dumps(values, ensure_ascii=False)])
