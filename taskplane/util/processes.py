"""Starting Taskplane's own modules, and finding and ending the processes that Taskplane started."""

import ctypes
import os
import sys
import time
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from taskplane.util.clock import awake
from taskplane.util.model import Model

# Every descendant inherits this variable, so even a process that detached from its parent can be found.
# Its value is a slot and a purpose, as in `tp_1a2b_lane1.setup`; the slot alone owns every purpose.
OWNER_VARIABLE = "TASKPLANE_OWNER"
# With -P, no file in the user's project can shadow one of our modules.
# Most tests replace this with a program that forks a Python which has imported everything already.
LAUNCHER: tuple[str, ...] = (sys.executable, "-P", "-m")
_GRACE_SECONDS = 2  # The time between SIGTERM and SIGKILL.
_PR_SET_CHILD_SUBREAPER = 36


class ProcessId(Model):
    """It tells a process from a later one with the same number."""

    pid: int
    birth: int  # psutil's hash of the start time. Unlike `create_time`, it survives a change of the clock.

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

    def is_running(self) -> bool:
        return (process := self.find()) is not None and _is_running(process)


def adopt_orphans() -> bool:
    """Become the parent of descendants whose own parent dies. Return whether that worked (Linux only)."""
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def own_children() -> set[ProcessId]:
    """Reap the child processes that have ended, and return the ones that still run."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return set()
    # psutil reads the status of every process on the machine, where Linux has a list for each thread.
    if not (lists := list(Path("/proc/self/task").glob("*/children"))):
        return {ProcessId.of(child.pid) for child in psutil.Process().children()}
    found = set()
    for file in lists:
        with suppress(OSError):  # The thread has ended.
            found |= {ProcessId.of(int(pid)) for pid in file.read_text().split()}
    return found


def in_sessions(leaders: Container[int]) -> set[ProcessId]:
    """Return the processes in the sessions of `leaders`.

    An orphan stays in its session, so this also finds Apple's programs, whose environment macOS hides.
    """
    found = set()
    for pid in psutil.pids():
        with suppress(OSError):
            if pid and os.getsid(pid) in leaders:  # To `getsid`, 0 means the caller.
                found.add(ProcessId.of(pid))
    return found


def end_processes(owner: str, roots: Iterable[ProcessId] = ()) -> None:
    """End `roots`, every process tagged with `owner`, and their descendants, but never the caller."""
    running = _owned_processes(owner, [process for root in roots if (process := root.find())])
    for process in running:
        with suppress(psutil.Error):
            process.terminate()
    deadline = awake() + _GRACE_SECONDS
    while any(map(_is_running, running)) and awake() < deadline:
        time.sleep(0.005)
    # Look again each round: a process may fork while it is being ended.
    while running and (running := _owned_processes(owner, running)) and awake() < deadline + _GRACE_SECONDS:
        for process in running:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)


def _owned_processes(owner: str, roots: list[psutil.Process]) -> list[psutil.Process]:
    found = dict.fromkeys(filter(_is_running, roots))
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError, SystemError):  # On macOS, psutil 7.2.2 can raise the last.
            tag = (process := psutil.Process(pid)).environ().get(OWNER_VARIABLE, "")
            if f"{tag}.".startswith(f"{owner}."):
                found[process] = None
    if not found:
        return []
    same_session = in_sessions({process.pid for process in found})
    found |= dict.fromkeys(filter(None, map(ProcessId.find, same_session)))
    for process in list(found):
        with suppress(psutil.Error):
            found |= dict.fromkeys(process.children(recursive=True))
    return [process for process in found if process.pid != os.getpid() and _is_running(process)]


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def module_command(module: str, *arguments: str) -> list[str]:
    return [*LAUNCHER, module, *arguments]
