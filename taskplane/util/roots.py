"""Distinct types for workspace and repository roots, and helpers that name a repository in output."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NewType

WorkspaceRoot = NewType("WorkspaceRoot", Path)  # The folder with `.pi/`. It need not be in a repository.
RepoRoot = NewType("RepoRoot", Path)  # The top of a checkout or a worktree.

REPO_ID = re.compile(r"[a-z0-9][a-z0-9-]*")
SOLE_REPOSITORY = "."  # The repository ID of a single-repository project. A workspace cannot use it.


def shown_id(repo: str) -> str | None:
    """Return the ID for JSON and messages, which name a repository only in a workspace."""
    return None if repo == SOLE_REPOSITORY else repo


def qualified(repo: str, path: str) -> str:
    """Prefix a repository-relative path with the repository's ID, to make it unique in the workspace."""
    return path if repo == SOLE_REPOSITORY else f"{repo}/{path}"


def labelled(repo: str, text: str) -> str:
    return text if repo == SOLE_REPOSITORY else f"{repo}: {text}"


def in_repo(repo: str) -> str:
    """Return " in REPO", to follow the name of a branch or a command, or "" outside a workspace."""
    return "" if repo == SOLE_REPOSITORY else f" in {repo}"


def unqualified(repo: str, paths: Iterable[str]) -> list[str]:
    """Return the qualified `paths` that are in `repo`, relative to its root."""
    prefix = qualified(repo, "")
    return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
