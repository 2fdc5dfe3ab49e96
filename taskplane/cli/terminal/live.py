"""The view that stays at the foot of a terminal while a batch's events scroll above it."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.text import Text

from taskplane.cli.terminal.footer import Footer
from taskplane.cli.terminal.keyboard import Keyboard, in_foreground
from taskplane.cli.terminal.panel import panel
from taskplane.operations.runs import RunReader
from taskplane.util.text import printable

_FRAME_SECONDS, _CLOCK_SECONDS = 0.2, 1
_LEAVE = "Ctrl-C leaves the batch running."
_PARTING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


def can_be_live() -> bool:
    return in_foreground() and not os.environ.get("CI") and os.environ.get("TERM", "dumb") != "dumb"


@contextmanager
def live_view(run: RunReader, keyboard: Keyboard, prompt: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """Gives the function that draws it, which may be called at any rate."""

    footer = Footer()
    lines, last, looked_at, built_at = list[Text](), ("", footer.size), 0.0, 0.0

    def draw() -> None:
        nonlocal lines, last, looked_at, built_at
        moment, typed, (width, height) = time.monotonic(), keyboard.typed, footer.size
        is_unchanged = last == (typed, footer.size) and footer.is_shown
        if not in_foreground() or (is_unchanged and moment - looked_at < _FRAME_SECONDS):
            return
        keyboard.take_over()  # Again, since it is given back when the command is suspended.
        if run.refresh() or moment - built_at >= _CLOCK_SECONDS or last[1] != (width, height):
            lines, built_at = panel(run.status(), run.outlook(), width, max(1, height - 2)), moment
        last, looked_at = (typed, (width, height)), moment
        if label := prompt():
            visible = printable(typed)[-max(1, width - len(label) - 1) :]
            entry = Text.assemble(label, visible, (" ", "reverse"))  # In the place of the cursor.
        else:
            entry = Text(_LEAVE, "dim")
        footer.show([*lines, entry], hide_cursor=bool(label))

    with borrowed_terminal(footer, keyboard):
        yield draw


@contextmanager
def borrowed_terminal(footer: Footer, keyboard: Keyboard) -> Iterator[None]:
    """However the command ends, the terminal is left as it was."""
    with keyboard.borrowed() as give_back, footer.below_output(), _before_parting(footer.clear, give_back):
        yield


@contextmanager
def _before_parting(*chores: Callable[[], None]) -> Iterator[None]:
    """A signal that ends or suspends the command still does, once the chores are done."""

    def part(number: int, _: object) -> None:
        for chore in chores:
            chore()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, part)

    taken = [each for each in _PARTING_SIGNALS if signal.getsignal(each) == signal.SIG_DFL]
    for each in taken:
        signal.signal(each, part)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
