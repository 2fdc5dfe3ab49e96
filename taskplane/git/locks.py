"""Telling the lock files that a killed git left behind from the locks of a running git."""

import time
from contextlib import suppress
from pathlib import Path

import psutil

from taskplane.util.clock import seconds_awake_since

STALE_SECONDS = 5  # Git holds a ref's lock for milliseconds.


def lock_age(lock: Path) -> float:
    with suppress(FileNotFoundError):
        written = lock.stat().st_mtime
        return max(seconds_awake_since(written), written - time.time())
    return 0


def drop_stale_reftable_lock(common_dir: Path) -> None:
    """Wait for the reftable's one lock, and remove it if it is stale. While it exists, no ref can move."""
    lock = common_dir / "reftable/tables.list.lock"
    while lock.exists() and lock_age(lock) < STALE_SECONDS:
        time.sleep(0.02)
    if lock_age(lock) >= STALE_SECONDS and not _may_be_held(common_dir):
        lock.unlink(missing_ok=True)


def _may_be_held(common_dir: Path) -> bool:
    """Whether a running git has a file of this reftable open."""
    folder = (common_dir / "reftable").resolve()
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            is_git = (process.info["name"] or "").startswith("git")
            if is_git and any(Path(file.path).parent == folder for file in process.open_files()):
                return True
    return False
