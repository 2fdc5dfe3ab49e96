"""Which tasks may start on prerequisites that have finished, while those are still being checked."""

from collections.abc import Iterable

from taskplane.core.events import Commits, EarlyBase
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import SETTLED

FinishedWork = dict[str, Commits]  # By task, with each after the tasks that it builds on.


def early_candidates(batch: BatchState) -> dict[str, FinishedWork]:
    """Return the pending tasks that could start early, each with the work that it would start on."""
    most = batch.early_start_depth
    depths, found = _depths(batch) if most else {}, {}
    for id in {id: None for finished in depths for id in batch.task_index.direct_dependents(finished)}:
        state = batch.tasks[id]
        needed = [other.id for other in batch.dependencies(id) if other.stage not in SETTLED]
        is_ready = state.stage == "pending" and all(depths.get(other, most + 1) <= most for other in needed)
        if is_ready and not (state.open_revision or state.take_over):
            works = _finished_work(batch, needed, depths)
            base = current_base(batch, state, works)
            if not base or base.commits:  # Otherwise they are known to conflict.
                found[id] = works
    return found


def current_base(batch: BatchState, state: TaskState, works: FinishedWork) -> EarlyBase | None:
    """Return the base that was merged for the task, unless the branch or the work has changed since."""
    base = state.early.next_base
    return base if base and (base.onto, base.works) == (batch.tips, works) else None


def _depths(batch: BatchState) -> dict[str, int]:
    """Map each task that others may start on to the length of the chain of unlanded tasks that it ends."""
    depths: dict[str, int] = {}
    finished = [batch.tasks[id] for id in batch.stackable() if id in batch.tasks]
    for state in sorted(finished, key=lambda state: state.wave):
        # A merger's resolution or a revision may yet be dropped, and withdrawn work may not come back.
        is_final = not (state.merge.resolution or state.open_revision or state.id in batch.withdrawn_work)
        if is_final and depths.keys() >= {*state.early.builds_on}:
            depths[state.id] = 1 + max((depths[id] for id in state.early.builds_on), default=0)
    return depths


def _finished_work(batch: BatchState, ids: Iterable[str], depths: dict[str, int]) -> FinishedWork:
    found, due = set[str](), list(ids)
    while due:
        if (id := due.pop()) not in found:
            found.add(id)
            due += batch.builds_on(id)
    return {id: batch.tasks[id].work for id in sorted(found, key=lambda id: (depths[id], id))}
