"""Every decision in a batch is made here."""

from collections.abc import Iterator

from taskplane.batch import events as e
from taskplane.batch.scheduling import Scheduler
from taskplane.batch.state import Batch, TaskState

# A lost lane costs no retry, but a task that keeps killing its lane must still end.
MAX_LOSSES = 10


class Core:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._scheduler = Scheduler(batch)

    def step(self, event: e.Event) -> list[e.Event]:
        """Apply `event` and the decisions that follow. Returns them all, to be journaled together."""
        if self._is_stale(event):
            return []
        self.batch.apply(event)
        if isinstance(event, e.SettingsChanged | e.TaskRetried):
            self._scheduler = Scheduler(self.batch)
        happened = [event]
        for decision in self._decisions(event):
            happened.append(decision.model_copy(update={"time": event.time}))
            self.batch.apply(happened[-1])
        return happened

    def _is_stale(self, event: e.Event) -> bool:
        """A report that is late, or that a restarted engine reads again."""
        if not isinstance(event, e.AttemptEvent):
            return False
        state = self.batch.tasks[event.task_id]
        if event.attempt != state.attempt:
            return True
        in_lane = event.task_id in self.batch.lanes.values()
        match event:
            case e.Report():
                return not in_lane or (event.offset is not None and event.offset <= state.offset)
            case e.BoxesCounted():
                seen = state.boxes and state.boxes.model_copy(update={"time": event.time})
                return not in_lane or event == seen
            case e.MergeAccepted() | e.MergeRefused() | e.TaskLanded():
                return state.stage != "merging"
        return False

    def _decisions(self, event: e.Event) -> Iterator[e.Event]:
        """Lazy, so that each decision is made on the state that the one before left."""
        match event:
            case e.AttemptEnded() if self.batch.tasks[event.task_id].stage == "running":
                yield self._after_setback(self.batch.tasks[event.task_id], event)
            case e.MergeRefused():
                yield e.TaskHeld(task_id=event.task_id, reason=event.reason)
            case e.AttemptBegan() | e.CallEnded() | e.BoxesCounted():
                return
        yield from self._scheduler.assignments()

    def _after_setback(self, state: TaskState, ending: e.AttemptEnded) -> e.Event:
        id, failure = state.task.id, self.batch.config.orchestrator.failure
        if ending.outcome == "interrupted" and not self.batch.starts_work:
            return e.TaskRequeued(task_id=id, reason="stopped before it finished", cost="nothing")
        if ending.outcome == "interrupted" and state.losses < MAX_LOSSES:
            return e.TaskRequeued(task_id=id, reason=ending.reason, cost="loss")
        if ending.outcome == "crashed" and state.retries < failure.max_retries:
            return e.TaskRequeued(task_id=id, reason=ending.reason, cost="retry")
        last_wave = {"skip-dependents": None, "stop-wave": state.wave, "stop-all": -1}[
            failure.on_task_failure
        ]
        return e.TaskFailed(task_id=id, reason=ending.reason, last_wave=last_wave)
