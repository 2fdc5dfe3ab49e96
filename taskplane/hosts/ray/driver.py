"""Every call of Ray. It runs in a process of its own, which `link` starts."""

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

from taskplane.hosts.ray.errors import HeadLost, NodeSilent
from taskplane.hosts.ray.rpc import carry_out
from taskplane.util.errors import UserError

AUTH_KEY = b"taskplane"  # What keeps others out is the socket's private folder.
_NODE_LABEL = "ray.io/node-id"
_OWN_OPTIONS = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}


class RayNode(NamedTuple):
    """A node, as Ray lists it. One that is started again is another member."""

    id: str
    name: str
    host: str
    address: str
    is_alive: bool
    resources: dict[str, float]


class ResourceRequest(NamedTuple):
    """What a lane asks for."""

    resources: dict[str, float]
    on: str | None = None
    not_on: tuple[str, ...] = ()

    def times_in(self, member: RayNode) -> int:
        """How often it fits when the node is idle."""
        shares = (member.resources.get(name, 0) / amount for name, amount in self.resources.items())
        return int(round(min(shares), 4))


class _Booking(NamedTuple):
    room: ResourceRequest
    holder: Any
    member: Any  # The holder's, once it runs.


class NodeActor:
    """Our actor on a node. It holds nothing, so it can end with the driver while the lanes go on."""

    async def carry_out(self, errand: bytes) -> bytes:

        return await carry_out(errand)


class RayDriver:
    def __init__(self) -> None:
        self._porters: dict[str, Any] = {}
        self._rooms: dict[int, _Booking] = {}  # By lane.
        self._lock = threading.Lock()

    def members(self) -> list[RayNode]:
        import ray  # noqa: PLC0415

        fields = ("NodeID", "NodeName", "NodeManagerHostname", "NodeManagerAddress", "Alive", "Resources")
        with _head():
            return [RayNode(*map(node.get, fields)) for node in ray.nodes()]  # type: ignore[no-untyped-call]

    def send(self, member: str, errand: bytes, seconds: float | None) -> bytes:
        import ray  # noqa: PLC0415
        from ray.exceptions import RayError  # noqa: PLC0415

        with _head():
            porter = self._porter(member)
            try:
                return bytes(ray.get(porter.carry_out.remote(errand), timeout=seconds))
            except RayError as error:
                if self._porters.get(member) is porter:
                    self._porters.pop(member, None)
                raise NodeSilent(_gist(error)) from None

    def reserve(self, lane: int, room: ResourceRequest, seconds: float) -> str | None:
        """The member that has the room, if one does in that time. The wish stands until it is released."""
        import ray  # noqa: PLC0415
        from ray.exceptions import GetTimeoutError, RayActorError  # noqa: PLC0415

        with _head():
            if lane not in self._rooms or self._rooms[lane].room != room:
                self.release(lane)
                self._rooms[lane] = _Booking(room, holder := _holder(room), holder.member.remote())
            try:
                return str(ray.get(self._rooms[lane].member, timeout=seconds))
            except RayActorError:
                self.release(lane)
            except GetTimeoutError:
                pass
            return None

    def release(self, lane: int) -> None:
        import ray  # noqa: PLC0415

        with _head():
            if booking := self._rooms.pop(lane, None):
                ray.kill(booking.holder)

    def _porter(self, member: str) -> Any:
        import ray  # noqa: PLC0415
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy  # noqa: PLC0415

        with self._lock:
            if member not in self._porters:
                there = NodeAffinitySchedulingStrategy(member, soft=False)
                actor: Any = ray.remote(NodeActor)
                options = actor.options(num_cpus=0, max_restarts=0, scheduling_strategy=there)
                self._porters[member] = options.remote()
            return self._porters[member]


class Manager(BaseManager):
    pass


def _holder(room: ResourceRequest) -> Any:
    """An idle actor. A placement group would need no process, but one that is removed while Ray places it
    keeps its resources for good (ray-project/ray#64693)."""
    import ray  # noqa: PLC0415

    class Holder:  # In here it is sent whole, and so runs even on a node that lacks Taskplane.
        def member(self) -> str:
            return ray.get_runtime_context().get_node_id()

    others = dict(room.resources)
    own = {option: others.pop(name) for name, option in _OWN_OPTIONS.items() if name in others}
    choice = room.on or (room.not_on and f"!in({','.join(room.not_on)})")
    where = {"scheduling_strategy": "SPREAD", "label_selector": {_NODE_LABEL: choice} if choice else None}
    actor: Any = ray.remote(Holder)
    try:
        return actor.options(**own, **where, resources=others, max_restarts=0).remote()
    except ValueError as error:
        hint = "see the `cluster` section of the config"
        raise UserError(f"Ray refuses what a lane asks for: {_gist(error)}", hint=hint) from None


@contextmanager
def _head() -> Iterator[None]:
    """Ray has no one kind of error for a head that has gone."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise HeadLost(_gist(error)) from None


def _gist(error: Exception) -> str:
    """Ray's message may be a whole traceback, whose end names the cause."""
    if details := re.search(r'details = "(.+)"', str(error)):  # From gRPC, through Ray's client.
        return details[1]
    lines = [line for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    return lines[-1 if any(line.startswith("Traceback") for line in lines) else 0].strip()


def main(address: str, socket: str) -> None:
    """Says in one line on stdout whether it has connected, and serves until stdin is closed."""
    verdict = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    threading.Thread(target=_end_with_stdin, args=(Path(socket).parent,), daemon=True).start()
    import ray  # noqa: PLC0415

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        print(json.dumps(f"{type(error).__name__}: {_gist(error)}"), file=verdict, flush=True)
        return
    driver = RayDriver()
    Manager.register("driver", lambda: driver)
    server = Manager(socket, AUTH_KEY).get_server()
    print(json.dumps(None), file=verdict, flush=True)
    server.serve_forever()


def _end_with_stdin(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)
