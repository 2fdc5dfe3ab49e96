"""Seeing one attempt through, in whatever state an earlier engine left it."""

import math
from collections.abc import Callable
from contextlib import aclosing, suppress

import anyio
from anyio import to_thread

from taskplane.agents.roles import MERGER, PLANNER, REVIEWER, ROLES, SUPERVISOR, TESTER, WORKER
from taskplane.agents.roster import roster_text
from taskplane.agents.selection import AgentSelector, RoleAssignment
from taskplane.core import events as e
from taskplane.core.actions import RunAttempt
from taskplane.core.live_settings import LiveJobSettings, live_settings_for
from taskplane.core.models.check_results import failures
from taskplane.core.models.notepad import NotepadExcerpt
from taskplane.core.notepad_relevance import relevant_entries
from taskplane.core.projects.crossrepo_spec import Child
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.engine.timers import cancel_after
from taskplane.hosts.protocol import LaneHost
from taskplane.journal.queries import notepad_entries
from taskplane.journal.store import Journal
from taskplane.merge_queue.branches import Branches
from taskplane.merge_queue.stacking import Stacker
from taskplane.runner.job import Job
from taskplane.runner.roles.worker.extensions import extension_seat
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError, describe
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.policy import costs_retry

_MOST_RIVALS, _MOST_TROUBLES = 5, 10
_SPEC_LENGTH = 30_000


class AttemptRunner:
    def __init__(
        self, layout: RunPaths, batch: BatchState, host: LaneHost, feed: Callable[[e.Event], None]
    ) -> None:
        self._batch, self._branches, self._host, self._feed = batch, Branches(layout), host, feed
        self._layout, self._workspace = layout, layout.workspace
        self._changed = anyio.Event()
        self._threads = anyio.CapacityLimiter(2)  # Each keeps the memory that it once needed.
        # What each task will have spent when half of its share of the budget is gone.
        self._halfway: dict[str, float] = {}

    def note_change(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def run(self, action: RunAttempt) -> e.AttemptEnded:
        """Always an ending: an attempt without one would stay wanted, and be tried for ever."""
        try:
            job = await to_thread.run_sync(self._job, action, limiter=self._threads)
            return await self._run(action, job)
        except (UserError, OSError) as error:
            return _ending(action, "unknown", describe(error))

    async def _run(self, action: RunAttempt, job: Job) -> e.AttemptEnded:
        fallback = _ending(action, "interrupted", "its runner was lost")
        try:
            if action.grace != 0 and (ending := await self._attend(action, job)):
                return ending
        except (UserError, OSError) as error:
            fallback = _ending(action, "unknown", describe(error))
        await self._host.stop(action.lane)
        return await self._follow(job) or fallback

    async def _attend(self, action: RunAttempt, job: Job) -> e.AttemptEnded | None:
        ending = None
        try:
            async with anyio.create_task_group() as group:
                if action.grace is not None:
                    group.start_soon(cancel_after, action.grace, group.cancel_scope)
                await self._host.start(job)
                job = job.model_copy(update={"orders": self._orders(action)})
                await self._host.send(job)
                group.start_soon(self._keep_informed, action, job)
                ending = await self._follow(job)
                group.cancel_scope.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return ending

    async def _keep_informed(self, action: RunAttempt, job: Job) -> None:
        while True:
            changed = self._changed
            if (orders := self._orders(action)) != job.orders:
                job = job.model_copy(update={"orders": orders})
                await self._host.send(job)
            await changed.wait()

    def _orders(self, action: RunAttempt) -> LiveJobSettings:
        state = self._batch.state_of(action.task_id)
        orders = live_settings_for(self._batch, state, wind_down=action.grace is not None)
        share = math.inf if orders.share_usd is None else orders.share_usd
        self._halfway[action.task_id] = (state.spent_usd + share) / 2
        return orders

    async def _follow(self, job: Job) -> e.AttemptEnded | None:
        state = self._batch.state_of(job.task.id)
        async with aclosing(self._host.events(job, state.offset)) as events:
            async for event in events:
                if isinstance(event, e.AttemptEnded):
                    return event
                self._feed(event)
                # Old shares still add up to the budget, so they are dealt again only as one runs low.
                if state.spent_usd >= self._halfway[job.task.id]:
                    self.note_change()
        return None

    def _job(self, action: RunAttempt) -> Job:
        batch, state = self._batch, self._batch.state_of(action.task_id)
        own = batch.start.placement.repos_of(state.task)  # An edit of the task may have left one out.
        tips, work = self._sides(state)
        saved = {repo: commit for repo, commit in work.items() if repo in own}
        rivals = self._branches.rivals(saved, batch.tips, state.conflicts) if state.conflicts else []
        if isinstance(state.errand, e.TaskRejected):
            rivals = [id for id in rivals if id not in state.errand.removals]
        judged = batch.tasks.values() if state.consultation else ()
        child = batch.outline.child(state.duty.child) if state.duty else None
        return Job(
            task=state.task,
            role=state.role,
            attempt=action.attempt,
            lane=action.lane,
            max_lanes=batch.max_lanes,
            placement=batch.start.placement,
            orch_branch=batch.names.orch_branch,
            tips=tips,
            saved=saved,
            pin=batch.names.pin(action.task_id, action.attempt),
            seats=self._seats(state),
            orders=self._orders(action),
            config=_guarding(batch, state, child),
            notepad=self._notepad(state) if state.role == "worker" else NotepadExcerpt(),
            known_failures=tuple(failures([r for r in batch.queue.baseline or () if r.repo in own])),
            crash=state.crash,
            findings=state.open_findings[-_MOST_TROUBLES:],
            lost=state.lost,
            not_due=state.not_due,
            rejection=state.rejection,
            rivals=tuple(batch.tasks[id].task for id in rivals if id in batch.tasks)[:_MOST_RIVALS],
            spec=batch.project.spec[:_SPEC_LENGTH] if batch.project and state.role == "worker" else "",
            consultation=state.consultation,
            bases=batch.bases,
            records=tuple(batch.start.placement.folder_of(each.task) for each in judged),
            child=child,
            contract_tests=state.duty.contract_tests if state.duty else {},
            settled=tuple(map(str, batch.project.settled)) if batch.project else (),
            project_folder=batch.project.commission.folder if batch.project else "",
            extended=tuple(state.extended),
            revision=state.revision,
            errand=state.errand,
            rejected_work=state.rejected_work,
            spent_usd=state.spent_usd,
            trace=state.trace,
            reviews=tuple(each for each in state.reviews if each.kind != "suite"),
            suite_review=state.suite_review,
            owes_call=state.owes_call,
            troubles=_troubles(state),
            advice=state.advice,
            roster=self._roster(state),
        )

    def _sides(self, state: TaskState) -> tuple[e.Commits, e.Commits]:
        """What has landed, and the work that goes onto it."""
        batch = self._batch
        if isinstance(state.errand, e.TaskRejected):
            stacker = Stacker(self._layout, None, batch.config, batch.tips)
            return stacker.for_merger(self._branches.finished(batch, state))
        return batch.commits, {} if state.fresh else self._branches.current_work(state)

    def _notepad(self, state: TaskState) -> NotepadExcerpt:
        batch = self._batch
        with Journal.open(self._workspace.journal) as journal:
            runs = journal.project_ids(batch.project.commission.slug) if batch.project else [batch.id]
            entries = notepad_entries(journal, runs)
        if not entries:
            return NotepadExcerpt()
        tasks = {id: each.task for id, each in batch.tasks.items()}
        return relevant_entries(entries, state.task, tasks, batch.config.task_runner.notepad.max_prompt_chars)

    def _roster(self, state: TaskState) -> str:
        is_planner = state.consultation and state.consultation.role == PLANNER.name
        if state.role != "supervisor" and not is_planner:
            return ""
        return roster_text(self._workspace, self._batch.config, self._batch.start.overrides.agent)

    def _seats(self, state: TaskState) -> dict[str, RoleAssignment]:
        batch = self._batch
        staffing = AgentSelector(self._workspace, batch.config, batch.start.overrides.agent, state.task)
        if asked := state.consultation:
            if asked.is_extension:
                return {asked.role: staffing.advisor(asked.role)}
            return {asked.role: staffing.lent(ROLES[asked.role], asked.agent)}
        if state.role == "merger":
            return {MERGER.name: staffing.seat(MERGER)}
        if state.role == "reviewer":
            return {REVIEWER.name: staffing.seat(REVIEWER)}
        if state.role == "supervisor":
            return {role.name: staffing.seat(role) for role in (SUPERVISOR, WORKER)}
        seats = staffing.for_work(reviewed=bool(state.task.review_level))
        if state.duty:
            seats[TESTER.name] = staffing.seat(TESTER)
            for name, extension in batch.config.extensions_at("post-test").items():
                with suppress(UserError):  # The lane reports one that has no seat.
                    seats |= (
                        {extension_seat(name): staffing.advisor(extension.role)} if extension.role else {}
                    )
        return seats


def _guarding(batch: BatchState, state: TaskState, child: Child | None) -> Config:
    """What the spec puts beyond a task's reach is protected, as a doc may be."""
    config, off_limits = batch.config_for([state.task.id]), batch.outline.off_limits(child)
    protected = {"protected_docs": (*config.task_runner.protected_docs, *off_limits)}
    return config.model_copy(update={"task_runner": config.task_runner.model_copy(update=protected)})


def _troubles(state: TaskState) -> tuple[e.RemedyChosen, ...]:
    if not state.referral:
        return ()
    earlier = [each for each in state.remedies if each is not state.referral and costs_retry(each.symptom)]
    return (*earlier[-_MOST_TROUBLES:], state.referral)


def _ending(action: RunAttempt, outcome: e.AttemptOutcome, reason: str) -> e.AttemptEnded:
    """For an attempt whose lane cannot report one."""
    return e.AttemptEnded(task_id=action.task_id, attempt=action.attempt, outcome=outcome, reason=reason)
