"""Watching a batch: listing the lanes' tmux sessions, attaching to them, and serving the dashboard."""

import os
import shlex
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from taskplane.cli.context import current_workspace, operator, say, say_aside, say_json
from taskplane.cli.options import AsJson, flag
from taskplane.cli.terminal.keyboard import in_foreground
from taskplane.cli.terminal.remote_pane import RemotePane
from taskplane.core.events import TakeOverTool
from taskplane.core.request_validation import find_task
from taskplane.hosts.tmux.sessions import Tmux
from taskplane.hosts.tmux.tiles import TiledView
from taskplane.operations.runs import RunReader, current_run
from taskplane.operations.task_control import take_over_task
from taskplane.runner.output.feed import FEED_FILE
from taskplane.util.errors import UserError
from taskplane.views.status import BatchStatus, LaneStatus


def orch_sessions(as_json: AsJson = False) -> None:
    """List the lanes' tmux sessions."""
    status = current_run(current_workspace()).full_status()
    lanes = _running_lanes(status)
    if as_json:
        say_json({"tmuxSocket": status.tmux_socket, "sessions": [lane.model_dump() for lane in lanes]})
        return
    for lane in lanes:
        where = f"on {lane.node}  {lane.ssh_command}" if lane.node else lane.tmux_session_name
        say(f"lane {lane.lane_number}  {lane.current_task_id or 'idle'}  {where}")
    say("Watch all with `taskplane attach`, or one with `attach LANE`." if lanes else "No lane is running.")


def attach(
    target: Annotated[
        str | None,
        Argument(metavar="[LANE|TASK]", help="A lane's number or a task's ID. Default: all lanes, tiled."),
    ] = None,
    take_over: Annotated[
        bool,
        flag("--take-over", "Stop the task's worker, and open its session for you. Exit to hand it back."),
    ] = False,
    shell: Annotated[bool, flag("--shell", "With --take-over, open a shell instead of the agent.")] = False,
) -> None:
    """Watch the agents in tmux. Ctrl-b d detaches."""
    if shell and not take_over:
        raise UserError("--shell is for taking a task over", hint="pass --take-over too")
    run = _take_over(target, "shell" if shell else "agent") if take_over else current_run(current_workspace())
    status = run.full_status()
    lanes = [_find_lane(run, status, target)] if target else _running_lanes(status)
    if take_over and lanes[0].node:
        say(f"The lane waits for you on {lanes[0].node}:\n{lanes[0].ssh_command}")
        return
    if target and lanes[0].node:
        if in_foreground():
            RemotePane(run, lanes[0].lane_number).follow()
        else:
            say_aside(
                f"Lane {lanes[0].lane_number} is on {lanes[0].node}. Following it needs a terminal, as does:"
            )
            say(lanes[0].ssh_command or "")
        return
    local = [lane for lane in lanes if not lane.node]
    if not local and not run.is_engine_running():
        if lanes:
            hint = "`taskplane orch-resume` starts one; `taskplane orch-sessions` has their ssh commands"
            raise UserError("the lanes are on nodes, and no engine runs to follow them", hint=hint)
        raise UserError("no lane is running", hint="see `taskplane orch-status`")
    argv = Tmux(status.tmux_socket).attach_argv(local[0].tmux_session_name) if local else []
    if not sys.stdin.isatty():
        command = shlex.join(argv) or "taskplane attach"
        raise UserError("attaching needs a terminal", hint=f"run `{command}` in one")
    if not target:
        argv = TiledView(
            socket=run.paths.tmux_socket,
            session_prefix=run.paths.tmux_session(0).removesuffix("0"),
            feed_path_parts=(str(run.paths.lane_folder(0)).removesuffix("0"), f"/{FEED_FILE}"),
            engine_lock=run.workspace.engine_lock,
            on_cluster=bool(run.batch.cluster),
        ).open()
    os.execvp("tmux", argv)


def _take_over(task: str | None, tool: TakeOverTool) -> RunReader:
    if not task:
        raise UserError("no task is named", hint="run `taskplane attach TASK --take-over`")
    if not sys.stdin.isatty():
        raise UserError("taking over needs a terminal", hint="run the command in one")
    try:
        return take_over_task(current_workspace(), operator(), task, tool)
    except KeyboardInterrupt:
        say_aside(
            "\nThe lane will still wait for you. Run the command again, and exit there to hand it back."
        )
        raise typer.Exit(130) from None


def _find_lane(run: RunReader, status: BatchStatus, target: str) -> LaneStatus:
    """Return the running lane that `target` names, by the lane's number or by its task's ID."""
    batch = run.batch
    if (digits := target.removeprefix("lane-")).isdecimal():
        number, id = int(digits), batch.lanes.get(int(digits))
        missing = UserError("no such lane is running", hint="see `taskplane orch-sessions`")
    else:
        id = find_task(batch, target).id
        number = next((lane for lane, task in batch.lanes.items() if task == id), 0)
        missing = UserError(f"{id} is in no lane now", hint=f"read its transcript with `taskplane logs {id}`")
    if id and number not in batch.lane_placements and (why := batch.work_item(id).last_attempt.awaits_node):
        raise UserError(f"{id} waits for {why}", hint="follow the batch with `taskplane orch-wait`")
    if not (found := [lane for lane in _running_lanes(status) if lane.lane_number == number]):
        raise missing
    return found[0]


def _running_lanes(status: BatchStatus) -> list[LaneStatus]:
    tmux = Tmux(status.tmux_socket)
    return [
        lane
        for lane in status.lanes
        if (not status.at_rest if lane.node else tmux.has_session(lane.tmux_session_name))
    ]


def dashboard(
    port: Annotated[
        int | None,
        Option(
            min=0, max=65535, metavar="N", help="The port; 0 picks a free one. Default: 8099, if it is free."
        ),
    ] = None,
    no_open: Annotated[bool, flag("--no-open", "Only print the address, and open no browser.")] = False,
) -> None:
    """Show this project's batches in the browser, until Ctrl-C."""
    from taskplane.dashboard.server import Server  # noqa: PLC0415 - uvicorn is slow to import.

    server = Server(current_workspace(), port)
    say(server.url)
    say_aside(
        "Whoever has this link can steer the batch. Ctrl-C ends the dashboard, and the batch keeps running."
    )
    if not no_open:
        server.open_browser()
    server.serve()
