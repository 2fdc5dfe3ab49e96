"""A batch for those who keep looking at it: each look reads only the events that are new."""

from functools import cached_property

from taskplane.core.events import Event
from taskplane.core.scheduling.forecast import Sample
from taskplane.engine.client import engine_pid
from taskplane.journal.store import Journal
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.clock import now
from taskplane.views.estimate import RemainingEstimate, outlook, past_samples
from taskplane.views.status import BatchStatus
from taskplane.views.status_cache import StatusCache
from taskplane.worktrees.run_paths import RunPaths


class RunReader:
    def __init__(self, workspace: Workspace, batch_id: str) -> None:
        self._workspace = workspace
        self.engine_pid = engine_pid(workspace)
        with Journal.open(workspace.journal) as journal:
            self._replay = journal.replay(batch_id)
        self.engine_pid = self.engine_pid or engine_pid(workspace)
        self.batch, self.events = self._replay.batch, self._replay.events
        self.layout = RunPaths.of(workspace, self.batch)
        self._statuses = StatusCache(self.batch, self.layout)

    @property
    def seq(self) -> int:
        return self._replay.seq

    def refresh(self) -> list[Event]:
        """Returns what is new."""
        pid = engine_pid(self._workspace)  # First, or an engine that ends in between would seem dead.
        with Journal.open(self._workspace.journal) as journal:
            news = self._replay.catch_up(journal)
        self.engine_pid = pid or engine_pid(self._workspace)
        self._statuses.forget(news)
        return news

    def status(self) -> BatchStatus:
        return self._statuses.status(self.engine_pid)

    def outlook(self) -> RemainingEstimate:
        return outlook(
            self.batch, self._past, now(), is_running=bool(self.engine_pid and not self.batch.rest)
        )

    @cached_property
    def _past(self) -> list[Sample]:
        with Journal.open(self._workspace.journal) as journal:
            return past_samples(journal, before=self.batch.id)
