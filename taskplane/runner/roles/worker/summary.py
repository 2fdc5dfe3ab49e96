"""The worker's account of its work, which the report and the commit message show."""

from taskplane.core.events import WorkSummarized
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.job import WorkerJob
from taskplane.util.text import shortened

_MAX_LENGTH = 4000


class WorkSummary:
    def __init__(self, ctx: AttemptContext[WorkerJob]) -> None:
        self._ctx, self.text = ctx, ctx.job.summary

    def update(self, given: str | None, last_message: str) -> None:
        """A `given` summary covers all the work. A last message covers one call, so it is added."""
        if given:
            text = given
        elif last_message and last_message not in self.text:
            text = f"{self.text}\n\n{last_message}".strip()
        else:
            return
        self.text = shortened(self._ctx.owner.with_relative_paths(text), _MAX_LENGTH)
        self._ctx.report(WorkSummarized, summary=self.text)
