"""The view that stays at the foot of a terminal while a batch's events scroll above it."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.text import Text

from taskplane.cli.terminal.footer import Footer
from taskplane.cli.terminal.interrupts import handling_signals
from taskplane.cli.terminal.keyboard import Keyboard, in_foreground
from taskplane.cli.terminal.panel import panel
from taskplane.operations.runs import RunReader
from taskplane.util.text import printable

_FRAME_SECONDS, _CLOCK_SECONDS = 0.2, 1
_LEAVE = "Ctrl-C leaves the batch running."
_LEAVING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


def can_be_live() -> bool:
    return in_foreground() and not os.environ.get("CI") and os.environ.get("TERM", "dumb") != "dumb"


@contextmanager
def live_view(run: RunReader, keyboard: Keyboard, prompt: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """Yield the function that draws the view. It limits its own frame rate."""
    footer = Footer()
    lines, last, drawn_at, built_at = list[Text](), ("", footer.size), 0.0, 0.0

    def draw() -> None:
        nonlocal lines, last, drawn_at, built_at
        moment, typed, (width, height) = time.monotonic(), keyboard.typed, footer.size
        is_unchanged = last == (typed, footer.size) and footer.is_shown
        if not in_foreground() or (is_unchanged and moment - drawn_at < _FRAME_SECONDS):
            return
        keyboard.disable_echo()  # On every frame, because suspending the command restores the echo.
        if run.refresh() or moment - built_at >= _CLOCK_SECONDS or last[1] != (width, height):
            lines, built_at = panel(run.status(), run.outlook(), width, max(1, height - 2)), moment
        last, drawn_at = (typed, (width, height)), moment
        if label := prompt():
            visible = printable(typed)[-max(1, width - len(label) - 1) :]
            entry = Text.assemble(label, visible, (" ", "reverse"))  # The block is the cursor.
        else:
            entry = Text(_LEAVE, "dim")
        footer.show([*lines, entry], hide_cursor=bool(label))

    with borrowed_terminal(footer, keyboard):
        yield draw


@contextmanager
def borrowed_terminal(footer: Footer, keyboard: Keyboard) -> Iterator[None]:
    """Restore the terminal on exit, and before a signal ends or suspends the command."""

    def on_signal(number: int, _: object) -> None:
        footer.clear()
        restore_mode()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, on_signal)  # A suspended command continues here.

    unhandled = [number for number in _LEAVING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    with (
        keyboard.restoring_mode() as restore_mode,
        footer.below_output(),
        handling_signals(unhandled, on_signal),
    ):
        yield
