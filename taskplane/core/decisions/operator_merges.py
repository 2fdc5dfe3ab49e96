"""What follows from a sync or a rejection. Each goes through the merge queue as a finished task does."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import SETTLED


def after_landing(batch: BatchState, landed: e.StackLanded) -> Iterator[e.Event]:
    requests = [batch.operator_merges[id].request for id in landed.task_ids if id in batch.operator_merges]
    for request in requests:
        if isinstance(request, e.TaskRejected):
            yield from _take_off(batch, request)
            continue
        for id in request.done:
            if batch.tasks[id].stage not in SETTLED:
                yield e.TaskSkipped(task_id=id, by=request.by, why=f"{request.ref} has it as done")


def replace_earlier_syncs(batch: BatchState, sync: e.SyncRequested) -> Iterator[e.Event]:
    """Otherwise a held sync would keep the batch paused, over a base that has moved on."""
    for earlier in batch.open_syncs:
        if earlier.ref == sync.ref and earlier.id != sync.id and not batch.queue.is_landing(earlier.id):
            yield e.TaskSkipped(task_id=earlier.id, by=sync.by, why=f"{sync.id} replaces it")


def _take_off(batch: BatchState, rejection: e.TaskRejected) -> Iterator[e.Event]:
    rejected, by = rejection.task_id, rejection.by
    for id in (rejected, *batch.dependents(rejected)):
        state, removal = batch.tasks[id], rejection.removals.get(id)
        if removal and state.stage == "succeeded":
            yield e.WorkTakenOff(task_id=id, work=removal.redo, is_rejected=id == rejected)
        if id == rejected:
            text = f"I have rejected this work: {rejection.reason}"
            yield e.WorkersSteered(task_ids=(id,), text=text, by=by)
            if state.stage not in SETTLED:
                yield e.TaskFailed(task_id=id, reason=f"rejected: {rejection.reason}")
            continue
        if state.stage in ("merging", "held"):
            reason = f"builds on {rejected}, which is rejected"
            yield e.TaskRequeued(task_id=id, reason=reason, cost="nothing")
        if state.work:
            text = (
                f"This task was begun on a version of {rejected} that I have rejected since. "
                "Fit the work to what the branch holds now."
            )
            yield e.WorkersSteered(task_ids=(id,), text=text, by=by)
