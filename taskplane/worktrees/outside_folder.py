"""Taskplane's folder outside all projects, for clean rooms, package caches and temporary folders."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from taskplane.util.errors import UserError

_CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"  # Backup tools skip a tagged folder.


def choose_outside_folder(project_folders: Sequence[Path]) -> Path:
    """Choose a folder outside the project. The cache comes first, as temporary folders are often small."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    temporary = (Path(base, f"taskplane-{os.getuid()}") for base in ("/var/tmp", tempfile.gettempdir()))
    choices = [(cache if cache.is_absolute() else Path.home() / ".cache") / "taskplane", *temporary]
    usable = [
        folder
        for folder in map(Path.resolve, choices)
        if _can_use(folder) and not any(folder.is_relative_to(own.resolve()) for own in project_folders)
    ]
    if not usable:
        hint = "set XDG_CACHE_HOME to a folder outside the project that you can write to"
        raise UserError("there is no place outside the project in which to run its checks", hint=hint)
    # Avoid a parent's `node_modules`, from which Node would import undeclared dependencies.
    return min(usable, key=lambda folder: any((path / "node_modules").is_dir() for path in folder.parents))


def create_outside_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # The project may be private, and has secrets.
    if not _can_use(folder):
        raise UserError(f"{folder} belongs to another user", hint="set XDG_CACHE_HOME to a folder of yours")
    if not (tag := folder / "CACHEDIR.TAG").exists():
        tag.write_text(_CACHE_TAG)


def _can_use(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    is_foreign = nearest == folder and folder.stat().st_uid != os.getuid()
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK) and not is_foreign
