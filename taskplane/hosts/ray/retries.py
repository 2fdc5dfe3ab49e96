"""Runs the engine's cluster calls in threads, waiting for a lost head and giving up on a silent node."""

import math
from collections.abc import Callable

import anyio
from anyio import to_thread

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.hosts.ray.errors import HeadLost, NodeLost, NodeSilent, TokenRefused
from taskplane.hosts.ray.nodes import ClusterNodes, ReturnT
from taskplane.util.clock import awake
from taskplane.util.errors import describe

RETRY_SECONDS = 1
_SILENT_SECONDS = 120  # Ray may keep listing a node on which our actor cannot run.


class RetryingCalls:
    """A call that is `read_only` changes nothing, so a cancelled caller does not wait for it to end."""

    def __init__(self, batch: BatchState, nodes: ClusterNodes, emit: Callable[[e.Event], None]) -> None:
        self._batch, self._nodes, self._emit = batch, nodes, emit
        self._threads = anyio.CapacityLimiter(math.inf)  # Each busy lane blocks one, waiting for updates.

    async def once(self, call: Callable[[], ReturnT], *, read_only: bool = False) -> ReturnT:
        """Make the call once, and report to the engine when the head is lost or is back."""
        troubles = self._batch.recovery.troubles
        try:
            return await to_thread.run_sync(call, abandon_on_cancel=read_only, limiter=self._threads)
        except HeadLost as error:
            if not self._batch.idle and ("lost_head" not in troubles or isinstance(error, TokenRefused)):
                self._emit(e.TroubleSeen(trouble=e.Trouble(symptom="lost_head", evidence=describe(error))))
            raise
        finally:
            if "lost_head" in troubles and self._nodes.is_connected:
                self._emit(e.TroubleOver(symptom="lost_head"))

    async def until_done(self, call: Callable[[], ReturnT], *, read_only: bool = False) -> ReturnT:
        """Repeat the call until it succeeds or the node is lost."""
        deadline = math.inf
        while True:
            try:
                return await self.once(call, read_only=read_only)
            except HeadLost:
                deadline = math.inf
            except NodeSilent as error:
                deadline = min(deadline, awake() + self._nodes.rejoin_seconds + _SILENT_SECONDS)
                if awake() > deadline:
                    raise NodeLost(str(error)) from None
            await anyio.sleep(RETRY_SECONDS)
