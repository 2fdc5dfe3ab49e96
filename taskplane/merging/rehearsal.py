"""A scratch lane, in which the project's setup and checks are tried and timed before a batch needs them."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.batch.checks import CheckResult
from taskplane.batch.events import Commits
from taskplane.batch.repos import with_needs
from taskplane.clock import awake
from taskplane.errors import UserError
from taskplane.journal.layout import Layout
from taskplane.merging.verification import Verifier
from taskplane.settings.config import Config
from taskplane.worktrees.site import CommandRun, Site


@dataclass(frozen=True)
class Timed:
    result: CheckResult
    seconds: float


class Rehearsal(Verifier):
    """One worktree stands for a lane's and the verifier's, so that setup runs once."""

    def __init__(self, layout: Layout, config: Config, commits: Commits) -> None:
        super().__init__(layout, "trial")
        once = config.orchestrator.verification.model_copy(update={"flaky_reruns": 0})
        orchestrator = config.orchestrator.model_copy(update={"verification": once})
        self._config, self._commits = config.model_copy(update={"orchestrator": orchestrator}), commits
        self._seconds: list[float] = []

    def open(self) -> None:
        """With nothing of an earlier one, which may have been killed."""
        with suppress(UserError):
            self.close()
        shutil.rmtree(self._layout.logs, ignore_errors=True)
        for repo, commit in self._commits.items():
            self.check_out(repo, commit)

    def close(self) -> None:
        try:
            self.dismantle(self._config)
        finally:
            self._layout.remove_empty_folders()

    def site(self, repo: str) -> Site:
        return self._open()[repo]

    def prepare(self, repo: str, before: Sequence[str], variables: Mapping[str, str]) -> CommandRun | None:
        """As a lane does. Setup runs the first time, and `before` each time. Returns what failed."""
        self._open().offer(with_needs(self._config, [repo]))
        self.check_out(repo, self._commits[repo])
        failure = self.site(repo).prepare(self._config, before, self._layout.logs / "setup.log", variables)
        self._untainted.add(repo)
        return failure

    def check(self, repo: str, commands: tuple[str, ...]) -> list[Timed]:
        """As the merge queue does. What fails before the first check gets the time of the whole."""
        self._seconds, began = [], awake()
        results = self.verify(self._commits, {repo: commands}, self._config)
        self._untainted.update(with_needs(self._config, [repo]))  # No other commit follows a red one.
        return list(map(Timed, results, self._seconds or [awake() - began]))

    def size(self, repo: str) -> int:
        """The bytes that its worktree takes up, without the files that it shares with a package store."""
        total = 0
        for folder, _, names in os.walk(self._worktrees[repo].path):
            for name in names:
                with suppress(OSError):
                    file = Path(folder, name).lstat()
                    total += file.st_blocks * 512 * (file.st_nlink == 1)
        return total

    def _check(self, site: Site, command: str, config: Config, log: Path) -> CheckResult:
        began = awake()
        result = super()._check(site, command, config, log)
        self._seconds.append(awake() - began)
        return result
