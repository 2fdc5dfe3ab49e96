"""Looking at a batch. Nothing here changes it."""

import os
import shlex
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, TaskName, say, say_json
from taskplane.errors import UserError

if TYPE_CHECKING:
    from taskplane.journal.status import BatchStatus, LaneStatus

Follow = Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until there can be no more.")]


def orch_status(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep showing it until it rests.")] = False,
    line: Annotated[bool, typer.Option("--line", help="One short line, for a status bar.")] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Show where the latest batch stands."""
    from taskplane.cli.session import NoBatch, Session, report_idle
    from taskplane.journal.glance import status_line

    if watch + line + as_json > 1:
        raise UserError("--watch, --line and --json exclude each other", hint="pass one of them")
    try:
        session = Session.latest()
    except NoBatch as nothing:
        report_idle(as_json, "idle" if line else f"Idle: {nothing}.\nNext: {nothing.hint}")
        return
    if line:
        mirror = session.mirror()
        say(status_line(mirror.status(), mirror.outlook()))
        return
    if watch:
        session.follow(session.mark(), quiet=False)
    session.show(as_json, every_task=True)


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
    say("Watch one with `taskplane attach LANE`." if lanes else "No lane is running.")


def attach(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[LANE|TASK]", help="Default: the first busy lane.", show_default=False),
    ] = None,
    _directory: Directory = None,
) -> None:
    """Watch a lane in tmux. Ctrl-b d leaves it running."""
    from taskplane.batch.requests import find_task
    from taskplane.cli.session import Session
    from taskplane.lanes.tmux import Tmux

    session = Session.latest()
    status = session.status()
    lanes = sorted(_live_lanes(status), key=lambda lane: not lane.current_task_id)
    if target and target.removeprefix("lane-").isdecimal():
        lanes = [lane for lane in lanes if lane.lane_number == int(target.removeprefix("lane-"))]
    elif target:
        id = find_task(session.batch(), target).task.id
        if not (lanes := [lane for lane in lanes if lane.current_task_id == id]):
            raise UserError(f"{id} is in no lane now", hint=f"read its transcript with `taskplane logs {id}`")
    if not lanes:
        raise UserError("no such lane is running", hint="see `taskplane orch-sessions`")
    argv = Tmux(status.tmux_socket).attach_argv(lanes[0].tmux_session_name)
    if not sys.stdin.isatty():
        raise UserError("attaching needs a terminal", hint=f"run `{shlex.join(argv)}` in one")
    os.execvp(argv[0], argv)


def logs(
    task: TaskName, follow: Follow = False, as_json: AsJson = False, _directory: Directory = None
) -> None:
    """Print a task's transcript: every attempt of its worker and its merger."""
    from taskplane.batch.requests import find_task
    from taskplane.cli.session import Session

    session = Session.latest()
    id = find_task(session.batch(), task).task.id
    lines = session.transcript(id, follow=follow)
    if as_json:
        say_json({"taskId": id, "lines": list(lines)})
        return
    say(next(lines, f"{id} has not started."))
    for line in lines:
        say(line)


def events(follow: Follow = False, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the latest batch's events; with --json, one JSON object on each line."""
    from taskplane.cli.session import Session
    from taskplane.journal.narration import event_line

    for event in Session.latest().tail(0, follow=follow):
        say(event.model_dump_json() if as_json else event_line(event, minor=True) or event.type)


def _live_lanes(status: "BatchStatus") -> list["LaneStatus"]:
    from taskplane.lanes.tmux import Tmux

    tmux = Tmux(status.tmux_socket)
    return [lane for lane in status.lanes if tmux.has_session(lane.tmux_session_name)]
