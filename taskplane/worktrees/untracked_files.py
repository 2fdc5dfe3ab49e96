"""Links and copies untracked files, such as `.env` and `node_modules`, from the checkout into a worktree."""

import filecmp
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import literal_pathspecs
from taskplane.settings.models.orchestrator import WorktreeSettings
from taskplane.util.files import read_text, remove_path
from taskplane.util.redaction import learn_secrets

INCLUDE_FILE = ".worktreeinclude"
_TOOL_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".astro", ".vue-global-types")
_RUN_FOLDERS = (".worktrees/", ".pi/runtime/")


@dataclass(frozen=True)
class UntrackedFiles:
    """The files that a worktree gets from the checkout, relative to the worktree's root."""

    linked: Sequence[str] = ()
    copied: Sequence[str] = ()

    @property
    def paths(self) -> list[str]:
        return [*self.linked, *self.copied]


def link_and_copy(
    worktree: PrivateWorktree, original: Path, settings: WorktreeSettings, venvs: Sequence[Path]
) -> UntrackedFiles:
    """Link and copy the configured files from the project folder `original` in the user's checkout.

    Nothing is copied into the worktree's `venvs`, as a copied script would run the user's Python.
    """
    root = worktree.checkout
    sources = (path for pattern in settings.link_files for path in original.glob(pattern))
    to_link = (source.relative_to(root).as_posix() for source in sources)
    linked = [path for path in to_link if _link(worktree, path)]
    to_copy = _files_to_copy(worktree, original, settings.copy_files)
    copied = [
        path
        for path in worktree.sandbox.without_hidden(root, to_copy)
        if not any(map((worktree.path / path).is_relative_to, venvs)) and _copy(worktree, path)
    ]
    learn_secrets(root / path for path in (*linked, *copied))
    return UntrackedFiles(linked, copied)


def restore_missing_files(worktree: PrivateWorktree, files: UntrackedFiles) -> None:
    """Restore the files that `git clean -x` has deleted, or that `git stash -a` has emptied."""
    for path in files.linked:
        _link(worktree, path)
    for path in files.copied:
        target = worktree.path / path
        if (worktree.checkout / path).exists() and not (target.exists() and target.stat().st_size):
            _copy(worktree, path)


def _link(worktree: PrivateWorktree, path: str) -> bool:
    """Link a path unless git tracks it. Return whether the link exists."""
    source, target = worktree.checkout / path, worktree.path / path
    if not _is_inside(target, worktree):
        return False
    if source.name == "node_modules":
        is_tracked = worktree.git("ls-files", "--", *literal_pathspecs([path])).stdout
        return not is_tracked and _link_packages(source, target, _own_packages(source, worktree))
    if not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(source)
    return target.is_symlink() and target.readlink() == source


def _packages(modules: Path) -> list[Path]:
    """List the packages in a `node_modules` folder, as `name` or `@scope/name`."""
    tops = sorted(modules.iterdir()) if modules.is_dir() else []
    packages: list[Path] = []
    for top in tops:
        packages += top.glob("*") if top.name.startswith("@") else [top]
    return [package.relative_to(modules) for package in packages]


def _own_packages(modules: Path, worktree: PrivateWorktree) -> dict[Path, Path]:
    """Map each link to one of the project's own packages to that package's folder in the worktree."""
    checkout, own = worktree.checkout.resolve(), {}
    for name in _packages(modules):
        if (modules / name).is_symlink():
            real = Path(os.path.realpath(modules / name))
            if real.is_relative_to(checkout) and "node_modules" not in real.relative_to(checkout).parts:
                own[name] = worktree.path / real.relative_to(checkout)
    return own


def _link_packages(source: Path, target: Path, own: Mapping[Path, Path]) -> bool:
    """Link packages one by one. The project's own lead to the worktree, and tools can write their caches."""
    remove_path(target)
    for name in _packages(source):
        if name.parts[0] not in _TOOL_CACHES:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).symlink_to(own.get(name, source / name))
    return True


def _copy(worktree: PrivateWorktree, path: str) -> bool:
    """Copy a file unless its copy is up to date. Return whether the copy exists."""
    source, target = worktree.checkout / path, worktree.path / path
    if not _is_inside(target, worktree):
        return False
    if not _is_current(source, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        if source.is_symlink():
            target.symlink_to(source.readlink())
        else:
            target.touch(0o600)  # Make the file private before it has any content.
            shutil.copyfile(source, target)
            os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
    if not target.is_symlink():
        target.chmod(_mode_of_copy(source, target, worktree.checkout))
    return True


def _mode_of_copy(source: Path, target: Path, root: Path) -> int:
    """Return the source's mode, less what its folders deny to others. The copy's folders may deny nothing."""
    status = source.stat()
    mode = stat.S_IMODE(status.st_mode)
    for folder in source.relative_to(root).parents:
        folder_mode = (root / folder).stat().st_mode
        if not folder_mode & stat.S_IXOTH:
            mode &= ~stat.S_IRWXO
        if not folder_mode & stat.S_IXGRP:
            mode &= ~stat.S_IRWXG
    return mode if status.st_gid == target.stat().st_gid else mode & ~stat.S_IRWXG


def _files_to_copy(worktree: PrivateWorktree, original: Path, patterns: Sequence[str]) -> list[str]:
    repository = worktree.original
    paths = set(repository.untracked(original, patterns))
    for folder in {repository.root, original}:
        if (folder / INCLUDE_FILE).is_file():
            lines = [line.strip() for line in read_text(folder / INCLUDE_FILE).splitlines()]
            included = [line for line in lines if line and not line.startswith("#")]
            paths |= repository.ignored(repository.untracked(folder, included))
    if paths:  # Do not overwrite a file that a task has added to git.
        paths -= set(worktree.git("ls-files", "-z").fields)
    files = (path for path in paths if not path.endswith("/"))
    return [path for path in files if not any(f"/{folder}" in f"/{path}" for folder in _RUN_FOLDERS)]


def _is_inside(target: Path, worktree: PrivateWorktree) -> bool:
    """Return False if a linked folder leads out of the worktree, where the user's own files are."""
    return target.parent.resolve().is_relative_to(worktree.path.resolve())


def _is_current(source: Path, target: Path) -> bool:
    if source.is_symlink() or target.is_symlink():
        return target.is_symlink() and target.resolve() == source.resolve()
    return target.is_file() and filecmp.cmp(source, target)
