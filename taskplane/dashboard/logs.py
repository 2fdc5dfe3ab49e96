"""A batch's transcripts and check logs, of any size: a part for the page, or all of it as a download."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from taskplane.checks.excerpt import reports_failure
from taskplane.dashboard.batch_cache import NotFound
from taskplane.dashboard.previews import open_regular_file
from taskplane.util.model import Model
from taskplane.util.redaction import masked, redacted
from taskplane.util.text import printable, with_newlines
from taskplane.worktrees.run_paths import RunPaths

_PAGE_BYTES, _MAX_SHOWN_BYTES, _MAX_SEARCHED_BYTES = 128 << 10, 16 << 20, 64 << 20
_MARGIN_BYTES = 8192  # This much more is read on both sides, as half a secret would not be recognised.
_MAX_LINE_LENGTH = 1000  # Some patterns take quadratic time.
_MENTIONS_FAILURE = re.compile(rb"\b(fail(ed|ure)?|error)\b", re.IGNORECASE)
_NEXT_COMMAND = re.compile(rb"-- (check|setup|before)\b")


class LogPart(Model):
    before: str
    after: str  # It starts with the first failure, and is empty if the part is the end of the log.
    left_out_before: int  # In bytes.
    left_out_after: int
    can_grow: bool  # Otherwise only the download has more.


def open_log(paths: RunPaths, name: str) -> BinaryIO:
    if not (name.endswith(".log") and (file := open_regular_file(paths.folder, f"{paths.logs.name}/{name}"))):
        raise NotFound("there is no such log: nothing was written yet, or `taskplane clean` has deleted it")
    return file


def log_part(file: BinaryIO, failure_from: int | None, pages: int) -> LogPart:
    """Return the lines around the first failure after the offset `failure_from`, or else the last lines."""
    size = file.seek(0, os.SEEK_END)
    focus = size if failure_from is None else _first_failure(file, min(failure_from, size))
    reach = min(pages * _PAGE_BYTES, _MAX_SHOWN_BYTES)
    start, end = max(0, focus - reach), min(size, focus + reach)
    before, after = _read(file, start, focus), _read(file, focus, end)
    # The part begins and ends with a whole line, unless that would drop much of a very long one.
    if start and (cut := before.find(b"\n", 0, _MAX_LINE_LENGTH) + 1):
        before, start = before[cut:], start + cut
    if end < size and (cut := after.rfind(b"\n", -_MAX_LINE_LENGTH) + 1):
        after, end = after[:cut], focus + cut
    return LogPart(
        before=_as_text(before),
        after=_as_text(after),
        left_out_before=start,
        left_out_after=size - end,
        can_grow=reach < _MAX_SHOWN_BYTES,
    )


def whole_log(file: BinaryIO) -> Iterator[bytes]:
    with file:
        start, size = 0, file.seek(0, os.SEEK_END)
        while start < size:
            file.seek(min(size, start + _PAGE_BYTES))
            file.readline(_MAX_SHOWN_BYTES)  # So that no character is cut in two.
            end = file.tell()
            yield _as_text(_read(file, start, end)).encode()
            start = end


def _first_failure(file: BinaryIO, start: int) -> int:
    """Find a test runner's report of a failure, or else a mention of one, or else the command's last line."""
    offset = last_line = file.seek(start)
    mention = None
    for line in iter(partial(file.readline, _PAGE_BYTES // 2), b""):
        if _NEXT_COMMAND.match(line) or line.startswith(b"== Rerun "):
            break
        if offset - start < _MAX_SEARCHED_BYTES:
            if reports_failure(printable(line[:_MAX_LINE_LENGTH].decode(errors="replace")).rstrip()):
                return offset
            if mention is None and (found := _MENTIONS_FAILURE.search(line)):
                mention = offset + (found.start() if found.start() > _MAX_LINE_LENGTH else 0)
        if line.strip():
            last_line = offset
        offset += len(line)
    return last_line if mention is None else mention


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    first = file.seek(max(0, start - _MARGIN_BYTES))
    return masked(file.read(end + _MARGIN_BYTES - first))[start - first : end - first]


def _as_text(content: bytes) -> str:
    return redacted(with_newlines(content.decode(errors="replace")))
