"""Records which lanes are on which nodes. A record is written first, so a new engine finds every lane."""

import hashlib
import socket
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from taskplane.core.state.batch import BatchState
from taskplane.hosts.ray.nodes import ClusterNode
from taskplane.runner.job import WorkerJob
from taskplane.runner.report_file import attempt_key
from taskplane.util.files import replace_text
from taskplane.util.model import Model
from taskplane.util.roots import WorkspaceRoot
from taskplane.util.text import slug
from taskplane.worktrees.run_paths import PLACEMENTS_FOLDER, RunPaths


def project_folder_name(root: WorkspaceRoot) -> str:
    """Name the project's folder on a node, so that it differs from those of other operators' projects."""
    origin = hashlib.sha256(socket.gethostname().encode() + bytes(root)).hexdigest()[:8]
    return f"{slug(root.name, 20) or 'project'}-{origin}"


class LanePlacement(Model):
    """The record that a lane has a worktree on a node."""

    cluster: str
    node: ClusterNode
    project: str
    lane: int
    order: int  # Its position among the lane's placements.
    # The latest attempt that ran there.
    task_id: str
    attempt: int
    shifts: tuple[int, ...] | None = None  # How many bytes longer each local log is than the node's.
    lost_at: int | None = None  # The offset in the attempt's reports at which it was given up.

    @property
    def key(self) -> str:
        return attempt_key(self.task_id, self.attempt)

    @property
    def is_lost(self) -> bool:
        return self.lost_at is not None

    def is_running(self, batch: BatchState) -> bool:
        """Whether the journal says that the attempt is still running in this lane."""
        is_in_lane = batch.lanes.get(self.lane) == self.task_id
        return is_in_lane and batch.work_item(self.task_id).last_attempt.number == self.attempt


class LanePlacements:
    def __init__(self, paths: RunPaths) -> None:
        self._folder = paths.folder / PLACEMENTS_FOLDER
        # Keep the name in use: the host's name may change during a batch, or the project may move.
        existing = self.of_lane()
        self._project = existing[0].project if existing else project_folder_name(paths.workspace.root)

    def of_lane(self, lane: int | str = "*") -> list[LanePlacement]:
        """Return the placements of one lane, or of all lanes, oldest first."""
        found = []
        for file in self._folder.glob(f"{lane}-*.json"):
            with suppress(FileNotFoundError, ValidationError):  # A power cut can leave the file empty.
                found.append(LanePlacement.model_validate_json(file.read_bytes()))
        return sorted(found, key=lambda placement: placement.order)

    def of_attempt(self, job: WorkerJob) -> LanePlacement | None:
        return next((found for found in reversed(self.of_lane(job.lane)) if found.key == job.key), None)

    def current(self, lane: int) -> LanePlacement | None:
        """Return the lane's latest placement, unless that was given up."""
        found = self.of_lane(lane)
        return found[-1] if found and not found[-1].is_lost else None

    def create(self, cluster: str, node: ClusterNode, job: WorkerJob) -> LanePlacement:
        """Record a placement. It replaces the lane's earlier placement on the same node."""
        order = max((placement.order for placement in self.of_lane(job.lane)), default=0) + 1
        placement = LanePlacement(
            cluster=cluster,
            node=node,
            project=self._project,
            lane=job.lane,
            order=order,
            task_id=job.id,
            attempt=job.attempt,
        )
        self.save(placement)
        return placement

    def save(self, placement: LanePlacement) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        replace_text(self._file(placement), placement.model_dump_json())

    def delete(self, placement: LanePlacement) -> None:
        self._file(placement).unlink(missing_ok=True)

    def _file(self, placement: LanePlacement) -> Path:
        return self._folder / f"{placement.lane}-{placement.node.key}.json"
