"""Telling a task's own deletions from those of someone who empties its lane, as with `rm -rf`."""

import glob
import time
from pathlib import Path

from taskplane.git.changes import changes_since, last_commit_with
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.runner.calls.stall_detector import seconds_unchanged
from taskplane.runner.guards.findings import InspectedWork
from taskplane.runner.job import TaskJob, WorkerJob
from taskplane.tasks.task import PROMPT_FILE

WIPED = "its worktree was emptied, so every deleted file is put back; delete again what the task should"
UNLINKED = "its worktree was deleted, or lost its link to git"
_QUIET_SECONDS, _MAX_POLLS = 0.5, 120


def undo_wipe(work: InspectedWork) -> bool:
    """Restore the files of a worktree that was emptied, and return whether it was."""
    job = work.job
    if isinstance(job, TaskJob) and work.repo == job.placement.repo:
        return _undo_in_task_repo(work.worktree, job)
    was_warned = isinstance(job, WorkerJob) and work.repo in job.handoff.lost
    return _undo_in_other_repo(work.worktree, was_warned=was_warned)


def lacks_prompt(work: InspectedWork) -> bool:
    if not isinstance(work.job, TaskJob) or work.repo != work.job.placement.repo:
        return False
    return not (work.worktree.path / work.job.folder / PROMPT_FILE).exists()


def _undo_in_other_repo(worktree: PrivateWorktree, *, was_warned: bool) -> bool:
    """Here a wipe is a deletion along with git's link, or of all visible tracked files if several."""
    if worktree.exists() and len(_deleted(worktree)) < 2:
        return False
    _wait_until_unchanged(worktree)
    has_link = (worktree.path / ".git").is_file()
    worktree.repair()
    deleted = {*_deleted(worktree)}
    survives = any(not path.startswith(".") for path in {*worktree.git("ls-files", "-z").fields} - deleted)
    # A task may replace every file, and shows that by doing it again.
    is_replaced = was_warned and any(worktree.path.glob("[!.]*"))
    if not deleted or (has_link and (survives or is_replaced)):
        return False
    worktree.restore_deleted_files("HEAD")
    return True


def _deleted(worktree: PrivateWorktree) -> list[str]:
    return worktree.git("ls-files", "-dz").fields


def _undo_in_task_repo(worktree: PrivateWorktree, job: TaskJob) -> bool:
    """Here a wipe is a deletion along with the task's prompt or git's link, which no task deletes."""
    prompt = f"{job.folder}/{PROMPT_FILE}"
    if worktree.exists() and (worktree.path / prompt).exists() and not _deleted(worktree):
        return False
    _wait_until_unchanged(worktree)
    has_link = (worktree.path / ".git").is_file()
    worktree.repair()
    _unarchive(worktree, worktree.path / job.folder)
    if has_link and (worktree.path / prompt).exists():
        return False
    changes = changes_since(worktree, intact := last_commit_with(worktree, prompt))
    worktree.restore_deleted_files(intact)
    return any(kind == "D" and not path.startswith(f"{job.folder}/") for path, kind in changes.items())


def _unarchive(worktree: PrivateWorktree, folder: Path) -> None:
    """Move the task's folder back. Older prompts end by archiving it, but the runner still needs it."""
    pattern = f"**/{glob.escape(folder.name)}/{PROMPT_FILE}"
    if not folder.exists() and (archived := next(worktree.path.glob(pattern), None)):
        folder.parent.mkdir(parents=True, exist_ok=True)
        archived.parent.rename(folder)


def _wait_until_unchanged(worktree: PrivateWorktree) -> None:
    """Wait until files stop changing, as a deletion in progress may not have reached the prompt yet."""
    for _ in range(_MAX_POLLS):
        if seconds_unchanged(worktree.path) > _QUIET_SECONDS:
            return
        time.sleep(_QUIET_SECONDS)
