"""Whether an agent still shows signs of life."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from taskplane.util.clock import awake, seconds_awake_since


class StallDetector:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._last = self._last_change = awake()

    def note_activity(self) -> None:
        self._last = awake()

    def is_stalled(self, seconds: float) -> bool:
        """Whether nothing has happened for `seconds`. Files may be many, so they are checked last."""
        if awake() - self._last > seconds:
            self._last = max(self._last, awake() - seconds_unchanged(*self._folders))
        return awake() - self._last > seconds

    def has_changed_nothing(self, seconds: float) -> bool:
        """Whether no file has changed for `seconds`, whatever the agent has printed."""
        if awake() - self._last_change > seconds:
            self._last_change = max(self._last_change, awake() - seconds_unchanged(*self._folders))
        return awake() - self._last_change > seconds


def seconds_unchanged(*folders: Path) -> float:
    """Return the time since a file changed, by its ctime, which unlike its mtime cannot be set.

    Ignored files count, so that a quiet build is not taken for a stall.
    """
    newest = 0.0
    for parent, _, names in (entry for folder in folders for entry in os.walk(folder)):
        for name in (".", *names):
            with suppress(OSError):
                newest = max(newest, os.lstat(f"{parent}/{name}").st_ctime)
    return seconds_awake_since(newest)
