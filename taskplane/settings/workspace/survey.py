"""Inspects a folder of repositories, so that `init` can propose a workspace."""

import os
from collections import Counter
from pathlib import Path, PurePosixPath

from taskplane.git.command import git, top_level
from taskplane.git.repository import Repository
from taskplane.settings.workspace.discovery import git_folder
from taskplane.util.roots import RepoRoot

# Task folders that lie deeper are more often test data than a backlog.
_PROMPTS = [f":(glob){'*/' * depth}[A-Za-z]*-[0-9]*/PROMPT.md" for depth in (1, 2, 3)]


def repositories_in(folder: Path) -> list[RepoRoot]:
    """List the repositories directly inside `folder`, each once, or none if `folder` is tracked by git."""
    children = (child for child in folder.iterdir() if not child.name.startswith("."))
    checkouts = [RepoRoot(child) for child in children if os.path.exists(child / ".git")]  # noqa: PTH110 (it never raises)
    if not checkouts or _is_tracked(folder):
        return []
    found: dict[Path, RepoRoot] = {}
    # The main checkout is preferred to a symlink to it, and to its worktrees.
    for checkout in sorted(checkouts, key=lambda path: (path.is_symlink(), (path / ".git").is_file(), path)):
        if top_level(checkout) == checkout.resolve() and (shared := git_folder(checkout)):
            found.setdefault(shared.resolve(), checkout)
    return sorted(found.values())


def guess_default_branch(root: RepoRoot) -> str | None:
    repository = Repository(root)
    remote = git(root, "symbolic-ref", "-q", "refs/remotes/origin/HEAD", accept=(0, 1, 128)).line
    likely = (remote.removeprefix("refs/remotes/origin/"), "main", "master")
    return next(filter(repository.branch_tip, filter(None, likely)), None) or repository.current_branch()


def find_task_area(root: RepoRoot) -> str | None:
    """Return the folder with the most task folders, relative to the repository's root."""
    prompts = git(root, "ls-files", "-zco", "--exclude-standard", "--", *_PROMPTS, accept=(0, 128)).fields
    areas = Counter(str(PurePosixPath(prompt).parents[1]).removesuffix("/archive") for prompt in prompts)
    return max(areas, key=areas.__getitem__, default=None)


def _is_tracked(folder: Path) -> bool:
    """Whether `folder` is part of a repository. One above it that tracks nothing here does not count."""
    top = top_level(folder)
    return top is not None and (top == folder or bool(git(folder, "ls-files", "-z").fields))
