"""What a task's events add up to."""

from dataclasses import dataclass, field
from typing import Literal

from taskplane.batch import events as e
from taskplane.packets.task import Task

Status = Literal["pending", "running", "merging", "succeeded", "failed", "blocked", "skipped", "held"]
SETTLED = ("succeeded", "skipped")


@dataclass
class TaskState:
    task: Task
    wave: int
    stage: Status = "pending"  # Never "blocked": that follows from the dependencies.
    reason: str = ""
    started_at: int | None = None
    ended_at: int | None = None
    retries: int = 0
    losses: int = 0
    calls: list[e.CallEnded] = field(default_factory=list)

    # The latest attempt, a worker's or a merger's.
    attempt: int = 0
    role: e.Role = "worker"
    lane: int | None = None
    offset: int = 0
    boxes: e.BoxesCounted | None = None

    # For the next worker.
    crash: str = ""
    rejection: e.MergeRejected | None = None
    revision: e.Revision | None = None
    fresh: bool = False  # It leaves the saved work aside.

    work: e.Commits = field(default_factory=dict)
    saved: e.WorkSaved | None = None

    # In the merge queue.
    conflicts: tuple[str, ...] = ()  # While there are any, it is the merger's.
    resolution: e.Commits = field(default_factory=dict)
    resolved_files: tuple[str, ...] = ()
    merger_note: str = ""
    merge_errors: int = 0
    hold: e.HoldCause | None = None
    verified: bool | None = None

    @property
    def unsaved(self) -> bool:
        """Its work is pinned, but on no branch."""
        return (
            bool(self.work)
            and self.stage != "succeeded"
            and not (self.saved and self.saved.work == self.work)
        )

    def apply(self, event: e.TaskEvent) -> None:
        if isinstance(event, e.Report) and event.offset:
            self.offset = event.offset
        match event:
            case e.TaskAssigned():
                if event.role == "worker":
                    self._move("running")
                    self.hold = None
                self.attempt, self.role, self.lane, self.offset = event.attempt, event.role, event.lane, 0
                self.started_at = self.started_at or event.time
            case e.BoxesCounted():
                self.boxes = event
            case e.CallEnded():
                self.calls.append(event)
            case e.AttemptEnded():
                (self._end_work if self.role == "worker" else self._end_resolving)(event)
            case e.TaskRequeued():
                self._move("pending", event.reason)
                self.retries += event.cost == "retry"
                self.losses += event.cost == "loss"
            case e.TaskFailed():
                self._move("failed", event.reason, event.time)
            case e.TaskHeld():
                self._move("held", event.reason)
                self.hold = event.cause
            case e.TaskRetried():
                self._retry(event)
            case e.TaskSkipped():
                self._move("skipped", "skipped on request", event.time)
            case e.WorkSaved():
                self.saved = event
            case e.MergeRejected():
                self.rejection = event
            case e.MergeRequeued():
                self._move("merging")
                self.hold = None
            case e.TaskLanded():
                self._move("succeeded", "\n".join(filter(None, [event.reason, self.merger_note])), event.time)
                self.saved, self.verified = None, event.verified

    def _move(self, stage: Status, reason: str = "", ended_at: int | None = None) -> None:
        self.stage, self.reason, self.ended_at = stage, reason, ended_at
        self.conflicts, self.resolution, self.merger_note, self.merge_errors = (), {}, "", 0

    def _end_work(self, event: e.AttemptEnded) -> None:
        if event.commits:
            self.work, self.fresh = event.commits, False
            if event.outcome != "interrupted":
                self.crash = event.reason
        if event.outcome == "finished" and self.stage == "running":
            self._move("merging")
            self.rejection = None

    def _end_resolving(self, event: e.AttemptEnded) -> None:
        self.losses += event.outcome == "interrupted"
        if event.outcome == "finished" and self.conflicts:
            self.resolution, self.merger_note = event.commits, event.reason
            self.resolved_files, self.conflicts = self.conflicts, ()

    def _retry(self, event: e.TaskRetried) -> None:
        self._move("pending")
        self.retries = self.losses = 0
        self.fresh = event.fresh
        if event.fresh:
            self.crash, self.rejection, self.boxes = "", None, None
        if event.revision:
            self.task, self.revision = event.revision.task, event.revision
