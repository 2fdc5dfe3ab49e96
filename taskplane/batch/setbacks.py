"""What becomes of a task whose worker did not get it landed."""

from taskplane.batch import events as e
from taskplane.batch.holds import hold_after
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState

# A lost lane costs no retry, but a task that keeps killing its lane must still end.
MAX_LOSSES = 10


def after_attempt(batch: Batch, state: TaskState, ending: e.AttemptEnded) -> e.Event:
    id = state.task.id
    if hold := hold_after(batch, state, ending):
        return hold
    if ending.outcome == "out_of_money":
        what = "the batch's budget" if batch.over_budget else "its share of the batch's budget"
        return e.TaskRequeued(task_id=id, reason=f"stopped: {what} is spent", cost="nothing")
    if ending.outcome == "interrupted" and not batch.starts_work:
        return e.TaskRequeued(task_id=id, reason="stopped before it finished", cost="nothing")
    if ending.outcome == "interrupted" and state.losses < MAX_LOSSES:
        return e.TaskRequeued(task_id=id, reason=ending.reason, cost="loss")
    return (retry_or_fail if ending.outcome == "crashed" else _fail)(batch, state, ending.reason)


def retry_or_fail(batch: Batch, state: TaskState, reason: str) -> e.Event:
    if state.retries < batch.config.orchestrator.failure.max_retries:
        return e.TaskRequeued(task_id=state.task.id, reason=reason, cost="retry")
    return _fail(batch, state, reason)


def _fail(batch: Batch, state: TaskState, reason: str) -> e.Event:
    last_waves = {"skip-dependents": None, "stop-wave": state.wave, "stop-all": -1}
    last_wave = last_waves[batch.config.orchestrator.failure.on_task_failure]
    return e.TaskFailed(task_id=state.task.id, reason=reason, last_wave=last_wave)
