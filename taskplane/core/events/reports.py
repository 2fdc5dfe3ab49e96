"""What a lane's runner reports."""

from typing import Literal

from pydantic import Field

from taskplane.core.events.base import AttemptEvent
from taskplane.core.events.values import AttemptOutcome, CallTrace, Commits, HoldCause, RemarkKind, WaitCause
from taskplane.core.models.notepad import NoteKind
from taskplane.core.models.reviews import Advice, Review
from taskplane.core.models.usage import CallFault, Usage
from taskplane.core.projects.request import ConsultationAnswer, ExtensionResult
from taskplane.tasks.task import Step, StepKey
from taskplane.util.model import Model


class RunnerReport(AttemptEvent):
    """A line of the attempt's report file."""

    offset: int | None = None  # Just past that line, so that reading can go on after a restart.


class AttemptBegan(RunnerReport):
    """From here on, whatever is in the lane's worktree is this attempt's work."""

    type: Literal["attempt_began"] = "attempt_began"
    commits: Commits = Field(default_factory=dict)  # What is checked out.


class AgentAwaited(RunnerReport):
    """No call starts before the agent's rate limit lifts, or the network is due another try."""

    type: Literal["agent_awaited"] = "agent_awaited"
    role: str
    agent: str
    until: int
    cause: WaitCause = "rate_limit"


class CallStarted(RunnerReport):
    type: Literal["call_started"] = "call_started"
    role: str
    agent: str
    model: str
    steerable: bool
    judged: Commits | None = None  # What a judge may not change.


class CallFigures(RunnerReport):
    """All of the call so far."""

    usage: Usage | None
    priced: bool  # Its cost is known in full.
    tool_calls: int
    context_percent: int | None

    @property
    def cost_usd(self) -> float:
        """As far as it is known."""
        return (self.usage and self.usage.cost_usd) or 0


class CallProgressed(CallFigures):
    type: Literal["call_progressed"] = "call_progressed"
    action: str = ""  # Its latest tool call.


class CallEnded(CallFigures):
    type: Literal["call_ended"] = "call_ended"
    role: str
    agent: str
    seconds: float
    error: str | None
    fault: CallFault | None
    retry_at: int | None  # After a rate limit.
    usage_resets_at: int | None = None  # If that is a usage limit, and names its end.
    trace: CallTrace | None  # None if the agent did nothing that a later call could go on from.


class TurnBegan(RunnerReport):
    """The worker is about to be called. What it ticks of the `later` steps is out of turn."""

    type: Literal["turn_began"] = "turn_began"
    later: tuple[StepKey, ...]


class TurnEnded(RunnerReport):
    """The worker has ended a call properly, so its ticked boxes can be believed."""

    type: Literal["turn_ended"] = "turn_ended"


class TrialBegan(RunnerReport):
    """Commands are about to run on the finished work. What they leave behind is no part of it."""

    type: Literal["trial_began"] = "trial_began"
    judged: Commits


class ExtensionReported(RunnerReport):
    type: Literal["extension_reported"] = "extension_reported"
    advisory: ExtensionResult


class SegmentRequested(RunnerReport):
    """The worker needs work done in another repository."""

    type: Literal["segment_requested"] = "segment_requested"
    step: Step
    position: int  # Among the task's steps.


class AdviceGiven(RunnerReport):
    type: Literal["advice_given"] = "advice_given"
    advice: Advice


class AnswerGiven(RunnerReport):
    type: Literal["answer_given"] = "answer_given"
    answer: ConsultationAnswer


class ReviewEnded(RunnerReport):
    type: Literal["review_ended"] = "review_ended"
    review: Review


class MessageDelivered(RunnerReport):
    type: Literal["message_delivered"] = "message_delivered"
    number: int


class Remarked(RunnerReport):
    """Something that the operator should know, although the work goes on."""

    type: Literal["remarked"] = "remarked"
    kind: RemarkKind
    text: str
    advice: str = ""  # What the worker must do about it, even in a later attempt.


class NoteReported(RunnerReport):
    """For the notepad, from a worker's result."""

    type: Literal["note_reported"] = "note_reported"
    kind: NoteKind
    text: str


class PlaybookFlags(Model):
    """What the playbook for an attempt's outcome said when the attempt ended."""

    warns_worker: bool = False
    blames_node: bool = False


# For the events of release 0.1.0, which recorded no flags. These never change.
_UNRECORDED_FLAGS: dict[AttemptOutcome, PlaybookFlags] = {
    **dict.fromkeys(
        ("crashed", "stalled", "gave_up", "unknown"), PlaybookFlags(warns_worker=True, blames_node=True)
    ),
    **dict.fromkeys(
        ("overtime", "no_progress", "question", "lost_worktree", "lost_node"),
        PlaybookFlags(warns_worker=True),
    ),
    "unfit_node": PlaybookFlags(blames_node=True),
}


class AttemptEnded(RunnerReport):
    type: Literal["attempt_ended"] = "attempt_ended"
    outcome: AttemptOutcome
    reason: str = ""
    commits: Commits = Field(default_factory=dict)
    hold: HoldCause | None = None
    lost: tuple[str, ...] = ()  # The repositories in which uncommitted work may be gone.
    node: str | None = None  # On a cluster, the one on which it could not get going.
    question: str = ""  # What the worker asks, if that is the outcome.
    playbook_flags: PlaybookFlags | None = None  # The core adds them, so that a replay needs no playbook.

    @property
    def flags(self) -> PlaybookFlags:
        return self.playbook_flags or _UNRECORDED_FLAGS.get(self.outcome) or PlaybookFlags()


LaneReport = (
    AttemptBegan
    | AgentAwaited
    | CallStarted
    | CallProgressed
    | CallEnded
    | TurnBegan
    | TurnEnded
    | TrialBegan
    | ExtensionReported
    | SegmentRequested
    | AdviceGiven
    | AnswerGiven
    | ReviewEnded
    | MessageDelivered
    | Remarked
    | NoteReported
    | AttemptEnded
)
