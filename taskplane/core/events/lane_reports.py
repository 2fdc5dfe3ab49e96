"""The events that a lane's runner reports, and those that its host reports (`HostEvent`)."""

from typing import Literal

from pydantic import Field

from taskplane.core.events.base import (
    AttemptEvent,
    AttemptOutcome,
    CallTrace,
    Commits,
    HoldCause,
    RemarkKind,
    WaitCause,
)
from taskplane.core.models.notepad import NoteKind
from taskplane.core.models.reviews import Advice, Review
from taskplane.core.models.usage import CallErrorKind, Usage
from taskplane.core.projects.request import ConsultationAnswer, ExtensionResult
from taskplane.sandbox.names import BackendName
from taskplane.tasks.task import Step, StepKey
from taskplane.util.model import Model
from taskplane.util.roots import in_repo
from taskplane.util.text import listed


class RunnerReport(AttemptEvent):
    """A line of the attempt's report file."""

    offset: int | None = None  # The position after that line, where reading resumes after a restart.


class AttemptBegan(RunnerReport):
    """From here on, whatever is in the lane's worktree is this attempt's work."""

    type: Literal["attempt_began"] = "attempt_began"
    commits: Commits = Field(default_factory=dict)  # What is checked out.
    sandbox: BackendName = "off"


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
    judged: Commits | None = None  # For a read-only call, the commits that the agent may not change.


class CallFigures(RunnerReport):
    """The totals of an agent call so far."""

    usage: Usage | None
    priced: bool  # Its cost is known in full.
    tool_calls: int
    context_percent: int | None

    @property
    def cost_usd(self) -> float:
        """The known part of the cost."""
        return (self.usage.cost_usd or 0) if self.usage else 0


class CallProgressed(CallFigures):
    type: Literal["call_progressed"] = "call_progressed"
    action: str = ""  # Its latest tool call.


class CallEnded(CallFigures):
    type: Literal["call_ended"] = "call_ended"
    role: str
    agent: str
    seconds: float
    error: str | None
    fault: CallErrorKind | None
    retry_at: int | None  # When the agent may be called again after a rate limit.
    limited_model: str | None = None  # Set if that limit does not apply to the agent's other models.
    usage_resets_at: int | None = None  # Set if the agent hit a usage limit and was told when it resets.
    trace: CallTrace | None  # None if the agent did nothing that a later call could continue from.


def limit_key(agent: str, model: str | None = None) -> str:
    """Name the rate limit of one of an agent's models, or with None, that of its whole account."""
    return agent if model is None else f"{agent}/{model}"


class TurnBegan(RunnerReport):
    """The worker is about to be called. It is not asked to do the `later` steps, nor to tick their items."""

    type: Literal["turn_began"] = "turn_began"
    later: tuple[StepKey, ...]


class TurnEnded(RunnerReport):
    """The worker has ended a call properly, so its ticked checklist items can be believed."""

    type: Literal["turn_ended"] = "turn_ended"


class TrialBegan(RunnerReport):
    """Commands are about to run on the finished work. The files that they leave are not part of it."""

    type: Literal["trial_began"] = "trial_began"
    judged: Commits  # The finished work.


class ExtensionReported(RunnerReport):
    type: Literal["extension_reported"] = "extension_reported"
    advisory: ExtensionResult


class SegmentRequested(RunnerReport):
    """The worker needs work done in another repository."""

    type: Literal["segment_requested"] = "segment_requested"
    step: Step
    position: int  # The new step's index among the task's steps.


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
    """Something that the operator should know, although the work continues."""

    type: Literal["remarked"] = "remarked"
    kind: RemarkKind
    text: str
    advice: str = ""  # What the worker must do about it, even in a later attempt.


class NoteReported(RunnerReport):
    """A worker's result has an entry for the notepad."""

    type: Literal["note_reported"] = "note_reported"
    kind: NoteKind
    text: str


class WorkSummarized(RunnerReport):
    type: Literal["work_summarized"] = "work_summarized"
    summary: str  # It replaces any earlier one.


class TakenOver(RunnerReport):
    """The lane's pane now belongs to the operator."""

    type: Literal["taken_over"] = "taken_over"


class HandedBack(RunnerReport):
    type: Literal["handed_back"] = "handed_back"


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
    node: str | None = None  # On a cluster, the node on which the attempt could not start.
    question: str = ""  # What the worker asks, if that is the outcome.
    playbook_flags: PlaybookFlags | None = None  # The core adds them, so that a replay needs no playbook.

    @property
    def flags(self) -> PlaybookFlags:
        return self.playbook_flags or _UNRECORDED_FLAGS.get(self.outcome) or PlaybookFlags()


LaneReport = (
    AttemptBegan | AgentAwaited | CallStarted | CallProgressed | CallEnded | TurnBegan | TurnEnded
    | TrialBegan | ExtensionReported | SegmentRequested | AdviceGiven | AnswerGiven | ReviewEnded
    | MessageDelivered | Remarked | NoteReported | WorkSummarized | TakenOver | HandedBack | AttemptEnded
)  # fmt: skip


class BoxesCounted(AttemptEvent):
    """The count of a task's checklist items."""

    type: Literal["boxes_counted"] = "boxes_counted"
    ticked: int
    total: int
    step: int | None  # The first unfinished step.
    repo: str | None = None  # That step's repository.
    done_file: bool


class NodeAwaited(AttemptEvent):
    type: Literal["node_awaited"] = "node_awaited"
    why: str  # This completes the phrase "waits for".


class LanePlaced(AttemptEvent):
    type: Literal["lane_placed"] = "lane_placed"
    node: str  # The node's name.
    session: str
    ssh_command: str  # The command that attaches to the session.
    worktrees: dict[str, str]  # On the node, by repository.


class LateWorkSaved(AttemptEvent):
    """An attempt kept working after its node was given up. That work is saved, but never merged."""

    type: Literal["late_work_saved"] = "late_work_saved"
    node: str
    branches: dict[str, str]  # By repository.
    cost_usd: float  # No total includes this cost.

    def __str__(self) -> str:
        places = listed([f"{name}{in_repo(repo)}" for repo, name in self.branches.items()])
        work = f"its later work is on {places}, and is not merged" if places else "it changed nothing more"
        cost = f"; that cost ${self.cost_usd:.2f}, which no total has" if self.cost_usd else ""
        return f"attempt {self.attempt} kept running after the node {self.node} was given up: {work}{cost}"


HostEvent = BoxesCounted | NodeAwaited | LanePlaced | LateWorkSaved
