"""The parts of the status JSON that describe one task, repository or segment."""

import posixpath
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from taskplane.core.events import SUPERVISOR, HoldCause, RemarkKind, RemedyChosen, WaitCause
from taskplane.core.models.check_results import failures
from taskplane.core.models.reviews import Review, SuiteChange
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import OperatorMessage, Revision, RevisionOutcome, TaskState
from taskplane.core.state.work_item import MergeItem, TaskStage, WorkItem
from taskplane.util.model import Model
from taskplane.util.roots import shown_id
from taskplane.views.live_facts import CommandStatus, command_in_lane, last_output
from taskplane.views.spending import CallStatus, Spending, call_status, spending
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.policy import costs_retry

# With no engine, "stopped" replaces "running" and "merging" for a task that no runner works on.
ShownStage = TaskStage | Literal["stopped"]


class ReviewStatus(Model):
    kind: str
    step: int | None
    repo_id: str | None
    verdict: str
    commit: str
    file: str


class Remark(Model):
    kind: RemarkKind
    text: str


class Wait(Model):
    agent: str
    until: int
    cause: WaitCause


class RevisionStatus(Model):
    request: str
    outcome: RevisionOutcome
    reason: str  # Why it has failed.
    summary: str


class TaskStatus(Model):
    task_id: str
    title: str
    status: ShownStage
    exit_reason: str
    task_folder: str
    size: str = "S"
    dependencies: tuple[str, ...] = ()
    child: str | None = None  # The child in a project's spec that the task implements.
    repo_id: str | None  # Outside a workspace, this and every other repository ID is None.
    resolved_repo_id: str | None
    packet_repo_id: str | None
    segment_ids: list[str]
    active_segment_id: str | None
    lane_number: int | None
    session_name: str | None
    node: str | None  # The cluster node of its latest attempt.
    awaits_node: str | None  # The text that completes "waits for".
    attempts: int
    started_at: int | None
    ended_at: int | None
    current_step: int | None = None
    current_step_name: str | None = None
    boxes_ticked: int | None = None
    boxes_total: int | None = None
    done_file_found: bool = False
    verified: bool | None = None
    partial_progress_branch: str | None = None
    partial_progress_repo_ids: list[str] = Field(default_factory=list)
    hold_cause: HoldCause | None
    conflicts: tuple[str, ...] = ()
    conflict_repo_id: str | None = None  # The repository of its latest conflict.
    cost_usd: float | None
    usage: Spending
    calls: list[CallStatus]
    waiting_for: Wait | None
    reviews: list[ReviewStatus] = Field(default_factory=list)
    messages: list[OperatorMessage] = Field(default_factory=list)
    remarks: list[Remark]
    suite_changes: tuple[SuiteChange, ...] = ()  # Empty until the task has landed.
    summary: str = ""  # The worker's account of the task, with the revisions that have landed.
    revisions: list[RevisionStatus] = Field(default_factory=list)
    taken_over: bool = False
    failures: list[str] = Field(default_factory=list)  # Why its attempts failed, since the last `orch-retry`.
    pending_reason: str | None = None  # The text that completes "waits for".
    builds_on: tuple[str, ...] = ()  # It has started on the work of these tasks, which must land first.
    last_output_at: int | None = None  # Of its running call.
    running_command: CommandStatus | None = None

    @property
    def running_call(self) -> CallStatus | None:
        return next((call for call in self.calls[-1:] if call.running), None)

    @property
    def is_waiting(self) -> bool:
        """Whether it has a lane, but waits there for its agent or for a node."""
        return bool(self.waiting_for or self.awaits_node)


def task_status(batch: BatchState, item: WorkItem, paths: RunPaths, blocker: str | None) -> TaskStatus:
    """Return the status of any work item. The fields that only a task has keep their defaults."""
    subject, attempt, usage = item.subject, item.last_attempt, spending(item.calls)
    home, waiting = shown_id(paths.repo_layout.repo), attempt.waiting
    work = item if isinstance(item, MergeItem) else MergeItem(subject=subject)  # A consultation has none.
    saved, conflict = work.saved, work.merge.last_conflict
    status = TaskStatus(
        task_id=item.id,
        title=subject.title,
        status="blocked" if blocker else item.stage,
        exit_reason=f"{blocker} failed" if blocker else item.reason,
        task_folder=posixpath.join(subject.area, item.id),
        repo_id=shown_id(subject.repos[0]),
        resolved_repo_id=shown_id(subject.repos[0]),
        packet_repo_id=home,
        segment_ids=[f"{item.id}::{repo}" for repo in subject.repos] if home else [],
        active_segment_id=f"{item.id}::{subject.repos[0]}" if home and item.stage == "running" else None,
        lane_number=attempt.lane,
        session_name=_session_name(batch, item, paths),
        node=attempt.node,
        awaits_node=attempt.awaits_node,
        attempts=attempt.number,
        started_at=item.started_at,
        ended_at=item.ended_at,
        verified=work.verified,
        partial_progress_branch=saved.branch if saved else None,
        partial_progress_repo_ids=list(saved.work) if home and saved else [],
        hold_cause=item.hold if item.stage == "held" else None,
        conflicts=work.merge.conflicts,
        conflict_repo_id=conflict.partition("/")[0] if home and conflict else None,
        cost_usd=usage.cost_usd,
        usage=usage,
        calls=list(map(call_status, item.calls)),
        waiting_for=Wait(**dict(waiting)) if waiting else None,
        failures=[each.evidence.partition("\n")[0] for each in work.remedies if _is_failure(each)],
        remarks=[Remark(kind=kind, text=text) for text, kind in item.remarks.items()],
    )
    if isinstance(item, TaskState):
        return status.model_copy(update=_task_fields(item, is_workspace=bool(home)))
    return status


def with_live_facts(status: TaskStatus, batch: BatchState, paths: RunPaths) -> TaskStatus:
    """Add what changes with no event. The item must be in a lane."""
    call = status.running_call
    last_output_at = call and last_output(batch, paths.transcript(status.task_id), call.started_at)
    command = command_in_lane(batch, paths, status.lane_number) if status.lane_number else None
    return status.model_copy(update={"last_output_at": last_output_at, "running_command": command})


def as_stopped(status: TaskStatus) -> TaskStatus:
    calls = [call.model_copy(update={"running": False}) for call in status.calls]
    return status.model_copy(update={"status": "stopped", "calls": calls, "waiting_for": None})


def _is_failure(recovery: RemedyChosen) -> bool:
    """Whether the task failed, and not its machine. The supervisor's choice repeats a known failure."""
    return costs_retry(recovery.symptom) and recovery.symptom != "question" and recovery.by != SUPERVISOR


def _task_fields(state: TaskState, *, is_workspace: bool) -> dict[str, object]:
    task, boxes = state.task, state.boxes
    fields: dict[str, object] = {
        "task_folder": task.folder,
        "size": task.size,
        "dependencies": task.dependencies,
        "child": state.child_link.child if state.child_link else None,
        "repo_id": shown_id(task.repo),
        "resolved_repo_id": shown_id(task.repo),
        "reviews": list(map(_review_status, state.reviews)),
        "messages": list(state.messages),
        "suite_changes": state.suite_changes if state.stage == "succeeded" else (),
        "summary": state.whole_summary,
        "revisions": list(map(_revision_status, state.revisions)),
        "taken_over": bool(state.take_over and state.take_over.has_begun),
    }
    if is_workspace:
        fields["segment_ids"] = [segment.id for segment in task.segments]
        fields["active_segment_id"] = state.segment.id if state.stage == "running" else None
    if boxes:
        fields |= {
            "current_step": boxes.step,
            "current_step_name": next((step.name for step in task.steps if step.number == boxes.step), None),
            "boxes_ticked": boxes.ticked,
            "boxes_total": boxes.total,
            "done_file_found": boxes.done_file,
        }
    return fields


def _revision_status(revision: Revision) -> RevisionStatus:
    return RevisionStatus(
        request=revision.request.text,
        outcome=revision.outcome,
        reason=revision.reason,
        summary=revision.summary,
    )


def _review_status(review: Review) -> ReviewStatus:
    repo_id, commit = shown_id(review.repo), review.commits[review.repo]
    return ReviewStatus.model_validate(dict(review, repo_id=repo_id, verdict=review.outcome, commit=commit))


def _session_name(batch: BatchState, item: WorkItem, paths: RunPaths) -> str | None:
    """On a node, name the session only while the item has the lane, or a cached status would go stale."""
    attempt = item.last_attempt
    if not attempt.lane:
        return None
    if not (attempt.node or attempt.awaits_node):
        return paths.tmux_session(attempt.lane)
    placement = batch.lane_placements.get(attempt.lane)
    return placement.session if placement and batch.lanes.get(attempt.lane) == item.id else None


class RepoStatus(Model):
    repo_id: str
    path: str
    base_branch: str | None
    orch_commit: str | None
    landed_task_ids: list[str]
    holds_task_folders: bool
    last_checks: Literal["passed", "failed"] | None  # They ran on the latest tree, which may not have landed.
    failures: list[str]


class SegmentStatus(Model):
    segment_id: str
    task_id: str
    repo_id: str
    status: TaskStage  # A finished segment is `merging` until its whole task lands.
    depends_on_segment_ids: list[str]


def repo_of(segment_id: str) -> str:
    return segment_id.split("::")[1]


def repo_status(batch: BatchState, paths: RunPaths, repo: str) -> RepoStatus:
    landed = [state.task for state in batch.tasks.values() if state.stage == "succeeded"]
    results = batch.last_checks.get(repo)
    outcome = "failed" if failures(results) else "passed"
    return RepoStatus(
        repo_id=repo,
        path=str(paths.repositories[repo].root),
        base_branch=batch.start.origins[repo].base_branch,
        orch_commit=batch.tips.get(repo),
        landed_task_ids=[task.id for task in landed if repo in task.repos],
        holds_task_folders=repo == paths.repo_layout.repo,
        last_checks=None if results is None else outcome,
        failures=failures(results),
    )


def segment_statuses(batch: BatchState) -> Iterator[SegmentStatus]:
    for id, task_stage in batch.statuses().items():
        segments = batch.tasks[id].task.segments
        current = segments.index(batch.tasks[id].segment)
        for index, segment in enumerate(segments):
            stage = task_stage
            if task_stage in ("running", "pending") and index != current:
                stage = "merging" if index < current else "pending"
            yield SegmentStatus(
                segment_id=segment.id,
                task_id=id,
                repo_id=segment.repo,
                status=stage,
                depends_on_segment_ids=[segments[index - 1].id] if index else [],
            )
