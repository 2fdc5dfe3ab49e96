"""Finds the nodes of a cluster, and runs Taskplane's functions on them. The client is thread-safe."""

import math
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar, TypeVarTuple, cast

from taskplane.hosts.ray.connection import ClusterConnection
from taskplane.hosts.ray.driver import RayNode
from taskplane.hosts.ray.errors import HeadLost, NodeLost, NodeSilent
from taskplane.hosts.ray.node_info import NodeIdentity, identity, version
from taskplane.util.clock import awake
from taskplane.util.errors import UserError

Arguments = TypeVarTuple("Arguments")
ReturnT = TypeVar("ReturnT")

_INSTALL_HINT = "install the same version beside its Ray, and start that again"
_SHARED_FAILURE_SECONDS = 1  # Threads that waited behind a failed connection attempt share its error.


class ClusterNode(NodeIdentity):
    """A node that runs this version of Taskplane. It keeps its `key` when Ray restarts."""

    name: str
    host: str
    address: str
    member: str  # The node's Ray ID when it was last seen.


class ClusterNodes:
    def __init__(self, address: str, rejoin_seconds: float = 0) -> None:
        self.address, self.rejoin_seconds = address, rejoin_seconds
        self._connection: ClusterConnection | None = None
        self._failure: tuple[float, HeadLost | None] = (-math.inf, None)
        self._connecting = threading.Lock()
        self._identified: dict[str, ClusterNode] = {}  # By Ray ID.
        self._responsive: dict[str, ClusterNode] = {}  # By key, the nodes that answered their last call.

    @property
    def is_connected(self) -> bool:
        return bool(self._connection and self._connection.is_open)

    def connect(self) -> ClusterConnection:
        """Return the open connection, reconnecting if need be."""
        with self._connecting:
            if not (self._connection and self._connection.is_open):
                failed_at, failure = self._failure
                if failure and awake() - failed_at < _SHARED_FAILURE_SECONDS:
                    raise failure
                self.close()
                try:
                    self._connection, self._responsive = ClusterConnection(self.address), {}
                except HeadLost as error:
                    self._failure = awake(), error
                    raise
            return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def live_nodes(self) -> list[RayNode]:
        return [member for member in self._list_nodes() if member.is_alive]

    def _list_nodes(self) -> list[RayNode]:
        with self.connect().driver() as driver:
            return driver.list_nodes()

    def identify(self, member: RayNode) -> ClusterNode:
        """Ask a node for its identity. Raise if it lacks Taskplane or has another version."""
        if member.id not in self._identified:
            try:
                theirs = self._send(member.id, version)
            except NodeSilent as error:
                hint = f"if it is up, {_INSTALL_HINT}"
                raise NodeSilent(f"Taskplane gives no answer there ({error})", hint=hint) from None
            if theirs != (ours := version()):
                raise UserError(f"it has Taskplane {theirs}, and this machine has {ours}", hint=_INSTALL_HINT)
            fields = dict(self._send(member.id, identity), name=member.name, host=member.host)
            self._identified[member.id] = ClusterNode(**fields, address=member.address, member=member.id)
        return self._identified[member.id]

    def find(self, node: ClusterNode) -> ClusterNode:
        """Return the node with its current Ray ID. After a restart of the head, it must rejoin first."""
        connection = self.connect()
        if found := self._responsive.get(node.key):
            return found
        known_ids = {seen.member for seen in [node, *self._identified.values()] if seen.key == node.key}
        ray_nodes = self._list_nodes()
        for member in ray_nodes:
            if not member.is_alive:
                continue
            if member.id in known_ids:
                return self._responsive.setdefault(node.key, self.identify(member))
            with suppress(UserError):
                if member.host == node.host and self.identify(member).key == node.key:
                    return self._responsive.setdefault(node.key, self.identify(member))
        if not connection.is_open:
            raise HeadLost(f"the cluster at {self.address} is gone")
        is_listed = any(member.id in known_ids for member in ray_nodes)
        if not is_listed and awake() - connection.opened_at < self.rejoin_seconds:
            raise NodeSilent(f"the node {node.name} has not joined again yet")
        raise NodeLost.of_node(node.name)

    def ray_id_of(self, node: ClusterNode) -> str:
        """Return the node's last known Ray ID, without asking the cluster."""
        return self._responsive.get(node.key, node).member

    def call(
        self,
        node: ClusterNode,
        function: Callable[[*Arguments], ReturnT],
        *arguments: *Arguments,
        seconds: float | None = None,
    ) -> ReturnT:
        try:
            return self._send(self.find(node).member, partial(function, *arguments), seconds)
        except NodeSilent as error:
            self._responsive.pop(node.key, None)
            raise NodeSilent(f"the node {node.name} does not answer: {error}") from None

    def _send(self, ray_id: str, call: Callable[[], ReturnT], seconds: float | None = None) -> ReturnT:
        with self.connect().driver() as driver:
            answer = driver.send(ray_id, pickle.dumps(call), seconds)
        if isinstance(result := pickle.loads(answer), UserError):
            raise result
        return cast(ReturnT, result)
