"""Finds where a Python project declares its test dependencies, and the installer for each lock file."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from taskplane.settings.detection.commands import file_text

_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPMENT = ("dev", "develop", "development")
_REQUIREMENTS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt")
_REQUIREMENTS_IN_FOLDERS = ("requirements/{}.txt", "{}/requirements.txt")


@dataclass(frozen=True)
class PythonDependencies:
    is_package: bool
    extras: list[str]
    groups: list[str]
    files: list[str]  # Requirements files.
    has_pytest: bool  # Whether any of the extras, groups or files seems to name pytest.


def dependency_choices(root: Path) -> list[PythonDependencies]:
    """Return two sets to try: the test dependencies, then those with the slower development ones added."""
    return [_dependencies(root, names) for names in (_FOR_TESTS, _FOR_TESTS + _FOR_DEVELOPMENT)]


def poetry_groups(root: Path) -> list[str]:
    pyproject = _pyproject(root)
    return [*_table(pyproject, "tool", "poetry", "group"), *_table(pyproject, "dependency-groups")]


def _dependencies(root: Path, names: tuple[str, ...]) -> PythonDependencies:
    pyproject, legacy = _pyproject(root), file_text(root, "setup.cfg") + file_text(root, "setup.py")
    poetry_extras = _table(pyproject, "tool", "poetry", "extras")
    declared = _table(pyproject, "project", "optional-dependencies") | poetry_extras
    legacy_extras = legacy.partition("extras_require")[2]
    extras = [
        name
        for name in names
        if name in declared or re.search(rf"(^{name} *=|['\"]{name}['\"] *:)", legacy_extras, re.M)
    ]
    groups = {name: group for name, group in _table(pyproject, "dependency-groups").items() if name in names}
    named = (form.format(name) for name in names for form in _REQUIREMENTS + _REQUIREMENTS_IN_FOLDERS)
    files = [name for name in ("requirements.txt", *named) if (root / name).is_file()]
    listed = [*(declared.get(name, legacy_extras) for name in extras), *groups.values()]
    listed += (file_text(root, name) for name in files)
    is_package = bool(pyproject.keys() & {"project", "build-system"}) or (root / "setup.py").is_file()
    return PythonDependencies(is_package, extras, list(groups), files, "pytest" in str(listed))


def _pyproject(root: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file_text(root, "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {}  # The installer's own message says more.


def _table(data: Any, *names: str) -> dict[str, Any]:
    for name in names:
        data = data.get(name) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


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
