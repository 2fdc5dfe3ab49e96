"""Showing a patch as `git diff` does: through the user's pager in a terminal, and unchanged in a pipe."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from taskplane.cli.terminal.interrupts import handling_signals
from taskplane.git.command import git
from taskplane.util.text import printable

_PAGER_DEFAULTS = {"LESS": "FRX", "LV": "-c"}  # As git sets them.
_COLOURS = {("diff ", "index ", "+++ ", "--- "): "1", ("@@",): "36", ("+",): "32", ("-",): "31"}


def show_patch(patch: str, folder: Path) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(os.fsencode(patch))
        return
    text = printable(patch)
    if not os.environ.get("NO_COLOR"):
        text = "".join(map(_coloured, text.splitlines(keepends=True)))
    pager = git(folder, "var", "GIT_PAGER", accept=(0, 1)).line or "cat"
    with handling_signals([signal.SIGINT], lambda *_: None):  # Ctrl-C is the pager's to handle.
        subprocess.run(["sh", "-c", pager], input=text.encode(), env=_PAGER_DEFAULTS | os.environ)


def _coloured(line: str) -> str:
    colour = next((colour for starts, colour in _COLOURS.items() if line.startswith(starts)), None)
    text = line.removesuffix("\n")
    return f"\x1b[{colour}m{text}\x1b[m\n" if colour else line
