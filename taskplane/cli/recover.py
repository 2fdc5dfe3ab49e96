"""Retrying, skipping, steering and answering, whether or not the batch still runs."""

import time
from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, TaskName, say_aside
from taskplane.cli.session import DETACHED, NoBatch, Session
from taskplane.cli.terminal.questions import answer
from taskplane.core.events import AutonomyChanged, TaskRetried, TaskSkipped, WorkersSteered
from taskplane.core.request_validation import find_question, find_task
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import SETTLED
from taskplane.merge_queue.staging import find_revision
from taskplane.util.redaction import redacted
from taskplane.util.text import printable
from taskplane.views.questions import question_status
from taskplane_supervisor.autonomy import Autonomy

_DELIVERY_SECONDS = 5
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

    session = Session.having(find_task, task)
    batch = session.batch()
    state = find_task(batch, task)
    revision = find_revision(session.workspace, batch, state)
    session.request(TaskRetried(task_id=state.task.id, fresh=fresh, revision=revision))
    edited = ", with your edits to its folder" if revision else ""
    batch = session.batch()
    if state.errand:  # It does not wait for a paused batch.
        session.acknowledge(as_json, f"{state.task.id} is back in the merge queue.", DETACHED)
    elif batch.task_budget_left(state) == 0:
        remedy = "`taskplane config taskUsd N` and `taskplane orch-resume`"
        session.acknowledge(
            as_json, f"{state.task.id} has spent its budget; it runs again{edited} after {remedy}."
        )
    else:
        session.acknowledge_work(as_json, f"{state.task.id} will run again{edited}.")


def orch_skip(task: TaskName, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Give up on a task, and let those that depend on it run without it."""

    session = Session.having(find_task, task)
    id = find_task(session.batch(), task).task.id
    session.request(TaskSkipped(task_id=id))
    session.acknowledge_work(as_json, f"{id} is skipped; any work on it is saved.")


def orch_steer(
    task: Annotated[
        str, typer.Argument(metavar="TASK|all", help="A task's ID, or `all` for each with work left.")
    ],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to tell the worker.")],
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Tell a worker something: at once where its agent allows that, else in its next call."""

    session = Session.having(find_task, task)
    batch = session.batch()
    open_ids = [id for id, state in batch.tasks.items() if state.stage not in SETTLED]
    ids = open_ids if task.lower() == "all" else [find_task(batch, task).task.id]
    session.request(WorkersSteered(task_ids=tuple(ids), text=redacted(text).strip()))
    if redacted(text) != printable(text):
        say_aside("warning: a secret is left out of the message; name its variable instead")
    deadline = time.monotonic() + _DELIVERY_SECONDS
    while True:
        states = [state for id, state in session.batch().tasks.items() if id in ids]
        if not any(map(_is_listening, states)) or time.monotonic() > deadline:
            break
        time.sleep(0.2)
    session.acknowledge(as_json, "\n".join(f"{state.task.id}: {_delivery(state)}" for state in states))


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

    session = Session.having(find_question, question)
    asked = question_status(find_question(session.batch(), question))
    given = answer(session, question, choice, text)
    does = next(option.does for option in asked.options if option.choice == given.choice)
    session.acknowledge_work(as_json, f"{given.id}: {does}.")


def orch_autonomy(
    level: Annotated[Autonomy, typer.Argument(metavar="LEVEL", help=_LEVELS)],
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Change what the latest batch does without asking, for its open questions too."""

    for_later = f"`taskplane config autonomy {level}` sets it for later batches"
    try:
        session = Session.latest()
    except NoBatch as nothing:
        raise NoBatch(str(nothing), hint=for_later) from None
    session.request(AutonomyChanged(level=level))
    session.acknowledge(as_json, f"Batch {session.batch_id} is now {level}; {for_later}.")


def _is_listening(state: "TaskState") -> bool:
    calls = (call for call in state.calls[-1:] if call.running and call.start.role == "worker")
    return not state.messages[-1].delivered_at and any(call.start.steerable for call in calls)


def _delivery(state: "TaskState") -> str:
    if state.messages[-1].delivered_at:
        return "delivered."
    if _is_listening(state):
        when = "when its present tool call ends"
    elif state.stage == "merging":
        when = "only if the merge queue sends the task back"
    else:
        when = "in its next call"
    return f"not delivered yet; the worker gets it {when}. `taskplane orch-status` shows when it has."
