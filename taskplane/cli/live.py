"""The view that stays at the foot of a terminal while a batch's events scroll above it."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from taskplane.cli.keyboard import Keyboard, in_foreground
from taskplane.engine.mirror import Mirror
from taskplane.text import printable

_FRAME_SECONDS, _CLOCK_SECONDS = 0.2, 1
_LEAVE = "Ctrl-C leaves the batch running."


def can_be_live() -> bool:
    return in_foreground() and not os.environ.get("CI") and os.environ.get("TERM", "dumb") != "dumb"


@contextmanager
def live_view(mirror: Mirror, keyboard: Keyboard, prompt: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """Gives the function that draws it, which may be called at any rate."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from taskplane.cli.panel import panel

    console = Console(soft_wrap=True)  # A command in an event's line is not broken up.
    live = Live(console=console, auto_refresh=False, transient=True)
    lines, last, looked_at, drawn_at = list[Text](), "", 0.0, 0.0

    def draw() -> None:
        nonlocal lines, last, looked_at, drawn_at
        moment, typed = time.monotonic(), keyboard.typed
        if not in_foreground():
            live.update("")  # Or each event's line would bring it back, over the shell's.
            return
        if typed == last and moment - looked_at < _FRAME_SECONDS:
            return
        keyboard.take_over()  # Again, since a shell resets the terminal when the command is suspended.
        looked_at = moment
        if mirror.refresh() or moment - drawn_at >= _CLOCK_SECONDS:
            lines, drawn_at = (
                panel(mirror.status(), mirror.outlook(), console.width, console.height - 2),
                moment,
            )
        elif typed == last:
            return
        last, width = typed, console.width - 1
        label = prompt()
        entry = Text(label + printable(typed)[len(label) - width :]) if label else Text(_LEAVE, "dim")
        shown = [line.copy() for line in (*lines, entry)]
        for line in shown:
            line.truncate(width, overflow="ellipsis")
        live.update(Text("\n").join(shown), refresh=True)

    with live, keyboard.borrowed():
        console.show_cursor()  # Otherwise a kill or Ctrl-Z would leave it hidden.
        yield draw
