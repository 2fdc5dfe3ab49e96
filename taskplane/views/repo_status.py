"""The status of a workspace's repositories and segments. Both lists are empty outside a workspace."""

from collections.abc import Iterator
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
    last_checks: Literal["passed", "failed"] | None  # They ran on the latest tree, which may not have landed.
    failures: list[str]


class SegmentStatus(Model):
    segment_id: str
    task_id: str
    repo_id: str
    status: TaskStage  # A finished segment is `merging` until its whole task lands.
    depends_on_segment_ids: list[str]


def repo_of(segment_id: str) -> str:
    return segment_id.split("::")[1]


def repo_status(batch: BatchState, paths: RunPaths, repo: str) -> RepoStatus:
    landed = [state.task for state in batch.tasks.values() if state.stage == "succeeded"]
    results = batch.last_checks.get(repo)
    outcome = "failed" if failures(results) else "passed"
    return RepoStatus(
        repo_id=repo,
        path=str(paths.repositories[repo].root),
        base_branch=batch.start.origins[repo].base_branch,
        orch_commit=batch.tips.get(repo),
        landed_task_ids=[task.id for task in landed if repo in task.repos],
        holds_task_folders=repo == paths.placement.repo,
        last_checks=None if results is None else outcome,
        failures=failures(results),
    )


def segment_statuses(batch: BatchState) -> Iterator[SegmentStatus]:
    for id, task_stage in batch.statuses().items():
        segments = batch.tasks[id].task.segments
        current = segments.index(batch.tasks[id].segment)
        for index, segment in enumerate(segments):
            stage = task_stage
            if task_stage in ("running", "pending") and index != current:
                stage = "merging" if index < current else "pending"
            yield SegmentStatus(
                segment_id=segment.id,
                task_id=id,
                repo_id=segment.repo,
                status=stage,
                depends_on_segment_ids=[segments[index - 1].id] if index else [],
            )
