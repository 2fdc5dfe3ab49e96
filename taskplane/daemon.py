"""A project's daemon. `engine.client` starts it, with the lock held and its output going to the log."""

import logging
import os
import socket
import sys
from pathlib import Path

import anyio
import structlog
from anyio.abc import SocketListener

from taskplane.engine.server import Engine
from taskplane.journal.store import Journal
from taskplane.operations.projects.autopilot_handoff import conduct_with_handoff
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.roots import WorkspaceRoot


async def serve(workspace: Workspace, listening: socket.socket) -> None:
    with Journal.open(workspace.journal, write=True) as journal:
        async with (
            await SocketListener.from_socket(listening) as listener,
            anyio.create_task_group() as group,
        ):
            await Engine(workspace, journal, group, conduct_with_handoff).run(listener)


def main(root: str, listener_fd: str) -> None:
    workspace = Workspace(WorkspaceRoot(Path(root)))
    workspace.engine_lock.write_text(str(os.getpid()))
    logger = logging.Logger("engine")  # Unlike a plain print, it outlives a full disk.
    logger.addHandler(logging.StreamHandler())
    structlog.configure(
        logger_factory=lambda: logger,
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ],
        cache_logger_on_first_use=True,
    )
    log = structlog.get_logger()
    log.info("engine started", pid=os.getpid())
    try:
        anyio.run(serve, workspace, socket.socket(fileno=int(listener_fd)))
    except Exception:
        log.exception("engine failed")
        sys.exit(1)
    log.info("engine ended")


if __name__ == "__main__":
    main(*sys.argv[1:])
