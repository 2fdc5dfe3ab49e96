"""The batches that pages are looking at. All pages share one reading of the journal."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from taskplane.dashboard.overview import Row, head, row
from taskplane.dashboard.timeline import Span, Timeline
from taskplane.engine.mirror import Mirror
from taskplane.errors import UserError
from taskplane.journal.store import Journal
from taskplane.settings.workspace import Workspace

_MOST_BOARDS = 4
_TICK_SECONDS = 5  # The time left changes with no event, and the branch can be deleted with none.


class NotFound(UserError):
    pass


@dataclass(frozen=True)
class Snapshot:
    batch_id: str | None = None
    head: dict[str, Any] | None = None
    rows: dict[str, Row] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)


class Board:
    def __init__(self, workspace: Workspace, batch_id: str) -> None:
        self.mirror, self._timeline = Mirror(workspace, batch_id), Timeline()
        for event in self.mirror.events:
            self._timeline.apply(event)
        self.status, self.is_latest = self.mirror.status(), True
        self._snapshot, self._version = Snapshot(), tuple[object, ...]()

    def refresh(self, *, is_latest: bool) -> None:
        self.is_latest = is_latest
        for event in (news := self.mirror.refresh()):
            self._timeline.apply(event)
        if news or self.mirror.engine_pid != self.status.engine_pid:
            self.status = self.mirror.status()

    def snapshot(self) -> Snapshot:
        mirror, batch = self.mirror, self.mirror.batch
        tick = None if batch.integration else time.monotonic() // _TICK_SECONDS
        if (version := (mirror.seq, mirror.engine_pid, self.is_latest, tick)) != self._version:
            self._version = version
            self._snapshot = Snapshot(
                batch.id,
                head(mirror, self.status, is_latest=self.is_latest),
                {task.task_id: row(task, batch.tasks[task.task_id].wave) for task in self.status.tasks},
                self._timeline.spans(batch),
            )
        return self._snapshot


class Boards:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._boards: dict[str, Board] = {}  # The last to be used comes last.

    def ids(self) -> list[str]:
        with Journal.open(self._workspace.journal) as journal:
            return journal.batch_ids()

    @contextmanager
    def look(self, batch_id: str) -> Iterator[Board]:
        """Up to date, and unchanging until the block ends."""
        if batch_id not in (ids := self.ids()):
            raise NotFound("this project has no such batch")
        with self._lock:
            board = self._boards.pop(batch_id, None) or Board(self._workspace, batch_id)
            board.refresh(is_latest=batch_id == ids[-1])
            self._boards = dict([*self._boards.items(), (batch_id, board)][-_MOST_BOARDS:])
            yield board

    def snapshot(self, batch_id: str | None) -> Snapshot:
        """Of the latest batch, unless one is named."""
        if not (batch_id := batch_id or next(reversed(self.ids()), None)):
            return Snapshot()
        with self.look(batch_id) as board:
            return board.snapshot()
