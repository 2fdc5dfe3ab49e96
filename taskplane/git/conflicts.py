"""Merges in progress, unmerged paths and conflict markers in a worktree."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from taskplane.git.command import git
from taskplane.git.worktree import Worktree

_MARKER = re.compile(r"^(?:<{7,} |>{7,} |\|{7,} |={7}\r?$)", re.MULTILINE)


def merge_heads(worktree: Worktree) -> list[str]:
    """What the merge in progress brings in, if there is one."""
    with suppress(FileNotFoundError):
        return (worktree.git_dir / "MERGE_HEAD").read_text().split()
    return []


def open_conflicts(worktree: Worktree) -> list[str]:
    """The unmerged paths that nobody has touched since the merge, or that still have markers."""
    unmerged = worktree.git("diff-files", "--name-only", "--diff-filter=U", "-z").fields
    if not unmerged:
        return []
    edited = worktree.git("diff", "--name-only", "--no-renames", "-z", "AUTO_MERGE", accept=(0, 128)).fields
    sides = ("HEAD", "MERGE_HEAD")
    return [path for path in unmerged if path not in edited or has_markers(worktree.path, path, sides)]


def has_markers(folder: Path, path: str, sides: Sequence[str]) -> bool:
    """Whether the file has more lines that look like conflict markers than the `sides` have together."""
    if not (folder / path).is_file():
        return False
    texts = [git(folder, "cat-file", "blob", f"{side}:{path}", accept=(0, 128)).stdout for side in sides]
    found = _count_markers(os.fsdecode((folder / path).read_bytes()))
    return bool(found - sum(map(_count_markers, texts), Counter()))


def _count_markers(text: str) -> Counter[str]:
    return Counter(line[0] for line in _MARKER.findall(text))
