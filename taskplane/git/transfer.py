"""Copying commits between repositories that share no disk: git bundles, and cloning from a URL."""

import glob
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from taskplane.git.command import GitError, git
from taskplane.git.repository import Repository
from taskplane.util.roots import RepoRoot

_CLONE_TIMEOUT_SECONDS = 3600
# Git takes text with a colon before any slash for a URL. A single letter before the colon is a drive.
_URL = re.compile(r"[^/\\:]{2,}:")
# The user name is redacted along with the password, because it may be a token.
_CREDENTIALS = re.compile(r"(?<=://)(?!/|git@)\S+@")


def create_bundle(
    repository: Repository, ref: str, commits: Iterable[str], known: Iterable[str], tree: str | None = None
) -> bytes:
    """Return a bundle of `commits` and `tree`, without the history of the receiver's `known` commits.

    A bundle holds only refs, and git refuses an empty one. So `ref` gets a new commit, a child of `commits`.
    """
    root, parents = repository.root, list(dict.fromkeys(commits))
    wrapper = repository.commit_tree(tree or git(root, "mktree").line, parents, f"{ref}\n", sign=False)
    repository.set_own_refs({ref: wrapper})
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bundle")
        git(root, "bundle", "create", "-q", str(file), "--ignore-missing", ref, "--not", *known)
        return file.read_bytes()


def import_bundle(repository: Repository, bundle: bytes) -> str:
    """Import a bundle's objects without moving any ref, and return the commit at its tip."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "bundle")).write_bytes(bundle)
        with repository.admin_lock():  # Git reads every worktree's HEAD, and fails at a half-made one.
            return git(repository.root, "bundle", "unbundle", str(file)).line.split()[0]


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("[redacted]@", text)


def is_missing_or_empty(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def clone(url: str, target: RepoRoot, branch: str | None, *, start: Path) -> None:
    """Clone into `target` atomically. The caller holds a lock. A relative `url` is resolved from `start`."""
    prefix = f".{target.name}.cloning-"
    target.parent.mkdir(parents=True, exist_ok=True)
    for leftover in target.parent.glob(f"{glob.escape(prefix)}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    # The folder's name is new each time, since a killed command's git may still be writing to the old one.
    with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent, ignore_cleanup_errors=True) as scratch:
        partial = Path(scratch, "clone")
        options = [f"--branch={branch}"] if branch else []
        arguments = ("clone", "--quiet", *options, "--", url, str(partial))
        is_interactive = sys.stdin is not None and sys.stdin.isatty()
        try:
            git(start, *arguments, seconds=_CLONE_TIMEOUT_SECONDS, may_prompt=is_interactive)
        except GitError as error:
            raise GitError(without_credentials(str(error)), hint=error.hint) from None
        partial.rename(target)
