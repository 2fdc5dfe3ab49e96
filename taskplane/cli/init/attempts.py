"""Running the checks of one repository with a toolchain that `init` has in mind."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.checks.dry_run import DryRun
from taskplane.cli.context import say_aside
from taskplane.core.models.check_results import CheckResult, CheckResults, failures
from taskplane.git.status import unstaged_paths
from taskplane.settings.detection.starter_config import Toolchain
from taskplane.settings.models.config import Config
from taskplane.util.redaction import redacted
from taskplane.util.roots import labelled
from taskplane.worktrees.run_paths import RunPaths
from taskplane.worktrees.setup import setup_commands

TRIAL_MINUTES = 10  # For each command. Somebody is waiting, unlike during a batch.
# What shells, Python, pytest and Node say when something is not installed or not there.
_MISSING = re.compile(
    r"not found|no such file|no module named|cannot (find|open|import)|can't open|could not (find|resolve)"
    r"|failed to (resolve|spawn|load)|unrecognized arguments|unknown config option|missing required plugins"
    r"|ENOENT|does not exist|couldn't read",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Attempt:
    toolchain: Toolchain
    results: CheckResults
    setup: Sequence[str]  # With the commands that the lock files imply.
    log: str
    workdir: Path  # In the clean room.
    has_python: bool  # Whether the worktree had its own Python environment.
    changed: Sequence[str]  # The tracked files that setup or a check rewrote.

    @property
    def failure(self) -> CheckResult | None:
        return next((each for each in self.results if each.status != "passed"), None)

    @property
    def timed_out(self) -> bool:
        return any(each.status == "broken" and each.seconds >= TRIAL_MINUTES * 60 for each in self.results)

    @property
    def is_set_up(self) -> bool:
        return not any(each.is_setup for each in self.results)

    @cached_property
    def missing(self) -> set[str]:
        """The lines in which a failed command says that it lacks something."""
        sections = re.split(r"^-- (?:check|setup|before)\b.*?: ", self.log, flags=re.MULTILINE)
        failed = tuple(f"{each.command}\n" for each in self.results if each.status != "passed")
        lines = (line for each in sections if each.startswith(failed) for line in each.splitlines()[1:])
        return {line.strip() for line in lines if _MISSING.search(line)}

    def improves_on(self, earlier: "Attempt") -> bool:
        """A project may lack several things, so it is enough that one of them is no longer missing."""
        if self._progress() != earlier._progress():
            return self._progress() > earlier._progress()
        return self.is_set_up and bool(_gists(earlier.missing) - _gists(self.missing))

    def _progress(self) -> tuple[bool, int]:
        return self.is_set_up, -len(failures(self.results))


def _gists(lines: set[str]) -> set[str]:
    """Without the times, IDs, temporary files and interpreters' paths that differ between two runs."""
    return {re.sub(r"(?<![\w.])/\S+/|\btmp\w+|\b[\da-f]{4,}\b|\d+", "", line) for line in lines}


class Attempts:
    def __init__(
        self,
        layout: RunPaths,
        repo: str,
        configure: Callable[[Toolchain], Config],
        commits: Mapping[str, str],
    ) -> None:
        self._layout, self._repo, self._configure, self._commits = layout, repo, configure, commits
        self._dry_run: DryRun | None = None
        self._latest: Attempt | None = None

    def run(self, toolchain: Toolchain) -> Attempt:
        """In a new clean room, so that nothing of a repair that did not help is left."""
        self.close()
        config = _with_time_limit(self._configure(toolchain))
        self._dry_run = dry_run = DryRun(self._layout, config, dict(self._commits))
        dry_run.open()
        site, checks = dry_run.site(self._repo), config.checks_in(self._repo)
        if setup := setup_commands(config, self._repo, site.workdir):
            self._announce("; ".join(setup))
        results = dry_run.check(self._repo, checks, self._announce)
        changed = unstaged_paths(site.worktree)
        if changed and setup and all(each.status == "passed" for each in results):
            # In a batch, every check but the first finds those files as they are committed.
            results = dry_run.check(self._repo, checks, self._announce)
        log = dry_run.log(self._repo)
        text = redacted(log.read_text(errors="replace")) if log.exists() else ""  # Also without colours.
        has_python = "VIRTUAL_ENV" in site.variables()
        self._latest = Attempt(toolchain, results, setup, text, site.workdir, has_python, changed)
        return self._latest

    def run_after(self, attempt: Attempt, commands: Sequence[str]) -> CheckResults:
        """As further checks would run: in the tree that the attempt's own checks have left."""
        if attempt is not self._latest:
            self.run(attempt.toolchain)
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
