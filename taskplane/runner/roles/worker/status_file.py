"""The runner's entries in a task's STATUS.md."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from taskplane.core.models.reviews import Review
from taskplane.tasks.status_file import progress
from taskplane.tasks.task import DONE_FILE, REVIEWS_FOLDER, STATUS_FILE, Step, Task
from taskplane.util.files import read_text, replace_text, write_anew
from taskplane.util.roots import in_repo


class StatusFile:
    def __init__(self, folder: Path, task: Task) -> None:
        self._path, self._task = folder / STATUS_FILE, task

    def text(self) -> str:
        """Return the file's text with a section for every step, whatever a worker did to it."""
        written = read_text(self._path, errors="replace") if self._path.exists() else None
        return progress.prepare_status(written, task=self._task, today=_today())

    def progress(self) -> progress.Progress:
        return progress.read_progress(self.text(), self._task.steps)

    def has_new_plan(self, step: Step, original: str) -> bool:
        return progress.has_new_plan(self.text(), original, step, self._task.steps)

    def reopen(self, steps: Sequence[Step]) -> None:
        if steps:
            self._write(progress.reopen_steps(self.text(), steps, self._task.steps))

    def restore_checkboxes(self, before: str, steps: Sequence[Step]) -> bool:
        """Put back the unticked checkboxes deleted since `before`, and return whether there were any."""
        text = self.text()
        if (whole := progress.restore_deleted_checkboxes(before, text, steps, self._task.steps)) != text:
            self._write(whole)
        return whole != text

    def begin_call(self, iteration: int, step: Step) -> None:
        text = progress.set_field(self.text(), "Status", "🟡 In Progress")
        text = progress.set_field(text, "Current Step", f"{step.heading}{in_repo(step.repo)}")
        self._write(progress.set_field(text, "Iteration", str(iteration)))

    def log(self, action: str, outcome: str) -> None:
        self._write(self._with_entry(self.text(), action, outcome))

    def next_review_number(self) -> int:
        names = " ".join(path.name for path in self._path.parent.glob(f"{REVIEWS_FOLDER}/R*"))
        numbers = re.findall(r"\bR(\d{1,6})-", names) + re.findall(r"Review Counter\W+(\d{1,6})", self.text())
        return max(map(int, numbers), default=0) + 1

    def add_review(self, number: int, review: Review) -> None:
        step = "all" if review.step is None else f"Step {review.step}{in_repo(review.repo)}"
        row = (f"R{number:03}", review.kind, step, review.outcome, review.file)
        text = progress.add_row(self.text(), "Reviews", progress.REVIEW_COLUMNS, row)
        self._write(progress.set_field(text, "Review Counter", str(number)))
        self.log(f"Review R{number:03}", f"{review.subject}: {review.outcome}")

    def add_discovery(self, text: str, kind: str) -> None:
        row = (text, kind, "")
        self._write(progress.add_row(self.text(), "Discoveries", progress.DISCOVERY_COLUMNS, row))

    def complete(self) -> None:
        text = progress.set_field(self.text(), "Status", "✅ Complete")
        self._write(self._with_entry(text, "Task complete", "every checklist item is ticked"))
        marker = f"Completed: {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}\nTask: {self._task.id}\n"
        write_anew(self._path.with_name(DONE_FILE), marker)

    def _with_entry(self, text: str, action: str, outcome: str) -> str:
        text = progress.update_step_statuses(text, self._task.steps)
        return progress.log_action(text, f"{datetime.now(UTC):%Y-%m-%d %H:%M}", action, outcome)

    def _write(self, text: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        replace_text(self._path, progress.set_field(text, "Last Updated", _today()))


def _today() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d}"
