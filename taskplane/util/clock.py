"""Two clocks: `now` gives the timestamps in events and JSON, and `awake` measures every timeout."""

import subprocess
import threading
import time
from functools import cache
from typing import Any, AnyStr

from taskplane.util.sleeps import Sleep, awake_ms

_BEAT_SECONDS = 0.25
_GAP_SECONDS = 2  # After this long without a beat, the process is taken to have been stopped.
_SLEEP_MS = 5000  # A shorter gap may only mean that the machine was busy.
_lock = threading.Lock()


def now() -> int:
    """Return the milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


def format_timestamp(timestamp_ms: int) -> str:
    """Format a timestamp in local time, with the date unless it is today."""
    local = time.localtime(timestamp_ms / 1000)
    return time.strftime("%H:%M:%S" if local[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M:%S", local)


class SleepDetector:
    """Detects when the machine slept or the process was frozen, from the gaps between regular beats.

    `time.monotonic` stops during a suspend on Linux and macOS, but keeps running for a frozen process.
    """

    def __init__(self, monotonic: float, wall: int) -> None:
        self.awake, self.sleeps = monotonic, list[Sleep]()
        self._monotonic, self._wall = monotonic, wall

    def beat(self, monotonic: float, wall: int) -> None:
        passed = monotonic - self._monotonic
        self.awake += passed if passed < _GAP_SECONDS else _BEAT_SECONDS
        if wall - self._wall >= _SLEEP_MS:
            self.sleeps.append(Sleep(self._wall, wall))
        self._monotonic, self._wall = monotonic, wall


def awake() -> float:
    """Return monotonic seconds that do not advance while the machine sleeps or this process is frozen."""
    return _beat().awake


def sleeps() -> list[Sleep]:
    """Return the sleeps that this process has detected since it first read the `awake` clock."""
    return list(_beat().sleeps)


def seconds_awake_since(timestamp: float) -> float:
    """Return the seconds since a file's timestamp, not counting sleeps."""
    return awake_ms(sleeps(), int(timestamp * 1000), now()) / 1000


def communicate(process: subprocess.Popen[AnyStr], stdin: AnyStr, seconds: float) -> tuple[Any, Any]:
    """Like `Popen.communicate`, but time spent asleep does not count toward the timeout."""
    deadline = awake() + seconds
    unsent: AnyStr | None = stdin
    while True:
        try:
            wait = min(deadline - awake(), 3600)  # The system refuses to wait for weeks.
            return process.communicate(unsent, wait)
        except subprocess.TimeoutExpired:
            unsent = None  # `Popen` accepts the input only once.
            if awake() >= deadline:
                raise


def _beat() -> SleepDetector:
    """Update the heartbeat. Readers call this too, as a reader may be the first thread to wake."""
    with _lock:
        (detector := _detector()).beat(time.monotonic(), now())
        return detector


@cache
def _detector() -> SleepDetector:
    threading.Thread(target=_keep_beating, daemon=True).start()
    return SleepDetector(time.monotonic(), now())


def _keep_beating() -> None:
    while True:
        time.sleep(_BEAT_SECONDS)
        _beat()
