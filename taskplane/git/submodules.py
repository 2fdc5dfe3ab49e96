"""Submodules and nested repositories in Taskplane's worktrees.

Each submodule is a clone that is deleted with its worktree. Commits made in it are therefore copied to the
user's repository (`store`), where other worktrees fetch them, and to the user's copy of the submodule.
"""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import NO_HOOKS, NO_PUSH, GitError, git
from taskplane.git.index import GITLINK, read_index

_START_REF = "refs/taskplane/start"


@dataclass(frozen=True)
class _Submodule:
    parent: Path
    path: str
    commit: str
    original: Path  # The submodule's folder in the user's checkout, which may not be cloned.
    store: Path

    @property
    def folder(self) -> Path:
        return self.parent / self.path

    @property
    def ref_prefix(self) -> str:
        name = hashlib.sha256(bytes(self.original.relative_to(self.store))).hexdigest()[:8]
        return f"refs/taskplane/submodules/{name}"


def declares_submodules(folder: Path) -> bool:
    return (folder / ".gitmodules").is_file()


def check_out_submodules(folder: Path, original: Path, store: Path) -> None:
    for module in _submodules(folder, original, store):
        if not _is_cloned(module.folder):
            _clone(module)
            git(module.folder, "config", *NO_PUSH)  # Its `origin` may be the user's own copy.
        _fetch(module.folder, store, f"+{module.ref_prefix}/*:{module.ref_prefix}/*")
        sources = (module.original, "origin") if _is_cloned(module.original) else ("origin",)
        for source in sources:
            if git(module.folder, "cat-file", "-e", module.commit, accept=(0, 1, 128)).code:
                with suppress(GitError):  # If no source has the commit, the checkout below fails.
                    _fetch(module.folder, source, module.commit)
        try:
            git(module.folder, "checkout", "-qf", "--detach", module.commit, config=NO_HOOKS)
        except GitError as error:
            raise GitError(f"submodule {module.path}: {error}") from None
        git(module.folder, "clean", "-qffd")
        git(module.folder, "update-ref", _START_REF, "HEAD")
        check_out_submodules(module.folder, module.original, store)


def untracked_in(folder: Path) -> list[str]:
    """List untracked and ignored paths, also in submodules. A folder with no tracked file is one entry."""
    found = [path.rstrip("/") for path in git(folder, "ls-files", "-z", "--others", "--directory").fields]
    for module in _submodules(folder, folder, folder):
        if _is_cloned(module.folder):
            found += (f"{module.path}/{path}" for path in untracked_in(module.folder))
    return found


def save_submodules(folder: Path, original: Path, store: Path, message: str, only: str = "") -> None:
    """Commit the changes in every submodule (or in `only`), innermost first, and copy the commits out."""
    for module in _submodules(folder, original, store):
        if not _is_cloned(module.folder) or only not in ("", module.path):
            continue
        save_submodules(module.folder, module.original, store, message)
        git(module.folder, "add", "-A")
        if git(module.folder, "diff-index", "--cached", "--quiet", "HEAD", accept=(0, 1)).code:
            # A clone does not inherit an identity from the repository's local config.
            keys = ("user.name", "user.email")
            identity = {key: git(store, "config", key, accept=(0, 1)).line for key in keys}
            config = {key: value for key, value in identity.items() if value} | NO_HOOKS
            git(module.folder, "commit", "-q", "--no-gpg-sign", "-F", "-", stdin=message, config=config)
        head = git(module.folder, "rev-parse", "HEAD").line
        if head != git(module.folder, "rev-parse", "-q", "--verify", _START_REF, accept=(0, 1)).line:
            for destination in filter(_is_cloned, (store, module.original)):
                _fetch(destination, module.folder, f"+HEAD:{module.ref_prefix}/{head}")


def flatten_repositories(folder: Path, store: Path) -> None:
    """Turn nested repositories that are not submodules into plain folders, so git commits their files."""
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


def embed_git_folders(admin_dir: Path) -> None:
    """Move the submodules' git folders out of a worktree's `admin_dir`, so that `admin_dir` can move."""
    for module in sorted((file.parent for file in admin_dir.glob("modules/**/index")), reverse=True):
        config = ("config", "-f", str(module / "config"))
        path = git(admin_dir.parent, *config, "core.worktree", accept=(0, 1)).line
        if path and (link := (module / path).resolve() / ".git").is_file():
            git(admin_dir.parent, *config, "--unset", "core.worktree")
            link.unlink()
            shutil.move(module, link)


def _submodules(folder: Path, original: Path, store: Path) -> Iterator[_Submodule]:
    if declares_submodules(folder):
        for entry in read_index(folder):
            if entry.mode == GITLINK:
                yield _Submodule(folder, entry.path, entry.object_id, original / entry.path, store)


def _clone(module: _Submodule) -> None:
    if _is_cloned(module.original):  # The user's copy needs no network, and has unpushed commits.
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
