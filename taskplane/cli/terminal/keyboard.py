"""Lines that the operator types while a command follows a batch."""

import codecs
import os
import re
import select
import sys
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SPECIAL_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)?")
_END, _ERASE_LINE, _ERASE_WORD, _ERASE = "\x04", "\x15", "\x17", "\x7f\b"


def in_foreground() -> bool:
    """A job in the background would be stopped by reading."""
    try:
        return os.isatty(1) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class Keyboard:
    def __init__(self) -> None:
        self.typed = ""  # Of the line that is not yet entered.
        self.has_ended = False
        encoding = sys.stdin.encoding if sys.stdin else "utf-8"
        self._decoder = codecs.getincrementaldecoder(encoding)(errors="replace")

    def lines(self, seconds: float) -> Iterator[str]:
        if not select.select([0], [], [], seconds)[0]:
            return
        data = os.read(0, 8192) or _END.encode()
        for key in _SPECIAL_KEY.sub("", self._decoder.decode(data)):
            if key == "\n":
                line, self.typed = self.typed, ""
                yield line
            elif key == _END:
                self.has_ended = not self.typed
            elif key == _ERASE_WORD:
                self.typed = self.typed[: self.typed.rstrip().rfind(" ") + 1]
            elif key == _ERASE_LINE:
                self.typed = ""
            else:
                self.typed = self.typed[:-1] if key in _ERASE else self.typed + key

    def forget(self) -> None:
        if in_foreground():
            termios.tcflush(0, termios.TCIFLUSH)
        self.typed = ""

    def take_over(self) -> None:
        """Keys come one by one and are not echoed, as a view that redraws itself must show them."""
        mode = termios.tcgetattr(0)
        mode[3] &= ~(termios.ECHO | termios.ICANON)
        mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
        termios.tcsetattr(0, termios.TCSANOW, mode)

    @contextmanager
    def borrowed(self) -> Iterator[Callable[[], None]]:
        """Gives the function that undoes `take_over`, and calls it in the end."""
        mode = termios.tcgetattr(0)

        def give_back() -> None:
            with suppress(termios.error):  # The terminal may be closed.
                if in_foreground():
                    termios.tcsetattr(0, termios.TCSAFLUSH, mode)

        try:
            yield give_back
        finally:
            self.typed = ""  # Nothing shows it any more.
            give_back()
