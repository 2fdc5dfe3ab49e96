"""What the end of an attempt means for a consultation."""

from collections.abc import Iterator

from taskplane.batch import events as e
from taskplane.batch.holds import hold_after
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState
from taskplane_supervisor.policy import costs_retry

_MOST_ATTEMPTS = 10  # Up to here, a lost runner costs no retry.


def after_consultation(batch: Batch, state: TaskState, ending: e.AttemptEnded) -> Iterator[e.Event]:
    """No supervisor is asked: there is no work to save, and the matter would be the same."""
    id, outcome = state.task.id, ending.outcome
    if state.stage != "running":
        return
    if hold := hold_after(batch, state, ending):
        yield hold
    elif outcome in ("finished", "held", "stopped", "out_of_money") or not batch.starts_work:
        yield e.TaskRequeued(task_id=id, reason="stopped before it answered", cost="nothing")
    elif not costs_retry(outcome) and state.attempt < _MOST_ATTEMPTS:
        yield e.TaskRequeued(task_id=id, reason=ending.reason, cost="loss")
    elif outcome != "gave_up" and state.retries < batch.config.orchestrator.failure.max_retries:
        yield e.TaskRequeued(task_id=id, reason=ending.reason, cost="retry")
    else:
        yield e.TaskFailed(task_id=id, reason=ending.reason)
