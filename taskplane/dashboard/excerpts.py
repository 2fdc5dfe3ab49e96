"""As much of a file as a page should get, with no secret in it."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from taskplane.util.model import Model
from taskplane.util.redaction import redacted

MOST_BYTES = 256 * 1024


class Excerpt(Model):
    text: str
    is_cut: bool


def excerpt(content: bytes, *, end: bool = False) -> Excerpt:
    """Its beginning, or its `end`. It is cut at a line's end, as half a secret would not be recognised."""
    if len(content) <= MOST_BYTES:
        return Excerpt(text=shown_text(content), is_cut=False)
    kept = content[-MOST_BYTES:].partition(b"\n")[2] if end else content[:MOST_BYTES].rpartition(b"\n")[0]
    return Excerpt(text=shown_text(kept), is_cut=True)


def shown_text(content: bytes) -> str:
    return redacted(content.decode("utf-8-sig", errors="replace"))


def file_excerpt(root: Path, name: str, *, end: bool = False) -> Excerpt | None:
    """None unless it is a plain file, with no link on the way from `root`."""
    path = Path(os.path.realpath(root), name)
    with suppress(OSError):
        if Path(os.path.realpath(path)) == path:
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if stat.S_ISREG((about := os.fstat(file.fileno())).st_mode):
                    file.seek(max(0, about.st_size - MOST_BYTES - 1) if end else 0)
                    return excerpt(file.read(MOST_BYTES + 1), end=end)
    return None
