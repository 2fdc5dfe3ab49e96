"""What a task's events add up to."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from taskplane.core import events as e
from taskplane.core.models.reviews import Advice, Review, SuiteChange, Verdict
from taskplane.core.projects.crossrepo_spec import ChildLink
from taskplane.core.projects.request import Consultation, ConsultationAnswer
from taskplane.tasks.task import Segment, StepKey, Task
from taskplane.util.model import Model
from taskplane.util.sleeps import Sleep, awake_ms
from taskplane_supervisor.playbooks import PLAYBOOKS

TaskStage = Literal["pending", "running", "merging", "succeeded", "failed", "blocked", "skipped", "held"]
SETTLED = ("succeeded", "skipped")
RETRIABLE = ("failed", "held", "skipped")
_FAULTS = {symptom for symptom, book in PLAYBOOKS.items() if book.warns_worker}
_MAY_BE_THE_NODES = {symptom for symptom, book in PLAYBOOKS.items() if book.blames_node}


class OperatorMessage(Model):
    """What the operator told the worker."""

    number: int
    text: str
    sent_at: int
    delivered_at: int | None = None


@dataclass
class CallState:
    start: e.CallStarted
    sleeps: list[Sleep]  # Its task's.
    figures: e.CallFigures | None = None
    running: bool = True
    cut_at: int | None = None  # When its attempt ended, if the call had not.

    def seconds(self, now: int) -> float:
        if isinstance(self.figures, e.CallEnded):
            return self.figures.seconds
        return awake_ms(self.sleeps, self.start.time, self.cut_at or now) / 1000


@dataclass
class TaskState:
    task: Task
    wave: int
    consultation: Consultation | None = None  # If it is one, it succeeds by answering.
    errand: e.OperatorMerge | None = None  # If it is one, it is only merged.
    answer: ConsultationAnswer | None = None
    duty: ChildLink | None = None
    stage: TaskStage = "pending"  # Never "blocked": that follows from the dependencies.
    reason: str = ""
    started_at: int | None = None
    ended_at: int | None = None
    lane_ms: int = 0  # Of its attempts that have ended.
    sleeps: list[Sleep] = field(default_factory=list)  # While it was in a lane or in the queue.
    retries: int = 0
    remedies: list[e.RemedyChosen] = field(default_factory=list)  # Since the operator last retried it.
    referral: e.RemedyChosen | None = None  # While there is one, it is the supervisor's or the coordinator's.
    calls: list[CallState] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    extended: list[str] = field(default_factory=list)  # The extensions that ran since its last review.
    messages: list[OperatorMessage] = field(default_factory=list)
    remarks: dict[str, e.RemarkKind] = field(default_factory=dict)  # By their text.
    open_findings: tuple[str, ...] = ()  # What the inspection asks of the worker, until a turn ends well.
    hold: e.HoldCause | None = None
    held_in_queue: bool = False  # So its worker had finished.

    # The latest attempt, in any role.
    attempt: int = 0
    role: e.JobRole = "worker"
    lane: int | None = None
    assigned_at: int = 0
    released_at: int = 0
    offset: int = 0
    boxes: e.BoxesCounted | None = None
    waiting: e.AgentAwaited | None = None
    awaits_node: str | None = None  # Why, on a cluster.
    node: str | None = None
    failed_on: frozenset[str] = frozenset()  # Nodes, since the operator last retried it.

    # For the next worker.
    owes_call: bool = True  # Even if every box is ticked.
    crash: str = ""
    advice: Advice | None = None
    trace: e.CallTrace | None = None
    rejection: e.MergeRejected | None = None
    revision: e.TaskRevision | None = None
    fresh: bool = False  # It leaves the saved work aside.
    lost: tuple[str, ...] = ()  # Repositories in which a ticked box may have outlived its work.
    not_due: tuple[StepKey, ...] = ()  # In the worker's latest call, which may have been cut short.
    wanted_segment: e.SegmentRequested | None = None
    rejected_work: e.Commits = field(default_factory=dict)

    work: e.Commits = field(default_factory=dict)
    saved: e.WorkSaved | None = None

    # In the merge queue.
    conflicts: tuple[str, ...] = ()  # While there are any, it is the merger's.
    last_conflict: str | None = None  # A file.
    resolution: e.Commits = field(default_factory=dict)
    resolved_files: tuple[str, ...] = ()
    merger_note: str = ""
    merge_wanted: bool = False  # Someone asked for this merge, so its conflict needs no question.
    verified: bool | None = None
    suite_changes: tuple[SuiteChange, ...] = ()  # Of its latest merge.
    suite_review: e.SuiteReviewRequested | None = None  # While there is one, it is the reviewer's.
    suite_verdict: Verdict | None = None  # The answer to that.
    approved_edits: frozenset[str] = frozenset()

    @property
    def unsaved(self) -> bool:
        """Its work is pinned, but on no branch."""
        return (
            bool(self.work)
            and self.stage != "succeeded"
            and not (self.saved and self.saved.work == self.work)
        )

    @property
    def segment(self) -> Segment:
        """That of the first unfinished step; the last one once every box is ticked."""
        segments = self.task.segments
        if not self.boxes:
            return segments[0]
        key = (self.boxes.step, self.boxes.repo)
        return next((each for each in segments if key in [step.key for step in each.steps]), segments[-1])

    @property
    def name(self) -> str:
        """Its child's, if it is one's."""
        return self.duty.child if self.duty else self.task.id

    @property
    def lacks_plan(self) -> bool:
        return bool(self.duty and self.duty.refusal)

    @property
    def acceptance(self) -> Review | None:
        """A child's latest."""
        return next((each for each in reversed(self.reviews) if each.kind == "acceptance"), None)

    @property
    def spent_usd(self) -> float:
        """As far as it is known."""
        return sum(call.figures.cost_usd for call in self.calls if call.figures)

    def attempt_ms(self, now: int) -> int:
        return awake_ms(self.sleeps, self.assigned_at, now)

    def apply(self, event: e.TaskEvent) -> None:
        match event:
            case e.RunnerReport():
                self.offset = event.offset or self.offset
                self._take_report(event)
            case e.TaskAssigned():
                if event.role not in e.QUEUE_ROLES:
                    self._move("running")
                    self.hold, self.held_in_queue = None, False
                if event.role == "supervisor":
                    self.advice = None
                self.merge_wanted, self.node = False, None
                self.attempt, self.role, self.lane, self.offset = event.attempt, event.role, event.lane, 0
                self.started_at, self.assigned_at = self.started_at or event.time, event.time
            case e.BoxesCounted():
                self.boxes = event
            case e.NodeAwaited():
                self.awaits_node = event.why
            case e.LanePlaced():
                self.awaits_node, self.node = None, event.node
            case e.LateWorkSaved():
                self.remarks[str(event)] = "late"
            case e.TaskRequeued():
                self._move("pending", event.reason)
                self.retries += event.cost == "retry"
                self.held_in_queue = False
            case e.TaskFailed():
                self._move("failed", event.reason, event.time)
            case e.TaskHeld():
                finished = self.stage in ("merging", "succeeded") and not self.rejection
                self.hold, self.held_in_queue = event.cause, finished
                self._move("held", event.reason)
            case e.TaskRetried():
                self._retry(event)
            case e.TaskSkipped():
                self._move("skipped", "skipped on request", event.time)
            case e.WorkSaved():
                self.saved = event
            case e.MergeRejected():
                self.rejection, self.owes_call = event, True
            case e.SuiteReviewRequested():
                self.suite_review, self.suite_verdict = event, None
            case e.MergeRequeued():
                self._move("merging")
                self.hold, self.held_in_queue, self.merge_wanted = None, False, True
            case e.TaskLanded():
                self._move("succeeded", "\n".join(filter(None, [event.reason, self.merger_note])), event.time)
                self.saved, self.verified, self.rejected_work = None, event.verified, {}
            case e.WorkTakenOff():
                self._take_off(event)

    def take_remedy(self, chosen: e.RemedyChosen) -> None:
        self.remedies.append(chosen)
        if chosen.remedy in ("guide", "consult", "refer"):
            self.referral = chosen
        elif self.referral and (chosen.symptom == self.referral.symptom or chosen.remedy == "start-over"):
            self.referral = None  # Any other remedy only brings back a supervisor that was lost.
        if chosen.remedy == "start-over":
            self._start_over()
        if chosen.remedy == "add-segment" and (wanted := self.wanted_segment):
            self.task = self.task.with_step(wanted.step, wanted.position)
            self.wanted_segment, self.crash = None, ""
        if chosen.symptom == "reverted":
            self.owes_call, self.crash, self.trace = True, f"the task {chosen.evidence}", None
        if chosen.symptom == "test_failed":  # A new worker goes by the findings.
            self.crash, self.trace = "", None
        if chosen.symptom in ("review_deadlock", "rejected"):
            self.reviews = [review if review.passed else _void(review) for review in self.reviews]

    def tell(self, text: str, time: int) -> None:
        self.messages.append(OperatorMessage(number=len(self.messages) + 1, text=text, sent_at=time))

    def take_answer(self) -> None:
        """The coordinator's, which comes to its worker as a message."""
        if self.referral and self.referral.remedy == "refer":
            self.referral, self.crash, self.reason = None, "", "its question is answered"

    def _take_report(self, report: e.RunnerReport) -> None:
        match report:
            case e.AgentAwaited():
                self.waiting = report
            case e.CallStarted():
                self.waiting = None
                self.calls.append(CallState(report, self.sleeps))
                self.owes_call |= report.role == "worker"
            case e.TurnBegan():
                self.not_due = report.later
            case e.TurnEnded():
                self.owes_call, self.open_findings = False, ()
            case e.SegmentRequested():
                self.wanted_segment = report
            case e.AdviceGiven():
                # The old conversation is what went wrong.
                self.advice, self.owes_call, self.trace = report.advice, True, None
            case e.AnswerGiven():
                self.answer = report.answer
            case e.CallProgressed():
                self.calls[-1].figures = report
            case e.CallEnded():
                self.calls[-1].figures, self.calls[-1].running = report, False
                if report.role == "worker":
                    self.trace = report.trace or self.trace
            case e.ReviewEnded() if report.review.kind == "suite":
                self.reviews.append(report.review)
                self.suite_verdict = report.review.verdict
            case e.ReviewEnded():
                self.reviews.append(report.review)
                self.extended = []
                self.owes_call |= bool(report.review.verdict and not report.review.passed)
            case e.ExtensionReported():
                self.extended.append(report.advisory.name)
            case e.MessageDelivered():
                message = self.messages[report.number - 1]
                self.messages[report.number - 1] = message.model_copy(update={"delivered_at": report.time})
            case e.Remarked():
                self.remarks[report.text] = report.kind
                if report.advice and self.role == "worker":
                    self.open_findings += (f"{report.text} {report.advice}",)
            case e.AttemptEnded():
                self.waiting, self.awaits_node, self.released_at = None, None, report.time
                self.lane_ms += self.attempt_ms(report.time)
                if self.calls and (call := self.calls[-1]).running:
                    call.running, call.cut_at = False, report.time
                if self.role == "worker":
                    self._end_work(report)
                elif self.role == "merger":
                    self._end_resolving(report)
                elif self.role == "reviewer":
                    self._end_suite_review()
                elif self.answer:  # However the attempt ended, the answer is paid for.
                    self._move("succeeded", ended_at=report.time)

    def _move(self, stage: TaskStage, reason: str = "", ended_at: int | None = None) -> None:
        self.stage, self.reason, self.ended_at = stage, reason, ended_at
        self.conflicts, self.resolution, self.merger_note, self.suite_review = (), {}, "", None

    def _end_work(self, event: e.AttemptEnded) -> None:
        if (node := event.node or self.node) and event.outcome in _MAY_BE_THE_NODES:
            self.failed_on |= {node}
        if event.commits:
            self.work, self.fresh = event.commits, False
            self.lost = event.lost
            if event.outcome in ("finished", *_FAULTS):
                self.crash = event.reason
            elif event.outcome == "segment_wanted":  # The next worker hears it, unless the wish is granted.
                self.crash = f"{event.reason}\nThat was declined, so do without it."
        in_review = any(call.start.role in ("reviewer", "tester") for call in self.calls[-1:])
        self.owes_call |= event.outcome in _FAULTS and not in_review
        if event.outcome == "finished" and self.stage == "running":
            self._move("merging")
            self.rejection = self.advice = None

    def _end_resolving(self, event: e.AttemptEnded) -> None:
        if event.outcome == "finished" and self.conflicts:
            notes = dict.fromkeys(filter(None, [self.merger_note, event.reason]))
            self.resolution, self.merger_note = event.commits, "; ".join(notes)
            self.resolved_files, self.conflicts = self.conflicts, ()

    def _end_suite_review(self) -> None:
        if self.suite_review and self.suite_verdict and self.suite_verdict.verdict == "APPROVE":
            self.approved_edits |= {*self.suite_review.edits.values()}
            self.suite_review = None

    def _take_off(self, event: e.WorkTakenOff) -> None:
        """The last step's approval is that of the whole, which the operator has overruled."""
        self._move("pending")
        self.work, self.verified, self.trace, self.owes_call = event.work, None, None, True
        self.rejected_work, self.approved_edits = event.work if event.is_rejected else {}, frozenset()
        earlier = {step.key for step in self.task.steps[:-1]}
        self.reviews = [
            each if each.kind == "plan" or each.step_key in earlier else _void(each) for each in self.reviews
        ]

    def _start_over(self) -> None:
        self.fresh, self.crash, self.rejection, self.boxes, self.trace = True, "", None, None, None
        self.reviews, self.remarks, self.open_findings, self.owes_call = [], {}, (), True

    def _retry(self, event: e.TaskRetried) -> None:
        self._move("pending")
        self.retries, self.remedies, self.referral, self.fresh = 0, [], None, False
        self.failed_on = frozenset()
        if event.fresh or event.revision:
            self.advice = None
        if event.fresh:
            self._start_over()
        intact = {step.key for step in self.task.steps} | {None}
        if event.revision:
            # The last step's approval is that of the whole, so any edit of the task outdates it.
            pairs = zip(self.task.steps[:-1], event.revision.task.steps[:-1], strict=False)
            intact = {old.key for old, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)}
            self.task, self.revision, self.trace = event.revision.task, event.revision, None
            self.owes_call = True
        self.reviews = [
            each if each.passed and each.step_key in intact else _void(each) for each in self.reviews
        ]


def _void(review: Review) -> Review:
    return review.model_copy(update={"void": True})
