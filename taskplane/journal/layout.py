"""Where a batch's lanes are on this machine, and what they are called."""

import hashlib
import re
from pathlib import Path

from taskplane.batch.state import Batch
from taskplane.git.repository import Repository
from taskplane.git.worktree import Worktree
from taskplane.settings.workspace import Workspace


class Layout:
    def __init__(self, workspace: Workspace, batch: Batch) -> None:
        self.workspace = workspace
        self.names = batch.names
        self.repositories = {id: Repository(root) for id, root in workspace.repositories().items()}
        # As at the start: a later change must not hide the lanes that exist.
        self._settings = batch.start.config.orchestrator.orchestrator
        self.tmux_socket = self._settings.tmux_socket
        self.folder = workspace.runtime / batch.id
        self.logs = self.folder / "logs"
        self._tag = hashlib.sha256(bytes(self.folder)).hexdigest()[:8]

    def transcript(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.log"

    def lane_folder(self, lane: int) -> Path:
        return self.folder / f"lane-{lane}"

    def worktree_folder(self, repo: str) -> Path:
        root = self.repositories[repo].root
        if self._settings.worktree_location == "sibling":
            return root.parent / ".worktrees" / f"{self.names.stem}-{self._tag}"  # Projects share it.
        return root / ".worktrees" / self.names.stem

    def worktrees(self, name: str) -> dict[str, Worktree]:
        """The worktree called `name` in each repository."""
        return {id: Worktree(repo, self.worktree_folder(id) / name) for id, repo in self.repositories.items()}

    def lane_worktrees(self, lane: int) -> dict[str, Worktree]:
        return self.worktrees(f"lane-{lane}")

    def slot(self, name: str) -> str:
        """Unique on this machine, and fit to name a database or a container."""
        return f"tp_{self._tag}_{name.replace('-', '')}"

    def session(self, lane: int) -> str:
        words = (self._settings.session_prefix, self.workspace.root.name[:20], self._tag, f"lane-{lane}")
        return re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(words)).strip("-")
