"""What is known of a batch, and what follows from that. `state.py` has how events change it."""

from collections.abc import Collection
from itertools import chain, count

from taskplane.batch import events as e
from taskplane.batch.checks import CheckResult, Results
from taskplane.batch.deadline import Deadline
from taskplane.batch.frontier import Frontier
from taskplane.batch.names import Names
from taskplane.batch.notices import Outbox
from taskplane.batch.outline import Outline, versions
from taskplane.batch.project import Project
from taskplane.batch.queue import MergeQueue
from taskplane.batch.repos import Checks, as_used, checks_for, code_repos, with_children
from taskplane.batch.supervision import Supervision
from taskplane.batch.task_state import SETTLED, CallState, Status, TaskState
from taskplane.settings.cluster import NO_CLUSTER
from taskplane.settings.config import Area, Config, Schedule
from taskplane.sleeps import Sleep
from taskplane.text import slug

_NO_OUTLINE = Outline.model_construct()


class BatchFacts:
    def __init__(self, start: e.RunStarted) -> None:
        self.start = start
        self.id = start.batch_id
        self.names = Names(start.operator, start.batch_id)
        self.config = start.config
        self.tasks: dict[str, TaskState] = {}  # In (wave, ID) order, so each comes after its dependencies.
        self.waves: tuple[tuple[str, ...], ...] = ()
        self.project = Project(start.project) if start.project else None
        self.consultations: dict[str, TaskState] = {}
        self.errands: dict[str, TaskState] = {}
        # The errands that were asked for since the batch was last halted. They go on, and nothing else need.
        self.exempt: set[str] = set()
        self.lacking_folders: list[str] = []  # Added tasks that the orch branch does not have yet.
        self.frontier = Frontier()
        self.worked_in: set[str] = set()  # The repositories whose code its tasks change.
        self.used_config = start.config  # As lanes and checks apply it.
        self.checks: Checks = {}
        self.tips: e.Commits = {}
        # The last tips that hold nothing which has bypassed the queue's checks.
        self.checked_tips = {repo: origin.staged_commit for repo, origin in start.origins.items()}
        self.lanes: dict[int, str] = {}  # The task in each busy lane.
        self.used_lanes: set[int] = set()
        has_workers = isinstance(start, e.BatchStarted)
        self.cluster = start.config.cluster.chosen(start.overrides.cluster) if has_workers else None
        self.places: dict[int, e.LanePlaced] = {}  # Of the lanes whose latest attempt was on a node.
        self.queue = MergeQueue()
        self.allow_red_base = bool(start.overrides.allow_red_base)  # By the flag, whatever the config says.
        self.check_digests: dict[str, str] = {}  # Of each repository for which the config has checks.
        self.proven_checks = set(start.proven_checks)  # The digests that passed when they last ran.
        self.base_results: Results = ()  # From before anything landed.
        self.tip_results: Results | None = None  # The latest baseline, even if it is to be checked again.
        self.has_landed = False
        self.last_checks: dict[str, Results] = {}  # Of each repository, on whatever tree.
        self.flaky: set[str] = set()
        self.withdrawn: dict[str, e.Commits] = {}  # Work that someone took off the orch branch.
        self.last_waves: dict[str, int] = {}  # By the failed task that set the limit.
        self.spent_usd = 0.0
        self.rate_limits: dict[str, int] = {}  # When each agent may be called again.
        self.has_waited = False  # Some lane has, for its agent.
        self.deadline = Deadline(start.overrides.until)
        self.sleeps: list[Sleep] = []
        self.paused = False
        self.faults: dict[str, str] = {}  # Why each kind of action failed; none is tried again unasked.
        self.supervision = Supervision(start.config, start.config.orchestrator.supervisor.autonomy)
        if start.project and start.project.has_children:
            self.supervision.chosen_autonomy = "autonomous"
        self.red_before: tuple[str, ...] = ()  # The checks whose failure is no task's doing, by their names.
        self._have_passed: set[str] = set()
        self.outbox = Outbox()
        self.has_news = False  # Since it last rested.
        self.abort: e.BatchAborted | None = None
        self.integration: e.BatchIntegrated | None = None
        self.declined: str | None = None
        self.rest: e.BatchRested | None = None
        self.updated_at = start.time
        self.ended_at: int | None = None

    def state_of(self, id: str) -> TaskState:
        """Of a task, an errand or a consultation."""
        return self.tasks.get(id) or self.errands.get(id) or self.consultations[id]

    @property
    def everything(self) -> dict[str, TaskState]:
        """All that can have a lane."""
        return self.tasks | self.errands | self.consultations

    def errand_id(self, stem: str) -> str:
        taken = {id.upper() for id in self.everything}
        ids = chain([stem], (f"{stem}-{number}" for number in count(2)))
        return next(id for id in ids if id.upper() not in taken)

    @property
    def open_errands(self) -> list[TaskState]:
        return [state for state in self.errands.values() if state.stage not in SETTLED]

    @property
    def open_rejections(self) -> list[e.TaskRejected]:
        return [each.errand for each in self.open_errands if isinstance(each.errand, e.TaskRejected)]

    @property
    def open_syncs(self) -> list[e.SyncRequested]:
        return [each.errand for each in self.open_errands if isinstance(each.errand, e.SyncRequested)]

    def dependents(self, task_id: str) -> list[str]:
        """However indirect. Those of a skipped task have done without it."""
        found = {task_id: None}
        for id, state in self.tasks.items():
            if state.stage != "skipped" and not found.keys().isdisjoint(state.task.dependencies):
                found[id] = None
        return list(found)[1:]

    @property
    def withheld(self) -> set[str]:
        """They build on a task that is being rejected, so they neither work nor land."""
        return {id for each in self.open_rejections for id in self.dependents(each.task_id)}

    def consultation_id(self, role: str, others: Collection[str] = ()) -> str:
        """The next for that role, beside the `others` that are about to be opened."""
        ids = (f"{slug(role, 40) or 'advisor'}-{number}" for number in count(1))
        return next(id for id in ids if id not in self.consultations and id not in others)

    @property
    def calls(self) -> list[CallState]:
        return [call for state in self.everything.values() for call in state.calls]

    @property
    def bases(self) -> e.Commits:
        """Where the work begins, or what was last brought in from there."""
        bases = {repo: origin.staged_commit for repo, origin in self.start.origins.items()}
        for state in self.errands.values():
            if state.stage == "succeeded" and isinstance(state.errand, e.SyncRequested):
                bases |= state.errand.commits
        return bases

    @property
    def commits(self) -> e.Commits:
        """The tips, or what they will start from."""
        return self.tips or self.bases

    @property
    def area(self) -> Area:
        """That of its project's tasks."""
        assert self.start.project
        return self.start.config.task_runner.task_areas[self.start.project.area]

    @property
    def outline(self) -> Outline:
        """Empty, but for a project in a workspace."""
        return self.project.outline if self.project else _NO_OUTLINE

    @property
    def is_hands_off(self) -> bool:
        """Nobody is asked or waited for, unless the operator has lowered the autonomy."""
        project, is_autonomous = self.project, self.supervision.autonomy == "autonomous"
        return bool(
            project and project.commission.has_children and project.stage != "intake" and is_autonomous
        )

    def children(self) -> dict[str, list[TaskState]]:
        """The task of each, and then its follow-ups."""
        found: dict[str, list[TaskState]] = {}
        for state in self.tasks.values() if self.outline.children else ():
            if state.duty:
                found.setdefault(state.duty.child, []).append(state)
        return found

    def outdated(self) -> dict[str, TaskState]:
        """The last task of each child that has landed without being tested on its contracts as they are."""
        return {
            child: last
            for child, (*_, last) in self.children().items()
            if last.stage == "succeeded"
            and versions(self.outline.contracts_of(child))
            != (last.acceptance.contracts if last.acceptance else {})
        }

    @property
    def is_unfinished(self) -> bool:
        return not self.rest or self.rest.phase == "paused"

    @property
    def has_ended(self) -> bool:
        return not self.is_unfinished

    @property
    def overrides(self) -> e.Overrides:
        """With the cluster that it began on, or none: no edit of the config moves its lanes."""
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
    def last_wave(self) -> int:
        return min(self.last_waves.values(), default=len(self.waves))

    def configured_failures(self, results: Results | None) -> list[CheckResult]:
        """Without those of a child's own commands, which may fail until its work is done."""
        return [
            each
            for each in results or ()
            if each.status != "passed"
            and each.repo in self.check_digests
            and (each.is_setup or each.command in self.config.checks_in(each.repo))
        ]

    @property
    def stopping_failures(self) -> list[CheckResult]:
        """The failures of the orch branch as it is, for which the batch starts no work."""
        return self.configured_failures(self.queue.baseline) if self.used_config.is_strict else []

    @property
    def stopped_at_start(self) -> bool:
        """Its red base stopped it before any worker ran, so a new batch may take its place."""
        has_run = any(state.attempt for state in self.tasks.values())
        return bool(self.rest and self.is_unfinished and self.stopping_failures) and not has_run

    @property
    def awaits_baseline(self) -> bool:
        """No model is paid before checks that may not work have run on the base."""
        is_proven = self.proven_checks.issuperset(self.check_digests.values())
        return self.queue.baseline is None and not is_proven

    @property
    def starts_work(self) -> bool:
        return self.finishes_work and not self.deadline.is_reached

    @property
    def finishes_work(self) -> bool:
        return self.can_call and not (
            self.abort or self.paused or self.last_wave < 0 or self.stopping_failures
        )

    @property
    def can_call(self) -> bool:
        return not (self.integration or self.over_budget or self.lacks_room)

    @property
    def lacks_room(self) -> bool:
        return "disk_full" in self.supervision.troubles

    @property
    def budget_left(self) -> float | None:
        return _left(self.config.orchestrator.budget.batch_usd, self.spent_usd)

    @property
    def over_budget(self) -> bool:
        return self.budget_left == 0

    def task_budget_left(self, state: TaskState) -> float | None:
        return _left(self.config.orchestrator.budget.task_usd, state.spent_usd)

    @property
    def merges(self) -> bool:
        hindered = self.faults or self.supervision.repairing or self.lacks_room
        has_ended = self.abort and self.exempt.isdisjoint(self.queue.waiting)
        return not (has_ended or self.integration or hindered)

    def stackable(self) -> list[str]:
        withheld = self.withheld
        # Otherwise one of them might finish just after the work that it builds on has gone.
        is_stopping = not withheld.isdisjoint(self.lanes.values())
        return [
            id
            for id in self.queue.waiting
            for state in [self.state_of(id)]
            if not (
                state.conflicts
                or state.suite_review
                or id in withheld
                or (is_stopping and isinstance(state.errand, e.TaskRejected))
            )
            and (not self.abort or id in self.exempt)
        ]

    def code_repos(self, task_id: str) -> tuple[str, ...]:
        return code_repos(self.state_of(task_id).task, self.start.placement)

    def checks_up_to(self, level: int) -> Checks:
        """What the stack must pass to land up to that level."""
        ids = [each.task_id for each in self.queue.stack[: level + 1]]
        repos = {repo for id in ids for repo in self.code_repos(id)}
        return checks_for(self.config_for(ids), self.start.placement, repos)

    def config_for(self, task_ids: Collection[str]) -> Config:
        """As it applies to these tasks. A child that is yet to be changed may fail until it is."""
        if not self.outline.children:
            return self.used_config
        outdated = self.outdated()
        due = [
            self.outline.child(name)
            for name, (*_, last) in self.children().items()
            if last.task.id in task_ids or (last.stage == "succeeded" and name not in outdated)
        ]
        return with_children(self.config_without_children, due)

    @property
    def config_without_children(self) -> Config:
        config = self.config.allowing_red_base() if self.allow_red_base else self.config
        return as_used(config, self.start.placement, self.worked_in)

    def dependencies(self, state: TaskState) -> list[TaskState]:
        return [self.tasks[id] for id in state.task.dependencies if id in self.tasks]

    def withdrawn_dependencies(self, state: TaskState) -> list[str]:
        lost = (other for other in self.dependencies(state) if other.stage not in SETTLED)
        return [other.task.id for other in lost if other.task.id in self.withdrawn]

    def behind(self, *stages: Status) -> dict[str, str]:
        """Each pending task that waits, however indirectly, for one at these stages; and for which."""
        stirred = self.frontier.stirred.items()
        causes = {id: id for id, state in stirred if state.stage in stages and id in self.tasks}
        for id, state in self.tasks.items() if causes else ():
            if state.stage == "pending":
                cause = next((causes[other] for other in state.task.dependencies if other in causes), None)
                if cause:
                    causes[id] = cause
        return {id: cause for id, cause in causes.items() if id != cause}

    def statuses(self) -> dict[str, Status]:
        blocked = self.behind("failed")
        return {id: "blocked" if id in blocked else state.stage for id, state in self.tasks.items()}

    def resting_phase(self) -> e.Phase:
        """The phase in which the batch would rest if nothing more could move."""
        phase, project = self._tasks_phase(), self.project
        if not project or self.abort or phase == "paused":
            return phase
        if project.ending:
            return "failed" if project.ending.stop else "completed"
        return "stopped" if self.integration else "paused"

    @property
    def awaits_conductor(self) -> bool:
        """Provided that nothing is under way."""
        project = self.project
        if not project or project.ending or project.question or self.abort or self.integration:
            return False
        if self.stopping_failures:
            return False
        is_consulting = any(state.stage in ("pending", "held") for state in self.consultations.values())
        return not is_consulting and self._tasks_phase() != "paused"

    def _tasks_phase(self) -> e.Phase:
        statuses = {*self.statuses().values(), *(each.stage for each in self.open_errands)}
        if self.abort or (self.integration and not statuses <= {*SETTLED, "failed", "blocked"}):
            return "stopped"
        if not self.integration and (self.paused or self.faults or "held" in statuses):
            return "paused"
        if statuses & {"pending", "merging"}:
            is_waiting = self.over_budget or self.deadline.is_reached or self.stopping_failures
            return "paused" if is_waiting else "stopped"
        return "failed" if "failed" in statuses else "completed"

    @property
    def phase(self) -> e.Phase:
        if self.rest:
            return self.rest.phase
        if self.abort or self.paused:
            return self.resting_phase()
        if not self.tips:
            return "planning" if self.project else "launching"
        return "merging" if self.queue.waiting and not self.lanes else "executing"


def _left(budget: float | None, spent: float) -> float | None:
    """Rounded, so that no sum of fractions leaves a crumb that looks like money."""
    return budget and max(0, round(budget - spent, 4))
