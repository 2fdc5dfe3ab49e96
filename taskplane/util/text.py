"""Text for people: other people's made safe to show, and phrases that several messages share."""

import re
import shlex
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

Name = TypeVar("Name", bound=str)

_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # Colours and cursor moves.
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # Window titles, links and the clipboard.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
    r"|[\u202d\u202e]"  # They turn the text that follows around.
)
# What keyboards and word processors put for a space, and what they put that cannot be seen.
ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060\ufeff]")
# Composing sorts a letter's marks in quadratic time, so it gets a bounded piece at a time.
_NON_ASCII = re.compile(r"[A-Za-z]?[^\0-\x7f]{1,1000}")
_LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")
_LONGEST_NAME = 100  # Comparing two names takes quadratic time.


def printable(text: str) -> str:
    """`text` without anything that a terminal would obey, except newlines and tabs."""
    return _CONTROL.sub("", text)


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def as_seen(text: str) -> str:
    """One spelling for texts that look alike: plain spaces, and each accent part of its letter."""
    if text.isascii():
        return text
    text = _INVISIBLE.sub("", ODD_SPACE.sub(" ", text))
    if unicodedata.is_normalized("NFC", text):
        return text
    return _NON_ASCII.sub(lambda piece: unicodedata.normalize("NFC", piece[0]), text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:.2f}"


def duration(seconds: float) -> str:
    if (seconds := round(seconds)) < 60:
        return f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def wrapped(
    text: str, indent: str = "", hang: str = "    ", width: int = 79, *, cut: bool = False
) -> list[str]:
    """A command in backticks is one word. Only with `cut` is a word that fills a row broken."""
    glued = re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), text)
    rows = textwrap.wrap(
        glued,
        max(width, len(indent) + 1, len(hang) + 1),
        initial_indent=indent,
        subsequent_indent=hang,
        break_on_hyphens=False,
        break_long_words=cut,
    )
    return [row.replace("\0", " ") for row in rows]


def slug(text: str, most: int) -> str:
    """Lower-case letters, digits and hyphens: safe in a ref, a path and a tmux session's name."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", plain))[:most].rstrip("-")


def fold(name: str) -> str:
    """What `maxLanes`, `max_lanes` and `Max-Lanes` have in common."""
    return re.sub(r"[-_\s]", "", as_seen(name)).lower()


def named(written: str, names: Iterable[Name]) -> Name | None:
    """The one that is meant, whatever its case and its separators."""
    return next((name for name in names if fold(name) == fold(written)), None)


def likeness(written: str, name: str) -> float:
    """From 0 to 1. Case, separators and leading zeros make no difference, so tp1 is just like TP-001."""

    one, other = (_LEADING_ZEROS.sub("", fold(each[:_LONGEST_NAME])) for each in (written, name))
    return SequenceMatcher(None, one, other).ratio()


def nearest(written: str, names: Iterable[str], least: float = 0) -> str:
    """Empty if no name has the `least` likeness."""
    best = max(names, key=lambda name: likeness(written, name), default="")
    return best if best and likeness(written, best) >= least else ""


def suggestion(mistyped: str, names: Iterable[str]) -> str:
    """A clause that offers the nearest of `names`, or nothing."""
    return f" (did you mean {name}?)" if (name := nearest(mistyped, names, least=0.6)) else ""


def merge_by_hand(folder: str, branch: str, other: str, then: str, start: str = "") -> str:
    """Commands that stay out of the checkout, where uncommitted task files would be in the way."""
    return (f"  cd {shlex.quote(start)}\n" if start else "") + (
        f"  git worktree add {folder} {branch}\n"
        f"  git -C {folder} merge {other}  # then edit and commit there\n"
        f"  git worktree remove {folder}\n"
        f"  taskplane {then}"
    )
