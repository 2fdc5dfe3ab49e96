"""Trying a project's setup and checks in a clean room, before a batch needs them."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.commands import run_check
from taskplane.checks.job import CheckJob
from taskplane.core.check_selection import with_needs
from taskplane.core.events import Commits
from taskplane.core.models.check_results import CheckResults
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.worktrees.run_paths import RunPaths
from taskplane.worktrees.shell import CommandRun, WorktreeShell


class CheckDryRun:
    """A trial of setup and checks. Its clean room also serves as the lane, so that setup runs only once."""

    def __init__(self, paths: RunPaths, config: Config, commits: Commits) -> None:
        self._paths, self._config, self._commits = paths, config, commits
        self._room = CleanRoom(paths, "trial")

    def open(self) -> None:
        """Check out the commits, after removing whatever a killed earlier trial left."""
        with suppress(UserError):
            self.close()
        shutil.rmtree(self._paths.logs, ignore_errors=True)
        for repo, commit in self._commits.items():
            self._room.check_out(repo, commit, self._config)

    def close(self) -> None:
        try:
            self._room.dismantle(self._config)
        finally:
            self._paths.remove_empty_folders()

    def shell(self, repo: str) -> WorktreeShell:
        return self._room.shell(repo)

    def prepare(self, repo: str, before: Sequence[str], variables: Mapping[str, str]) -> CommandRun | None:
        """Prepare as a lane does: setup the first time, `before` every time. Return the failed command."""
        self._room.expose_repos(with_needs(self._config, [repo]))
        self._room.reset(repo, self._commits[repo], self._config)
        return self._room.set_up(repo, self._config, before, self._paths.logs / "setup.log", variables)

    def check(
        self, repo: str, commands: tuple[str, ...], announce: Callable[[str], None] = lambda _: None
    ) -> CheckResults:
        job = CheckJob(self._commits, {repo: commands}, self._config, rerun_failures=False, announce=announce)
        return job.run(self._room).results

    def check_further(
        self, repo: str, commands: Sequence[str], announce: Callable[[str], None]
    ) -> CheckResults:
        """Run more commands in the tree that the last `check` left, as if they had followed its own."""
        results = []
        for command in commands:
            announce(command)
            results.append(run_check(self.shell(repo), command, self._config, self.log(repo), {}))
        return tuple(results)

    def log(self, repo: str) -> Path:
        """Return the log of the repository's checks, and of the setup that they needed."""
        return self._room.log(self._commits[repo])

    def size(self, repo: str) -> int:
        """Return the worktree's size in bytes, without the files that it shares with a package store."""
        total = 0
        for folder, _, names in os.walk(self.shell(repo).worktree.path):
            for name in names:
                with suppress(OSError):
                    if (stat := Path(folder, name).lstat()).st_nlink == 1:
                        total += stat.st_blocks * 512
        return total
