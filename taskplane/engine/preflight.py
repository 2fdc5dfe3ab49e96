"""The checks of repositories and agents that must pass before a batch starts."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from taskplane.agents.adapters.base import SHELL, AgentChoice
from taskplane.agents.adapters.registry import check_installed
from taskplane.agents.roles import MERGER, SUPERVISOR, WORKER
from taskplane.agents.selection import AgentSelector, agents_in, assignment_key
from taskplane.core.events import Overrides
from taskplane.core.ref_names import BRANCH_PREFIXES
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.definition import WorkspaceRepo, describe_unknown_repo
from taskplane.settings.workspace.discovery import common_git_folder
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.files import check_disk_space
from taskplane.util.roots import RepoRoot


def check_repository(workspace: Workspace, repo_id: str) -> str:
    """Raise if no lane could work in the repository, and otherwise describe it in one line."""
    if not workspace.definition:
        _check_owner(workspace.root)
        return _check_usable(workspace.repositories()[repo_id])
    members = workspace.definition.members
    if not (member := members.get(repo_id)):
        raise UserError(
            f"cannot use {describe_unknown_repo(repo_id, members)}", hint=f"list it in {workspace.file}"
        )
    try:
        _check_is_root(member.root, f"correct its path in {workspace.file}")
        for id, other in members.items():  # Two worktrees would share the batch's branch.
            if other is not member and common_git_folder(other.root) == common_git_folder(member.root):
                raise UserError(f"it and {id} are worktrees of one repository", hint="list only one of them")
        if (branch := missing_default_branch(member)) and not Repository(member.root).current_branch():
            raise UserError(
                f"its HEAD is detached, and it has no branch {branch}, its default_branch",
                hint=f"check out a branch, or correct {workspace.file}",
            )
        return f"{repo_id}: {_check_usable(member.root)}"
    except UserError as error:
        raise UserError(f"repository {repo_id} ({member.listed_at}): {error}", hint=error.hint) from None


def missing_default_branch(member: WorkspaceRepo) -> str | None:
    branch = member.default_branch
    return branch if branch and not Repository(member.root).branch_tip(branch) else None


def _check_owner(folder: Path) -> None:
    """Git treats another user's repository as no repository, where `git init` would be wrong advice."""
    stderr = git(folder, "rev-parse", "--git-dir", accept=(0, 128)).error_text
    if advice := re.search(r"git config .*safe\.directory.*", stderr):
        raise UserError(
            f"git does not trust {folder}, as another user owns it", hint=f"if you do, run `{advice[0]}`"
        )


def _check_is_root(root: RepoRoot, advice: str) -> None:
    if not root.is_dir():
        raise UserError(f"there is no folder {root}", hint=f"clone the repository there, or {advice}")
    found = git(root, "rev-parse", "--show-toplevel", accept=(0, 128))
    if found.code:  # It may be a repository all the same, such as one that another user owns.
        raise UserError(f"git cannot use {root}: {found.error_text}", hint=f"fix that, or {advice}")
    if not root.samefile(found.line):
        raise UserError(
            f"{root} is not the top of a repository, but a folder in {found.line}",
            hint=f"run `git init` there, or {advice}",
        )


def _check_usable(root: RepoRoot) -> str:
    repository = Repository(root)
    check_disk_space(root)
    if not repository.resolve("HEAD"):
        raise UserError(f"{root} has no commit yet", hint="run `git add -A && git commit -m 'Start'` there")
    repository.check_identity()
    for prefix in BRANCH_PREFIXES:
        repository.check_prefix(prefix)
    # Without its filter, git would silently give the lanes pointers and commit large files whole.
    if repository.uses_lfs() and not (shutil.which("git-lfs") and repository.setting("filter.lfs.clean")):
        raise UserError(
            "this repository needs the lfs filter, which git does not have here",
            hint="install git-lfs, and run `git lfs install`",
        )
    return f"{root}, on {repository.current_branch() or 'a detached HEAD'}"


def check_agents(
    workspace: Workspace, config: Config, tasks: Iterable[Task], flags: Overrides
) -> list[AgentChoice]:
    """Return the agents that will run on this machine, and raise if one is missing. Nodes check their own."""
    agents = []
    for task in {assignment_key(task, config): task for task in tasks}.values():
        try:
            agents += _check_agents_of(
                AgentSelector(workspace, config, flags.agent, task), task, config, flags
            )
        except UserError as error:
            raise UserError(f"{task.id} cannot run: {error}", hint=error.hint) from None
    return agents


def _check_agents_of(
    selector: AgentSelector, task: Task, config: Config, flags: Overrides
) -> list[AgentChoice]:
    assignments = selector.assign_for_attempt(reviewed=bool(task.review))
    if any(assigned.agent.protocol == SHELL for name, assigned in assignments.items() if name != WORKER.name):
        raise UserError(
            "it needs reviews, which the shell agent cannot give",
            hint="run `taskplane config reviewer.agent NAME`",
        )
    own = () if config.cluster.effective_address(flags.cluster) else assignments.values()
    agents = list(agents_in([*own, selector.assign(MERGER), selector.assign(SUPERVISOR)]))
    for agent in agents:
        check_installed(agent)
    return agents
