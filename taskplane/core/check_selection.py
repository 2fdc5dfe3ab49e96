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


def code_repos(task: Task, placement: RepoLayout) -> tuple[str, ...]:
    """Those of its segments; and that of its folder, if its scope names more there than tasks and prose."""
    home, area = placement.repo, posixpath.dirname(placement.folder_of(task))
    for entry in task.file_scope if home not in task.repos else ():
        for prefix in (f"{home}/", f"{placement.roots[home]}/"):
            path = entry.removeprefix(prefix)
            if path != entry and not is_prose(path) and not path.startswith(f"{area}/"):
                return (*task.repos, home)
    return task.repos


def with_needs(config: Config, repos: Iterable[str]) -> list[str]:
    """`repos` and all that they need, however indirectly; each after what it needs."""
    order: dict[str, None] = {}

    def visit(repo: str, way: tuple[str, ...]) -> None:
        if repo not in order and repo not in way:
            for needed in config.repo_settings(repo).needs:
                visit(needed, (*way, repo))
            order[repo] = None

    for repo in repos:
        visit(repo, ())
    return list(order)


def check_needs(config: Config, placement: RepoLayout) -> None:
    if new := {*with_needs(config, placement.roots)} - {*placement.roots}:
        raise UserError(
            f"{listed(sorted(new))} joined the workspace after the batch began",
            hint="take it out of `needs` until the batch is integrated",
        )


def as_used(config: Config, placement: RepoLayout, worked_in: Collection[str]) -> Config:
    """Where a repository only holds the task folders, the commands that are meant for code do not run."""
    if placement.repo in with_needs(config, worked_in):
        return config
    own = config.repo_settings(placement.repo)
    nothing = RepoSettings.model_validate({name: value or () for name, value in own})
    return _with_repo(config, placement.repo, nothing)


def with_children(config: Config, children: Iterable[Child]) -> Config:
    """A child's commands are checks of its repository."""
    for child in children:
        verify = tuple(dict.fromkeys((*config.checks_in(child.repo), *child.commands)))
        config = _with_repo(
            config, child.repo, config.repo_settings(child.repo).model_copy(update={"verify": verify})
        )
    return config


def _with_repo(config: Config, repo: str, settings: RepoSettings) -> Config:
    repos = {**config.workspace.repos, repo: settings}
    return config.model_copy(update={"workspace": config.workspace.model_copy(update={"repos": repos})})


def checks_for(config: Config, placement: RepoLayout, worked_in: Collection[str]) -> Checks:
    """Those of the repositories that change, and of those that need one of them."""
    return {
        repo: commands
        for repo in placement.roots
        if repo == placement.repo or any(each in worked_in for each in with_needs(config, [repo]))
        if (commands := config.checks_in(repo))
    }


def check_digest(config: Config, repo: str) -> str:
    """It changes with the repository's checks, and with how a worktree is set up for them."""
    setup = {"copy_files", "link_files", "setup", "caches", "before_verify"}
    parts = [repo, *config.checks_in(repo), config.orchestrator.pre_warm.model_dump_json()]
    parts += (config.worktrees_in(each).model_dump_json(include=setup) for each in with_needs(config, [repo]))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def unchecked(config: Config, repos: Iterable[str]) -> list[str]:
    return [repo for repo in repos if not config.checks_in(repo)]
