"""The driver process, which `ClusterConnection` starts, and which makes every call to Ray.

Ray is optional and slow to import, and the engine imports this module, so each function imports Ray itself.
"""

import json
import logging
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.managers import BaseManager
from pathlib import Path
from typing import Any, NamedTuple

from taskplane.hosts.ray import rpc
from taskplane.hosts.ray.errors import HeadLost, NodeSilent
from taskplane.util.errors import UserError

AUTH_KEY = b"taskplane"  # Not a secret: the socket's private folder keeps other users out.
_NODE_LABEL = "ray.io/node-id"
_RESOURCE_OPTIONS = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}


class RayNode(NamedTuple):
    """A node as Ray lists it. A restarted node gets a new ID."""

    id: str
    name: str
    host: str
    address: str
    is_alive: bool
    resources: dict[str, float]


class ResourceRequest(NamedTuple):
    """The resources that a lane needs, and the ID of a node to use or the IDs of nodes to avoid."""

    resources: dict[str, float]
    node_id: str | None = None
    avoid: tuple[str, ...] = ()

    def capacity_of(self, node: RayNode) -> int:
        """Return how many such lanes fit on the node when it is idle."""
        shares = (node.resources.get(name, 0) / amount for name, amount in self.resources.items())
        return int(round(min(shares), 4))


class _Reservation(NamedTuple):
    request: ResourceRequest
    holder: Any
    node_id: Any  # A future of the ID of the node on which the holder runs.


class NodeActor:
    """Runs remote calls on a node. It is stateless, so it can end with the driver while lanes continue."""

    async def run_call(self, call: bytes) -> bytes:
        return await rpc.execute(call)


class RayDriver:
    def __init__(self) -> None:
        self._actors: dict[str, Any] = {}
        self._reservations: dict[int, _Reservation] = {}  # By lane.
        self._lock = threading.Lock()

    def list_nodes(self) -> list[RayNode]:
        import ray  # noqa: PLC0415

        fields = ("NodeID", "NodeName", "NodeManagerHostname", "NodeManagerAddress", "Alive", "Resources")
        with _errors_as_head_lost():
            return [RayNode(*map(node.get, fields)) for node in ray.nodes()]  # type: ignore[no-untyped-call]

    def send(self, node_id: str, call: bytes, seconds: float | None) -> bytes:
        import ray  # noqa: PLC0415
        from ray.exceptions import RayError  # noqa: PLC0415

        with _errors_as_head_lost():
            actor = self._actor_on(node_id)
            try:
                return bytes(ray.get(actor.run_call.remote(call), timeout=seconds))
            except RayError as error:
                if self._actors.get(node_id) is actor:
                    self._actors.pop(node_id, None)
                raise NodeSilent(_summarize(error)) from None

    def reserve(self, lane: int, request: ResourceRequest, seconds: float) -> str | None:
        """Return the ID of the node that grants the request in time. The request lasts until `release`."""
        import ray  # noqa: PLC0415
        from ray.exceptions import GetTimeoutError, RayActorError  # noqa: PLC0415

        with _errors_as_head_lost():
            if lane not in self._reservations or self._reservations[lane].request != request:
                self.release(lane)
                holder = _start_holder(request)
                self._reservations[lane] = _Reservation(request, holder, holder.get_node_id.remote())
            try:
                return str(ray.get(self._reservations[lane].node_id, timeout=seconds))
            except RayActorError:
                self.release(lane)
            except GetTimeoutError:
                pass
            return None

    def release(self, lane: int) -> None:
        import ray  # noqa: PLC0415

        with _errors_as_head_lost():
            if reservation := self._reservations.pop(lane, None):
                ray.kill(reservation.holder)

    def _actor_on(self, node_id: str) -> Any:
        import ray  # noqa: PLC0415
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy  # noqa: PLC0415

        with self._lock:
            if node_id not in self._actors:
                affinity = NodeAffinitySchedulingStrategy(node_id, soft=False)
                actor: Any = ray.remote(NodeActor)
                options = actor.options(num_cpus=0, max_restarts=0, scheduling_strategy=affinity)
                self._actors[node_id] = options.remote()
            return self._actors[node_id]


class DriverManager(BaseManager):
    """Serves the `RayDriver` to the engine over a Unix socket."""


def _start_holder(request: ResourceRequest) -> Any:
    """Start an idle actor that holds the requested resources."""
    # A placement group would need no process, but one that is removed while Ray is placing it
    # leaks its resources (ray-project/ray#64693).
    import ray  # noqa: PLC0415

    class Holder:  # A local class is pickled by value, so it runs even on a node without Taskplane.
        def get_node_id(self) -> str:
            return ray.get_runtime_context().get_node_id()

    custom = dict(request.resources)
    options = {option: custom.pop(name) for name, option in _RESOURCE_OPTIONS.items() if name in custom}
    choice = request.node_id or (f"!in({','.join(request.avoid)})" if request.avoid else None)
    where = {"scheduling_strategy": "SPREAD", "label_selector": {_NODE_LABEL: choice} if choice else None}
    actor: Any = ray.remote(Holder)
    try:
        return actor.options(**options, **where, resources=custom, max_restarts=0).remote()
    except ValueError as error:
        hint = "see the `cluster` section of the config"
        raise UserError(f"Ray refuses what a lane asks for: {_summarize(error)}", hint=hint) from None


@contextmanager
def _errors_as_head_lost() -> Iterator[None]:
    """Turn any error from Ray into `HeadLost`, as Ray has no single exception for a lost head."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise HeadLost(_summarize(error)) from None


def _summarize(error: Exception) -> str:
    """Return the line that names the cause. Ray's message may be a whole traceback."""
    if details := re.search(r'details = "(.+)"', str(error)):  # From gRPC, through Ray's client.
        return details[1]
    lines = [line for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    return lines[-1 if any(line.startswith("Traceback") for line in lines) else 0].strip()


def main(address: str, socket: str) -> None:
    """Connect, print one JSON line (null or the error), and then serve until stdin is closed."""
    status = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    threading.Thread(target=_exit_when_stdin_closes, args=(Path(socket).parent,), daemon=True).start()
    import ray  # noqa: PLC0415

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        print(json.dumps(f"{type(error).__name__}: {_summarize(error)}"), file=status, flush=True)
        return
    driver = RayDriver()
    DriverManager.register("driver", lambda: driver)
    server = DriverManager(socket, AUTH_KEY).get_server()
    print(json.dumps(None), file=status, flush=True)
    server.serve_forever()


def _exit_when_stdin_closes(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)
