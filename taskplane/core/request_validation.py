"""Validating the operator's requests against the state. A refused request raises `UserError`."""

from collections.abc import Iterable

from taskplane.core import events as e
from taskplane.core.answer_parsing import (
    MAX_REVISION_LENGTH,
    check_message_length,
    find_question,
    parse_answer,
)
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import RETRIABLE, SETTLED, OperatorMergeState, WorkItem
from taskplane.util.errors import UserError
from taskplane.util.text import listed, suggestion

_SEE_STATUS = "see `taskplane orch-status`"


def find_task(batch: BatchState, name: str) -> WorkItem:
    by_upper = {id.upper(): item for id, item in batch.work_items.items()}
    if name.upper() in by_upper:
        return by_upper[name.upper()]
    guess = suggestion(name, batch.work_items)
    raise UserError(f"batch {batch.id} has no task {name}{guess}", hint=_SEE_STATUS)


def check_previous_finished(previous: BatchState, engine_pid: int | None) -> None:
    """Raise if the previous batch keeps a new one from starting."""
    if previous.is_unfinished and not previous.stopped_at_start:
        engine = f"; process {engine_pid} runs it" if engine_pid else ""
        raise UserError(
            f"batch {previous.id} is not finished{engine}",
            hint="`taskplane orch-status` says what it needs; `taskplane orch-add TASK` adds to it, "
            "and `taskplane orch-abort` ends it",
        )


def check_old_batch(batch: BatchState, request: e.Event, latest_id: str) -> None:
    """Once another batch has started, the work of this one can only be delivered, revised or rejected."""
    if _subjects(batch, request) & {*batch.operator_merges, *(state.id for state in batch.tasks_in_revision)}:
        return
    if not isinstance(request, e.BatchIntegrated | e.TaskRejected | e.RevisionRequested):
        targets = request.task_id if isinstance(request, e.TaskEvent) else "all"
        raise UserError(
            f"batch {batch.id} cannot continue, as batch {latest_id} has started since",
            hint=f"run what is left with `taskplane orch-add {targets}`, or `taskplane orch {targets}`",
        )


def _subjects(batch: BatchState, request: e.Event) -> set[str | None]:
    match request:
        case e.TaskEvent():
            return {request.task_id}
        case e.WorkersSteered():
            return {*request.task_ids}
        case e.QuestionAnswered() if request.id in batch.recovery.questions:
            return {batch.recovery.questions[request.id].task_id}
    return set()


def check_request(batch: BatchState, event: e.Event) -> None:
    if not isinstance(event, e.RepairRequested):
        _check_not_integrated(batch)
    match event:
        case e.BatchPaused() | e.BatchAborted() if batch.has_ended:
            raise UserError(f"batch {batch.id} has already ended", hint=_SEE_STATUS)
        case e.BatchResumed(force=False) if batch.abort or batch.phase == "stopped":
            raise UserError(
                f"batch {batch.id} was stopped",
                hint="continue from the saved work with `taskplane orch-resume --force`",
            )
        case e.TaskRetried():
            _check_retry(batch, find_task(batch, event.task_id), fresh=event.fresh)
        case e.TasksRequested():
            _check_addition(batch, event)
        case e.TaskRejected():
            _check_operator_merge(batch, event)
            if set(event.removals) != set(tasks_to_revert(batch, find_task(batch, event.task_id))):
                raise _outdated_error()
            check_message_length(event.reason)
        case e.RevisionRequested():
            _check_revision(batch, _task_named(batch, event.task_id))
            check_message_length(event.text, MAX_REVISION_LENGTH)
        case e.TakeOverRequested():
            _check_take_over(batch, _task_named(batch, event.task_id))
        case e.SyncRequested():
            batch.crossrepo.check_can_sync()
            _check_operator_merge(batch, event)
            _check_not_under_way(batch, event)
        case e.TaskSkipped():
            item = find_task(batch, event.task_id)
            if item.stage == "succeeded" or batch.queue.is_landing(item.id):
                raise UserError(f"{item.id} has already landed, or is landing now", hint=_SEE_STATUS)
        case e.WorkersSteered():
            _check_message(batch, event)
        case e.QuestionAnswered() | e.OperatorAnswered():
            parse_answer(find_question(batch, event.id), event.choice, event.text)
            if event.text:
                check_message_length(event.text)


def _check_not_integrated(batch: BatchState) -> None:
    if batch.integration:
        raise UserError(
            f"batch {batch.id} is already integrated", hint="run what is left with `taskplane orch all`"
        )


def check_changeable(batch: BatchState) -> None:
    """Raise if tasks cannot be added, rejected or synced."""
    _check_not_integrated(batch)
    if not batch.tasks:
        raise UserError("the project has no tasks yet", hint=_SEE_STATUS)


def check_no_open_feedback(batch: BatchState) -> None:
    """Raise if the orch branch, which is about to be delivered or built on, awaits a revision or a revert."""
    _check_not_in_revision(batch.tasks_in_revision)
    if not batch.open_rejections:
        return
    id, task_id = batch.open_rejections[0].id, batch.open_rejections[0].task_id
    is_held = batch.operator_merges[id].stage == "held"
    advice = f"run `taskplane orch-retry {id}`" if is_held else f"wait for {id}"
    raise UserError(
        f"{task_id} is rejected, and still on {batch.names.orch_branch}",
        hint=f"{advice}, or keep the work with `taskplane orch-skip {id}`",
        exit_code=1,
    )


def tasks_to_revert(batch: BatchState, item: WorkItem) -> list[str]:
    """Return the task and its landed dependents, or raise if the task cannot be rejected."""
    id = item.id
    if id not in batch.tasks:
        raise UserError(f"{id} is not a task", hint=_SEE_STATUS)
    dependents = batch.dependents(id)
    _check_not_in_revision([batch.tasks[other] for other in (id, *dependents)])
    _check_landed(batch, item)
    if landing := [other for other in dependents if batch.queue.is_landing(other)]:
        raise UserError(f"{listed(landing)} builds on {id}, and is landing now", hint="try again in a moment")
    ids = [id, *(other for other in dependents if batch.tasks[other].stage == "succeeded")]
    for earlier in batch.open_rejections:
        if shared := [other for other in ids if other in earlier.removals]:
            raise UserError(
                f"{earlier.id} is about to take {listed(shared)} off the branch",
                hint=f"wait for that, or give it up with `taskplane orch-skip {earlier.id}`",
            )
    return ids


def _task_named(batch: BatchState, name: str) -> TaskState:
    if not isinstance(item := find_task(batch, name), TaskState):
        raise UserError(f"{item.id} is not a task", hint=_SEE_STATUS)
    return item


def _check_landed(batch: BatchState, item: WorkItem) -> None:
    if item.stage != "succeeded":
        steer, skip = f'`taskplane orch-steer {item.id} "TEXT"`', f"`taskplane orch-skip {item.id}`"
        hint = f"tell its worker with {steer}, or {skip}"
        raise UserError(f"{item.id} has not landed; it is {batch.statuses()[item.id]}", hint=hint)


def _check_not_in_revision(states: Iterable[TaskState]) -> None:
    if id := next((state.id for state in states if state.open_revision), None):
        hint = f"see `taskplane orch-status`, or give the revision up with `taskplane orch-skip {id}`"
        raise UserError(f"the revision of {id} is not finished", hint=hint, exit_code=1)


def _check_revision(batch: BatchState, state: TaskState) -> None:
    id = state.id
    if state.open_revision:
        hint = f'add to that with `taskplane orch-steer {id} "TEXT"`'
        raise UserError(f"{id} is being revised already", hint=hint)
    _check_landed(batch, state)
    if {call.start.agent for call in state.calls if call.start.role == "worker"} == {"shell"}:
        raise UserError(f"{id} is a shell task, which cannot read a request", hint="write a new task")
    if rejection := next((each for each in batch.open_rejections if id in each.removals), None):
        raise UserError(f"{rejection.id} is about to take {id} off the branch", hint=_SEE_STATUS)
    needed = (other for other in batch.dependencies(id) if other.stage != "skipped")
    if missing := [other.id for other in needed if not other.has_landed]:
        raise UserError(f"{id} needs {listed(missing)}, which is off the branch", hint=_SEE_STATUS)


def _check_take_over(batch: BatchState, state: TaskState) -> None:
    id = state.id
    if state.stage == "succeeded":
        raise UserError(f"{id} has already landed", hint=_revise_hint(id))
    is_supervised = id in batch.lanes.values() and state.last_attempt.role != "worker"
    if state.stage == "merging" or is_supervised:
        where = "in the merge queue" if state.stage == "merging" else "with the supervisor"
        raise UserError(f"{id} is {where}, so it has no worker's lane now", hint="try again after that")
    unlanded = [other.id for other in batch.dependencies(id) if other.stage not in SETTLED]
    if unlanded and state.stage != "running":
        raise UserError(f"{id} waits for {listed(unlanded)}", hint=_SEE_STATUS)
    if state.stage in RETRIABLE:
        _check_retry(batch, state, fresh=False)
    if not batch.may_call_agents and state.stage != "running":
        raise UserError("no lane can start, as the budget is spent or the disk is full", hint=_SEE_STATUS)


def _revise_hint(id: str) -> str:
    return f'ask for a change with `taskplane orch-revise {id} "TEXT"`'


def _outdated_error() -> UserError:
    return UserError("the batch has changed meanwhile", hint="run the command again")


def _check_addition(batch: BatchState, event: e.TasksRequested) -> None:
    check_changeable(batch)
    taken = {id.upper() for id in batch.work_items}
    if twice := [task.id for task in event.tasks if task.id.upper() in taken]:
        raise UserError(f"batch {batch.id} has {listed(twice)} already", hint=_SEE_STATUS)
    if event.staged_before != batch.start.origins[batch.start.placement.repo].staged_commit:
        raise _outdated_error()


def _check_operator_merge(batch: BatchState, request: e.OperatorMerge) -> None:
    check_changeable(batch)
    if request.id in batch.work_items:
        raise _outdated_error()


def _check_not_under_way(batch: BatchState, sync: e.SyncRequested) -> None:
    """Refuse a second sync of the same commits, for which the merger would be paid again."""
    for other in batch.open_syncs:
        is_running = other.id in batch.exempt and other.id in batch.queue.waiting
        if is_running and other.commits == sync.commits:
            raise UserError(f"{other.id} is bringing in {other.ref} already", hint=_SEE_STATUS)


def _check_retry(batch: BatchState, item: WorkItem, *, fresh: bool) -> None:
    id = item.id
    if isinstance(item, OperatorMergeState) and (fresh or item.stage != "held"):
        command = "orch-sync" if isinstance(item.request, e.SyncRequested) else "orch-reject"
        raise UserError(
            f"{id} has no worker, and can only be merged again while it is held",
            hint=f"ask for another with `taskplane {command}`",
        )
    if cause := batch.waiting_behind("failed").get(id):
        raise UserError(
            f"{id} is blocked by {cause}",
            hint=f"run `taskplane orch-retry {cause}` or `taskplane orch-skip {cause}`",
        )
    if id in batch.lanes.values() and item.stage == "skipped":
        raise UserError(f"{id} is still being stopped", hint="try again in a moment")
    if item.stage not in RETRIABLE:
        raise UserError(
            f"{id} is {item.stage}; only a failed, held or skipped task can be retried",
            hint=_revise_hint(id) if id in batch.tasks and item.stage == "succeeded" else _SEE_STATUS,
        )


def _check_message(batch: BatchState, event: e.WorkersSteered) -> None:
    check_message_length(event.text)
    if not event.task_ids:
        raise UserError("no task has work left", hint=_SEE_STATUS)
    for id in event.task_ids:
        if (item := find_task(batch, id)).id not in batch.tasks:
            raise UserError(f"{id} has no worker, so it takes no messages", hint=_SEE_STATUS)
        if item.stage == "succeeded":
            raise UserError(f"{id} has already landed", hint=_revise_hint(id))
