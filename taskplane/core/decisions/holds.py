"""When a task waits for the operator because of its agent or its cost, and when it is let go."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState


def hold_after(batch: BatchState, state: TaskState, ending: e.AttemptEnded) -> e.TaskHeld | None:
    if ending.hold:
        return e.TaskHeld(task_id=state.task.id, cause=ending.hold, reason=ending.reason)
    if ending.outcome == "out_of_money" and batch.task_budget_left(state) == 0:
        budget = batch.config.orchestrator.budget.task_usd
        reason = f"it has cost ${state.spent_usd:.2f}, and budget.taskUsd is {budget:g}"
        return e.TaskHeld(task_id=state.task.id, cause="budget", reason=reason)
    return None


def unless_unattended(batch: BatchState, decision: e.Event) -> e.Event:
    """A hold is a failure in a hands-off run, and for an extension, which may keep nothing waiting."""
    if not isinstance(decision, e.TaskHeld):
        return decision
    asked = batch.state_of(decision.task_id).consultation
    fails = batch.is_hands_off or (asked and asked.is_extension)
    return e.TaskFailed(task_id=decision.task_id, reason=decision.reason) if fails else decision


def releases(batch: BatchState) -> Iterator[e.Event]:
    """On a resume, whatever the operator may have mended is tried again."""
    for id, state in batch.everything.items():
        lacks_money = state.hold == "budget" and batch.task_budget_left(state) == 0
        if state.stage == "held" and state.hold in e.ENDED_BY_RESUMING and not lacks_money:
            yield (
                e.MergeRequeued(task_id=id)
                if state.held_in_queue
                else e.TaskRequeued(task_id=id, reason="is no longer held", cost="nothing")
            )
