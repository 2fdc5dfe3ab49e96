"""Building the job for an attempt."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

from taskplane.agents.roles import MERGER, PLANNER, REVIEWER, ROLES, SUPERVISOR, TESTER, WORKER
from taskplane.agents.roster import roster_text
from taskplane.agents.selection import AgentSelector, RoleAssignment
from taskplane.core import events as e
from taskplane.core.actions import QueuedWork, RunAttempt
from taskplane.core.live_settings import LiveJobSettings
from taskplane.core.models.check_results import failures
from taskplane.core.models.notepad import NotepadExcerpt
from taskplane.core.notepad_relevance import relevant_entries
from taskplane.core.projects.request import Consultation
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, MergeItem, OperatorMergeState, WorkItem
from taskplane.journal.queries import notepad_entries
from taskplane.journal.store import Journal
from taskplane.merge_queue.branches import Branches
from taskplane.merge_queue.stacking import Stacker
from taskplane.runner.job import (
    BaseJob,
    ConsultantJob,
    Job,
    MergerJob,
    OperatorMergeJob,
    ProjectContext,
    SuiteReviewJob,
    SupervisorJob,
    WorkerJob,
)
from taskplane.runner.roles.worker.extensions import extension_seat
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.policy import costs_retry

_MOST_RIVALS = 5
_MOST_FINDINGS = _MOST_TROUBLES = 10
_SPEC_LENGTH = 30_000


class JobBuilder:
    """The constructor copies what it needs from the batch, so that `build` can run in a thread."""

    def __init__(
        self, paths: RunPaths, batch: BatchState, action: RunAttempt, orders: LiveJobSettings
    ) -> None:
        self._paths, self._workspace, self._branches = paths, paths.workspace, Branches(paths)
        self._item = item = deepcopy(batch.work_item(action.task_id))
        self._queued = QueuedWork.of(batch, item.id) if isinstance(item, MergeItem) else None
        self._tasks = {id: state.task for id, state in batch.tasks.items()}
        self._config, self._tips, self._bases = batch.config, batch.commits, batch.bases
        self._layout, self._agent_flag = batch.start.placement, batch.start.overrides.agent
        self._project_slug = batch.project.request.slug if batch.project else None
        self._repos = self._layout.with_task_repo(item.subject.repos)
        baseline = [result for result in batch.queue.baseline or () if result.repo in self._repos]
        self._base = BaseJob(
            subject=item.subject,
            attempt=action.attempt,
            lane=action.lane,
            max_lanes=batch.max_lanes,
            placement=self._layout,
            orch_branch=batch.names.orch_branch,
            tips=self._tips,
            pin=batch.names.pin(item.id, action.attempt),
            config=batch.crossrepo.with_protected_paths(batch.config_for([item.id]), item),
            orders=orders,
            known_failures=tuple(failures(baseline)),
            spent_usd=item.spent_usd,
            project=_project_context(batch, item),
        )

    def build(self) -> Job:
        item = self._item
        if isinstance(item, ConsultationState):
            return self._consultant_job(item.consultation)
        assert self._queued
        queued = self._branches.with_added_commits(self._queued)
        if isinstance(item, OperatorMergeState):
            return self._operator_merge_job(item, queued)
        assert isinstance(item, TaskState)
        return self._task_job(item, {} if item.starts_fresh else self._own(queued.work))

    def _task_job(self, state: TaskState, saved: e.Commits) -> Job:
        selector = self._selector(state.task)
        common = {**dict(self._base), "task": state.task, "saved": saved}
        reviews = tuple(review for review in state.reviews if review.kind != "suite")
        match state.last_attempt.role:
            case "merger":
                rivals = self._rivals(saved, state.merge.conflicts)
                return MergerJob(**common | {"seats": {MERGER.name: selector.assign(MERGER)}}, rivals=rivals)
            case "reviewer":
                assert state.suite.last_request
                seats = {REVIEWER.name: selector.assign(REVIEWER)}
                return SuiteReviewJob(**common | {"seats": seats}, suite_review=state.suite.last_request)
            case "supervisor":
                return SupervisorJob(
                    **common | {"seats": {role.name: selector.assign(role) for role in (SUPERVISOR, WORKER)}},
                    troubles=_troubles(state),
                    rejection=state.handoff.rejection,
                    reviews=reviews,
                    roster=self._roster(),
                )
        return WorkerJob(
            **common | {"seats": self._worker_seats(selector, state)},
            handoff=replace(state.handoff, findings=state.handoff.findings[-_MOST_FINDINGS:]),
            reviews=reviews,
            notepad=self._notepad(state.task),
        )

    def _operator_merge_job(self, item: OperatorMergeState, queued: QueuedWork) -> OperatorMergeJob:
        tips, work, rejected = self._tips, queued.work, list[str]()
        if isinstance(item.request, e.TaskRejected):
            tips, work = Stacker(self._paths, None, self._config, self._tips).for_merger(queued)
            rejected = list(item.request.removals)
        seats, saved = {MERGER.name: self._selector().assign(MERGER)}, self._own(work)
        return OperatorMergeJob(
            **dict(self._base) | {"tips": tips, "saved": saved, "seats": seats},
            errand=item.request,
            rivals=self._rivals(saved, item.merge.conflicts, without=rejected),
        )

    def _consultant_job(self, asked: Consultation) -> ConsultantJob:
        selector = self._selector()
        seat = (
            selector.assign_extension(asked.role)
            if asked.is_extension
            else selector.assign_named_agent(ROLES[asked.role], asked.agent)
        )
        return ConsultantJob(
            **dict(self._base) | {"seats": {asked.role: seat}},
            consultation=asked,
            bases=self._bases,
            records=tuple(map(self._layout.folder_of, self._tasks.values())),
            roster=self._roster() if asked.role == PLANNER.name else "",
        )

    def _own(self, work: e.Commits) -> e.Commits:
        """Leave out a repository that an edit of the task has dropped."""
        return {repo: commit for repo, commit in work.items() if repo in self._repos}

    def _rivals(
        self, work: e.Commits, conflicts: Sequence[str], without: Collection[str] = ()
    ) -> tuple[Task, ...]:
        ids = self._branches.rivals(work, self._tips, conflicts)
        return tuple(self._tasks[id] for id in ids if id in self._tasks and id not in without)[:_MOST_RIVALS]

    def _notepad(self, task: Task) -> NotepadExcerpt:
        with Journal.open(self._workspace.journal) as journal:
            slug = self._project_slug
            entries = notepad_entries(
                journal, journal.project_ids(slug) if slug else [self._paths.names.batch_id]
            )
        if not entries:
            return NotepadExcerpt()
        return relevant_entries(entries, task, self._tasks, self._config.task_runner.notepad.max_prompt_chars)

    def _roster(self) -> str:
        return roster_text(self._workspace, self._config, self._agent_flag)

    def _selector(self, task: Task | None = None) -> AgentSelector:
        return AgentSelector(self._workspace, self._config, self._agent_flag, task)

    def _worker_seats(self, selector: AgentSelector, state: TaskState) -> dict[str, RoleAssignment]:
        seats = selector.assign_for_attempt(reviewed=bool(state.task.review_level))
        if state.child_link:
            seats[TESTER.name] = selector.assign(TESTER)
            for name, extension in self._config.extensions_at("post-test").items():
                if extension.role:
                    with suppress(UserError):  # The runner reports an extension that has no agent.
                        seats[extension_seat(name)] = selector.assign_extension(extension.role)
        return seats


def _project_context(batch: BatchState, item: WorkItem) -> ProjectContext:
    if not (project := batch.project):
        return ProjectContext()
    link = item.child_link if isinstance(item, TaskState) else None
    return ProjectContext(
        folder=project.request.folder,
        spec=project.spec[:_SPEC_LENGTH] if item.last_attempt.role == "worker" else "",
        child=batch.crossrepo.child_of(item),
        contract_tests=link.contract_tests if link else {},
        settled=tuple(map(str, project.settled_questions)),
    )


def _troubles(state: TaskState) -> tuple[e.RemedyChosen, ...]:
    if not state.referral:
        return ()
    earlier = [past for past in state.remedies if past is not state.referral and costs_retry(past.symptom)]
    return (*earlier[-_MOST_TROUBLES:], state.referral)
