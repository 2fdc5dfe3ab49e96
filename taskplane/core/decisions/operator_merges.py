"""An errand is a merge that the operator asks for: a sync, or a rejection.

It goes through the queue as a finished task does, and has no worker to go back to.
"""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import SETTLED


def react(batch: BatchState, event: e.Event) -> Iterator[e.Event]:
    if isinstance(event, e.StackLanded):
        for id in event.task_ids:
            if isinstance(errand := batch.state_of(id).errand, e.TaskRejected):
                yield from _take_off(batch, errand)
            elif errand:
                for each in (each for each in errand.done if batch.tasks[each].stage not in SETTLED):
                    yield e.TaskSkipped(task_id=each, by=errand.by, why=f"{errand.ref} has it as done")
    elif isinstance(event, e.SyncRequested):
        # Otherwise the one that is held would keep the batch paused, over a base that has moved on.
        for earlier in batch.open_syncs:
            if earlier.ref == event.ref and earlier.id != event.id and not batch.queue.is_landing(earlier.id):
                yield e.TaskSkipped(task_id=earlier.id, by=event.by, why=f"{event.id} replaces it")


def _take_off(batch: BatchState, rejection: e.TaskRejected) -> Iterator[e.Event]:
    rejected, by = rejection.task_id, rejection.by
    for id in (rejected, *batch.dependents(rejected)):
        state, removal = batch.tasks[id], rejection.removals.get(id)
        if removal and state.stage == "succeeded":
            yield e.WorkTakenOff(task_id=id, work=removal.redo, is_rejected=id == rejected)
        if id == rejected:
            yield e.WorkersSteered(
                task_ids=(id,), text=f"I have rejected this work: {rejection.reason}", by=by
            )
            if state.stage not in SETTLED:
                yield e.TaskFailed(task_id=id, reason=f"rejected: {rejection.reason}")
            continue
        if state.stage in ("merging", "held"):
            yield e.TaskRequeued(
                task_id=id, reason=f"builds on {rejected}, which is rejected", cost="nothing"
            )
        if state.work:
            text = (
                f"This task was begun on a version of {rejected} that I have rejected since. "
                "Fit the work to what the branch holds now."
            )
            yield e.WorkersSteered(task_ids=(id,), text=text, by=by)
