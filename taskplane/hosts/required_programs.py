"""Checks for git and tmux. Each returns the version found, or raises if the program is missing or old."""

import re
import subprocess

from taskplane.util.errors import UserError


def check_git() -> str:
    return _check_program(["git", "--version"], (2, 38))


def check_tmux() -> str:
    return _check_program(["tmux", "-V"], (3, 2))


def _check_program(command: list[str], minimum: tuple[int, int]) -> str:
    hint = f"install {command[0]} {minimum[0]}.{minimum[1]} or later with your package manager"
    try:
        found = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout.strip()
    except OSError:
        raise UserError(f"{command[0]} is not installed", hint=hint) from None
    # A development build may have no version number.
    if (version := re.search(r"(\d+)\.(\d+)", found)) and tuple(map(int, version.groups())) < minimum:
        raise UserError(f"{found} is too old", hint=hint)
    return found
