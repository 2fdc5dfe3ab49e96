"""Reserving room for an attempt. Ray chooses the node, among those that have what the attempt needs."""

from contextlib import suppress

from taskplane.agents.protocol import AgentChoice
from taskplane.agents.staffing import agents_in
from taskplane.clock import awake
from taskplane.cluster.errors import HeadLost
from taskplane.cluster.link import Link
from taskplane.cluster.machine import check_equipped
from taskplane.cluster.nodes import Node, Nodes
from taskplane.cluster.ray_driver import Member, RayDriver, Room
from taskplane.errors import UserError, describe
from taskplane.lanes.job import Job
from taskplane.settings.cluster import Cluster
from taskplane.text import listed

_LOOK_SECONDS, _HOME_LOOKS = 2, 10
_SHUNNED_SECONDS = 60  # Then it is asked again, as it may have been mended.

Programs = frozenset[tuple[str, ...]]


class NoRoom(Exception):
    """Says what is waited for."""


def resources_of(settings: Cluster) -> dict[str, float]:
    memory = {"memory": float(round(settings.memory_gb * 2**30))} if settings.memory_gb else {}
    return {"CPU": settings.cpus, **memory, **settings.resources}


def wish_of(settings: Cluster) -> str:
    memory = [f"{settings.memory_gb:g} GiB"] * bool(settings.memory_gb)
    others = (f"{amount:g} {name}" for name, amount in settings.resources.items())
    return listed([f"{settings.cpus:g} CPU", *memory, *others])


class Rooms:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._held: dict[int, tuple[Link, str]] = {}  # A reservation ends with its link.
        self._fit: set[tuple[str, Programs]] = set()
        self._shunned: dict[tuple[str, Programs], tuple[float, str]] = {}  # Since when, and why.

    def take(self, job: Job, home: Node | None) -> Node:
        """At `home` the lane has a worktree, with whatever is installed in it."""
        link, agents, settings = self._nodes.link(), agents_in(job.seats.values()), job.config.cluster
        programs, room = frozenset(each.command for each in agents), Room(resources_of(settings))
        members = {each.id: each for each in self._nodes.members() if each.is_alive}
        shunned = {id: self._shunned[id, programs] for id in members if (id, programs) in self._shunned}
        avoided = tuple(id for id, (since, _) in shunned.items() if awake() - since < _SHUNNED_SECONDS)
        earlier = members.get(self._nodes.member_of(home)) if home else None
        with link.driver() as driver:
            chosen = (
                earlier and earlier.id not in avoided and self._return_to(earlier, job.lane, room, driver)
            )
            chosen = chosen or driver.reserve(job.lane, room._replace(not_on=avoided), _LOOK_SECONDS)
        if not chosen:
            fits = any(room.times_in(each) for id, each in members.items() if id not in shunned)
            reasons = [why for _, why in shunned.values()]
            lead = "room on a node" if fits else "a node that can take it"
            raise NoRoom("; ".join([f"{lead} ({wish_of(settings)})", *([] if fits else reasons)]))
        if chosen not in members or not (node := self._fit_node(members[chosen], agents, programs)):
            return self.take(job, None)
        self._held[job.lane] = link, chosen
        return node

    def keep(self, job: Job, node: Node) -> None:
        """For an attempt that is there already, whether or not Ray finds room for it."""
        link, member = self._nodes.link(), self._nodes.find(node).member
        if self._held.get(job.lane) != (link, member):
            with link.driver() as driver:
                driver.reserve(job.lane, Room(resources_of(job.config.cluster), on=member), 0)
            self._held[job.lane] = link, member

    def is_held(self, lane: int) -> bool:
        return lane in self._held and self._held[lane][0].is_open

    def release(self, lane: int) -> None:
        self._held.pop(lane, None)
        with suppress(HeadLost):
            if self._nodes.is_connected:
                with self._nodes.link().driver() as driver:
                    driver.release(lane)

    def _return_to(self, member: Member, lane: int, room: Room, driver: RayDriver) -> str | None:
        """Ray takes a moment to see that the lane's last room is free, and longer when it is busy."""
        for _ in range(_HOME_LOOKS):
            others = [id for other, (_, id) in list(self._held.items()) if other != lane]
            if others.count(member.id) >= room.times_in(member):
                break
            if driver.reserve(lane, room._replace(on=member.id), _LOOK_SECONDS / 2):
                return member.id
        return None

    def _fit_node(self, member: Member, agents: list[AgentChoice], programs: Programs) -> Node | None:
        try:
            node = self._nodes.greet(member)
            if (member.id, programs) not in self._fit:
                self._nodes.call(node, check_equipped, agents)
        except HeadLost:
            raise
        except UserError as error:
            self._shunned[member.id, programs] = awake(), f"not {member.name}: {describe(error)}"
            return None
        self._fit.add((member.id, programs))
        self._shunned.pop((member.id, programs), None)
        return node
