"""What a task ID looks like."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

_WORD = r"[A-Za-z][A-Za-z0-9]{0,15}"
# TP-001, US-FB-001, test-001, TP-012a, TP-1.2. The bounds keep an ID short enough for any ref.
ID = rf"{_WORD}(?:-{_WORD}){{0,2}}-[0-9]{{1,14}}(?:\.[0-9]{{1,3}}){{0,2}}[A-Za-z]?(?![A-Za-z0-9])"
_LEADING = re.compile(ID)
_NUMBERED = re.compile(r"(.+?)-([0-9]+)")


def leading_id(text: str) -> str | None:
    """The ID that `text` starts with, made safe for refs and file names."""
    match = _LEADING.match(text)
    return match[0].replace(".", "-") if match else None


@lru_cache(maxsize=16)  # A prompt asks for its own ID on every line.
def split_id(task_id: str) -> tuple[str, str]:
    """The prefix in upper case, and the digits after it."""
    match = _NUMBERED.match(task_id)
    return (match[1].upper(), match[2]) if match else (task_id.upper(), "")


def suggestion(mistyped: str, names: Iterable[str]) -> str:
    """A clause that offers the nearest of `names`, or nothing."""
    by_outline = {_outline(name): name for name in names}
    outline = _outline(mistyped)
    nearest = [outline] if outline in by_outline else get_close_matches(outline, by_outline, n=1)
    return f" (did you mean {by_outline[nearest[0]]}?)" if nearest else ""


def _outline(name: str) -> str:
    """The same for tp1, TP-1 and TP-001."""
    return re.sub(r"(?<![0-9])0+(?=[0-9])|[-_ ]", "", name.upper())
