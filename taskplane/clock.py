"""Time as events and JSON have it."""

import time


def now() -> int:
    """Milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


def shown(moment: int) -> str:
    """In local time, with the day unless that is today."""
    local = time.localtime(moment / 1000)
    return time.strftime("%H:%M:%S" if local[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M:%S", local)
