"""A batch as `orch-status --json` and `.pi/batch-state.json` show it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from taskplane.base_branch.merged_detection import MergedInto
from taskplane.core import events as e
from taskplane.core.check_selection import unchecked_repos
from taskplane.core.events import Phase
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.core.scheduling.start_rules import StartRules
from taskplane.core.state.batch import BatchState
from taskplane.sandbox.names import BackendName
from taskplane.settings.files.names import shown_path
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.discovery import pending_folders
from taskplane.util.model import Model
from taskplane.util.roots import shown_id
from taskplane.views.crossrepo_status import failed_extensions
from taskplane.views.live_facts import RunningCheck, ids_still_working, running_check
from taskplane.views.project_status import ProjectStatus, project_status
from taskplane.views.questions import QuestionStatus, open_questions
from taskplane.views.spending import Spending, spending, spending_by_role
from taskplane.views.task_status import (
    RepoStatus,
    SegmentStatus,
    TaskStatus,
    as_stopped,
    repo_status,
    segment_statuses,
    task_status,
    with_live_facts,
)
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.autonomy import Autonomy

SCHEMA_VERSION = 4
IDLE: dict[str, object] = {"phase": "idle", "batchId": None, "enginePid": None, "tasks": [], "lanes": []}


class LaneStatus(Model):
    lane_number: int
    lane_id: str
    tmux_session_name: str
    lane_session_id: str
    node: str | None  # The cluster node that has the session and the worktree.
    ssh_command: str | None
    repo_id: str | None
    worktree_path: str
    branch: str
    task_ids: list[str]
    current_task_id: str | None


class FailingCheck(Model):
    """A check that fails on the orch branch as it is, with no task to blame."""

    summary: str
    output: str  # Only the end of the output.
    log: str | None  # Relative to the project's root.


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
    at_rest: bool  # The batch is idle: it has ended, or nothing can move until you act.
    pause_requested: bool
    needs_resume: bool  # False if it only waits for answers, or for nothing.
    until: int | None  # Nothing new starts after this time.
    is_past_until: bool
    slept_ms: int
    engine_restarts: int
    tmux_socket: str
    cluster: str | None  # The cluster's address.
    awaits_head: bool  # The cluster's head is lost.
    sandbox: BackendName  # If nodes differ, the weakest.
    started_at: int
    updated_at: int
    ended_at: int | None
    integrated_at: int | None
    merged: MergedInto | None = None  # Merged without Taskplane. Only git knows, so the state file lacks it.
    verified: bool  # Every check passed.
    base_failures: list[str]  # The checks that failed before anything landed.
    branch_failures: list[str]  # The checks that fail on the orch branch, but did not on the base.
    stopped_by: list[FailingCheck]  # The checks for which the batch pauses.
    checking_base: bool  # No agent starts until the base has been checked.
    running_check: RunningCheck | None
    flaky_tests: list[str]  # These passed only when they were run again.
    merge_queue: list[str]
    checking: list[str]  # The queued tasks whose merges are being verified.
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
    new_task_folders: list[str] | None = None  # Added since the start. Only commands look for them.

    @property
    def all_items(self) -> list[TaskStatus]:
        return [*self.tasks, *self.errands, *self.consultations]

    @property
    def items_in_lanes(self) -> list[TaskStatus]:
        ids = {lane.current_task_id for lane in self.lanes}
        return [item for item in self.all_items if item.task_id in ids]


def batch_status(
    batch: BatchState, paths: RunPaths, engine_pid: int | None, tasks: list[TaskStatus] | None = None
) -> BatchStatus:
    """Build the status. A caller that has the statuses of the tasks already may pass them as `tasks`."""
    blocked = batch.waiting_behind("failed")
    if tasks is None:
        tasks = [task_status(batch, state, paths, blocked.get(id)) for id, state in batch.tasks.items()]
    consultations = [task_status(batch, state, paths, None) for state in batch.consultations.values()]
    errands = [task_status(batch, state, paths, None) for state in batch.operator_merges.values()]
    tasks, consultations, errands = (
        _with_lane_facts(batch, paths, items, has_engine=bool(engine_pid))
        for items in (_with_waits(batch, tasks), consultations, errands)
    )
    counts = Counter(state.stage for state in batch.tasks.values())
    open_waves = (s.wave for id, s in batch.tasks.items() if s.ended_at is None and id not in blocked)
    usage = spending(calls := batch.calls)
    errors = list(batch.failed_actions.values())
    last_error = LastError(code="ACTION_FAILED", message=errors[-1]) if errors and errors[-1] else None
    if batch.abort and batch.abort.reason:
        errors.append(batch.abort.reason)
    if batch.integration_declined:
        errors.append(f"not integrated: {batch.integration_declined}")
    unsent = [batch.notifications.error] if batch.notifications.error else []
    is_workspace = batch.start.placement.is_workspace
    return BatchStatus(
        phase=batch.phase,
        batch_id=batch.id,
        mode="workspace" if is_workspace else "repo",
        base_branch=batch.start.origins[batch.start.placement.repo].base_branch,
        orch_branch=batch.names.orch_branch,
        engine_pid=engine_pid,
        at_rest=batch.idle is not None,
        pause_requested=batch.paused and not batch.abort,
        needs_resume=batch.needs_resume,
        until=None if batch.has_ended else batch.deadline.time,
        is_past_until=batch.deadline.is_reached and not batch.has_ended,
        slept_ms=sum(sleep.end - sleep.start for sleep in batch.sleeps),
        engine_restarts=batch.engine_restarts,
        tmux_socket=paths.tmux_socket,
        cluster=batch.cluster,
        awaits_head=awaits_head(batch),
        sandbox=batch.sandbox,
        started_at=batch.start.time,
        updated_at=batch.updated_at,
        ended_at=batch.ended_at,
        integrated_at=batch.integration.time if batch.integration else None,
        verified=_is_verified(batch),
        base_failures=failures(batch.base_results),
        branch_failures=_branch_failures(batch),
        stopped_by=[_red_check(check, paths) for check in batch.stopping_failures if batch.is_unfinished],
        checking_base=batch.awaits_baseline and batch.may_start_work and not batch.idle,
        running_check=running_check(batch, paths) if engine_pid and not batch.idle else None,
        flaky_tests=sorted(batch.flaky),
        merge_queue=batch.queue.waiting,
        checking=[entry.task_id for entry in batch.queue.stack] if engine_pid and batch.may_merge else [],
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
        last_error=last_error,
        errors=[*errors, *batch.idle.leftovers] if batch.idle else errors,
        warnings=[*batch.recovery.warnings, *unsent, *failed_extensions(batch.project)],
        autonomy=batch.recovery.autonomy,
        questions=open_questions(batch),
        tasks=tasks,
        lanes=[] if batch.has_ended else _lane_statuses(batch, paths),
        repos=[repo_status(batch, paths, repo) for repo in batch.start.origins] if is_workspace else [],
        segments=list(segment_statuses(batch)) if is_workspace else [],
        project=project_status(batch, paths.workspace.root),
        consultations=consultations,
        errands=errands,
    )


def _with_waits(batch: BatchState, tasks: list[TaskStatus]) -> list[TaskStatus]:
    """Add what each task waits for, which changes with other tasks' events and so is not cached."""
    if batch.integration:
        return tasks
    rules = cache(lambda: StartRules(batch))

    def with_wait(task: TaskStatus) -> TaskStatus:
        if task.status == "pending":
            return task.model_copy(update={"pending_reason": rules().reason(batch.tasks[task.task_id])})
        if task.status in ("running", "merging") and (ids := batch.builds_on(task.task_id)):
            return task.model_copy(update={"builds_on": ids})
        return task

    return list(map(with_wait, tasks))


def _with_lane_facts(
    batch: BatchState, paths: RunPaths, items: list[TaskStatus], *, has_engine: bool
) -> list[TaskStatus]:
    """Add what the lanes are doing, and mark what nothing works on any more, as after a reboot."""
    is_abandoned = not (has_engine or batch.idle)
    working = ids_still_working(batch, paths) if is_abandoned else set(batch.lanes.values())
    found = []
    for item in items:
        if item.task_id in working:
            found.append(with_live_facts(item, batch, paths))
        else:
            found.append(as_stopped(item) if is_abandoned and item.status in ("running", "merging") else item)
    return found


def _is_verified(batch: BatchState) -> bool:
    if batch.tip_results is None or batch.configured_failures(batch.tip_results):
        return False
    if any(batch.tips[repo] != batch.checked_tips[repo] for repo in batch.checks if repo in batch.tips):
        return False  # Someone has put a commit on the branch.
    items = (*batch.tasks.values(), *batch.operator_merges.values())
    landed_verified = all(item.verified is not False for item in items)
    return landed_verified and not unchecked_repos(batch.effective_config, batch.worked_in)


def _branch_failures(batch: BatchState) -> list[str]:
    on_base = {result.name for result in batch.base_results if result.status != "passed"}
    on_tip = batch.configured_failures(batch.tip_results)
    return failures([result for result in on_tip if result.name not in on_base])


def _red_check(result: CheckResult, paths: RunPaths) -> FailingCheck:
    log = shown_path(paths.workspace.root, paths.logs / result.log) if result.log else None
    return FailingCheck(summary=str(result), output=result.output, log=log)


def awaits_head(batch: BatchState) -> bool:
    return "lost_head" in batch.recovery.troubles


def _lane_statuses(batch: BatchState, paths: RunPaths) -> list[LaneStatus]:
    by_lane = defaultdict[int | None, list[str]](list)
    for id, state in batch.tasks.items():
        by_lane[state.last_attempt.lane].append(id)
    return [_lane_status(batch, paths, lane, by_lane[lane]) for lane in sorted(batch.used_lanes)]


def _lane_status(batch: BatchState, paths: RunPaths, lane: int, task_ids: list[str]) -> LaneStatus:
    id, placement, home = batch.lanes.get(lane), batch.lane_placements.get(lane), batch.start.placement.repo
    repo = home
    if id:
        repo = batch.tasks[id].segment.repo if id in batch.tasks else batch.work_item(id).subject.repos[0]
    if placement:
        session = placement.session
        worktree = placement.worktrees[repo if repo in placement.worktrees else home]
    else:
        session, worktree = paths.tmux_session(lane), str(paths.lane_worktrees(lane)[repo].path)
    return LaneStatus(
        lane_number=lane,
        lane_id=f"lane-{lane}",
        tmux_session_name=session,
        lane_session_id=session,
        node=placement.node if placement else None,
        ssh_command=placement.ssh_command if placement else None,
        repo_id=shown_id(repo) if id else None,
        worktree_path=worktree,
        branch=paths.names.lane_branch(lane),
        task_ids=task_ids,
        current_task_id=id,
    )


class StatusCache:
    """Keeps the status of each task until an event changes it, for callers that ask after every event."""

    def __init__(self, batch: BatchState, paths: RunPaths) -> None:
        self._batch, self._paths = batch, paths
        self._known: dict[str, TaskStatus] = {}

    def forget(self, events: Iterable[e.Event]) -> None:
        """Drop the tasks that `events` may have changed. Call it with every event applied to the batch."""
        for event in events:
            match event:
                case e.StackChecked() | e.StackAccepted() | e.StackLanded():
                    touched: Iterable[str] = ()
                case e.StackBuilt():
                    touched = event.conflicts
                case e.TaskEvent():
                    touched = [event.task_id]
                case _:
                    touched = self._batch.tasks
            for id in touched:
                self._known.pop(id, None)

    def status(self, engine_pid: int | None) -> BatchStatus:
        blocked, tasks = self._batch.waiting_behind("failed"), []
        for id, state in self._batch.tasks.items():
            if id in blocked:  # Being blocked depends on other tasks' events, so it is not cached.
                tasks.append(task_status(self._batch, state, self._paths, blocked[id]))
                continue
            if id not in self._known:
                self._known[id] = task_status(self._batch, state, self._paths, None)
            tasks.append(self._known[id])
        return batch_status(self._batch, self._paths, engine_pid, tasks)


def unknown_task_folders(root: Path, config: Config, known: Collection[str]) -> list[str]:
    """List the pending task folders that are not `known`. Every status command asks, so no file is read."""
    areas = dict.fromkeys(area.path for area in config.task_runner.task_areas.values())
    return [folder for area in areas for folder in pending_folders(root, area, known)]


def new_folders(workspace: Workspace, batch: BatchState) -> list[str]:
    if batch.integration or not batch.tasks or batch.crossrepo.spec.children:
        return []
    known = {*batch.start.passed_over, *(state.task.folder for state in batch.tasks.values())}
    return unknown_task_folders(workspace.root, batch.config, known)
