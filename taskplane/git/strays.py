"""The last look before a lane's worktree is reset or removed.

Attempts pin their own work. This catches the rest: a fix that someone made in a paused lane, or an attempt
whose run files were deleted under it. The note that it goes by is in git's own folder, which outlasts those.
"""

from contextlib import suppress
from pathlib import Path

from taskplane.git.changes import is_exactly
from taskplane.git.command import GitError
from taskplane.git.worktree import Worktree


def expect_work(worktree: Worktree, kept: str = "") -> None:
    """From now on, whatever differs from the commit `kept` is somebody's work."""
    _note(worktree).write_text(kept)


def keep_strays(worktree: Worktree, branch_stem: str) -> None:
    """Afterwards nothing in the worktree is of value."""
    worktree.repair()
    if not worktree.exists() or not _note(worktree).exists():
        return
    repository, kept = worktree.repository, _note(worktree).read_text()
    try:
        if not is_exactly(worktree, kept):
            commit = worktree.rescue(f"Changes found in {worktree.path.name}", ())
            if not kept or repository.tree_of(commit) != repository.tree_of(kept):
                repository.set_ref(f"refs/heads/{branch_stem}-{commit[:7]}", commit)
        _note(worktree).unlink()
    except GitError:
        with suppress(GitError):
            head = worktree.head()
            repository.set_ref(f"refs/heads/{branch_stem}-{head[:7]}", head)
        worktree.set_aside()


def _note(worktree: Worktree) -> Path:
    return worktree.git_dir / "taskplane-kept"
