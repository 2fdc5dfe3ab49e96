"""When work is held for the operator because of its agent or its cost, and when it is released."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import MergeItem, WorkItem


def hold_after(batch: BatchState, item: WorkItem, ending: e.AttemptEnded) -> e.TaskHeld | None:
    if ending.hold:
        return e.TaskHeld(task_id=item.id, cause=ending.hold, reason=ending.reason)
    if ending.outcome == "out_of_money" and batch.task_budget_left(item) == 0:
        budget = batch.config.orchestrator.budget.task_usd
        reason = f"it has cost ${item.spent_usd:.2f}, and budget.taskUsd is {budget:g}"
        return e.TaskHeld(task_id=item.id, cause="budget", reason=reason)
    return None


def fail_if_unattended(batch: BatchState, decision: e.Event) -> e.Event:
    """Turn a hold into a failure in an unattended run, and for an extension, which nothing may wait for."""
    if not isinstance(decision, e.TaskHeld):
        return decision
    asked = batch.consultations.get(decision.task_id)
    if batch.crossrepo.is_unattended or (asked and asked.consultation.is_extension):
        return e.TaskFailed(task_id=decision.task_id, reason=decision.reason)
    return decision


def release(batch: BatchState) -> Iterator[e.Event]:
    """On a resume, try again whatever the operator may have fixed."""
    for id, item in batch.work_items.items():
        lacks_money = item.hold == "budget" and batch.task_budget_left(item) == 0
        if item.stage != "held" or item.hold not in e.ENDED_BY_RESUMING or lacks_money:
            continue
        if isinstance(item, MergeItem) and item.merge.was_held:
            yield e.MergeRequeued(task_id=id)
        else:
            yield e.TaskRequeued(task_id=id, reason="is no longer held", cost="nothing")
