"""A workspace's repositories and segments, as a batch's status shows them. Empty outside a workspace."""

from typing import Literal

from taskplane.core.models.check_results import failures
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import TaskStage
from taskplane.util.model import Model
from taskplane.worktrees.run_paths import RunPaths


class RepoStatus(Model):
    repo_id: str
    path: str
    base_branch: str | None
    orch_commit: str | None
    landed_task_ids: list[str]
    holds_task_folders: bool
    last_checks: Literal["passed", "failed"] | None  # On the latest tree, which may not have landed.
    failures: list[str]


class SegmentStatus(Model):
    segment_id: str
    task_id: str
    repo_id: str
    status: TaskStage  # One that is done is `merging` until its whole task lands.
    depends_on_segment_ids: list[str]


def repo_of(segment_id: str) -> str:
    return segment_id.split("::")[1]


def repo_statuses(batch: BatchState, layout: RunPaths) -> list[RepoStatus]:
    landed = [state.task for state in batch.tasks.values() if state.stage == "succeeded"]
    return [
        RepoStatus(
            repo_id=repo,
            path=str(layout.repositories[repo].root),
            base_branch=origin.base_branch,
            orch_commit=batch.tips.get(repo),
            landed_task_ids=[task.id for task in landed if repo in task.repos],
            holds_task_folders=repo == layout.placement.repo,
            last_checks=None if results is None else "failed" if failures(results) else "passed",
            failures=failures(results),
        )
        for repo, origin in (batch.start.origins.items() if layout.placement.is_workspace else ())
        for results in [batch.last_checks.get(repo)]
    ]


def segment_statuses(batch: BatchState) -> list[SegmentStatus]:
    found = []
    for id, status in batch.statuses().items() if batch.start.placement.is_workspace else ():
        segments = batch.tasks[id].task.segments
        current = segments.index(batch.tasks[id].segment)
        for index, segment in enumerate(segments):
            own = status
            if status in ("running", "pending") and index != current:
                own = "merging" if index < current else "pending"
            found.append(
                SegmentStatus(
                    segment_id=segment.id,
                    task_id=id,
                    repo_id=segment.repo,
                    status=own,
                    depends_on_segment_ids=[each.id for each in segments[:index][-1:]],
                )
            )
    return found
