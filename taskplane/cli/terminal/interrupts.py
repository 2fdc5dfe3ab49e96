"""Letting a command remove its worktrees and processes, however it is told to end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def interrupted_once() -> Iterator[None]:
    """A closed terminal and `kill` count as Ctrl-C, and a second one does not cut the tidying short."""

    def interrupt(*_: object) -> None:
        ignore_signals()
        raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():
        yield  # Signals reach only the main thread, and its handlers are not ours to change.
        return
    usual = {each: signal.getsignal(each) for each in _ENDING_SIGNALS}
    for each in usual:
        if usual[each] is not signal.SIG_IGN:  # As under nohup.
            signal.signal(each, interrupt)
    try:
        yield
    finally:
        for each, handler in usual.items():
            signal.signal(each, handler)


def ignore_signals() -> None:
    """Until the end of the enclosing `interrupted_once`."""
    if threading.current_thread() is not threading.main_thread():
        return
    for each in _ENDING_SIGNALS:
        signal.signal(each, lambda *_: None)  # Teardown's commands would inherit SIG_IGN.
