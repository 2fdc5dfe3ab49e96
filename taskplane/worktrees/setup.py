"""Chooses the commands that install a worktree's dependencies."""

from pathlib import Path

from taskplane.settings.detection.installers import install_commands
from taskplane.settings.models.config import Config


def setup_commands(config: Config, repo: str, workdir: Path) -> list[str]:
    if (own := config.of_repo(repo).setup) is not None:
        return list(own)
    pre_warm = config.orchestrator.pre_warm
    detected = install_commands(workdir) if pre_warm.auto_detect else []
    named = [command for name, command in pre_warm.commands.items() if name not in pre_warm.always]
    return list(dict.fromkeys([*detected, *named, *config.orchestrator.worktrees.setup]))


def warm_ups(config: Config, repo: str) -> list[str]:
    """Return the commands that run before every use. A repository's own setup replaces all of `preWarm`."""
    if config.of_repo(repo).setup is not None:
        return []
    pre_warm = config.orchestrator.pre_warm
    return [pre_warm.commands.get(name, name) for name in pre_warm.always]
