"""Saving leftover work before a lane's worktree is reset or removed.

Attempts save their own work. This catches the rest: a fix that someone made in a paused lane, or an attempt
whose run files were deleted while it ran. The marker file is in git's own folder, which outlasts those files.
"""

import time
from contextlib import suppress
from pathlib import Path

from taskplane.git.changes import is_clean_at
from taskplane.git.command import GitError
from taskplane.git.commits import make_rescue_commit
from taskplane.git.new_commits import NewCommits
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.util.files import write_anew


def expect_work(worktree: PrivateWorktree, kept: str = "") -> None:
    """Record that whatever differs from the commit `kept` from now on is somebody's work."""
    write_anew(_marker_file(worktree), kept)


def expected_since(worktree: PrivateWorktree) -> int:
    """Return when `expect_work` was called, as a file modification time in nanoseconds."""
    with suppress(FileNotFoundError):
        return _marker_file(worktree).stat().st_mtime_ns
    return time.time_ns()


def save_stray_work(worktree: PrivateWorktree, branch_stem: str) -> None:
    """Save any unsaved work to branches named `branch_stem-COMMIT`, or else move the folder aside."""
    worktree.repair()
    if not worktree.exists() or not _marker_file(worktree).exists():
        return
    repository, kept = worktree.repository, _marker_file(worktree).read_text()

    def save(commit: str) -> None:
        repository.publish({f"refs/heads/{branch_stem}-{commit[:7]}": commit})

    try:
        worktree.settings.restore()
        saved = [kept] if kept else []
        if not is_clean_at(worktree, kept):
            saved.append(commit := make_rescue_commit(worktree, f"Changes found in {worktree.path.name}", ()))
            if not kept or repository.tree_of(commit) != repository.tree_of(kept):
                save(commit)
        if _has_head_moved(worktree):
            for commit in NewCommits.find(repository, [*saved, *repository.saved_commits()]).heads:
                save(commit)
        _marker_file(worktree).unlink()
    except GitError:
        with suppress(GitError):
            save(worktree.head())
        worktree.set_aside()


def _has_head_moved(worktree: PrivateWorktree) -> bool:
    """Whether HEAD has moved since `expect_work`. If not, there are no new commits to ask git for."""
    with suppress(FileNotFoundError):
        return (worktree.git_dir / "logs/HEAD").stat().st_mtime_ns > expected_since(worktree)
    return False


def _marker_file(worktree: PrivateWorktree) -> Path:
    return worktree.git_dir / "taskplane-kept"
