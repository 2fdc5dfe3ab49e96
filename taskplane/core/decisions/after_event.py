"""Which decisions follow from which event.

The functions in this package are generators. Each decision is applied before the next is asked for, so it
is made on the state that the one before left.
"""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.decisions import (
    after_attempt,
    coordinator,
    early_starts,
    holds,
    merging,
    operator_merges,
    recovery,
    revisions,
)
from taskplane.core.scheduling.scheduler import assign_lanes
from taskplane.core.scheduling.start_rules import open_wave
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import ConsultationState


def decisions_after(batch: BatchState, event: e.Event) -> Iterator[e.Event]:
    if isinstance(event, e.CallStarted) and batch.has_waited:  # Other tasks may have waited for this agent.
        yield from assign_lanes(batch)
    is_report = isinstance(event, e.RunnerReport | e.BoxesCounted) and not isinstance(event, e.AttemptEnded)
    if is_report or isinstance(event, e.Notified | e.MachineSlept):
        return  # These free no lane, and do not move the merge queue.
    yield from _reactions(batch, event)
    yield from merging.advance(batch)
    yield from early_starts.requeue_if_prerequisite_lost(batch)
    yield from revisions.drop_ended_revisions(batch)
    yield from _end_waves(batch)
    yield from assign_lanes(batch)


def _end_waves(batch: BatchState) -> Iterator[e.Event]:
    if batch.schedule != "waves":
        return
    for index in sorted({*range(open_wave(batch))} - batch.ended_waves):
        states = [batch.tasks[id] for id in batch.waves[index]]
        if all(state.stage == "pending" for state in states):
            continue  # The wave waits for a task that has failed, and may still run after a retry.
        landed = tuple(state.id for state in states if state.stage == "succeeded")
        others = tuple(state.id for state in states if state.stage != "succeeded")
        yield e.WaveEnded(number=index + 1, total=len(batch.waves), landed=landed, not_landed=others)


def _reactions(batch: BatchState, event: e.Event) -> Iterator[e.Event]:
    match event:
        case e.AttemptEnded():
            item = batch.work_item(event.task_id)
            if isinstance(item, ConsultationState):
                yield from after_attempt.after_consultation(batch, item, event)
                yield from coordinator.after_attempt(batch, item)
            else:
                yield from after_attempt.after_work(batch, batch.merge_item(item.id), event)
            if item.stage == "merging" and item.last_attempt.role == "worker":
                yield from early_starts.tell_of_repair(batch, batch.tasks[item.id])
        case e.TaskSkipped() if event.task_id in batch.consultations:
            yield from coordinator.fail_asker(batch, batch.consultations[event.task_id])
        case e.TaskRetried(fresh=False, revision=None):
            yield from merging.requeue_if_finished(batch, event.task_id)
        case e.BatchResumed():
            yield from holds.release(batch)
        case e.SyncRequested():
            yield from operator_merges.replace_earlier_syncs(batch, event)
        case e.QuestionAnswered():
            yield from recovery.follow_answer(batch, event)
        case e.AutonomyChanged() | e.SettingsChanged():
            yield from recovery.answer_allowed_questions(batch)
        case e.ConfigEdited():
            trouble = e.Trouble(symptom="config_edited", evidence="the config has changed")
            yield from recovery.recover(batch, trouble)
            yield from recovery.answer_allowed_questions(batch)
        case e.TroubleSeen():
            yield from recovery.recover(batch, event.trouble)
        case e.ActionFailed():
            yield from recovery.recover_action(batch, event)
        case e.StackBuilt():
            yield from merging.recover_unmerged(batch, event)
        case e.StackLanded():
            yield from merging.mark_landed(batch, event)
            yield from operator_merges.after_landing(batch, event)
        case e.BranchesMoved():
            yield from merging.follow_git(batch, event)
        case e.TasksAdded() | e.ChildrenReplanned():
            yield from coordinator.after_planning(batch, event)
