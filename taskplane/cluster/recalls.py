"""Ending the stays that no attempt needs: of a lane that has moved, was given up, or is dismantled."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import anyio
import structlog
from anyio import from_thread

from taskplane.batch.events import Event
from taskplane.batch.state import Batch
from taskplane.cluster.courier import Courier
from taskplane.cluster.errors import OutOfReach
from taskplane.cluster.nodes import Node
from taskplane.cluster.reach import Reach
from taskplane.cluster.stays import Stay, Stays
from taskplane.errors import UserError, describe

log = structlog.get_logger()


class Recalls:
    def __init__(
        self, batch: Batch, stays: Stays, courier: Courier, reach: Reach, feed: Callable[[Event], None]
    ) -> None:
        self._batch, self._stays, self._courier, self._reach, self._feed = batch, stays, courier, reach, feed
        self._turns = defaultdict[tuple[int, str], anyio.Lock](anyio.Lock)

    async def sweep(self) -> None:
        """As far as their nodes are there."""
        stays = self._stays.of_lane()
        latest = {stay.lane: stay for stay in stays}
        for stay in stays:
            if (stay.is_lost or stay != latest[stay.lane]) and not self._is_under_way(stay):
                try:
                    with suppress(OutOfReach):
                        await self._recall(stay)
                except (UserError, OSError) as error:
                    log.warning("cannot recall a lane", lane=stay.lane, error=describe(error))

    async def make_way(self, lane: int, node: Node) -> None:
        """If the lane was given up on that node, its runner may still be at work there."""
        for stay in self._stays.of_lane(lane):
            if stay.node.key == node.key and stay != self._stays.present(lane):
                await self._recall(stay)

    async def all_of(self, lane: int) -> None:
        failures = []
        for stay in self._stays.of_lane(lane):
            try:
                await self._recall(stay)
            except OutOfReach as error:
                failures.append(
                    f"lane {lane} is still on the node {stay.node.name}, with any work that has "
                    f"not come home, as {error}; once it is back, run `taskplane clean`"
                )
            except UserError as error:
                failures.append(describe(error))
        if failures:
            raise UserError("\n".join(failures))

    def _is_under_way(self, stay: Stay) -> bool:
        """As the journal has it. Until that has the attempt's end, its stay must say that it was lost."""
        is_in_lane = self._batch.lanes.get(stay.lane) == stay.task_id
        return is_in_lane and self._batch.state_of(stay.task_id).attempt == stay.attempt

    async def _recall(self, stay: Stay) -> None:
        async with self._turns[stay.lane, stay.node.key]:
            if stay in self._stays.of_lane(stay.lane):
                await self._reach.once(
                    partial(self._courier.recall, stay, self._batch.used_config, self._tell)
                )

    def _tell(self, event: Event) -> None:
        from_thread.run_sync(self._feed, event)
