"""Retrying, skipping, steering and answering, whether or not the batch still runs."""

from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, TaskName, current_workspace, operator
from taskplane.cli.terminal.status import show_receipt
from taskplane.operations.control import set_autonomy
from taskplane.operations.recovery import answer_question, retry_task, skip_task, steer_workers
from taskplane_supervisor.autonomy import Autonomy

_LEVELS = "`interactive` asks always, `supervised` before bold remedies, `autonomous` only when stuck."


def orch_retry(
    task: TaskName,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over; the saved work is kept aside.")] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Run a failed, held or skipped task again, from its saved work.

    The task gets the edits that you have made to its PROMPT.md since. `orch-wait` then follows it.
    """
    show_receipt(retry_task(current_workspace(), operator(), task, fresh=fresh), as_json)


def orch_skip(task: TaskName, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Give up on a task, and let those that depend on it run without it."""
    show_receipt(skip_task(current_workspace(), operator(), task), as_json)


def orch_steer(
    task: Annotated[
        str, typer.Argument(metavar="TASK|all", help="A task's ID, or `all` for each with work left.")
    ],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to tell the worker.")],
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Tell a worker something: at once where its agent allows that, else in its next call."""
    show_receipt(steer_workers(current_workspace(), operator(), task, text), as_json)


def orch_answer(
    question: Annotated[str, typer.Argument(metavar="ID", help="The question's ID, or its task's.")],
    choice: Annotated[
        str, typer.Argument(metavar="CHOICE", help="An option's name or number, or an answer.")
    ],
    text: Annotated[str, typer.Argument(metavar="[TEXT]", help="Words for the task's worker.")] = "",
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Answer a question that `orch-status` shows."""
    show_receipt(answer_question(current_workspace(), operator(), question, choice, text), as_json)


def orch_autonomy(
    level: Annotated[Autonomy, typer.Argument(metavar="LEVEL", help=_LEVELS)],
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Change what the latest batch does without asking, for its open questions too."""
    show_receipt(set_autonomy(current_workspace(), operator(), level), as_json)
