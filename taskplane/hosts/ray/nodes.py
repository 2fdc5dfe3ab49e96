"""Finding a cluster's nodes, and running our functions there. Threads may share it."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple, cast

from taskplane.hosts.ray import rpc
from taskplane.hosts.ray.connection import ClusterConnection
from taskplane.hosts.ray.driver import RayNode
from taskplane.hosts.ray.errors import HeadLost, NodeLost, NodeSilent
from taskplane.hosts.ray.node_info import NodeIdentity, identity, version
from taskplane.util.clock import awake
from taskplane.util.errors import UserError

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_INSTALL = "install the same version beside its Ray, and start that again"
_FRESH_SECONDS = 1  # Whoever queued behind a failed attempt to connect shares its failure.


class Node(NodeIdentity):
    name: str
    host: str
    address: str
    member: str  # Ray's ID of it, when it was last seen.


class Nodes:
    def __init__(self, address: str, rejoin_seconds: float = 0) -> None:
        self.address, self.rejoin_seconds = address, rejoin_seconds
        self._link: ClusterConnection | None = None
        self._failure: tuple[float, HeadLost | None] = (-math.inf, None)
        self._connecting = threading.Lock()
        self._greeted: dict[str, Node] = {}  # By member.
        self._found: dict[str, Node] = {}  # By key: those that have answered their last call.

    @property
    def is_connected(self) -> bool:
        return bool(self._link and self._link.is_open)

    def link(self) -> ClusterConnection:
        with self._connecting:
            if not (self._link and self._link.is_open):
                when, failure = self._failure
                if failure and awake() - when < _FRESH_SECONDS:
                    raise failure
                self.close()
                try:
                    self._link, self._found = ClusterConnection(self.address), {}
                except HeadLost as error:
                    self._failure = awake(), error
                    raise
            return self._link

    def close(self) -> None:
        if self._link:
            self._link.close()

    def members(self) -> list[RayNode]:
        """Those that are alive."""
        return [each for each in self._listed() if each.is_alive]

    def _listed(self) -> list[RayNode]:
        with self.link().driver() as driver:
            return driver.members()

    def greet(self, member: RayNode) -> Node:
        """Raises for one that lacks Taskplane, or has another version."""
        if member.id not in self._greeted:
            try:
                theirs = self._send(member.id, version)
            except NodeSilent as error:
                hint = f"if it is up, {_INSTALL}"
                raise NodeSilent(f"Taskplane gives no answer there ({error})", hint=hint) from None
            if theirs != (ours := version()):
                raise UserError(f"it has Taskplane {theirs}, and this machine has {ours}", hint=_INSTALL)
            about = {"name": member.name, "host": member.host, "address": member.address, "member": member.id}
            self._greeted[member.id] = Node(**dict(self._send(member.id, identity)), **about)
        return self._greeted[member.id]

    def find(self, node: Node) -> Node:
        """As it is now. A head that was started anew knows it only once it has joined again."""
        link = self.link()
        if found := self._found.get(node.key):
            return found
        own = {node.member, *(each.member for each in list(self._greeted.values()) if each.key == node.key)}
        members = self._listed()
        for member in (each for each in members if each.is_alive):
            if member.id in own:
                return self._found.setdefault(node.key, self.greet(member))
            with suppress(UserError):
                if member.host == node.host and self.greet(member).key == node.key:
                    return self._found.setdefault(node.key, self.greet(member))
        if not link.is_open:
            raise HeadLost(f"the cluster at {self.address} is gone")
        if own.isdisjoint(each.id for each in members) and awake() - link.since < self.rejoin_seconds:
            raise NodeSilent(f"the node {node.name} has not joined again yet")
        raise NodeLost.of_node(node.name)

    def member_of(self, node: Node) -> str:
        """As far as is known without asking."""
        return self._found.get(node.key, node).member

    def call(
        self,
        node: Node,
        work: Callable[[*Arguments], Result],
        *arguments: *Arguments,
        seconds: float | None = None,
    ) -> Result:
        try:
            return self._send(self.find(node).member, work, *arguments, seconds=seconds)
        except NodeSilent as error:
            self._found.pop(node.key, None)
            raise NodeSilent(f"the node {node.name} does not answer: {error}") from None

    def _send(
        self,
        member: str,
        work: Callable[[*Arguments], Result],
        *arguments: *Arguments,
        seconds: float | None = None,
    ) -> Result:
        with self.link().driver() as driver:
            answer = driver.send(member, rpc.errand(work, *arguments), seconds)
        return cast("Result", rpc.outcome(answer))
