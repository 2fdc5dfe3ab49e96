"""Where a batch's lanes are on this machine, and what they are called."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from taskplane.core.events import RepoLayout
from taskplane.core.ref_names import RefNames
from taskplane.core.state.batch import BatchState
from taskplane.git.private_repo.repository import PRIVATE_FOLDER, PrivateRepository
from taskplane.git.private_repo.worktree import PrivateWorktree, remove_if_empty
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import UserError
from taskplane.util.roots import RepoRoot, shown_id

STAYS_FOLDER = "stays"  # Among a batch's run files, it says which lanes are on nodes.


class RunPaths:
    def __init__(self, workspace: Workspace, names: RefNames, config: Config, placement: RepoLayout) -> None:
        self.workspace, self.names, self.placement = workspace, names, placement
        self.repositories = {id: Repository(self._root_of(id)) for id in placement.roots}
        self.settings = config.orchestrator.orchestrator
        self.tmux_socket = self.settings.tmux_socket
        self.folder = workspace.runtime / names.batch_id
        self.logs = self.folder / "logs"
        self._tag = hashlib.sha256(bytes(self.folder)).hexdigest()[:8]

    @classmethod
    def of(cls, workspace: Workspace, batch: BatchState) -> "RunPaths":
        """By the config at its start: a later change must not hide the lanes that exist."""
        return cls(workspace, batch.names, batch.start.config, batch.start.placement)

    def _root_of(self, repo: str) -> RepoRoot:
        """Where it was at the start, unless it has moved since."""
        root = RepoRoot((self.workspace.root / self.placement.roots[repo]).resolve())
        return root if Repository(root).exists() else self.workspace.repositories().get(repo, root)

    @property
    def written_folders(self) -> list[Path]:
        """Those whose disks must have room."""
        return [self.workspace.runtime, self.room_folder, *(each.root for each in self.repositories.values())]

    @cached_property
    def room_folder(self) -> Path:
        """It holds the clean rooms of all projects."""
        return choose_room_folder([self.workspace.root, *(each.root for each in self.repositories.values())])

    def check_present(self) -> None:
        for id, repository in self.repositories.items():
            if self.placement.is_workspace and not repository.exists():
                raise UserError(f"the repository {id} is missing from {repository.root}", hint="put it back")

    def has_branch(self, name: str) -> bool:
        present = (each for each in self.repositories.values() if each.exists())
        return any(each.resolve(f"refs/heads/{name}") for each in present)

    def stray_branches(self, repo: str, lanes: Iterable[int]) -> list[str]:
        """They keep what was found in these lanes, and no attempt accounts for."""
        stems = tuple(f"{self.names.strays(lane)}-" for lane in lanes)
        return [name for name in self.repositories[repo].branches("saved/") if name.startswith(stems)]

    def transcript(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.log"

    def lane_folder(self, lane: int) -> Path:
        return self.folder / f"lane-{lane}"

    def worktree_folder(self, repo: str) -> Path:
        root = self.repositories[repo].root
        if self.settings.worktree_location == "sibling":
            return root.parent / ".worktrees" / self._unique_name(repo)
        return root / ".worktrees" / self.names.stem

    def _unique_name(self, repo: str) -> str:
        """For a folder that projects and repositories share."""
        return "-".join(filter(None, (self.names.stem, self._tag, shown_id(repo))))

    def _rooms_of(self, repo: str) -> Path:
        return self.room_folder / self._unique_name(repo)

    def remove_empty_folders(self) -> None:
        for repo in self.repositories:
            remove_if_empty(self.worktree_folder(repo))
            remove_if_empty(self._rooms_of(repo))

    def lane_worktrees(self, lane: int) -> dict[str, PrivateWorktree]:
        return self._worktrees(self.worktree_folder, f"lane-{lane}")

    def room_worktrees(self, name: str) -> dict[str, PrivateWorktree]:
        return self._worktrees(self._rooms_of, name)

    def _worktrees(self, folder_of: Callable[[str], Path], name: str) -> dict[str, PrivateWorktree]:
        return {
            id: private_worktree(repo, folder_of(id) / name, self.slot(name), self.names)
            for id, repo in self.repositories.items()
        }

    def slot(self, name: str) -> str:
        """Unique on this machine, and fit to name a database or a container."""
        return f"tp_{self._tag}_{name.replace('-', '')}"

    def session(self, lane: int) -> str:
        words = (self.settings.session_prefix, self.workspace.root.name[:20], self._tag, f"lane-{lane}")
        return re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(words)).strip("-")


def batches_on_nodes(workspace: Workspace) -> set[str]:
    """The IDs of those that have a lane there."""
    return {file.parts[-3] for file in workspace.runtime.glob(f"*/{STAYS_FOLDER}/*.json")}


def present_repositories(workspace: Workspace) -> dict[str, Repository]:
    """Without those that are missing, or not cloned yet."""
    return {id: each for id, root in workspace.repositories().items() if (each := Repository(root)).exists()}


def private_worktree(original: Repository, path: Path, slot: str, names: RefNames) -> PrivateWorktree:
    root = RepoRoot(original.git_dir / PRIVATE_FOLDER / names.stem / path.name)
    repository = PrivateRepository(root, original, names.batch_id, f"{names.pins}/{path.name}")
    return PrivateWorktree(repository, path, slot)


def batches_with_worktrees(original: Repository) -> list[str]:
    """Their stems."""
    return [folder.name for folder in original.git_dir.glob(f"{PRIVATE_FOLDER}/*") if any(folder.iterdir())]


_CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"  # Backup tools skip a folder that has it.


def choose_room_folder(users_folders: Sequence[Path]) -> Path:
    """The user's cache folder if it will do, as temporary folders are often small or in memory."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    temporary = (Path(each, f"taskplane-{os.getuid()}") for each in ("/var/tmp", tempfile.gettempdir()))
    choices = [(cache if cache.is_absolute() else Path.home() / ".cache") / "taskplane/checks", *temporary]
    usable = [
        folder
        for folder in map(Path.resolve, choices)
        if _can_use(folder) and not any(folder.is_relative_to(each.resolve()) for each in users_folders)
    ]
    if not usable:
        hint = "set XDG_CACHE_HOME to a folder outside the project that you can write to"
        raise UserError("there is no place outside the project in which to run its checks", hint=hint)
    # Node would import from there whatever the project forgot to declare.
    return min(usable, key=lambda folder: any((each / "node_modules").is_dir() for each in folder.parents))


def create_room_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # The project may be private, and has secrets.
    if not _can_use(folder):
        raise UserError(f"{folder} belongs to another user", hint="set XDG_CACHE_HOME to a folder of yours")
    if not (tag := folder / "CACHEDIR.TAG").exists():
        tag.write_text(_CACHE_TAG)


def _can_use(folder: Path) -> bool:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))  # noqa: PTH110
    is_foreign = nearest == folder and folder.stat().st_uid != os.getuid()
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK) and not is_foreign
