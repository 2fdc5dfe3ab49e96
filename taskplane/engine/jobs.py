"""Building the job for an attempt."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

from taskplane.agents.roles import MERGER, PLANNER, REVIEWER, ROLES, SUPERVISOR, TESTER, WORKER, Role
from taskplane.agents.roster import roster_text
from taskplane.agents.selection import AgentSelector, RoleAssignment
from taskplane.checks.commands import read_log
from taskplane.core import events as e
from taskplane.core.actions import QueuedWork, RunAttempt
from taskplane.core.live_settings import LiveJobSettings
from taskplane.core.models.check_results import failures
from taskplane.core.models.notepad import NotepadExcerpt
from taskplane.core.notepad_relevance import relevant_entries
from taskplane.core.projects.request import Consultation
from taskplane.core.scheduling.start_rules import SharedFiles, StartRules
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState, WorkerHandoff
from taskplane.core.state.work_item import ConsultationState, MergeItem, OperatorMergeState, WorkItem
from taskplane.journal.queries import notepad_entries
from taskplane.journal.store import Journal
from taskplane.merge_queue.branches import Branches
from taskplane.merge_queue.early_bases import EarlyBases
from taskplane.merge_queue.stacking import Stacker
from taskplane.runner import job as jobs
from taskplane.runner.job import Job
from taskplane.runner.roles.worker.extensions import extension_assignment_key
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.policy import costs_retry

_MAX_TASKS = 5  # A merger is told of no more conflicting tasks than this.
_MAX_FINDINGS = _MAX_FAILURES = 10
_SPEC_LENGTH = 30_000


class JobBuilder:
    """The constructor copies what it needs from the batch, so that `build` can run in a thread."""

    def __init__(
        self, paths: RunPaths, batch: BatchState, action: RunAttempt, settings: LiveJobSettings
    ) -> None:
        self._paths, self._workspace, self._branches = paths, paths.workspace, Branches(paths)
        self._item = item = deepcopy(batch.work_item(action.task_id))
        self._queued = QueuedWork.of(batch, item.id) if isinstance(item, MergeItem) else None
        self._tasks = {id: state.task for id, state in batch.tasks.items()}
        self._messages = {
            id: tuple(message.text for message in state.messages if message.delivered_at)
            for id, state in batch.tasks.items()
            if state.messages
        }
        self._config, self._tips, self._bases = batch.config, batch.commits, batch.bases
        self._shared_files: SharedFiles = {}
        if isinstance(item, TaskState):
            self._shared_files = StartRules(batch).shared_files(item)
            self._tips = item.early.bases[-1].commits if item.early.builds_on else self._tips
        self._layout, self._agent_flag = batch.start.placement, batch.start.overrides.agent
        self._repos = self._layout.with_task_repo(item.subject.repos)
        # Before there are tasks, no check is in use, but the planner must know them all.
        config = batch.config_for([item.id]) if batch.worked_in else batch.config
        baseline = [result for result in batch.queue.baseline or () if result.repo in self._repos]
        self._common: dict[str, Any] = {  # The fields that every kind of job has alike.
            "subject": item.subject,
            "attempt": action.attempt,
            "lane": action.lane,
            "max_lanes": batch.max_lanes,
            "placement": self._layout,
            "orch_branch": batch.names.orch_branch,
            "pin": batch.names.pin(item.id, action.attempt),
            "config": batch.crossrepo.with_protected_paths(config, item),
            "orders": settings,
            "known_failures": tuple(failures(baseline)),
            "spent_usd": item.spent_usd,
            "project": _project_context(batch, item),
        }

    def build(self) -> Job:
        item = self._item
        if isinstance(item, ConsultationState):
            return self._consultant_job(item.consultation)
        assert self._queued
        queued = self._branches.with_added_commits(self._queued)
        if isinstance(item, OperatorMergeState):
            return self._operator_merge_job(item, queued)
        assert isinstance(item, TaskState)
        return self._task_job(item, {} if item.starts_fresh else self._in_own_repos(queued.work))

    def _task_job(self, state: TaskState, saved: e.Commits) -> Job:
        selector = self._selector(state.task)
        common = {**self._common, "tips": self._tips, "task": state.task, "saved": saved}
        reviews = tuple(review for review in state.reviews if review.kind != "suite")
        revision = state.open_revision
        summary = (revision or state).summary
        match state.last_attempt.role:
            case "merger":
                rivals = self._conflicting_tasks(saved, state.merge.conflicts)
                return jobs.MergerJob(
                    **common,
                    seats=_assign(selector, MERGER),
                    rivals=rivals,
                    messages=self._messages_to(state.task, *rivals),
                )
            case "reviewer":
                assert state.suite.last_request
                seats = _assign(selector, REVIEWER)
                return jobs.SuiteReviewJob(
                    **common, seats=seats, suite_review=state.suite.last_request, summary=summary
                )
            case "supervisor":
                return jobs.SupervisorJob(
                    **common,
                    seats=_assign(selector, SUPERVISOR, WORKER),
                    troubles=_recovery_history(state),
                    rejection=state.handoff.rejection,
                    reviews=reviews,
                    roster=self._roster(),
                    messages=tuple(message.text for message in state.messages),
                )
        saved, handoff = self._on_current_base(state, saved)
        return jobs.WorkerJob(
            **common | {"saved": saved},
            seats=self._worker_assignments(selector, state),
            handoff=replace(handoff, findings=handoff.findings[-_MAX_FINDINGS:]),
            builds_on=state.early.builds_on,
            shared_files={
                file: tuple(f"{id} ({self._tasks[id].title})" for id in ids)
                for file, ids in self._shared_files.items()
            },
            reviews=reviews,
            notepad=self._notepad(state.task),
            summary=summary,
            check_log=self._check_log(state.handoff.rejection),
            landed_steps=tuple(step.number for step in revision.before.task.steps) if revision else (),
        )

    def _on_current_base(self, state: TaskState, saved: e.Commits) -> tuple[e.Commits, WorkerHandoff]:
        """Take the work of a prerequisite that was skipped or redone out of the task's earlier work."""
        early, handoff = EarlyBases(self._paths, self._config), state.handoff
        moved = early.move_work(state.id, saved, state.early.bases, self._tips, is_finished=False)
        if moved.commits == saved:
            return saved, handoff
        note = "This task was begun on the work of another that has since been skipped or redone. "
        note += "Your own changes were moved onto the code as it is now. Make them work there."
        if moved.conflicts:
            note += (
                f" Your changes to {listed(moved.conflicts, 50)} no longer apply, so make them again."
                f" Your earlier versions are in {' and '.join(saved.values())}."
            )
        return moved.commits, replace(handoff, findings=(*handoff.findings, note), trace=None)

    def _operator_merge_job(self, item: OperatorMergeState, queued: QueuedWork) -> jobs.OperatorMergeJob:
        tips, work, rejected = self._tips, queued.work, list[str]()
        if isinstance(item.request, e.TaskRejected):
            tips, work = Stacker(self._paths, None, self._config, self._tips).for_merger(queued)
            rejected = list(item.request.removals)
        seats, saved = _assign(self._selector(), MERGER), self._in_own_repos(work)
        rivals = self._conflicting_tasks(saved, item.merge.conflicts, without=rejected)
        return jobs.OperatorMergeJob(
            **self._common,
            tips=tips,
            saved=saved,
            seats=seats,
            errand=item.request,
            rivals=rivals,
            messages=self._messages_to(*rivals),
        )

    def _consultant_job(self, call: Consultation) -> jobs.ConsultantJob:
        if call.is_extension:
            assignment = self._selector().assign_extension(call.role)
        else:
            assignment = self._selector().assign_named_agent(ROLES[call.role], call.agent)
        return jobs.ConsultantJob(
            **self._common,
            tips=self._tips,
            seats={call.role: assignment},
            consultation=call,
            bases=self._bases,
            records=tuple(map(self._layout.folder_of, self._tasks.values())),
            roster=self._roster() if call.role == PLANNER.name else "",
        )

    def _in_own_repos(self, work: e.Commits) -> e.Commits:
        """Leave out a repository that an edit of the task has dropped."""
        return {repo: commit for repo, commit in work.items() if repo in self._repos}

    def _conflicting_tasks(
        self, work: e.Commits, conflicts: Sequence[str], without: Collection[str] = ()
    ) -> tuple[Task, ...]:
        ids = self._branches.tasks_that_changed(work, self._tips, conflicts)
        return tuple(self._tasks[id] for id in ids if id in self._tasks and id not in without)[:_MAX_TASKS]

    def _messages_to(self, *tasks: Task) -> jobs.TaskMessages:
        return {task.id: self._messages[task.id] for task in tasks if task.id in self._messages}

    def _check_log(self, rejection: e.MergeRejected | None) -> str:
        if rejection and rejection.log and (file := self._paths.logs / rejection.log).is_file():
            return read_log(file, rejection.log_start)[0]
        return ""

    def _notepad(self, task: Task) -> NotepadExcerpt:
        with Journal.open(self._workspace.journal) as journal:
            entries = notepad_entries(journal)
        if not entries:
            return NotepadExcerpt()
        return relevant_entries(entries, task, self._tasks, self._config.task_runner.notepad.max_prompt_chars)

    def _roster(self) -> str:
        return roster_text(self._workspace, self._config, self._agent_flag, only_choices=True)

    def _selector(self, task: Task | None = None) -> AgentSelector:
        return AgentSelector(self._workspace, self._config, self._agent_flag, task)

    def _worker_assignments(self, selector: AgentSelector, state: TaskState) -> dict[str, RoleAssignment]:
        seats = selector.assign_for_attempt(reviewed=bool(state.task.review))
        if state.child_link:
            seats[TESTER.name] = selector.assign(TESTER)
            for name, extension in self._config.extensions_at("post-test").items():
                if extension.role:
                    with suppress(UserError):  # The runner reports an extension that has no agent.
                        seats[extension_assignment_key(name)] = selector.assign_extension(extension.role)
        return seats


def _assign(selector: AgentSelector, *roles: Role) -> dict[str, RoleAssignment]:
    return {role.name: selector.assign(role) for role in roles}


def _project_context(batch: BatchState, item: WorkItem) -> jobs.ProjectContext:
    if not (project := batch.project):
        return jobs.ProjectContext()
    link = item.child_link if isinstance(item, TaskState) else None
    return jobs.ProjectContext(
        folder=project.request.folder,
        spec=project.spec[:_SPEC_LENGTH] if item.last_attempt.role == "worker" else "",
        child=batch.crossrepo.child_of(item),
        contract_tests=link.contract_tests if link else {},
        settled=tuple(map(str, project.settled_questions)),
    )


def _recovery_history(state: TaskState) -> tuple[e.RemedyChosen, ...]:
    if not state.referral:
        return ()
    earlier = [past for past in state.remedies if past is not state.referral and costs_retry(past.symptom)]
    return (*earlier[-_MAX_FAILURES:], state.referral)
