"""One lock for each project, so that no batch changes while it is integrated, cleaned up or built on.

A command holds it from before it reads a batch until it has acted on what it read. While someone holds it,
the engine refuses everyone else's requests for an idle batch, and their senders wait for the lock.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import awake
from taskplane.util.files import text_if_any, try_lock

LOCK_POLL_SECONDS = 0.05
_QUIET_SECONDS = 1  # Most holders are done sooner, and need no mention.


class _HeldLocks(threading.local):
    """The name that this thread wrote into each lock file that it holds. Other threads must wait."""

    def __init__(self) -> None:
        self.names: dict[Path, str] = {}


_held = _HeldLocks()


def holder_name(workspace: Workspace) -> str:
    return text_if_any(workspace.batch_lock)


def own_holder_name(workspace: Workspace) -> str | None:
    """Return the holder's name if this thread holds the lock, and otherwise None."""
    return _held.names.get(workspace.batch_lock)


@contextmanager
def batch_lock(workspace: Workspace, activity: str, notify: Callable[[str], None]) -> Iterator[None]:
    """Wait for the lock, and tell `notify` who has it. Before a project's first run, nothing needs it."""
    if own_holder_name(workspace) is not None or not workspace.runtime.is_dir():
        yield
        return
    quiet_until, told = awake() + _QUIET_SECONDS, False
    while not (file := try_lock(workspace.batch_lock)):
        if not told and awake() > quiet_until:
            notify(f"Waiting for {holder_name(workspace) or 'another command'} to finish.")
            told = True
        time.sleep(LOCK_POLL_SECONDS)
    with held_as(file, activity):
        _held.names[workspace.batch_lock] = holder_name(workspace)
        try:
            yield
        finally:
            del _held.names[workspace.batch_lock]


@contextmanager
def held_as(file: IO[bytes], activity: str) -> Iterator[None]:
    """Put the holder's name into the locked file, and free the lock afterwards."""
    with file:
        file.truncate(0)
        with suppress(OSError):  # `clean` must work on a full disk.
            os.write(file.fileno(), f"{activity} (process {os.getpid()})".encode())
        yield
