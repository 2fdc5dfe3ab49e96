"""Which of the operator's requests make sense, given the state."""

import difflib

from taskplane.batch import events as e
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState
from taskplane.errors import UserError

MAX_MESSAGE_LENGTH = 4096


def find_task(batch: Batch, name: str) -> TaskState:
    by_upper = {id.upper(): state for id, state in batch.tasks.items()}
    if name.upper() in by_upper:
        return by_upper[name.upper()]
    nearest = difflib.get_close_matches(name.upper(), by_upper, n=1)
    guess = f"; did you mean {by_upper[nearest[0]].task.id}?" if nearest else ""
    raise UserError(f"batch {batch.id} has no task {name}{guess}", hint="see `taskplane orch-status`")


def check_room_for_next(previous: Batch) -> None:
    if not previous.rest or previous.phase == "paused":
        raise UserError(
            f"batch {previous.id} is not finished",
            hint="see `taskplane orch-status`; then `orch-wait` for it, `orch-resume` it or `orch-abort` it",
        )


def check_request(batch: Batch, event: e.Event) -> None:
    if batch.integration:
        raise UserError(
            f"batch {batch.id} is already integrated", hint="run what is left with `taskplane orch all`"
        )
    ended = batch.rest and batch.phase != "paused"
    match event:
        case e.BatchPaused() | e.BatchAborted() if ended:
            raise UserError(f"batch {batch.id} has already ended", hint="see `taskplane orch-status`")
        case e.BatchResumed(force=False) if batch.abort or batch.phase == "stopped":
            raise UserError(
                f"batch {batch.id} was stopped",
                hint="go on from the saved work with `taskplane orch-resume --force`",
            )
        case e.TaskRetried():
            _check_retry(batch, find_task(batch, event.task_id))
        case e.TaskSkipped():
            _check_skip(batch, find_task(batch, event.task_id))
        case e.WorkersSteered():
            _check_message(batch, event)


def _check_retry(batch: Batch, state: TaskState) -> None:
    id = state.task.id
    if cause := batch.behind("failed").get(id):
        raise UserError(
            f"{id} is blocked by {cause}",
            hint=f"run `taskplane orch-retry {cause}` or `taskplane orch-skip {cause}`",
        )
    if id in batch.lanes.values() and state.stage == "skipped":
        raise UserError(f"{id} is still being stopped", hint="try again in a moment")
    if state.stage not in ("failed", "held", "skipped"):
        raise UserError(
            f"{id} is {state.stage}; only a failed, held or skipped task can be retried",
            hint="see `taskplane orch-status`",
        )


def _check_skip(batch: Batch, state: TaskState) -> None:
    if state.stage == "succeeded" or batch.queue.is_landing(state.task.id):
        raise UserError(f"{state.task.id} has already landed", hint="see `taskplane orch-status`")


def _check_message(batch: Batch, event: e.WorkersSteered) -> None:
    if not 0 < len(event.text.strip()) <= MAX_MESSAGE_LENGTH:
        raise UserError(
            f"a message must have 1 to {MAX_MESSAGE_LENGTH} characters",
            hint="for more, name a file that the worker can read",
        )
    if not event.task_ids:
        raise UserError("no task has work left", hint="see `taskplane orch-status`")
    for id in event.task_ids:
        if find_task(batch, id).stage == "succeeded":
            raise UserError(f"{id} has already landed", hint="write a new task with `taskplane new`")
