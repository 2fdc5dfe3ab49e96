"""The few tasks that a decision can concern, kept up to date so that no decision loops over all tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from taskplane.core.scheduling.precedence import Precedence
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import SETTLED, TaskStage, WorkItem
from taskplane.settings.models.config import Config


class StartOrder(NamedTuple):
    files: Mapping[str, frozenset[str]]  # The source files that each task names.
    ranks: Mapping[str, int]  # The task with the lowest rank gets a free lane first.


@dataclass
class TaskIndex:
    started_unlanded: dict[str, WorkItem] = field(default_factory=dict)  # Of any kind, not only tasks.
    unblocked: set[str] = field(default_factory=set)  # The pending tasks whose dependencies are settled.
    _tasks: Mapping[str, TaskState] = field(default_factory=dict)
    _dependents: dict[str, list[str]] = field(default_factory=dict)
    _unsettled: dict[str, int] = field(default_factory=dict)  # The number of such dependencies of each task.
    _order: StartOrder | None = field(default=None, compare=False)

    def rebuild(self, tasks: Mapping[str, TaskState]) -> None:
        """Call this after the tasks, their dependencies or the settings have changed."""
        self._tasks, self._dependents = tasks, {id: [] for id in tasks}
        self._order = None
        for id, state in tasks.items():
            needed = [other for other in state.task.dependencies if other in tasks]
            self._unsettled[id] = sum(tasks[other].stage not in SETTLED for other in needed)
            for other in needed:
                self._dependents[other].append(id)
            self._update_unblocked(id)

    def start_order(self, config: Config) -> StartOrder:
        """It is computed on demand, because a replay rebuilds the index often and never needs it."""
        if not self._order:
            order = Precedence([state.task for state in self._tasks.values()], config)
            weights = config.orchestrator.assignment.size_weights
            ranks = order.places({task.id: weights[task.size] for task in order.tasks})
            self._order = StartOrder(order.files, ranks)
        return self._order

    def direct_dependents(self, id: str) -> list[str]:
        return self._dependents.get(id, [])

    def follow(self, item: WorkItem, before: TaskStage) -> None:
        """Call this after the item's stage has been set."""
        if item.stage == "succeeded":
            self.started_unlanded.pop(item.id, None)
        else:
            self.started_unlanded[item.id] = item
        if item.id not in self._tasks:
            return
        self._update_unblocked(item.id)
        if (before in SETTLED) != (item.stage in SETTLED):
            for other in self._dependents[item.id]:
                self._unsettled[other] += 1 if before in SETTLED else -1
                self._update_unblocked(other)

    def _update_unblocked(self, id: str) -> None:
        if self._tasks[id].stage == "pending" and not self._unsettled[id]:
            self.unblocked.add(id)
        else:
            self.unblocked.discard(id)
