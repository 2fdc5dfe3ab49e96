"""Rebases, cherry-picks and the like that were begun in a worktree and not finished."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from taskplane.files import text_if_any
from taskplane.git.worktree import Worktree

Command = Literal["rebase", "am", "cherry-pick", "revert", "merge", "bisect"]


@dataclass(frozen=True)
class Operation:
    command: Command
    has_steps_left: bool = False  # Whether there are commits or patches that it has not applied.


def unfinished_operation(worktree: Worktree) -> Operation | None:
    folder = worktree.git_dir
    if (rebase := folder / "rebase-merge").is_dir():
        return Operation("rebase", bool(_steps(rebase / "git-rebase-todo")) or _was_killed(rebase))
    if (patches := folder / "rebase-apply").is_dir():
        if not (patches / "applying").exists():
            return Operation("rebase", has_steps_left=True)
        # Only a three-way merge puts a patch that does not apply into the files.
        is_applied = (patches / "patch-merge-index").exists()
        return Operation(
            "am", not is_applied or text_if_any(patches / "next") != text_if_any(patches / "last")
        )
    if steps := _steps(folder / "sequencer/todo"):  # The first is the one that it stopped at.
        return Operation("revert" if steps[0].startswith("revert") else "cherry-pick", len(steps) > 1)
    markers: dict[str, Command] = {
        "CHERRY_PICK_HEAD": "cherry-pick",
        "REVERT_HEAD": "revert",
        "MERGE_HEAD": "merge",
        "BISECT_START": "bisect",
    }
    return next((Operation(command) for name, command in markers.items() if (folder / name).exists()), None)


def quit_operation(worktree: Worktree, operation: Operation) -> None:
    """HEAD and the files stay as they are. A merge stays in progress, for the next commit to conclude."""
    if operation.command not in ("merge", "bisect"):
        worktree.git(
            operation.command, "--quit", accept=(0, 1, 128)
        )  # A rebase puts its autostash in the stash.
    worktree.forget_operations()


def _steps(todo: Path) -> list[str]:
    return [line for line in text_if_any(todo).splitlines() if line[:1].isalpha()]


def _was_killed(rebase: Path) -> bool:
    """Before its first step or during one. A rebase that stops by itself notes where."""
    return not (rebase / "stopped-sha").exists()
