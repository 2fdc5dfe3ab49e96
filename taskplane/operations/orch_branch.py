"""Changing what an orch branch is to hold: adding tasks, rejecting one, and bringing in a moved base."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from taskplane.core.events import OperatorMerge, TaskRejected
from taskplane.core.request_validation import check_length, find_task, to_take_off
from taskplane.core.state.batch import BatchState
from taskplane.engine.batch_lock import batch_lock
from taskplane.journal.store import Journal
from taskplane.merge_queue.added_tasks import request_tasks
from taskplane.merge_queue.operator_merges import (
    check_not_built_on,
    check_not_copied,
    plan_removals,
    plan_sync,
    unsynced_upstream,
)
from taskplane.operations.add_task_checks import check_can_change, done_elsewhere, select_for
from taskplane.operations.caller import Caller
from taskplane.operations.requests import FOLLOW_HINT, Receipt, receipt_for_work, request
from taskplane.operations.runs import RunReader, current_run, run_with
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.redaction import redacted
from taskplane.util.text import listed


@dataclass(frozen=True, kw_only=True)
class QueuedMerge(Receipt):
    """The receipt for a revert or a sync, which is now in the merge queue."""

    merge: OperatorMerge
    landed_message: str  # What holds once it has landed.


def add_to_batch(workspace: Workspace, caller: Caller, targets: Sequence[str]) -> Receipt:
    run = current_run(workspace)
    with _locked_for_change(run, caller, "orch-add") as batch:
        selection = select_for(run.layout, batch, targets, caller.cwd)
        caller.warn(selection.warnings)
        if not selection.tasks:
            return Receipt(run, "There is no task to add.")
        with Journal.open(workspace.journal) as journal:
            event = request_tasks(journal, run.layout, batch, selection.tasks)
        request(run, caller, event)
    ids, blocked = [task.id for task in selection.tasks], run.fresh_batch().waiting_behind("failed")
    caller.warn(f"{id} is blocked by {cause}" for id, cause in blocked.items() if id in ids)
    return receipt_for_work(run, f"Added {listed(ids, most=30)} to batch {run.id}.")


def reject_task(workspace: Workspace, caller: Caller, task: str, reason: str) -> QueuedMerge:
    """Queue the revert of a landed task and of its landed dependents."""
    check_length(reason := redacted(reason).strip())
    run = run_with(workspace, find_task, task)
    with _locked_for_change(run, caller, "orch-reject") as batch:
        rejected, *dependents = ids = to_take_off(batch, find_task(batch, task))
        removals = plan_removals(run.layout, batch, ids)
        with Journal.open(workspace.journal) as journal:
            check_not_built_on(run.layout, rejected, removals[rejected], journal.latest_batch() or batch)
        for id, removal in reversed(removals.items()):
            check_not_copied(run.layout, batch, id, removal, can_sync=run.is_latest_batch())
        id = batch.new_merge_id(f"reject-{rejected}")
        revert = TaskRejected(id=id, task_id=rejected, reason=reason, removals=removals)
        which = f"{rejected}, with {listed(dependents, most=30)}," if dependents else rejected
        queued = _enqueue(run, caller, revert, f"{which} is off {batch.names.orch_branch}.")
    for id in ids:
        if run.layout.has_branch(batch.names.request_branch(id)):
            caller.warn([f"a pull request of {id} stays open until you close it, or the task is redone"])
    return queued


def sync_base(workspace: Workspace, caller: Caller, ref: str | None = None) -> Receipt:
    """Queue the merge of `ref`, by default the base branch. Returns a `QueuedMerge` if anything is new."""
    run = current_run(workspace)
    with _locked_for_change(run, caller, "orch-sync") as batch:
        branch = batch.names.orch_branch
        if not (sync := plan_sync(run.layout, batch, ref)):
            upstream = None if ref else unsynced_upstream(run.layout, batch)
            more = f" `taskplane orch-sync {upstream}` brings in what you have fetched." if upstream else ""
            return Receipt(run, f"{branch} has all of {ref or 'its base'} already.{more}")
        if done := done_elsewhere(run.layout, batch, sync):
            caller.warn([f"{sync.ref} has {listed(done)} as done, so the batch will skip that"])
            sync = sync.model_copy(update={"done": done})
        return _enqueue(run, caller, sync, f"{branch} now has {sync.ref}.")


@contextmanager
def _locked_for_change(run: RunReader, caller: Caller, command: str) -> Iterator[BatchState]:
    """Yield the batch, which no other operation changes or integrates in the meantime."""
    with batch_lock(run.workspace, f"`taskplane {command}`", caller.notify):
        run.refresh()
        check_can_change(run.layout, run.batch)
        yield run.batch


def _enqueue(run: RunReader, caller: Caller, merge: OperatorMerge, landed_message: str) -> QueuedMerge:
    mark = run.mark()
    request(run, caller, merge)
    title = run.fresh_batch().operator_merges[merge.id].subject.title
    message = f"{title}: that is in the merge queue, as {merge.id}."
    return QueuedMerge(run, message, FOLLOW_HINT, mark, merge=merge, landed_message=landed_message)
