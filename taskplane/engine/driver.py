"""Keeps what is under way in one batch equal to what its state wants."""

from collections.abc import Callable, Sequence

import anyio
import structlog
from anyio.abc import TaskGroup

from taskplane.core.actions import Action, Notify, Rest, RunAttempt
from taskplane.core.events import Event
from taskplane.core.reducer.apply import is_progress
from taskplane.core.state.batch import BatchState
from taskplane.core.state_machine import step
from taskplane.core.wanted_actions import wanted_actions
from taskplane.engine.effects import Effects, Workflow
from taskplane.engine.hosts import host_of
from taskplane.engine.keep_awake import SleepInhibitor
from taskplane.engine.timers import Timekeeper
from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.views.status_cache import StatusCache
from taskplane.worktrees.run_paths import RunPaths

log = structlog.get_logger()


class BatchDriver:
    def __init__(
        self,
        workspace: Workspace,
        batch: BatchState,
        journal: Journal,
        group: TaskGroup,
        changed: Callable[[], None],
        conductor: Workflow,
    ) -> None:
        self.batch = batch
        self.layout = RunPaths.of(workspace, batch)
        self._journal, self._group, self._changed = journal, group, changed
        self.statuses = StatusCache(batch, self.layout)
        host = host_of(batch, self.layout, self.feed)
        group.start_soon(host.run)
        self._effects = Effects(batch, self.layout, host, self.feed, conductor)
        group.start_soon(self._effects.monitor.run)
        self._timekeeper, self._inhibitor = Timekeeper(batch), SleepInhibitor(group)
        group.start_soon(self._timekeeper.run, self.feed)
        self._under_way: dict[Action, anyio.CancelScope] = {}

    @property
    def idle(self) -> bool:
        return not self._under_way

    def feed(self, *events: Event) -> None:
        """Journal first, then act. With no events, it acts on the state as it is."""
        if self._record(events) or not events:
            self._reconcile()
            self._inhibitor.hold(
                self.batch.config.orchestrator.orchestrator.keep_awake and not self.batch.idle
            )
            self._effects.attempts.note_change()
        self._changed()

    def _record(self, events: Sequence[Event]) -> list[Event]:
        """Returns what may change the wanted actions."""
        happened = [
            each
            for event in (*self._timekeeper.news(), *events)
            for each in step(self.batch, event.model_copy(update={"time": event.time or now()}))
        ]
        if happened:
            self._journal.append(self.batch.id, happened)
            self.statuses.forget(happened)
        news = [event for event in happened if not is_progress(event)]
        for event in news:
            log.info(event.type, batch=self.batch.id, task=getattr(event, "task_id", None))
        return news

    def _reconcile(self) -> None:
        wanted = dict.fromkeys(wanted_actions(self.batch))
        for action in self._under_way.keys() - wanted.keys():
            self._under_way[action].cancel()
        # A cancelled action may still be using what a new one needs. Its end brings us back here.
        ending = [action for action, scope in self._under_way.items() if scope.cancel_called]
        for action in wanted:
            if action not in self._under_way and not any(_in_the_way(other, action) for other in ending):
                self._under_way[action] = anyio.CancelScope()
                self._group.start_soon(self._perform, action)

    async def _perform(self, action: Action) -> None:
        log.debug("performing", batch=self.batch.id, action=type(action).__name__)
        with self._under_way[action] as scope:
            await anyio.lowlevel.checkpoint_if_cancelled()
            outcome = await self._effects.perform(action)
        del self._under_way[action]
        if not scope.cancel_called:
            self._record([outcome])
        self.feed()  # Even if the outcome came too late to count, as the action may still be wanted.


def _in_the_way(ending: Action, new: Action) -> bool:
    """Each lane stands alone, so that no slow merge can keep an agent from being stopped."""
    if isinstance(ending, Notify) or isinstance(new, Notify):
        return False
    if isinstance(ending, Rest) or isinstance(new, Rest):
        return True
    lanes = [action.lane if isinstance(action, RunAttempt) else None for action in (ending, new)]
    return lanes[0] == lanes[1]
