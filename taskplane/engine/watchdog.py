"""Starting the watchdog, which restarts a dead engine, and the engine's side of their link."""

import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

import anyio
from anyio import to_thread

from taskplane.engine import watchdog_process
from taskplane.engine.log import log
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.processes import module_command

NO_ENGINE_YET = -1


def watchdog_command(workspace: Workspace, lock: int, listener: int, link: int) -> list[str]:
    engine = module_command("taskplane.daemon", str(workspace.root))
    return [sys.executable, "-IS", watchdog_process.__file__, *map(str, (lock, listener, link)), *engine]


@dataclass
class Watchdog:
    workspace: Workspace
    lock: int
    listener: int
    link: socket.socket
    _has_progressed: bool = False

    async def keep_alive(self) -> None:
        """Replace the watchdog whenever it is killed. It sends nothing, so the link is readable only then."""
        while True:
            await anyio.wait_readable(self.link)
            log.warning("the watchdog has died")
            try:
                await to_thread.run_sync(self._replace)
            except OSError as error:
                log.warning("cannot start a watchdog", error=str(error))
                await anyio.sleep(1)

    def report_progress(self) -> None:
        """Say that a crash from now on is not a repetition of the last one."""
        if not self._has_progressed:
            self._has_progressed = True
            self._send(watchdog_process.PROGRESS)

    def report_finished(self) -> None:
        self._send(watchdog_process.FINISHED)

    def _replace(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            shared = (self.lock, self.listener, theirs.fileno())
            subprocess.run(watchdog_command(self.workspace, *shared), pass_fds=shared)
        self.link.close()
        self.link = ours

    def _send(self, message: bytes) -> None:
        with suppress(OSError):  # The watchdog has just died.
            self.link.send(message)
