"""Detects each repository's checks, runs them on HEAD in a clean room (the trial), and cleans up."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from taskplane.cli.context import say_aside
from taskplane.cli.init.ignored_files import IgnoredFiles
from taskplane.cli.init.repairs import run_with_repairs
from taskplane.cli.init.trial_runs import TrialRun, TrialRunner
from taskplane.cli.terminal.interrupts import ignore_signals, interrupted_once
from taskplane.core.models.check_results import CheckResult
from taskplane.core.ref_names import RefNames
from taskplane.git.repository import Repository
from taskplane.merge_queue.staging import locate_tasks_repo
from taskplane.operations.engine_client import make_runtime_folder
from taskplane.settings.detection.commands import VENV_NAMES, detect_test_commands, makefile_uses
from taskplane.settings.detection.dependencies import INSTALLERS, lock_files
from taskplane.settings.detection.linters import detect_linters
from taskplane.settings.detection.starter_config import Toolchain
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import Problem, UserError, describe
from taskplane.util.files import try_lock
from taskplane.util.roots import SOLE_REPOSITORY, RepoRoot, in_repo, shown_id
from taskplane.worktrees.run_paths import RunPaths, present_repositories

ConfigBuilder = Callable[[Mapping[str, Toolchain]], Config]

_RUN_NAME = "init"  # Used as the batch ID. It is fixed, so a trial finds what a killed one left.


@dataclass(frozen=True)
class Trial:
    """The outcome of the trial in one repository."""

    detected: Toolchain
    best: TrialRun
    linters: dict[str, CheckResult] = field(default_factory=dict)  # Tried only if the checks pass.
    secrets: list[str] = field(default_factory=list)  # Ignored files that failing checks might need.
    log: Path | None = None  # Kept only after a failure.


def detect_toolchain(root: Path) -> tuple[Toolchain, list[Problem]]:
    """Return the detected toolchain, and a warning for each file that could not be read."""
    commands, warnings = detect_test_commands(root)
    if not commands:
        return Toolchain(), warnings
    locks, ignored, environments = lock_files(root), set[str](), list[str]()
    with suppress(UserError):  # There may be no repository yet.
        files = IgnoredFiles(root)
        environments = [venv for venv in files.environments if makefile_uses(root, venv)]
        if locks:
            ignored = Repository(RepoRoot(root)).ignored(locks) - files.tracked
    # A worktree lacks an ignored lock file and would detect nothing to install, so setup is made explicit.
    setup = (INSTALLERS[name].unlocked if name in ignored else INSTALLERS[name].locked for name in locks)
    toolchain = Toolchain(
        commands,
        installs=bool(locks) and not ignored,
        setup=tuple(dict.fromkeys(setup)) if ignored else None,
        environments=tuple(venv for venv in environments if venv not in VENV_NAMES),
        caches=("target/",) if (root / "Cargo.toml").is_file() else (),
    )
    return toolchain, warnings


def project_checkouts(workspace: Workspace) -> Mapping[str, Path]:
    """Map each repository to the project's folder in it, which may be a subfolder or not in git yet."""
    return workspace.repositories() if workspace.definition else {SOLE_REPOSITORY: workspace.root}


def try_toolchains(
    workspace: Workspace,
    toolchains: Mapping[str, Toolchain],
    checkouts: Mapping[str, Path],
    configure: ConfigBuilder,
) -> tuple[dict[str, Trial], list[Problem]]:
    """Try each repository that has a commit and something to run. One that cannot be tried gets a warning."""
    heads, config = _heads(workspace), configure(toolchains)
    repos = [repo for repo in heads if config.checks_in(repo) or detect_linters(checkouts[repo])]
    trials, warnings = dict[str, Trial](), list[Problem]()
    if not repos:
        return trials, warnings
    layout = locate_tasks_repo(workspace)[1]
    layout = layout.model_copy(update={"roots": {id: layout.roots[id] for id in heads}})
    paths = RunPaths(workspace, RefNames("scratch", _RUN_NAME), config, layout)

    def try_in(repo: str) -> Trial:
        runner = TrialRunner(paths, repo, lambda changed: configure({**toolchains, repo: changed}), heads)
        try:
            return _run_trial(runner, toolchains[repo], checkouts[repo])
        finally:
            with interrupted_once():
                ignore_signals()
                runner.close()

    say_aside("Trying the checks in a fresh checkout of HEAD. Ctrl-C stops, and --no-trial skips this.")
    with _run_folder(workspace, paths) as logs:
        for repo in repos:
            try:
                trials[repo] = try_in(repo)
            except (UserError, OSError) as error:
                warnings.append(Problem(f"the checks{in_repo(repo)} could not be tried: {describe(error)}"))
        for repo, trial in trials.items():
            if trial.best.failure:
                log = logs / f"{shown_id(repo) or 'checks'}.log"
                log.parent.mkdir(parents=True, exist_ok=True)
                log.write_text(trial.best.log)
                trials[repo] = replace(trial, log=log)
    return trials, warnings


def _run_trial(runner: TrialRunner, detected: Toolchain, checkout: Path) -> Trial:
    ignored = IgnoredFiles(checkout)
    best = run_with_repairs(runner, detected, ignored)
    if best.failure:
        return Trial(detected, best, secrets=ignored.secrets)
    linters = detect_linters(checkout)
    results = runner.run_after(best, list(linters.values())) if linters else ()
    return Trial(detected, best, dict(zip(linters, results, strict=True)))


def _heads(workspace: Workspace) -> dict[str, str]:
    with suppress(UserError):  # The report says what is wrong with the repository.
        repositories = present_repositories(workspace).items()
        return {id: head for id, repository in repositories if (head := repository.resolve("HEAD"))}
    return {}


@contextmanager
def _run_folder(workspace: Workspace, paths: RunPaths) -> Iterator[Path]:
    """Lock the trial, and yield the folder for logs to keep. Everything else is removed on exit."""
    runtime, logs = workspace.runtime, workspace.runtime / f"{_RUN_NAME}-logs"
    existed, lock_file = runtime.exists(), runtime / f"{_RUN_NAME}.lock"
    make_runtime_folder(workspace)
    if not (lock := try_lock(lock_file)):
        raise UserError("another `taskplane init` is trying the checks", hint="wait for it")
    with lock, interrupted_once():
        try:
            shutil.rmtree(logs, ignore_errors=True)
            yield logs
        finally:
            ignore_signals()
            shutil.rmtree(paths.folder, ignore_errors=True)
            if not existed and {path.name for path in runtime.iterdir()} <= {".git", lock_file.name}:
                shutil.rmtree(runtime)
                with suppress(OSError):
                    runtime.parent.rmdir()
