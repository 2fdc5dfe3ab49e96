"""Removes a lane from a node when the lane has moved, has been given up, or is dismantled."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import anyio
import structlog
from anyio import from_thread

from taskplane.core.events import Event
from taskplane.core.state.batch import BatchState
from taskplane.hosts.ray.errors import ClusterUnreachable
from taskplane.hosts.ray.nodes import ClusterNode
from taskplane.hosts.ray.placements import LanePlacement, LanePlacements
from taskplane.hosts.ray.retries import RetryingCalls
from taskplane.hosts.ray.transfer import LaneTransfer
from taskplane.util.errors import UserError, describe

log = structlog.get_logger()


class LaneCleanup:
    def __init__(
        self,
        batch: BatchState,
        placements: LanePlacements,
        transfer: LaneTransfer,
        calls: RetryingCalls,
        emit: Callable[[Event], None],
    ) -> None:
        self._batch, self._placements, self._transfer, self._calls = batch, placements, transfer, calls
        self._emit_from_thread = lambda event: from_thread.run_sync(emit, event)
        self._locks = defaultdict[tuple[int, str], anyio.Lock](anyio.Lock)
        self._teardown_errors = defaultdict[int, list[str]](list)  # By lane, until it is dismantled.

    async def sweep(self) -> None:
        """Remove obsolete placements. A lost one stays until the journal records the end of its attempt."""
        placements = self._placements.of_lane()
        latest = {placement.lane: placement for placement in placements}
        for placement in placements:
            is_obsolete = placement.is_lost or placement != latest[placement.lane]
            if is_obsolete and not placement.is_running(self._batch):
                try:
                    await self._remove(placement)
                except ClusterUnreachable:
                    pass  # A later sweep tries again.
                except (UserError, OSError) as error:
                    log.warning("cannot recall a lane", lane=placement.lane, error=describe(error))

    async def clear_node(self, lane: int, node: ClusterNode) -> None:
        """Remove the lane's obsolete placement on a node, where its old runner may still be working."""
        for placement in self._placements.of_lane(lane):
            if placement.node.key == node.key and placement != self._placements.current(lane):
                await self._remove(placement)

    async def remove_everywhere(self, lane: int) -> None:
        """Remove the lane from every node, and raise one error for all that failed."""
        failures = list[str]()
        for placement in self._placements.of_lane(lane):
            try:
                await self._remove(placement)
            except ClusterUnreachable as error:
                failures.append(
                    f"lane {lane} is still on the node {placement.node.name}, with any work that has "
                    f"not been copied back, as {error}; once it is back, run `taskplane clean`"
                )
            except UserError as error:
                failures.append(describe(error))
        failures += self._teardown_errors.pop(lane, [])
        if failures:
            raise UserError("\n".join(failures))

    async def _remove(self, placement: LanePlacement) -> None:
        async with self._locks[placement.lane, placement.node.key]:
            if placement in self._placements.of_lane(placement.lane):
                config = self._batch.effective_config
                remove = partial(self._transfer.remove, placement, config, self._emit_from_thread)
                if teardown_error := await self._calls.once(remove):
                    self._teardown_errors[placement.lane].append(teardown_error)
