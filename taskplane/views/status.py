"""A batch as `orch-status --json` and `.pi/batch-state.json` show it."""

from collections import Counter, defaultdict
from functools import lru_cache
from typing import Literal

from taskplane.base_branch.merged_detection import Merged
from taskplane.core.check_selection import unchecked
from taskplane.core.events import HoldCause, Phase, RemarkKind, WaitCause
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.core.models.reviews import SuiteChange
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import OperatorMessage, TaskStage, TaskState
from taskplane.settings.files.names import shown_path
from taskplane.util.model import Model
from taskplane.util.roots import shown_id
from taskplane.views.children import failed_extensions
from taskplane.views.project_status import ProjectStatus, project_status
from taskplane.views.questions import QuestionStatus, open_questions
from taskplane.views.repo_status import RepoStatus, SegmentStatus, repo_statuses, segment_statuses
from taskplane.views.spending import CallStatus, Spending, call_status, spending, spending_by_role
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.autonomy import Autonomy

SCHEMA_VERSION = 4
IDLE: dict[str, object] = {"phase": "idle", "batchId": None, "enginePid": None, "tasks": [], "lanes": []}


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
    size: str
    dependencies: tuple[str, ...]
    child: str | None  # Of a project's spec.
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
    current_step: int | None
    current_step_name: str | None
    boxes_ticked: int | None
    boxes_total: int | None
    done_file_found: bool
    verified: bool | None
    partial_progress_branch: str | None
    partial_progress_repo_ids: list[str]
    hold_cause: HoldCause | None
    conflicts: tuple[str, ...]
    conflict_repo_id: str | None  # Of its latest conflict.
    cost_usd: float | None
    usage: Spending
    calls: list[CallStatus]
    waiting_for: Wait | None
    reviews: list[ReviewStatus]
    messages: list[OperatorMessage]
    remarks: list[Remark]
    suite_changes: tuple[SuiteChange, ...]  # Of a task that has landed.


class LaneStatus(Model):
    lane_number: int
    lane_id: str
    tmux_session_name: str
    lane_session_id: str
    node: str | None  # The session and the worktree are there.
    ssh_command: str | None
    repo_id: str | None
    worktree_path: str
    branch: str
    task_ids: list[str]
    current_task_id: str | None


class RedCheck(Model):
    """A check that fails on the orch branch as it is, with no task to blame."""

    summary: str
    output: str  # The end of it.
    log: str | None  # From the project's root.


class LastError(Model):
    code: str
    message: str


class BatchStatus(Model):
    schema_version: int = SCHEMA_VERSION
    phase: Phase
    batch_id: str
    mode: Literal["repo", "workspace"]
    base_branch: str | None
    orch_branch: str
    engine_pid: int | None
    at_rest: bool
    pause_requested: bool
    until: int | None  # Nothing new starts after it.
    is_past_until: bool
    slept_ms: int
    tmux_socket: str
    cluster: str | None  # Its address.
    awaits_head: bool
    started_at: int
    updated_at: int
    ended_at: int | None
    integrated_at: int | None
    merged: Merged | None = None  # By other means. Git says so, so the state file never has it.
    verified: bool
    base_failures: list[str]  # From before anything landed.
    branch_failures: list[str]  # Those of the orch branch now, if the base did not have them.
    stopped_by: list[RedCheck]
    checking_base: bool  # No agent starts until that is done.
    flaky_tests: list[str]
    merge_queue: list[str]
    checking: list[str]  # Those of the queue whose merges are being verified.
    cost_usd: float | None
    usage: Spending
    usage_by_role: dict[str, Spending]
    budget_usd: float | None
    max_lanes: int
    context_warn_percent: float
    over_budget: bool
    current_wave_index: int
    total_waves: int
    wave_plan: tuple[tuple[str, ...], ...]
    total_tasks: int
    succeeded_tasks: int
    failed_tasks: int
    skipped_tasks: int
    blocked_tasks: int
    held_tasks: int
    blocked_task_ids: list[str]
    last_error: LastError | None
    errors: list[str]
    warnings: list[str]
    autonomy: Autonomy
    questions: list[QuestionStatus]
    tasks: list[TaskStatus]
    lanes: list[LaneStatus]
    repos: list[RepoStatus]
    segments: list[SegmentStatus]
    project: ProjectStatus | None
    consultations: list[TaskStatus]
    errands: list[TaskStatus]  # Syncs and rejections.
    new_task_folders: list[str] | None = None  # Since its start, if any. Only a command looks for them.

    @property
    def everything(self) -> list[TaskStatus]:
        return [*self.tasks, *self.errands, *self.consultations]


def batch_status(
    batch: BatchState, layout: RunPaths, engine_pid: int | None, tasks: list[TaskStatus] | None = None
) -> BatchStatus:
    """A caller may have the `tasks` already. Nothing else goes by them."""
    blocked = batch.behind("failed")
    if tasks is None:
        tasks = [task_status(batch, state, layout, blocked.get(id)) for id, state in batch.tasks.items()]
    counts = Counter(state.stage for state in batch.tasks.values())
    open_waves = (s.wave for id, s in batch.tasks.items() if s.ended_at is None and id not in blocked)
    usage = spending(calls := batch.calls)
    fault = next(reversed(batch.faults.values()), None)
    return BatchStatus(
        phase=batch.phase,
        batch_id=batch.id,
        mode="workspace" if batch.start.placement.is_workspace else "repo",
        base_branch=batch.start.origins[batch.start.placement.repo].base_branch,
        orch_branch=batch.names.orch_branch,
        engine_pid=engine_pid,
        at_rest=batch.rest is not None,
        pause_requested=batch.paused and not batch.abort,
        until=None if batch.has_ended else batch.deadline.time,
        is_past_until=batch.deadline.is_reached and not batch.has_ended,
        slept_ms=sum(each.end - each.start for each in batch.sleeps),
        tmux_socket=layout.tmux_socket,
        cluster=batch.cluster,
        awaits_head=awaits_head(batch),
        started_at=batch.start.time,
        updated_at=batch.updated_at,
        ended_at=batch.ended_at,
        integrated_at=batch.integration.time if batch.integration else None,
        verified=_is_verified(batch),
        base_failures=failures(batch.base_results),
        branch_failures=_branch_failures(batch),
        stopped_by=[_red_check(each, layout) for each in batch.stopping_failures if batch.is_unfinished],
        checking_base=batch.awaits_baseline and batch.starts_work and not batch.rest,
        flaky_tests=sorted(batch.flaky),
        merge_queue=batch.queue.waiting,
        checking=[each.task_id for each in batch.queue.stack] if engine_pid and batch.merges else [],
        cost_usd=usage.cost_usd,
        usage=usage,
        usage_by_role=spending_by_role(calls),
        budget_usd=batch.config.orchestrator.budget.batch_usd,
        max_lanes=batch.max_lanes,
        context_warn_percent=batch.config.task_runner.context.warn_percent,
        over_budget=batch.over_budget,
        current_wave_index=min(open_waves, default=max(0, len(batch.waves) - 1)),
        total_waves=len(batch.waves),
        wave_plan=batch.waves,
        total_tasks=len(batch.tasks),
        succeeded_tasks=counts["succeeded"],
        failed_tasks=counts["failed"],
        skipped_tasks=counts["skipped"],
        blocked_tasks=len(blocked),
        held_tasks=counts["held"],
        blocked_task_ids=list(blocked),
        last_error=LastError(code="ACTION_FAILED", message=fault) if fault else None,
        errors=_errors(batch),
        warnings=_warnings(batch),
        autonomy=batch.supervision.autonomy,
        questions=open_questions(batch),
        tasks=tasks,
        lanes=[] if batch.has_ended else _lane_statuses(batch, layout),
        repos=repo_statuses(batch, layout),
        segments=segment_statuses(batch),
        project=project_status(batch, layout.workspace.root),
        consultations=[task_status(batch, state, layout, None) for state in batch.consultations.values()],
        errands=[task_status(batch, state, layout, None) for state in batch.errands.values()],
    )


def _is_verified(batch: BatchState) -> bool:
    if batch.tip_results is None or batch.configured_failures(batch.tip_results):
        return False
    if any(batch.tips[repo] != batch.checked_tips[repo] for repo in batch.checks if repo in batch.tips):
        return False  # Someone has put a commit on the branch.
    landed_verified = all(state.verified is not False for state in batch.everything.values())
    return landed_verified and not unchecked(batch.used_config, batch.worked_in)


def _branch_failures(batch: BatchState) -> list[str]:
    on_base = {each.name for each in batch.base_results if each.status != "passed"}
    return failures(
        [each for each in batch.configured_failures(batch.tip_results) if each.name not in on_base]
    )


def _red_check(result: CheckResult, layout: RunPaths) -> RedCheck:
    log = shown_path(layout.workspace.root, layout.logs / result.log) if result.log else None
    return RedCheck(summary=str(result), output=result.output, log=log)


def _errors(batch: BatchState) -> list[str]:
    notices = [
        batch.abort.reason if batch.abort else "",
        f"not integrated: {batch.declined}" if batch.declined else "",
    ]
    return [*batch.faults.values(), *filter(None, notices), *(batch.rest.leftovers if batch.rest else ())]


def _warnings(batch: BatchState) -> list[str]:
    unsent = filter(None, [batch.outbox.error])
    return [*batch.supervision.warnings, *unsent, *failed_extensions(batch.project)]


def awaits_head(batch: BatchState) -> bool:
    return "lost_head" in batch.supervision.troubles


def task_status(batch: BatchState, state: TaskState, layout: RunPaths, blocker: str | None) -> TaskStatus:
    boxes, usage, waiting = state.boxes, spending(state.calls), state.waiting
    task, home = state.task, shown_id(layout.placement.repo)
    active = state.segment if home and state.stage == "running" else None
    return TaskStatus(
        task_id=state.task.id,
        title=state.task.title,
        status="blocked" if blocker else state.stage,
        exit_reason=f"{blocker} failed" if blocker else state.reason,
        task_folder=task.folder,
        size=task.size,
        dependencies=task.dependencies,
        child=state.duty and state.duty.child,
        repo_id=shown_id(task.repo),
        resolved_repo_id=shown_id(task.repo),
        packet_repo_id=home,
        segment_ids=[segment.id for segment in task.segments] if home else [],
        active_segment_id=active.id if active else None,
        lane_number=state.lane,
        session_name=_session_name(batch, state, layout),
        node=state.node,
        awaits_node=state.awaits_node,
        attempts=state.attempt,
        started_at=state.started_at,
        ended_at=state.ended_at,
        current_step=boxes.step if boxes else None,
        current_step_name=boxes
        and next((each.name for each in task.steps if each.number == boxes.step), None),
        boxes_ticked=boxes.ticked if boxes else None,
        boxes_total=boxes.total if boxes else None,
        done_file_found=bool(boxes and boxes.done_file),
        verified=state.verified,
        partial_progress_branch=state.saved.branch if state.saved else None,
        partial_progress_repo_ids=list(state.saved.work) if home and state.saved else [],
        hold_cause=state.hold if state.stage == "held" else None,
        conflicts=state.conflicts,
        conflict_repo_id=home and state.last_conflict and state.last_conflict.partition("/")[0],
        cost_usd=usage.cost_usd,
        usage=usage,
        calls=list(map(call_status, state.calls)),
        waiting_for=waiting and Wait(agent=waiting.agent, until=waiting.until, cause=waiting.cause),
        reviews=[
            ReviewStatus(
                kind=each.kind,
                step=each.step,
                repo_id=shown_id(each.repo),
                verdict=each.outcome,
                commit=each.commits[each.repo],
                file=each.file,
            )
            for each in state.reviews
        ],
        messages=state.messages,
        remarks=[Remark(kind=kind, text=text) for text, kind in state.remarks.items()],
        suite_changes=state.suite_changes if state.stage == "succeeded" else (),
    )


def _session_name(batch: BatchState, state: TaskState, layout: RunPaths) -> str | None:
    """On a node, only while it has the lane: what other tasks do must not change a cached status."""
    if not state.lane:
        return None
    if not (state.node or state.awaits_node):
        return layout.session(state.lane)
    place = batch.places.get(state.lane)
    return place.session if place and batch.lanes.get(state.lane) == state.task.id else None


def _lane_statuses(batch: BatchState, layout: RunPaths) -> list[LaneStatus]:
    by_lane = defaultdict[int | None, list[str]](list)
    for id, state in batch.tasks.items():
        by_lane[state.lane].append(id)
    return [_lane_status(batch, layout, lane, by_lane[lane]) for lane in sorted(batch.used_lanes)]


def _lane_status(batch: BatchState, layout: RunPaths, lane: int, task_ids: list[str]) -> LaneStatus:
    id, placement = batch.lanes.get(lane), batch.start.placement
    repo = batch.state_of(id).segment.repo if id and placement.is_workspace else placement.repo
    here = _lane_with(layout, lane, repo, id, tuple(task_ids))
    if not (place := batch.places.get(lane)):
        return here
    return here.model_copy(
        update={
            "node": place.node,
            "ssh_command": place.ssh_command,
            "tmux_session_name": place.session,
            "lane_session_id": place.session,
            "worktree_path": place.worktrees[repo if repo in place.worktrees else placement.repo],
        }
    )


@lru_cache(maxsize=512)  # Paths are slow to make, and the engine asks for all lanes several times a second.
def _lane_with(
    layout: RunPaths, lane: int, repo: str, id: str | None, task_ids: tuple[str, ...]
) -> LaneStatus:
    return LaneStatus(
        lane_number=lane,
        lane_id=f"lane-{lane}",
        tmux_session_name=layout.session(lane),
        lane_session_id=layout.session(lane),
        node=None,
        ssh_command=None,
        repo_id=shown_id(repo) if id else None,
        worktree_path=str(layout.lane_worktrees(lane)[repo].path),
        branch=layout.names.lane_branch(lane),
        task_ids=list(task_ids),
        current_task_id=id,
    )
