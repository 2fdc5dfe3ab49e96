"""The status for those who keep asking for it: only the tasks that events have touched are done again."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.views.status import BatchStatus, TaskStatus, batch_status, task_status
from taskplane.worktrees.run_paths import RunPaths

T = TypeVar("T")
_TASKS = '\n  "tasks": ['  # No string in JSON has a line break.


class _Cache(Generic[T]):
    def __init__(self, batch: BatchState, layout: RunPaths) -> None:
        self._batch, self._layout = batch, layout
        self._known: dict[str, T] = {}

    def forget(self, events: Iterable[e.Event]) -> None:
        """Call it with all that is applied to the batch."""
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

    def _tasks(self, form: Callable[[TaskStatus], T]) -> list[T]:
        blocked, found = self._batch.behind("failed"), []
        for id, state in self._batch.tasks.items():
            if id in blocked:  # That goes by the events of others, so it is not kept.
                found.append(form(task_status(self._batch, state, self._layout, blocked[id])))
                continue
            if id not in self._known:
                self._known[id] = form(task_status(self._batch, state, self._layout, None))
            found.append(self._known[id])
        return found


class StatusCache(_Cache[TaskStatus]):
    def status(self, engine_pid: int | None) -> BatchStatus:
        return batch_status(self._batch, self._layout, engine_pid, self._tasks(lambda task: task))


class StatusText(_Cache[str]):
    """For the state file. As text, a task takes a sixth of the memory, and is not serialised each time."""

    def json(self, engine_pid: int | None) -> str:
        rest = batch_status(self._batch, self._layout, engine_pid, []).model_dump_json(indent=2)
        if not (tasks := self._tasks(_indented)):
            return rest
        head, opening, tail = rest.partition(_TASKS)
        tasks[0] = head + opening + tasks[0]  # So that the megabytes in between are copied only once.
        tasks[-1] += f"\n  {tail}"
        return ",".join(tasks)


def _indented(task: TaskStatus) -> str:
    return f"\n{task.model_dump_json(indent=2)}".replace("\n", "\n    ")
