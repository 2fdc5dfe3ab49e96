"""Which repositories a change involves, and which checks it must pass in each."""

import hashlib
import posixpath
from collections.abc import Collection, Iterable

from taskplane.core.crossrepo.spec import Child
from taskplane.core.events import RepoLayout
from taskplane.core.scheduling.file_scopes import is_prose
from taskplane.settings.models.config import Config, RepoSettings
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.text import listed

Checks = dict[str, tuple[str, ...]]  # The commands of each repository that has any.


def code_repos(task: Task, layout: RepoLayout) -> tuple[str, ...]:
    """Return the task's repositories, plus that of its folder if its scope names code there."""
    home, area = layout.repo, posixpath.dirname(layout.folder_of(task))
    if home in task.repos:
        return task.repos
    for entry in task.file_scope:
        for prefix in (f"{home}/", f"{layout.roots[home]}/"):
            path = entry.removeprefix(prefix)
            if path != entry and not is_prose(path) and not path.startswith(f"{area}/"):
                return (*task.repos, home)
    return task.repos


def with_needs(config: Config, repos: Iterable[str]) -> list[str]:
    """Return `repos` and all that they need, however indirectly. Each comes after what it needs."""
    order: dict[str, None] = {}

    def visit(repo: str, ancestors: tuple[str, ...]) -> None:
        if repo not in order and repo not in ancestors:
            for needed in config.repo_settings(repo).needs:
                visit(needed, (*ancestors, repo))
            order[repo] = None

    for repo in repos:
        visit(repo, ())
    return list(order)


def check_needs(config: Config, layout: RepoLayout) -> None:
    """Raise if a repository needs one that was not in the workspace when the batch began."""
    if new := {*with_needs(config, layout.roots)} - {*layout.roots}:
        raise UserError(
            f"{listed(sorted(new))} joined the workspace after the batch began",
            hint="take it out of `needs` until the batch is integrated",
        )


def config_in_use(config: Config, layout: RepoLayout, worked_in: Collection[str]) -> Config:
    """If the task folders' repository has no code in use, drop the commands that it only inherits."""
    if layout.repo in with_needs(config, worked_in):
        return config
    own = config.repo_settings(layout.repo)
    nothing = RepoSettings.model_validate({name: value or () for name, value in own})
    return _with_repo(config, layout.repo, nothing)


def with_children(config: Config, children: Iterable[Child]) -> Config:
    """Add each child's commands to the checks of its repository."""
    for child in children:
        verify = tuple(dict.fromkeys((*config.checks_in(child.repo), *child.commands)))
        settings = config.repo_settings(child.repo).model_copy(update={"verify": verify})
        config = _with_repo(config, child.repo, settings)
    return config


def _with_repo(config: Config, repo: str, settings: RepoSettings) -> Config:
    repos = {**config.workspace.repos, repo: settings}
    return config.model_copy(update={"workspace": config.workspace.model_copy(update={"repos": repos})})


def checks_for(config: Config, layout: RepoLayout, worked_in: Collection[str]) -> Checks:
    """Return the checks of the task repository, the changed ones, and those that need a changed one."""
    return {
        repo: commands
        for repo in layout.roots
        if repo == layout.repo or any(needed in worked_in for needed in with_needs(config, [repo]))
        if (commands := config.checks_in(repo))
    }


def check_digest(config: Config, repo: str) -> str:
    """Hash the repository's checks, and the settings that prepare a worktree for them."""
    setup = {"copy_files", "link_files", "setup", "caches", "before_verify"}
    parts = [repo, *config.checks_in(repo), config.orchestrator.pre_warm.model_dump_json()]
    parts += (config.worktrees_in(id).model_dump_json(include=setup) for id in with_needs(config, [repo]))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def unchecked_repos(config: Config, repos: Iterable[str]) -> list[str]:
    return [repo for repo in repos if not config.checks_in(repo)]
