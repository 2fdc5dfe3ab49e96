"""The shells of one lane or clean room, one for each repository."""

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
        layout: RepoLayout,
        root: WorkspaceRoot,
        folder: Path,
        port: int | None,
        poll: Callable[[], None] = lambda: None,
        *,
        redirect_imports: bool = False,
    ) -> None:
        """Links go in `folder`. With `redirect_imports`, editable installs lead to the sibling worktrees."""
        self.links = folder / "repos" if layout.is_workspace else None
        shared = {"TASKPLANE_WORKSPACE_ROOT": str(root), "TASKPLANE_REPOS": str(self.links)}
        for repo, worktree in worktrees.items():
            variables = {**shared, "TASKPLANE_REPO": repo} if self.links else {}
            siblings = [other for id, other in worktrees.items() if id != repo] if redirect_imports else []
            self[repo] = WorktreeShell(repo, worktree, layout.workdir, port, variables, poll, siblings)

    def offer(self, repos: Iterable[str]) -> None:
        """Link only these worktrees under `$TASKPLANE_REPOS`. The others hold an earlier task's files."""
        if self.links:
            shutil.rmtree(self.links, ignore_errors=True)
            self.links.mkdir(parents=True)
            for repo in repos:
                (self.links / repo).symlink_to(self[repo].worktree.path)

    def tear_down(self, config: Config, log: Path) -> None:
        failures = [
            f"teardown failed in {shell.name}: {failure}"
            for shell in self.values()
            if (failure := shell.tear_down(config, log))
        ]
        if failures:
            raise UserError("\n".join(failures))
