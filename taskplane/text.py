"""Other people's text, made safe to show."""

import re
from collections.abc import Sequence

_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # Colours and cursor moves.
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # Window titles, links and the clipboard.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
)


def printable(text: str) -> str:
    """`text` without anything that a terminal would obey, except newlines and tabs."""
    return _CONTROL.sub("", text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
