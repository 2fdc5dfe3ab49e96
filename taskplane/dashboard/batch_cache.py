"""The batches that open pages are showing. All pages share one replay of the journal."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from taskplane.dashboard.overview import Row, batch_header, planning_needs, task_rows
from taskplane.dashboard.timeline import Span, Timeline
from taskplane.journal.store import Journal
from taskplane.operations.engine_client import engine_pid
from taskplane.operations.runs import Reach, RunIndex, RunReader
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.views.history import BatchRecord, batch_history
from taskplane.views.status import BatchStatus

_MAX_BATCHES = 4
_TICK_SECONDS = 2  # Times change, a command may start, and the branch can be deleted, without any event.


class NotFound(UserError):
    """An error that the server answers with status 404."""


@dataclass(frozen=True)
class Snapshot:
    batch_id: str | None = None
    head: dict[str, Any] | None = None
    rows: dict[str, Row] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)


def _tick() -> float:
    return time.monotonic() // _TICK_SECONDS


class CachedBatch:
    """One batch's replay, status and timeline, updated as events arrive."""

    def __init__(self, workspace: Workspace, batch_id: str, runs: RunIndex) -> None:
        self.run, self._timeline = RunReader(workspace, batch_id), Timeline()
        for event in self.run.replay.events:
            self._timeline.apply(event)
        self.status, self._runs, self._tick = self.run.status(), runs, _tick()
        self._snapshot, self._version = Snapshot(), tuple[object, ...]()

    @property
    def reach(self) -> Reach:
        return self._runs.reach(self.run.batch)

    def refresh(self, runs: RunIndex) -> None:
        self._runs = runs
        for event in (news := self.run.refresh()):
            self._timeline.apply(event)
        if news or self.run.engine_pid != self.status.engine_pid or self._tick != _tick():
            self.status, self._tick = self.run.status(), _tick()

    def snapshot(self, planning: BatchStatus | None) -> Snapshot:
        """Return what the page shows. `planning` is the status of a concurrent planning run, if any."""
        run, batch, beside = self.run, self.run.batch, planning_needs(planning)
        if (version := (run.replay.seq, run.engine_pid, self._runs, beside, self._tick)) != self._version:
            self._version = version
            head = batch_header(run, self.status, self.reach, beside) | {"currentId": self._runs.current_id}
            rows = task_rows(batch, self.status, self.reach)
            self._snapshot = Snapshot(batch.id, head, rows, self._timeline.spans(batch))
        return self._snapshot


class BatchCache:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._runs, self._seq = RunIndex([], [], None), 0
        self._batches: dict[str, CachedBatch] = {}  # The most recently used is last.
        self._history: tuple[object, list[BatchRecord]] = (None, [])

    def runs(self) -> RunIndex:
        """Return the index of runs. It is cached, as finding the current run may need a replay."""
        with self._lock, Journal.open(self._workspace.journal) as journal:
            if (seq := journal.last_seq()) != self._seq:
                self._runs = RunIndex.read(journal)
                self._seq = seq
            return self._runs

    def history(self, limit: int) -> list[BatchRecord]:
        """Return the latest runs. They are cached, as the page polls and each needs a replay."""
        with Journal.open(self._workspace.journal) as journal:
            is_engine_running = partial(engine_pid, self._workspace)
            if (version := (journal.last_seq(), is_engine_running(), limit)) != self._history[0]:
                self._history = version, batch_history(self._workspace, journal, is_engine_running, limit)
        return self._history[1]

    @contextmanager
    def locked(self, batch_id: str) -> Iterator[CachedBatch]:
        """Yield the batch, up to date. It does not change until the block ends."""
        if batch_id not in (runs := self.runs()).ids:
            raise NotFound("this project has no such batch")
        with self._lock:
            cached = self._batches.pop(batch_id, None) or CachedBatch(self._workspace, batch_id, runs)
            cached.refresh(runs)
            self._batches = dict([*self._batches.items(), (batch_id, cached)][-_MAX_BATCHES:])
            yield cached

    def snapshot(self, batch_id: str | None) -> Snapshot:
        """Return a snapshot of the named run, or else of the current one."""
        runs, planning = self.runs(), None
        if not (batch_id := batch_id or runs.current_id):
            return Snapshot()
        if batch_id == runs.current_id and (id := runs.latest_planning_id) and id != batch_id:
            with self.locked(id) as cached:
                planning = cached.status if cached.reach == "beside" else None
        with self.locked(batch_id) as cached:
            return cached.snapshot(planning)
