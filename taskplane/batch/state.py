"""What a batch's events add up to. Applying an event never decides anything."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from taskplane.batch import events as e
from taskplane.batch.names import Names
from taskplane.packets.task import Task
from taskplane.settings.config import Schedule

Status = Literal["pending", "running", "merging", "succeeded", "failed", "blocked", "skipped", "held"]
SETTLED = ("succeeded", "skipped")


@dataclass
class TaskState:
    task: Task
    wave: int
    stage: Status = "pending"  # Never "blocked": that follows from the dependencies.
    reason: str = ""
    feedback: str = ""  # For the next worker: why the last attempt did not land.
    revised_prompt: str | None = None
    attempt: int = 0
    lane: int | None = None  # The latest attempt's.
    offset: int = 0
    retries: int = 0
    losses: int = 0
    boxes: e.BoxesCounted | None = None
    work: e.Commits = field(default_factory=dict)
    unsaved: bool = False  # `work` is pinned, but not yet on the saved branch.
    saved_branch: str | None = None
    fresh: bool = False  # The next attempt leaves the saved work aside.
    verified: bool | None = None
    calls: list[e.CallEnded] = field(default_factory=list)
    started_at: int | None = None
    ended_at: int | None = None


class Batch:
    def __init__(self, start: e.BatchStarted) -> None:
        self.start = start
        self.id = start.batch_id
        self.names = Names(start.operator, start.batch_id)
        self.config = start.config
        tasks = {task.id: task for task in start.tasks}
        # In (wave, ID) order, so every task comes after its dependencies.
        self.tasks = {id: TaskState(tasks[id], n) for n, wave in enumerate(start.waves) for id in wave}
        self.tips: e.Commits = {}
        self.lanes: dict[int, str] = {}  # The task in each busy lane.
        self.lane_count = 0
        self.queue: list[str] = []
        self.landing: e.MergeAccepted | None = None
        self.last_waves: dict[str, int] = {}  # By the failed task that set the limit.
        self.paused = False
        self.fault: str | None = None
        self.abort: e.BatchAborted | None = None
        self.integration: e.BatchIntegrated | None = None
        self.rest: e.BatchRested | None = None
        self.updated_at = start.time
        self.ended_at: int | None = None

    @classmethod
    def replay(cls, events: Iterable[e.Event]) -> "Batch":
        start, *later = events
        assert isinstance(start, e.BatchStarted)
        batch = cls(start)
        for event in later:
            batch.apply(event)
        return batch

    @property
    def max_lanes(self) -> int:
        return self.start.overrides.lanes or self.config.orchestrator.orchestrator.max_lanes

    @property
    def schedule(self) -> Schedule:
        return self.start.overrides.schedule or self.config.orchestrator.orchestrator.schedule

    @property
    def last_wave(self) -> int:
        return min(self.last_waves.values(), default=len(self.start.waves))

    @property
    def starts_work(self) -> bool:
        return not (self.paused or self.abort or self.integration or self.last_wave < 0)

    def dependencies(self, state: TaskState) -> list[TaskState]:
        return [self.tasks[id] for id in state.task.dependencies if id in self.tasks]

    def behind(self, *stages: Status) -> dict[str, str]:
        """Each pending task that waits, however indirectly, for one at these stages; and for which."""
        causes = {id: id for id, state in self.tasks.items() if state.stage in stages}
        for id, state in self.tasks.items() if causes else ():
            if state.stage == "pending":
                cause = next((causes[other] for other in state.task.dependencies if other in causes), None)
                if cause:
                    causes[id] = cause
        return {id: cause for id, cause in causes.items() if id != cause}

    def statuses(self) -> dict[str, Status]:
        blocked = self.behind("failed")
        return {id: "blocked" if id in blocked else state.stage for id, state in self.tasks.items()}

    def resting_phase(self) -> e.Phase:
        """The phase in which the batch would rest if nothing more could move."""
        statuses = set(self.statuses().values())
        if self.abort or (self.integration and not statuses <= {*SETTLED, "failed", "blocked"}):
            return "stopped"
        if not self.integration and (self.paused or "held" in statuses):
            return "paused"
        if "pending" in statuses:
            return "stopped"
        return "failed" if "failed" in statuses else "completed"

    @property
    def phase(self) -> e.Phase:
        if self.rest:
            return self.rest.phase
        if self.abort or self.paused:
            return self.resting_phase()
        if not self.tips:
            return "launching"
        return "merging" if self.queue and not self.lanes else "executing"

    def apply(self, event: e.Event) -> None:
        self.updated_at = max(self.updated_at, event.time)
        self.rest = None
        if not self.integration and not isinstance(event, e.BatchIntegrated):
            self.ended_at = None
        if isinstance(event, e.TaskEvent):
            self._apply_to_task(self.tasks[event.task_id], event)
        match event:
            case e.SettingsChanged():
                self.config = event.config
            case e.BatchPaused():
                self.paused = True
            case e.ActionFailed():
                self.paused, self.fault = True, event.reason
            case e.BatchResumed():
                self.paused, self.fault, self.abort = False, None, None
                if event.force:
                    self.last_waves.clear()
            case e.BatchAborted():
                self.abort = event
            case e.BatchIntegrated():
                self.integration = event
            case e.BranchesMoved():
                self.tips, self.landing = event.tips, None
            case e.MergeAccepted():
                self.landing = event
            case e.TaskLanded():
                self.tips, self.landing = self.tips | event.commits, None
            case e.BatchRested():
                self.rest = event
                if event.phase != "paused":
                    self.ended_at = self.ended_at or event.time

    def _apply_to_task(self, state: TaskState, event: e.TaskEvent) -> None:
        if isinstance(event, e.Report) and event.offset:
            state.offset = event.offset
        match event:
            case e.TaskAssigned():
                self._move(state, "running")
                self.lanes[event.lane] = event.task_id
                self.lane_count = max(self.lane_count, event.lane)
                state.attempt, state.lane, state.offset = event.attempt, event.lane, 0
                state.started_at = state.started_at or event.time
            case e.BoxesCounted():
                state.boxes = event
            case e.CallEnded():
                state.calls.append(event)
            case e.AttemptEnded():
                self._end_attempt(state, event)
            case e.TaskRequeued():
                self._move(state, "pending", event.reason)
                state.retries += event.cost == "retry"
                state.losses += event.cost == "loss"
            case e.TaskFailed():
                self._move(state, "failed", event.reason, ended_at=event.time)
                if event.last_wave is not None:
                    self.last_waves[event.task_id] = event.last_wave
            case e.TaskHeld():
                self._move(state, "held", event.reason)
            case e.TaskRetried():
                self._retry(state, event)
            case e.TaskSkipped():
                self._move(state, "skipped", "skipped on request", ended_at=event.time)
            case e.WorkSaved():
                state.unsaved, state.saved_branch = False, event.branch
            case e.MergeRefused():
                state.feedback = f"{event.reason}\n\n{event.output}".strip()
            case e.TaskLanded():
                self._move(state, "succeeded", ended_at=event.time)
                state.unsaved, state.saved_branch, state.verified = False, None, event.verified

    def _move(self, state: TaskState, stage: Status, reason: str = "", ended_at: int | None = None) -> None:
        if state.stage == "merging":
            self.queue.remove(state.task.id)
        if stage == "merging":
            self.queue.append(state.task.id)
        self.last_waves.pop(state.task.id, None)
        state.stage, state.reason, state.ended_at = stage, reason, ended_at

    def _end_attempt(self, state: TaskState, event: e.AttemptEnded) -> None:
        assert state.lane
        del self.lanes[state.lane]
        if event.commits:
            state.work, state.unsaved, state.fresh = event.commits, True, False
        if event.outcome in ("crashed", "gave_up"):
            state.feedback = event.reason
        if event.outcome == "finished" and state.stage == "running":
            self._move(state, "merging")

    def _retry(self, state: TaskState, event: e.TaskRetried) -> None:
        self._move(state, "pending")
        state.retries = state.losses = 0
        state.fresh = event.fresh
        if event.fresh:
            state.feedback, state.boxes = "", None
        if event.revision:
            state.task, state.revised_prompt = event.revision.task, event.revision.text
