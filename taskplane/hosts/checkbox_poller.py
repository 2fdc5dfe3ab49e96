"""Counting the boxes of a running attempt, for its host."""

import math
from pathlib import Path

from taskplane.core.events import BoxesCounted
from taskplane.runner.job import Job
from taskplane.tasks.status_file.progress import read_progress
from taskplane.tasks.task import DONE_FILE, STATUS_FILE
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.files import read_text


class CheckboxPoller:
    def __init__(self, job: Job, folder: Path) -> None:
        self._job, self._status_file, self._done_file = job, folder / STATUS_FILE, folder / DONE_FILE
        self._seen: tuple[str, bool] | None = None
        self._told: BoxesCounted | None = None
        self._due = 0.0
        self.put_off = math.inf  # In how many seconds to ask again, if the last question came too soon.

    def news(self, *, at_once: bool) -> BoxesCounted | None:
        """The count, if it has changed."""
        if (left := self._due - awake()) > 0 and not at_once:
            self.put_off = left
            return None
        self.put_off = math.inf
        try:
            text, is_done = read_text(self._status_file, errors="replace"), self._done_file.exists()
        except UserError:
            return None
        if self._seen == (text, is_done):
            return None
        job = self._job
        self._seen, self._due = (text, is_done), awake() + job.news_seconds
        progress = read_progress(text, job.task.steps)
        step = next(iter(progress.unfinished), None)
        count = BoxesCounted(
            task_id=job.task.id,
            attempt=job.attempt,
            ticked=progress.ticked,
            total=progress.total,
            step=step.number if step else None,
            repo=step.repo if step else None,
            done_file=is_done,
        )
        if not count.total or count == self._told:  # With no box, it was caught in the middle of a write.
            return None
        self._told = count
        return count
