"""Carrying commits between repositories that share no disk."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from taskplane.git.command import git
from taskplane.git.repository import Repository


def pack(
    repository: Repository, ref: str, commits: Iterable[str], known: Iterable[str], tree: str | None = None
) -> bytes:
    """A bundle of the `commits` and the `tree`, without the history of what the receiver has.

    A bundle holds only refs, and git refuses an empty one. So `ref` gets a new commit, a child of all.
    """
    root, parents = repository.root, list(dict.fromkeys(commits))
    parcel = repository.commit_tree(tree or git(root, "mktree").line, parents, f"{ref}\n", sign=False)
    repository.set_own_refs({ref: parcel})
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bundle")
        git(root, "bundle", "create", "-q", str(file), "--ignore-missing", ref, "--not", *known)
        return file.read_bytes()


def unpack(repository: Repository, bundle: bytes) -> str:
    """It moves no ref. Returns the commit that holds all that the bundle has."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "bundle")).write_bytes(bundle)
        with repository.administration():  # Git reads every worktree's HEAD, and fails at a half-made one.
            return git(repository.root, "bundle", "unbundle", str(file)).line.split()[0]
