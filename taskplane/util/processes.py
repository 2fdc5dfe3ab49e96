"""Ending the processes that we started, and no others."""

import ctypes
import os
import sys
import time
from collections.abc import Container, Iterable
from contextlib import suppress

import psutil

from taskplane.util.clock import awake
from taskplane.util.model import Model

# Every descendant inherits this variable, so it finds even those that detached from their parent.
# Its value is a slot and a purpose, as in `tp_1a2b_lane1.setup`; the slot alone owns every purpose.
OWNER_VARIABLE = "TASKPLANE_OWNER"
POLITE_SECONDS = 2
_PR_SET_CHILD_SUBREAPER = 36


class ProcessId(Model):
    """It tells a process from a later one with the same number."""

    pid: int
    birth: int  # psutil's hash: it goes by the start and, unlike `create_time`, not by the clock's setting.

    @classmethod
    def of(cls, pid: int) -> "ProcessId":
        try:
            return cls(pid=pid, birth=hash(psutil.Process(pid)))
        except psutil.NoSuchProcess:
            return cls(pid=pid, birth=0)

    def find(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            if hash(process := psutil.Process(self.pid)) == self.birth:
                return process
        return None

    def runs(self) -> bool:
        with suppress(psutil.Error):
            return (process := self.find()) is not None and process.status() != psutil.STATUS_ZOMBIE
        return False


def adopt_orphans() -> bool:
    """Become the parent of descendants whose own parent dies. Only Linux can."""
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def own_children() -> set[ProcessId]:
    """Those that still run; any that has ended is reaped."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return set()
    return {ProcessId.of(child.pid) for child in psutil.Process().children()}


def in_sessions(leaders: Container[int]) -> set[ProcessId]:
    """An orphan stays in its session. That finds Apple's programs, whose environment macOS hides."""
    found = set()
    for pid in psutil.pids():
        with suppress(OSError):
            if pid and os.getsid(pid) in leaders:  # To `getsid`, 0 means the caller.
                found.add(ProcessId.of(pid))
    return found


def end_processes(owner: str, roots: Iterable[ProcessId] = ()) -> None:
    """End `roots`, all that carry the mark of `owner`, and their descendants; never the caller."""
    living = _family(owner, [process for root in roots if (process := root.find())])
    for process in living:
        with suppress(psutil.Error):
            process.terminate()
    deadline = awake() + POLITE_SECONDS
    while any(map(_runs, living)) and awake() < deadline:
        time.sleep(0.005)
    # Look again each round: a process may fork while it is being ended.
    while living and (living := _family(owner, living)) and awake() < deadline + POLITE_SECONDS:
        for process in living:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)


def _family(owner: str, roots: list[psutil.Process]) -> list[psutil.Process]:
    found = dict.fromkeys(filter(_runs, roots))
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            mark = (process := psutil.Process(pid)).environ().get(OWNER_VARIABLE, "")
            if f"{mark}.".startswith(f"{owner}."):
                found[process] = None
    if not found:
        return []
    found |= dict.fromkeys(filter(None, map(ProcessId.find, in_sessions({each.pid for each in found}))))
    for process in list(found):
        with suppress(psutil.Error):
            found |= dict.fromkeys(process.children(recursive=True))
    return [process for process in found if process.pid != os.getpid() and _runs(process)]


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


# With -P, no file in the user's project can shadow one of our modules.
# Most tests replace this with a program that forks a Python which has imported everything already.
LAUNCHER: tuple[str, ...] = (sys.executable, "-P", "-m")


def module_command(module: str, *arguments: str) -> list[str]:
    return [*LAUNCHER, module, *arguments]
