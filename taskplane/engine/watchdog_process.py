"""A script that starts the engine, and starts another whenever one dies.

    watchdog_process.py LOCK_FD LISTENER_FD LINK_FD COMMAND...

It shares the engine's lock and listening socket, so that a restart is only a delay for a client, and it
keeps the engine's environment in memory. Each engine has a socket to it, the link, which closes when either
process dies. With a LINK_FD of -1 it starts the first engine; otherwise an engine has started it to replace
a watchdog that was killed. The script runs without site-packages.
"""

import os
import signal
import socket
import sys
import time

# What an engine sends through the link: it has read a request, has advanced a task, has raised, or is done.
ASKED, PROGRESS, FAILED, FINISHED = b"?", b"+", b"!", b"."
_RESTART_DELAYS = (0, 1, 2, 4, 8)  # In seconds. A crash after the last of these is the final one.
_STABLE_SECONDS = 600  # The death of an engine that has lived this long is no repeated crash.


def main(lock: int, listener: int, link_fd: int, command: list[str]) -> None:
    # As an orphan, it leaves a long-lived caller no child to reap, and survives a client that ends an MCP
    # server together with its descendants.
    if os.fork():
        return
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system reaps the engines.
    is_first, crashes = link_fd < 0, 0
    link = _spawn(command, "start", lock, listener, 0) if is_first else socket.socket(fileno=link_fd)
    while True:
        began = time.monotonic()
        with link, link.makefile("rb") as messages:
            received = messages.read()
        # If the first engine has not even read its request, the command that sent it tries again.
        if FINISHED in received or (is_first and not received):
            return
        is_first = False
        # Other lanes keep advancing while one action raises again and again, so progress excuses only a kill.
        was_killed_at_work = PROGRESS in received and FAILED not in received
        was_healthy = was_killed_at_work or time.monotonic() - began > _STABLE_SECONDS
        crashes = 1 if was_healthy else crashes + 1
        if crashes > len(_RESTART_DELAYS):
            os.close(listener)
            os.close(lock)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.execvp(command[0], [*command, "give-up"])
        link = _spawn(command, "restart", lock, listener, _RESTART_DELAYS[crashes - 1])


def _spawn(command: list[str], mode: str, lock: int, listener: int, delay: float) -> socket.socket:
    """Start an engine after the delay, and return our end of its link."""
    ours, theirs = socket.socketpair()
    if os.fork():
        theirs.close()
        return ours
    try:
        ours.close()
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        record_pid(lock)
        time.sleep(delay)
        theirs.set_inheritable(True)
        os.execvp(command[0], [*command, mode, str(lock), str(listener), str(theirs.fileno())])
    finally:
        os._exit(1)


def record_pid(lock: int) -> None:
    """Overwrite the lock file in one step. A reader that found it empty would take the engine for dead."""
    os.pwrite(lock, b"%-10d" % os.getpid(), 0)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
