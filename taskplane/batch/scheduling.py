"""Which tasks start next, and in which lanes."""

from taskplane.batch.events import TaskAssigned
from taskplane.batch.graph import chain_weights
from taskplane.batch.scopes import source_files
from taskplane.batch.state import SETTLED, Batch, TaskState


class Scheduler:
    """Holds what is worth computing once for a given set of tasks and settings."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        assignment = batch.config.orchestrator.assignment
        tasks = [state.task for state in batch.tasks.values()]
        by_scope = assignment.strategy == "affinity-first"
        self._files = {task.id: source_files(task) if by_scope else frozenset() for task in tasks}
        self._chains = chain_weights(tasks, self._files, assignment.size_weights)

    def assignments(self) -> list[TaskAssigned]:
        batch = self._batch
        room = batch.max_lanes - len(batch.lanes)
        if room <= 0 or not batch.tips or not batch.starts_work:
            return []
        chosen = sorted(self._ready(), key=lambda state: -self._chains[state.task.id])[:room]
        free = (lane for lane in range(1, batch.max_lanes + 1) if lane not in batch.lanes)
        return [TaskAssigned(task_id=s.task.id, attempt=s.attempt + 1, lane=next(free)) for s in chosen]

    def _ready(self) -> list[TaskState]:
        batch = self._batch
        # A stuck task holds no file and no wave, so it never stops the others.
        stuck = batch.behind("failed", "held")
        waiting = [s for id, s in batch.tasks.items() if s.stage == "pending" and id not in stuck]
        active = [batch.tasks[id] for id in (*batch.lanes.values(), *batch.queue)]
        last_wave = batch.last_wave
        if batch.schedule == "waves":
            last_wave = min([last_wave, *(state.wave for state in waiting + active)])

        claimed = {file for state in active for file in self._files[state.task.id]}
        ready = []
        for state in waiting:
            files = self._files[state.task.id]
            if (
                state.wave <= last_wave
                and not state.unsaved
                and claimed.isdisjoint(files)
                and all(other.stage in SETTLED for other in batch.dependencies(state))
            ):
                ready.append(state)
            claimed |= files
        return ready
