"""Telling a task's own deletions from those of someone who empties its lane, as with `rm -rf`."""

import glob
import time

from taskplane.git.changes import deleted_since, last_commit_with
from taskplane.git.worktree import Worktree
from taskplane.lanes.job import Job
from taskplane.lanes.signs import seconds_unchanged
from taskplane.packets.task import PROMPT_FILE

WIPED = "its worktree was emptied, so every deleted file is put back; delete again what the task should"
_STILL_SECONDS, _MOST_LOOKS = 0.5, 120


def undo_wipe(worktree: Worktree, job: Job) -> bool:
    """Whether files went with the task's prompt or git's link, which no task deletes. They are put back."""
    folder, prompt = worktree.path / job.folder, f"{job.folder}/{PROMPT_FILE}"

    def has_marks() -> bool:
        return (worktree.path / prompt).exists() and (worktree.path / ".git").exists()

    if has_marks() and worktree.exists() and not worktree.git("ls-files", "--deleted").stdout:
        return False
    _await_stillness(worktree)
    # Older prompts end by archiving the task's own folder, where the runner still needs it.
    if not folder.exists() and (archived := next(folder.parent.glob(f"*/{glob.escape(folder.name)}"), None)):
        archived.rename(folder)
    is_intact = has_marks()
    worktree.repair()
    if is_intact:
        return False
    deleted = deleted_since(worktree, intact := last_commit_with(worktree, prompt))
    worktree.put_back(intact)
    return any(not path.startswith(f"{job.folder}/") for path in deleted)


def _await_stillness(worktree: Worktree) -> None:
    """A deletion that is still under way may not have reached the prompt yet."""
    for _ in range(_MOST_LOOKS):
        if seconds_unchanged(worktree.path) > _STILL_SECONDS:
            return
        time.sleep(_STILL_SECONDS)
