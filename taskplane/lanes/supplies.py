"""What a worktree lacks, because git does not track it: the operator's files, and installed dependencies."""

import filecmp
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from taskplane.files import read_text
from taskplane.git.worktree import Worktree
from taskplane.settings.config import Config, Worktrees
from taskplane.settings.installers import install_commands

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


def bring_files(worktree: Worktree, original: Path, workdir: Path, settings: Worktrees) -> bool:
    """Link and copy from the operator's project in `original`. Returns whether there was anything."""
    root = worktree.repository.root
    linked = [path for pattern in settings.link_files for path in original.glob(pattern)]
    for source in linked:
        if _is_ours(target := workdir / source.relative_to(original), worktree) and not os.path.lexists(
            target
        ):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(source)
    copied = _to_copy(worktree, original, settings.copy_files)
    for path in copied:
        source, target = root / path, worktree.path / path
        if _is_ours(target, worktree) and not _is_current(source, target):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)
    return bool(linked or copied)


def _to_copy(worktree: Worktree, original: Path, patterns: Sequence[str]) -> list[str]:
    repository = worktree.repository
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


def _is_ours(target: Path, worktree: Worktree) -> bool:
    """Behind a link lies the operator's own file."""
    return target.parent.resolve().is_relative_to(worktree.path.resolve())


def _is_current(source: Path, target: Path) -> bool:
    if source.is_symlink() or target.is_symlink():
        return target.is_symlink() and target.resolve() == source.resolve()
    return target.is_file() and filecmp.cmp(source, target)
