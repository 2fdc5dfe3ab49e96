"""Reading, replacing, removing and locking files, and checking for free disk space."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from taskplane.util.errors import UserError
from taskplane.util.text import with_newlines

MAX_TEXT_BYTES = 2 * 1024 * 1024
FULL_BYTES = 32 << 20  # A disk with less free space counts as full: some refuse writes before zero.
ENOUGH_FREE_BYTES = 2 * FULL_BYTES  # A batch that waits for disk space resumes once this much is free.
_MAX_SOCKET_PATH_BYTES = 100


def read_text(path: Path | str, errors: str = "strict") -> str:
    """Read a UTF-8 file, dropping any byte-order mark and converting line endings to newlines."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_TEXT_BYTES + 1)  # A device or a pipe does not report its size.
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
    """Return the file's text, or "" if it is missing. Git's own files may have any size and encoding."""
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def read_exactly(path: Path | str) -> str:
    """Read text that `os.fsencode` turns back into the same bytes, whatever their encoding."""
    return os.fsdecode(Path(path).read_bytes())


def last_text(file: IO[bytes], size: int) -> str:
    """Return the last `size` bytes of an open file as text."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    return file.read(size).decode(errors="replace")


def write_anew(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Write a new file in the path's place. A sandboxed command may have left a link there, to any file."""
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:  # noqa: PTH123
        file.write(content.encode() if isinstance(content, str) else content)


def replace_text(path: Path, text: str, mode: int = 0o666) -> None:
    """Write atomically: a reader, or a restart after a crash, finds the old text or the new, never a part."""
    temporary = path.with_name(f"{path.name}.tmp")
    try:
        write_anew(temporary, text, mode)
        temporary.replace(path)
    except OSError:
        temporary.unlink(missing_ok=True)
        raise


def replace_users_text(path: Path, text: str) -> None:
    """Like `replace_text`, for a file of the user's: a symlink stays one, and the permissions are kept."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    replace_text(target, text, target.stat().st_mode & 0o777 if target.exists() else 0o666)


def remove_path(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_symlinks(folder: Path, skipped: re.Pattern[str] | None = None) -> None:
    """Remove every symlink below a folder. Folders whose names match `skipped` are not searched."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                Path(entry.path).unlink(missing_ok=True)
            elif entry.is_dir() and not (skipped and skipped.fullmatch(entry.name)):
                remove_symlinks(Path(entry.path), skipped)


@contextmanager
def socket_address(file: Path) -> Iterator[str]:
    """Yield a path to a Unix socket that is short enough to bind, however long its folder's is."""
    if len(os.fsencode(file)) <= _MAX_SOCKET_PATH_BYTES:
        yield str(file)
    elif Path("/proc/self/fd").is_dir():  # Unlike a link, this works on a full disk.
        descriptor = os.open(file.parent, os.O_RDONLY)
        try:
            yield f"/proc/self/fd/{descriptor}/{file.name}"
        finally:
            os.close(descriptor)
    else:
        with tempfile.TemporaryDirectory(dir="/tmp" if os.access("/tmp", os.W_OK) else None) as scratch:
            (link := Path(scratch, "link")).symlink_to(file.parent)
            yield str(link / file.name)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for an exclusive lock on the file. The lock is released if its holder dies."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def try_lock(path: Path) -> IO[bytes] | None:
    """Lock the file until every copy of the returned handle is closed. Return None if it is locked."""
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb")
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


def full_disk(folders: Iterable[Path], needed: int = FULL_BYTES) -> Path | None:
    """Return the first folder whose disk has fewer than `needed` bytes free."""
    return next((path for path in folders if path.exists() and shutil.disk_usage(path).free < needed), None)


def check_disk_space(folder: Path) -> None:
    if full_disk([folder]):
        raise UserError(f"the disk that holds {folder} is full", hint="make room, then try again")
