"""Starting the watchdog, which restarts a dead engine, and the engine's side of their link."""

import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field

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
    _sent: set[bytes] = field(default_factory=set)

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

    def report(self, message: bytes) -> None:
        """Send one of the messages of `watchdog_process`, unless this watchdog has had it."""
        if message not in self._sent:
            self._sent.add(message)
            with suppress(OSError):  # The watchdog has just died.
                self.link.send(message)

    def _replace(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            shared = (self.lock, self.listener, theirs.fileno())
            subprocess.run(watchdog_command(self.workspace, *shared), pass_fds=shared)
        self.link.close()
        self.link, self._sent = ours, set()
