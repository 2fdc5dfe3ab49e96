"""Files for the page, cut to a size that it can show and with secrets redacted."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from taskplane.util.model import Model
from taskplane.util.redaction import redacted

_MAX_BYTES = 256 * 1024


class Preview(Model):
    text: str
    is_cut: bool


def preview(content: bytes) -> Preview:
    """Keep the beginning. Secrets are redacted first, as half of one would not be recognised."""
    text = redacted(content[: 2 * _MAX_BYTES].decode("utf-8-sig", errors="replace"))
    return Preview(text=text[:_MAX_BYTES], is_cut=len(text) > _MAX_BYTES or len(content) > 2 * _MAX_BYTES)


def file_preview(root: Path, name: str) -> Preview | None:
    if not (file := open_regular_file(root, name)):
        return None
    with file:
        return preview(file.read(2 * _MAX_BYTES + 1))


def open_regular_file(root: Path, name: str) -> BinaryIO | None:
    """Return None unless `name` is a regular file with no symbolic link between `root` and itself."""
    path = Path(os.path.realpath(root), name)
    with suppress(OSError, ValueError):
        if Path(os.path.realpath(path)) == path and stat.S_ISREG(path.lstat().st_mode):
            return os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
    return None
