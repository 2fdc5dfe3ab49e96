"""Workers' lanes on a cluster. This is where a lost head is waited for, and a lost node given up."""

import math
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import TypeVar

import anyio
import structlog
from anyio import from_thread, to_thread

from taskplane.batch import events as e
from taskplane.batch.state import Batch
from taskplane.clock import awake, now
from taskplane.cluster.courier import Courier
from taskplane.cluster.errors import HeadLost, NoAnswer, NodeLost, TokenRefused
from taskplane.cluster.nodes import Node, Nodes
from taskplane.cluster.rooms import NoRoom, Rooms
from taskplane.cluster.stays import Stay, Stays
from taskplane.errors import UserError, describe
from taskplane.journal.layout import Layout
from taskplane.lanes import feed
from taskplane.lanes.host import LaneHost, Liveness
from taskplane.lanes.job import Job
from taskplane.settings.config import Config

Result = TypeVar("Result")

log = structlog.get_logger()
_RETRY_SECONDS = 2
_SILENT_SECONDS = 120  # Ray may go on listing a node on which our actor cannot run.


class ClusterHost:
    """Every other role stays with the `local` host, beside the merge queue and the journal."""

    def __init__(
        self, batch: Batch, layout: Layout, local: LaneHost, feed: Callable[[e.Event], None]
    ) -> None:
        assert batch.cluster
        self._batch, self._local, self._feed = batch, local, feed
        self._nodes = Nodes(batch.cluster, batch.config.cluster.rejoin_seconds)
        self._courier, self._rooms, self._stays = (
            Courier(layout, self._nodes),
            Rooms(self._nodes),
            Stays(layout),
        )
        self._threads = anyio.CapacityLimiter(math.inf)  # Each busy lane keeps one waiting for news.
        self._busy: set[int] = set()  # The lanes that have an attempt on a node.
        self._stopped: dict[int, UserError | None] = {}  # With the reason, if that could not be done.
        self._recalls = defaultdict[tuple[int, str], anyio.Lock](anyio.Lock)

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._local.run)
                while True:
                    await anyio.sleep(self._batch.config.orchestrator.monitoring.poll_interval)
                    if self._nodes.is_connected and not self._batch.rest:
                        await self._recall_left_stays()
        finally:
            self._nodes.close()

    async def probe(self, lane: int) -> Liveness:
        if lane not in self._busy or not (stay := self._stays.present(lane)):
            return await self._local.probe(lane)
        with suppress(UserError):
            return "alive" if await self._once(partial(self._courier.has_runner, stay)) else "dead"
        return "unknown"

    async def start(self, job: Job) -> None:
        if job.role != "worker":
            await self._local.start(job)
            return
        self._stopped.pop(job.lane, None)
        stay = self._stays.of_attempt(job) or (None if job.orders.wind_down else await self._place(job))
        if stay and not stay.is_lost:
            self._busy.add(job.lane)
            with suppress(NodeLost):  # Its events say so.
                self._feed(await self._persist(job, stay, partial(self._courier.open, stay, job)))

    async def send(self, job: Job) -> None:
        if job.role != "worker":
            await self._local.send(job)
        elif (stay := self._stays.of_attempt(job)) and not stay.is_lost:
            with suppress(NodeLost):
                await self._persist(job, stay, partial(self._courier.post, stay, job))

    def events(self, job: Job, offset: int) -> AsyncGenerator[e.Event]:
        return self._events(job, offset) if job.role == "worker" else self._local.events(job, offset)

    async def stop(self, lane: int) -> None:
        """It waits for no head, or an abort could hang on one."""
        await self._local.stop(lane)
        self._stopped[lane] = None
        try:
            if stay := self._stays.present(lane):
                await self._once(partial(self._courier.halt, stay))
        except UserError as error:
            self._stopped[lane] = error
        await self._release(lane)

    async def dismantle(self, lane: int, config: Config) -> None:
        await self._local.dismantle(lane, config)
        failures = []
        for stay in self._stays.of_lane(lane):
            try:
                await self._recall(stay, config)
            except (HeadLost, NoAnswer, NodeLost) as error:
                failures.append(
                    f"lane {lane} is still on the node {stay.node.name}, with any work that has "
                    f"not come home, as {error}; once it is back, run `taskplane clean`"
                )
            except UserError as error:
                failures.append(describe(error))
        if failures:
            raise UserError("\n".join(failures))

    async def _place(self, job: Job) -> Stay:
        while True:
            node = await self._await_room(job)
            earlier = (each for each in self._stays.of_lane(job.lane) if each.node.key == node.key)
            try:
                for stay in earlier:
                    if stay != self._stays.present(job.lane):  # Its runner may still be at work there.
                        await self._recall(stay, job.config)
            except (HeadLost, NoAnswer, NodeLost):
                await anyio.sleep(_RETRY_SECONDS)
                continue
            about = {"cluster": self._nodes.address, "task_id": job.task.id, "attempt": job.attempt}
            return self._stays.save(Stay(**about, node=node, lane=job.lane, since=now()))

    async def _await_room(self, job: Job) -> Node:
        home = stay.node if (stay := self._stays.present(job.lane)) else None
        while True:
            why = None
            try:
                # After a lost head, the attempts that are on nodes get their room back first.
                if all(map(self._rooms.is_held, self._busy - {job.lane})):
                    return await self._once(partial(self._rooms.take, job, home))
            except NoRoom as wish:
                why, home = str(wish), None
            except HeadLost:
                why = "the cluster"
            if why:
                self._feed(e.NodeAwaited(task_id=job.task.id, attempt=job.attempt, why=why))
            await anyio.sleep(_RETRY_SECONDS if why == "the cluster" else 0.1)

    async def _events(self, job: Job, offset: int) -> AsyncGenerator[e.Event]:
        if not (stay := self._stays.of_attempt(job)):
            return
        try:
            if stay.is_lost:
                raise NodeLost(f"the node {stay.node.name} has left the cluster")
            if failure := self._stopped.get(job.lane):
                raise failure
            async with aclosing(self._follow(job, stay, offset)) as events:
                async for event in events:
                    if isinstance(event, e.AttemptEnded):
                        self._courier.show(stay, feed.idle(job.lane, job.task.id))
                        await self._release(job.lane)
                    yield event
                    offset = (event.offset or offset) if isinstance(event, e.Report) else offset
        except UserError as error:
            # After any other failure the lane is stopped, and then asked once more.
            if not (isinstance(error, NodeLost) or job.lane in self._stopped):
                raise
            yield await self._give_up(job, stay, offset, error)

    async def _follow(self, job: Job, stay: Stay, offset: int) -> AsyncGenerator[e.Event]:
        cursor = await to_thread.run_sync(self._courier.cursor, stay, offset)
        while True:
            news = await self._persist(
                job, stay, partial(self._courier.await_news, stay, cursor), may_leave=True
            )
            await to_thread.run_sync(self._courier.take, stay, news, limiter=self._threads)
            for event in news.events:
                yield event
            if news.is_over:
                return
            cursor = news.cursor

    async def _give_up(self, job: Job, stay: Stay, offset: int, error: UserError) -> e.AttemptEnded:
        self._stays.save(stay.model_copy(update={"lost_at": offset}))
        came_home = await to_thread.run_sync(self._courier.checkpoints, stay)
        commits = job.tips | job.saved | came_home
        self._courier.show(stay, feed.Entry("bad", str(error), feed.idle(job.lane, job.task.id).label))
        await self._release(job.lane)
        return e.AttemptEnded(
            task_id=job.task.id,
            attempt=job.attempt,
            outcome="lost_node",
            reason=f"{error}; what had not been committed is not here",
            commits={repo: commits[repo] for repo in job.repos} if came_home else {},
            lost=job.repos,
        )

    async def _release(self, lane: int) -> None:
        await to_thread.run_sync(self._rooms.release, lane, limiter=self._threads)
        self._busy.discard(lane)

    async def _recall_left_stays(self) -> None:
        """Those of lanes that have moved on, and those that were given up, if their node is back."""
        for stay in self._stays.of_lane():
            is_in_lane = self._batch.lanes.get(stay.lane) == stay.task_id
            is_under_way = is_in_lane and self._batch.state_of(stay.task_id).attempt == stay.attempt
            if not is_under_way and stay != self._stays.present(stay.lane):
                try:
                    await self._recall(stay, self._batch.used_config)
                except (HeadLost, NoAnswer, NodeLost):
                    pass
                except (UserError, OSError) as error:
                    log.warning("cannot recall a lane", lane=stay.lane, error=describe(error))

    async def _recall(self, stay: Stay, config: Config) -> None:
        async with self._recalls[stay.lane, stay.node.key]:
            if stay in self._stays.of_lane(stay.lane):
                await self._once(partial(self._courier.recall, stay, config, self._feed_from_thread))

    def _feed_from_thread(self, event: e.Event) -> None:
        from_thread.run_sync(self._feed, event)

    async def _persist(
        self, job: Job, stay: Stay, work: Callable[[], Result], *, may_leave: bool = False
    ) -> Result:
        """Until it is done, or the node is lost. Work that changes nothing may be left when cancelled."""
        if job.lane in self._stopped:
            return await self._once(work)
        deadline = math.inf
        while True:
            try:
                await self._once(partial(self._rooms.keep, job, stay.node))
                return await self._once(work, may_leave=may_leave)
            except HeadLost:
                deadline = math.inf
                await anyio.sleep(_RETRY_SECONDS)
            except NoAnswer as error:
                deadline = min(deadline, awake() + self._nodes.rejoin_seconds + _SILENT_SECONDS)
                if awake() > deadline:
                    raise NodeLost(str(error)) from None
                await anyio.sleep(_RETRY_SECONDS / 4)

    async def _once(self, work: Callable[[], Result], *, may_leave: bool = False) -> Result:
        troubles = self._batch.supervision.troubles
        try:
            return await to_thread.run_sync(work, abandon_on_cancel=may_leave, limiter=self._threads)
        except HeadLost as error:
            if not self._batch.rest and ("lost_head" not in troubles or isinstance(error, TokenRefused)):
                self._feed(e.TroubleSeen(trouble=e.Trouble(symptom="lost_head", evidence=describe(error))))
            raise
        finally:
            if "lost_head" in troubles and self._nodes.is_connected:
                self._feed(e.TroubleOver(symptom="lost_head"))
