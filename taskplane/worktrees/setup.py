"""What a worktree lacks, because git does not track it: the operator's files, and installed dependencies."""

import filecmp
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import literal
from taskplane.settings.detection.installers import install_commands
from taskplane.settings.models.config import Config, Worktrees
from taskplane.util.files import read_text
from taskplane.util.redaction import learn_secrets
from taskplane.worktrees.python.folders import remove

INCLUDE_FILE = ".worktreeinclude"
_RUN_FILES = (".worktrees/", ".pi/runtime/")


def setup_commands(config: Config, repo: str, workdir: Path) -> list[str]:
    if (own := config.of_repo(repo).setup) is not None:
        return list(own)
    warm = config.orchestrator.pre_warm
    detected = install_commands(workdir) if warm.auto_detect else []
    named = [command for name, command in warm.commands.items() if name not in warm.always]
    return list(dict.fromkeys([*detected, *named, *config.orchestrator.worktrees.setup]))


def warm_ups(config: Config, repo: str) -> list[str]:
    """What runs before every use. Like all of `preWarm`, it gives way to a repository's own setup."""
    warm = config.orchestrator.pre_warm
    return [warm.commands.get(name, name) for name in warm.always if config.of_repo(repo).setup is None]


@dataclass(frozen=True)
class UsersFiles:
    """Those that a worktree gets from the checkout, by their paths from its root."""

    linked: Sequence[str] = ()
    copied: Sequence[str] = ()

    @property
    def paths(self) -> list[str]:
        return [*self.linked, *self.copied]


def bring_files(
    worktree: PrivateWorktree, original: Path, settings: Worktrees, environments: Sequence[Path]
) -> UsersFiles:
    """Link and copy from the user's project in `original`.

    Nothing is copied into the worktree's Python `environments`: a script from the user's would run theirs.
    """
    root = worktree.checkout
    sources = (path for pattern in settings.link_files for path in original.glob(pattern))
    linked = [path for source in sources if _link(worktree, path := source.relative_to(root).as_posix())]
    copied = [
        path
        for path in _to_copy(worktree, original, settings.copy_files)
        if not any(map((worktree.path / path).is_relative_to, environments)) and _copy(worktree, path)
    ]
    learn_secrets(root / path for path in (*linked, *copied))
    return UsersFiles(linked, copied)


def bring_missing(worktree: PrivateWorktree, files: UsersFiles) -> None:
    """After `git clean -x`, or a `git stash -a` that has emptied the copies."""
    for path in files.linked:
        _link(worktree, path)
    for path in files.copied:
        target = worktree.path / path
        if (worktree.checkout / path).exists() and not (target.exists() and target.stat().st_size):
            _copy(worktree, path)


def _link(worktree: PrivateWorktree, path: str) -> bool:
    """Returns whether the link is there. A file that git tracks stays."""
    source, target = worktree.checkout / path, worktree.path / path
    if not _is_ours(target, worktree):
        return False
    if source.name == "node_modules" and (own := _own_packages(source, worktree)):
        is_tracked = worktree.git("ls-files", "--", *literal([path])).stdout
        return not is_tracked and _link_packages(source, target, own)
    if not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(source)
    return target.is_symlink() and target.readlink() == source


def _packages(modules: Path) -> list[Path]:
    """From `modules`, each with its scope."""
    tops = sorted(modules.iterdir()) if modules.is_dir() else []
    found = (each for top in tops for each in (top.glob("*") if top.name.startswith("@") else [top]))
    return [each.relative_to(modules) for each in found]


def _own_packages(modules: Path, worktree: PrivateWorktree) -> dict[Path, Path]:
    """The links to the project's own packages, each with the worktree's folder that it should lead to."""
    checkout, links = (
        worktree.checkout.resolve(),
        (each for each in _packages(modules) if (modules / each).is_symlink()),
    )
    real = {name: Path(os.path.realpath(modules / name)) for name in links}
    inside = {
        name: path.relative_to(checkout) for name, path in real.items() if path.is_relative_to(checkout)
    }
    return {name: worktree.path / path for name, path in inside.items() if "node_modules" not in path.parts}


def _link_packages(source: Path, target: Path, own: Mapping[Path, Path]) -> bool:
    """One by one, or the worktree would import its own packages from the user's checkout."""
    remove(target)
    for name in _packages(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).symlink_to(own.get(name, source / name))
    return True


def _copy(worktree: PrivateWorktree, path: str) -> bool:
    """Returns whether the copy is there."""
    source, target = worktree.checkout / path, worktree.path / path
    if not _is_ours(target, worktree):
        return False
    if not _is_current(source, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        if source.is_symlink():
            target.symlink_to(source.readlink())
        else:
            target.touch(0o600)  # Before it has any content.
            shutil.copyfile(source, target)
            os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
    if not target.is_symlink():
        target.chmod(_mode_of_copy(source, target, worktree.checkout))
    return True


def _mode_of_copy(source: Path, target: Path, root: Path) -> int:
    """The original's, less what its folders deny to other users. The copy's folders may deny nothing."""
    about = source.stat()
    mode = stat.S_IMODE(about.st_mode)
    for folder in (each.stat() for each in source.parents if each.is_relative_to(root)):
        if not folder.st_mode & stat.S_IXOTH:
            mode &= ~stat.S_IRWXO
        if not folder.st_mode & stat.S_IXGRP:
            mode &= ~stat.S_IRWXG
    return mode if about.st_gid == target.stat().st_gid else mode & ~stat.S_IRWXG


def _to_copy(worktree: PrivateWorktree, original: Path, patterns: Sequence[str]) -> list[str]:
    repository = worktree.original
    paths = set(repository.untracked(original, patterns))
    for folder in {repository.root, original}:
        if (folder / INCLUDE_FILE).is_file():
            lines = [line.strip() for line in read_text(folder / INCLUDE_FILE).splitlines()]
            paths |= repository.ignored(
                repository.untracked(folder, [line for line in lines if line[:1] not in "#"])
            )
    if paths:  # What a task has added to git since is the task's.
        paths -= set(worktree.git("ls-files", "-z").fields)
    return [
        path
        for path in paths
        if not path.endswith("/") and not any(f"/{own}" in f"/{path}" for own in _RUN_FILES)
    ]


def _is_ours(target: Path, worktree: PrivateWorktree) -> bool:
    """Behind a link lies the operator's own file."""
    return target.parent.resolve().is_relative_to(worktree.path.resolve())


def _is_current(source: Path, target: Path) -> bool:
    if source.is_symlink() or target.is_symlink():
        return target.is_symlink() and target.resolve() == source.resolve()
    return target.is_file() and filecmp.cmp(source, target)
