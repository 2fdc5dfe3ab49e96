"""Where a Python project declares what its tests need."""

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
class Dependencies:
    is_package: bool
    extras: list[str]
    groups: list[str]
    files: list[str]  # Requirements files.
    has_pytest: bool  # Whether any of these seems to name it.


def dependency_choices(root: Path) -> list[Dependencies]:
    """Those that are named for tests; then those for development too, which take longer to install."""
    return [_dependencies(root, names) for names in (_FOR_TESTS, _FOR_TESTS + _FOR_DEVELOPMENT)]


def poetry_groups(root: Path) -> list[str]:
    manifest = _manifest(root)
    return [*_table(manifest, "tool", "poetry", "group"), *_table(manifest, "dependency-groups")]


def _dependencies(root: Path, names: tuple[str, ...]) -> Dependencies:
    manifest, legacy = _manifest(root), file_text(root, "setup.cfg") + file_text(root, "setup.py")
    declared = _table(manifest, "project", "optional-dependencies") | _table(
        manifest, "tool", "poetry", "extras"
    )
    in_legacy = legacy.partition("extras_require")[2]
    extras = [
        name
        for name in names
        if name in declared or re.search(rf"(^{name} *=|['\"]{name}['\"] *:)", in_legacy, re.M)
    ]
    groups = {name: each for name, each in _table(manifest, "dependency-groups").items() if name in names}
    named = (each.format(name) for name in names for each in _REQUIREMENTS + _REQUIREMENTS_IN_FOLDERS)
    files = [name for name in ("requirements.txt", *named) if (root / name).is_file()]
    listed = [*(declared.get(name, in_legacy) for name in extras), *groups.values()]
    listed += (file_text(root, name) for name in files)
    is_package = bool(manifest.keys() & {"project", "build-system"}) or (root / "setup.py").is_file()
    return Dependencies(is_package, extras, list(groups), files, "pytest" in str(listed))


def _manifest(root: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file_text(root, "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {}  # The installer's own message says more.


def _table(data: Any, *names: str) -> dict[str, Any]:
    for name in names:
        data = data.get(name) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
