"""Whether an agent still shows signs of life."""

import os
import time
from contextlib import suppress
from pathlib import Path


class Signs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._last = time.monotonic()

    def note(self) -> None:
        self._last = time.monotonic()

    def none_for(self, seconds: float) -> bool:
        """Files are looked at only after so long a silence, as there may be very many."""
        if time.monotonic() - self._last > seconds:
            self._last = max(self._last, time.monotonic() - seconds_unchanged(self._folder))
        return time.monotonic() - self._last > seconds


def seconds_unchanged(folder: Path) -> float:
    """Ignored files count, so a quiet build is alive. Unlike a file's date, its ctime cannot be set."""
    newest = 0.0
    for parent, _, names in os.walk(folder):
        for name in (".", *names):
            with suppress(OSError):
                newest = max(newest, os.lstat(f"{parent}/{name}").st_ctime)
    return max(0, time.time() - newest)
