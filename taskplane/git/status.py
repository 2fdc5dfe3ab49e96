"""A worktree's uncommitted changes, and the files that only seem changed because of filters or flags."""

import filecmp
import os
import tempfile
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.git.index import GITLINK
from taskplane.git.repository import nul_terminated
from taskplane.git.worktree import Worktree

_CLOCK_TICK_SECONDS = 0.02  # File times lag behind the clock by less than this.


@dataclass
class WorktreeStatus:
    """The output of `git status`, as paths from the worktree's root. A folder's path ends in a slash."""

    changed: list[str] = field(default_factory=list)  # Staged or not.
    unstaged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # In the index, but not on disk.
    unmerged: list[str] = field(default_factory=list)
    gitlinks: list[str] = field(default_factory=list)  # The changed paths that are repositories.
    untracked: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)


def read_status(worktree: Worktree) -> WorktreeStatus:
    """Run `git status` without taking the index lock."""
    command = ("status", "--porcelain=v2", "-z", "-uall", "--ignored=matching", "--no-renames")
    status = WorktreeStatus()
    for entry in worktree.git(*command, "--ignore-submodules=none", env={"GIT_OPTIONAL_LOCKS": "0"}).fields:
        match entry[0]:
            case "?":
                status.untracked.append(entry[2:])
            case "!":
                status.ignored.append(entry[2:])
            case "u":
                status.changed.append(path := entry.split(" ", 10)[-1])
                status.unmerged.append(path)
            case "1":
                _, states, _, _, index_mode, disk_mode, _, _, path = entry.split(" ", 8)
                status.changed.append(path)
                if states[1] == "D":
                    status.missing.append(path)
                if GITLINK in (index_mode, disk_mode):
                    status.gitlinks.append(path)
                elif states[1] == "M":
                    status.unstaged.append(path)
    return status


def unstaged_paths(worktree: Worktree) -> list[str]:
    return worktree.git("diff-files", "--name-only", "--ignore-submodules", "-z").fields


def falsely_modified(worktree: Worktree, paths: Collection[str]) -> list[str]:
    """Return the `paths` that git calls modified, although a checkout would write the same file."""
    files = [path for path in paths if not (worktree.path / path).is_symlink()]
    if not files:
        return []
    with tempfile.TemporaryDirectory(dir=worktree.git_dir) as folder:
        write = ("checkout-index", f"--prefix={folder}/", "-z", "--stdin")
        worktree.git(*write, stdin=nul_terminated(files), accept=(0, 1, 128))
        same, _, _ = filecmp.cmpfiles(folder, worktree.path, files, shallow=False)
        return [path for path in same if _same_executable_bit(Path(folder, path), worktree.path / path)]


def hide_conversions(worktree: Worktree, paths: Collection[str]) -> None:
    """Check these files out again, so that git calls them unchanged until somebody writes to them.

    A file that was committed with CRLF, or before its filter, differs from its blob whenever git reads it.
    Git reads it only if its time has changed, or is in the same second as that of the index.
    """
    if not paths:
        return
    worktree.git("checkout-index", "-fu", "-z", "--stdin", stdin=nul_terminated(list(paths)))
    if unstaged_paths(worktree):
        time.sleep(1 - time.time() % 1 + _CLOCK_TICK_SECONDS)
        os.utime(worktree.git_dir / "index")


def clear_index_flags(worktree: Worktree) -> None:
    """Clear `assume-unchanged` and `skip-worktree`, with which git overlooks changes or hides files."""
    entries = [entry for entry in worktree.git("ls-files", "-vz").fields if entry[0] not in "HM"]
    if not entries:
        return
    paths = nul_terminated([entry[2:] for entry in entries])
    for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
        worktree.git("update-index", flag, "-z", "--stdin", stdin=paths)
    skipped = (entry[2:] for entry in entries if entry[0] in "Ss")
    if hidden := [path for path in skipped if not os.path.lexists(worktree.path / path)]:
        worktree.git("checkout-index", "-u", "-z", "--stdin", stdin=nul_terminated(hidden))


def _same_executable_bit(one: Path, other: Path) -> bool:
    return os.access(one, os.X_OK) == os.access(other, os.X_OK)
