"""Reserving room for an attempt. Ray chooses the node, among those that have what the attempt needs."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

from taskplane.agents.selection import agents_in
from taskplane.hosts.ray.connection import ClusterConnection
from taskplane.hosts.ray.driver import RayDriver, RayNode, ResourceRequest
from taskplane.hosts.ray.errors import HeadLost
from taskplane.hosts.ray.node_info import check_equipped
from taskplane.hosts.ray.nodes import Node, Nodes
from taskplane.runner.job import Job
from taskplane.settings.models.features import Cluster
from taskplane.util.clock import awake
from taskplane.util.errors import UserError, describe
from taskplane.util.text import listed

_LOOK_SECONDS, _LOOKS = 1, 10
_SHUNNED_SECONDS = 60  # Then it is asked again, as it may have been mended.

Programs = frozenset[tuple[str, ...]]


class NoCapacity(Exception):
    """Says what is waited for."""


def room_of(settings: Cluster) -> ResourceRequest:
    memory = {"memory": float(round(settings.memory_gb * 2**30))} if settings.memory_gb else {}
    return ResourceRequest({"CPU": settings.cpus, **memory, **settings.resources})


def wish_of(settings: Cluster) -> str:
    memory = [f"{settings.memory_gb:g} GiB"] * bool(settings.memory_gb)
    others = (f"{amount:g} {name}" for name, amount in settings.resources.items())
    return listed([f"{settings.cpus:g} CPU", *memory, *others])


class Reservations:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._held: dict[int, tuple[ClusterConnection, str]] = {}  # A reservation ends with its link.
        self._shunned: dict[tuple[str, Programs], tuple[float, str]] = {}  # Since when, and why.

    def take(self, job: Job, home: Node | None, failed_on: Collection[str]) -> Node:
        """At `home` the lane has a worktree. The task goes where it has not failed yet, if it can."""
        link, room, members = self._nodes.link(), room_of(job.config.cluster), self._members()
        shunned = self._shunned_for(job, members)
        avoided = [id for id, (since, _) in shunned.items() if awake() - since < _SHUNNED_SECONDS]
        if failed_on and self._any_fits(job, members, failed_on):
            avoided += (id for id, each in members.items() if each.name in failed_on)
        usable = [each for id, each in members.items() if id not in avoided]
        earlier = [each for each in usable if home and each.id == self._nodes.member_of(home)]
        with link.driver() as driver:
            chosen = None
            if self._seems_free(job.lane, room, earlier):
                chosen = self._book(driver, job.lane, room._replace(on=earlier[0].id), earlier)
            chosen = chosen or self._book(driver, job.lane, room._replace(not_on=tuple(avoided)), usable)
        if not chosen:
            wish = wish_of(job.config.cluster)
            if self._any_fits(job, members, ()):
                raise NoCapacity(f"room on a node ({wish})")
            raise NoCapacity(
                "; ".join([f"a node that can take it ({wish})", *(why for _, why in shunned.values())])
            )
        if chosen not in members or not (node := self._if_fit(members[chosen], job)):
            return self.take(job, None, failed_on)
        self._held[job.lane] = link, chosen
        return node

    def has_other(self, job: Job, names: Collection[str]) -> bool:
        """Whether any node but these could take the job, as far as is known."""
        return self._any_fits(job, self._members(), names)

    def keep(self, job: Job, node: Node) -> None:
        """For an attempt that is there already, whether or not Ray finds room for it."""
        link, member = self._nodes.link(), self._nodes.find(node).member
        if self._held.get(job.lane) != (link, member):
            with link.driver() as driver:
                driver.reserve(job.lane, room_of(job.config.cluster)._replace(on=member), 0)
            self._held[job.lane] = link, member

    def is_held(self, lane: int) -> bool:
        return lane in self._held and self._held[lane][0].is_open

    def release(self, lane: int) -> None:
        self._held.pop(lane, None)
        with suppress(HeadLost):
            if self._nodes.is_connected:
                with self._nodes.link().driver() as driver:
                    driver.release(lane)

    def _members(self) -> dict[str, RayNode]:
        return {each.id: each for each in self._nodes.members()}

    def _any_fits(self, job: Job, members: Mapping[str, RayNode], but: Collection[str]) -> bool:
        room, shunned = room_of(job.config.cluster), self._shunned_for(job, members)
        return any(room.times_in(m) for id, m in members.items() if id not in shunned and m.name not in but)

    def _shunned_for(self, job: Job, members: Collection[str]) -> dict[str, tuple[float, str]]:
        programs = _programs(job)
        return {id: found for id in members if (found := self._shunned.get((id, programs)))}

    def _book(self, driver: RayDriver, lane: int, room: ResourceRequest, among: list[RayNode]) -> str | None:
        """Even where there is room, a busy Ray may take seconds."""
        for _ in range(_LOOKS):
            chosen = driver.reserve(lane, room, _LOOK_SECONDS)
            if chosen or not self._seems_free(lane, room, among):
                return chosen
        return None

    def _seems_free(self, lane: int, room: ResourceRequest, among: list[RayNode]) -> bool:
        """As far as this batch's own lanes go."""
        taken = Counter(id for other, (_, id) in list(self._held.items()) if other != lane)
        return any(taken[each.id] < room.times_in(each) for each in among)

    def _if_fit(self, member: RayNode, job: Job) -> Node | None:
        try:
            self._nodes.call(node := self._nodes.greet(member), check_equipped, agents_in(job.seats.values()))
        except HeadLost:
            raise
        except UserError as error:
            self._shunned[member.id, _programs(job)] = awake(), f"not {member.name}: {describe(error)}"
            return None
        self._shunned.pop((member.id, _programs(job)), None)
        return node


def _programs(job: Job) -> Programs:
    return frozenset(agent.command for agent in agents_in(job.seats.values()))
