"""The lane host for a cluster. Workers run on nodes; all other roles run locally, with the merge queue."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing, suppress
from functools import partial

import anyio
import structlog
from anyio import to_thread

from taskplane.core.events import AttemptEnded, Event, NodeAwaited, RunnerReport
from taskplane.core.state.batch import BatchState
from taskplane.hosts.protocol import LaneHost, Liveness
from taskplane.hosts.ray.errors import ClusterUnreachable, HeadLost, NodeLost
from taskplane.hosts.ray.lane_cleanup import LaneCleanup
from taskplane.hosts.ray.nodes import ClusterNode, ClusterNodes, ReturnT
from taskplane.hosts.ray.placements import LanePlacement, LanePlacements
from taskplane.hosts.ray.reservations import NoCapacity, Reservations
from taskplane.hosts.ray.retries import RETRY_SECONDS, RetryingCalls
from taskplane.hosts.ray.transfer import LaneTransfer
from taskplane.runner.job import Job, WorkerJob
from taskplane.runner.output import feed
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError, describe
from taskplane.util.files import full_disk
from taskplane.worktrees.run_paths import RunPaths


class ClusterHost:
    def __init__(
        self, batch: BatchState, paths: RunPaths, local: LaneHost, emit: Callable[[Event], None]
    ) -> None:
        assert batch.cluster
        self._batch, self._local, self._emit = batch, local, emit
        self._folders = paths.written_folders
        self._nodes = nodes = ClusterNodes(batch.cluster, batch.config.cluster.rejoin_seconds)
        self._transfer = LaneTransfer(paths, nodes)
        self._reservations = Reservations(nodes)
        self._placements = LanePlacements(paths)
        self._calls = RetryingCalls(batch, nodes, emit)
        self._cleanup = LaneCleanup(batch, self._placements, self._transfer, self._calls, emit)
        self._placed = {found.lane: found for found in self._placements.of_lane()}  # Until `_release`.
        self._stopped: set[int] = set()
        self._failures: dict[int, UserError] = {}  # By lane, the error that will end its attempt.

    async def run(self) -> None:
        with closing(self._nodes):
            async with anyio.create_task_group() as group:
                group.start_soon(self._local.run)
                while True:
                    await anyio.sleep(self._batch.config.orchestrator.monitoring.poll_interval)
                    if self._nodes.is_connected and not self._batch.idle:
                        try:
                            await self._cleanup.sweep()
                        except Exception:  # The next sweep tries again.
                            structlog.get_logger().exception("cannot clean up lanes on nodes")

    async def probe(self, lane: int) -> Liveness:
        """Return "unknown" for a remote lane, without connecting. `events` notices a dead runner."""
        task_id = self._batch.lanes.get(lane)
        if task_id and self._batch.work_item(task_id).last_attempt.role == "worker":
            return "unknown"
        return await self._local.probe(lane)

    async def start(self, job: Job) -> None:
        if not isinstance(job, WorkerJob):
            await self._local.start(job)
            return
        self._stopped.discard(job.lane)
        self._failures.pop(job.lane, None)
        placement = self._placements.of_attempt(job)
        if not placement and not job.orders.wind_down:
            placement = await self._place(job)
        if placement and not placement.is_lost:
            self._placed[job.lane] = placement
            await self._wait_for_disk()
            launch = partial(self._transfer.launch, placement, job)
            try:
                self._emit(await self._call_node(job, placement, launch))
            except UserError as error:
                self._failures[job.lane] = error

    async def send(self, job: Job) -> None:
        if not isinstance(job, WorkerJob):
            await self._local.send(job)
            return
        placement = self._placements.of_attempt(job)
        if placement and not placement.is_lost and job.lane not in self._failures:
            with suppress(NodeLost):  # `events` reports the loss.
                await self._call_node(job, placement, partial(self._transfer.post, placement, job))

    def events(self, job: Job, offset: int) -> AsyncGenerator[Event]:
        if isinstance(job, WorkerJob):
            return self._remote_events(job, offset)
        return self._local.events(job, offset)

    async def stop(self, lane: int) -> None:
        """Stop the lane without waiting for a lost head, which would make an abort hang."""
        await self._local.stop(lane)
        self._stopped.add(lane)
        try:
            if placement := self._placements.current(lane):
                await self._calls.once(partial(self._transfer.stop, placement))
        except UserError as error:
            self._failures[lane] = error
        await self._release(lane)

    async def dismantle(self, lane: int, config: Config) -> None:
        await self._local.dismantle(lane, config)
        await self._cleanup.remove_everywhere(lane)

    async def _place(self, job: WorkerJob) -> LanePlacement:
        while True:
            node = await self._reserve_node(job)
            with suppress(ClusterUnreachable):
                await self._cleanup.clear_node(job.lane, node)
                return self._placements.create(self._nodes.address, node, job)
            await anyio.sleep(RETRY_SECONDS)

    async def _reserve_node(self, job: WorkerJob) -> ClusterNode:
        batch, placement = self._batch, self._placements.current(job.lane)
        previous = placement.node if placement else None
        if any(batch.work_item(id).last_attempt.awaits_node for id in batch.lanes.values()):
            await anyio.sleep(2 * RETRY_SECONDS)  # Let the waiting tasks take any freed capacity first.
        while True:
            try:
                # After a restart of the head or the engine, running attempts are reserved first.
                busy = (lane for lane, placement in self._placed.items() if placement.is_running(batch))
                if all(map(self._reservations.is_held, busy)):
                    job = job.model_copy(update={"config": batch.config})  # The config may be edited.
                    reserve = partial(self._reservations.reserve, job, previous, self._failed_on(job))
                    return await self._calls.once(reserve)
            except NoCapacity as error:
                previous = None
                self._report_waiting(job, str(error))
                continue
            except HeadLost:
                self._report_waiting(job, "the cluster")
            await anyio.sleep(RETRY_SECONDS)

    def _report_waiting(self, job: WorkerJob, why: str) -> None:
        if why != self._batch.work_item(job.id).last_attempt.awaits_node:
            self._emit(NodeAwaited(task_id=job.id, attempt=job.attempt, why=why))
            label = f"lane {job.lane} · {job.id} waits"
            entry = feed.FeedEntry("aside", f"{job.id} waits for {why}.", label)
            self._transfer.append_to_feed(job.lane, entry)

    async def _remote_events(self, job: WorkerJob, offset: int) -> AsyncGenerator[Event]:
        if not (placement := self._placements.of_attempt(job)):
            return
        try:
            if placement.is_lost:
                raise NodeLost.of_node(placement.node.name)
            if job.lane in self._failures:
                raise self._failures[job.lane]
            async with aclosing(self._follow(job, placement, offset)) as events:
                async for event in events:
                    yield event
                    if isinstance(event, RunnerReport):
                        offset = event.offset or offset
            fetched = await to_thread.run_sync(self._transfer.fetched_commits, placement)
            if fetched and job.lane in self._stopped:
                raise NodeLost(f"the node {placement.node.name} no longer has the lane's files")
        except UserError as error:
            if not (isinstance(error, NodeLost) or job.lane in self._stopped or job.lane in self._failures):
                raise  # The engine then stops the lane, and asks for its events again.
            ending = await self._give_up(job, placement, offset, error)
            yield await self._blame_node(job, placement, ending)

    async def _follow(self, job: WorkerJob, placement: LanePlacement, offset: int) -> AsyncGenerator[Event]:
        cursor = await to_thread.run_sync(self._transfer.cursor, placement, offset)
        while True:
            wait = partial(self._transfer.wait_for_updates, placement, cursor)
            updates = await self._call_node(job, placement, wait, read_only=True)
            await self._wait_for_disk()
            await to_thread.run_sync(self._transfer.store, placement, updates)
            for event in updates.events:
                if isinstance(event, AttemptEnded):
                    self._transfer.append_to_feed(job.lane, feed.idle_entry(job.lane, job.id))
                    await self._release(job.lane)
                    event = await self._blame_node(job, placement, event)
                yield event
            if updates.is_over:
                return
            cursor = updates.cursor

    async def _give_up(
        self, job: WorkerJob, placement: LanePlacement, offset: int, error: UserError
    ) -> AttemptEnded:
        """Mark the placement as lost, and return the event that ends the attempt."""
        self._placements.save(placement.model_copy(update={"lost_at": offset}))
        fetched = await to_thread.run_sync(self._transfer.fetched_commits, placement)
        commits = job.tips | job.saved | fetched
        is_unreachable = isinstance(error, ClusterUnreachable)
        is_loss = is_unreachable or offset > 0  # Otherwise the node could not even start the attempt.
        cause = error if is_unreachable else f"the node {placement.node.name} has failed: {error}"
        entry = feed.idle_entry(job.lane, job.id)._replace(kind="bad", text=str(error))
        self._transfer.append_to_feed(job.lane, entry)
        await self._release(job.lane)
        return AttemptEnded(
            task_id=job.id,
            attempt=job.attempt,
            outcome="lost_node" if is_loss else "unknown",
            reason=f"{cause}; what had not been committed is not here" if is_loss else describe(error),
            commits={repo: commits[repo] for repo in job.repos} if fetched else {},
            lost=job.repos,
        )

    async def _blame_node(
        self, job: WorkerJob, placement: LanePlacement, ending: AttemptEnded
    ) -> AttemptEnded:
        """Attribute a failed setup or a missing login to the node, if another node can be tried."""
        before_work = ending.outcome in ("crashed", "unknown") and not ending.commits
        if not (before_work or ending.hold == "login"):
            return ending
        name = placement.node.name
        update: dict[str, object] = {"node": name, "reason": f"on the node {name}, {ending.reason}"}
        with suppress(ClusterUnreachable):
            tried = {*self._failed_on(job), name}
            if await self._calls.once(partial(self._reservations.has_other_node, job, tried)):
                update |= {"outcome": "unfit_node", "hold": None}
        return ending.model_copy(update=update)

    def _failed_on(self, job: WorkerJob) -> frozenset[str]:
        return self._batch.tasks[job.id].failed_on

    async def _wait_for_disk(self) -> None:
        """Wait while the local disk is full. Until then, the work is safest on its node."""
        while full_disk(self._folders):
            await anyio.sleep(RETRY_SECONDS)

    async def _release(self, lane: int) -> None:
        await self._calls.once(partial(self._reservations.release, lane))
        self._placed.pop(lane, None)

    async def _call_node(
        self,
        job: WorkerJob,
        placement: LanePlacement,
        call: Callable[[], ReturnT],
        *,
        read_only: bool = False,
    ) -> ReturnT:
        """Call the node of a running attempt, retrying unless the lane has been stopped."""

        def renew_and_call() -> ReturnT:
            self._reservations.renew(job, placement.node)
            return call()

        if job.lane in self._stopped:
            return await self._calls.once(call)
        return await self._calls.until_done(renew_and_call, read_only=read_only)
