"""The one way in which a batch changes: an event, and then the decisions that follow from it."""

from taskplane.core import events as e
from taskplane.core.decisions.after_event import decisions_after
from taskplane.core.decisions.holds import fail_if_unattended
from taskplane.core.decisions.recovery import with_playbook_flags
from taskplane.core.reducer.apply import apply
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import RETRIABLE


def step(batch: BatchState, event: e.Event) -> list[e.Event]:
    """Apply the event and the decisions that follow. Returns them all, to be journaled together."""
    if _is_stale(batch, event):
        return []
    if isinstance(event, e.AttemptEnded):
        event = with_playbook_flags(event)
    apply(batch, event)
    happened = [event]
    for decision in decisions_after(batch, event):
        decision = fail_if_unattended(batch, decision).model_copy(update={"time": event.time})
        apply(batch, decision)
        happened.append(decision)
    return happened


def _is_stale(batch: BatchState, event: e.Event) -> bool:
    """Whether the event comes too late to count, or is one that a restarted engine has read again."""
    queue, recovery = batch.queue, batch.recovery
    match event:
        case e.LateWorkSaved():
            return any(_is_repeat(event, known) for known in batch.work_item(event.task_id).late_work)
        case e.AttemptEvent():
            return _is_stale_report(batch, event)
        case e.WorkSaved():
            return event.work != batch.merge_item(event.task_id).work
        case e.FoldersAdded():
            return not {*event.task_ids} <= {*batch.awaiting_folders}
        case e.BaselineChecked():
            return event.commits != batch.commits
        case e.StackBuilt():
            return bool(queue.stack) or event.onto != batch.tips or not {*event.order} <= {*batch.stackable()}
        case e.StackChecked() | e.OldTestsChecked():
            stacked = ((candidate.task_id, candidate.commits) for candidate in queue.stack)
            return (event.task_id, event.commits) not in stacked
        case e.StackLanded():
            return not queue.intent or queue.intent.commits != event.commits
        case e.TroubleSeen(trouble=trouble):
            return bool(batch.abort) or recovery.troubles.get(trouble.symptom) == trouble.evidence
        case e.TroubleOver():
            return event.symptom not in recovery.troubles
        case e.DeadlineReached():
            return batch.deadline.is_reached or event.until != batch.deadline.time
        case e.Notified():
            return event.through <= batch.notifications.sent
        # New settings that came with one of these requests may have dealt with it already.
        case e.QuestionAnswered():
            return event.id not in recovery.questions
        case e.TaskRetried():
            return batch.work_item(event.task_id).stage not in RETRIABLE
    return False


def _is_stale_report(batch: BatchState, event: e.AttemptEvent) -> bool:
    attempt = batch.work_item(event.task_id).last_attempt
    if event.attempt != attempt.number or event.task_id not in batch.lanes.values():
        return True
    match event:
        case e.RunnerReport():
            return event.offset is not None and event.offset <= attempt.offset
        case e.BoxesCounted():
            return _is_repeat(event, batch.tasks[event.task_id].boxes)
        case e.NodeAwaited():
            return event.why == attempt.awaits_node
        case e.LanePlaced():
            return bool(attempt.node and not attempt.awaits_node)
    return False


def _is_repeat(event: e.Event, known: e.Event | None) -> bool:
    return known is not None and event == known.model_copy(update={"time": event.time})
