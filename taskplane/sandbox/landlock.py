"""The Landlock back end, for a Linux that refuses user namespaces."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from taskplane.sandbox.policy import Policy, accelerators

_SCRIPT = Path(__file__).with_name("landlock_exec.py")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def launcher(policy: Policy) -> list[str]:
    grants = [f"write={device}" for device in (*(Path("/dev", name) for name in _DEVICES), *accelerators())]
    closed = [path for path, access in policy.rules.items() if access in ("hidden", "private")]
    above_closed = {folder for path in closed for folder in path.parents}
    for path, access in policy.rules.items():
        if access == "write":
            grants.append(f"write={path}")
        elif access == "read":
            grants += (f"read={part}" for part in _readable_parts(path, policy, above_closed))
    signals = "any" if policy.keeps_processes else "own"
    return [sys.executable, "-IS", str(_SCRIPT), signals, *grants, "--"]


def _readable_parts(path: Path, policy: Policy, above_closed: set[Path]) -> Iterator[Path]:
    """Landlock only grants. So a folder that holds a hidden path is granted entry by entry."""
    if path not in above_closed:
        yield path
        return
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            # A grant on a link would apply to its target.
            if (child := Path(entry.path)) not in policy.rules and not entry.is_symlink():
                yield from _readable_parts(child, policy, above_closed)
