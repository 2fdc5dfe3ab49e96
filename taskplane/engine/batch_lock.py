"""One lock for each project, so that no batch changes while it is integrated, cleaned up or built on.

A command holds it from before it reads a batch until it has acted on what it read. While someone holds it,
the engine turns away other processes' requests for a batch that is idle, and they wait for the lock.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.clock import awake
from taskplane.util.files import text_if_any, try_lock

LOCK_POLL_SECONDS = 0.05
_SILENT_SECONDS = 1  # Most holders are done sooner, and need no mention.
_own_names: dict[Path, str] = {}  # What this process wrote into each lock file that it holds.


def holder_name(workspace: Workspace) -> str:
    return text_if_any(workspace.batch_lock)


def own_name(workspace: Workspace) -> str | None:
    """None unless this process holds the lock."""
    return _own_names.get(workspace.batch_lock)


@contextmanager
def batch_lock(workspace: Workspace, activity: str) -> Iterator[None]:
    """Wait for the lock, and say on stderr who has it. Before a project's first run, nothing needs it."""
    if own_name(workspace) is not None or not workspace.runtime.is_dir():
        yield
        return
    silent_until, told = awake() + _SILENT_SECONDS, False
    while not (file := try_lock(workspace.batch_lock)):
        if not told and awake() > silent_until:
            sys.stderr.write(f"Waiting for {holder_name(workspace) or 'another command'} to finish.\n")
            told = True
        time.sleep(LOCK_POLL_SECONDS)
    with named(file, activity):
        _own_names[workspace.batch_lock] = holder_name(workspace)
        try:
            yield
        finally:
            del _own_names[workspace.batch_lock]


@contextmanager
def named(file: IO[bytes], activity: str) -> Iterator[None]:
    """Put the holder's name into the locked file, and free the lock afterwards."""
    with file:
        file.truncate(0)
        with suppress(OSError):  # `clean` must work on a full disk.
            os.write(file.fileno(), f"{activity} (process {os.getpid()})".encode())
        yield
