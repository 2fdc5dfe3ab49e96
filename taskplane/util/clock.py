"""Two clocks: `now` for moments, as events and JSON have them, and `awake` for every timeout."""

import subprocess
import threading
import time
from functools import cache
from typing import Any, AnyStr

from taskplane.util.sleeps import Sleep, awake_ms

_BEAT_SECONDS = 0.25
_GAP_SECONDS = 2  # So long without a beat, this process has not run.
_SLEEP_MS = 5000  # A shorter gap may be a busy machine's.


def now() -> int:
    """Milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


def shown(moment: int) -> str:
    """In local time, with the day unless that is today."""
    local = time.localtime(moment / 1000)
    return time.strftime("%H:%M:%S" if local[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M:%S", local)


class Pulse:
    """Finds the gaps between its beats.

    `time.monotonic` stands still in a suspension on Linux and macOS, but runs on for a frozen process.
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
    """Seconds from some start. It stands still while the machine sleeps, or this process is frozen."""
    return _beat().awake


def sleeps() -> list[Sleep]:
    """Those that this process has seen since it first asked."""
    return list(_beat().sleeps)


def seconds_awake_since(timestamp: float) -> float:
    """For a file's time."""
    return awake_ms(sleeps(), int(timestamp * 1000), now()) / 1000


def communicate(process: subprocess.Popen[AnyStr], stdin: AnyStr, seconds: float) -> tuple[Any, Any]:
    """`Popen.communicate`, with a timeout by `awake`."""
    deadline, unsent = awake() + seconds, list[AnyStr]([stdin])
    while True:
        try:
            wait = min(deadline - awake(), 3600)  # The system refuses to wait for weeks.
            return process.communicate(unsent.pop() if unsent else None, wait)
        except subprocess.TimeoutExpired:
            if awake() >= deadline:
                raise


_lock = threading.Lock()


def _beat() -> Pulse:
    """Each reader beats too, as it may be the first thread to wake."""
    with _lock:
        (pulse := _pulse()).beat(time.monotonic(), now())
        return pulse


@cache
def _pulse() -> Pulse:
    threading.Thread(target=_keep_beating, daemon=True).start()
    return Pulse(time.monotonic(), now())


def _keep_beating() -> None:
    while True:
        time.sleep(_BEAT_SECONDS)
        _beat()
