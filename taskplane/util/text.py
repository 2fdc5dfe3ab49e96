"""Making untrusted text safe to show, formatting values for messages, and matching mistyped names."""

import re
import shlex
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

NameT = TypeVar("NameT", bound=str)

_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # Colours and cursor moves.
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # Window titles, links and the clipboard.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
    r"|[\u202d\u202e]"  # Overrides that reverse the direction of the following text.
)
# Unusual spaces and invisible characters that keyboards and word processors insert.
ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060\ufeff]")
# Unicode normalization sorts a letter's accents in quadratic time, so it is given bounded pieces.
_NON_ASCII = re.compile(r"[A-Za-z]?[^\0-\x7f]{1,1000}")
_LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")
_LONGEST_WORD = 25
_MAX_COMPARED_LENGTH = 100  # Comparing two names takes quadratic time.


def printable(text: str) -> str:
    """Remove terminal control codes from `text`, except newlines and tabs."""
    return _CONTROL.sub("", text)


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def normalize_unicode(text: str) -> str:
    """Give texts that look alike one spelling: plain spaces, no invisible characters, composed accents."""
    text = _INVISIBLE.sub("", ODD_SPACE.sub(" ", text))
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
    """Cut text to `most` characters and mark the cut, between two words unless the last is very long."""
    if len(text) <= most:
        return text
    space = text.rfind(" ", max(most // 2, most - _LONGEST_WORD), most)
    return f"{text[: space if space > 0 else most - 1]}…"


def wrapped(
    text: str, indent: str = "", hang: str = "    ", width: int = 79, *, cut: bool = False
) -> list[str]:
    """Wrap text into lines, keeping each command in backticks whole. Only `cut` breaks overlong words."""
    protected = re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(
        protected,
        max(width, len(indent) + 1, len(hang) + 1),
        initial_indent=indent,
        subsequent_indent=hang,
        break_on_hyphens=False,
        break_long_words=cut,
    )
    return [line.replace("\0", " ") for line in lines]


def slug(text: str, most: int) -> str:
    """Reduce text to lower-case letters, digits and hyphens: safe in refs, paths and tmux session names."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", plain))[:most].rstrip("-")


def word_slug(text: str, most: int) -> str:
    """Like `slug`, but end with a whole word, unless the first word is too long."""
    longer = slug(text, most + 2)
    return longer if len(longer) <= most else longer[: most + 1].rpartition("-")[0] or longer[:most]


def normalize_name(name: str) -> str:
    """Drop case and separators, so that `maxLanes`, `max_lanes` and `Max-Lanes` compare equal."""
    return re.sub(r"[-_\s]", "", normalize_unicode(name)).lower()


def match_name(written: str, names: Iterable[NameT]) -> NameT | None:
    """Return the name that equals `written`, ignoring case and separators."""
    wanted = normalize_name(written)
    return next((name for name in names if normalize_name(name) == wanted), None)


def name_similarity(written: str, name: str) -> float:
    """Return a similarity from 0 to 1. Case, separators and leading zeros are ignored: tp1 equals TP-001."""
    one, other = (
        _LEADING_ZEROS.sub("", normalize_name(text[:_MAX_COMPARED_LENGTH])) for text in (written, name)
    )
    return SequenceMatcher(None, one, other).ratio()


def nearest(written: str, names: Iterable[str], least: float = 0) -> str:
    """Return the name most similar to `written`, or "" if no name has a similarity of at least `least`."""
    best = max(names, key=lambda name: name_similarity(written, name), default="")
    return best if best and name_similarity(written, best) >= least else ""


def suggestion(mistyped: str, names: Iterable[str]) -> str:
    """Return " (did you mean NAME?)" for the closest of `names`, or "" if none is close."""
    return f" (did you mean {name}?)" if (name := nearest(mistyped, names, least=0.6)) else ""


def merge_by_hand(folder: str, branch: str, other: str, then: str, start: str = "") -> str:
    """Return commands that merge in a new worktree, since uncommitted task files may block the checkout."""
    change_folder = f"  cd {shlex.quote(start)}\n" if start else ""
    return (
        f"{change_folder}  git worktree add {folder} {branch}\n"
        f"  git -C {folder} merge {other}  # then edit and commit there\n"
        f"  git worktree remove {folder}\n"
        f"  taskplane {then}"
    )
