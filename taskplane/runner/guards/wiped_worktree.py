"""Telling a task's own deletions from those of someone who empties its lane, as with `rm -rf`."""

import glob
import time
from pathlib import Path

from taskplane.git.changes import changes_since, last_commit_with
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.runner.calls.stall_detector import seconds_unchanged
from taskplane.runner.job import Job, TaskJob, WorkerJob
from taskplane.tasks.task import PROMPT_FILE

WIPED = "its worktree was emptied, so every deleted file is put back; delete again what the task should"
UNLINKED = "its worktree was deleted, or lost its link to git"
_STILL_SECONDS, _MOST_LOOKS = 0.5, 120


def undo_wipe(worktree: PrivateWorktree, job: Job, repo: str) -> bool:
    """Whether it was emptied. The files are put back."""
    if isinstance(job, TaskJob) and repo == job.placement.repo:
        return _undo_at_home(worktree, job)
    return _undo_elsewhere(worktree, was_warned=isinstance(job, WorkerJob) and repo in job.handoff.lost)


def lacks_prompt(worktree: PrivateWorktree, job: Job, repo: str) -> bool:
    if not isinstance(job, TaskJob) or repo != job.placement.repo:
        return False
    return not (worktree.path / job.folder / PROMPT_FILE).exists()


def _undo_elsewhere(worktree: PrivateWorktree, *, was_warned: bool) -> bool:
    """Whether files went with git's link, or several with every other visible one that git tracks."""
    if worktree.exists() and len(_deleted(worktree)) < 2:
        return False
    _await_stillness(worktree)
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


def _undo_at_home(worktree: PrivateWorktree, job: TaskJob) -> bool:
    """Whether files went with the task's prompt or git's link, which no task deletes."""
    prompt = f"{job.folder}/{PROMPT_FILE}"
    if worktree.exists() and (worktree.path / prompt).exists() and not _deleted(worktree):
        return False
    _await_stillness(worktree)
    has_link = (worktree.path / ".git").is_file()
    worktree.repair()
    _unarchive(worktree, worktree.path / job.folder)
    if has_link and (worktree.path / prompt).exists():
        return False
    changes = changes_since(worktree, intact := last_commit_with(worktree, prompt))
    worktree.restore_deleted_files(intact)
    return any(kind == "D" and not path.startswith(f"{job.folder}/") for path, kind in changes.items())


def _unarchive(worktree: PrivateWorktree, folder: Path) -> None:
    """Older prompts end by archiving the task's own folder, where the runner still needs it."""
    pattern = f"**/{glob.escape(folder.name)}/{PROMPT_FILE}"
    if not folder.exists() and (archived := next(worktree.path.glob(pattern), None)):
        folder.parent.mkdir(parents=True, exist_ok=True)
        archived.parent.rename(folder)


def _await_stillness(worktree: PrivateWorktree) -> None:
    """A deletion that is still under way may not have reached the prompt yet."""
    for _ in range(_MOST_LOOKS):
        if seconds_unchanged(worktree.path) > _STILL_SECONDS:
            return
        time.sleep(_STILL_SECONDS)
