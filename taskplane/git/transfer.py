"""Carrying commits between repositories that share no disk."""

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


CLONE_SECONDS = 3600
# Git's own rule: a colon before any slash. One letter before it is a drive.
_URL = re.compile(r"[^/\\:]{2,}:")
# A token may stand where the user's name would, so both go.
_CREDENTIALS = re.compile(r"(?<=://)(?!/|git@)\S+@")


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("[redacted]@", text)


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def clone(url: str, target: RepoRoot, branch: str | None, *, start: Path) -> None:
    """The caller holds a lock. A `url` that is a relative path begins at `start`."""
    prefix = f".{target.name}.cloning-"
    target.parent.mkdir(parents=True, exist_ok=True)
    for remains in target.parent.glob(f"{glob.escape(prefix)}*"):
        shutil.rmtree(remains, ignore_errors=True)
    # A new name each time, since the git of a killed command may still be writing to the old one.
    with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, "clone")
        arguments = ("clone", "--quiet", *([f"--branch={branch}"] if branch else []), "--", url, str(draft))
        attended = sys.stdin is not None and sys.stdin.isatty()
        try:
            git(start, *arguments, seconds=CLONE_SECONDS, may_prompt=attended)
        except GitError as error:
            raise GitError(without_credentials(str(error)), hint=error.hint) from None
        draft.rename(target)
