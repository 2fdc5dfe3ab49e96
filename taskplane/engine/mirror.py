"""A batch for those who keep looking at it: each look reads only the events that are new."""

from functools import cached_property

from taskplane.batch.events import Event
from taskplane.batch.forecast import Sample
from taskplane.batch.state import Batch
from taskplane.clock import now
from taskplane.engine.client import engine_pid
from taskplane.journal.layout import Layout
from taskplane.journal.outlook import Outlook, outlook, past_samples
from taskplane.journal.status import BatchStatus, batch_status
from taskplane.journal.store import Journal
from taskplane.settings.workspace import Workspace


class Mirror:
    def __init__(self, workspace: Workspace, batch_id: str) -> None:
        self._workspace = workspace
        self.engine_pid = engine_pid(workspace)
        with Journal.open(workspace.journal) as journal:
            rows = journal.events(batch_id)
        self.seq, self.events = rows[-1][0], [event for _, event in rows]
        self.engine_pid = self.engine_pid or engine_pid(workspace)
        self.batch = Batch.replay(self.events)
        self.layout = Layout.of(workspace, self.batch)

    def refresh(self) -> list[Event]:
        """Returns what is new."""
        pid = engine_pid(self._workspace)  # First, or an engine that ends in between would seem dead.
        with Journal.open(self._workspace.journal) as journal:
            rows = journal.events(self.batch.id, self.seq)
        self.engine_pid = pid or engine_pid(self._workspace)
        for seq, event in rows:
            self.seq = seq
            self.batch.apply(event)
            self.events.append(event)
        return [event for _, event in rows]

    def status(self) -> BatchStatus:
        return batch_status(self.batch, self.layout, self.engine_pid)

    def outlook(self) -> Outlook:
        return outlook(
            self.batch, self._past, now(), is_running=bool(self.engine_pid and not self.batch.rest)
        )

    @cached_property
    def _past(self) -> list[Sample]:
        with Journal.open(self._workspace.journal) as journal:
            return past_samples(journal, before=self.batch.id)
