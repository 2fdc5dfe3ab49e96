"""Looking at a batch. Nothing here changes it."""

from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, TaskName, current_workspace, say, say_json
from taskplane.cli.terminal.status import show_idle, show_status
from taskplane.core.request_validation import find_task
from taskplane.operations.runs import NoBatch, RunReader, current_run, run_with
from taskplane.util.errors import UserError
from taskplane.views.narration import event_line
from taskplane.views.project_status import project_status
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
        run = current_run(current_workspace())
    except NoBatch as nothing:
        show_idle("idle" if line else f"Idle: {nothing}.\nNext: {nothing.hint}", as_json)
        return
    if line:
        run.refresh()
        say(status_line(run.status(), run.outlook()))
        return
    if watch:
        _watch(run)
    show_status(run, as_json, every_task=True)
    if as_json:
        return
    for other in run.other_open_runs():
        if other.batch.is_unfinished and (project := project_status(other.batch, run.workspace.root)):
            state = "waits for you" if other.batch.idle else "is not finished"
            say(f"The planning of {project.slug} {state}; `{project.command}` takes it up.")


def _watch(run: RunReader) -> None:
    # Status bars poll this command, and only watching needs the live view and the operations behind it.
    from taskplane.cli.terminal.follow import follow_run  # noqa: PLC0415
    from taskplane.cli.terminal.live import can_be_live  # noqa: PLC0415

    mark = run.mark()
    if run.engine_runs() and not can_be_live():
        show_status(run, as_json=False, every_task=True)  # The next event may be an hour away.
    follow_run(run, mark, quiet=False)


def logs(
    task: TaskName, follow: Follow = False, as_json: AsJson = False, _directory: Directory = None
) -> None:
    """Print a task's transcript: every attempt of its worker and its merger, and why it is stuck."""

    run = run_with(current_workspace(), find_task, task)
    id = find_task(run.batch, task).id
    lines = run.transcript(id, follow=follow)
    if as_json:
        say_json({"taskId": id, "lines": list(lines)})
        return
    say(next(lines, f"{id} has not started."))
    for line in lines:
        say(line)
    # What the merge queue has found is in no transcript.
    if (state := run.fresh_batch().work_item(id)).stage in ("failed", "held"):
        say(f"\n== {id} {'is held' if state.stage == 'held' else 'has failed'}: {state.reason}")


def events(follow: Follow = False, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the latest batch's events; with --json, one JSON object on each line."""

    for event in current_run(current_workspace()).tail(0, follow=follow):
        say(event.model_dump_json() if as_json else event_line(event, minor=True) or event.type)
