"""Submodules in our worktrees.

Each is a clone that goes when its worktree does. So commits made in one are kept in the repository
itself, from where the other worktrees get them, and in the operator's own copy of the submodule.
"""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import NO_HOOKS, NO_PUSH, GitError, git
from taskplane.git.index import GITLINK, read_index

_START = "refs/taskplane/start"


@dataclass(frozen=True)
class _Submodule:
    parent: Path
    path: str
    commit: str
    original: Path  # Where the operator has it, if anywhere.
    store: Path

    @property
    def folder(self) -> Path:
        return self.parent / self.path

    @property
    def pins(self) -> str:
        name = hashlib.sha256(bytes(self.original.relative_to(self.store))).hexdigest()[:8]
        return f"refs/taskplane/submodules/{name}"


def declares_submodules(folder: Path) -> bool:
    return (folder / ".gitmodules").is_file()


def check_out_submodules(folder: Path, original: Path, store: Path) -> None:
    for module in _submodules(folder, original, store):
        if not _is_cloned(module.folder):
            _clone(module)
            git(module.folder, "config", *NO_PUSH)  # Its `origin` may be the user's own copy.
        _fetch(module.folder, store, f"+{module.pins}/*:{module.pins}/*")
        for source in (module.original, "origin") if _is_cloned(module.original) else ("origin",):
            if git(module.folder, "cat-file", "-e", module.commit, accept=(0, 1, 128)).code:
                with suppress(GitError):  # If no source has it, the checkout says so.
                    _fetch(module.folder, source, module.commit)
        try:
            git(module.folder, "checkout", "-qf", "--detach", module.commit, config=NO_HOOKS)
        except GitError as error:
            raise GitError(f"submodule {module.path}: {error}") from None
        git(module.folder, "clean", "-qffd")
        git(module.folder, "update-ref", _START, "HEAD")
        check_out_submodules(module.folder, module.original, store)


def untracked_in(folder: Path) -> list[str]:
    """Ignored files too, and those in submodules. A folder with no tracked file is listed whole."""
    found = [path.rstrip("/") for path in git(folder, "ls-files", "-z", "--others", "--directory").fields]
    for module in _submodules(folder, folder, folder):
        if _is_cloned(module.folder):
            found += (f"{module.path}/{path}" for path in untracked_in(module.folder))
    return found


def save_submodules(folder: Path, original: Path, store: Path, message: str, only: str = "") -> None:
    """Commit what is changed in each, or in the `only` one, innermost first, and keep those commits."""
    for module in _submodules(folder, original, store):
        if not _is_cloned(module.folder) or only not in ("", module.path):
            continue
        save_submodules(module.folder, module.original, store, message)
        git(module.folder, "add", "-A")
        if git(module.folder, "diff-index", "--cached", "--quiet", "HEAD", accept=(0, 1)).code:
            # A clone lacks an identity that is set for the repository alone.
            identity = {
                key: git(store, "config", key, accept=(0, 1)).line for key in ("user.name", "user.email")
            }
            config = {key: value for key, value in identity.items() if value} | NO_HOOKS
            git(module.folder, "commit", "-q", "--no-gpg-sign", "-F", "-", stdin=message, config=config)
        head = git(module.folder, "rev-parse", "HEAD").line
        if head != git(module.folder, "rev-parse", "-q", "--verify", _START, accept=(0, 1)).line:
            for keeper in filter(_is_cloned, (store, module.original)):
                _fetch(keeper, module.folder, f"+HEAD:{module.pins}/{head}")


def flatten_repositories(folder: Path, store: Path) -> None:
    """A repository that a tool made in here is no submodule, and git would commit none of its files."""
    entries = git(folder, "ls-files", "-z", "--stage", "--others", "--exclude-standard").fields
    found = {
        entry.split("\t", 1)[-1].rstrip("/")
        for entry in entries
        if entry.startswith(f"{GITLINK} ") or entry.endswith("/")
    }
    nested = sorted(path for path in found - declared_paths(folder) if _is_cloned(folder / path))
    for path in nested:
        keep_nested_history(folder / path, store)
        if (link := folder / path / ".git").is_dir():
            shutil.rmtree(link)
        else:
            link.unlink()
        git(folder, "update-index", "--force-remove", "--", path)
    if nested:
        flatten_repositories(folder, store)  # There may be more inside them.


def keep_nested_history(folder: Path, store: Path) -> None:
    if head := git(folder, "--git-dir=.git", "rev-parse", "-q", "--verify", "HEAD", accept=(0, 1, 128)).line:
        _fetch(store, folder / ".git", f"+HEAD:refs/taskplane/nested/{head}")


def declared_paths(folder: Path) -> set[str]:
    if not declares_submodules(folder):
        return set()
    listing = git(folder, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$", accept=(0, 1))
    return {entry.partition("\n")[2] for entry in listing.fields}


def embed_git_folders(record: Path) -> None:
    """Move the git folders that a worktree's record holds into their submodules, so the record can move."""
    for module in sorted((file.parent for file in record.glob("modules/**/index")), reverse=True):
        path = git(record.parent, "config", "-f", str(module / "config"), "core.worktree", accept=(0, 1)).line
        if path and (link := (module / path).resolve() / ".git").is_file():
            git(record.parent, "config", "-f", str(module / "config"), "--unset", "core.worktree")
            link.unlink()
            shutil.move(module, link)


def _submodules(folder: Path, original: Path, store: Path) -> Iterator[_Submodule]:
    if declares_submodules(folder):
        for entry in read_index(folder):
            if entry.mode == GITLINK:
                yield _Submodule(folder, entry.path, entry.object_id, original / entry.path, store)


def _clone(module: _Submodule) -> None:
    if _is_cloned(module.original):  # It needs no network, and has commits that were never pushed.
        git(module.parent, "clone", "-q", "--no-checkout", "--", str(module.original), module.path)
        return
    try:
        git(module.parent, "submodule", "update", "-q", "--init", "--checkout", "--", module.path)
    except GitError:
        if not _is_cloned(module.folder):  # Otherwise only the commit is missing, and we may have that.
            raise


def _fetch(into: Path, source: Path | str, refspec: str) -> None:
    options = ("-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
    git(into, "fetch", *options, str(source), refspec)


def _is_cloned(folder: Path) -> bool:
    return (folder / ".git").exists()
