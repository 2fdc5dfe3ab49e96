"""The runner's entries in a task's STATUS.md."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from taskplane.files import read_text
from taskplane.packets import status
from taskplane.packets.task import DONE_FILE, STATUS_FILE, Step, Task


class StatusFile:
    def __init__(self, folder: Path, task: Task) -> None:
        self._path, self._task = folder / STATUS_FILE, task
        self._done_file = folder / DONE_FILE

    def progress(self) -> status.Progress:
        return status.read_progress(self._read(), self._task.steps)

    def reopen(self, steps: Sequence[Step]) -> None:
        self._write(status.reopen_steps(self._read(), steps, self._task.steps))

    def begin_call(self, iteration: int, step: Step) -> None:
        text = status.set_field(self._read(), "Status", "🟡 In Progress")
        text = status.set_field(text, "Current Step", step.heading)
        self._write(status.set_field(text, "Iteration", str(iteration)))

    def log(self, action: str, outcome: str) -> None:
        text = status.mark_steps(self._read(), self._task.steps)
        self._write(status.log_action(text, f"{datetime.now(UTC):%Y-%m-%d %H:%M}", action, outcome))

    def complete(self) -> None:
        self._write(status.set_field(self._read(), "Status", "✅ Complete"))
        self.log("Task complete", "every box is ticked")
        self._done_file.write_text(
            f"Completed: {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}\nTask: {self._task.id}\n"
        )

    def _read(self) -> str:
        """With a section for every step, whatever a worker did to the file."""
        return status.prepare_status(
            read_text(self._path) if self._path.exists() else None, self._task, _today()
        )

    def _write(self, text: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text(status.set_field(text, "Last Updated", _today()), encoding="utf-8")


def _today() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d}"
