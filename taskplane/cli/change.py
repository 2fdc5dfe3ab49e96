"""Changing what a batch's branch is to hold: adding tasks, rejecting one, and bringing in a moved base."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, TaskName, say, warn
from taskplane.cli.run import TARGETS_HELP
from taskplane.cli.session import Session
from taskplane.core.events import OperatorMerge, TaskRejected
from taskplane.core.request_validation import check_length, find_task, to_take_off
from taskplane.core.state.batch import BatchState
from taskplane.engine.add_task_checks import check_can_change, done_elsewhere, select_for
from taskplane.engine.batch_lock import batch_lock
from taskplane.merge_queue.added_tasks import request_tasks
from taskplane.merge_queue.operator_merges import (
    check_not_built_on,
    check_not_copied,
    plan_removals,
    plan_sync,
    unsynced_upstream,
)
from taskplane.util.errors import Problem, UserError, with_details
from taskplane.util.redaction import redacted
from taskplane.util.text import listed
from taskplane.views.next_steps import errand_remedy, obstacle
from taskplane.worktrees.run_paths import RunPaths

Detach = Annotated[bool, typer.Option("--detach", help="Return as soon as it is in the merge queue.")]


def orch_add(
    targets: Annotated[list[str], typer.Argument(help=TARGETS_HELP)],
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Add tasks to the latest batch, whether it still runs or waits for integration."""

    session = Session.latest()
    with _changing(session, "orch-add") as (batch, layout):
        selection = select_for(layout, batch, targets, Path.cwd())
        warn(selection.warnings)
        if not selection.tasks:
            session.acknowledge(as_json, "There is no task to add.")
            return
        with session.journal() as journal:
            request = request_tasks(journal, layout, batch, selection.tasks)
        session.request(request)
    batch, ids = session.batch(), [task.id for task in selection.tasks]
    warn(Problem(f"{id} is blocked by {cause}") for id, cause in batch.behind("failed").items() if id in ids)
    session.acknowledge_work(as_json, f"Added {listed(ids, most=30)} to batch {batch.id}.")


def orch_reject(
    task: TaskName,
    reason: Annotated[list[str], typer.Argument(metavar="REASON", help="What is wrong with it.")],
    detach: Detach = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Take a landed task and its landed dependents off the orch branch. Their work is saved."""

    check_length(words := redacted(" ".join(reason)).strip())
    session = Session.having(find_task, task)
    with _changing(session, "orch-reject") as (batch, layout):
        rejected, *dependents = ids = to_take_off(batch, find_task(batch, task))
        removals = plan_removals(layout, batch, ids)
        with session.journal() as journal:
            check_not_built_on(layout, rejected, removals[rejected], journal.latest_batch() or batch)
        for id, removal in reversed(removals.items()):
            check_not_copied(layout, batch, id, removal, can_sync=session.is_latest_batch())
        id = batch.errand_id(f"reject-{rejected}")
        errand = TaskRejected(id=id, task_id=rejected, reason=words, removals=removals)
        mark = session.mark()
        session.request(errand)
    for each in (each for each in ids if layout.has_branch(batch.names.request_branch(each))):
        warn([Problem(f"a pull request of {each} stays open until you close it, or the task is redone")])
    which = f"{rejected}, with {listed(dependents, most=30)}," if dependents else rejected
    _see_through(session, errand, mark, f"{which} is off {batch.names.orch_branch}.", detach, as_json)


def orch_sync(
    ref: Annotated[
        str | None, typer.Argument(help="What to bring in. Default: the branch that the batch began on.")
    ] = None,
    detach: Detach = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Bring a moved base into the orch branch, through the merge queue. It fetches nothing."""

    session = Session.latest()
    with _changing(session, "orch-sync") as (batch, layout):
        branch = batch.names.orch_branch
        if not (errand := plan_sync(layout, batch, ref)):
            upstream = None if ref else unsynced_upstream(layout, batch)
            more = f" `taskplane orch-sync {upstream}` brings in what you have fetched." if upstream else ""
            session.acknowledge(as_json, f"{branch} has all of {ref or 'its base'} already.{more}")
            return
        if done := done_elsewhere(layout, batch, errand):
            warn([Problem(f"{errand.ref} has {listed(done)} as done, so the batch will skip that")])
            errand = errand.model_copy(update={"done": done})
        mark = session.mark()
        session.request(errand)
    _see_through(session, errand, mark, f"{branch} now has {errand.ref}.", detach, as_json)


@contextmanager
def _changing(session: "Session", command: str) -> Iterator[tuple["BatchState", "RunPaths"]]:
    """The batch, which no other command changes or integrates in the meantime."""

    with batch_lock(session.workspace, f"`taskplane {command}`"):
        batch = session.batch()
        check_can_change(session.layout, batch)
        yield batch, session.layout


def _see_through(
    session: "Session", errand: "OperatorMerge", mark: int, done: str, detach: bool, as_json: bool
) -> None:

    if detach:
        words = (
            f"{session.batch().errands[errand.id].task.title}: that is in the merge queue, as {errand.id}."
        )
        session.acknowledge(as_json, words, "Follow the batch with `taskplane orch-wait`.")
        return
    session.follow_errand(errand.id, mark, quiet=as_json)
    batch = session.batch()
    state = batch.errands[errand.id]
    if state.stage == "succeeded":
        session.acknowledge(as_json, done if state.verified else f"{done} That is unverified.")
        if not as_json and errand.type == "task_rejected":
            say(f"Its work is on {batch.names.saved_branch(errand.task_id)}.")
            command = "orch-retry" if session.is_latest_batch() else "orch"
            say(f"Next: `taskplane {command} {errand.task_id}` redoes it, knowing why.")
    elif state.stage == "held":
        status = session.status()
        own = next(each for each in status.errands if each.task_id == errand.id)
        raise UserError(f"{errand.id} {state.reason}", hint=errand_remedy(own, status), exit_code=3)
    elif state.stage == "skipped":
        raise UserError(f"{errand.id} was given up", exit_code=1)
    else:
        hint = obstacle(batch) or "see `taskplane orch-status`"
        words = with_details(f"{errand.id} still waits in the merge queue", batch.faults.values())
        raise UserError(words, hint=hint, exit_code=3)
