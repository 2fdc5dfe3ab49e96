"""Performing the core's actions. Each ends in the event that says how it went."""

from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from pathlib import PurePath

import anyio
from anyio import to_thread

from taskplane.agents.registry import worker_for
from taskplane.batch import actions as a
from taskplane.batch import events as e
from taskplane.batch.state import Batch, TaskState
from taskplane.errors import UserError
from taskplane.journal.layout import Layout
from taskplane.lanes.host import LaneHost
from taskplane.lanes.job import Job
from taskplane.merging.branches import Branches
from taskplane.merging.verification import Verifier
from taskplane.packets.task import Task
from taskplane.settings.config import Config


class Effects:
    def __init__(self, batch: Batch, layout: Layout, host: LaneHost, feed: Callable[[e.Event], None]) -> None:
        self._batch, self._layout, self._host, self._feed = batch, layout, host, feed
        self._branches = Branches(layout)
        self._verifier = Verifier(layout, batch.start.placement)

    async def perform(self, action: a.Action) -> e.Event:
        try:
            return await self._perform(action)
        except (UserError, OSError) as error:
            if isinstance(action, a.RunAttempt):  # It would stay wanted, and fail again, for ever.
                return _ending(action, "gave_up", describe(error))
            return e.ActionFailed(reason=describe(error))

    async def _perform(self, action: a.Action) -> e.Event:
        batch = self._batch
        match action:
            case a.CreateBranches():
                return await to_thread.run_sync(self._branches.create, batch.start.origins)
            case a.RunAttempt():
                return await self._run_attempt(action)
            case a.SaveWork():
                return await to_thread.run_sync(self._branches.save, batch.tasks[action.task_id])
            case a.TryMerge():
                return await self._try_merge(batch.tasks[action.task_id])
            case a.Land():
                assert batch.landing
                state = batch.tasks[action.task_id]
                return await to_thread.run_sync(self._branches.land, batch.landing, batch.tips, state)
            case a.Rest():
                return await self._rest(action.phase)

    async def _run_attempt(self, action: a.RunAttempt) -> e.AttemptEnded:
        job = await to_thread.run_sync(self._job, action)
        fallback = _ending(action, "interrupted", "its runner was lost")
        try:
            if action.grace != 0:
                await self._host.start(action.lane)
                await self._host.send(job)
                with anyio.move_on_after(action.grace):
                    if ending := await self._follow(job):
                        return ending
        except (UserError, OSError) as error:
            fallback = _ending(action, "gave_up", describe(error))
        await self._host.stop(action.lane)
        return await self._follow(job) or fallback

    async def _follow(self, job: Job) -> e.AttemptEnded | None:
        async with aclosing(self._host.events(job, self._batch.tasks[job.task.id].offset)) as events:
            async for event in events:
                if isinstance(event, e.AttemptEnded):
                    return event
                self._feed(event)
        return None

    def _job(self, action: a.RunAttempt) -> Job:
        batch, state = self._batch, self._batch.tasks[action.task_id]
        return Job(
            task=state.task,
            attempt=action.attempt,
            lane=action.lane,
            placement=batch.start.placement,
            tips=batch.tips,
            saved={} if state.fresh else self._branches.saved_work(state),
            pin=batch.names.pin(action.task_id, action.attempt),
            agent=worker_for(batch.config, state.task.agent or batch.start.overrides.agent),
            limits=batch.config.task_runner.context,
            checks=batch.config.verify_commands,
            background=_background(batch.config, state.task),
            feedback=state.feedback,
            revised_prompt=state.revised_prompt,
            wind_down=action.grace is not None,
        )

    async def _try_merge(self, state: TaskState) -> e.MergeAccepted | e.MergeRefused:
        id, attempt, config = state.task.id, state.attempt, self._batch.config
        commits = await to_thread.run_sync(self._branches.merge, state, self._batch.tips)
        if isinstance(commits, e.MergeRefused):
            return commits
        if checks := config.verify_commands:
            minutes, log = config.orchestrator.merge.timeout_minutes, self._layout.transcript(id)
            if failure := await self._verifier.verify(commits, checks, minutes, log):
                return e.MergeRefused(
                    task_id=id, attempt=attempt, reason=failure.reason, output=failure.output
                )
        return e.MergeAccepted(task_id=id, attempt=attempt, commits=commits, verified=bool(checks))

    async def _rest(self, phase: e.Phase) -> e.BatchRested:
        """End every process. A paused batch keeps its worktrees, with whatever is installed in them."""
        dismantle, leftovers = phase != "paused", []
        steps = [
            partial(self._host.stop, n, dismantle=dismantle) for n in range(1, self._batch.lane_count + 1)
        ]
        for step in (*steps, partial(to_thread.run_sync, partial(self._verifier.stop, dismantle=dismantle))):
            try:
                await step()
            except (UserError, OSError) as error:
                leftovers.append(describe(error))
        for repo in self._layout.repositories if dismantle else ():
            with suppress(OSError):  # Not empty: it holds another batch, or work that was set aside.
                self._layout.worktree_folder(repo).rmdir()
            with suppress(OSError):
                self._layout.worktree_folder(repo).parent.rmdir()
        return e.BatchRested(phase=phase, leftovers=tuple(leftovers))


def _background(config: Config, task: Task) -> str:
    areas = config.task_runner.task_areas.values()
    return next((area.context for area in areas if PurePath(task.folder).parent == PurePath(area.path)), "")


def _ending(action: a.RunAttempt, outcome: e.Outcome, reason: str) -> e.AttemptEnded:
    """For an attempt whose lane cannot report one."""
    return e.AttemptEnded(task_id=action.task_id, attempt=action.attempt, outcome=outcome, reason=reason)


def describe(error: UserError | OSError) -> str:
    hint = error.hint if isinstance(error, UserError) else None
    return f"{error}; {hint}" if hint else str(error)
