"""What a task's events add up to."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from taskplane.batch import events as e
from taskplane.batch.verdicts import Review
from taskplane.model import Model
from taskplane.packets.task import Task

Status = Literal["pending", "running", "merging", "succeeded", "failed", "blocked", "skipped", "held"]
SETTLED = ("succeeded", "skipped")


class Message(Model):
    """What the operator told the worker."""

    number: int
    text: str
    sent_at: int
    delivered_at: int | None = None


@dataclass
class CallState:
    start: e.CallStarted
    figures: e.CallFigures | None = None
    running: bool = True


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
    calls: list[CallState] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    remarks: dict[str, e.RemarkKind] = field(default_factory=dict)  # By their text.
    hold: e.HoldCause | None = None
    held_in_queue: bool = False  # So its worker had finished.

    # The latest attempt, a worker's or a merger's.
    attempt: int = 0
    role: e.Role = "worker"
    lane: int | None = None
    offset: int = 0
    boxes: e.BoxesCounted | None = None
    waiting: e.AgentAwaited | None = None

    # For the next worker.
    crash: str = ""
    trace: e.Trace | None = None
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
    verified: bool | None = None

    @property
    def unsaved(self) -> bool:
        """Its work is pinned, but on no branch."""
        return (
            bool(self.work)
            and self.stage != "succeeded"
            and not (self.saved and self.saved.work == self.work)
        )

    @property
    def spent_usd(self) -> float:
        """As far as it is known."""
        return sum(call.figures.cost_usd for call in self.calls if call.figures)

    def apply(self, event: e.TaskEvent) -> None:
        match event:
            case e.Report():
                self.offset = event.offset or self.offset
                self._take_report(event)
            case e.TaskAssigned():
                if event.role == "worker":
                    self._move("running")
                    self.hold, self.held_in_queue = None, False
                self.attempt, self.role, self.lane, self.offset = event.attempt, event.role, event.lane, 0
                self.started_at = self.started_at or event.time
            case e.BoxesCounted():
                self.boxes = event
            case e.TaskRequeued():
                self._move("pending", event.reason)
                self.retries += event.cost == "retry"
                self.losses += event.cost == "loss"
            case e.TaskFailed():
                self._move("failed", event.reason, event.time)
            case e.TaskHeld():
                self.hold, self.held_in_queue = event.cause, self.stage == "merging"
                self._move("held", event.reason)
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
                self.hold, self.held_in_queue = None, False
            case e.TaskLanded():
                self._move("succeeded", "\n".join(filter(None, [event.reason, self.merger_note])), event.time)
                self.saved, self.verified = None, event.verified

    def _take_report(self, report: e.Report) -> None:
        match report:
            case e.AgentAwaited():
                self.waiting = report
            case e.CallStarted():
                self.waiting = None
                self.calls.append(CallState(report))
            case e.CallProgressed():
                self.calls[-1].figures = report
            case e.CallEnded():
                self.calls[-1].figures, self.calls[-1].running = report, False
                if report.role == "worker":
                    self.trace = report.trace or self.trace
            case e.ReviewEnded():
                self.reviews.append(report.review)
            case e.MessageDelivered():
                message = self.messages[report.number - 1]
                self.messages[report.number - 1] = message.model_copy(update={"delivered_at": report.time})
            case e.Remarked():
                self.remarks[report.text] = report.kind
            case e.AttemptEnded():
                self.waiting = None
                for call in self.calls[-1:]:
                    call.running = False
                (self._end_work if self.role == "worker" else self._end_resolving)(report)

    def _move(self, stage: Status, reason: str = "", ended_at: int | None = None) -> None:
        self.stage, self.reason, self.ended_at = stage, reason, ended_at
        self.conflicts, self.resolution, self.merger_note, self.merge_errors = (), {}, "", 0

    def _end_work(self, event: e.AttemptEnded) -> None:
        if event.commits:
            self.work, self.fresh = event.commits, False
            if event.outcome in ("finished", "crashed", "gave_up") or event.hold == "question":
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
            self.crash, self.rejection, self.boxes, self.trace = "", None, None, None
            self.reviews, self.remarks = [], {}
        intact = {step.number for step in self.task.steps} | {None}
        if event.revision:
            # The last step's approval is that of the whole, so any edit of the task outdates it.
            pairs = zip(self.task.steps[:-1], event.revision.task.steps[:-1], strict=False)
            intact = {old.number for old, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)}
            self.task, self.revision, self.trace = event.revision.task, event.revision, None
        self.reviews = [
            review if review.passed and review.step in intact else review.model_copy(update={"void": True})
            for review in self.reviews
        ]
