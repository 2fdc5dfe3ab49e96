"""The one way in which a batch changes: an event, then the decisions that follow from it."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.decisions import coordinator, holds, merging, operator_merges, recovery
from taskplane.core.decisions.after_attempt import after_attempt, after_consultation
from taskplane.core.scheduling.scheduler import Scheduler
from taskplane.core.state.batch import BatchState, revises_task
from taskplane.core.state.task import RETRIABLE


class StateMachine:
    def __init__(self, batch: BatchState) -> None:
        self.batch = batch
        self._scheduler = Scheduler(batch)

    def step(self, event: e.Event) -> list[e.Event]:
        """Apply `event` and the decisions that follow. Returns them all, to be journaled together."""
        if self._is_stale(event):
            return []
        self._apply(event)
        happened = [event]
        for decision in self._decisions(event):
            happened.append(
                holds.unless_unattended(self.batch, decision).model_copy(update={"time": event.time})
            )
            self._apply(happened[-1])
        return happened

    def _apply(self, event: e.Event) -> None:
        self.batch.apply(event)
        if isinstance(event, e.SettingsChanged) or revises_task(event):
            self._scheduler = Scheduler(self.batch)

    def _is_stale(self, event: e.Event) -> bool:
        """An outcome that is late, or that a restarted engine reads again."""
        batch, queue = self.batch, self.batch.queue
        match event:
            case e.RunnerReport():
                seen = event.offset is not None and event.offset <= batch.state_of(event.task_id).offset
                return seen or not self._is_in_lane(event)
            case e.BoxesCounted():
                boxes = batch.tasks[event.task_id].boxes
                return not self._is_in_lane(event) or event == (
                    boxes and boxes.model_copy(update={"time": event.time})
                )
            case e.NodeAwaited():
                return not self._is_in_lane(event) or event.why == batch.state_of(event.task_id).awaits_node
            case e.LanePlaced():
                state = batch.state_of(event.task_id)
                return not self._is_in_lane(event) or bool(state.node and not state.awaits_node)
            case e.LateWorkSaved():
                return str(event) in batch.state_of(event.task_id).remarks
            case e.WorkSaved():
                return event.work != batch.state_of(event.task_id).work
            case e.FoldersAdded():
                return not {*event.task_ids} <= {*batch.lacking_folders}
            case e.BaselineChecked():
                return event.commits != batch.commits
            case e.StackBuilt():
                return (
                    bool(queue.stack)
                    or event.onto != batch.tips
                    or not {*event.order} <= {*batch.stackable()}
                )
            case e.StackChecked() | e.OldTestsChecked():
                return (event.task_id, event.commits) not in ((c.task_id, c.commits) for c in queue.stack)
            case e.StackLanded():
                return not queue.intent or queue.intent.commits != event.commits
            case e.TroubleSeen(trouble=trouble):
                return (
                    bool(batch.abort) or batch.supervision.troubles.get(trouble.symptom) == trouble.evidence
                )
            case e.TroubleOver():
                return event.symptom not in batch.supervision.troubles
            case e.DeadlineReached():
                return batch.deadline.is_reached or event.until != batch.deadline.time
            case e.Notified():
                return event.through <= batch.outbox.sent
            # New settings that came with such a request may have settled the matter.
            case e.QuestionAnswered():
                return event.id not in batch.supervision.questions
            case e.TaskRetried():
                return batch.state_of(event.task_id).stage not in RETRIABLE
        return False

    def _is_in_lane(self, event: e.AttemptEvent) -> bool:
        return (
            event.attempt == self.batch.state_of(event.task_id).attempt
            and event.task_id in self.batch.lanes.values()
        )

    def _decisions(self, event: e.Event) -> Iterator[e.Event]:
        """Lazy, so that each decision is made on the state that the one before left."""
        batch = self.batch
        if isinstance(event, e.RunnerReport | e.BoxesCounted) and not isinstance(event, e.AttemptEnded):
            if isinstance(event, e.CallStarted) and batch.has_waited:  # Others may have waited for this.
                yield from self._scheduler.assignments()
            return
        if isinstance(event, e.Notified | e.MachineSlept):
            return
        if isinstance(event, e.BatchResumed):
            yield from holds.releases(batch)
        if isinstance(event, e.AttemptEnded):
            state = batch.state_of(event.task_id)
            yield from (after_consultation if state.consultation else after_attempt)(batch, state, event)
        yield from coordinator.react(batch, event)
        yield from recovery.react(batch, event)
        yield from merging.react(batch, event)
        yield from operator_merges.react(batch, event)
        yield from merging.advance(batch)
        yield from self._scheduler.assignments()
