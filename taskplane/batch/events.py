"""All that can happen in a batch. The journal stores these, so fields may be added but never changed."""

import posixpath
from typing import Annotated, Any, Literal

from pydantic import Field

from taskplane.batch.checks import CheckResult
from taskplane.batch.commission import (
    Advisory,
    Answer,
    Commission,
    Consultation,
    Evidence,
    Execution,
    Handover,
    Purpose,
    Stage,
    Stop,
)
from taskplane.batch.drafts import Risk
from taskplane.batch.notes import NoteKind
from taskplane.batch.outline import Child, Contract, Duty, Outline
from taskplane.batch.settlements import Inquiry
from taskplane.batch.usage import Fault, Usage
from taskplane.batch.verdicts import Advice, Review
from taskplane.model import Model
from taskplane.packets.task import Step, StepKey, Task
from taskplane.roots import SOLE_REPOSITORY, in_repo
from taskplane.settings.config import Config, Schedule
from taskplane.text import listed
from taskplane_supervisor.autonomy import Autonomy, Tier
from taskplane_supervisor.playbooks import Symptom
from taskplane_supervisor.policy import Place
from taskplane_supervisor.remedies import Remedy

# Who can decide.
OPERATOR, PLAYBOOK, SUPERVISOR, COORDINATOR = "operator", "playbook", "supervisor", "coordinator"

Commits = dict[str, str]  # By repository ID.
Phase = Literal["launching", "planning", "executing", "merging", "paused", "stopped", "completed", "failed"]
Role = Literal["worker", "merger", "supervisor", "consultant"]
HoldCause = Literal[
    "conflict", "checks", "error", "review", "question", "login", "rate_limit", "network", "budget",
    "approval",
]  # fmt: skip
WaitCause = Literal["rate_limit", "network"]
RemarkKind = Literal["no_change", "undone", "outside_write", "stand_in", "unread", "late"]
Outcome = Literal["finished", "stopped", "held", "out_of_money"] | Symptom


class Origin(Model):
    """Where the batch starts in one repository."""

    base_branch: str | None
    base_commit: str
    staged_commit: str  # The base plus the task folders as the operator had them.


class Placement(Model):
    """How the project and its repositories lie to each other."""

    repo: str  # It holds the task folders.
    roots: dict[str, str]  # Of every repository, from the project's root.
    path: str = "."  # The project's root from that of `repo`, if it lies inside.
    ignored_tasks: tuple[str, ...] = ()  # Git ignores their folders.

    @property
    def is_workspace(self) -> bool:
        return self.repo != SOLE_REPOSITORY

    def from_repo(self, path: str) -> str:
        """A `path` from the project's root into `repo`, from the root of that."""
        if self.path != ".":
            return posixpath.normpath(f"{self.path}/{path}")
        return posixpath.relpath(f"/{path}", f"/{self.roots[self.repo]}")

    def folder_of(self, task: Task) -> str:
        return self.from_repo(task.folder)

    @property
    def workdir(self) -> str:
        """Where commands run, from a repository's root."""
        return "." if self.is_workspace else self.path

    def repos_of(self, task: Task) -> tuple[str, ...]:
        """Those that it changes. Its folder's comes last, as that says that the task is done."""
        return (*(repo for repo in task.repos if repo != self.repo), self.repo)


class Overrides(Model):
    """Flags given to `orch`. They outlast any change of the config."""

    lanes: int | None = None
    agent: str | None = None
    schedule: Schedule | None = None
    until: int | None = None  # Nothing new starts after it.
    cluster: str | None = None


class Trace(Model):
    """What a later call needs to go on from this one."""

    agent: str
    lane: int
    node: str = ""  # The key of the lane's node, on a cluster.
    repo: str = SOLE_REPOSITORY
    conversation: str | None  # None if it cannot be resumed, or is too full to be.
    usage: Usage  # Of the whole conversation.
    tool_calls: int
    last_tool: str
    last_output: str


class Revision(Model):
    """What the operator edited in a task's folder after the batch began."""

    task: Task
    tree: str
    paths: tuple[str, ...]  # The files to take from `tree`.


class Candidate(Model):
    """A task's merge commits, which no branch holds yet."""

    task_id: str
    commits: Commits


class Removal(Model):
    """How a landed task comes off the orch branch, and how its work can come back."""

    merges: Commits
    undo: Commits  # Each is a child of the merge, with the files from before it. Merging it reverts the task.
    redo: Commits  # Each is a child of that, with the files of the merge.


class Trouble(Model):
    task_id: str | None = None
    place: Place = "batch"
    symptom: Symptom
    evidence: str

    def facts(self) -> dict[str, Any]:
        """For another model about the same trouble."""
        return {name: getattr(self, name) for name in Trouble.model_fields}


class BaseEvent(Model):
    time: int = 0  # Milliseconds since the epoch.


class Signed(BaseEvent):
    """What someone chose to do, for the audit trail."""

    by: str = OPERATOR
    why: str = ""


class TaskEvent(BaseEvent):
    task_id: str


class AttemptEvent(TaskEvent):
    attempt: int


class Report(AttemptEvent):
    """A line of the attempt's report file."""

    offset: int | None = None  # Just past that line, so that reading can go on after a restart.


# What the operator asks for.


class RunStarted(Signed):
    batch_id: str
    operator: str
    config: Config
    has_config_file: bool = False
    config_warnings: tuple[str, ...] = ()  # Without their places, which any edit may shift.
    overrides: Overrides = Overrides()
    origins: dict[str, Origin]
    placement: Placement
    tasks: tuple[Task, ...]
    waves: tuple[tuple[str, ...], ...]
    messages: dict[str, str] = Field(default_factory=dict)  # For the workers of these tasks.
    passed_over: tuple[str, ...] = ()  # The folders of the pending tasks that are not in it.
    project: Commission | None = None  # Its conductor adds the tasks.


class BatchStarted(RunStarted):
    type: Literal["batch_started"] = "batch_started"


class PlanningStarted(RunStarted):
    """A run that never has tasks or a branch, so it may go on beside a batch."""

    type: Literal["planning_started"] = "planning_started"


class ProjectResumed(Signed):
    type: Literal["project_resumed"] = "project_resumed"
    commission: Commission
    # With children under way: as the operator has left them.
    spec: str = ""
    outline: Outline | None = None
    confirmed: tuple[Child, ...] = ()  # Their commands are remembered.


class OperatorAnswered(Signed):
    type: Literal["operator_answered"] = "operator_answered"
    id: str
    choice: str
    text: str = ""


class SettingsChanged(Signed):
    type: Literal["settings_changed"] = "settings_changed"
    config: Config


class BatchPaused(Signed):
    type: Literal["batch_paused"] = "batch_paused"


class BatchResumed(Signed):
    type: Literal["batch_resumed"] = "batch_resumed"
    force: bool = False
    until: int | None = None  # Without one, a deadline that is still ahead stays.


class BatchAborted(Signed):
    type: Literal["batch_aborted"] = "batch_aborted"
    hard: bool = False
    reason: str = ""  # Empty when the operator asked.


class BatchIntegrated(Signed):
    type: Literal["batch_integrated"] = "batch_integrated"
    into: dict[str, str]  # The operator's branch in each repository that had something to get.


class TaskRetried(TaskEvent, Signed):
    type: Literal["task_retried"] = "task_retried"
    fresh: bool = False
    revision: Revision | None = None


class TaskSkipped(TaskEvent, Signed):
    type: Literal["task_skipped"] = "task_skipped"


class TasksRequested(Signed):
    """They join the batch at once, and can start when their folders are on the orch branch."""

    type: Literal["tasks_requested"] = "tasks_requested"
    tasks: tuple[Task, ...]
    waves: tuple[tuple[str, ...], ...]  # They follow those that the batch has.
    staged_before: str
    staged_commit: str  # That commit plus these task folders.
    ignored_tasks: tuple[str, ...] = ()
    messages: dict[str, str] = Field(default_factory=dict)  # For the workers of these tasks.


class TaskRejected(TaskEvent, Signed):
    type: Literal["task_rejected"] = "task_rejected"
    id: str  # Of the errand.
    reason: str
    removals: dict[str, Removal]  # Of the task and its landed dependents, the last to land first.


class SyncRequested(Signed):
    type: Literal["sync_requested"] = "sync_requested"
    id: str  # Of the errand.
    ref: str
    commits: Commits  # In the repositories in which it has something new.
    work: Commits  # What is merged: those commits, or a descendant that git merges better.
    done: tuple[str, ...] = ()  # The batch's open tasks that it has as done.


Errand = TaskRejected | SyncRequested


class WorkersSteered(Signed):
    type: Literal["workers_steered"] = "workers_steered"
    task_ids: tuple[str, ...]
    text: str


class AutonomyChanged(Signed):
    type: Literal["autonomy_changed"] = "autonomy_changed"
    level: Autonomy


class QuestionAnswered(Signed):
    type: Literal["question_answered"] = "question_answered"
    id: str
    choice: Remedy
    text: str = ""  # For the task's worker.


class RepairRequested(Signed):
    type: Literal["repair_requested"] = "repair_requested"
    findings: tuple[str, ...]


class NoteAdded(Signed):
    """By `taskplane notepad`, which journals it with no engine. So no state may depend on it."""

    type: Literal["note_added"] = "note_added"
    kind: NoteKind
    text: str
    task_id: str | None = None  # The task in whose lane it was added.


# What the core decides.


class RemedyChosen(Trouble, Signed):
    type: Literal["remedy_chosen"] = "remedy_chosen"
    remedy: Remedy


class QuestionAsked(Trouble, Signed):
    """It is signed by whoever recommends a remedy."""

    type: Literal["question_asked"] = "question_asked"
    id: str
    recommended: Remedy
    tier: Tier
    options: tuple[Remedy, ...]


class QuestionSettled(Signed):
    """By the coordinator. Without a quote it is an assumption, and `why` is its reason."""

    type: Literal["question_settled"] = "question_settled"
    inquiry: Inquiry
    answer: str
    quote: str = ""  # From the spec or a contract.
    changes: str | None = None  # A contract.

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
    role: Role = "worker"
    repos: tuple[str, ...] = (SOLE_REPOSITORY,)


class TaskRequeued(TaskEvent):
    type: Literal["task_requeued"] = "task_requeued"
    reason: str
    cost: Literal["retry", "loss", "nothing"]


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
    is_rejected: bool  # Or else it only builds on what is.


# What a project's conductor decides.


class PhaseStarted(BaseEvent):
    type: Literal["phase_started"] = "phase_started"
    stage: Stage
    outcome: str = ""  # Of the phase before, if that was passed.
    why: str = ""  # The project comes back to this phase.
    findings: tuple[str, ...] = ()  # For which the work is done over.
    pause: bool = False


class Move(BaseEvent):
    """Within one visit of a phase, it is made once."""

    key: str


class SpecRead(Move):
    type: Literal["spec_read"] = "spec_read"
    text: str
    outline: Outline | None = None  # In a workspace, until there are tasks.


class WorkspaceSurveyed(Move):
    type: Literal["workspace_surveyed"] = "workspace_surveyed"
    found: tuple[Child, ...]  # Each repository and package, with its commands.
    remembered: tuple[str, ...]  # Those whose commands the operator has confirmed before.


class SpecDrafted(Move):
    type: Literal["spec_drafted"] = "spec_drafted"
    faults: tuple[str, ...]


class SpecReviewed(Move):
    """The draft as the operator left it."""

    type: Literal["spec_reviewed"] = "spec_reviewed"
    text: str
    outline: Outline
    faults: tuple[str, ...]
    confirmed: tuple[Child, ...] = ()  # Their commands are remembered.


class ChildrenReplanned(Move):
    """Their plans had not passed, and their tasks are retried."""

    type: Literal["children_replanned"] = "children_replanned"
    duties: dict[str, Duty]  # By task, as are the plans.
    plans: dict[str, str]


class ContractsWritten(Move):
    type: Literal["contracts_written"] = "contracts_written"


class ExtensionRan(Move):
    type: Literal["extension_ran"] = "extension_ran"
    advisory: Advisory


class ChildHandedOver(Move):
    type: Literal["child_handed_over"] = "child_handed_over"
    handover: Handover


class ConsultationsOpened(Move):
    type: Literal["consultations_opened"] = "consultations_opened"
    consultations: tuple[Consultation, ...]
    commits: Commits


class OperatorAsked(Move):
    type: Literal["operator_asked"] = "operator_asked"
    id: str
    question: str
    details: str = ""
    options: dict[str, str]  # What each choice does. The first is recommended.
    wordy: str | None = None  # The choice that needs words. Words alone are taken for it.
    has_default: bool = False  # Enter takes the recommended choice.


class IdsReserved(Move):
    """Before their folders are written, so that writing them again makes no others."""

    type: Literal["ids_reserved"] = "ids_reserved"
    task_ids: tuple[str, ...]


class PlanWritten(Move):
    type: Literal["plan_written"] = "plan_written"
    task_ids: tuple[str, ...]
    is_published: bool  # Their folders are in the task area.


class ExecutionChosen(Move):
    type: Literal["execution_chosen"] = "execution_chosen"
    execution: Execution
    why: str
    plan: str
    risk: Risk
    done_before: tuple[str, ...] = ()  # The plan's task folders that the base has as finished.
    assumptions: tuple[str, ...] = ()  # In a workspace: those that the spec and the plan came with.


class TasksAdded(Move):
    type: Literal["tasks_added"] = "tasks_added"
    purpose: Purpose
    tasks: tuple[Task, ...]
    waves: tuple[tuple[str, ...], ...]  # They follow those that the batch has, except for a follow-up.
    tips: Commits  # With the tasks' folders.
    duties: dict[str, Duty] = Field(default_factory=dict)  # By task.


class EvidenceGathered(Move):
    type: Literal["evidence_gathered"] = "evidence_gathered"
    commits: Commits
    is_base: bool
    evidence: Evidence


class ProjectEnded(BaseEvent):
    type: Literal["project_ended"] = "project_ended"
    stop: Stop | None = None  # None if it got to its end.
    outcome: str  # Of its last phase.
    details: tuple[str, ...] = ()
    task_ids: tuple[str, ...] = ()  # The failed tasks or consultations that stopped it.
    files: tuple[str, ...] = ()
    handed_to: str | None = None  # The batch that runs its plan.


# What lanes report.


class AttemptBegan(Report):
    """From here on, whatever is in the lane's worktree is this attempt's work."""

    type: Literal["attempt_began"] = "attempt_began"
    commits: Commits = Field(default_factory=dict)  # What is checked out.


class AgentAwaited(Report):
    """No call starts before the agent's rate limit lifts, or the network is due another try."""

    type: Literal["agent_awaited"] = "agent_awaited"
    role: str
    agent: str
    until: int
    cause: WaitCause = "rate_limit"


class CallStarted(Report):
    type: Literal["call_started"] = "call_started"
    role: str
    agent: str
    model: str
    steerable: bool
    judged: Commits | None = None  # What a judge may not change.


class CallFigures(Report):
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
    fault: Fault | None
    retry_at: int | None  # After a rate limit.
    usage_resets_at: int | None = None  # If that is a usage limit, and names its end.
    trace: Trace | None  # None if the agent did nothing that a later call could go on from.


class TurnBegan(Report):
    """The worker is about to be called. What it ticks of the `later` steps is out of turn."""

    type: Literal["turn_began"] = "turn_began"
    later: tuple[StepKey, ...]


class TurnEnded(Report):
    """The worker has ended a call properly, so its ticked boxes can be believed."""

    type: Literal["turn_ended"] = "turn_ended"


class TrialBegan(Report):
    """Commands are about to run on the finished work. What they leave behind is no part of it."""

    type: Literal["trial_began"] = "trial_began"
    judged: Commits


class ExtensionReported(Report):
    type: Literal["extension_reported"] = "extension_reported"
    advisory: Advisory


class SegmentRequested(Report):
    """The worker needs work done in another repository."""

    type: Literal["segment_requested"] = "segment_requested"
    step: Step
    position: int  # Among the task's steps.


class AdviceGiven(Report):
    type: Literal["advice_given"] = "advice_given"
    advice: Advice


class AnswerGiven(Report):
    type: Literal["answer_given"] = "answer_given"
    answer: Answer


class ReviewEnded(Report):
    type: Literal["review_ended"] = "review_ended"
    review: Review


class MessageDelivered(Report):
    type: Literal["message_delivered"] = "message_delivered"
    number: int


class Remarked(Report):
    """Something that the operator should know, although the work goes on."""

    type: Literal["remarked"] = "remarked"
    kind: RemarkKind
    text: str


class NoteReported(Report):
    """For the notepad, from a worker's result."""

    type: Literal["note_reported"] = "note_reported"
    kind: NoteKind
    text: str


class AttemptEnded(Report):
    type: Literal["attempt_ended"] = "attempt_ended"
    outcome: Outcome
    reason: str = ""
    commits: Commits = Field(default_factory=dict)
    hold: HoldCause | None = None
    lost: tuple[str, ...] = ()  # The repositories in which uncommitted work may be gone.
    node: str | None = None  # On a cluster, the one on which it could not get going.


class BoxesCounted(AttemptEvent):
    type: Literal["boxes_counted"] = "boxes_counted"
    ticked: int
    total: int
    step: int | None  # The first unfinished one.
    repo: str | None = None  # Of that step.
    done_file: bool


# What the host of lanes on a cluster says.


class NodeAwaited(AttemptEvent):
    type: Literal["node_awaited"] = "node_awaited"
    why: str  # It follows the words "waits for".


class LanePlaced(AttemptEvent):
    type: Literal["lane_placed"] = "lane_placed"
    node: str  # Its name.
    session: str
    ssh_command: str  # It attaches to that session.
    worktrees: dict[str, str]  # On the node, by repository.


class LateWorkSaved(AttemptEvent):
    """What an attempt went on to do after its node was given up. It is never merged."""

    type: Literal["late_work_saved"] = "late_work_saved"
    node: str
    branches: dict[str, str]  # By repository.
    cost_usd: float  # It is in no total.

    def __str__(self) -> str:
        places = listed([f"{name}{in_repo(repo)}" for repo, name in self.branches.items()])
        work = f"its later work is on {places}, and is not merged" if places else "it changed nothing more"
        cost = f"; that cost ${self.cost_usd:.2f}, which no total has" if self.cost_usd else ""
        return f"attempt {self.attempt} went on after the node {self.node} was given up: {work}{cost}"


# What came of the engine's actions.


class BranchesMoved(BaseEvent):
    """The orch branches were created, or someone else moved them."""

    type: Literal["branches_moved"] = "branches_moved"
    tips: Commits
    # The tasks of which git knows better than the journal.
    landed: tuple[str, ...] = ()
    unlanded: dict[str, str] = Field(default_factory=dict)  # With a repository in which that is so.
    reverted: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # With every such repository.


class FoldersAdded(BaseEvent):
    type: Literal["folders_added"] = "folders_added"
    task_ids: tuple[str, ...]
    tips: Commits


class WorkSaved(TaskEvent):
    type: Literal["work_saved"] = "work_saved"
    branch: str
    work: Commits
    tips: Commits  # Of the branch. If it moves from here, the operator has added to it.


class BaselineChecked(BaseEvent):
    type: Literal["baseline_checked"] = "baseline_checked"
    commits: Commits
    results: tuple[CheckResult, ...]


class StackBuilt(BaseEvent):
    """A task of `order` that is nowhere else here conflicts only with a candidate, and waits its turn."""

    type: Literal["stack_built"] = "stack_built"
    onto: Commits
    order: tuple[str, ...]
    candidates: tuple[Candidate, ...]
    conflicts: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # Files, by task.
    errors: dict[str, str] = Field(default_factory=dict)


class StackChecked(TaskEvent):
    """The stack, up to and including this task."""

    type: Literal["stack_checked"] = "stack_checked"
    commits: Commits
    results: tuple[CheckResult, ...]


class StackLanded(BaseEvent):
    type: Literal["stack_landed"] = "stack_landed"
    task_ids: tuple[str, ...]
    commits: Commits
    verified: bool
    reason: str = ""


class IntegrationDeclined(BaseEvent):
    """Why `integration: auto` left the branch to the operator."""

    type: Literal["integration_declined"] = "integration_declined"
    reason: str


class ActionFailed(BaseEvent):
    type: Literal["action_failed"] = "action_failed"
    action: str
    reason: str
    symptom: Symptom | None = None  # Without one, the batch pauses.
    half_done: bool = False  # A landing has moved some of its branches, and must be finished.


class Repaired(BaseEvent):
    type: Literal["repaired"] = "repaired"
    mended: tuple[str, ...]


class Notified(BaseEvent):
    type: Literal["notified"] = "notified"
    through: int  # How many notices have been sent in all.
    error: str = ""


class ConfigEdited(BaseEvent):
    type: Literal["config_edited"] = "config_edited"
    config: Config
    warnings: tuple[str, ...] = ()  # Those that the batch did not start with.


class TroubleSeen(BaseEvent):
    """With the machine or the config. It lasts until it is over."""

    type: Literal["trouble_seen"] = "trouble_seen"
    trouble: Trouble


class TroubleOver(BaseEvent):
    type: Literal["trouble_over"] = "trouble_over"
    symptom: Symptom


class MachineSlept(BaseEvent):
    type: Literal["machine_slept"] = "machine_slept"
    start: int
    end: int


class DeadlineReached(BaseEvent):
    type: Literal["deadline_reached"] = "deadline_reached"
    until: int


class BatchRested(BaseEvent):
    type: Literal["batch_rested"] = "batch_rested"
    phase: Phase
    leftovers: tuple[str, ...] = ()  # What could not be tidied away, and why.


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
Event = Annotated[
    BatchStarted
    | PlanningStarted
    | ProjectResumed
    | OperatorAnswered
    | PhaseStarted
    | SpecRead
    | WorkspaceSurveyed
    | SpecDrafted
    | SpecReviewed
    | ChildrenReplanned
    | ContractsWritten
    | ExtensionRan
    | ChildHandedOver
    | ConsultationsOpened
    | OperatorAsked
    | IdsReserved
    | PlanWritten
    | ExecutionChosen
    | TasksAdded
    | EvidenceGathered
    | ProjectEnded
    | SettingsChanged
    | BatchPaused
    | BatchResumed
    | BatchAborted
    | BatchIntegrated
    | TaskRetried
    | TaskSkipped
    | TasksRequested
    | TaskRejected
    | SyncRequested
    | WorkTakenOff
    | FoldersAdded
    | TaskAssigned
    | TaskRequeued
    | TaskFailed
    | TaskHeld
    | WorkersSteered
    | AutonomyChanged
    | QuestionAnswered
    | RepairRequested
    | NoteAdded
    | RemedyChosen
    | QuestionAsked
    | QuestionSettled
    | ContractChanged
    | LaneReport
    | BoxesCounted
    | NodeAwaited
    | LanePlaced
    | LateWorkSaved
    | BranchesMoved
    | WorkSaved
    | MergeRejected
    | MergeRequeued
    | StackAccepted
    | BaselineChecked
    | StackBuilt
    | StackChecked
    | StackLanded
    | IntegrationDeclined
    | TaskLanded
    | ActionFailed
    | Repaired
    | Notified
    | ConfigEdited
    | TroubleSeen
    | TroubleOver
    | MachineSlept
    | DeadlineReached
    | BatchRested,
    Field(discriminator="type"),
]
