"""The state of a task."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from taskplane.core import events as e
from taskplane.core.crossrepo.spec import ChildLink
from taskplane.core.models.reviews import Advice, Review, SuiteChange, Verdict
from taskplane.core.state.work_item import MergeItem, WorkSubject
from taskplane.tasks.task import Segment, StepKey, Task
from taskplane.util.model import Model


class OperatorMessage(Model):
    """A message for a task's worker."""

    number: int
    text: str
    sent_at: int
    delivered_at: int | None = None


@dataclass
class WorkerHandoff:
    """What a task's next worker must know about the earlier attempts. A job carries a copy."""

    owes_call: bool = True  # The worker is called even if every checklist item is ticked.
    crash: str = ""  # Why the last attempt failed.
    findings: tuple[str, ...] = ()  # What the inspection asks for, until a call ends well.
    advice: Advice | None = None  # The supervisor agent's.
    trace: e.CallTrace | None = None
    rejection: e.MergeRejected | None = None
    rejected_work: e.Commits = field(default_factory=dict)  # What the operator rejected after it landed.
    revision: e.FolderEdits | None = None
    lost: tuple[str, ...] = ()  # Repositories in which the work behind a ticked item may be gone.
    not_due: tuple[StepKey, ...] = ()  # The steps that the last call was not asked to do.
    extensions_run: tuple[str, ...] = ()  # Since the last review.


@dataclass
class SuiteReviewState:
    """A task's changes to existing tests, and their review."""

    changes: tuple[SuiteChange, ...] = ()  # In its latest merge.
    last_request: e.SuiteReviewRequested | None = None
    is_open: bool = False  # The task waits for the reviewer.
    verdict: Verdict | None = None
    approved_edits: frozenset[str] = frozenset()

    @property
    def request(self) -> e.SuiteReviewRequested | None:
        """The request that has yet to be dealt with."""
        return self.last_request if self.is_open else None


@dataclass(frozen=True)
class LandedWork:
    """A task as it had landed, to return to if its revision is dropped."""

    task: Task
    work: e.Commits
    reason: str
    ended_at: int | None
    boxes: e.BoxesCounted | None
    messages: tuple[OperatorMessage, ...]
    reviews: tuple[Review, ...]
    remarks: dict[str, e.RemarkKind]
    suite: SuiteReviewState


RevisionOutcome = Literal["open", "landed", "failed", "cancelled"]


@dataclass
class Revision:
    """A change that the operator has asked for in a landed task. The task runs again, with one more step."""

    request: e.RevisionRequested
    before: LandedWork
    outcome: RevisionOutcome = "open"
    reason: str = ""  # Why it has failed.
    summary: str = ""
    merges: e.Commits = field(default_factory=dict)


@dataclass
class EarlyStart:
    """What a task needs in order to start on prerequisites that have not landed."""

    next_base: e.EarlyBase | None = None  # Merged for its next attempt. It may be outdated by now.
    bases: list[e.EarlyBase] = field(default_factory=list)  # Those of its attempts, oldest first.
    builds_on: tuple[str, ...] = ()  # The tasks in its last attempt's base that have yet to land.


@dataclass
class TakeOver:
    request: e.TakeOverRequested
    has_begun: bool = False


@dataclass(kw_only=True)
class TaskState(MergeItem):
    task: Task
    wave: int
    child_link: ChildLink | None = None  # Set if it does the work of a cross-repository child.
    boxes: e.BoxesCounted | None = None  # The latest count of its checklist.
    messages: list[OperatorMessage] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    all_reviews: list[Review] = field(default_factory=list)  # Also those from before it started over.
    suite: SuiteReviewState = field(default_factory=SuiteReviewState)
    handoff: WorkerHandoff = field(default_factory=WorkerHandoff)
    starts_fresh: bool = False  # The next worker ignores the saved work.
    referral: e.RemedyChosen | None = None  # Set while it waits for the supervisor or the coordinator.
    question: str = ""  # What its worker asked at the end of the last attempt.
    wanted_segment: e.SegmentRequested | None = None
    failed_on: frozenset[str] = frozenset()  # Cluster nodes, since the operator last retried it.
    summary: str = ""  # The worker's account of the work that landed first.
    revisions: list[Revision] = field(default_factory=list)
    take_over: TakeOver | None = None
    early: EarlyStart = field(default_factory=EarlyStart)
    shared_files: dict[str, set[str]] = field(default_factory=dict)  # The tasks that have overlapped at each.

    @classmethod
    def new(cls, task: Task, wave: int) -> "TaskState":
        return cls(subject=WorkSubject.of_task(task), task=task, wave=wave)

    @property
    def awaits_agent(self) -> bool:
        return bool(self.merge.conflicts or self.suite.request)

    @property
    def can_be_steered_now(self) -> bool:
        """Whether its worker is in a call that takes messages."""
        calls = (call for call in self.calls[-1:] if call.running and call.start.role == "worker")
        return any(call.start.steerable for call in calls)

    @property
    def segment(self) -> Segment:
        """The segment of the first unfinished step, or the last segment if all steps are finished."""
        segments = self.task.segments
        if not self.boxes:
            return segments[0]
        key = (self.boxes.step, self.boxes.repo)
        return next((each for each in segments if key in [step.key for step in each.steps]), segments[-1])

    @property
    def name(self) -> str:
        """Its child's name if it has one, and otherwise its ID."""
        return self.child_link.child if self.child_link else self.id

    @property
    def acceptance(self) -> Review | None:
        """The latest acceptance test of a child."""
        return next((review for review in reversed(self.reviews) if review.kind == "acceptance"), None)

    @property
    def open_revision(self) -> Revision | None:
        return next((last for last in self.revisions[-1:] if last.outcome == "open"), None)

    @property
    def failed_revision(self) -> Revision | None:
        """The latest revision, if it has failed."""
        return next((last for last in self.revisions[-1:] if last.outcome == "failed"), None)

    @property
    def landed_revisions(self) -> list[Revision]:
        return [revision for revision in self.revisions if revision.outcome == "landed"]

    @property
    def has_landed(self) -> bool:
        """Whether it has work on the orch branch, even if that is being revised."""
        return self.stage == "succeeded" or self.open_revision is not None

    @property
    def landed_merges(self) -> list[e.Commits]:
        """Its merge, and then those of its revisions."""
        return (
            [self.merge.landed, *(each.merges for each in self.landed_revisions)] if self.has_landed else []
        )

    @property
    def whole_summary(self) -> str:
        return "\n\n".join(filter(None, [self.summary, *(each.summary for each in self.landed_revisions)]))

    @property
    def suite_changes(self) -> tuple[SuiteChange, ...]:
        """The changes to existing tests in all of its merges."""
        suites = [*(revision.before.suite for revision in self.landed_revisions), self.suite]
        return tuple(dict.fromkeys(change for suite in suites for change in suite.changes))

    def replace_task(self, task: Task) -> None:
        self.task, self.subject = task, WorkSubject.of_task(task)

    def add_message(self, text: str, time: int) -> None:
        self.messages.append(OperatorMessage(number=len(self.messages) + 1, text=text, sent_at=time))

    def void_reviews(self, *, unless: Callable[[Review], bool]) -> None:
        """A void review neither approves the work nor counts as a review cycle."""
        self.reviews = [
            review if unless(review) else review.model_copy(update={"void": True}) for review in self.reviews
        ]

    def start_over(self) -> None:
        """Forget what earlier workers did. Their work stays saved."""
        self.starts_fresh, self.boxes, self.reviews, self.remarks = True, None, [], {}
        (self.open_revision or self).summary = ""
        self.handoff = replace(
            self.handoff, crash="", rejection=None, trace=None, findings=(), owes_call=True
        )
