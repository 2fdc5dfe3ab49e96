"""Telling a server's threads that the process is about to end. A signal interrupts only the main thread."""

import threading

_is_ending = threading.Event()


class ShuttingDown(BaseException):
    """The process is about to end. Like `KeyboardInterrupt`, this passes through to each `finally`."""


def begin_shutdown() -> None:
    _is_ending.set()


def raise_if_shutting_down() -> None:
    if _is_ending.is_set():
        raise ShuttingDown
