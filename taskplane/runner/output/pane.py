"""Drawing a lane's feed in a terminal: in the runner's pane, in a tile, or for `attach`."""

import os
import subprocess
import sys
import termios
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from taskplane.runner.output import feed
from taskplane.runner.output.feed import FeedEntry, FeedKind
from taskplane.util.text import printable, shortened

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 0.5  # In seconds. The pause grows while there is nothing to draw.
_LABEL_LENGTH = 200
_CLEAR = "\x1b[?25l\x1b[H\x1b[2J\x1b[3J"  # Hides the cursor, and clears the screen and the scrollback.
_SHOW_CURSOR = "\x1b[?25h"
# They are read at once, as the runner replaces its environment with the engine's.
_TMUX_VARIABLES = {name: os.environ.get(name, "") for name in ("TMUX", "TMUX_PANE", "TERM")}
_drawing, _is_overwritten = threading.Lock(), threading.Event()
_STYLES: dict[FeedKind, tuple[str, str]] = {  # A prefix, so that colour is never needed, and a style.
    "heading": ("== ", "1;36"),
    "step": ("-- ", "1"),
    "note": ("-- ", "33"),
    "good": ("-- ", "1;32"),
    "bad": ("-- ", "1;31"),
    "finding": ("   ", "0"),
    "words": ("", "0"),
    "tool": ("  > ", "2"),
    "aside": ("", "2;3"),
}


@contextmanager
def lent() -> Iterator[dict[str, str]]:
    """Stop drawing and let keys through, for another program. Yield the variables that describe the pane."""
    with _drawing:
        modes = termios.tcgetattr(0)
        os.write(1, f"{_CLEAR}{_SHOW_CURSOR}".encode())
        _select_pane("-e")
        try:
            yield {"TERM": _TMUX_VARIABLES["TERM"]}
        finally:
            _select_pane("-d")
            _is_overwritten.set()
            with suppress(termios.error):  # The pane has closed.
                termios.tcsetattr(0, termios.TCSAFLUSH, modes)


def _select_pane(flag: str) -> None:
    socket, pane = _TMUX_VARIABLES["TMUX"].rsplit(",", 2)[0], _TMUX_VARIABLES["TMUX_PANE"]
    subprocess.run(["tmux", "-S", socket, "select-pane", flag, "-t", pane], capture_output=True)


def show(file: Path) -> None:
    """Draw the feed until the pane closes. A resize redraws everything, as tmux would rewrap old lines."""
    offset, width, pause = 0, 0, _SHORTEST_PAUSE
    with suppress(OSError), open(1, "wb", closefd=False) as pane:
        while True:
            with _drawing:
                if (columns := os.get_terminal_size(1).columns) != width or _is_overwritten.is_set():
                    offset, width = 0, columns
                    _is_overwritten.clear()
                    pane.write(_CLEAR.encode())
                entries, offset = read_new_entries(file, offset)
                if entries:
                    pane.write(f"{render_entries(entries, width)}{_title(entries[-1].label)}".encode())
                pane.flush()
            pause = _SHORTEST_PAUSE if entries else min(pause * 1.2, _LONGEST_PAUSE)
            time.sleep(pause)


def read_new_entries(file: Path, offset: int) -> tuple[list[FeedEntry], int]:
    """Return the new entries and the next offset. The feed may restart if its lane moves to another node."""
    with suppress(OSError):
        if file.stat().st_size >= offset:
            return feed.read(file, offset)
    return [], 0


def render_entries(entries: list[FeedEntry], width: int) -> str:
    return "".join(_draw(entry, max(width, 10)) for entry in entries)


def _draw(entry: FeedEntry, width: int) -> str:
    mark, style = _STYLES[entry.kind]
    text = printable(entry.text).expandtabs(4)
    if entry.kind == "tool":
        line = mark + text
        lines = [line if cell_len(line) <= width else f"{set_cell_size(line, width - 1)}…"]
    else:
        first, *rest = text.split("\n")
        paragraphs = [(mark, first), *((" " * len(mark), paragraph) for paragraph in rest)]
        lines = [line for lead, paragraph in paragraphs for line in _wrap(lead, paragraph, width)]
    gap = "\n" if entry.kind in ("heading", "step", "aside") else ""
    return gap + "".join(f"\x1b[{style}m{line}\x1b[0m\n" for line in lines)


def _wrap(lead: str, text: str, width: int) -> list[str]:
    # Some characters take two columns, which `textwrap` does not know.
    width -= min(sum(cell_len(character) == 2 for character in text), width // 2)
    if len(lead + text) <= width:
        return [lead + text]
    depth = len(lead) + len(text) - len(text.lstrip(" -*")) + (2 if lead.isspace() else 0)
    indent = " " * min(depth, width // 2)
    return textwrap.wrap(text, width, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False)


def _title(label: str) -> str:
    """Return the code that sets the pane's title. tmux runs nothing in it, but obeys `#[` unless doubled."""
    text = shortened(" ".join(printable(label).split()), _LABEL_LENGTH)
    return f"\x1b]2;{text.replace('#', '##')}\x1b\\"


if __name__ == "__main__":
    show(Path(sys.argv[1]))
