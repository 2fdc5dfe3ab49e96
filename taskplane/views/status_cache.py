"""Caches a batch's status, and rebuilds only the tasks that events have changed."""

from collections.abc import Iterable

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.views.status import BatchStatus, batch_status
from taskplane.views.task_status import TaskStatus, task_status
from taskplane.worktrees.run_paths import RunPaths


class StatusCache:
    """Keeps the status of each task until an event changes it, for callers that ask after every event."""

    def __init__(self, batch: BatchState, paths: RunPaths) -> None:
        self._batch, self._paths = batch, paths
        self._known: dict[str, TaskStatus] = {}

    def forget(self, events: Iterable[e.Event]) -> None:
        """Drop the tasks that `events` may have changed. Call it with every event applied to the batch."""
        for event in events:
            match event:
                case e.StackChecked() | e.StackAccepted() | e.StackLanded():
                    touched: Iterable[str] = ()
                case e.StackBuilt():
                    touched = event.conflicts
                case e.TaskEvent():
                    touched = [event.task_id]
                case _:
                    touched = self._batch.tasks
            for id in touched:
                self._known.pop(id, None)

    def status(self, engine_pid: int | None) -> BatchStatus:
        blocked, tasks = self._batch.waiting_behind("failed"), []
        for id, state in self._batch.tasks.items():
            if id in blocked:  # Being blocked depends on other tasks' events, so it is not cached.
                tasks.append(task_status(self._batch, state, self._paths, blocked[id]))
                continue
            if id not in self._known:
                self._known[id] = task_status(self._batch, state, self._paths, None)
            tasks.append(self._known[id])
        return batch_status(self._batch, self._paths, engine_pid, tasks)
