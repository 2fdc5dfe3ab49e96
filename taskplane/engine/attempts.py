"""Running one attempt on its lane until it ends, in whatever state an earlier engine left it."""

import math
from collections.abc import Callable
from contextlib import aclosing, suppress

import anyio
from anyio import to_thread

from taskplane.core import events as e
from taskplane.core.actions import RunAttempt
from taskplane.core.live_settings import LiveJobSettings, live_settings_for
from taskplane.core.state.batch import BatchState
from taskplane.engine.jobs import JobBuilder
from taskplane.engine.log import failure_reason
from taskplane.hosts.protocol import LaneHost
from taskplane.hosts.ray.host import ClusterHost
from taskplane.hosts.tmux.host import TmuxHost
from taskplane.runner.job import Job
from taskplane.util.clock import awake
from taskplane.worktrees.run_paths import RunPaths

_POLL_SECONDS = 0.5
Feed = Callable[[e.Event], None]  # Hands an event to the batch's driver.


def create_host(batch: BatchState, paths: RunPaths, feed: Feed) -> LaneHost:
    local = TmuxHost(paths, batch.config.orchestrator.monitoring.poll_interval)
    return ClusterHost(batch, paths, local, feed) if batch.cluster else local


class AttemptRunner:
    def __init__(self, paths: RunPaths, batch: BatchState, host: LaneHost, feed: Feed) -> None:
        self._paths, self._batch, self._host, self._feed = paths, batch, host, feed
        self._changed = anyio.Event()
        # What each task will have spent when half of its share of the budget is gone.
        self._halfway: dict[str, float] = {}

    def note_change(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def run(self, action: RunAttempt) -> e.AttemptEnded:
        """Never raises, because an attempt without an end event would be repeated for ever."""
        try:
            builder = JobBuilder(self._paths, self._batch, action, self._live_settings(action))
            return await self._run(action, await to_thread.run_sync(builder.build))
        except Exception as error:
            with suppress(Exception):  # An earlier engine may have started a runner for this attempt.
                await self._host.stop(action.lane)
            return _ended(action, "unknown", failure_reason(error))

    async def _run(self, action: RunAttempt, job: Job) -> e.AttemptEnded:
        fallback = _ended(action, "interrupted", "its runner was lost")
        try:
            if action.grace != 0 and (ending := await self._start_and_follow(action, job)):
                return ending
        except Exception as error:
            fallback = _ended(action, "unknown", failure_reason(error))
        await self._host.stop(action.lane)
        return await self._follow(job) or fallback

    async def _start_and_follow(self, action: RunAttempt, job: Job) -> e.AttemptEnded | None:
        ending = None
        try:
            async with anyio.create_task_group() as group:
                if action.grace is not None:
                    group.start_soon(_cancel_after, action.grace, group.cancel_scope)
                await self._host.start(job)
                job = job.model_copy(update={"orders": self._live_settings(action)})
                await self._host.send(job)
                group.start_soon(self._send_updates, action, job)
                ending = await self._follow(job)
                group.cancel_scope.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return ending

    async def _send_updates(self, action: RunAttempt, job: Job) -> None:
        while True:
            changed = self._changed
            if (settings := self._live_settings(action)) != job.orders:
                job = job.model_copy(update={"orders": settings})
                await self._host.send(job)
            await changed.wait()

    def _live_settings(self, action: RunAttempt) -> LiveJobSettings:
        item = self._batch.work_item(action.task_id)
        settings = live_settings_for(self._batch, item, wind_down=action.grace is not None)
        share = math.inf if settings.share_usd is None else settings.share_usd
        self._halfway[action.task_id] = (item.spent_usd + share) / 2
        return settings

    async def _follow(self, job: Job) -> e.AttemptEnded | None:
        item = self._batch.work_item(job.id)
        async with aclosing(self._host.events(job, item.last_attempt.offset)) as events:
            async for event in events:
                if isinstance(event, e.AttemptEnded):
                    return event
                self._feed(event)
                # The shares still add up to the budget, so they are recomputed only when one runs low.
                if item.spent_usd >= self._halfway[job.id]:
                    self.note_change()
        return None


def _ended(action: RunAttempt, outcome: e.AttemptOutcome, reason: str) -> e.AttemptEnded:
    """Build the end event for an attempt whose lane cannot report one."""
    return e.AttemptEnded(task_id=action.task_id, attempt=action.attempt, outcome=outcome, reason=reason)


async def _cancel_after(seconds: float, scope: anyio.CancelScope) -> None:
    """Cancel the scope after that many seconds, not counting time in which the machine sleeps."""
    deadline = awake() + seconds
    while (left := deadline - awake()) > 0:
        await anyio.sleep(min(left, _POLL_SECONDS))
    scope.cancel()
