"""The names of a batch's branches and refs, and the trailers of its merge commits."""

from dataclasses import dataclass

BRANCH_PREFIXES = ("orch", "task", "saved")
PULL_REQUEST_PREFIX = "pr/"
BATCH_TRAILER, TASK_TRAILER = "Taskplane-Batch", "Taskplane-Task"
SYNC_TRAILER, REJECTED_TRAILER = "Taskplane-Sync", "Taskplane-Rejected"


@dataclass(frozen=True)
class RefNames:
    operator: str
    batch_id: str

    @property
    def stem(self) -> str:
        return f"{self.operator}-{self.batch_id}"

    @property
    def orch_branch(self) -> str:
        return f"orch/{self.stem}"

    @property
    def pins(self) -> str:
        """The namespace of the refs that keep the batch's commits from being garbage-collected."""
        return f"refs/taskplane/{self.batch_id}"

    def lane_branch(self, lane: int) -> str:
        return f"task/{self.operator}-lane-{lane}-{self.batch_id}"

    def saved_branch(self, task_id: str) -> str:
        return f"saved/{self.operator}-{task_id}-{self.batch_id}"

    def pull_request_branch(self, task_id: str) -> str:
        return f"{PULL_REQUEST_PREFIX}{self.operator}-{task_id}-{self.batch_id}"

    def stray_branch_prefix(self, lane: int) -> str:
        """The branch for work that was found in a lane and belongs to no attempt."""
        return self.saved_branch(f"lane-{lane}")

    def pin(self, task_id: str, attempt: int | str) -> str:
        return f"{self.pins}/{task_id}/{attempt}"
