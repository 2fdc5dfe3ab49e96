"""Counts the checklist items that a running attempt has ticked in its STATUS.md."""

import math
from pathlib import Path

from taskplane.core.events import BoxesCounted
from taskplane.runner.job import WorkerJob
from taskplane.tasks.status_file.progress import read_progress
from taskplane.tasks.task import DONE_FILE, STATUS_FILE
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.files import read_text


class CheckboxPoller:
    def __init__(self, job: WorkerJob, folder: Path) -> None:
        self.folder = folder
        self._job, self._status_file, self._done_file = job, folder / STATUS_FILE, folder / DONE_FILE
        self._last_read: tuple[str, bool] | None = None
        self._last_count: BoxesCounted | None = None
        self._next_read = 0.0
        self.retry_seconds = math.inf  # When to poll again, if the last poll was throttled.

    def poll(self, *, force: bool) -> BoxesCounted | None:
        """Return the count if it has changed. Unless `force` is set, frequent polls are throttled."""
        if (seconds_left := self._next_read - awake()) > 0 and not force:
            self.retry_seconds = seconds_left
            return None
        self.retry_seconds = math.inf
        try:
            text, is_done = read_text(self._status_file, errors="replace"), self._done_file.exists()
        except UserError:
            return None
        if self._last_read == (text, is_done):
            return None
        job = self._job
        self._last_read, self._next_read = (text, is_done), awake() + job.progress_interval
        progress = read_progress(text, job.task.steps)
        step = next(iter(progress.unfinished), None)
        count = BoxesCounted(
            task_id=job.id,
            attempt=job.attempt,
            ticked=progress.ticked,
            total=progress.total,
            step=step.number if step else None,
            repo=step.repo if step else None,
            done_file=is_done,
        )
        if not count.total or count == self._last_count:  # A file with no items is being rewritten.
            return None
        self._last_count = count
        return count
