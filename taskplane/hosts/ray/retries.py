"""The engine's calls on a cluster: a lost head is told of and waited for, and a silent node given up."""

import math
from collections.abc import Callable
from typing import TypeVar

import anyio
from anyio import to_thread

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.hosts.ray.errors import HeadLost, NodeLost, NodeSilent, TokenRefused
from taskplane.hosts.ray.nodes import Nodes
from taskplane.util.clock import awake
from taskplane.util.errors import describe

Result = TypeVar("Result")

RETRY_SECONDS = 1
_SILENT_SECONDS = 120  # Ray may go on listing a node on which our actor cannot run.


class RetryingCalls:
    """Work that is `idle` changes nothing that matters, so a cancelled caller does not wait for it."""

    def __init__(self, batch: BatchState, nodes: Nodes, feed: Callable[[e.Event], None]) -> None:
        self._batch, self._nodes, self._feed = batch, nodes, feed
        self._threads = anyio.CapacityLimiter(math.inf)  # Each busy lane keeps one waiting for news.

    async def once(self, work: Callable[[], Result], *, idle: bool = False) -> Result:
        troubles = self._batch.supervision.troubles
        try:
            return await to_thread.run_sync(work, abandon_on_cancel=idle, limiter=self._threads)
        except HeadLost as error:
            if not self._batch.rest and ("lost_head" not in troubles or isinstance(error, TokenRefused)):
                self._feed(e.TroubleSeen(trouble=e.Trouble(symptom="lost_head", evidence=describe(error))))
            raise
        finally:
            if "lost_head" in troubles and self._nodes.is_connected:
                self._feed(e.TroubleOver(symptom="lost_head"))

    async def insist(self, work: Callable[[], Result], *, idle: bool = False) -> Result:
        """Until it is done, or the node is lost."""
        deadline = math.inf
        while True:
            try:
                return await self.once(work, idle=idle)
            except HeadLost:
                deadline = math.inf
            except NodeSilent as error:
                deadline = min(deadline, awake() + self._nodes.rejoin_seconds + _SILENT_SECONDS)
                if awake() > deadline:
                    raise NodeLost(str(error)) from None
            await anyio.sleep(RETRY_SECONDS)
