"""Finding the task folders of an area. `orch-status` uses this module, so it does not import the parser."""

import os
import posixpath
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from taskplane.tasks.task import DONE_FILE, PROMPT_FILE
from taskplane.util.errors import Problem

if TYPE_CHECKING:  # `orch-status` lists folders, and the parser's imports would take it past its target.
    from taskplane.tasks.parse.prompt import Prompt

ARCHIVE = "archive"


@dataclass(eq=False)
class TaskFolder:
    """A folder that holds a task, or once did, with the problems found in it."""

    path: str
    area: str
    id: str | None
    done: bool
    archived: bool = False
    prompt: "Prompt | None" = None  # None if PROMPT.md is unreadable, or is archived and was not needed.
    error: Problem | None = None
    pending_errors: list[Problem] = field(default_factory=list)  # They count only while the task is pending.
    warnings: list[Problem] = field(default_factory=list)

    @property
    def prompt_file(self) -> str:
        return f"{self.path}/{PROMPT_FILE}"


@dataclass(eq=False)
class ScannedArea:
    """A directory of task folders, as it was found on disk."""

    name: str
    folder: str
    task_folders: list[TaskFolder] = field(default_factory=list)
    error: Problem | None = None
    warnings: list[Problem] = field(default_factory=list)


def relative_folder(root: Path, path: Path) -> str | None:
    """Return `path` relative to the project root, following links, or None if it is outside the project."""
    real, root = Path(os.path.realpath(path)), root.resolve()
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


def pending_folders(root: Path, area: str, besides: Collection[str]) -> list[str]:
    """List the folders of an area's unfinished tasks, without reading any file."""
    found = []
    with suppress(OSError):
        if not (folder := relative_folder(root, root / area)):
            return []
        for child in subfolders(root / folder):
            path = posixpath.normpath(f"{folder}/{child.name}")
            is_task = path not in besides and os.access(root / path / PROMPT_FILE, os.F_OK)
            if is_task and not os.access(root / path / DONE_FILE, os.F_OK):
                found.append(path)
    return found


def subfolders(path: Path) -> list[os.DirEntry[str]]:
    with os.scandir(path) as entries:
        folders = [entry for entry in entries if not entry.name.startswith(".") and entry.is_dir()]
    return sorted(folders, key=lambda entry: entry.name)
