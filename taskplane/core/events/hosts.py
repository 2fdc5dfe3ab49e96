"""What the host of a lane says of it: its boxes, and on a cluster its node."""

from typing import Literal

from taskplane.core.events.base import AttemptEvent
from taskplane.util.roots import in_repo
from taskplane.util.text import listed


class BoxesCounted(AttemptEvent):
    type: Literal["boxes_counted"] = "boxes_counted"
    ticked: int
    total: int
    step: int | None  # The first unfinished one.
    repo: str | None = None  # Of that step.
    done_file: bool


class NodeAwaited(AttemptEvent):
    type: Literal["node_awaited"] = "node_awaited"
    why: str  # It follows the words "waits for".


class LanePlaced(AttemptEvent):
    type: Literal["lane_placed"] = "lane_placed"
    node: str  # Its name.
    session: str
    ssh_command: str  # It attaches to that session.
    worktrees: dict[str, str]  # On the node, by repository.


class LateWorkSaved(AttemptEvent):
    """What an attempt went on to do after its node was given up. It is never merged."""

    type: Literal["late_work_saved"] = "late_work_saved"
    node: str
    branches: dict[str, str]  # By repository.
    cost_usd: float  # It is in no total.

    def __str__(self) -> str:
        places = listed([f"{name}{in_repo(repo)}" for repo, name in self.branches.items()])
        work = f"its later work is on {places}, and is not merged" if places else "it changed nothing more"
        cost = f"; that cost ${self.cost_usd:.2f}, which no total has" if self.cost_usd else ""
        return f"attempt {self.attempt} went on after the node {self.node} was given up: {work}{cost}"


HostEvent = BoxesCounted | NodeAwaited | LanePlaced | LateWorkSaved
