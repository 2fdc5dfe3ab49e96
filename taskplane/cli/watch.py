"""Looking at a batch. Nothing here changes it."""

from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, TaskName, say, say_json

Follow = Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until there can be no more.")]


def orch_status(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Show where the latest batch stands."""
    from taskplane.cli.session import NoBatch, Session, report_idle

    try:
        Session.latest().show(as_json, every_task=True)
    except NoBatch as nothing:
        report_idle(as_json, f"Idle: {nothing}.\nNext: {nothing.hint}")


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
