"""Looking at a batch. Nothing here changes it."""

from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, TaskName, say, say_json
from taskplane.cli.session import NoBatch, Session, report_idle
from taskplane.cli.terminal.live import can_be_live
from taskplane.core.request_validation import find_task
from taskplane.util.errors import UserError
from taskplane.views.narration import event_line
from taskplane.views.status_line import status_line

Follow = Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until there can be no more.")]


def orch_status(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep showing it until it rests.")] = False,
    line: Annotated[bool, typer.Option("--line", help="Print one short line, for a status bar.")] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Show where the latest batch stands, and what it needs of you."""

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
        mark = session.mark()
        if session.engine_runs() and not can_be_live():
            session.show(as_json, every_task=True)  # The next event may be an hour away.
        session.follow(mark, quiet=False)
    session.show(as_json, every_task=True)
    for other in [] if as_json else session.other_plannings():
        say(other)


def logs(
    task: TaskName, follow: Follow = False, as_json: AsJson = False, _directory: Directory = None
) -> None:
    """Print a task's transcript: every attempt of its worker and its merger, and why it is stuck."""

    session = Session.having(find_task, task)
    id = find_task(session.batch(), task).task.id
    lines = session.transcript(id, follow=follow)
    if as_json:
        say_json({"taskId": id, "lines": list(lines)})
        return
    say(next(lines, f"{id} has not started."))
    for line in lines:
        say(line)
    # What the merge queue has found is in no transcript.
    if (state := session.batch().state_of(id)).stage in ("failed", "held"):
        say(f"\n== {id} {'is held' if state.stage == 'held' else 'has failed'}: {state.reason}")


def events(follow: Follow = False, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the latest batch's events; with --json, one JSON object on each line."""

    for event in Session.latest().tail(0, follow=follow):
        say(event.model_dump_json() if as_json else event_line(event, minor=True) or event.type)
