"""The batch that `doctor --overnight` checks: the running batch, or the one that its targets would start."""

from dataclasses import dataclass
from functools import cached_property

from taskplane.core.check_selection import code_repos, config_in_use
from taskplane.core.events import Overrides, RepoLayout
from taskplane.core.state.batch import BatchState
from taskplane.merge_queue.staging import locate_tasks_repo
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import Task


@dataclass(frozen=True)
class TargetBatch:
    workspace: Workspace
    config: Config
    tasks: list[Task]  # Only the pending tasks.
    overrides: Overrides
    running: BatchState | None  # Set if the batch has already started.

    @cached_property
    def repo_layout(self) -> RepoLayout:
        return locate_tasks_repo(self.workspace)[1]

    @cached_property
    def changed_repos(self) -> set[str]:
        """The repositories whose code the tasks change, or all repositories if there are none."""
        repos = {repo for task in self.tasks for repo in code_repos(task, self.repo_layout)}
        return repos or {*self.repo_layout.roots}

    @cached_property
    def effective_config(self) -> Config:
        is_allowed = self.running.allow_red_base if self.running else self.overrides.allow_red_base
        config = self.config.with_red_base_allowed() if is_allowed else self.config
        return config_in_use(config, self.repo_layout, self.changed_repos)
