"""Where the private repository of each of a batch's worktrees is."""

from pathlib import Path

from taskplane.batch.names import Names
from taskplane.git.private import PRIVATE_FOLDER, PrivateRepository
from taskplane.git.private_worktree import PrivateWorktree
from taskplane.git.repository import Repository
from taskplane.roots import RepoRoot


def private_worktree(original: Repository, path: Path, slot: str, names: Names) -> PrivateWorktree:
    root = RepoRoot(original.git_dir / PRIVATE_FOLDER / names.stem / path.name)
    repository = PrivateRepository(root, original, names.batch_id, f"{names.pins}/{path.name}")
    return PrivateWorktree(repository, path, slot)


def batches_with_worktrees(original: Repository) -> list[str]:
    """Their stems."""
    return [folder.name for folder in original.git_dir.glob(f"{PRIVATE_FOLDER}/*") if any(folder.iterdir())]
