"""Reserves resources for attempts. Ray chooses the node, among those that have what an attempt needs."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

from taskplane.agents.selection import agents_in
from taskplane.hosts.ray.connection import ClusterConnection
from taskplane.hosts.ray.driver import RayDriver, RayNode, ResourceRequest
from taskplane.hosts.ray.errors import HeadLost
from taskplane.hosts.ray.node_info import check_node_ready
from taskplane.hosts.ray.nodes import ClusterNode, ClusterNodes
from taskplane.runner.job import WorkerJob
from taskplane.settings.models.features import ClusterSettings
from taskplane.util.clock import awake
from taskplane.util.errors import UserError, describe
from taskplane.util.text import listed

_RESERVE_SECONDS, _RESERVE_TRIES = 1, 10
_UNFIT_SECONDS = 60  # After this long an unfit node is checked again, as it may have been fixed.
_Programs = frozenset[tuple[str, ...]]


class NoCapacity(Exception):
    """No node can take the attempt now. The message says what the attempt is waiting for."""


def lane_resources(settings: ClusterSettings) -> ResourceRequest:
    memory = {"memory": float(round(settings.memory_gb * 2**30))} if settings.memory_gb else {}
    return ResourceRequest({"CPU": settings.cpus, **memory, **settings.resources})


def describe_resources(settings: ClusterSettings) -> str:
    memory = [f"{settings.memory_gb:g} GiB"] if settings.memory_gb else []
    others = (f"{amount:g} {name}" for name, amount in settings.resources.items())
    return listed([f"{settings.cpus:g} CPU", *memory, *others])


class Reservations:
    def __init__(self, nodes: ClusterNodes) -> None:
        self._nodes = nodes
        self._held: dict[int, tuple[ClusterConnection, str]] = {}  # Each ends with its connection.
        self._unfit: dict[tuple[str, _Programs], tuple[float, str]] = {}  # Since when, and why.

    def reserve(
        self, job: WorkerJob, previous: ClusterNode | None, failed_on: Collection[str]
    ) -> ClusterNode:
        """Reserve a node. Avoid those that the task `failed_on`, and prefer the lane's `previous` node."""
        connection, members = self._nodes.connect(), self._members()
        request = lane_resources(job.config.cluster)
        unfit = self._unfit_for(job, members)
        avoided = [id for id, (since, _) in unfit.items() if awake() - since < _UNFIT_SECONDS]
        if failed_on and self._any_fits(job, members, failed_on):
            avoided += (id for id, member in members.items() if member.name in failed_on)
        usable = [member for id, member in members.items() if id not in avoided]
        previous_id = self._nodes.ray_id_of(previous) if previous else None
        preferred = [member for member in usable if member.id == previous_id]
        with connection.driver() as driver:
            chosen = None
            if self._seems_free(job.lane, request, preferred):
                chosen = self._acquire(driver, job.lane, request._replace(node_id=previous_id), preferred)
            chosen = chosen or self._acquire(driver, job.lane, request._replace(avoid=tuple(avoided)), usable)
        if not chosen:
            needs = describe_resources(job.config.cluster)
            if self._any_fits(job, members, ()):
                raise NoCapacity(f"room on a node ({needs})")
            reasons = [reason for _, reason in unfit.values()]
            raise NoCapacity("; ".join([f"a node that can take it ({needs})", *reasons]))
        if chosen not in members or not (node := self._check_node(members[chosen], job)):
            return self.reserve(job, None, failed_on)
        self._held[job.lane] = connection, chosen
        return node

    def has_other_node(self, job: WorkerJob, names: Collection[str]) -> bool:
        """Whether a node other than the named ones could take the job, as far as is known."""
        return self._any_fits(job, self._members(), names)

    def renew(self, job: WorkerJob, node: ClusterNode) -> None:
        """Renew the reservation of an attempt that is on the node already, without waiting for Ray."""
        connection, ray_id = self._nodes.connect(), self._nodes.find(node).member
        if self._held.get(job.lane) != (connection, ray_id):
            with connection.driver() as driver:
                driver.reserve(job.lane, lane_resources(job.config.cluster)._replace(node_id=ray_id), 0)
            self._held[job.lane] = connection, ray_id

    def is_held(self, lane: int) -> bool:
        return lane in self._held and self._held[lane][0].is_open

    def release(self, lane: int) -> None:
        self._held.pop(lane, None)
        if self._nodes.is_connected:
            with suppress(HeadLost), self._nodes.connect().driver() as driver:
                driver.release(lane)

    def _members(self) -> dict[str, RayNode]:
        return {member.id: member for member in self._nodes.live_nodes()}

    def _any_fits(self, job: WorkerJob, members: Mapping[str, RayNode], excluded: Collection[str]) -> bool:
        request, unfit = lane_resources(job.config.cluster), self._unfit_for(job, members)
        usable = (member for id, member in members.items() if id not in unfit and member.name not in excluded)
        return any(map(request.capacity_of, usable))

    def _unfit_for(self, job: WorkerJob, members: Collection[str]) -> dict[str, tuple[float, str]]:
        programs = _programs(job)
        return {id: found for id in members if (found := self._unfit.get((id, programs)))}

    def _acquire(
        self, driver: RayDriver, lane: int, request: ResourceRequest, nodes: list[RayNode]
    ) -> str | None:
        """Ask Ray again while a node seems free, as a busy Ray may take seconds to grant a request."""
        for _ in range(_RESERVE_TRIES):
            chosen = driver.reserve(lane, request, _RESERVE_SECONDS)
            if chosen or not self._seems_free(lane, request, nodes):
                return chosen
        return None

    def _seems_free(self, lane: int, request: ResourceRequest, nodes: list[RayNode]) -> bool:
        """Whether one of the nodes has capacity left, counting only this batch's lanes."""
        taken = Counter(id for other, (_, id) in list(self._held.items()) if other != lane)
        return any(taken[member.id] < request.capacity_of(member) for member in nodes)

    def _check_node(self, member: RayNode, job: WorkerJob) -> ClusterNode | None:
        """Return the node if it has the programs that the job needs, and otherwise mark it as unfit."""
        try:
            node = self._nodes.identify(member)
            self._nodes.call(node, check_node_ready, agents_in(job.seats.values()), job.config.sandbox)
        except HeadLost:
            raise
        except UserError as error:
            self._unfit[member.id, _programs(job)] = awake(), f"not {member.name}: {describe(error)}"
            return None
        self._unfit.pop((member.id, _programs(job)), None)
        return node


def _programs(job: WorkerJob) -> _Programs:
    return frozenset(agent.command for agent in agents_in(job.seats.values()))
