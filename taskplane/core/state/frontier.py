"""The few tasks that a decision can concern, kept at hand so that none goes through them all."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from taskplane.core.state.task import SETTLED, TaskStage, TaskState


@dataclass
class Frontier:
    # Something has happened to them, and they have not succeeded. Errands and consultations too.
    stirred: dict[str, TaskState] = field(default_factory=dict)
    unblocked: set[str] = field(default_factory=set)  # Pending, with every dependency settled.
    _tasks: Mapping[str, TaskState] = field(default_factory=dict)
    _dependents: dict[str, list[str]] = field(default_factory=dict)
    _unsettled: dict[str, int] = field(default_factory=dict)  # How many of its dependencies are.

    def survey(self, tasks: Mapping[str, TaskState]) -> None:
        """After the tasks or their dependencies have changed."""
        self._tasks, self._dependents = tasks, {id: [] for id in tasks}
        for id, state in tasks.items():
            needed = [other for other in state.task.dependencies if other in tasks]
            self._unsettled[id] = sum(tasks[other].stage not in SETTLED for other in needed)
            for other in needed:
                self._dependents[other].append(id)
            self._place(id)

    def follow(self, state: TaskState, before: TaskStage) -> None:
        """After each of its events."""
        id = state.task.id
        if state.stage == "succeeded":
            self.stirred.pop(id, None)
        else:
            self.stirred[id] = state
        if state.stage == before or id not in self._tasks:
            return
        self._place(id)
        if change := (before in SETTLED) - (state.stage in SETTLED):
            for other in self._dependents[id]:
                self._unsettled[other] += change
                self._place(other)

    def _place(self, id: str) -> None:
        if self._tasks[id].stage == "pending" and not self._unsettled[id]:
            self.unblocked.add(id)
        else:
            self.unblocked.discard(id)
