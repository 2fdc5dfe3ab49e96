"""What a repository's files suggest for its checks and its worktrees, before anything is tried."""

from contextlib import suppress
from pathlib import Path

from taskplane.cli.init.ignored import Ignored
from taskplane.git.repository import Repository
from taskplane.settings.detection.commands import VENV_NAMES, detect_test_commands, makefile_names
from taskplane.settings.detection.installers import INSTALLERS, lock_files
from taskplane.settings.detection.starter_config import Toolchain
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import RepoRoot


def detect_toolchain(root: Path) -> tuple[Toolchain, list[Problem]]:
    """With a warning for each file that could not be read."""
    commands, warnings = detect_test_commands(root)
    if not commands:
        return Toolchain(), warnings
    locks, ignored, environments = lock_files(root), set[str](), list[str]()
    with suppress(UserError):  # There may be no repository yet.
        environments = [each for each in Ignored(root).environments if makefile_names(root, each)]
        ignored = Repository(RepoRoot(root)).ignored(locks) - Ignored(root).tracked if locks else set()
    # No worktree has an ignored lock file, so none would see that there is anything to install.
    setup = (INSTALLERS[name].unlocked if name in ignored else INSTALLERS[name].locked for name in locks)
    toolchain = Toolchain(
        commands,
        installs=bool(locks) and not ignored,
        setup=tuple(dict.fromkeys(setup)) if ignored else None,
        environments=tuple(each for each in environments if each not in VENV_NAMES),
        caches=("target/",) if (root / "Cargo.toml").is_file() else (),
    )
    return toolchain, warnings
