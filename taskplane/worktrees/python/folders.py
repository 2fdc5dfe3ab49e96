"""Makes a folder match a description of its contents, changing only what differs."""

import ctypes
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.util.files import read_exactly, remove_path

LARGE_BYTES = 256 << 10
_FICLONE = 0x40049409


@dataclass(frozen=True, slots=True)
class File:
    """A file on disk. It equals an unchanged copy of itself."""

    path: str = field(compare=False)
    size: int
    modified: int
    mode: int


@dataclass(frozen=True, slots=True)
class TextFile:
    content: str
    mode: int = 0o644


@dataclass(frozen=True, slots=True)
class Link:
    target: str


@dataclass(frozen=True, slots=True)
class Folder:
    pass


FolderEntry = File | TextFile | Link | Folder
FolderContents = dict[str, FolderEntry]  # By relative path. Plain strings, as there may be 100,000.
Peers = Callable[[], Sequence[Path]]


def contents_of(folder: Path) -> FolderContents:
    """Describe everything in a folder except bytecode, which Python writes and validates by itself."""
    found: FolderContents = {}
    pending = [""]
    while pending:
        parent = pending.pop()
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(f"{folder}/{parent}") as children:
            for child in children:
                if child.name != "__pycache__" and (entry := entry_at(child.path)):
                    found[parent + child.name] = entry
                    if isinstance(entry, Folder):
                        pending.append(f"{parent}{child.name}/")
    return found


def make_folder(path: Path) -> None:
    """Create a real folder. A symlink is replaced, as it may lead to the user's environment."""
    if path.is_symlink() or not path.is_dir():
        remove_path(path)
        path.mkdir(parents=True)


def synchronize(folder: Path, wanted: FolderContents, peers: Peers, poll: Callable[[], None]) -> None:
    """Make `folder` hold exactly `wanted`.

    Large files are hard links to unchanged copies in `peers`, the environments of other worktrees. No file is
    a hard link to its source, as Poetry, uv and editors overwrite files in place.
    """
    make_folder(folder)
    folders: FolderContents = {parent: Folder() for name in wanted for parent in _parents(name)}
    wanted, kept = wanted | folders, set[str]()
    # In reverse order, a folder comes after its files.
    for name, entry in sorted(contents_of(folder).items(), reverse=True):
        if _is_current(entry, wanted.get(name)):
            kept.add(name)
        else:
            remove_path(folder / name)
    for name in sorted(wanted.keys() - kept):
        match wanted[name]:
            case File() as source:
                _copy(source, f"{folder}/{name}", name, peers)
            case TextFile(content, mode):
                (folder / name).write_bytes(os.fsencode(content))
                (folder / name).chmod(mode)
            case Link(target):
                (folder / name).symlink_to(target)
            case Folder():
                poll()
                (folder / name).mkdir()


def _parents(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def entry_at(path: str) -> FolderEntry | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            return File(path, status.st_size, status.st_mtime_ns, stat.S_IMODE(status.st_mode))
        if stat.S_ISLNK(status.st_mode):
            return Link(str(Path(path).readlink()))
        if stat.S_ISDIR(status.st_mode):
            return Folder()
    return None


def _is_current(present: FolderEntry, wanted: FolderEntry | None) -> bool:
    if isinstance(present, File) and isinstance(wanted, TextFile):
        return TextFile(read_exactly(present.path), present.mode) == wanted
    return present == wanted


def _copy(source: File, target: str, name: str, peers: Peers) -> None:
    if source.size < LARGE_BYTES:
        shutil.copy2(source.path, target)
        return
    with Path(source.path).open("rb") as file:
        with suppress(OSError):  # Lanes start together. While one copies the file, the others wait for it.
            fcntl.flock(file, fcntl.LOCK_EX)
        if _reflink(source.path, target):
            shutil.copystat(source.path, target)
            return
        for peer in peers():
            with suppress(OSError):  # The peer may be on another file system.
                if entry_at(f"{peer}/{name}") == source:
                    os.link(f"{peer}/{name}", target)
                    return
        shutil.copy2(source.path, target)


def _reflink(source: str, target: str) -> bool:
    """Try to make a copy-on-write clone, and return whether the file system made one."""
    if sys.platform == "darwin":
        return not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0)
    with suppress(OSError), Path(source).open("rb") as original, Path(target).open("wb") as clone:
        fcntl.ioctl(clone, _FICLONE, original.fileno())
        return True
    Path(target).unlink(missing_ok=True)
    return False
