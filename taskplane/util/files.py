"""Reading, replacing and locking files."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from taskplane.util.errors import UserError
from taskplane.util.text import with_newlines

MAX_TEXT_BYTES = 2 * 1024 * 1024


def read_text(path: Path | str, errors: str = "strict") -> str:
    """With any byte-order mark dropped, and line ends as newlines."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - a Path takes longer to make than a prompt to read.
            content = file.read(MAX_TEXT_BYTES + 1)  # A device or a pipe does not tell its size.
        if len(content) > MAX_TEXT_BYTES:
            hint = "move what is long to another file, and name that"
            raise UserError(f"{path}: larger than the limit of {MAX_TEXT_BYTES >> 20} MiB", hint=hint)
        return with_newlines(content.decode("utf-8-sig", errors))
    except UnicodeDecodeError as error:
        lines = with_newlines(error.object[: error.start].decode()).split("\n")
        message = f"{path}:{len(lines)}: not UTF-8 text (column {len(lines[-1]) + 1})"
        raise UserError(message, hint="save the file as UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def text_if_any(path: Path) -> str:
    """Empty if there is no such file. For git's own files, which have no limit and need not be UTF-8."""
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def last_text(file: IO[bytes], size: int) -> str:
    """Of an open file's last `size` bytes."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    return file.read(size).decode(errors="replace")


def replace_text(path: Path, text: str, mode: int = 0o666) -> None:
    """Write so that a reader, or a crash, finds the old text or the new, never a part."""
    draft = path.with_name(f"{path.name}.tmp")
    try:
        if draft.is_symlink():  # The text would go wherever it leads.
            draft.unlink()
        draft.touch(mode)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the lock. It frees itself if its holder dies."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def try_lock(path: Path) -> IO[bytes] | None:
    """The lock, held until every copy of the file is closed; None if another process has it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


FULL_BYTES = 32 << 20  # With less, a failure may be the disk's. Some file systems refuse writes before zero.
ROOM_BYTES = 2 * FULL_BYTES


def full_disk(folders: Iterable[Path], needed: int = FULL_BYTES) -> Path | None:
    """The first folder that has less room than that."""
    return next((each for each in folders if each.exists() and shutil.disk_usage(each).free < needed), None)


def check_room(folder: Path) -> None:
    if full_disk([folder]):
        raise UserError(f"the disk that holds {folder} is full", hint="make room, then try again")
