"""Ending the stays that no attempt needs: of a lane that has moved, was given up, or is dismantled."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import anyio
import structlog
from anyio import from_thread

from taskplane.core.events import Event
from taskplane.core.state.batch import BatchState
from taskplane.hosts.ray.errors import ClusterUnreachable
from taskplane.hosts.ray.nodes import Node
from taskplane.hosts.ray.placements import LanePlacement, LanePlacements
from taskplane.hosts.ray.retries import RetryingCalls
from taskplane.hosts.ray.transfer import LaneTransfer
from taskplane.util.errors import UserError, describe

log = structlog.get_logger()


class LaneCleanup:
    def __init__(
        self,
        batch: BatchState,
        stays: LanePlacements,
        courier: LaneTransfer,
        reach: RetryingCalls,
        feed: Callable[[Event], None],
    ) -> None:
        self._batch, self._stays, self._courier, self._reach, self._feed = batch, stays, courier, reach, feed
        self._turns = defaultdict[tuple[int, str], anyio.Lock](anyio.Lock)
        self._complaints = defaultdict[int, list[str]](list)  # Of teardowns, until the lane is dismantled.

    async def sweep(self) -> None:
        """As far as their nodes are there. A lost stay is needed until the journal has its attempt's end."""
        stays = self._stays.of_lane()
        latest = {stay.lane: stay for stay in stays}
        for stay in stays:
            if (stay.is_lost or stay != latest[stay.lane]) and not stay.is_under_way(self._batch):
                try:
                    with suppress(ClusterUnreachable):
                        await self._recall(stay)
                except (UserError, OSError) as error:
                    log.warning("cannot recall a lane", lane=stay.lane, error=describe(error))

    async def make_way(self, lane: int, node: Node) -> None:
        """If the lane was given up on that node, its runner may still be at work there."""
        for stay in self._stays.of_lane(lane):
            if stay.node.key == node.key and stay != self._stays.present(lane):
                await self._recall(stay)

    async def all_of(self, lane: int) -> None:
        failures = list[str]()
        for stay in self._stays.of_lane(lane):
            try:
                await self._recall(stay)
            except ClusterUnreachable as error:
                failures.append(
                    f"lane {lane} is still on the node {stay.node.name}, with any work that has "
                    f"not come home, as {error}; once it is back, run `taskplane clean`"
                )
            except UserError as error:
                failures.append(describe(error))
        if failures := failures + self._complaints.pop(lane, []):
            raise UserError("\n".join(failures))

    async def _recall(self, stay: LanePlacement) -> None:
        async with self._turns[stay.lane, stay.node.key]:
            if stay in self._stays.of_lane(stay.lane):
                recall = partial(self._courier.recall, stay, self._batch.used_config, self._tell)
                if complaint := await self._reach.once(recall):
                    self._complaints[stay.lane].append(complaint)

    def _tell(self, event: Event) -> None:
        from_thread.run_sync(self._feed, event)
