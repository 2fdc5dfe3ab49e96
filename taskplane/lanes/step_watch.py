"""Telling when a worker gets to the next step within one call."""

from collections.abc import Sequence
from contextlib import suppress

from taskplane.errors import UserError
from taskplane.files import read_text
from taskplane.lanes.bench import Bench
from taskplane.packets.status import read_progress
from taskplane.packets.task import STATUS_FILE, Step
from taskplane.roots import in_repo


class StepWatch:
    def __init__(self, bench: Bench, steps: Sequence[Step]) -> None:
        self._bench, self._ahead = bench, list(steps[1:])
        self._seen = ""

    def look(self) -> None:
        if not self._ahead:
            return
        bench = self._bench
        with suppress(UserError, OSError):  # The worker may be writing the file.
            text = read_text(bench.task_dir / STATUS_FILE, errors="replace")
            if self._seen != text:
                self._seen = text
                step = next(iter(read_progress(text, bench.job.task.steps).unfinished), None)
                if step and step in self._ahead:
                    self._ahead = self._ahead[self._ahead.index(step) + 1 :]
                    bench.transcript.step(f"{step.heading}{in_repo(step.repo)}")
