"""What must hold before a batch starts. Each check returns what it found, or raises."""

import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from taskplane.agents.adapters.base import SHELL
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
    if not workspace.definition:
        _check_owner(workspace.root)
        return _check_usable(workspace.repositories()[repo_id])
    members = workspace.definition.members
    if not (member := members.get(repo_id)):
        raise UserError(
            f"cannot use {describe_unknown_repo(repo_id, members)}", hint=f"list it in {workspace.file}"
        )
    try:
        _check_top(member.root, f"correct its path in {workspace.file}")
        _check_distinct(member, members)
        if (branch := absent_default_branch(member)) and not Repository(member.root).current_branch():
            raise UserError(
                f"its HEAD is detached, and it has no branch {branch}, its default_branch",
                hint=f"check a branch out, or correct {workspace.file}",
            )
        return f"{repo_id}: {_check_usable(member.root)}"
    except UserError as error:
        raise UserError(f"repository {repo_id} ({member.listed_at}): {error}", hint=error.hint) from None


def absent_default_branch(member: WorkspaceRepo) -> str | None:
    branch = member.default_branch
    return branch if branch and not Repository(member.root).branch_tip(branch) else None


def _check_distinct(member: WorkspaceRepo, members: Mapping[str, WorkspaceRepo]) -> None:
    """Worktrees share their branches, so the batch's branch in one would be that of the other."""
    for id, other in members.items():
        if other is not member and common_git_folder(other.root) == common_git_folder(member.root):
            raise UserError(f"it and {id} are worktrees of one repository", hint="list only one of them")


def _check_owner(folder: Path) -> None:
    """Git takes another user's repository for none, and `git init` would be the wrong advice."""
    complaint = git(folder, "rev-parse", "--git-dir", accept=(0, 128)).error_text
    if advice := re.search(r"git config .*safe\.directory.*", complaint):
        raise UserError(
            f"git does not trust {folder}, as another user owns it", hint=f"if you do, run `{advice[0]}`"
        )


def _check_top(root: RepoRoot, remedy: str) -> None:
    if not root.is_dir():
        raise UserError(f"there is no folder {root}", hint=f"clone the repository there, or {remedy}")
    found = git(root, "rev-parse", "--show-toplevel", accept=(0, 128))
    if found.code:  # It may be a repository all the same, such as one that another user owns.
        raise UserError(f"git cannot use {root}: {found.error_text}", hint=f"see to that, or {remedy}")
    if not root.samefile(found.line):
        raise UserError(
            f"{root} is not the top of a repository, but a folder in {found.line}",
            hint=f"run `git init` there, or {remedy}",
        )


def _check_usable(root: RepoRoot) -> str:
    repository = Repository(root)
    check_disk_space(root)
    if not repository.resolve("HEAD"):
        raise UserError(f"{root} has no commit yet", hint="run `git add -A && git commit -m 'Start'` there")
    repository.check_identity()
    for prefix in BRANCH_PREFIXES:
        repository.check_prefix(prefix)
    _check_large_files(repository)
    return f"{root}, on {repository.current_branch() or 'a detached HEAD'}"


def check_agents(workspace: Workspace, config: Config, tasks: Iterable[Task], flags: Overrides) -> None:
    """On a cluster, a node is asked for a task's own agents before it gets the task."""
    for task in {assignment_key(task, config): task for task in tasks}.values():
        try:
            _check_staff(AgentSelector(workspace, config, flags.agent, task), task, config, flags)
        except UserError as error:
            raise UserError(f"{task.id} cannot run: {error}", hint=error.hint) from None


def _check_staff(staffing: AgentSelector, task: Task, config: Config, flags: Overrides) -> None:
    seats = staffing.assign_for_attempt(reviewed=bool(task.review_level))
    if any(seat.agent.protocol == SHELL for name, seat in seats.items() if name != WORKER.name):
        raise UserError(
            "it needs reviews, which the shell agent cannot give",
            hint="run `taskplane config reviewer.agent NAME`",
        )
    own = () if config.cluster.effective_address(flags.cluster) else seats.values()
    for agent in agents_in([*own, staffing.assign(MERGER), staffing.assign(SUPERVISOR)]):
        check_installed(agent)


def _check_large_files(repository: Repository) -> None:
    """Without its filter, git would silently give the lanes pointers and commit large files whole."""
    if repository.uses_lfs() and not (shutil.which("git-lfs") and repository.setting("filter.lfs.clean")):
        raise UserError(
            "this repository needs the lfs filter, which git does not have here",
            hint="install git-lfs, and run `git lfs install`",
        )
