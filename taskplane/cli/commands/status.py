"""`orch-status`, `logs` and `events`, which show a batch and change nothing."""

from typing import Annotated

from typer import Option

from taskplane.cli.context import current_workspace, say, say_json
from taskplane.cli.options import AsJson, TaskName, flag
from taskplane.cli.terminal.status import show_idle, show_status
from taskplane.core.request_validation import find_task
from taskplane.operations.runs import NoBatch, current_run, find_run_with
from taskplane.util.errors import UserError
from taskplane.views.narration import event_line
from taskplane.views.project_status import project_status
from taskplane.views.summary import status_line

Follow = Annotated[bool, Option("--follow", "-f", help="Keep printing new output until the work ends.")]


def orch_status(
    watch: Annotated[
        bool, Option("--watch", "-w", help="Keep showing it until it finishes or pauses.")
    ] = False,
    line: Annotated[bool, flag("--line", "Print one short line, for a status bar.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the latest batch's progress, and what to do next."""
    if sum([watch, line, as_json]) > 1:
        raise UserError("--watch, --line and --json exclude each other", hint="pass one of them")
    try:
        run = current_run(current_workspace())
    except NoBatch as error:
        show_idle("idle" if line else f"Idle: {error}.\nNext: {error.hint}", as_json)
        return
    if line:
        run.refresh()
        say(status_line(run.status(), run.outlook()))
        return
    if watch:
        # Status bars poll this command, and the live view would add a third to its start-up time.
        from taskplane.cli.terminal import follow, live  # noqa: PLC0415

        mark = run.mark()
        if run.is_engine_running() and not live.can_be_live():
            show_status(run, as_json=False, every_task=True)  # The next event may be an hour away.
        follow.follow_run(run, mark, quiet=False)
    show_status(run, as_json, every_task=True)
    if as_json:
        return
    for other in run.other_open_runs():
        if other.batch.is_unfinished and (project := project_status(other.batch, run.workspace.root)):
            state = "waits for you" if other.batch.idle else "is not finished"
            say(f"The planning run for {project.slug} {state}; `{project.command}` continues it.")


def logs(task: TaskName, follow: Follow = False, as_json: AsJson = False) -> None:
    """Print a task's transcript, and why it failed or waits."""
    run = find_run_with(current_workspace(), find_task, task)
    id = find_task(run.batch, task).id
    lines = run.transcript(id, follow=follow)
    if as_json:
        say_json({"taskId": id, "lines": list(lines)})
        return
    say(next(lines, f"{id} has not started."))
    for line in lines:
        say(line)
    # A failure in the merge queue appears in no transcript.
    if (state := run.fresh_batch().work_item(id)).stage in ("failed", "held"):
        say(f"\n== {id} {'is held' if state.stage == 'held' else 'has failed'}: {state.reason}")


def events(follow: Follow = False, as_json: AsJson = False) -> None:
    """Print the latest batch's events; with --json, one JSON object on each line."""
    for event in current_run(current_workspace()).tail(0, follow=follow):
        say(event.model_dump_json() if as_json else event_line(event, minor=True) or event.type)
