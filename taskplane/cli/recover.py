"""Retrying and skipping tasks, whether or not the batch still runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, TaskName

if TYPE_CHECKING:
    from taskplane.cli.session import Session


def orch_retry(
    task: TaskName,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over; the saved work is kept aside.")] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Run a failed, held or skipped task again, from its saved work."""
    from taskplane.batch.events import TaskRetried
    from taskplane.batch.requests import find_task
    from taskplane.cli.session import Session
    from taskplane.merging.staging import find_revision

    session = Session.latest()
    batch = session.batch()
    state = find_task(batch, task)
    revision = find_revision(session.workspace, batch, state)
    session.request(TaskRetried(task_id=state.task.id, fresh=fresh, revision=revision), reload=True)
    edited = ", with your edits to its folder" if revision else ""
    session.acknowledge(as_json, f"{state.task.id} will run again{edited}. {_what_next(session)}")


def orch_skip(task: TaskName, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Give up on a task, and let those that depend on it run without it."""
    from taskplane.batch.events import TaskSkipped
    from taskplane.batch.requests import find_task
    from taskplane.cli.session import Session

    session = Session.latest()
    id = find_task(session.batch(), task).task.id
    session.request(TaskSkipped(task_id=id))
    session.acknowledge(as_json, f"{id} is skipped; any work on it is saved. {_what_next(session)}")


def _what_next(session: "Session") -> str:
    batch = session.batch()
    if batch.starts_work:
        return "Follow the batch with `taskplane orch-wait`."
    force = "" if batch.paused and not batch.abort else " --force"
    return f"The batch waits for `taskplane orch-resume{force}`."
