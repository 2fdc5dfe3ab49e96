"""The lanes' tmux sessions: listing them, and watching one or all."""

import os
import shlex
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, say, say_json
from taskplane.errors import UserError

if TYPE_CHECKING:
    from taskplane.cli.session import Session
    from taskplane.journal.status import BatchStatus, LaneStatus


def orch_sessions(as_json: AsJson = False, _directory: Directory = None) -> None:
    """List the lanes' tmux sessions."""
    from taskplane.cli.session import Session

    status = Session.latest().status()
    lanes = _live_lanes(status)
    if as_json:
        say_json({"tmuxSocket": status.tmux_socket, "sessions": [lane.model_dump() for lane in lanes]})
        return
    for lane in lanes:
        say(f"lane {lane.lane_number}  {lane.current_task_id or 'idle'}  {lane.tmux_session_name}")
    say("Watch all with `taskplane attach`, or one with `attach LANE`." if lanes else "No lane is running.")


def attach(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[LANE|TASK]", help="Default: all lanes, tiled.", show_default=False),
    ] = None,
    _directory: Directory = None,
) -> None:
    """Watch the lanes in tmux. The status line says how to leave them running."""
    from taskplane.batch.requests import find_task
    from taskplane.cli.session import Session
    from taskplane.lanes.tmux import Tmux

    session = Session.latest()
    status = session.status()
    lanes = _live_lanes(status)
    if target and target.removeprefix("lane-").isdecimal():
        lanes = [lane for lane in lanes if lane.lane_number == int(target.removeprefix("lane-"))]
    elif target:
        id = find_task(session.batch(), target).task.id
        if not (lanes := [lane for lane in lanes if lane.current_task_id == id]):
            raise UserError(f"{id} is in no lane now", hint=f"read its transcript with `taskplane logs {id}`")
    if not lanes and target:
        raise UserError("no such lane is running", hint="see `taskplane orch-sessions`")
    if not lanes and not session.engine_runs():
        raise UserError("no lane is running", hint="see `taskplane orch-status`")
    argv = Tmux(status.tmux_socket).attach_argv(lanes[0].tmux_session_name) if lanes else []
    if not sys.stdin.isatty():
        command = shlex.join(argv) or "taskplane attach"
        raise UserError("attaching needs a terminal", hint=f"run `{command}` in one")
    os.execvp("tmux", argv if target else _open_tiles(session))


def _open_tiles(session: "Session") -> list[str]:
    from taskplane.journal.layout import Layout
    from taskplane.lanes.feed import FEED_FILE
    from taskplane.lanes.tiles import View

    layout = Layout.of(session.workspace, session.batch())
    return View(
        socket=layout.tmux_socket,
        stem=layout.session(0).removesuffix("0"),
        feed=(str(layout.lane_folder(0)).removesuffix("0"), f"/{FEED_FILE}"),
        engine_lock=session.workspace.engine_lock,
    ).open()


def _live_lanes(status: "BatchStatus") -> list["LaneStatus"]:
    from taskplane.lanes.tmux import Tmux

    tmux = Tmux(status.tmux_socket)
    return [lane for lane in status.lanes if tmux.has_session(lane.tmux_session_name)]
