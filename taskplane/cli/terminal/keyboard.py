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
    """Whether the command owns the terminal. A background job would be stopped if it read from it."""
    try:
        return os.isatty(1) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class Keyboard:
    def __init__(self) -> None:
        self.typed = ""  # The line so far, until Enter is pressed.
        self.has_ended = False
        encoding = sys.stdin.encoding if sys.stdin else "utf-8"
        self._decoder = codecs.getincrementaldecoder(encoding)(errors="replace")

    def lines(self, seconds: float) -> Iterator[str]:
        """Wait up to `seconds` for keys, and yield each line that they complete."""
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

    def discard_input(self) -> None:
        if in_foreground():
            termios.tcflush(0, termios.TCIFLUSH)
        self.typed = ""

    def disable_echo(self) -> None:
        """Read keys one by one without echoing them, as a view that redraws itself shows them."""
        mode = termios.tcgetattr(0)
        mode[3] &= ~(termios.ECHO | termios.ICANON)
        mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
        termios.tcsetattr(0, termios.TCSANOW, mode)

    @contextmanager
    def restoring_mode(self) -> Iterator[Callable[[], None]]:
        """Yield the function that undoes `disable_echo`, and call it on exit."""
        mode = termios.tcgetattr(0)

        def restore() -> None:
            with suppress(termios.error):  # The terminal may be closed.
                if in_foreground():
                    termios.tcsetattr(0, termios.TCSAFLUSH, mode)

        try:
            yield restore
        finally:
            self.typed = ""  # The typed text is no longer shown.
            restore()
