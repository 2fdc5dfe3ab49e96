"""Workers' lanes on a cluster. Every other role stays here, beside the merge queue and the journal."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing, suppress
from functools import partial

import anyio
from anyio import to_thread

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.hosts.protocol import LaneHost, Liveness
from taskplane.hosts.ray.errors import ClusterUnreachable, HeadLost, NodeLost
from taskplane.hosts.ray.lane_cleanup import LaneCleanup
from taskplane.hosts.ray.nodes import Node, Nodes
from taskplane.hosts.ray.placements import LanePlacement, LanePlacements
from taskplane.hosts.ray.reservations import NoCapacity, Reservations
from taskplane.hosts.ray.retries import RETRY_SECONDS, Result, RetryingCalls
from taskplane.hosts.ray.transfer import LaneTransfer
from taskplane.runner.job import Job
from taskplane.runner.output import feed
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError, describe
from taskplane.util.files import full_disk
from taskplane.worktrees.run_paths import RunPaths


class ClusterHost:
    def __init__(
        self, batch: BatchState, layout: RunPaths, local: LaneHost, tell: Callable[[e.Event], None]
    ) -> None:
        assert batch.cluster
        self._batch, self._local, self._tell = batch, local, tell
        self._folders = layout.written_folders
        self._nodes = nodes = Nodes(batch.cluster, batch.config.cluster.rejoin_seconds)
        self._courier, self._rooms, self._stays = (
            LaneTransfer(layout, nodes),
            Reservations(nodes),
            LanePlacements(layout),
        )
        self._reach = RetryingCalls(batch, nodes, tell)
        self._recalls = LaneCleanup(batch, self._stays, self._courier, self._reach, tell)
        self._placed = {stay.lane: stay for stay in self._stays.of_lane()}  # Until its room is released.
        self._stopped: set[int] = set()
        self._failures: dict[int, UserError] = {}  # For which a lane's attempt is to be given up.

    async def run(self) -> None:
        with closing(self._nodes):
            async with anyio.create_task_group() as group:
                group.start_soon(self._local.run)
                while True:
                    await anyio.sleep(self._batch.config.orchestrator.monitoring.poll_interval)
                    if self._nodes.is_connected and not self._batch.rest:
                        await self._recalls.sweep()

    async def probe(self, lane: int) -> Liveness:
        """It does not connect. Following an attempt shows whether its runner lives."""
        id = self._batch.lanes.get(lane)
        is_remote = id and self._batch.state_of(id).role == "worker"
        return "unknown" if is_remote else await self._local.probe(lane)

    async def start(self, job: Job) -> None:
        if job.role != "worker":
            await self._local.start(job)
            return
        self._stopped.discard(job.lane)
        self._failures.pop(job.lane, None)
        stay = self._stays.of_attempt(job) or (None if job.orders.wind_down else await self._place(job))
        if stay and not stay.is_lost:
            self._placed[job.lane] = stay
            await self._await_disk()
            try:
                self._tell(await self._ask(job, stay, partial(self._courier.open, stay, job)))
            except UserError as error:
                self._failures[job.lane] = error

    async def send(self, job: Job) -> None:
        if job.role != "worker":
            await self._local.send(job)
        elif (stay := self._stays.of_attempt(job)) and not (stay.is_lost or job.lane in self._failures):
            with suppress(NodeLost):  # Its events say so.
                await self._ask(job, stay, partial(self._courier.post, stay, job))

    def events(self, job: Job, offset: int) -> AsyncGenerator[e.Event]:
        return self._events(job, offset) if job.role == "worker" else self._local.events(job, offset)

    async def stop(self, lane: int) -> None:
        """It waits for no head, or an abort could hang on one."""
        await self._local.stop(lane)
        self._stopped.add(lane)
        try:
            if stay := self._stays.present(lane):
                await self._reach.once(partial(self._courier.halt, stay))
        except UserError as error:
            self._failures[lane] = error
        await self._release(lane)

    async def dismantle(self, lane: int, config: Config) -> None:
        await self._local.dismantle(lane, config)
        await self._recalls.all_of(lane)

    async def _place(self, job: Job) -> LanePlacement:
        while True:
            node = await self._find_room(job)
            with suppress(ClusterUnreachable):
                await self._recalls.make_way(job.lane, node)
                return self._stays.begin(self._nodes.address, node, job)
            await anyio.sleep(RETRY_SECONDS)

    async def _find_room(self, job: Job) -> Node:
        batch, home = self._batch, stay.node if (stay := self._stays.present(job.lane)) else None
        if any(batch.state_of(id).awaits_node for id in batch.lanes.values()):
            await anyio.sleep(2 * RETRY_SECONDS)  # The room that has just come free is for those that wait.
        while True:
            try:
                # With a new head or engine, the attempts that are on nodes get their room back first.
                busy = (lane for lane, stay in self._placed.items() if stay.is_under_way(batch))
                if all(map(self._rooms.is_held, busy)):
                    job = job.model_copy(update={"config": batch.config})  # What it asks for may be edited.
                    return await self._reach.once(partial(self._rooms.take, job, home, self._failed_on(job)))
            except NoCapacity as wish:
                home = None
                self._announce(job, str(wish))
                continue
            except HeadLost:
                self._announce(job, "the cluster")
            await anyio.sleep(RETRY_SECONDS)

    def _announce(self, job: Job, why: str) -> None:
        if why != self._batch.state_of(job.task.id).awaits_node:
            self._tell(e.NodeAwaited(task_id=job.task.id, attempt=job.attempt, why=why))
            label = f"lane {job.lane} · {job.task.id} waits"
            self._courier.show(job.lane, feed.FeedEntry("aside", f"{job.task.id} waits for {why}.", label))

    async def _events(self, job: Job, offset: int) -> AsyncGenerator[e.Event]:
        if not (stay := self._stays.of_attempt(job)):
            return
        try:
            if failure := NodeLost.of_node(stay.node.name) if stay.is_lost else self._failures.get(job.lane):
                raise failure
            async with aclosing(self._follow(job, stay, offset)) as events:
                async for event in events:
                    yield event
                    offset = (event.offset or offset) if isinstance(event, e.RunnerReport) else offset
            came_home = await to_thread.run_sync(self._courier.checkpoints, stay)
            if came_home and job.lane in self._stopped:
                raise NodeLost(f"the node {stay.node.name} no longer has the lane's files")
        except UserError as error:
            if not (isinstance(error, NodeLost) or job.lane in self._stopped or job.lane in self._failures):
                raise  # The lane is then stopped, and asked once more.
            yield await self._blame(job, stay, await self._give_up(job, stay, offset, error))

    async def _follow(self, job: Job, stay: LanePlacement, offset: int) -> AsyncGenerator[e.Event]:
        cursor = await to_thread.run_sync(self._courier.cursor, stay, offset)
        while True:
            news = await self._ask(job, stay, partial(self._courier.await_news, stay, cursor), idle=True)
            await self._await_disk()
            await to_thread.run_sync(self._courier.take, stay, news)
            for event in news.events:
                if isinstance(event, e.AttemptEnded):
                    self._courier.show(job.lane, feed.idle(job.lane, job.task.id))
                    await self._release(job.lane)
                    event = await self._blame(job, stay, event)
                yield event
            if news.is_over:
                return
            cursor = news.cursor

    async def _give_up(self, job: Job, stay: LanePlacement, offset: int, error: UserError) -> e.AttemptEnded:
        self._stays.save(stay.model_copy(update={"lost_at": offset}))
        came_home = await to_thread.run_sync(self._courier.checkpoints, stay)
        commits, is_gone = job.tips | job.saved | came_home, isinstance(error, ClusterUnreachable)
        is_loss = is_gone or offset > 0  # Or else the node could not even start it.
        cause = error if is_gone else f"the node {stay.node.name} has failed: {error}"
        self._courier.show(job.lane, feed.idle(job.lane, job.task.id)._replace(kind="bad", text=str(error)))
        await self._release(job.lane)
        return e.AttemptEnded(
            task_id=job.task.id,
            attempt=job.attempt,
            outcome="lost_node" if is_loss else "unknown",
            reason=f"{cause}; what had not been committed is not here" if is_loss else describe(error),
            commits={repo: commits[repo] for repo in job.repos} if came_home else {},
            lost=job.repos,
        )

    async def _blame(self, job: Job, stay: LanePlacement, ending: e.AttemptEnded) -> e.AttemptEnded:
        """A failed setup or a missing login is put down to the node, as long as there is another to try."""
        before_work = ending.outcome in ("crashed", "unknown") and not ending.commits
        if not (before_work or ending.hold == "login"):
            return ending
        name = stay.node.name
        change: dict[str, object] = {"node": name, "reason": f"on the node {name}, {ending.reason}"}
        with suppress(ClusterUnreachable):
            tried = {*self._failed_on(job), name}
            if await self._reach.once(partial(self._rooms.has_other, job, tried)):
                change |= {"outcome": "unfit_node", "hold": None}
        return ending.model_copy(update=change)

    def _failed_on(self, job: Job) -> frozenset[str]:
        return self._batch.state_of(job.task.id).failed_on

    async def _await_disk(self) -> None:
        """Until there is room here, the work is safest on its node."""
        while full_disk(self._folders):
            await anyio.sleep(RETRY_SECONDS)

    async def _release(self, lane: int) -> None:
        await self._reach.once(partial(self._rooms.release, lane))
        self._placed.pop(lane, None)

    async def _ask(
        self, job: Job, stay: LanePlacement, work: Callable[[], Result], *, idle: bool = False
    ) -> Result:
        """For an attempt that is under way. Once it has been stopped, no head is waited for."""

        def in_its_room() -> Result:
            self._rooms.keep(job, stay.node)
            return work()

        if job.lane in self._stopped:
            return await self._reach.once(work)
        return await self._reach.insist(in_its_room, idle=idle)
