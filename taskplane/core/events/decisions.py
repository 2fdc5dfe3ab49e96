"""The events for the decisions that `core/decisions/` makes."""

from typing import Literal

from pydantic import Field

from taskplane.core.crossrepo.coordinator_answers import CoordinatorQuestion
from taskplane.core.crossrepo.spec import Contract
from taskplane.core.events.base import (
    AttemptEvent,
    BaseEvent,
    Commits,
    HoldCause,
    JobRole,
    Signed,
    TaskEvent,
    Trouble,
)
from taskplane.core.models.reviews import Verdict
from taskplane.util.roots import SOLE_REPOSITORY
from taskplane_supervisor.autonomy import RiskTier
from taskplane_supervisor.remedies import Remedy


class RemedyChosen(Trouble, Signed):
    """A recovery action was chosen for a failure."""

    type: Literal["remedy_chosen"] = "remedy_chosen"
    remedy: Remedy


class QuestionAsked(Trouble, Signed):
    """The operator must choose a recovery action. `by` names who recommends one."""

    type: Literal["question_asked"] = "question_asked"
    id: str
    recommended: Remedy
    tier: RiskTier
    options: tuple[Remedy, ...]


class QuestionSettled(Signed):
    """The coordinator answered a question. Without a quote it is an assumption, and `why` justifies it."""

    type: Literal["question_settled"] = "question_settled"
    inquiry: CoordinatorQuestion
    answer: str
    quote: str = ""  # From the spec or a contract.
    changes: str | None = None  # The name of the contract that the answer changes.

    def __str__(self) -> str:
        basis = f"The spec says: {self.quote}" if self.quote else f"The reason: {self.why}"
        changed = f" (This changed the contract {self.changes}.)" if self.changes else ""
        who = self.inquiry.child or self.inquiry.task_id
        return f"{who} asked: {self.inquiry.question}\nThe answer: {self.answer}{changed}\n{basis}"


class ContractChanged(Signed):
    type: Literal["contract_changed"] = "contract_changed"
    contract: Contract
    summary: str


class TaskAssigned(AttemptEvent):
    type: Literal["task_assigned"] = "task_assigned"
    lane: int
    role: JobRole = "worker"
    repos: tuple[str, ...] = (SOLE_REPOSITORY,)
    builds_on: tuple[str, ...] = ()  # The tasks that a worker starts on before they have landed.
    shares: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # The other tasks that edit each file.


class TaskRequeued(TaskEvent):
    type: Literal["task_requeued"] = "task_requeued"
    reason: str
    cost: Literal["retry", "loss", "nothing"]  # Only a "retry" counts toward `maxRetries`.


class TaskFailed(TaskEvent):
    type: Literal["task_failed"] = "task_failed"
    reason: str
    last_wave: int | None = None  # While the task stays failed, no later wave starts; -1 stops them all.


class TaskHeld(TaskEvent):
    type: Literal["task_held"] = "task_held"
    cause: HoldCause
    reason: str


class MergeRejected(TaskEvent):
    type: Literal["merge_rejected"] = "merge_rejected"
    repo: str = SOLE_REPOSITORY
    reason: str
    output: str
    log: str = ""  # As in the `CheckResult` that failed.
    log_start: int = 0
    verdict: Verdict | None = None  # Set if a reviewer objects to the task's changes to existing tests.


class SuiteReviewRequested(TaskEvent):
    type: Literal["suite_review_requested"] = "suite_review_requested"
    repo: str = SOLE_REPOSITORY
    edits: dict[str, str]  # See `MergeCandidate.unapproved`.
    reason: str  # Why they need a review.
    output: str


class MergeRequeued(TaskEvent):
    type: Literal["merge_requeued"] = "merge_requeued"


class StackAccepted(BaseEvent):
    """The intent to move the orch branches to `commits`."""

    type: Literal["stack_accepted"] = "stack_accepted"
    task_ids: tuple[str, ...]
    commits: Commits
    verified: bool
    reason: str = ""  # Why it is not verified.


class TaskLanded(TaskEvent):
    type: Literal["task_landed"] = "task_landed"
    repos: tuple[str, ...] = (SOLE_REPOSITORY,)
    verified: bool
    reason: str = ""


class WorkTakenOff(TaskEvent):
    type: Literal["work_taken_off"] = "work_taken_off"
    work: Commits
    is_rejected: bool  # False if the task only builds on a rejected one.


class RevisionDropped(TaskEvent):
    """A revision has failed or was skipped, so the task is again as it had landed."""

    type: Literal["revision_dropped"] = "revision_dropped"
    reason: str
    has_failed: bool


class WaveEnded(BaseEvent):
    """With `schedule: waves`, no task of this wave is running or can start."""

    type: Literal["wave_ended"] = "wave_ended"
    number: int  # From 1.
    total: int
    landed: tuple[str, ...]
    not_landed: tuple[str, ...]


DecisionEvent = (
    RemedyChosen | QuestionAsked | QuestionSettled | ContractChanged | TaskAssigned | TaskRequeued
    | TaskFailed | TaskHeld | MergeRejected | SuiteReviewRequested | MergeRequeued | StackAccepted
    | TaskLanded | WorkTakenOff | RevisionDropped | WaveEnded
)  # fmt: skip
