"""Unfinished git operations in a worktree, and the unmerged paths and conflict markers that they leave."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from taskplane.git.command import git
from taskplane.git.worktree import Worktree
from taskplane.util.files import read_exactly, text_if_any

_MARKER = re.compile(r"^(?:<{7,} |>{7,} |\|{7,} |={7}\r?$)", re.MULTILINE)

OperationName = Literal["rebase", "am", "cherry-pick", "revert", "merge", "bisect"]


@dataclass(frozen=True)
class UnfinishedOperation:
    """A git command that stopped before it finished."""

    command: OperationName
    has_steps_left: bool = False  # Whether there are commits or patches that it has not applied.


def merge_heads(worktree: Worktree) -> list[str]:
    """Return the commits that the merge in progress brings in, if there is such a merge."""
    return text_if_any(worktree.git_dir / "MERGE_HEAD").split()


def open_conflicts(worktree: Worktree) -> list[str]:
    """Return the unmerged paths that nobody has edited since the merge, or that still have markers."""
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
    found = _count_markers(read_exactly(folder / path))
    return bool(found - sum(map(_count_markers, texts), Counter()))


def _count_markers(text: str) -> Counter[str]:
    return Counter(line[0] for line in _MARKER.findall(text))


def unfinished_operation(worktree: Worktree) -> UnfinishedOperation | None:
    folder = worktree.git_dir
    if (rebase := folder / "rebase-merge").is_dir():
        was_killed = not (rebase / "stopped-sha").exists()  # A rebase that stops by itself records where.
        return UnfinishedOperation("rebase", was_killed or bool(_todo_steps(rebase / "git-rebase-todo")))
    if (patches := folder / "rebase-apply").is_dir():
        if not (patches / "applying").exists():
            return UnfinishedOperation("rebase", has_steps_left=True)
        # Only a three-way merge puts a patch that does not apply into the files.
        is_applied = (patches / "patch-merge-index").exists()
        is_last = text_if_any(patches / "next") == text_if_any(patches / "last")
        return UnfinishedOperation("am", has_steps_left=not (is_applied and is_last))
    if steps := _todo_steps(folder / "sequencer/todo"):  # The first step is the one that git stopped at.
        is_revert = steps[0].startswith("revert")
        return UnfinishedOperation("revert" if is_revert else "cherry-pick", len(steps) > 1)
    markers: dict[str, OperationName] = {
        "CHERRY_PICK_HEAD": "cherry-pick",
        "REVERT_HEAD": "revert",
        "MERGE_HEAD": "merge",
        "BISECT_START": "bisect",
    }
    started = (command for name, command in markers.items() if (folder / name).exists())
    return next(map(UnfinishedOperation, started), None)


def quit_operation(worktree: Worktree, operation: UnfinishedOperation) -> None:
    """Abandon an operation, keeping HEAD and the files. A merge is left for the next commit to conclude."""
    if operation.command not in ("merge", "bisect"):
        # `git rebase --quit` also moves the rebase's autostash to the stash.
        worktree.git(operation.command, "--quit", accept=(0, 1, 128))
    worktree.abandon_operations()


def _todo_steps(todo: Path) -> list[str]:
    return [line for line in text_if_any(todo).splitlines() if line[:1].isalpha()]
