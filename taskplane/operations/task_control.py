"""Retrying, skipping and steering tasks, and answering questions, whether or not the batch still runs."""

import time

from taskplane.core.answer_parsing import AnswerEvent, find_question, parse_answer
from taskplane.core.events import TakeOverRequested, TakeOverTool, TaskRetried, TaskSkipped, WorkersSteered
from taskplane.core.request_validation import find_task
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import SETTLED, OperatorMergeState
from taskplane.merge_queue.staging import find_folder_edits
from taskplane.operations.caller import Caller
from taskplane.operations.requests import DETACHED_HINT, Receipt, receipt_for_work, request
from taskplane.operations.runs import RunReader, find_run_with
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import printable
from taskplane.views.next_steps import delivery_outlook
from taskplane.views.questions import question_status

_DELIVERY_SECONDS = 5


def retry_task(workspace: Workspace, caller: Caller, task: str, *, fresh: bool = False) -> Receipt:
    run = find_run_with(workspace, find_task, task)
    state = find_task(run.batch, task)
    id = state.id
    revision = find_folder_edits(workspace, run.batch, state) if isinstance(state, TaskState) else None
    request(run, caller, TaskRetried(task_id=id, fresh=fresh, revision=revision))
    edited = ", with your edits to its folder" if revision else ""
    if isinstance(state, OperatorMergeState):  # A revert or a sync does not wait for a paused batch.
        return Receipt(run, f"{id} is back in the merge queue.", DETACHED_HINT)
    if run.fresh_batch().task_budget_left(state) == 0:
        commands = "`taskplane config taskUsd N` and `taskplane orch-resume`"
        return Receipt(run, f"{id} has spent its budget; it runs again{edited} after {commands}.")
    return receipt_for_work(run, f"{id} will run again{edited}.")


def skip_task(workspace: Workspace, caller: Caller, task: str) -> Receipt:
    run = find_run_with(workspace, find_task, task)
    id = find_task(run.batch, task).id
    is_revision = any(state.id == id for state in run.batch.tasks_in_revision)
    request(run, caller, TaskSkipped(task_id=id))
    if is_revision:
        return Receipt(run, f"The revision of {id} is given up, and the task stays as it had landed.")
    return receipt_for_work(run, f"{id} is skipped; any work on it is saved.")


def steer_workers(workspace: Workspace, caller: Caller, task: str, text: str) -> Receipt:
    """Send a message to the worker of a task, or of `all` open tasks, and wait briefly for its delivery."""
    run = find_run_with(workspace, find_task, task)
    if task.lower() == "all":
        ids = [id for id, state in run.batch.tasks.items() if state.stage not in SETTLED]
    else:
        ids = [find_task(run.batch, task).id]
    request(run, caller, WorkersSteered(task_ids=tuple(ids), text=redacted(text).strip()))
    if redacted(text) != printable(text):
        caller.warn(["a secret is left out of the message; name its variable instead"])
    deadline = time.monotonic() + _DELIVERY_SECONDS
    while True:
        states = [state for id, state in run.fresh_batch().tasks.items() if id in ids]
        if not any(map(_is_listening, states)) or time.monotonic() > deadline:
            return Receipt(run, "\n".join(f"{state.id}: {_delivery(run.batch, state)}" for state in states))
        time.sleep(0.2)


def take_over_task(workspace: Workspace, caller: Caller, task: str, tool: TakeOverTool) -> RunReader:
    """Return once the task's lane has stopped its worker, and waits for the operator."""
    run = find_run_with(workspace, find_task, task)
    id = find_task(run.batch, task).id
    if not (id in run.batch.tasks and run.batch.tasks[id].take_over):
        request(run, caller, TakeOverRequested(task_id=id, tool=tool))
    caller.notify(f"Waiting for the lane of {id}. Setup or a review ends first.")
    while (take_over := run.fresh_batch().tasks[id].take_over) and not take_over.has_begun:
        if not run.is_engine_running():
            break
        time.sleep(0.1)
    if not (take_over and take_over.has_begun):
        stage = run.batch.statuses()[id]
        raise UserError(
            f"{id} is {stage}, and was not taken over", hint="see `taskplane orch-status`", exit_code=1
        )
    return run


def answer_question(workspace: Workspace, caller: Caller, name: str, choice: str, text: str = "") -> Receipt:
    """Answer the open question with that ID, or that of the task with that ID."""
    run = find_run_with(workspace, find_question, name)
    options = question_status(find_question(run.batch, name)).options
    answer = send_answer(run, caller, name, choice, text)
    effect = next(option.does for option in options if option.choice == answer.choice)
    return receipt_for_work(run, f"{answer.id}: {effect}.")


def send_answer(run: RunReader, caller: Caller, name: str, choice: str, text: str) -> AnswerEvent:
    question = find_question(run.fresh_batch(), name)
    answer = parse_answer(question, redacted(choice).strip(), redacted(text).strip())
    request(run, caller, answer)
    return answer


def _is_listening(state: TaskState) -> bool:
    return not state.messages[-1].delivered_at and state.can_be_steered_now


def _delivery(batch: BatchState, state: TaskState) -> str:
    if state.messages[-1].delivered_at:
        return "delivered."
    return f"not delivered yet; {delivery_outlook(batch, state)}. `taskplane orch-status` shows when it has."
