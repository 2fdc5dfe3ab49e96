"""Which lanes are on which nodes. It is written first, so that a new engine knows of all that a node has."""

import hashlib
import socket
from contextlib import suppress

from pydantic import ValidationError

from taskplane.core.state.batch import BatchState
from taskplane.hosts.ray.nodes import Node
from taskplane.runner.job import Job, attempt_key
from taskplane.util.files import replace_text
from taskplane.util.model import Model
from taskplane.util.roots import WorkspaceRoot
from taskplane.util.text import slug
from taskplane.worktrees.run_paths import STAYS_FOLDER, RunPaths


def project_name(root: WorkspaceRoot) -> str:
    """Of the project's folder on a node, which other operators' projects may share."""
    origin = hashlib.sha256(socket.gethostname().encode() + bytes(root)).hexdigest()[:8]
    return f"{slug(root.name, 20) or 'project'}-{origin}"


class LanePlacement(Model):
    """A lane's time on one node."""

    cluster: str
    node: Node
    project: str
    lane: int
    order: int  # Among the lane's stays.
    # Its latest attempt.
    task_id: str
    attempt: int
    shifts: tuple[int, ...] | None = None  # How much longer our copy of each text is than the node's.
    lost_at: int | None = None  # The offset in its reports at which it was given up.

    @property
    def key(self) -> str:
        return attempt_key(self.task_id, self.attempt)

    @property
    def is_lost(self) -> bool:
        return self.lost_at is not None

    def is_under_way(self, batch: BatchState) -> bool:
        """As the journal has it."""
        is_in_lane = batch.lanes.get(self.lane) == self.task_id
        return is_in_lane and batch.state_of(self.task_id).attempt == self.attempt


class LanePlacements:
    def __init__(self, layout: RunPaths) -> None:
        self._folder = layout.folder / STAYS_FOLDER
        # A laptop's name may change in mid-batch, and a project may be moved.
        self._project = next((each.project for each in self.of_lane()), project_name(layout.workspace.root))

    def of_lane(self, lane: int | str = "*") -> list[LanePlacement]:
        """The latest comes last."""
        found = []
        for file in self._folder.glob(f"{lane}-*.json"):
            with suppress(FileNotFoundError, ValidationError):  # A power cut can leave it empty.
                found.append(LanePlacement.model_validate_json(file.read_bytes()))
        return sorted(found, key=lambda stay: stay.order)

    def of_attempt(self, job: Job) -> LanePlacement | None:
        return next((stay for stay in reversed(self.of_lane(job.lane)) if stay.key == job.key), None)

    def present(self, lane: int) -> LanePlacement | None:
        """Where the lane has its runner."""
        return next((stay for stay in self.of_lane(lane)[-1:] if not stay.is_lost), None)

    def begin(self, cluster: str, node: Node, job: Job) -> LanePlacement:
        """It takes the place of the lane's earlier stay on that node."""
        order = max((stay.order for stay in self.of_lane(job.lane)), default=0) + 1
        return self.save(
            LanePlacement(
                cluster=cluster,
                node=node,
                project=self._project,
                lane=job.lane,
                order=order,
                task_id=job.task.id,
                attempt=job.attempt,
            )
        )

    def save(self, stay: LanePlacement) -> LanePlacement:
        self._folder.mkdir(parents=True, exist_ok=True)
        replace_text(self._folder / _name(stay), stay.model_dump_json())
        return stay

    def delete(self, stay: LanePlacement) -> None:
        (self._folder / _name(stay)).unlink(missing_ok=True)


def _name(stay: LanePlacement) -> str:
    return f"{stay.lane}-{stay.node.key}.json"
