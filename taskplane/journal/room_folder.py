"""Where clean rooms go: a place from which no tool finds the user's files by searching parent folders."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from taskplane.errors import UserError

_CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"  # Backup tools skip a folder that has it.


def choose_room_folder(users_folders: Sequence[Path]) -> Path:
    """The user's cache folder if it will do, as temporary folders are often small or in memory."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    temporary = (Path(each, f"taskplane-{os.getuid()}") for each in ("/var/tmp", tempfile.gettempdir()))
    choices = [(cache if cache.is_absolute() else Path.home() / ".cache") / "taskplane/checks", *temporary]
    usable = [
        folder
        for folder in map(Path.resolve, choices)
        if _can_use(folder) and not any(folder.is_relative_to(each.resolve()) for each in users_folders)
    ]
    if not usable:
        hint = "set XDG_CACHE_HOME to a folder outside the project that you can write to"
        raise UserError("there is no place outside the project in which to run its checks", hint=hint)
    # Node would import from there whatever the project forgot to declare.
    return min(usable, key=lambda folder: any((each / "node_modules").is_dir() for each in folder.parents))


def create_room_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # The project may be private, and has secrets.
    if not _can_use(folder):
        raise UserError(f"{folder} belongs to another user", hint="set XDG_CACHE_HOME to a folder of yours")
    if not (tag := folder / "CACHEDIR.TAG").exists():
        tag.write_text(_CACHE_TAG)


def _can_use(folder: Path) -> bool:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))  # noqa: PTH110
    is_foreign = nearest == folder and folder.stat().st_uid != os.getuid()
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK) and not is_foreign
