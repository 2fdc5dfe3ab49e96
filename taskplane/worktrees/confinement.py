"""Which of a project's folders the sandbox of a lane or a clean room shows, hides and opens."""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from taskplane.agents.access import agent_files
from taskplane.git.private_repo.repository import PRIVATE_FOLDER
from taskplane.git.private_repo.worktree import BARRIER_FILE, PrivateWorktree
from taskplane.git.repository import Repository
from taskplane.sandbox.credentials import has_credentials
from taskplane.sandbox.sandbox import Grants, Sandbox
from taskplane.sandbox.selection import with_working_backend
from taskplane.settings.files.sources import preferences_source
from taskplane.settings.models.features import SandboxSettings
from taskplane.settings.workspace.layout import Workspace
from taskplane.worktrees.outside_folder import choose_outside_folder, create_outside_folder


def project_sandbox(
    settings: SandboxSettings, workspace: Workspace, repositories: Collection[Repository], slot: str
) -> Sandbox:
    """Return a sandbox that has no worktree yet. Raise `UserError` if no back end works."""
    if not settings.enabled:
        return Sandbox()
    roots = [workspace.root, *(repository.root for repository in repositories)]
    create_outside_folder(outside := choose_outside_folder(roots))
    project = hashlib.sha256(bytes(workspace.root)).hexdigest()[:8]
    private = (path for repository in repositories for path in _private_paths(repository))
    sandbox = Sandbox(
        temp=outside / "tmp" / slot,
        cache=outside / "packages" / project,
        hidden=(outside, workspace.runtime, *private, *agent_files(os.environ)),
        checkouts=(*roots, *(repository.common_dir for repository in repositories)),
        own=Grants(readable=(preferences_source().path.parent,)),  # `taskplane` may be run inside.
        users=Grants(
            writable=_expanded(settings.writable),
            readable=_expanded(settings.readable),
            variables=settings.pass_env,
        ),
    )
    return with_working_backend(sandbox, settings.backend)


def worktree_sandbox(
    settings: SandboxSettings, workspace: Workspace, worktrees: Sequence[PrivateWorktree], run_files: Grants
) -> Sandbox:
    """Return the sandbox of one lane or clean room, which has a worktree of each repository."""
    present = [worktree for worktree in worktrees if worktree.original.exists()]
    originals = [worktree.original for worktree in present]
    sandbox = project_sandbox(settings, workspace, originals, worktrees[0].slot)
    if not sandbox.is_on:
        return sandbox
    for worktree in present:  # Only what exists can be hidden, and another lane may be the first to use it.
        worktree.path.parent.mkdir(parents=True, exist_ok=True)
        (worktree.original.git_dir / PRIVATE_FOLDER).mkdir(exist_ok=True)
    barriers = (worktree.path.parent / BARRIER_FILE for worktree in worktrees)
    private_roots = (worktree.repository.root for worktree in worktrees)
    folders = tuple(folder for worktree in worktrees for folder in worktree.writable_folders)
    own = run_files + Grants(readable=(*barriers, *private_roots))
    return sandbox.allowing(own).model_copy(update={"worktrees": folders})


def _private_paths(repository: Repository) -> Iterator[Path]:
    """Yield the places of all lanes, and the repository's config if that has a token."""
    yield from (folder / ".worktrees" for folder in (repository.root, repository.root.parent))
    yield repository.git_dir / PRIVATE_FOLDER
    if has_credentials(config := repository.common_dir / "config"):
        yield config


def _expanded(paths: Sequence[str]) -> tuple[Path, ...]:
    return tuple(Path(path).expanduser() for path in paths)
