"""What is known of a batch, and what follows from that. `state.py` has how events change it."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, count
from typing import TypeGuard

from taskplane.core import events as e
from taskplane.core.check_selection import (
    Checks,
    as_used,
    check_digest,
    checks_for,
    code_repos,
    with_children,
    with_needs,
)
from taskplane.core.models.check_results import CheckResult, CheckResults, failures, repos_of
from taskplane.core.projects.crossrepo_spec import ChildLink, CrossRepoSpec, versions
from taskplane.core.projects.request import Consultation
from taskplane.core.ref_names import RefNames
from taskplane.core.state.deadline import Deadline
from taskplane.core.state.frontier import Frontier
from taskplane.core.state.merge_queue import MergeQueue
from taskplane.core.state.notifications import Notice, Outbox, notice_of
from taskplane.core.state.project import ProjectState
from taskplane.core.state.recovery import RecoveryState
from taskplane.core.state.task import SETTLED, CallState, TaskStage, TaskState
from taskplane.settings.models.config import Area, Config, Schedule
from taskplane.settings.models.features import NO_CLUSTER
from taskplane.tasks.task import Step, Task
from taskplane.util.sleeps import Sleep
from taskplane.util.text import listed, slug

_NO_OUTLINE = CrossRepoSpec.model_construct()


class BatchFacts:
    def __init__(self, start: e.RunStarted) -> None:
        self.start = start
        self.id = start.batch_id
        self.names = RefNames(start.operator, start.batch_id)
        self.config = start.config
        self.tasks: dict[str, TaskState] = {}  # In (wave, ID) order, so each comes after its dependencies.
        self.waves: tuple[tuple[str, ...], ...] = ()
        self.project = ProjectState(start.project) if start.project else None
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
        self.base_results: CheckResults = ()  # From before anything landed.
        self.tip_results: CheckResults | None = (
            None  # The latest baseline, even if it is to be checked again.
        )
        self.has_landed = False
        self.last_checks: dict[str, CheckResults] = {}  # Of each repository, on whatever tree.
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
        self.supervision = RecoveryState(start.config, start.config.orchestrator.supervisor.autonomy)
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
    def outline(self) -> CrossRepoSpec:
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

    def configured_failures(self, results: CheckResults | None) -> list[CheckResult]:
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

    def behind(self, *stages: TaskStage) -> dict[str, str]:
        """Each pending task that waits, however indirectly, for one at these stages; and for which."""
        stirred = self.frontier.stirred.items()
        causes = {id: id for id, state in stirred if state.stage in stages and id in self.tasks}
        for id, state in self.tasks.items() if causes else ():
            if state.stage == "pending":
                cause = next((causes[other] for other in state.task.dependencies if other in causes), None)
                if cause:
                    causes[id] = cause
        return {id: cause for id, cause in causes.items() if id != cause}

    def statuses(self) -> dict[str, TaskStage]:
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


_PROGRESS = (e.CallProgressed, e.BoxesCounted, e.AttemptBegan, e.TurnBegan, e.TurnEnded)


class BatchState(BatchFacts):
    def __init__(self, start: e.RunStarted) -> None:
        super().__init__(start)
        self._add_tasks(start)
        self._survey()

    @classmethod
    def replay(cls, events: Iterable[e.Event]) -> "BatchState":
        start, *later = events
        assert isinstance(start, e.RunStarted)
        batch = cls(start)
        for event in later:
            batch.apply(event)
        return batch

    def apply(self, event: e.Event) -> None:
        if isinstance(event, e.Notified):  # It changes nothing in the batch, so one at rest stays so.
            self.outbox.mark_sent(event)
            return
        if isinstance(event, e.NoteAdded):
            return
        self.updated_at = max(self.updated_at, event.time)
        if is_progress(event):  # Most events are, and nothing else goes by them.
            self._apply_to_task(self.state_of(event.task_id), event)
            return
        self._notify(notice_of(event, self.errands) or self.outbox.limit_notice(event))
        self.deadline.apply(event, has_ended=self.has_ended)
        self.has_news |= isinstance(event, e.DeadlineReached) and not self.rest
        if isinstance(event, e.BatchPaused | e.BatchAborted | e.DeadlineReached):
            self.exempt = set()
        self.supervision.apply(event)
        self.rest = None
        if not self.integration and not isinstance(event, e.BatchIntegrated):
            self.ended_at = None
        self.queue.apply(event)
        if self.project:
            self.project.apply(event)
        if isinstance(event, e.TaskEvent):
            self._apply_to_task(self.state_of(event.task_id), event)
        self._apply_to_work(event)
        self._apply_to_merges(event)
        self._apply_to_course(event)
        if isinstance(event, e.SettingsChanged | e.ProjectResumed | e.BatchResumed) or revises_task(event):
            before = self.checks
            self._survey()
            if self.checks != before:
                self.queue.forget()

    def _apply_to_work(self, event: e.Event) -> None:
        """What there is to do, and what those who do it are told."""
        match event:
            case e.ConsultationsOpened():
                self.consultations |= {each.id: self._as_task(each) for each in event.consultations}
            case e.TasksAdded():
                (self._add_follow_up if event.purpose == "follow-up" else self._add_tasks)(event)
                self.tips = event.tips
                self._assign(event.duties)
            case e.TasksRequested():
                self._take_request(event)
            case e.FoldersAdded():
                self._advance_checked(event.tips, self.tips.keys() - self.checks.keys())
                self.tips = event.tips
                self.lacking_folders = [id for id in self.lacking_folders if id not in event.task_ids]
            case e.TaskRejected() | e.SyncRequested():
                self._open_errand(event)
            case e.TaskRetried() if event.task_id in self.errands:
                self._exempt(event.task_id)
            case e.AttemptEnded(outcome="stopped"):  # As by `--until`, which would stop the next one too.
                self.exempt.discard(event.task_id)
            case e.ChildrenReplanned():
                self._assign(event.duties)
            case e.QuestionSettled() if asker := event.inquiry.task_id:
                self.tasks[asker].take_answer()
            case e.RemedyChosen(task_id=str(id)):
                self.state_of(id).take_remedy(event)
            case e.WorkersSteered():
                for id in event.task_ids:
                    self.state_of(id).tell(event.text, event.time)

    def _apply_to_merges(self, event: e.Event) -> None:
        """The orch branches, their checks and their integration."""
        match event:
            case e.BranchesMoved():
                if not self.tips and self.start.reused_baseline and event.tips == self.bases:
                    self.queue.reuse(self.start.reused_baseline)
                    self._take_baseline()
                self.tips = event.tips
                self.withdrawn |= {id: self.tasks[id].work for id in (*event.unlanded, *event.reverted)}
                for id, repos in event.reverted.items():
                    self.tasks[id].lost += repos
            case e.BaselineChecked():
                self._take_results(event.results)
                if not self.has_landed:
                    self.base_results = event.results
                self.queue.baseline = self._excusing(event.results)
                self.red_before = tuple(each.name for each in self.queue.baseline if each.status == "failed")
                self._take_baseline()
            case e.StackBuilt():
                for id, files in event.conflicts.items():
                    self.state_of(id).conflicts, self.state_of(id).last_conflict = files, files[0]
                for candidate in event.candidates:
                    self.state_of(candidate.task_id).suite_changes = candidate.suite_changes
            case e.StackChecked():
                self._take_results(event.results)
            case e.StackLanded():
                self._advance_checked(event.commits, self.tips)
                self.tips, self.declined, self.has_landed = event.commits, None, True
                self._take_baseline()
            case e.BatchIntegrated():
                self.integration, self.declined = event, None
            case e.IntegrationDeclined():
                self.declined = event.reason

    def _apply_to_course(self, event: e.Event) -> None:
        """Whether the batch goes on, and by which settings."""
        match event:
            case e.SettingsChanged():
                self.config = event.config
            case e.BatchPaused() | e.PhaseStarted(pause=True):
                self.paused = True
            case e.ProjectEnded():
                self.has_news = True
            case e.ActionFailed():
                self.faults[event.action] = event.reason
                self.paused |= event.symptom is None
            case e.Repaired():
                self.faults = {}
            case e.BatchResumed():
                self.paused, self.faults, self.abort = False, {}, None
                self.allow_red_base |= event.allow_red_base
                if event.force:
                    self.last_waves, self.rate_limits = {}, {}
            case e.BatchAborted():
                self.abort, self.faults, self.has_news = event, {}, True
            case e.MachineSlept():
                self.sleeps.append(sleep := Sleep(event.start, event.end))
                for id in {*self.lanes.values(), *self.queue.waiting}:
                    self.state_of(id).sleeps.append(sleep)
            case e.BatchRested():
                self.rest = event
                self.paused |= self.deadline.is_reached and event.phase == "paused"
                if event.phase != "paused":
                    self.ended_at = self.ended_at or event.time
                self._notify_of_rest(event.phase)

    def _take_results(self, results: CheckResults) -> None:
        self.flaky.update(name for result in results for name in result.flaky)
        self._have_passed.update(each.name for each in results if each.status == "passed")
        for repo in repos_of(results):
            self.last_checks[repo] = [each for each in results if each.repo == repo]

    def _advance_checked(self, tips: e.Commits, repos: Iterable[str]) -> None:
        """Before `self.tips` moves. A commit that bypassed the queue stays unchecked under later ones."""
        self.checked_tips |= {
            repo: tips[repo] for repo in repos if self.tips[repo] == self.checked_tips[repo]
        }

    def _take_baseline(self) -> None:
        if (baseline := self.queue.baseline) is None:
            return
        self.tip_results = baseline
        if not failures(baseline):
            covered = with_needs(self.used_config, repos_of(baseline))
            self.checked_tips |= {repo: tip for repo, tip in self.tips.items() if repo in covered}
        red = repos_of(self.configured_failures(baseline))
        self.has_news |= bool(self.stopping_failures)
        for repo, digest in self.check_digests.items():
            if repo in red:
                self.proven_checks.discard(digest)
            else:
                self.proven_checks.add(digest)

    def _excusing(self, baseline: CheckResults) -> CheckResults:
        """A child has to mend what its siblings have broken in it, so that excuses nothing."""
        if not self.outline.children:
            return baseline
        due = self.config_for(())
        return [
            each
            for each in baseline
            if each.status != "failed"
            or each.name not in self._have_passed
            or each.command in due.checks_in(each.repo)
        ]

    def _add_tasks(self, event: e.RunStarted | e.TasksAdded | e.TasksRequested) -> None:
        tasks = {task.id: task for task in event.tasks}
        for number, wave in enumerate(event.waves, len(self.waves)):
            self.tasks |= {id: TaskState(tasks[id], number) for id in wave}
        self.waves += event.waves
        for id, text in () if isinstance(event, e.TasksAdded) else event.messages.items():
            self.tasks[id].tell(text, event.time)

    def _take_request(self, event: e.TasksRequested) -> None:
        """From here on, it is as if their folders had been staged at the start."""
        self._add_tasks(event)
        self.lacking_folders += (task.id for task in event.tasks)
        origins, placement = dict(self.start.origins), self.start.placement
        origins[placement.repo] = origins[placement.repo].model_copy(
            update={"staged_commit": event.staged_commit}
        )
        ignored = {"ignored_tasks": (*placement.ignored_tasks, *event.ignored_tasks)}
        self.start = self.start.model_copy(
            update={"origins": origins, "placement": placement.model_copy(update=ignored)}
        )

    def _open_errand(self, errand: e.OperatorMerge) -> None:
        if isinstance(errand, e.SyncRequested):
            title, work, changed = f"Bring in {errand.ref}", errand.work, set(errand.work)
        else:
            ids = [id for id in self.tasks if id in errand.removals]
            title, work = f"Take {listed(ids)} off the branch", {}
            changed = {repo for id in ids for repo in self.code_repos(id)}
        repos = [repo for repo in self.start.origins if repo in changed]
        area = posixpath.dirname(next(iter(self.tasks.values())).task.folder)
        task = _stand_in(errand.id, title, posixpath.join(area, errand.id), repos)
        self.errands[errand.id] = TaskState(task, len(self.waves), errand=errand, stage="merging", work=work)
        self.queue.waiting.append(errand.id)
        self.queue.unstack(self.withheld)
        self._exempt(errand.id)

    def _exempt(self, errand_id: str) -> None:
        self.exempt.add(errand_id)
        self.faults = {}  # An earlier batch cannot be resumed, so nothing else would clear them.
        if self.abort:  # What was stacked before that is not to land now.
            self.queue.forget()

    def _assign(self, duties: dict[str, ChildLink]) -> None:
        for id, duty in duties.items():
            self.tasks[id].duty = duty

    def _add_follow_up(self, event: e.TasksAdded) -> None:
        """It comes right after its child's last task, and whatever still waits for that waits for it too."""
        (task,) = event.tasks
        last, states = self.children()[event.duties[task.id].child][-1], list(self.tasks.values())
        for state in states:
            if last.task.id in (before := state.task.dependencies) and state.stage != "succeeded":
                state.task = state.task.model_copy(update={"dependencies": (*before, task.id)})
        states.insert(list(self.tasks).index(last.task.id) + 1, TaskState(task, last.wave))
        self.tasks = {state.task.id: state for state in states}
        self.waves = tuple(
            tuple(id for id, state in self.tasks.items() if state.wave == wave)
            for wave in range(len(self.waves))
        )

    def _as_task(self, consultation: Consultation) -> TaskState:
        """It starts where the work is, and may read every repository."""
        everywhere = tuple(self.start.origins)
        worked_in = {self.outline.child(consultation.child).repo} if consultation.child else self.worked_in
        repos = [repo for repo in everywhere if repo in worked_in or not worked_in]
        task = _stand_in(consultation.id, consultation.title, f"{self.area.path}/{consultation.id}", repos)
        return TaskState(task.model_copy(update={"reads": everywhere}), len(self.waves), consultation)

    def _survey(self) -> None:
        """Work out what follows from the tasks and the settings as a whole."""
        self.frontier.survey(self.tasks)
        self.worked_in = {repo for id in self.tasks for repo in self.code_repos(id)}
        if isinstance(self.start, e.BatchStarted) and not self.start.placement.is_workspace:
            self.worked_in.add(self.start.placement.repo)  # An autopilot is checked before it has tasks.
        config = self.config_without_children
        self.used_config = with_children(config, self.outline.children)
        checked = checks_for(config, self.start.placement, self.worked_in) if self.worked_in else {}
        self.check_digests = {repo: check_digest(config, repo) for repo in checked}
        self.checks = checks_for(self.used_config, self.start.placement, self.worked_in)

    def _notify(self, notice: Notice | None) -> None:
        if notice and self.config.orchestrator.supervisor.notify:
            self.outbox.waiting.append(notice)

    def _notify_of_rest(self, phase: e.Phase) -> None:
        """Whatever else pauses a batch was the operator's wish, or has been told already."""
        if self.has_news and phase != "paused":
            self._notify(Notice("ended", self._ending_words(phase)))
        elif self.has_news and (red := self.stopping_failures):
            self._notify(Notice("attention", f"the batch pauses: on its branch, {red[0]}"))
        elif self.has_news and self.over_budget:
            self._notify(Notice("attention", "the batch pauses: its budget is spent"))
        elif self.has_news and self.deadline.is_reached:
            self._notify(Notice("attention", "the batch pauses: it was to run until", self.deadline.time))
        self.has_news = False

    def _ending_words(self, phase: e.Phase) -> str:
        if self.project and (ending := self.project.ending):
            how = f"has stopped with {ending.stop}" if ending.stop else "is complete"
            return f"the project {self.project.commission.slug} {how}: {ending.outcome}"
        landed = sum(state.stage == "succeeded" for state in self.tasks.values())
        return f"the batch has ended as {phase}: {landed} of {len(self.tasks)} landed"

    def _apply_to_task(self, state: TaskState, event: e.TaskEvent) -> None:
        id, before = event.task_id, state.stage
        if isinstance(event, e.CallFigures):
            self.spent_usd += event.cost_usd - (told.cost_usd if (told := state.calls[-1].figures) else 0)
        state.apply(event)
        self.frontier.follow(state, before)
        if state.stage != before:
            self.last_waves.pop(id, None)
            self.has_news = True
            if before == "held":
                self.supervision.close_question(id)
            if before == "merging":
                self.queue.leave(id)
            if state.stage == "merging":
                self.queue.waiting.append(id)
        match event:
            case e.TaskAssigned():
                self.lanes[event.lane] = id
                self.used_lanes.add(event.lane)
                self.places.pop(event.lane, None)
            case e.LanePlaced() if state.lane:
                self.places[state.lane] = event
            case e.AttemptEnded() if state.lane:
                del self.lanes[state.lane]
                if event.outcome == "lost_node":
                    self.places.pop(state.lane, None)
            case e.AgentAwaited():
                self.has_waited = True
            case e.CallEnded(retry_at=int(time)):
                self.rate_limits[event.agent] = max(time, self.rate_limits.get(event.agent, 0))
            case e.TaskFailed(last_wave=int(wave)):
                self.last_waves[id] = wave


def is_progress(event: e.Event) -> TypeGuard[e.AttemptEvent]:
    """It says how far a lane has got. No decision and no action follows from it."""
    return isinstance(event, _PROGRESS)


def revises_task(event: e.Event) -> bool:
    """Whether the tasks may have other steps, files or repositories after it."""
    return isinstance(event, e.TaskRetried | e.TasksAdded | e.TasksRequested) or (
        isinstance(event, e.RemedyChosen) and event.remedy == "add-segment"
    )


def _stand_in(id: str, title: str, folder: str, repos: Sequence[str]) -> Task:
    """For what needs a lane and is no task. Its folder does not exist."""
    steps = tuple(Step(number=1, name=title, repo=repo) for repo in repos)
    return Task(id=id, title=title, folder=folder, size="S", steps=steps, repo=repos[0])
