"""Finds the task folders that were added after a batch began."""

from collections.abc import Collection
from pathlib import Path

from taskplane.core.state.batch import BatchState
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.discovery import pending_folders


def other_folders(root: Path, config: Config, known: Collection[str]) -> list[str]:
    """List the pending task folders that are not `known`. Every status command asks, so no file is read."""
    areas = dict.fromkeys(area.path for area in config.task_runner.task_areas.values())
    return [folder for area in areas for folder in pending_folders(root, area, known)]


def new_folders(workspace: Workspace, batch: BatchState) -> list[str]:
    if batch.integration or not batch.tasks or batch.crossrepo.spec.children:
        return []
    known = {*batch.start.passed_over, *(state.task.folder for state in batch.tasks.values())}
    return other_folders(workspace.root, batch.config, known)
