"""Signal handling that lets a command clean up, however it is told to end."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def handling_signals(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, original in previous.items():
            signal.signal(number, original)


@contextmanager
def interrupted_once() -> Iterator[None]:
    """Treat a closed terminal and `kill` as Ctrl-C, and ignore a second signal during the cleanup."""

    def interrupt(*_: object) -> None:
        ignore_signals()
        raise KeyboardInterrupt

    with handling_signals(catchable_signals(), interrupt):
        yield


def ignore_signals() -> None:
    """Ignore the signals until the end of the enclosing `interrupted_once`."""
    for number in catchable_signals():
        signal.signal(number, lambda *_: None)  # The teardown commands would inherit SIG_IGN.


def catchable_signals() -> list[int]:
    """Return the signals to handle. One that is ignored, as under nohup, stays ignored."""
    if threading.current_thread() is not threading.main_thread():
        return []  # Only the main thread gets signals, and may change their handlers.
    return [number for number in _ENDING_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
