"""Whether there is room to work."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from taskplane.errors import UserError

FULL_BYTES = 32 << 20  # With less, a failure may be the disk's. Some file systems refuse writes before zero.
ROOM_BYTES = 2 * FULL_BYTES


def full_disk(folders: Iterable[Path], needed: int = FULL_BYTES) -> Path | None:
    """The first folder that has less room than that."""
    return next((each for each in folders if each.exists() and shutil.disk_usage(each).free < needed), None)


def check_room(folder: Path) -> None:
    if full_disk([folder]):
        raise UserError(f"the disk that holds {folder} is full", hint="make room, then try again")
