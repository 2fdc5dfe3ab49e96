"""Runs the checks of one repository in a clean room, with a toolchain that `init` is considering."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.checks.dry_run import CheckDryRun
from taskplane.cli.context import say_aside
from taskplane.core.models.check_results import CheckResult, CheckResults, failures
from taskplane.git.status import unstaged_paths
from taskplane.settings.detection.starter_config import Toolchain
from taskplane.settings.models.config import Config
from taskplane.util.redaction import redacted
from taskplane.util.roots import labelled
from taskplane.worktrees.run_paths import RunPaths
from taskplane.worktrees.shell import setup_commands

TRIAL_MINUTES = 10  # The limit for each command. It is lower than in a batch, since the user is waiting.
# What shells, Python, pytest and Node say when something is not installed or not there.
_MISSING = re.compile(
    r"not found|no such file|no module named|cannot (find|open|import)|can't open|could not (find|resolve)"
    r"|failed to (resolve|spawn|load)|unrecognized arguments|unknown config option|missing required plugins"
    r"|ENOENT|does not exist|couldn't read",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TrialRun:
    """The result of running setup and the checks once."""

    toolchain: Toolchain
    results: CheckResults
    setup: Sequence[str]  # It includes the commands that the lock files imply.
    log: str
    workdir: Path  # The project's folder in the clean room.
    has_python: bool  # Whether the worktree had its own Python environment.
    changed: Sequence[str]  # The tracked files that setup or a check rewrote.

    @property
    def failure(self) -> CheckResult | None:
        return next((result for result in self.results if result.status != "passed"), None)

    @property
    def timed_out(self) -> bool:
        return any(
            result.status == "broken" and result.seconds >= TRIAL_MINUTES * 60 for result in self.results
        )

    @property
    def is_set_up(self) -> bool:
        return not any(result.is_setup for result in self.results)

    @cached_property
    def missing(self) -> set[str]:
        """The output lines in which a failed command says that something is missing."""
        sections = re.split(r"^-- (?:check|setup|before)\b.*?: ", self.log, flags=re.MULTILINE)
        failed = tuple(f"{result.command}\n" for result in self.results if result.status != "passed")
        lines = (line for text in sections if text.startswith(failed) for line in text.splitlines()[1:])
        return {line.strip() for line in lines if _MISSING.search(line)}

    def improves_on(self, earlier: "TrialRun") -> bool:
        """Whether this run got further. A project may lack several things, so finding one of them counts."""
        if self._progress() != earlier._progress():
            return self._progress() > earlier._progress()
        return self.is_set_up and bool(_normalized(earlier.missing) - _normalized(self.missing))

    def _progress(self) -> tuple[bool, int]:
        return self.is_set_up, -len(failures(self.results))


def _normalized(lines: set[str]) -> set[str]:
    """Remove the times, IDs, temporary files and interpreter paths that differ between two runs."""
    return {re.sub(r"(?<![\w.])/\S+/|\btmp\w+|\b[\da-f]{4,}\b|\d+", "", line) for line in lines}


class TrialRunner:
    def __init__(
        self, paths: RunPaths, repo: str, configure: Callable[[Toolchain], Config], commits: Mapping[str, str]
    ) -> None:
        self._paths, self._repo, self._configure, self._commits = paths, repo, configure, commits
        self._dry_run: CheckDryRun | None = None
        self._latest: TrialRun | None = None

    def run(self, toolchain: Toolchain) -> TrialRun:
        """Run setup and the checks in a new clean room, so that no earlier repair affects the result."""
        self.close()
        config = _with_time_limit(self._configure(toolchain))
        self._dry_run = dry_run = CheckDryRun(self._paths, config, dict(self._commits))
        dry_run.open()
        shell, checks = dry_run.shell(self._repo), config.checks_in(self._repo)
        if setup := setup_commands(config, self._repo, shell.workdir):
            self._announce("; ".join(setup))
        results = dry_run.check(self._repo, checks, self._announce)
        changed = unstaged_paths(shell.worktree)
        if changed and setup and all(result.status == "passed" for result in results):
            # In a batch, every check but the first finds those files as they are committed.
            results = dry_run.check(self._repo, checks, self._announce)
        log = dry_run.log(self._repo)
        text = redacted(log.read_text(errors="replace")) if log.exists() else ""  # This strips colours too.
        has_python = "VIRTUAL_ENV" in shell.environment_overrides()
        self._latest = TrialRun(toolchain, results, setup, text, shell.workdir, has_python, changed)
        return self._latest

    def run_after(self, previous: TrialRun, commands: Sequence[str]) -> CheckResults:
        """Run more commands in the tree that the checks of `previous` left, as further checks would run."""
        if previous is not self._latest:
            self.run(previous.toolchain)
        assert self._dry_run
        return self._dry_run.check_further(self._repo, tuple(commands), self._announce)

    def close(self) -> None:
        if self._dry_run:
            self._dry_run.close()
        self._dry_run = self._latest = None

    def _announce(self, command: str) -> None:
        say_aside(f"  {labelled(self._repo, f'running {redacted(command)}')}")


def _with_time_limit(config: Config) -> Config:
    merge = config.orchestrator.merge.model_copy(update={"timeout_minutes": TRIAL_MINUTES})
    return config.model_copy(update={"orchestrator": config.orchestrator.model_copy(update={"merge": merge})})
