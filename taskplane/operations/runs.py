"""Which runs a project has, which one is meant, and reading one. Nothing here changes a run."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from taskplane.base_branch.merged_detection import find_merged_batch
from taskplane.core.events import Event, RepositoryAdded
from taskplane.core.scheduling.forecast import Sample
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import UNDER_WAY
from taskplane.journal.store import Journal, Replay
from taskplane.operations.engine_client import engine_pid
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.files import is_locked
from taskplane.views.estimate import RemainingEstimate, estimate_remaining, past_samples
from taskplane.views.foreign_state_file import refuse_typescript_batch
from taskplane.views.status import BatchStatus, StatusCache, new_folders
from taskplane.worktrees.run_paths import RunPaths

POLL_SECONDS = 0.05
_MAX_EARLIER_BATCHES = 20

# Operations act on the `current` run. One `beside` it is found only by a task's or a question's name.
Reach = Literal["current", "beside", "past"]


class NoBatch(UserError):
    """The project has had no run yet."""


@dataclass(frozen=True)
class RunIndex:
    """The IDs of a project's runs, oldest first. A run is a batch or a planning run."""

    ids: list[str]
    batch_ids: list[str]
    current_id: str | None

    @classmethod
    def read(cls, journal: Journal) -> "RunIndex":
        return cls(journal.run_ids(), journal.batch_ids(), journal.current_id())

    @property
    def latest_planning_id(self) -> str | None:
        return next((id for id in reversed(self.ids) if id not in self.batch_ids), None)

    def reach(self, batch: BatchState) -> Reach:
        if batch.id == self.current_id:
            return "current"
        is_open = batch.id == self.batch_ids[-1] if batch.id in self.batch_ids else batch.is_unfinished
        return "beside" if is_open else "past"


class RunReader:
    """A run as the journal has it. The first use replays it, and `refresh` reads only the new events."""

    def __init__(self, workspace: Workspace, id: str) -> None:
        self.workspace, self.id = workspace, id
        self.engine_pid = engine_pid(workspace)  # As of the last refresh.

    @cached_property
    def replay(self) -> Replay:
        with Journal.open(self.workspace.journal) as journal:
            return journal.replay(self.id)

    @property
    def batch(self) -> BatchState:
        """The run's state. It is always the same object, which `refresh` updates."""
        return self.replay.batch

    @cached_property
    def paths(self) -> RunPaths:
        return RunPaths.of(self.workspace, self.batch)

    def refresh(self) -> list[Event]:
        """Apply the events that are new, and return them."""
        pid = engine_pid(self.workspace)  # First, or an engine that ends in between would seem dead.
        with Journal.open(self.workspace.journal) as journal:
            new_events = self.replay.catch_up(journal)
        self.engine_pid = pid or engine_pid(self.workspace)
        for event in new_events:
            if isinstance(event, RepositoryAdded):
                self.paths.add_repository(event.repo, event.path)
        self._statuses.forget(new_events)
        return new_events

    def fresh_batch(self) -> BatchState:
        self.refresh()
        return self.batch

    def status(self) -> BatchStatus:
        """The status as of the last refresh, from the journal alone."""
        return self._statuses.status(self.engine_pid)

    def full_status(self) -> BatchStatus:
        """The status as it is now, with what only git and the task folders can tell."""
        self.refresh()
        outside = {
            "merged": find_merged_batch(self.workspace, self.batch),
            "new_task_folders": new_folders(self.workspace, self.batch) or None,
        }
        return self.status().model_copy(update=outside)

    def outlook(self) -> RemainingEstimate:
        is_running = bool(self.engine_pid and not self.batch.idle)
        return estimate_remaining(self.batch, self._past_samples, now(), is_running=is_running)

    def is_latest_batch(self) -> bool:
        with Journal.open(self.workspace.journal) as journal:
            return self.id in journal.batch_ids()[-1:]

    def other_open_runs(self) -> list["RunReader"]:
        """The other runs that can still be changed: the latest batch, then the newest planning runs."""
        with Journal.open(self.workspace.journal) as journal:
            return [RunReader(self.workspace, id) for id in journal.open_ids() if id != self.id]

    def concurrent_statuses(self) -> list[BatchStatus]:
        """The other open runs that are unfinished or no older than the latest batch, newest first."""
        with Journal.open(self.workspace.journal) as journal:
            ids, batch_ids = journal.run_ids(), journal.batch_ids()
        recent = ids[ids.index(batch_ids[-1]) :] if batch_ids else ids[-1:]
        others = sorted(self.other_open_runs(), key=lambda run: ids.index(run.id), reverse=True)
        return [
            status
            for status in map(RunReader.full_status, others)
            if not status.integrated_at and (not status.ended_at or status.batch_id in recent)
        ]

    def is_engine_running(self) -> bool:
        return is_locked(self.workspace.engine_lock)

    def mark(self) -> int:
        """The present end of the journal, from which `tail` yields what is new."""
        with Journal.open(self.workspace.journal) as journal:
            return journal.last_seq()

    def tail(
        self, after: int, *, follow: bool = True, pause: Callable[[float], None] = time.sleep
    ) -> Iterator[Event]:
        """Yield the run's events after a mark; with `follow`, until the run is idle."""
        with Journal.open(self.workspace.journal) as journal:
            while True:
                continues = follow and self._is_active(journal)
                for seq, event in journal.events(self.id, after, outdated=True):
                    after = seq
                    yield event
                if not continues:
                    return
                pause(POLL_SECONDS)

    def wait_until_idle(self) -> None:
        with Journal.open(self.workspace.journal) as journal:
            while self._is_active(journal):
                time.sleep(POLL_SECONDS)

    def transcript(self, task_id: str, *, follow: bool = False) -> Iterator[str]:
        """Yield the lines of a task's transcript; with `follow`, until no more can come."""
        path, offset = self.paths.transcript(task_id), 0
        while True:
            continues = follow and self.is_engine_running() and self._has_work_left(task_id)
            with suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(offset)
                for line in file:
                    if line.endswith(b"\n") or not continues:
                        offset += len(line)
                        yield line.decode(errors="replace").removesuffix("\n")
            if not continues:
                return
            time.sleep(5 * POLL_SECONDS)

    def _is_active(self, journal: Journal) -> bool:
        """A run counts as active until the engine has exited, unless another run keeps the engine."""
        active_ids = journal.active_run_ids()
        return self.is_engine_running() and (self.id in active_ids or not active_ids)

    def _has_work_left(self, task_id: str) -> bool:
        batch = self.fresh_batch()
        stage = batch.statuses().get(task_id) or batch.work_item(task_id).stage
        return stage in UNDER_WAY

    @cached_property
    def _statuses(self) -> StatusCache:
        return StatusCache(self.batch, self.paths)

    @cached_property
    def _past_samples(self) -> list[Sample]:
        with Journal.open(self.workspace.journal) as journal:
            return past_samples(journal, before=self.id)


def current_run(workspace: Workspace) -> RunReader:
    """The run that is meant when none is named."""
    with Journal.open(workspace.journal) as journal:
        if id := journal.current_id():
            return RunReader(workspace, id)
    refuse_typescript_batch(workspace)
    raise NoBatch(f"no batch has run in {workspace.root}", hint="start one with `taskplane orch all`")


def run_to_follow(workspace: Workspace) -> RunReader:
    """The current run, unless that is idle while an earlier batch works on a revision."""
    current = current_run(workspace)
    with Journal.open(workspace.journal) as journal:
        active, batch_ids = journal.active_run_ids(), journal.batch_ids()
    earlier = (RunReader(workspace, id) for id in active if id in batch_ids[:-1])
    return current if current.id in active or not current.engine_pid else next(earlier, current)


def find_run_with(workspace: Workspace, find: Callable[[BatchState, str], object], name: str) -> RunReader:
    """The run in which `find` finds that task or question, or else the current run.

    Planning runs proceed concurrently with the batch, and earlier batches may wait for integration.
    """
    current = current_run(workspace)
    with Journal.open(workspace.journal) as journal:
        ids = [*journal.open_ids(), *reversed(journal.unintegrated_ids()[-_MAX_EARLIER_BATCHES:])]
    for run in [current, *(RunReader(workspace, id) for id in ids if id != current.id)]:
        with suppress(UserError):
            find(run.batch, name)
            return run
    return current
