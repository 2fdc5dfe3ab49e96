"""The two kinds of root, which must never stand in for each other, and the names of repositories."""

from collections.abc import Iterable
from pathlib import Path
from typing import NewType

WorkspaceRoot = NewType("WorkspaceRoot", Path)  # It holds `.pi/`, and may be in no repository.
RepoRoot = NewType("RepoRoot", Path)  # The top of a checkout or a worktree.

SOLE_REPOSITORY = "."  # The ID in a project that is no workspace. A workspace cannot use it.


def shown_id(repo: str) -> str | None:
    """For JSON and messages, which name a repository only in a workspace."""
    return None if repo == SOLE_REPOSITORY else repo


def qualified(repo: str, path: str) -> str:
    """A path from a repository's root, in a form that is unique in the workspace."""
    return path if repo == SOLE_REPOSITORY else f"{repo}/{path}"


def labelled(repo: str, text: str) -> str:
    return text if repo == SOLE_REPOSITORY else f"{repo}: {text}"


def in_repo(repo: str) -> str:
    """To follow the name of a branch, a command or the like."""
    return "" if repo == SOLE_REPOSITORY else f" in {repo}"


def unqualified(repo: str, paths: Iterable[str]) -> list[str]:
    """Those of the qualified `paths` that lie in `repo`, from its root."""
    prefix = qualified(repo, "")
    return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
