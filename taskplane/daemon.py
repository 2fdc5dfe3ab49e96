"""A project's daemon. `engine.client` starts it, with the lock held and its output going to the log."""

import gc
import logging
import os
import socket
import sys
from pathlib import Path

import anyio
import structlog
from anyio.abc import SocketListener

from taskplane.checks.clean_room import CleanRoom
from taskplane.core.events import Event
from taskplane.core.state.batch import BatchState
from taskplane.engine.server import Engine
from taskplane.journal.store import Journal
from taskplane.projects.workflow import conduct
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.roots import WorkspaceRoot
from taskplane.worktrees.run_paths import RunPaths

_NEW_OBJECTS = 20_000  # Between two collections. A replay makes many, and no garbage.


def _conduct(batch: BatchState, layout: RunPaths, room: CleanRoom) -> Event:

    return conduct(batch, layout, room)


async def serve(workspace: Workspace, listening: socket.socket) -> None:
    with Journal.open(workspace.journal, write=True) as journal:
        async with (
            await SocketListener.from_socket(listening) as listener,
            anyio.create_task_group() as group,
        ):
            await Engine(workspace, journal, group, _conduct).run(listener)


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
    gc.freeze()  # No collection need walk the imports again.
    gc.set_threshold(_NEW_OBJECTS)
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
