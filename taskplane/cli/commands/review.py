"""Reviewing a batch's result: reading a task's change, and asking for another."""

from typing import Annotated

from typer import Argument

from taskplane.cli.context import current_workspace, operator, say, say_aside
from taskplane.cli.options import AsJson, TaskName, flag
from taskplane.cli.terminal.pager import show_patch
from taskplane.cli.terminal.status import show_receipt
from taskplane.operations.revise import revise_from_pull_requests, revise_task
from taskplane.operations.task_diff import task_diff
from taskplane.util.errors import UserError


def diff(
    task: TaskName,
    stat: Annotated[bool, flag("--stat", "List only the files and their line counts.")] = False,
) -> None:
    """Show a task's whole change, with its revisions and without its task records."""
    workspace = current_workspace()
    if patch := task_diff(workspace, task, stat=stat):
        show_patch(patch, workspace.root)
    else:
        say_aside(f"{task} has changed nothing outside its task folder.")


def orch_revise(
    task: Annotated[
        str | None, Argument(help="A landed task. With --from-pr, it gets all of the feedback.")
    ] = None,
    text: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="What to change.")] = None,
    from_pr: Annotated[
        bool,
        flag("--from-pr", "Take the unresolved comments and failed CI jobs of the batch's pull requests."),
    ] = False,
    dry_run: Annotated[bool, flag("--dry-run", "With --from-pr, only show the feedback.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask a landed task's worker for a change. If the revision fails, the landed work stays."""
    workspace, caller = current_workspace(), operator()
    if from_pr and not text:
        show = say_aside if as_json else say
        receipt = revise_from_pull_requests(workspace, caller, task, show, dry_run=dry_run)
    elif task and text and not (from_pr or dry_run):
        receipt = revise_task(workspace, caller, task, " ".join(text))
    else:
        hint = 'run `taskplane orch-revise TASK "TEXT"`, or `taskplane orch-revise --from-pr [--dry-run]`'
        raise UserError("pass either a task and what to change, or --from-pr", hint=hint)
    show_receipt(receipt, as_json)
