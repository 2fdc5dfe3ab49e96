"""The command that installs a project's dependencies, for each kind of lock file."""

from pathlib import Path
from typing import NamedTuple


class Installer(NamedTuple):
    locked: str  # It installs exactly what the lock file says, or fails.
    unlocked: str  # It also works if the lock file is missing or outdated.


_BUN = Installer("bun install --frozen-lockfile", "bun install --no-save")
INSTALLERS = {
    "package-lock.json": Installer("npm ci", "npm install --no-save"),
    "pnpm-lock.yaml": Installer("pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile"),
    "yarn.lock": Installer("yarn install --frozen-lockfile", "yarn install"),
    "bun.lock": _BUN,
    "bun.lockb": _BUN,
    "uv.lock": Installer("uv sync --frozen", "uv sync"),
    "poetry.lock": Installer("poetry install", "poetry lock && poetry install"),
    "Cargo.lock": Installer("cargo fetch --locked", "cargo fetch"),
    "go.sum": Installer("go mod download", "go mod download"),
    "Gemfile.lock": Installer("bundle install", "bundle install"),
}


def lock_files(root: Path) -> list[str]:
    return [name for name in INSTALLERS if (root / name).is_file()]


def install_commands(root: Path) -> list[str]:
    return list(dict.fromkeys(INSTALLERS[name].locked for name in lock_files(root)))


def unlocked_install(program: str) -> str:
    """Return the install command of a package manager, such as `pnpm`, that needs no current lock file."""
    return next(unlocked for locked, unlocked in INSTALLERS.values() if locked.startswith(f"{program} "))
