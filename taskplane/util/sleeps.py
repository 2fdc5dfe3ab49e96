"""The times in which the machine stood still."""

from collections.abc import Iterable
from typing import NamedTuple


class Sleep(NamedTuple):
    start: int  # Milliseconds since the epoch.
    end: int


def awake_ms(sleeps: Iterable[Sleep], start: int, end: int) -> int:
    """The time from `start` to `end` that lies in no sleep."""
    slept = sum(max(0, min(end, each.end) - max(start, each.start)) for each in sleeps)
    return max(0, end - start - slept)
