"""The sites of one lane, or of a clean room: one for each repository."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from taskplane.core.events import RepoLayout
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.roots import WorkspaceRoot
from taskplane.worktrees.shell import WorktreeShell


class WorktreeShells(dict[str, WorktreeShell]):
    def __init__(
        self,
        worktrees: Mapping[str, PrivateWorktree],
        placement: RepoLayout,
        root: WorkspaceRoot,
        folder: Path,
        port: int | None,
        poll: Callable[[], None] = lambda: None,
        *,
        redirect_imports: bool = False,
    ) -> None:
        """`folder` is ours, among the run files. With `redirect_imports`, the sites are siblings."""
        self.links = folder / "repos" if placement.is_workspace else None
        shared = {"TASKPLANE_WORKSPACE_ROOT": str(root), "TASKPLANE_REPOS": str(self.links)}
        for repo, worktree in worktrees.items():
            variables = {**shared, "TASKPLANE_REPO": repo} if self.links else {}
            siblings = [each for id, each in worktrees.items() if redirect_imports and id != repo]
            self[repo] = WorktreeShell(repo, worktree, placement.workdir, port, variables, poll, siblings)

    def offer(self, repos: Iterable[str]) -> None:
        """Under `$TASKPLANE_REPOS`. The other worktrees hold whatever an earlier task left."""
        if self.links:
            shutil.rmtree(self.links, ignore_errors=True)
            self.links.mkdir(parents=True)
            for repo in repos:
                (self.links / repo).symlink_to(self[repo].worktree.path)

    def tear_down(self, config: Config, log: Path) -> None:
        failures = [
            f"teardown failed in {site.name}: {failure}"
            for site in self.values()
            if (failure := site.tear_down(config, log))
        ]
        if failures:
            raise UserError("\n".join(failures))
