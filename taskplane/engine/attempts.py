"""Seeing one attempt through, in whatever state an earlier engine left it."""

import math
from collections.abc import Callable
from contextlib import aclosing, suppress

import anyio
from anyio import to_thread

from taskplane.core import events as e
from taskplane.core.actions import RunAttempt
from taskplane.core.live_settings import LiveJobSettings, live_settings_for
from taskplane.core.state.batch import BatchState
from taskplane.engine.health_monitor import failure_reason
from taskplane.engine.jobs import JobBuilder
from taskplane.engine.timers import cancel_after
from taskplane.hosts.protocol import LaneHost
from taskplane.runner.job import Job
from taskplane.worktrees.run_paths import RunPaths


class AttemptRunner:
    def __init__(
        self, paths: RunPaths, batch: BatchState, host: LaneHost, feed: Callable[[e.Event], None]
    ) -> None:
        self._paths, self._batch, self._host, self._feed = paths, batch, host, feed
        self._changed = anyio.Event()
        # What each task will have spent when half of its share of the budget is gone.
        self._halfway: dict[str, float] = {}

    def note_change(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def run(self, action: RunAttempt) -> e.AttemptEnded:
        """This never raises, as an attempt without an ending would stay wanted and be repeated for ever."""
        try:
            builder = JobBuilder(self._paths, self._batch, action, self._orders(action))
            return await self._run(action, await to_thread.run_sync(builder.build))
        except Exception as error:
            with suppress(Exception):  # An earlier engine may have started a runner for this attempt.
                await self._host.stop(action.lane)
            return _ending(action, "unknown", failure_reason(error))

    async def _run(self, action: RunAttempt, job: Job) -> e.AttemptEnded:
        fallback = _ending(action, "interrupted", "its runner was lost")
        try:
            if action.grace != 0 and (ending := await self._attend(action, job)):
                return ending
        except Exception as error:
            fallback = _ending(action, "unknown", failure_reason(error))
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
        item = self._batch.work_item(action.task_id)
        orders = live_settings_for(self._batch, item, wind_down=action.grace is not None)
        share = math.inf if orders.share_usd is None else orders.share_usd
        self._halfway[action.task_id] = (item.spent_usd + share) / 2
        return orders

    async def _follow(self, job: Job) -> e.AttemptEnded | None:
        item = self._batch.work_item(job.id)
        async with aclosing(self._host.events(job, item.last_attempt.offset)) as events:
            async for event in events:
                if isinstance(event, e.AttemptEnded):
                    return event
                self._feed(event)
                # Old shares still add up to the budget, so they are dealt again only as one runs low.
                if item.spent_usd >= self._halfway[job.id]:
                    self.note_change()
        return None


def _ending(action: RunAttempt, outcome: e.AttemptOutcome, reason: str) -> e.AttemptEnded:
    """For an attempt whose lane cannot report one."""
    return e.AttemptEnded(task_id=action.task_id, attempt=action.attempt, outcome=outcome, reason=reason)
