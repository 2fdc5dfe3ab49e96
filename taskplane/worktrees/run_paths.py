"""The paths and names of a batch's run files, worktrees, clean rooms and tmux sessions on this machine."""

import hashlib
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from taskplane.core.events import RepoLayout
from taskplane.core.ref_names import RefNames
from taskplane.core.state.batch import BatchState
from taskplane.git.private_repo.repository import PRIVATE_FOLDER, PrivateRepository
from taskplane.git.private_repo.worktree import PrivateWorktree, remove_if_empty
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.files import is_locked
from taskplane.util.roots import RepoRoot, shown_id
from taskplane.worktrees.outside_folder import choose_outside_folder

RUNNER_LOCK = "lock"  # A runner keeps this file of its lane locked for as long as it lives.
QUEUE_ROOM = "merge"  # The name of the merge queue's clean room.
PLACEMENTS_FOLDER = "stays"  # This folder of a batch's run files records which lanes are on nodes.


class RunPaths:
    def __init__(self, workspace: Workspace, names: RefNames, config: Config, layout: RepoLayout) -> None:
        self.workspace, self.names, self.repo_layout = workspace, names, layout
        self.repositories = {id: Repository(self._root_of(id)) for id in layout.roots}
        self.settings = config.orchestrator.orchestrator
        self.tmux_socket = self.settings.tmux_socket
        self.folder = workspace.runtime / names.batch_id
        self.logs = self.folder / "logs"
        self._tag = hashlib.sha256(bytes(self.folder)).hexdigest()[:8]

    @classmethod
    def of(cls, workspace: Workspace, batch: BatchState) -> "RunPaths":
        """Use the config from the batch's start, so that a later edit does not hide existing lanes."""
        return cls(workspace, batch.names, batch.start.config, batch.start.placement)

    def add_repository(self, repo: str, path: str) -> None:
        self.workspace = Workspace(self.workspace.root)  # The old one has cached the workspace file.
        self.repo_layout = self.repo_layout.with_repository(repo, path)
        self.repositories[repo] = Repository(self._root_of(repo))

    def _root_of(self, repo: str) -> RepoRoot:
        """Return the repository's root from the batch's start, or its current root if it has moved."""
        root = RepoRoot((self.workspace.root / self.repo_layout.roots[repo]).resolve())
        return root if Repository(root).exists() else self.workspace.repositories().get(repo, root)

    @property
    def written_folders(self) -> list[Path]:
        """The folders whose disks need free space."""
        roots = [repo.root for repo in self.repositories.values()]
        return [self.workspace.runtime, self.clean_room_folder, *roots]

    @cached_property
    def outside_folder(self) -> Path:
        roots = [repo.root for repo in self.repositories.values()]
        return choose_outside_folder([self.workspace.root, *roots])

    @property
    def clean_room_folder(self) -> Path:
        """The folder that holds the clean rooms of all projects."""
        return self.outside_folder / "checks"

    def check_repositories_exist(self) -> None:
        for id, repository in self.repositories.items():
            if self.repo_layout.is_workspace and not repository.exists():
                raise UserError(f"the repository {id} is missing from {repository.root}", hint="put it back")

    def has_branch(self, name: str) -> bool:
        ref = f"refs/heads/{name}"
        return any(repo.exists() and repo.resolve(ref) for repo in self.repositories.values())

    def stray_branches(self, repo: str, lanes: Iterable[int]) -> list[str]:
        """Return the branches that keep work found in these lanes that belongs to no attempt."""
        stems = tuple(f"{self.names.stray_branch_prefix(lane)}-" for lane in lanes)
        return [name for name in self.repositories[repo].branches("saved/") if name.startswith(stems)]

    def transcript(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.log"

    def lane_folder(self, lane: int) -> Path:
        return self.folder / f"lane-{lane}"

    def has_runner(self, lane: int) -> bool:
        return is_locked(self.lane_folder(lane) / RUNNER_LOCK)

    def worktree_folder(self, repo: str) -> Path:
        root = self.repositories[repo].root
        if self.settings.worktree_location == "sibling":
            return root.parent / ".worktrees" / self._unique_name(repo)
        return root / ".worktrees" / self.names.stem

    def _unique_name(self, repo: str) -> str:
        """Name an entry of a folder that several projects and repositories share."""
        return "-".join(filter(None, (self.names.stem, self._tag, shown_id(repo))))

    def _clean_rooms_of(self, repo: str) -> Path:
        return self.clean_room_folder / self._unique_name(repo)

    def remove_empty_folders(self) -> None:
        for repo in self.repositories:
            remove_if_empty(self.worktree_folder(repo))
            remove_if_empty(self._clean_rooms_of(repo))

    def lane_worktrees(self, lane: int) -> dict[str, PrivateWorktree]:
        return self._worktrees(self.worktree_folder, self.lane_folder(lane).name)

    def clean_room_worktrees(self, name: str) -> dict[str, PrivateWorktree]:
        return self._worktrees(self._clean_rooms_of, name)

    def _worktrees(self, folder_of: Callable[[str], Path], name: str) -> dict[str, PrivateWorktree]:
        return {
            id: private_worktree(repo, folder_of(id) / name, self.slot(name), self.names)
            for id, repo in self.repositories.items()
        }

    def slot(self, name: str) -> str:
        """Return a name that is unique on this machine, and valid for a database or a container."""
        return f"tp_{self._tag}_{name.replace('-', '')}"

    def tmux_session(self, lane: int) -> str:
        parts = (self.settings.session_prefix, self.workspace.root.name[:20], self._tag, f"lane-{lane}")
        return re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(parts)).strip("-")


def batches_on_nodes(workspace: Workspace) -> set[str]:
    """Return the IDs of the batches that have a lane on a cluster node."""
    return {file.parts[-3] for file in workspace.runtime.glob(f"*/{PLACEMENTS_FOLDER}/*.json")}


def present_repositories(workspace: Workspace) -> dict[str, Repository]:
    """Return the workspace's repositories, except those that are missing or not cloned yet."""
    return {id: repo for id, root in workspace.repositories().items() if (repo := Repository(root)).exists()}


def private_worktree(original: Repository, path: Path, slot: str, names: RefNames) -> PrivateWorktree:
    root = RepoRoot(original.git_dir / PRIVATE_FOLDER / names.stem / path.name)
    repository = PrivateRepository(root, original, names.batch_id, f"{names.pins}/{path.name}")
    return PrivateWorktree(repository, path, slot)


def batches_with_worktrees(original: Repository) -> list[str]:
    """Return the `RefNames.stem` of each batch that has a worktree of the repository."""
    return [folder.name for folder in original.git_dir.glob(f"{PRIVATE_FOLDER}/*") if any(folder.iterdir())]
