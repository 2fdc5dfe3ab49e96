"""All that is known about a batch, and what can be derived from it. `core/reducer/` applies events to it."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, count
from typing import get_args

from taskplane.core import events as e
from taskplane.core.check_selection import Checks, check_digest, checks_for, code_repos, config_in_use
from taskplane.core.crossrepo.policy import CrossRepoPolicy
from taskplane.core.models.check_results import CheckResult, CheckResults
from taskplane.core.ref_names import RefNames
from taskplane.core.state.merge_queue import MergeQueue
from taskplane.core.state.notifications import Notice, NotificationQueue
from taskplane.core.state.overlaps import OverlapHistory
from taskplane.core.state.project import ProjectState
from taskplane.core.state.recovery import RecoveryState
from taskplane.core.state.task import TaskState
from taskplane.core.state.task_index import TaskIndex
from taskplane.core.state.work_item import (
    SETTLED,
    UNDER_WAY,
    CallState,
    ConsultationState,
    MergeItem,
    OperatorMergeState,
    TaskStage,
    WorkItem,
)
from taskplane.sandbox.names import BackendName
from taskplane.settings.models.config import Config
from taskplane.settings.models.features import NO_CLUSTER
from taskplane.settings.models.orchestrator import Schedule
from taskplane.settings.models.task_runner import AreaSettings
from taskplane.tasks.task import Task
from taskplane.util.sleeps import Sleep
from taskplane.util.text import slug


@dataclass
class Deadline:
    """The time of `--until`. The engine says when it has come."""

    time: int | None
    is_reached: bool = False

    def is_by(self, moment: int) -> bool:
        return self.time is not None and self.time <= moment

    def drop_if_past(self, moment: int) -> None:
        if self.is_reached or self.is_by(moment):
            self.time, self.is_reached = None, False


class BatchState:
    def __init__(self, start: e.RunStarted) -> None:
        self.start = start
        self.id = start.batch_id
        self.names = RefNames(start.operator, start.batch_id)
        self.project = ProjectState(start.project) if start.project else None
        self.updated_at = start.time
        self.ended_at: int | None = None

        # Settings.
        self.config = start.config
        self.allow_red_base = bool(start.overrides.allow_red_base)  # By the flag, whatever the config says.
        self.config_without_children = start.config  # With that flag, and only the checks that apply.
        self.effective_config = start.config  # The same, plus the commands of all cross-repository children.

        # The work.
        self.tasks: dict[str, TaskState] = {}  # In (wave, ID) order, so each comes after its dependencies.
        self.waves: tuple[tuple[str, ...], ...] = ()
        self.ended_waves: set[int] = set()  # The indexes of those that have been reported as ended.
        self.consultations: dict[str, ConsultationState] = {}
        self.operator_merges: dict[str, OperatorMergeState] = {}
        self.awaiting_folders: list[str] = []  # Added tasks whose folders the orch branch does not have yet.
        self.worked_in: set[str] = set()  # The repositories whose code the tasks change.
        self.task_index = TaskIndex()
        self.overlaps = OverlapHistory(start.overlaps)
        self.reduced_depth: int | None = None  # After a failed check, this replaces `earlyStartDepth`.

        # Lanes and agents.
        self.lanes: dict[int, str] = {}  # The work item in each busy lane.
        self.used_lanes: set[int] = set()
        has_workers = isinstance(start, e.BatchStarted)
        self.cluster = (
            start.config.cluster.effective_address(start.overrides.cluster) if has_workers else None
        )
        self.lane_placements: dict[int, e.LanePlaced] = {}  # If the lane was last used on a node.
        self.lane_sandboxes: dict[int | None, BackendName] = {}  # Of each lane's latest attempt.
        self.spent_usd = 0.0
        self.rate_limits: dict[str, int] = {}  # When calls may resume, by `limit_key`.
        self.has_waited = False  # Some lane has waited for its agent.

        # The orch branches.
        self.tips: e.Commits = {}
        # The last tips that hold nothing which bypassed the queue's checks.
        self.checked_tips = {repo: origin.staged_commit for repo, origin in start.origins.items()}
        self.queue = MergeQueue()
        self.has_landed = False
        self.withdrawn_work: dict[str, e.Commits] = {}  # Work that someone took off the orch branch, by task.
        self.integration: e.BatchIntegrated | None = None
        self.integration_declined: str | None = None  # Why automatic integration did not take place.

        # Checks.
        self.checks: Checks = {}
        self.check_digests: dict[str, str] = {}  # For each repository that has checks in the config.
        self.proven_checks = set(start.proven_checks)  # The digests of checks that passed when they last ran.
        self.base_results: CheckResults = ()  # From before anything landed.
        self.tip_results: CheckResults | None = None  # The latest baseline, even if it must be run again.
        self.last_checks: dict[str, CheckResults] = {}  # The latest results in each repository, on any tree.
        self.passed_checks: set[str] = set()  # The names of the checks that have ever passed.
        self.red_before: tuple[str, ...] = ()  # The names of the checks whose failure is no task's fault.
        self.flaky: set[str] = set()

        # What stops the batch.
        self.paused = False
        self.abort: e.BatchAborted | None = None
        self.deadline = Deadline(start.overrides.until)
        self.failed_actions: dict[str, str] = {}  # Why each kind of action failed. None is retried unasked.
        self.wave_limits: dict[str, int] = {}  # The last wave that each failed task lets start.
        # The merges, revisions and take-overs that were requested since the batch was last stopped.
        # They run regardless.
        self.exempt: set[str] = set()
        self.idle: e.BatchRested | None = None  # Set while the batch is idle.
        self.sleeps: list[Sleep] = []
        self.engine_restarts = 0

        self.recovery = RecoveryState(start.config, start.config.orchestrator.supervisor.autonomy)
        if self.crossrepo.is_active:
            self.recovery.chosen_autonomy = "autonomous"
        self.notifications = NotificationQueue()
        self.changed_since_idle = False  # Something happened since the batch was last idle.

        self.add_tasks(start.tasks, start.waves)
        for id, text in start.messages.items():
            self.tasks[id].add_message(text, start.time)
        self.recompute()

    def snapshot(self) -> "BatchState":
        """A copy that later events do not change, for code that runs in a thread."""
        return deepcopy(self)

    # Changes that several events share.

    def add_tasks(self, tasks: Sequence[Task], waves: tuple[tuple[str, ...], ...]) -> None:
        by_id = {task.id: task for task in tasks}
        for number, wave in enumerate(waves, len(self.waves)):
            self.tasks |= {id: TaskState.new(by_id[id], number) for id in wave}
        self.waves += waves

    def move(self, item: WorkItem, stage: TaskStage, reason: str = "", ended_at: int | None = None) -> None:
        """Put the item at a stage, and update the merge queue and the task index to match."""
        before = item.stage
        item.stage, item.reason, item.ended_at = stage, reason, ended_at
        item.needs_operator = stage in ("failed", "held")
        if isinstance(item, MergeItem):
            item.merge.conflicts, item.merge.resolution, item.merge.merger_note = (), {}, ""
        if isinstance(item, TaskState):
            item.suite.is_open = False
            if stage not in ("pending", "running"):
                item.take_over = None
            if stage == "running" and not item.has_landed:
                self.ended_waves.discard(item.wave)  # After a retry, the wave ends again.
            if stage in (*SETTLED, "failed"):
                self.exempt.discard(item.id)
        self.task_index.follow(item, before)
        if stage == before:
            return
        self.wave_limits.pop(item.id, None)
        self.changed_since_idle = True
        if before == "held":
            self.recovery.close_question(item.id)
        if before == "merging":
            self.queue.leave(item.id)
        if stage == "merging":
            self.queue.waiting.append(item.id)

    @property
    def sandbox(self) -> BackendName:
        """The weakest back end that the batch uses. Nodes may differ from the operator's machine."""
        if not self.config.sandbox.enabled:
            return "off"
        return max(self.lane_sandboxes.values(), key=get_args(BackendName).index, default=self.start.sandbox)

    def recompute(self) -> None:
        """Update what is derived from the tasks and the settings, after either has changed."""
        layout, checks_before = self.start.placement, self.checks
        self.task_index.rebuild(self.tasks)
        self.worked_in = {repo for id in self.tasks for repo in self.code_repos(id)}
        if isinstance(self.start, e.BatchStarted) and not layout.is_workspace:
            self.worked_in.add(layout.repo)  # An autopilot run is checked before it has tasks.
        config = self.config.with_red_base_allowed() if self.allow_red_base else self.config
        self.config_without_children = config = config_in_use(config, layout, self.worked_in)
        self.effective_config = self.crossrepo.with_all_checks(config)
        checked = checks_for(config, layout, self.worked_in) if self.worked_in else {}
        self.check_digests = {repo: check_digest(config, repo) for repo in checked}
        self.checks = checks_for(self.effective_config, layout, self.worked_in)
        if self.checks != checks_before:
            self.queue.forget()

    def notify(self, notice: Notice) -> None:
        if self.config.orchestrator.supervisor.notify:
            self.notifications.waiting.append(notice)

    # Work items.

    @property
    def work_items(self) -> dict[str, WorkItem]:
        """All work items, by ID."""
        return {**self.tasks, **self.operator_merges, **self.consultations}

    def work_item(self, id: str) -> WorkItem:
        return self.consultations.get(id) or self.merge_item(id)

    def merge_item(self, id: str) -> MergeItem:
        return self.tasks.get(id) or self.operator_merges[id]

    def new_merge_id(self, stem: str) -> str:
        """An unused ID for a sync or a rejection."""
        taken = {id.upper() for id in self.work_items}
        ids = chain([stem], (f"{stem}-{number}" for number in count(2)))
        return next(id for id in ids if id.upper() not in taken)

    def new_consultation_id(self, role: str, others: Collection[str] = ()) -> str:
        """An unused ID for a call of that role. The `others` are about to be used."""
        ids = (f"{slug(role, 40) or 'advisor'}-{number}" for number in count(1))
        return next(id for id in ids if id not in self.consultations and id not in others)

    @property
    def open_operator_merges(self) -> list[OperatorMergeState]:
        return [item for item in self.operator_merges.values() if item.stage not in SETTLED]

    @property
    def open_rejections(self) -> list[e.TaskRejected]:
        requests = (item.request for item in self.open_operator_merges)
        return [request for request in requests if isinstance(request, e.TaskRejected)]

    @property
    def open_syncs(self) -> list[e.SyncRequested]:
        requests = (item.request for item in self.open_operator_merges)
        return [request for request in requests if isinstance(request, e.SyncRequested)]

    @property
    def started_tasks(self) -> list[TaskState]:
        """The tasks that have been started and have not landed."""
        return [item for item in self.task_index.started_unlanded.values() if isinstance(item, TaskState)]

    @property
    def tasks_in_revision(self) -> list[TaskState]:
        return [state for state in self.started_tasks if state.open_revision]

    @property
    def calls(self) -> list[CallState]:
        return [call for item in self.work_items.values() for call in item.calls]

    @property
    def crossrepo(self) -> CrossRepoPolicy:
        return CrossRepoPolicy(self.project, self.tasks, self.recovery.autonomy)

    # Dependencies.

    def dependencies(self, id: str) -> list[TaskState]:
        """The batch's tasks that this work item depends on directly."""
        needed = self.tasks[id].task.dependencies if id in self.tasks else ()
        return [self.tasks[other] for other in needed if other in self.tasks]

    def withdrawn_dependencies(self, id: str) -> list[str]:
        """The dependencies whose work someone took off the orch branch."""
        unsettled = (other.id for other in self.dependencies(id) if other.stage not in SETTLED)
        return [other for other in unsettled if other in self.withdrawn_work]

    def dependents(self, task_id: str) -> list[str]:
        """Direct and indirect dependents. A skipped task passes nothing on, as others ran without it."""
        found = {task_id: None}
        for id, state in self.tasks.items():
            if state.stage != "skipped" and not found.keys().isdisjoint(state.task.dependencies):
                found[id] = None
        return list(found)[1:]

    @property
    def withheld(self) -> set[str]:
        """The tasks that may neither run nor land, as they build on a task that is being rejected."""
        return {id for rejection in self.open_rejections for id in self.dependents(rejection.task_id)}

    def builds_on(self, id: str) -> tuple[str, ...]:
        """The tasks that must land before this work item, as it has started on their work."""
        return self.tasks[id].early.builds_on if id in self.tasks else ()

    def lost_prerequisite(self, item: WorkItem) -> TaskState | None:
        """Return a task on whose work this one has started, and that is no longer about to land."""
        is_at_work = item.stage == "merging" or (
            item.stage == "running" and item.last_attempt.role == "worker"
        )
        needed = (self.tasks[id] for id in self.builds_on(item.id) if is_at_work)
        return next((state for state in needed if state.stage not in UNDER_WAY), None)

    def waiting_behind(self, *stages: TaskStage) -> dict[str, str]:
        """Map each pending task to the task at one of these stages that it waits for, however indirectly."""
        started = self.task_index.started_unlanded
        causes = {id: id for id, item in started.items() if item.stage in stages and id in self.tasks}
        if not causes:
            return {}
        for id, state in self.tasks.items():
            if state.stage == "pending":
                cause = next((causes[other] for other in state.task.dependencies if other in causes), None)
                if cause:
                    causes[id] = cause
        return {id: cause for id, cause in causes.items() if id != cause}

    def statuses(self) -> dict[str, TaskStage]:
        """Each task's stage, or "blocked" if a task that it needs has failed."""
        blocked = self.waiting_behind("failed")
        return {id: "blocked" if id in blocked else state.stage for id, state in self.tasks.items()}

    # Commits and checks.

    @property
    def bases(self) -> e.Commits:
        """The commits on which the work began, or which a sync last brought in."""
        bases = {repo: origin.staged_commit for repo, origin in self.start.origins.items()}
        for item in self.operator_merges.values():
            if item.stage == "succeeded" and isinstance(item.request, e.SyncRequested):
                bases |= item.request.commits
        return bases

    @property
    def commits(self) -> e.Commits:
        """The tips of the orch branches, or the bases if there are no branches yet."""
        return self.tips or self.bases

    def stackable(self) -> list[str]:
        """The items in the merge queue that can be merged now."""
        withheld = self.withheld
        excluded = set(withheld)
        if not withheld.isdisjoint(self.lanes.values()):
            # A dependent that still runs might finish just after the work that it builds on has gone.
            excluded |= {rejection.id for rejection in self.open_rejections}
        ready = {
            id: None
            for id in self.queue.waiting
            if id not in excluded
            and not self.merge_item(id).awaits_agent
            and (id in self.exempt or not self.abort)
        }
        while too_early := {id for id in ready if not ready.keys() >= {*self.builds_on(id)}}:
            ready = {id: None for id in ready if id not in too_early}
        return list(ready)

    def code_repos(self, id: str) -> tuple[str, ...]:
        """The repositories in which a task or an operator's merge changes code."""
        if id in self.operator_merges:
            return self.operator_merges[id].subject.repos
        return code_repos(self.tasks[id].task, self.start.placement)

    def config_for(self, ids: Collection[str]) -> Config:
        """The config with the checks that these work items must pass."""
        return self.crossrepo.with_due_checks(self.config_without_children, ids)

    def checks_up_to(self, level: int) -> Checks:
        """The checks that the stack must pass to land up to that level."""
        ids = [candidate.task_id for candidate in self.queue.stack[: level + 1]]
        repos = {repo for id in ids for repo in self.code_repos(id)}
        return checks_for(self.config_for(ids), self.start.placement, repos)

    def configured_failures(self, results: CheckResults | None) -> list[CheckResult]:
        """The failures of the config's own checks. A child's commands may fail until its work is done."""
        return [
            result
            for result in results or ()
            if result.status != "passed"
            and result.repo in self.check_digests
            and (result.is_setup or result.command in self.config.checks_in(result.repo))
        ]

    @property
    def stopping_failures(self) -> list[CheckResult]:
        """The failures on the orch branch that keep any work from starting."""
        return self.configured_failures(self.queue.baseline) if self.effective_config.is_strict else []

    @property
    def awaits_baseline(self) -> bool:
        """Whether unproven checks must run on the base before any model is paid."""
        is_proven = self.proven_checks.issuperset(self.check_digests.values())
        return self.queue.baseline is None and not is_proven

    # Settings.

    @property
    def area(self) -> AreaSettings:
        """The task area of the project's tasks."""
        assert self.start.project
        return self.start.config.task_runner.task_areas[self.start.project.area]

    @property
    def overrides(self) -> e.Overrides:
        """The flags, with the cluster fixed to the one at the start: no edit of the config moves lanes."""
        return self.start.overrides.model_copy(update={"cluster": self.cluster or NO_CLUSTER})

    @property
    def max_lanes(self) -> int:
        if self.project and self.project.execution and self.project.execution.execution == "ralph":
            return 1
        return self.start.overrides.lanes or self.config.orchestrator.orchestrator.max_lanes

    @property
    def schedule(self) -> Schedule:
        return self.start.overrides.schedule or self.config.orchestrator.orchestrator.schedule

    @property
    def early_start_depth(self) -> int:
        """How long a chain of unlanded tasks a dependent may start on. Without checks, landing is instant."""
        if self.schedule == "waves" or not self.checks:
            return 0
        most = self.config.orchestrator.assignment.early_start_depth
        return most if self.reduced_depth is None else min(most, self.reduced_depth)

    @property
    def budget_left(self) -> float | None:
        return _money_left(self.config.orchestrator.budget.batch_usd, self.spent_usd)

    def task_budget_left(self, item: WorkItem) -> float | None:
        return _money_left(self.config.orchestrator.budget.task_usd, item.spent_usd)

    # What the batch may do now.

    @property
    def last_wave(self) -> int:
        """The last wave that may start. It is -1 if a failure has stopped all work."""
        return min(self.wave_limits.values(), default=len(self.waves))

    @property
    def over_budget(self) -> bool:
        return self.budget_left == 0

    @property
    def is_disk_full(self) -> bool:
        return "disk_full" in self.recovery.troubles

    @property
    def may_call_agents(self) -> bool:
        return not (self.integration or self.over_budget or self.is_disk_full)

    @property
    def may_finish_work(self) -> bool:
        """Whether mergers and reviewers may start for finished work."""
        is_stopped = self.abort or self.paused or self.last_wave < 0 or self.stopping_failures
        return self.may_call_agents and not is_stopped

    @property
    def may_start_work(self) -> bool:
        return self.may_finish_work and not self.deadline.is_reached

    @property
    def may_merge(self) -> bool:
        """Whether the merge queue may act."""
        is_hindered = self.failed_actions or self.recovery.repairing or self.is_disk_full
        stages = {self.work_item(id).stage for id in self.exempt}
        is_aborted = self.abort and stages.isdisjoint(UNDER_WAY)
        return not (is_aborted or self.integration or is_hindered)

    @property
    def needs_resume(self) -> bool:
        """Whether something stops it that a resume lifts or tries again. A question is no such thing."""
        is_limited = self.over_budget or self.deadline.is_reached or self.stopping_failures
        if self.paused or self.abort or self.failed_actions or self.last_wave < len(self.waves) or is_limited:
            return True
        items = self.task_index.started_unlanded.values()
        return any(item.stage == "held" and item.hold in e.ENDED_BY_RESUMING for item in items)

    @property
    def needs_workflow_step(self) -> bool:
        """Whether the project's workflow takes its next step once nothing else is running."""
        project = self.project
        if not project or project.ending or project.question:
            return False
        if self.abort or self.integration or self.stopping_failures:
            return False
        is_consulting = any(item.stage in ("pending", "held") for item in self.consultations.values())
        return not is_consulting and self._tasks_phase() != "paused"

    # The phase.

    @property
    def is_unfinished(self) -> bool:
        return not self.idle or self.idle.phase == "paused"

    @property
    def has_ended(self) -> bool:
        return not self.is_unfinished

    @property
    def stopped_at_start(self) -> bool:
        """Whether a red base stopped it before any worker ran, so that a new batch may replace it."""
        has_run = any(state.last_attempt.number for state in self.tasks.values())
        return bool(self.idle and self.is_unfinished and self.stopping_failures) and not has_run

    @property
    def phase(self) -> e.Phase:
        if self.idle:
            return self.idle.phase
        if self.abort or self.paused:
            return self.idle_phase()
        if not self.tips:
            return "planning" if self.project else "launching"
        return "merging" if self.queue.waiting and not self.lanes else "executing"

    def idle_phase(self) -> e.Phase:
        """The phase that the batch would be in if it became idle now."""
        phase, project = self._tasks_phase(), self.project
        if not project or self.abort or phase == "paused":
            return phase
        if project.ending:
            return "failed" if project.ending.stop or phase == "failed" else "completed"
        return "stopped" if self.integration else "paused"

    def _tasks_phase(self) -> e.Phase:
        stages = {*self.statuses().values(), *(item.stage for item in self.open_operator_merges)}
        if self.abort or (self.integration and not stages <= {*SETTLED, "failed", "blocked"}):
            return "stopped"
        if not self.integration and (self.paused or self.failed_actions or "held" in stages):
            return "paused"
        if stages & {"pending", "merging"}:
            is_waiting = self.over_budget or self.deadline.is_reached or self.stopping_failures
            return "paused" if is_waiting else "stopped"
        has_failed = "failed" in stages or any(state.failed_revision for state in self.tasks.values())
        return "failed" if has_failed else "completed"


def _money_left(budget: float | None, spent: float) -> float | None:
    """None without a budget. It is rounded, so that an error of floating point does not count as money."""
    return budget and max(0, round(budget - spent, 4))
