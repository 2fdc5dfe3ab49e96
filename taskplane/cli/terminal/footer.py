"""Lines that stay at the foot of a terminal, below all that the command prints.

The cursor rests on the first of them, and they are erased from there down. Counting rows upwards, as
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

_ERASE = "\r\x1b[K\x1b[C\x1b[J\r"  # In two parts, or in the top row tmux would keep a copy in its history.
_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
_STAND_INS = {"█": "#", "▚": "x", "░": ".", "…": ">"}


class Footer:
    def __init__(self) -> None:
        self._console = Console(file=sys.stdout, soft_wrap=True)
        self._frame = ""  # As it is on the screen.

    @property
    def size(self) -> tuple[int, int]:
        """Without the last column, where terminals differ on when they wrap."""
        width, height = self._console.size
        return max(1, width - 1), height

    @property
    def is_shown(self) -> bool:
        return bool(self._frame)

    def show(self, lines: Sequence[Text], *, hide_cursor: bool) -> None:
        """A line whose `overflow` is `fold` is left for the terminal to fold, so that it can be copied."""
        width, height = self.size
        rows = [self._fitted(line, width) for line in lines[-height:]]
        folds = sum(max(0, row.cell_len - 1) // (width + 1) for row in rows)
        with self._console.capture() as drawn:
            self._console.print(Text("\n").join(rows), end="")
        cursor = "\r" + "\x1b[A" * (len(rows) + folds - 1) + (_HIDE_CURSOR if hide_cursor else _SHOW_CURSOR)
        if (frame := drawn.get() + cursor) != self._frame:
            self._frame = frame
            print(_ERASE + frame, end="", file=self._console.file, flush=True)

    def clear(self) -> None:
        """It goes past the stream's buffer, so a signal's handler may call it."""
        if self._frame:
            self._frame = ""
            with suppress(OSError):  # The terminal may be closed.
                os.write(1, (_ERASE * in_foreground() + _SHOW_CURSOR).encode())

    @contextmanager
    def below_output(self) -> Iterator[None]:
        out, aside = (cast(TextIO, _Heralded(each, self.clear)) for each in (sys.stdout, sys.stderr))
        try:
            with redirect_stdout(out), redirect_stderr(aside):
                yield
        finally:
            self.clear()

    def _fitted(self, line: Text, width: int) -> Text:
        line = line.copy()
        line.expand_tabs()
        line.plain = self._encodable(line.plain)
        line.truncate(width * self.size[1] // 2 if line.overflow == "fold" else width, overflow="ellipsis")
        line.plain = self._encodable(line.plain)  # The ellipsis, too.
        return line

    def _encodable(self, text: str) -> str:
        """One character for each, as the stream's own escapes would widen a line that has been measured."""
        encoding = self._console.encoding
        return "".join(
            each if each.encode(encoding, "ignore") else _STAND_INS.get(each, "?") for each in text
        )


class _Heralded:
    """A stream that calls `herald` before each write."""

    def __init__(self, stream: TextIO, herald: Callable[[], None]) -> None:
        self._stream, self._herald = stream, herald

    def write(self, text: str) -> int:
        self._herald()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
