"""A batch as `orch-status --json` and `.pi/batch-state.json` show it."""

from collections import Counter, defaultdict
from typing import Literal

from taskplane.base_branch.merged_detection import MergedInto
from taskplane.core.check_selection import unchecked
from taskplane.core.events import Phase
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.core.state.batch import BatchState
from taskplane.settings.files.names import shown_path
from taskplane.util.model import Model
from taskplane.util.roots import shown_id
from taskplane.views.children import failed_extensions
from taskplane.views.project_status import ProjectStatus, project_status
from taskplane.views.questions import QuestionStatus, open_questions
from taskplane.views.repo_status import RepoStatus, SegmentStatus, repo_statuses, segment_statuses
from taskplane.views.spending import Spending, spending, spending_by_role
from taskplane.views.task_status import TaskStatus, task_status
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.autonomy import Autonomy

SCHEMA_VERSION = 4
IDLE: dict[str, object] = {"phase": "idle", "batchId": None, "enginePid": None, "tasks": [], "lanes": []}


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
    merged: MergedInto | None = None  # By other means. Git says so, so the state file never has it.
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
    blocked = batch.waiting_behind("failed")
    if tasks is None:
        tasks = [task_status(batch, state, layout, blocked.get(id)) for id, state in batch.tasks.items()]
    counts = Counter(state.stage for state in batch.tasks.values())
    open_waves = (s.wave for id, s in batch.tasks.items() if s.ended_at is None and id not in blocked)
    usage = spending(calls := batch.calls)
    fault = next(reversed(batch.failed_actions.values()), None)
    return BatchStatus(
        phase=batch.phase,
        batch_id=batch.id,
        mode="workspace" if batch.start.placement.is_workspace else "repo",
        base_branch=batch.start.origins[batch.start.placement.repo].base_branch,
        orch_branch=batch.names.orch_branch,
        engine_pid=engine_pid,
        at_rest=batch.idle is not None,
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
        checking_base=batch.awaits_baseline and batch.may_start_work and not batch.idle,
        flaky_tests=sorted(batch.flaky),
        merge_queue=batch.queue.waiting,
        checking=[each.task_id for each in batch.queue.stack] if engine_pid and batch.may_merge else [],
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
        autonomy=batch.recovery.autonomy,
        questions=open_questions(batch),
        tasks=tasks,
        lanes=[] if batch.has_ended else _lane_statuses(batch, layout),
        repos=repo_statuses(batch, layout),
        segments=segment_statuses(batch),
        project=project_status(batch, layout.workspace.root),
        consultations=[task_status(batch, state, layout, None) for state in batch.consultations.values()],
        errands=[task_status(batch, state, layout, None) for state in batch.operator_merges.values()],
    )


def _is_verified(batch: BatchState) -> bool:
    if batch.tip_results is None or batch.configured_failures(batch.tip_results):
        return False
    if any(batch.tips[repo] != batch.checked_tips[repo] for repo in batch.checks if repo in batch.tips):
        return False  # Someone has put a commit on the branch.
    landed_verified = all(
        state.verified is not False for state in (*batch.tasks.values(), *batch.operator_merges.values())
    )
    return landed_verified and not unchecked(batch.effective_config, batch.worked_in)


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
        f"not integrated: {batch.integration_declined}" if batch.integration_declined else "",
    ]
    return [
        *batch.failed_actions.values(),
        *filter(None, notices),
        *(batch.idle.leftovers if batch.idle else ()),
    ]


def _warnings(batch: BatchState) -> list[str]:
    unsent = filter(None, [batch.notifications.error])
    return [*batch.recovery.warnings, *unsent, *failed_extensions(batch.project)]


def awaits_head(batch: BatchState) -> bool:
    return "lost_head" in batch.recovery.troubles


def _lane_statuses(batch: BatchState, layout: RunPaths) -> list[LaneStatus]:
    by_lane = defaultdict[int | None, list[str]](list)
    for id, state in batch.tasks.items():
        by_lane[state.last_attempt.lane].append(id)
    return [_lane_status(batch, layout, lane, by_lane[lane]) for lane in sorted(batch.used_lanes)]


def _lane_status(batch: BatchState, layout: RunPaths, lane: int, task_ids: list[str]) -> LaneStatus:
    id, place, home = batch.lanes.get(lane), batch.lane_placements.get(lane), batch.start.placement.repo
    repo = home
    if id:
        repo = batch.tasks[id].segment.repo if id in batch.tasks else batch.work_item(id).subject.repos[0]
    if place:
        session, worktree = place.session, place.worktrees[repo if repo in place.worktrees else home]
    else:
        session, worktree = layout.tmux_session(lane), str(layout.lane_worktrees(lane)[repo].path)
    return LaneStatus(
        lane_number=lane,
        lane_id=f"lane-{lane}",
        tmux_session_name=session,
        lane_session_id=session,
        node=place.node if place else None,
        ssh_command=place.ssh_command if place else None,
        repo_id=shown_id(repo) if id else None,
        worktree_path=worktree,
        branch=layout.names.lane_branch(lane),
        task_ids=task_ids,
        current_task_id=id,
    )
