"""One task as the status JSON shows it."""

import posixpath

from pydantic import Field

from taskplane.core.events import HoldCause, RemarkKind, WaitCause
from taskplane.core.models.reviews import Review, SuiteChange
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import OperatorMessage, TaskState
from taskplane.core.state.work_item import MergeItem, TaskStage, WorkItem
from taskplane.util.model import Model
from taskplane.util.roots import shown_id
from taskplane.views.spending import CallStatus, Spending, call_status, spending
from taskplane.worktrees.run_paths import RunPaths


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


class TaskStatus(Model):
    task_id: str
    title: str
    status: TaskStage
    exit_reason: str
    task_folder: str
    size: str = "S"
    dependencies: tuple[str, ...] = ()
    child: str | None = None  # Of a project's spec.
    repo_id: str | None  # Like all that names a repository, None outside a workspace.
    resolved_repo_id: str | None
    packet_repo_id: str | None
    segment_ids: list[str]
    active_segment_id: str | None
    lane_number: int | None
    session_name: str | None
    node: str | None  # Of its latest attempt, on a cluster.
    awaits_node: str | None  # It follows the words "waits for".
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
    conflict_repo_id: str | None = None  # Of its latest conflict.
    cost_usd: float | None
    usage: Spending
    calls: list[CallStatus]
    waiting_for: Wait | None
    reviews: list[ReviewStatus] = Field(default_factory=list)
    messages: list[OperatorMessage] = Field(default_factory=list)
    remarks: list[Remark]
    suite_changes: tuple[SuiteChange, ...] = ()  # Of a task that has landed.


def task_status(batch: BatchState, item: WorkItem, layout: RunPaths, blocker: str | None) -> TaskStatus:
    """All kinds of work have the same JSON as tasks, with defaults for what they lack."""
    subject, attempt, usage = item.subject, item.last_attempt, spending(item.calls)
    home, waiting = shown_id(layout.placement.repo), attempt.waiting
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
        session_name=_session_name(batch, item, layout),
        node=attempt.node,
        awaits_node=attempt.awaits_node,
        attempts=attempt.number,
        started_at=item.started_at,
        ended_at=item.ended_at,
        hold_cause=item.hold if item.stage == "held" else None,
        cost_usd=usage.cost_usd,
        usage=usage,
        calls=list(map(call_status, item.calls)),
        waiting_for=waiting and Wait(agent=waiting.agent, until=waiting.until, cause=waiting.cause),
        remarks=[Remark(kind=kind, text=text) for text, kind in item.remarks.items()],
    )
    if isinstance(item, MergeItem):
        status = status.model_copy(update=_merge_fields(item, is_workspace=bool(home)))
    if isinstance(item, TaskState):
        status = status.model_copy(update=_task_fields(item, is_workspace=bool(home)))
    return status


def _merge_fields(item: MergeItem, *, is_workspace: bool) -> dict[str, object]:
    saved, conflict = item.saved, item.merge.last_conflict
    return {
        "verified": item.verified,
        "partial_progress_branch": saved.branch if saved else None,
        "partial_progress_repo_ids": list(saved.work) if is_workspace and saved else [],
        "conflicts": item.merge.conflicts,
        "conflict_repo_id": conflict.partition("/")[0] if is_workspace and conflict else None,
    }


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
        "suite_changes": state.suite.changes if state.stage == "succeeded" else (),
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


def _review_status(review: Review) -> ReviewStatus:
    return ReviewStatus(
        kind=review.kind,
        step=review.step,
        repo_id=shown_id(review.repo),
        verdict=review.outcome,
        commit=review.commits[review.repo],
        file=review.file,
    )


def _session_name(batch: BatchState, item: WorkItem, layout: RunPaths) -> str | None:
    """On a node it has one only while it has the lane, as other tasks must not change a cached status."""
    attempt = item.last_attempt
    if not attempt.lane:
        return None
    if not (attempt.node or attempt.awaits_node):
        return layout.tmux_session(attempt.lane)
    place = batch.lane_placements.get(attempt.lane)
    return place.session if place and batch.lanes.get(attempt.lane) == item.id else None
