"""Withholding the environment variables that look like secrets."""

import os
import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from taskplane.util.redaction import is_secret_variable, without_url_credentials

# Without such a variable, an installer would take a private package's name to the public registry.
_REGISTRY = re.compile(r".*(INDEX|REGISTRY|GOPROXY).*", re.IGNORECASE)
_PROXY = re.compile(r"(https?|all)_proxy", re.IGNORECASE)  # The network stays open, even behind a password.
_SESSION = ("TMUX", "TMUX_PANE", "TMUX_TMPDIR", "GIT_ASKPASS", "SSH_ASKPASS")


def withheld_names(environment: Mapping[str, str], passed: Collection[str]) -> list[str]:
    """Return the secret-looking variables that match none of the `passed` names, which may have a `*`."""
    secret = (name for name, value in environment.items() if is_secret_variable(name, value))
    return sorted(name for name in secret if not (_PROXY.fullmatch(name) or _matches(name, passed)))


def without_secrets(environment: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    withheld = withheld_names(environment, passed)
    kept = {name: value for name, value in environment.items() if name not in (*withheld, *_SESSION)}
    for name in withheld:
        stripped = without_url_credentials(environment[name])
        if _REGISTRY.fullmatch(name) and not is_secret_variable(name, stripped):
            kept[name] = stripped
        elif name.startswith("GIT_CONFIG_"):  # Git refuses to run if a numbered setting is missing.
            kept[name] = "taskplane.withheld" if name.startswith("GIT_CONFIG_KEY_") else ""
    return kept


def secret_files(environment: Mapping[str, str], passed: Collection[str]) -> tuple[list[Path], list[Path]]:
    """Return the files that withheld variables name, such as ssh-agent's socket, and those of passed ones."""
    withheld: list[Path] = []
    allowed: list[Path] = []
    for name, value in environment.items():
        if not (value.startswith("/") and is_secret_variable(name, value)):
            continue
        if _matches(name, passed):
            allowed.append(Path(value))
        elif not os.path.isdir(value):  # noqa: PTH112 (It raises no error for a value that is no path.)
            withheld.append(Path(value))
    return withheld, allowed


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
