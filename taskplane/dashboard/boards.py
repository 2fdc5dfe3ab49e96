"""The batches that pages are looking at. All pages share one reading of the journal."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from taskplane.dashboard.overview import Row, head, planning_needs, rows
from taskplane.dashboard.timeline import Span, Timeline
from taskplane.journal.store import Journal
from taskplane.operations.runs import Reach, RunIndex, RunReader
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.views.children import as_on_disk
from taskplane.views.status import BatchStatus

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
    def __init__(self, workspace: Workspace, batch_id: str, runs: RunIndex) -> None:
        self.run, self._timeline = RunReader(workspace, batch_id), Timeline()
        for event in self.run.replay.events:
            self._timeline.apply(event)
        self.status, self._runs = self.run.status(), runs
        self._snapshot, self._version = Snapshot(), tuple[object, ...]()

    @property
    def reach(self) -> Reach:
        return self._runs.reach(self.run.batch)

    def refresh(self, runs: RunIndex) -> None:
        self._runs = runs
        for event in (news := self.run.refresh()):
            self._timeline.apply(event)
        if news or self.run.engine_pid != self.status.engine_pid or self._has_lost_a_worktree():
            self.status = self.run.status()

    def _has_lost_a_worktree(self) -> bool:
        root, project = self.run.workspace.root, self.status.project
        return bool(project and any(as_on_disk(each, root) != each for each in project.children))

    def snapshot(self, planning: BatchStatus | None) -> Snapshot:
        """With the `planning` that goes on beside it."""
        run, batch, beside = self.run, self.run.batch, planning_needs(planning)
        tick = None if batch.integration else time.monotonic() // _TICK_SECONDS
        if (version := (run.replay.seq, run.engine_pid, self._runs, beside, tick)) != self._version:
            self._version = version
            self._snapshot = Snapshot(
                batch.id,
                head(run, self.status, self.reach, beside) | {"currentId": self._runs.current_id},
                rows(batch, self.status),
                self._timeline.spans(batch),
            )
        return self._snapshot


class Boards:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._runs, self._seq = RunIndex([], [], None), 0
        self._boards: dict[str, Board] = {}  # The last to be used comes last.

    def runs(self) -> RunIndex:
        """To find the current run may take a replay, which is too slow for every look."""
        with self._lock, Journal.open(self._workspace.journal) as journal:
            if (seq := journal.last_seq()) != self._seq:
                self._runs = RunIndex.read(journal)
                self._seq = seq
            return self._runs

    @contextmanager
    def look(self, batch_id: str) -> Iterator[Board]:
        """Up to date, and unchanging until the block ends."""
        if batch_id not in (runs := self.runs()).ids:
            raise NotFound("this project has no such batch")
        with self._lock:
            board = self._boards.pop(batch_id, None) or Board(self._workspace, batch_id, runs)
            board.refresh(runs)
            self._boards = dict([*self._boards.items(), (batch_id, board)][-_MOST_BOARDS:])
            yield board

    def snapshot(self, batch_id: str | None) -> Snapshot:
        """Of the current run, unless one is named."""
        runs, planning = self.runs(), None
        if not (batch_id := batch_id or runs.current_id):
            return Snapshot()
        if batch_id == runs.current_id and (id := runs.latest_planning_id) and id != batch_id:
            with self.look(id) as board:
                planning = board.status if board.reach == "beside" else None
        with self.look(batch_id) as board:
            return board.snapshot(planning)
