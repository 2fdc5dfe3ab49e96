"""Files and patches for the page, cut to a size that it can show and with secrets redacted."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from taskplane.util.model import Model
from taskplane.util.redaction import redacted

_MAX_BYTES = 256 * 1024
MAX_PATCH_BYTES = 16 << 20
_MAX_FILES = 1000


class Preview(Model):
    text: str
    is_cut: bool


def preview(content: bytes, *, end: bool = False) -> Preview:
    """Keep the beginning, or the `end`. Cut between lines, as half a secret would not be recognised."""
    if len(content) <= _MAX_BYTES:
        return Preview(text=_decode_redacted(content), is_cut=False)
    kept = content[-_MAX_BYTES:].partition(b"\n")[2] if end else content[:_MAX_BYTES].rpartition(b"\n")[0]
    return Preview(text=_decode_redacted(kept), is_cut=True)


def _decode_redacted(content: bytes) -> str:
    return redacted(content.decode("utf-8-sig", errors="replace"))


def file_preview(root: Path, name: str, *, end: bool = False) -> Preview | None:
    """Return None unless `name` is a regular file with no symbolic link between `root` and itself."""
    path = Path(os.path.realpath(root), name)
    with suppress(OSError):
        if Path(os.path.realpath(path)) == path:
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if stat.S_ISREG((about := os.fstat(file.fileno())).st_mode):
                    file.seek(max(0, about.st_size - _MAX_BYTES - 1) if end else 0)
                    return preview(file.read(_MAX_BYTES + 1), end=end)
    return None


class FilePatch(Model):
    name: str
    added: int
    removed: int
    text: str | None  # None if there is no room for the text.


class Patch(Model):
    files: list[FilePatch]
    is_cut: bool


def split_patch(patch: bytes) -> Patch:
    """Split a patch by file, so that one huge file hides no other."""
    sections = re.split(rb"(?m)^diff --git ", patch)[1:]
    kept = (sections[:-1] if len(patch) > MAX_PATCH_BYTES else sections)[:_MAX_FILES]
    bodies: dict[str, bytes] = {}
    for section in kept:
        header, hunk, rest = section.partition(b"\n@@")
        name = _file_name(header)  # A file that became a link appears twice.
        bodies[name] = bodies.get(name, b"") + (b"@@" + rest if hunk else header.partition(b"\n")[2])
    return Patch(files=list(_file_patches(bodies)), is_cut=len(kept) < len(sections))


def _file_patches(bodies: dict[str, bytes]) -> Iterator[FilePatch]:
    room = _MAX_BYTES
    for name, body in bodies.items():
        if fits := len(body) <= room:
            room -= len(body)
        text = _decode_redacted(body) if fits else None
        yield FilePatch(name=name, added=body.count(b"\n+"), removed=body.count(b"\n-"), text=text)


def _file_name(header: bytes) -> str:
    if renamed := re.search(rb"(?m)^rename to (.*)", header):
        return _unquoted(renamed[1])
    both = header.partition(b"\n")[0]  # `a/NAME b/NAME`, and the name may hold anything.
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: bytes) -> str:
    is_quoted = name.startswith(b'"')
    return _decode_redacted(name[1:-1].decode("unicode_escape").encode("latin-1") if is_quoted else name)
