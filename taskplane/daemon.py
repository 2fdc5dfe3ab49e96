"""The engine process: its entry point, and the project workflow that it gives the engine.

The watchdog starts it, with the engine lock held and its output going to the log.
"""

import os
import socket
import sys
from pathlib import Path

import anyio
from anyio.abc import SocketListener

from taskplane.checks.clean_room import CleanRoom
from taskplane.core.events import Event, Overrides, ProjectEnded
from taskplane.core.state.batch import BatchState
from taskplane.engine.log import log, log_to_stderr
from taskplane.engine.repeated_crashes import report_repeated_crashes
from taskplane.engine.server import Engine
from taskplane.engine.watchdog import Watchdog
from taskplane.engine.watchdog_process import FAILED, FINISHED, record_pid
from taskplane.journal.store import Journal
from taskplane.operations.caller import Caller, file_errors_as_user_errors
from taskplane.operations.projects.launch import ProjectFlags, ProjectLauncher
from taskplane.operations.projects.resume_policy import request_of
from taskplane.projects.folder import ProjectFolder, find_project
from taskplane.projects.phases.planning import RunPlanNow
from taskplane.projects.workflow import next_project_event
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError, describe
from taskplane.util.roots import WorkspaceRoot
from taskplane.worktrees.run_paths import RunPaths


def advance_project(batch: BatchState, paths: RunPaths, clean_room: CleanRoom) -> Event:
    """Take a project's next step, and start autopilot if that is the step.

    The handoff is a client of its own engine, which cannot deadlock: it runs in a worker thread, so the
    event loop still answers the socket; the engine stays until this action has returned; and the engine
    never blocks on the batch lock. After a kill the handoff is repeated, which only resumes autopilot.
    """
    try:
        return next_project_event(batch, paths, clean_room)
    except RunPlanNow as handoff:
        ending = ProjectEnded(outcome=handoff.outcome)
    project, workspace = request_of(batch), Workspace(paths.workspace.root)
    flags = ProjectFlags(
        architect=project.architect,
        critic=project.critic,
        language=project.language or None,
        area=project.area,
    )
    overrides = Overrides(agent=batch.start.overrides.agent)
    try:
        with file_errors_as_user_errors():
            folder, idea = find_project(workspace, project.slug, None)
            caller = Caller(workspace.root)
            run = ProjectLauncher(workspace, caller, "autopilot", folder, idea, overrides).launch(flags).run
        ending = ending.model_copy(update={"handed_to": run.id if run else None})
    except UserError as error:
        ending = ending.model_copy(update={"details": (f"It could not be run: {describe(error)}",)})
    return ending.model_copy(update={"files": ProjectFolder(workspace, project.slug).existing_outputs()})


async def serve(workspace: Workspace, watchdog: Watchdog, is_restart: bool) -> None:
    listening = socket.socket(fileno=os.dup(watchdog.listener))
    with Journal.open(workspace.journal, write=True) as journal:
        async with (
            await SocketListener.from_socket(listening) as listener,
            anyio.create_task_group() as group,
        ):
            group.start_soon(watchdog.keep_alive)
            engine = Engine(workspace, journal, group, advance_project, watchdog.report)
            await engine.run(listener, is_restart=is_restart)


def main(root: str, mode: str, *descriptors: str) -> None:
    workspace = Workspace(WorkspaceRoot(Path(root)))
    log_to_stderr()
    if mode == "give-up":
        report_repeated_crashes(workspace)
        return
    lock, listener, link = map(int, descriptors)
    record_pid(lock)
    watchdog = Watchdog(workspace, lock, listener, socket.socket(fileno=link))
    log.info("engine started", pid=os.getpid())
    try:
        anyio.run(serve, workspace, watchdog, mode == "restart")
    except BaseException:
        watchdog.report(FAILED)
        log.exception("engine failed")
        sys.exit(1)
    watchdog.report(FINISHED)
    log.info("engine ended")


if __name__ == "__main__":
    main(*sys.argv[1:])
