"""What is uncommitted in a worktree, and what only seems to be."""

import filecmp
import os
import tempfile
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from taskplane.git.index import GITLINK
from taskplane.git.repository import nul_ended
from taskplane.git.worktree import Worktree

_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}
_CLOCK_TICK_SECONDS = 0.02  # File times lag behind the clock by less than this.


@dataclass
class Status:
    """Paths from the worktree's root. Those of folders end in a slash."""

    changed: list[str] = field(default_factory=list)  # Staged or not.
    unstaged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # In the index, but not on disk.
    unmerged: list[str] = field(default_factory=list)
    gitlinks: list[str] = field(default_factory=list)  # Those of the changed paths that are repositories.
    untracked: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)


def read_status(worktree: Worktree) -> Status:
    """It takes no lock."""
    options = (
        "--porcelain=v2",
        "-z",
        "-uall",
        "--ignored=matching",
        "--no-renames",
        "--ignore-submodules=none",
    )
    status = Status()
    for entry in worktree.git("status", *options, env={"GIT_OPTIONAL_LOCKS": "0"}).fields:
        if entry[0] not in _FIELDS_BEFORE_PATH:
            continue
        kind, *about, path = entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])
        {"?": status.untracked, "!": status.ignored}.get(kind, status.changed).append(path)
        if kind == "1" and about[0][1] == "D":
            status.missing.append(path)
        if kind == "u":
            status.unmerged.append(path)
        elif kind == "1" and GITLINK in about[3:5]:
            status.gitlinks.append(path)
        elif kind == "1" and about[0][1] == "M":
            status.unstaged.append(path)
    return status


def unstaged_paths(worktree: Worktree) -> list[str]:
    return worktree.git("diff-files", "--name-only", "--ignore-submodules", "-z").fields


def as_checked_out(worktree: Worktree, paths: Collection[str]) -> list[str]:
    """Those of the `paths` that git calls modified, although a checkout would write the same file."""
    files = [path for path in paths if not (worktree.path / path).is_symlink()]
    if not files:
        return []
    with tempfile.TemporaryDirectory(dir=worktree.git_dir) as folder:
        write = ("checkout-index", f"--prefix={folder}/", "-z", "--stdin")
        worktree.git(*write, stdin=nul_ended(files), accept=(0, 1, 128))
        same, _, _ = filecmp.cmpfiles(folder, worktree.path, files, shallow=False)
        return [
            path
            for path in same
            if _is_executable(f"{folder}/{path}") == _is_executable(worktree.path / path)
        ]


def hide_conversions(worktree: Worktree, paths: Collection[str]) -> None:
    """Check these files out again, so that git calls them unchanged until somebody writes to them.

    A file that was committed with CRLF, or before its filter, differs from its blob whenever git reads it.
    Git reads it only if its time has changed, or is in the same second as that of the index.
    """
    if not paths:
        return
    worktree.git("checkout-index", "-fu", "-z", "--stdin", stdin=nul_ended(list(paths)))
    if unstaged_paths(worktree):
        time.sleep(1 - time.time() % 1 + _CLOCK_TICK_SECONDS)
        os.utime(worktree.git_dir / "index")


def clear_index_flags(worktree: Worktree) -> None:
    """With `assume-unchanged` or in a sparse checkout, git would overlook changes or hide files."""
    entries = [entry for entry in worktree.git("ls-files", "-vz").fields if entry[0] not in "HM"]
    if not entries:
        return
    for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
        worktree.git("update-index", flag, "-z", "--stdin", stdin=nul_ended([each[2:] for each in entries]))
    skipped = (entry[2:] for entry in entries if entry[0] in "Ss")
    if hidden := [path for path in skipped if not os.path.lexists(worktree.path / path)]:
        worktree.git("checkout-index", "-u", "-z", "--stdin", stdin=nul_ended(hidden))


def _is_executable(file: os.PathLike[str] | str) -> bool:
    return os.access(file, os.X_OK)
