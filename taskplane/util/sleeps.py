"""Periods in which the machine was suspended. This is separate from `clock` because the core imports it."""

from collections.abc import Iterable
from typing import NamedTuple


class Sleep(NamedTuple):
    start: int  # Milliseconds since the epoch.
    end: int


def awake_ms(sleeps: Iterable[Sleep], start: int, end: int) -> int:
    """Return the milliseconds from `start` to `end`, not counting `sleeps`."""
    slept = sum(max(0, min(end, sleep.end) - max(start, sleep.start)) for sleep in sleeps)
    return max(0, end - start - slept)
