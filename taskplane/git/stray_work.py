"""The last look before a lane's worktree is reset or removed.

Attempts pin their own work. This catches the rest: a fix that someone made in a paused lane, or an attempt
whose run files were deleted under it. The note that it goes by is in git's own folder, which outlasts those.
"""

import time
from contextlib import suppress
from pathlib import Path

from taskplane.git.changes import is_exactly
from taskplane.git.command import GitError
from taskplane.git.commits import rescue
from taskplane.git.new_commits import NewCommits
from taskplane.git.private_repo.worktree import PrivateWorktree


def expect_work(worktree: PrivateWorktree, kept: str = "") -> None:
    """From now on, whatever differs from the commit `kept` is somebody's work."""
    _note(worktree).write_text(kept)


def expected_since(worktree: PrivateWorktree) -> int:
    """When `expect_work` was called, by the clock of file times and in nanoseconds."""
    with suppress(FileNotFoundError):
        return _note(worktree).stat().st_mtime_ns
    return time.time_ns()


def keep_strays(worktree: PrivateWorktree, branch_stem: str) -> None:
    """Afterwards nothing in the worktree is of value."""
    worktree.repair()
    if not worktree.exists() or not _note(worktree).exists():
        return
    repository, kept = worktree.repository, _note(worktree).read_text()

    def save(commit: str) -> None:
        repository.publish({f"refs/heads/{branch_stem}-{commit[:7]}": commit})

    try:
        worktree.settings.restore()
        saved = [kept] if kept else []
        if not is_exactly(worktree, kept):
            saved.append(commit := rescue(worktree, f"Changes found in {worktree.path.name}", ()))
            if not kept or repository.tree_of(commit) != repository.tree_of(kept):
                save(commit)
        if _has_head_moved(worktree):
            for commit in NewCommits.find(repository, [*saved, *repository.kept()]).heads:
                save(commit)
        _note(worktree).unlink()
    except GitError:
        with suppress(GitError):
            save(worktree.head())
        worktree.set_aside()


def _has_head_moved(worktree: PrivateWorktree) -> bool:
    """If not, no commit was made since the note, and git need not be asked."""
    with suppress(FileNotFoundError):
        return (worktree.git_dir / "logs/HEAD").stat().st_mtime_ns > expected_since(worktree)
    return False


def _note(worktree: PrivateWorktree) -> Path:
    return worktree.git_dir / "taskplane-kept"
