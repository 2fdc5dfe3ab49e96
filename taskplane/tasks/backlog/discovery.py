"""Finding the task folders of an area. No file is read here, and the parser is not imported."""

import os
import posixpath
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.tasks.parse.prompt import Prompt
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE
from taskplane.util.errors import Problem

ARCHIVE = "archive"


@dataclass(eq=False)
class Packet:
    """A folder that holds a task, or once did."""

    folder: str
    area: str
    id: str | None
    done: bool
    archived: bool = False
    prompt: "Prompt | None" = None  # None if it cannot be read, or is archived and need not be.
    error: Problem | None = None
    faults: list[Problem] = field(default_factory=list)  # They matter only while it is pending.
    warnings: list[Problem] = field(default_factory=list)

    @property
    def file(self) -> str:
        return f"{self.folder}/{PROMPT_FILE}"


@dataclass(eq=False)
class Area:
    name: str
    folder: str
    packets: list[Packet] = field(default_factory=list)
    error: Problem | None = None
    warnings: list[Problem] = field(default_factory=list)


def relative_folder(root: Path, path: Path) -> str | None:
    """`path` from the project's root, with links followed; None if it is outside."""
    real, root = Path(os.path.realpath(path)), root.resolve()
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


def pending_folders(root: Path, area: str, besides: Collection[str]) -> list[str]:
    """The folders of an area's unfinished tasks, by their names alone."""
    found = []
    with suppress(OSError):
        folder = relative_folder(root, root / area)
        for child in subfolders(root / folder) if folder else ():
            if (inner := posixpath.normpath(f"{folder}/{child.name}")) not in besides:
                is_task = os.access(root / inner / PROMPT_FILE, os.F_OK)
                found += [inner] if is_task and not os.access(root / inner / DONE_FILE, os.F_OK) else []
    return found


def subfolders(path: Path) -> list[os.DirEntry[str]]:
    with os.scandir(path) as entries:
        folders = [entry for entry in entries if not entry.name.startswith(".") and entry.is_dir()]
    return sorted(folders, key=lambda entry: entry.name)
