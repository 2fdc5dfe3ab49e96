"""Keeping what setup installed in a clean room from one check to the next, and nothing else."""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from taskplane.git.submodules import untracked_in
from taskplane.settings.models.config import Config
from taskplane.util.files import remove_path, text_if_any
from taskplane.util.globs import path_matcher
from taskplane.worktrees.python.folders import Folder, FolderContents, entry_at
from taskplane.worktrees.shell import WorktreeShell, setup_commands

# Unlike dependencies, these come from the project's own sources, and so are out of date for the next commit.
_BUILD_OUTPUT = re.compile(
    r"(^|/)(dist|build|out|lib|esm|cjs|target|generated|\.next)$|\.(so|dylib|node|o|class|[cm]?js|d\.ts)$|_pb2\.py$"
)
# Node's installers run the project's own scripts, which may build it under any name but these.
_NODE_INSTALL = re.compile(r"\b(npm|pnpm|yarn|bun)\b")
_NOT_BUILT = re.compile(
    r"(^|/)(node_modules|\.(yarn|pnp|pnpm-store|husky|env)\b.*|\.?venv|vendor|_version\.py|__pycache__)$"
    r"|\.(lockb?|log|pid|egg-info)$|-lock\.(json|yaml)$"
)
# These package managers copy a `file:` dependency from the project's own folder, whereas npm links it.
_COPYING_LOCK_FILES = ("pnpm-lock.yaml", "yarn.lock", "bun.lock")


class SetupOutput:
    def __init__(self, shell: WorktreeShell) -> None:
        self._shell = shell
        self._recorded: FolderContents = {}
        self._has_build_output = False

    def record(self, config: Config) -> None:
        """Remember the untracked files that exist right after setup."""
        self._recorded = self._untracked(config)
        self._has_build_output = self._was_built(config)

    def _was_built(self, config: Config) -> bool:
        shell = self._shell
        top_level = (path for path in self._recorded if posixpath.dirname(path) not in self._recorded)
        made = [path for path in top_level if not _NOT_BUILT.search(path)]
        if not any(map(_NODE_INSTALL.search, setup_commands(config, shell.repo, shell.workdir))):
            return any(map(_BUILD_OUTPUT.search, made))
        folders = {shell.worktree.path, shell.workdir}
        lock_files = (folder / name for folder in folders for name in _COPYING_LOCK_FILES)
        return bool(made) or any(re.search(r"[ '\"@]file:[\w.]", text_if_any(lock)) for lock in lock_files)

    def remove_leftovers(self, config: Config) -> None:
        """Remove the untracked files that setup did not make. If its output is stale, undo setup too."""
        present = self._untracked(config)
        is_intact = all(
            present.get(path) == entry or path.endswith(".log")  # A server from setup keeps logging.
            for path, entry in self._recorded.items()
        )
        if self._has_build_output or not is_intact or self._shell.is_setup_outdated(config):
            self._shell.undo_setup()
            self._recorded, self._has_build_output = {}, False
        for path in sorted(present.keys() - self._recorded.keys()):
            remove_path(self._shell.worktree.path / path)

    def _untracked(self, config: Config) -> FolderContents:
        """List untracked files, except those that `_keep_filter` matches and the folders above them."""
        root, is_kept = self._shell.worktree.path, self._keep_filter(config)
        found: FolderContents = {}
        leads_to_kept = set[str]()
        pending = untracked_in(root)
        while pending:
            path = pending.pop()
            if not (entry := entry_at(f"{root}/{path}")):
                continue
            is_folder = isinstance(entry, Folder)
            if is_kept(f"{path}/" if is_folder else path):
                leads_to_kept.update(map(str, PurePosixPath(path).parents))
                continue
            found[path] = entry
            if is_folder:
                pending += (f"{path}/{name}" for name in _names_in(root / path))
        return {path: entry for path, entry in found.items() if path not in leads_to_kept}

    def _keep_filter(self, config: Config) -> Callable[[str], bool]:
        """Match what is updated by other means: Python environments, the user's files and named caches."""
        shell, managed = self._shell, self._shell.managed_paths
        is_cache = path_matcher(config.worktrees_in(shell.repo).caches)
        project = f"{shell.workdir.relative_to(shell.worktree.path)}/"
        return lambda path: path.rstrip("/") in managed or is_cache(path.removeprefix(project))


def _names_in(folder: Path) -> Iterator[str]:
    """List a folder without `__pycache__`, since bytecode stays or goes with the files it was made from."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):  # A test of permissions may have locked it.
        folder.chmod(stat.S_IRWXU)
    return (name for name in os.listdir(folder) if name != "__pycache__")  # noqa: PTH208 - Paths are slow.
