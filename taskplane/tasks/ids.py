"""The syntax of task IDs."""

import posixpath
import re
from collections.abc import Iterable

_WORD = r"[A-Za-z][A-Za-z0-9]{0,15}"
# Matches TP-001, US-FB-001, test-001, TP-012a and TP-1.2. The bounds keep an ID short enough for a ref.
ID = rf"{_WORD}(?:-{_WORD}){{0,2}}-[0-9]{{1,14}}(?:\.[0-9]{{1,3}}){{0,2}}[A-Za-z]?(?![A-Za-z0-9])"
_LEADING = re.compile(ID)
_NUMBERED = re.compile(r"(.+?)-([0-9]+)")


def leading_id(text: str) -> str | None:
    """Return the ID that `text` starts with, made safe for refs and file names."""
    match = _LEADING.match(text)
    return match[0].replace(".", "-") if match else None


def split_id(task_id: str) -> tuple[str, str]:
    """Split an ID into its upper-case prefix and the digits after the prefix."""
    match = _NUMBERED.match(task_id)
    return (match[1].upper(), match[2]) if match else (task_id.upper(), "")


def folder_ids(folders: Iterable[str]) -> set[str]:
    """Return the task IDs that the folders' names start with."""
    return set(filter(None, (leading_id(posixpath.basename(folder)) for folder in folders)))
