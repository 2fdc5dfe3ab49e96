"""Driving one batch: journal its events, and start or cancel actions to match what its state wants."""

from collections.abc import Callable, Sequence

import anyio
from anyio.abc import TaskGroup

from taskplane.core.actions import Action, MergeEarlyBase, Notify, Rest, RunAttempt
from taskplane.core.events import DeadlineReached, Event, MachineSlept
from taskplane.core.reducer.apply import is_progress
from taskplane.core.state.batch import BatchState
from taskplane.core.state_machine import step
from taskplane.core.wanted_actions import wanted_actions
from taskplane.engine.attempts import create_host
from taskplane.engine.effects import Effects, Workflow
from taskplane.engine.keep_awake import SleepInhibitor
from taskplane.engine.log import log
from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now, sleeps
from taskplane.views.status import StatusCache
from taskplane.worktrees.run_paths import RunPaths

_CLOCK_POLL_SECONDS = 0.5  # One long wait would not count a suspension, and so would end late.


class JournalOutOfStep(BaseException):
    """The state may hold an event that the journal lacks, so the engine must end and a new one replay.

    It is no `Exception`, so that the handlers that turn errors into failed actions let it pass.
    """


class BatchDriver:
    def __init__(
        self,
        workspace: Workspace,
        batch: BatchState,
        journal: Journal,
        group: TaskGroup,
        changed: Callable[[Sequence[Event]], None],
        workflow: Workflow,
    ) -> None:
        self.batch, self._journal, self._group, self._changed = batch, journal, group, changed
        paths = RunPaths.of(workspace, batch)
        self.statuses = StatusCache(batch, paths)
        host = create_host(batch, paths, self.feed)
        self._effects = Effects(batch, paths, host, self.feed, workflow)
        self._inhibitor, self._sleeps_seen = SleepInhibitor(group), len(sleeps())
        for background_work in (host.run, self._effects.monitor.run, self._watch_clock):
            group.start_soon(background_work)
        self._running: dict[Action, anyio.CancelScope] = {}
        self._is_out_of_step = False

    @property
    def idle(self) -> bool:
        return not self._running

    def feed(self, *events: Event) -> None:
        """Journal the events, and only then act. With no events, act on the state as it is."""
        if self._record(events) or not events:
            self._reconcile()
            keep_awake = self.batch.config.orchestrator.orchestrator.keep_awake
            self._inhibitor.set_active(keep_awake and not self.batch.idle)
            self._effects.attempts.note_change()

    def _record(self, events: Sequence[Event]) -> list[Event]:
        """Apply and journal the events. Returns the ones that may change the wanted actions."""
        if self._is_out_of_step:  # Other tasks can get here before their cancellation reaches them.
            raise JournalOutOfStep
        happened = []
        try:
            for event in (*self._clock_events(), *events):
                happened += step(self.batch, event.model_copy(update={"time": event.time or now()}))
            if happened:
                self._journal.append(self.batch.id, happened)
        except Exception as error:
            self._is_out_of_step = True
            raise JournalOutOfStep from error
        self.statuses.forget(happened)
        self._changed(happened)
        significant = [event for event in happened if not is_progress(event)]
        for event in significant:
            log.info(event.type, batch=self.batch.id, task=getattr(event, "task_id", None))
        return significant

    def _clock_events(self) -> list[Event]:
        """Report a suspension or a passed deadline to the core, which has no clock. These go first."""
        batch, deadline, slept = self.batch, self.batch.deadline, sleeps()[self._sleeps_seen :]
        self._sleeps_seen += len(slept)
        events: list[Event] = [MachineSlept(start=start, end=end) for start, end in slept if not batch.idle]
        if deadline.time and deadline.is_by(now()) and not (deadline.is_reached or batch.has_ended):
            events.append(DeadlineReached(until=deadline.time))
        return events

    async def _watch_clock(self) -> None:
        while True:
            await anyio.sleep(_CLOCK_POLL_SECONDS)
            if not self.batch.idle and (events := self._clock_events()):
                self.feed(*events)

    def _reconcile(self) -> None:
        wanted = dict.fromkeys(wanted_actions(self.batch))
        for action in self._running.keys() - wanted.keys():
            self._running[action].cancel()
        # A cancelled action may still be using what a new one needs. When it ends, this runs again.
        ending = [action for action, scope in self._running.items() if scope.cancel_called]
        for action in wanted:
            if action not in self._running and not any(_blocks(other, action) for other in ending):
                self._running[action] = anyio.CancelScope()
                self._group.start_soon(self._perform, action)

    async def _perform(self, action: Action) -> None:
        log.debug("performing", batch=self.batch.id, action=type(action).__name__)
        with self._running[action] as scope:
            await anyio.lowlevel.checkpoint_if_cancelled()
            outcome = await self._effects.perform(action)
        del self._running[action]
        if not scope.cancel_called:
            self._record([outcome])
        self.feed()  # Even if the outcome came too late to count, as the action may still be wanted.


def _blocks(ending: Action, new: Action) -> bool:
    """Whether a new action must wait for a cancelled one. A slow merge never delays stopping an agent."""
    if isinstance(ending, Notify) or isinstance(new, Notify):
        return False
    if isinstance(ending, Rest) or isinstance(new, Rest):
        return True
    if isinstance(ending, MergeEarlyBase) != isinstance(new, MergeEarlyBase):
        return False  # It does not use the clean room.
    lanes = [action.lane if isinstance(action, RunAttempt) else None for action in (ending, new)]
    return lanes[0] == lanes[1]
