"""Whether an agent still shows signs of life."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from taskplane.util.clock import awake, seconds_awake_since


class StallDetector:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._last = awake()

    def note(self) -> None:
        self._last = awake()

    def none_for(self, seconds: float) -> bool:
        """Files are looked at only after so long a silence, as there may be very many."""
        if awake() - self._last > seconds:
            self._last = max(self._last, awake() - seconds_unchanged(*self._folders))
        return awake() - self._last > seconds


def seconds_unchanged(*folders: Path) -> float:
    """Ignored files count, so a quiet build is alive. Unlike a file's date, its ctime cannot be set."""
    newest = 0.0
    for parent, _, names in (entry for folder in folders for entry in os.walk(folder)):
        for name in (".", *names):
            with suppress(OSError):
                newest = max(newest, os.lstat(f"{parent}/{name}").st_ctime)
    return seconds_awake_since(newest)
