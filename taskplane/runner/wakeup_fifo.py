"""A FIFO by which one process wakes another. A wake-up only brings the listener's next poll forward."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def open_wakeup_fifo(fifo: Path) -> Iterator[int]:
    """Yield a descriptor that is readable from a wake-up until it is drained."""
    with suppress(FileExistsError):
        os.mkfifo(fifo)
    descriptor = os.open(fifo, os.O_RDWR | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def drain_fifo(descriptor: int) -> None:
    with suppress(BlockingIOError):
        os.read(descriptor, 65536)


def wake_listener(fifo: Path) -> None:
    # The write fails if nobody is listening or the FIFO is full, and neither matters.
    with suppress(OSError), os.fdopen(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as file:
        file.write(b".")
