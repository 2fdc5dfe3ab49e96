"""Changing what an orch branch holds: adding tasks, rejecting a task, and merging in a moved base."""

from typing import Annotated

from typer import Argument

from taskplane.cli.context import current_workspace, operator, say
from taskplane.cli.options import TARGETS_HELP, AsJson, TaskName, flag
from taskplane.cli.terminal.follow import follow_merge
from taskplane.cli.terminal.status import show_receipt
from taskplane.operations.orch_branch import QueuedMerge, add_to_batch, reject_task, sync_base
from taskplane.operations.requests import Receipt
from taskplane.util.errors import UserError, with_details
from taskplane.views.next_steps import operator_merge_hint, why_no_work_starts

DetachOnceQueued = Annotated[bool, flag("--detach", "Return as soon as the change is in the merge queue.")]


def orch_add(targets: Annotated[list[str], Argument(help=TARGETS_HELP)], as_json: AsJson = False) -> None:
    """Add tasks to the latest batch, until it is integrated."""
    show_receipt(add_to_batch(current_workspace(), operator(), targets), as_json)


def orch_reject(
    task: TaskName,
    reason: Annotated[list[str], Argument(metavar="REASON", help="What is wrong with the work.")],
    detach: DetachOnceQueued = False,
    as_json: AsJson = False,
) -> None:
    """Take a landed task and its landed dependents off the orch branch. Their work is saved."""
    _show_merge(reject_task(current_workspace(), operator(), task, " ".join(reason)), detach, as_json)


def orch_sync(
    ref: Annotated[
        str | None,
        Argument(help="The branch or commit to merge. Default: the branch that the batch began on."),
    ] = None,
    detach: DetachOnceQueued = False,
    as_json: AsJson = False,
) -> None:
    """Merge new commits of your branch into the orch branch, and check them."""
    _show_merge(sync_base(current_workspace(), operator(), ref), detach, as_json)


def _show_merge(receipt: Receipt, detach: bool, as_json: bool) -> None:
    """Unless the command detaches, follow a revert or a sync through the merge queue, and say how it went."""
    if detach or not isinstance(receipt, QueuedMerge):
        show_receipt(receipt, as_json)
        return
    run, merge = receipt.run, receipt.merge
    follow_merge(run, merge.id, receipt.mark, quiet=as_json)
    batch = run.fresh_batch()
    state = batch.operator_merges[merge.id]
    if state.stage == "succeeded":
        caveat = "" if state.verified else " The result is unverified."
        show_receipt(Receipt(run, receipt.landed_message + caveat), as_json)
        if not as_json and merge.type == "task_rejected":
            say(f"Its work is on {batch.names.saved_branch(merge.task_id)}.")
            command = "orch-retry" if run.is_latest_batch() else "orch"
            say(f"Next: `taskplane {command} {merge.task_id}` redoes it, with your reason in the prompt.")
    elif state.stage == "held":
        status = run.full_status()
        merge_status = next(job for job in status.errands if job.task_id == merge.id)
        raise UserError(
            f"{merge.id} {state.reason}", hint=operator_merge_hint(merge_status, status), exit_code=3
        )
    elif state.stage == "skipped":
        raise UserError(f"{merge.id} was given up", exit_code=1)
    else:
        message = with_details(f"{merge.id} still waits in the merge queue", batch.failed_actions.values())
        raise UserError(message, hint=why_no_work_starts(batch) or "see `taskplane orch-status`", exit_code=3)
