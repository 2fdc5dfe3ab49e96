"""Pausing, resuming and aborting the current run, and changing its autonomy."""

from taskplane.core import events as e
from taskplane.core.request_validation import check_changeable
from taskplane.merge_queue.operator_merges import plan_sync
from taskplane.operations.caller import Caller
from taskplane.operations.cleanup import kill_lanes
from taskplane.operations.engine_client import engine_pid
from taskplane.operations.repair import repair_and_request
from taskplane.operations.requests import DETACHED_HINT, Receipt, request
from taskplane.operations.runs import NoBatch, RunReader, current_run
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.files import full_disk
from taskplane.views.next_steps import why_no_work_starts
from taskplane_supervisor.autonomy import Autonomy

_DISK_FULL = "the agents are being stopped, but their work cannot be saved on a full disk"


def pause_run(workspace: Workspace, caller: Caller) -> Receipt:
    request(run := current_run(workspace), caller, e.BatchPaused())
    return Receipt(run, "Pausing once the running calls end.", "`taskplane orch-resume` continues.")


def resume_run(
    workspace: Workspace,
    caller: Caller,
    *,
    force: bool = False,
    until: int | None = None,
    allow_red_base: bool = False,
) -> Receipt:
    """Resume the run. The receipt has no message if the run has ended and nothing is left to do."""
    run = current_run(workspace)
    mark = run.mark()
    if run.batch.phase in ("completed", "failed"):
        repair_and_request(run, caller)
        if run.fresh_batch().idle:
            return Receipt(run, "", mark=mark)
    else:
        resumed = e.BatchResumed(force=force, until=until, allow_red_base=allow_red_base)
        repair_and_request(run, caller, *_sync_with_fixed_base(run, caller), resumed)
    return Receipt(
        run, why_no_work_starts(run.fresh_batch()) or f"Batch {run.id} continues.", DETACHED_HINT, mark
    )


def abort_run(workspace: Workspace, caller: Caller, *, hard: bool = False) -> Receipt:
    """Request the abort. The run is idle once its agents have stopped and their work is saved."""
    is_full = full_disk([workspace.runtime])
    if is_full and not engine_pid(workspace):
        kill_lanes(workspace)
        raise UserError(_DISK_FULL, hint="make room, then run `taskplane orch-abort` again", exit_code=1)
    run = current_run(workspace)
    mark = run.mark()
    request(run, caller, e.BatchAborted(hard=hard))
    if is_full:
        raise UserError(_DISK_FULL, hint="make room; the abort then finishes by itself", exit_code=1)
    return Receipt(run, "", mark=mark)


def set_autonomy(workspace: Workspace, caller: Caller, level: Autonomy) -> Receipt:
    for_later = f"`taskplane config autonomy {level}` sets it for later batches"
    try:
        run = current_run(workspace)
    except NoBatch as error:
        raise NoBatch(str(error), hint=for_later) from None
    request(run, caller, e.AutonomyChanged(level=level))
    return Receipt(run, f"Batch {run.id} is now {level}; {for_later}.")


def _sync_with_fixed_base(run: RunReader, caller: Caller) -> list[e.SyncRequested]:
    """Request a sync if the base branch has moved since its failing checks stopped the batch."""
    batch = run.batch
    if batch.has_landed or not batch.stopping_failures:
        return []
    try:
        check_changeable(batch)
        batch.crossrepo.check_can_sync()
        sync = plan_sync(run.paths, batch, None)
    except UserError:
        return []  # There is no branch to bring in, so the same base is checked again.
    if not sync or any(other.commits == sync.commits for other in batch.open_syncs):
        return []
    caller.notify(f"{sync.ref} has new commits. They are merged after one more check of the old base.")
    return [sync]
