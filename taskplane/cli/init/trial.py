"""Trying the detected checks on HEAD in a clean room, for each repository, and leaving nothing behind."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from taskplane.cli.context import say_aside
from taskplane.cli.init.attempts import Attempt, Attempts
from taskplane.cli.init.ignored import Ignored
from taskplane.cli.init.repairs import repaired
from taskplane.cli.interrupts import ignore_signals, interrupted_once
from taskplane.core.events import RepoLayout
from taskplane.core.models.check_results import CheckResult
from taskplane.core.ref_names import RefNames
from taskplane.engine.client import make_runtime_folder
from taskplane.merge_queue.staging import locate
from taskplane.settings.detection.linters import detect_linters
from taskplane.settings.detection.starter_config import Toolchain
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import Problem, UserError, describe
from taskplane.util.files import try_lock
from taskplane.util.roots import in_repo, shown_id
from taskplane.worktrees.run_paths import RunPaths, present_repositories

Configure = Callable[[Mapping[str, Toolchain]], Config]

_NAME = "init"  # In the place of a batch's ID. It is always the same, so the next run finds what a kill left.


@dataclass(frozen=True)
class Trial:
    """What came of it in one repository."""

    first: Toolchain
    best: Attempt
    linters: dict[str, CheckResult] = field(default_factory=dict)  # Tried only if the checks pass.
    secrets: list[str] = field(default_factory=list)  # Ignored files that failing checks might need.
    log: Path | None = None  # Kept only after a failure.


def try_toolchains(
    workspace: Workspace,
    toolchains: Mapping[str, Toolchain],
    checkouts: Mapping[str, Path],
    configure: Configure,
) -> tuple[dict[str, Trial], list[Problem]]:
    """A repository with no commit or nothing to run is left out. One that cannot be tried gets a warning."""
    heads, config = _heads(workspace), configure(toolchains)
    repos = [repo for repo in heads if config.checks_in(repo) or detect_linters(checkouts[repo])]
    trials, warnings = dict[str, Trial](), list[Problem]()
    if not repos:
        return trials, warnings
    layout = RunPaths(workspace, RefNames("scratch", _NAME), config, _placement(workspace, heads))

    def try_in(repo: str) -> Trial:
        attempts = Attempts(layout, repo, lambda own: configure({**toolchains, repo: own}), heads)
        try:
            return _trial(attempts, toolchains[repo], checkouts[repo])
        finally:
            with interrupted_once():
                ignore_signals()
                attempts.close()

    say_aside("Trying the checks in a fresh checkout of HEAD. Ctrl-C stops, and --no-trial skips this.")
    with _run_folder(workspace, layout) as logs:
        for repo in repos:
            try:
                trials[repo] = try_in(repo)
            except (UserError, OSError) as error:
                warnings.append(Problem(f"the checks{in_repo(repo)} could not be tried: {describe(error)}"))
        for repo, trial in trials.items():
            if trial.best.failure:
                trials[repo] = _with_log(trial, logs / f"{shown_id(repo) or 'checks'}.log")
    return trials, warnings


def _trial(attempts: Attempts, first: Toolchain, checkout: Path) -> Trial:
    ignored = Ignored(checkout)
    best = repaired(attempts, first, ignored)
    if best.failure:
        return Trial(first, best, secrets=ignored.secrets)
    linters = detect_linters(checkout)
    results = attempts.run_after(best, list(linters.values())) if linters else ()
    return Trial(first, best, dict(zip(linters, results, strict=True)))


def _with_log(trial: Trial, log: Path) -> Trial:
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(trial.best.log)
    return replace(trial, log=log)


def _heads(workspace: Workspace) -> dict[str, str]:
    with suppress(UserError):  # The report says what is wrong with the repository.
        repositories = present_repositories(workspace).items()
        return {id: head for id, each in repositories if (head := each.resolve("HEAD"))}
    return {}


def _placement(workspace: Workspace, heads: Mapping[str, str]) -> RepoLayout:
    placement = locate(workspace)[1]
    return placement.model_copy(update={"roots": {id: placement.roots[id] for id in heads}})


@contextmanager
def _run_folder(workspace: Workspace, layout: RunPaths) -> Iterator[Path]:
    """Yields the folder for logs that are to stay. All else that the trial makes is removed."""
    runtime, logs = workspace.runtime, workspace.runtime / f"{_NAME}-logs"
    was_there, lock_file = runtime.exists(), runtime / f"{_NAME}.lock"
    make_runtime_folder(workspace)
    if not (lock := try_lock(lock_file)):
        raise UserError("another `taskplane init` is trying the checks", hint="wait for it")
    with lock, interrupted_once():
        try:
            shutil.rmtree(logs, ignore_errors=True)
            yield logs
        finally:
            ignore_signals()
            shutil.rmtree(layout.folder, ignore_errors=True)
            if not was_there and {each.name for each in runtime.iterdir()} <= {".git", lock_file.name}:
                shutil.rmtree(runtime)
                with suppress(OSError):
                    runtime.parent.rmdir()
