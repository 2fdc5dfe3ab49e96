"""Seeing one attempt through, in whatever state an earlier engine left it."""

from collections.abc import Callable
from contextlib import aclosing

import anyio
from anyio import to_thread

from taskplane.agents.registry import merger_for, worker_for
from taskplane.batch import events as e
from taskplane.batch.actions import RunAttempt
from taskplane.batch.checks import failures
from taskplane.batch.state import Batch
from taskplane.errors import UserError, describe
from taskplane.lanes.host import LaneHost
from taskplane.lanes.job import Job
from taskplane.merging.branches import Branches

_MOST_RIVALS = 5


class Attempts:
    def __init__(
        self, batch: Batch, branches: Branches, host: LaneHost, feed: Callable[[e.Event], None]
    ) -> None:
        self._batch, self._branches, self._host, self._feed = batch, branches, host, feed

    async def run(self, action: RunAttempt) -> e.AttemptEnded:
        """Always an ending: an attempt without one would stay wanted, and be tried for ever."""
        try:
            return await self._run(action, await to_thread.run_sync(self._job, action))
        except (UserError, OSError) as error:
            return _ending(action, "gave_up", describe(error))

    async def _run(self, action: RunAttempt, job: Job) -> e.AttemptEnded:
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

    def _job(self, action: RunAttempt) -> Job:
        batch, state = self._batch, self._batch.tasks[action.task_id]
        flag, own = batch.start.overrides.agent, state.task.agent
        saved = {} if state.fresh else self._branches.current_work(state)
        rivals = self._branches.rivals(saved, batch.tips, state.conflicts) if state.conflicts else []
        return Job(
            task=state.task,
            role=state.role,
            attempt=action.attempt,
            lane=action.lane,
            placement=batch.start.placement,
            orch_branch=batch.names.orch_branch,
            tips=batch.tips,
            saved=saved,
            pin=batch.names.pin(action.task_id, action.attempt),
            agent=worker_for(batch.config, own or flag)
            if state.role == "worker"
            else merger_for(batch.config, flag, own),
            config=batch.config,
            known_failures=tuple(failures(batch.queue.baseline)),
            crash=state.crash,
            rejection=state.rejection,
            rivals=tuple(batch.tasks[id].task for id in rivals if id in batch.tasks)[:_MOST_RIVALS],
            revision=state.revision,
            wind_down=action.grace is not None,
        )


def _ending(action: RunAttempt, outcome: e.Outcome, reason: str) -> e.AttemptEnded:
    """For an attempt whose lane cannot report one."""
    return e.AttemptEnded(task_id=action.task_id, attempt=action.attempt, outcome=outcome, reason=reason)
