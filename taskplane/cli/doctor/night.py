"""The batch that `doctor --overnight` asks about."""

from dataclasses import dataclass
from functools import cached_property

from taskplane.core.check_selection import as_used, code_repos
from taskplane.core.events import Overrides, RepoLayout
from taskplane.core.state.batch import BatchState
from taskplane.merge_queue.staging import locate
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.task import Task


@dataclass(frozen=True)
class Night:
    workspace: Workspace
    config: Config
    tasks: list[Task]  # The pending ones.
    overrides: Overrides
    running: BatchState | None  # If it has already begun.

    @cached_property
    def placement(self) -> RepoLayout:
        return locate(self.workspace)[1]

    @cached_property
    def worked_in(self) -> set[str]:
        """With no task yet, any repository may be."""
        repos = {repo for task in self.tasks for repo in code_repos(task, self.placement)}
        return repos or {*self.placement.roots}

    @cached_property
    def used_config(self) -> Config:
        is_allowed = self.running.allow_red_base if self.running else self.overrides.allow_red_base
        config = self.config.allowing_red_base() if is_allowed else self.config
        return as_used(config, self.placement, self.worked_in)
