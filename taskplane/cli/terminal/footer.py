"""Lines that stay at the foot of a terminal, below all that the command prints.

The cursor stays on the first of them, and they are erased from there down. Counting rows upwards, as
rich's `Live` does, leaves copies behind once a resize has wrapped them or a shell has printed.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

from rich.console import Console
from rich.text import Text

from taskplane.cli.terminal.keyboard import in_foreground

_ERASE = "\r\x1b[K\x1b[C\x1b[J\r"  # One erase from the top row would make tmux add it to its history.
_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
_ASCII_FALLBACKS = {"█": "#", "▚": "x", "░": ".", "…": ">"}


class Footer:
    def __init__(self) -> None:
        self._console = Console(file=sys.stdout, soft_wrap=True)
        self._frame = ""  # What is on the screen now.

    @property
    def size(self) -> tuple[int, int]:
        """The usable width and height. The last column is left out, as terminals wrap it differently."""
        width, height = self._console.size
        return max(1, width - 1), height

    @property
    def is_shown(self) -> bool:
        return bool(self._frame)

    def show(self, lines: Sequence[Text], *, hide_cursor: bool) -> None:
        """Draw the lines. The terminal wraps one whose `overflow` is `fold`, so that it can be copied."""
        width, height = self.size
        rows = [self._truncate(line, width) for line in lines[-height:]]
        folds = sum(max(0, row.cell_len - 1) // (width + 1) for row in rows)
        with self._console.capture() as drawn:
            self._console.print(Text("\n").join(rows), end="")
        cursor = "\r" + "\x1b[A" * (len(rows) + folds - 1) + (_HIDE_CURSOR if hide_cursor else _SHOW_CURSOR)
        if (frame := drawn.get() + cursor) != self._frame:
            self._frame = frame
            print(_ERASE + frame, end="", file=self._console.file, flush=True)

    def clear(self) -> None:
        """Erase the footer. This bypasses the stream's buffer, so a signal handler may call it."""
        if self._frame:
            self._frame = ""
            with suppress(OSError):  # The terminal may be closed.
                os.write(1, (_ERASE + _SHOW_CURSOR if in_foreground() else _SHOW_CURSOR).encode())

    @contextmanager
    def below_output(self) -> Iterator[None]:
        """Erase the footer whenever the command prints, and on exit."""
        out, err = (cast(TextIO, _HookedStream(stream, self.clear)) for stream in (sys.stdout, sys.stderr))
        try:
            with redirect_stdout(out), redirect_stderr(err):
                yield
        finally:
            self.clear()

    def _truncate(self, line: Text, width: int) -> Text:
        line = line.copy()
        line.expand_tabs()
        line.plain = self._encodable(line.plain)
        line.truncate(width * self.size[1] // 2 if line.overflow == "fold" else width, overflow="ellipsis")
        line.plain = self._encodable(line.plain)  # The ellipsis may need replacing too.
        return line

    def _encodable(self, text: str) -> str:
        """Replace what cannot be encoded, one for one. The stream's escapes would widen a measured line."""
        encoding = self._console.encoding
        return "".join(c if c.encode(encoding, "ignore") else _ASCII_FALLBACKS.get(c, "?") for c in text)


class _HookedStream:
    """A stream that calls `before_write` before each write."""

    def __init__(self, stream: TextIO, before_write: Callable[[], None]) -> None:
        self._stream, self._before_write = stream, before_write

    def write(self, text: str) -> int:
        self._before_write()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
