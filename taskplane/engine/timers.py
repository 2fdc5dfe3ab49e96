"""How time reaches the core, which has no clock."""

from collections.abc import Callable

import anyio

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.util.clock import awake, now, sleeps

_LOOK_SECONDS = 0.5  # One long wait would not count a suspension, and so be late.


class Timekeeper:
    def __init__(self, batch: BatchState) -> None:
        self._batch, self._seen = batch, len(sleeps())

    def news(self) -> list[e.Event]:
        """What the core must hear before anything else."""
        batch, deadline, slept = self._batch, self._batch.deadline, sleeps()[self._seen :]
        self._seen += len(slept)
        news: list[e.Event] = [e.MachineSlept(start=start, end=end) for start, end in slept if not batch.idle]
        if deadline.time and deadline.is_by(now()) and not (deadline.is_reached or batch.has_ended):
            news.append(e.DeadlineReached(until=deadline.time))
        return news

    async def run(self, feed: Callable[..., None]) -> None:
        while True:
            await anyio.sleep(_LOOK_SECONDS)
            if not self._batch.idle and (news := self.news()):
                feed(*news)


async def cancel_after(seconds: float, scope: anyio.CancelScope) -> None:
    """Only time awake counts."""
    deadline = awake() + seconds
    while (left := deadline - awake()) > 0:
        await anyio.sleep(min(left, _LOOK_SECONDS))
    scope.cancel()
