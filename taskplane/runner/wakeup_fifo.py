"""A FIFO by which one process wakes another. A ring only brings the listener's next look forward."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def listening(bell: Path) -> Iterator[int]:
    """A descriptor that is readable from a ring until it is hushed."""
    with suppress(FileExistsError):
        os.mkfifo(bell)
    descriptor = os.open(bell, os.O_RDWR | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def hush(descriptor: int) -> None:
    with suppress(BlockingIOError):
        os.read(descriptor, 65536)


def ring(bell: Path) -> None:
    # Nobody may be listening, or it has been rung enough.
    with suppress(OSError), os.fdopen(os.open(bell, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as file:
        file.write(b".")
