"""A batch for those who keep looking at it: each look reads only the events that are new."""

from functools import cached_property

from taskplane.batch.events import Event
from taskplane.batch.forecast import Sample
from taskplane.clock import now
from taskplane.engine.client import engine_pid
from taskplane.journal.layout import Layout
from taskplane.journal.outlook import Outlook, outlook, past_samples
from taskplane.journal.status import BatchStatus
from taskplane.journal.status_cache import StatusCache
from taskplane.journal.store import Journal
from taskplane.settings.workspace import Workspace


class Mirror:
    def __init__(self, workspace: Workspace, batch_id: str) -> None:
        self._workspace = workspace
        self.engine_pid = engine_pid(workspace)
        with Journal.open(workspace.journal) as journal:
            self._replay = journal.replay(batch_id)
        self.engine_pid = self.engine_pid or engine_pid(workspace)
        self.batch, self.events = self._replay.batch, self._replay.events
        self.layout = Layout.of(workspace, self.batch)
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

    def outlook(self) -> Outlook:
        return outlook(
            self.batch, self._past, now(), is_running=bool(self.engine_pid and not self.batch.rest)
        )

    @cached_property
    def _past(self) -> list[Sample]:
        with Journal.open(self._workspace.journal) as journal:
            return past_samples(journal, before=self.batch.id)
