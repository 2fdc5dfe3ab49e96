"""A patch, file by file, so that one huge file hides no other."""

import re
from collections.abc import Iterator

from taskplane.dashboard.excerpts import MOST_BYTES, shown_text
from taskplane.util.model import Model

MOST_PATCH_BYTES = 16 << 20
_MOST_FILES = 1000


class FilePatch(Model):
    name: str
    added: int
    removed: int
    text: str | None  # None if there is no room for it.


class Patch(Model):
    files: list[FilePatch]
    is_cut: bool


def by_file(patch: bytes) -> Patch:
    sections = re.split(rb"(?m)^diff --git ", patch)[1:]
    kept = (sections[:-1] if len(patch) > MOST_PATCH_BYTES else sections)[:_MOST_FILES]
    bodies: dict[str, bytes] = {}
    for section in kept:
        header, hunk, rest = section.partition(b"\n@@")
        name = _name(header)  # A file that became a link comes twice.
        bodies[name] = bodies.get(name, b"") + (b"@@" + rest if hunk else header.partition(b"\n")[2])
    return Patch(files=list(_within_room(bodies)), is_cut=len(kept) < len(sections))


def _within_room(bodies: dict[str, bytes]) -> Iterator[FilePatch]:
    room = MOST_BYTES
    for name, body in bodies.items():
        if fits := len(body) <= room:
            room -= len(body)
        text = shown_text(body) if fits else None
        yield FilePatch(name=name, added=body.count(b"\n+"), removed=body.count(b"\n-"), text=text)


def _name(header: bytes) -> str:
    if renamed := re.search(rb"(?m)^rename to (.*)", header):
        return _unquoted(renamed[1])
    both = header.partition(b"\n")[0]  # `a/NAME b/NAME`, and the name may hold anything.
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: bytes) -> str:
    is_quoted = name.startswith(b'"')
    return shown_text(name[1:-1].decode("unicode_escape").encode("latin-1") if is_quoted else name)
