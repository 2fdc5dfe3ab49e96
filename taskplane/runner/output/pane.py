"""Drawing a lane's feed in a terminal: beside the runner, alone in each tile, and for `attach`."""

import os
import sys
import textwrap
import time
import unicodedata
from contextlib import suppress
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from taskplane.runner.output import feed
from taskplane.runner.output.feed import FeedEntry, FeedKind
from taskplane.util.text import printable

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 0.5  # Seconds. It grows while there is nothing to draw.
_LABEL_LENGTH = 200
_CLEAR = "\x1b[?25l\x1b[H\x1b[2J\x1b[3J"  # The cursor, the screen, and what has scrolled off it.
_LOOKS: dict[FeedKind, tuple[str, str]] = {  # A mark, so that colour is never needed, and a style.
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


def show(file: Path) -> None:
    """Until the pane closes. At a new width all is drawn again, since tmux would fold the old lines."""
    offset, width, pause = 0, 0, _SHORTEST_PAUSE
    with suppress(OSError), open(1, "wb", closefd=False) as pane:
        while True:
            if width != (width := os.get_terminal_size(1).columns):
                offset = 0
                pane.write(_CLEAR.encode())
            entries, offset = news(file, offset)
            if entries:
                pane.write(f"{drawn(entries, width)}{_title(entries[-1].label)}".encode())
            pane.flush()
            pause = _SHORTEST_PAUSE if entries else min(pause * 1.2, _LONGEST_PAUSE)
            time.sleep(pause)


def news(file: Path, offset: int) -> tuple[list[FeedEntry], int]:
    """The feed of a lane that has moved to another machine may begin anew."""
    with suppress(OSError):
        if file.stat().st_size >= offset:
            return feed.read(file, offset)
    return [], 0


def drawn(entries: list[FeedEntry], width: int) -> str:
    return "".join(_draw(entry, max(width, 10)) for entry in entries)


def _draw(entry: FeedEntry, width: int) -> str:
    mark, style = _LOOKS[entry.kind]
    text = printable(entry.text).expandtabs(4)
    if entry.kind == "tool":
        lines = [_cut(mark + text, width)]
    else:
        first, *rest = text.split("\n")
        paragraphs = [(mark, first), *((" " * len(mark), each) for each in rest)]
        lines = [line for lead, each in paragraphs for line in _fold(lead, each, width)]
    gap = "\n" if entry.kind in ("heading", "step", "aside") else ""
    return gap + "".join(f"\x1b[{style}m{line}\x1b[0m\n" for line in lines)


def _cut(line: str, width: int) -> str:
    if line.isascii():
        return line if len(line) <= width else f"{line[: width - 1]}…"

    return line if cell_len(line) <= width else f"{set_cell_size(line, width - 1)}…"


def _fold(lead: str, text: str, width: int) -> list[str]:
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(each) in ("W", "F") for each in text)
    width -= min(wide, width // 2)  # Those take two columns, which `textwrap` does not know.
    if len(lead + text) <= width:
        return [lead + text]
    depth = len(lead) + len(text) - len(text.lstrip(" -*")) + 2 * (bool(lead) and lead.isspace())
    indent = " " * min(depth, width // 2)
    return textwrap.wrap(text, width, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False)


def _title(label: str) -> str:
    """tmux runs nothing that is in a pane's title, but it does obey `#[`, unless the sign is doubled."""
    text = " ".join(printable(label).split())[:_LABEL_LENGTH]
    return f"\x1b]2;{text.replace('#', '##')}\x1b\\"


if __name__ == "__main__":
    show(Path(sys.argv[1]))
