"""Finds where a Python project declares its test dependencies, and the installer for each lock file."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
