"""The status for those who keep asking for it: only the tasks that events have touched are done again."""

from collections.abc import Iterable

from taskplane.batch import events as e
from taskplane.batch.state import Batch
from taskplane.journal.layout import Layout
from taskplane.journal.status import BatchStatus, TaskStatus, batch_status


class StatusCache:
    def __init__(self, batch: Batch, layout: Layout) -> None:
        self._batch, self._layout = batch, layout
        self._known: dict[str, TaskStatus] = {}

    def forget(self, events: Iterable[e.Event]) -> None:
        """Call it with all that is applied to the batch."""
        for event in events:
            match event:
                case e.StackChecked() | e.StackAccepted() | e.StackLanded():
                    pass
                case e.StackBuilt():
                    for id in event.conflicts:
                        self._known.pop(id, None)
                case e.TaskEvent():
                    self._known.pop(event.task_id, None)
                case _:
                    self._known.clear()

    def status(self, engine_pid: int | None) -> BatchStatus:
        status = batch_status(self._batch, self._layout, engine_pid, self._known)
        # Whether a task is blocked goes by the events of others.
        self._known = {task.task_id: task for task in status.tasks if task.status != "blocked"}
        return status
