"""What lands, what goes back to its worker, what needs the merger, and what waits for the operator."""

from collections.abc import Iterator

from taskplane.batch import events as e
from taskplane.batch.checks import Judgement
from taskplane.batch.holds import hold_after
from taskplane.batch.setbacks import MAX_LOSSES, retry_or_fail
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState
from taskplane.text import listed

MAX_MERGE_ERRORS = 3
_REASON_LINES = 12


def react(batch: Batch, event: e.Event) -> Iterator[e.Event]:
    match event:
        case e.StackBuilt():
            for id, error in event.errors.items():
                if batch.tasks[id].merge_errors >= MAX_MERGE_ERRORS:
                    yield e.TaskHeld(task_id=id, cause="error", reason=f"cannot be merged: {error}")
        case e.StackLanded():
            for id in event.task_ids:
                yield e.TaskLanded(task_id=id, verified=event.verified, reason=event.reason)
            yield from _checks_may_work_now(batch)
        case e.TaskRetried(fresh=False, revision=None) if batch.tasks[event.task_id].held_in_queue:
            yield e.MergeRequeued(task_id=event.task_id)
        case e.AttemptEnded() if (state := batch.tasks[event.task_id]).conflicts:
            lost = event.outcome == "interrupted" and (state.losses < MAX_LOSSES or not batch.starts_work)
            if hold := hold_after(batch, state, event):
                yield hold
            elif not lost and event.outcome != "out_of_money":
                yield from _unresolved(batch, state, event.reason)


def advance(batch: Batch) -> Iterator[e.Event]:
    """Act on what is known of the stack. A task is blamed only when all below it has landed."""
    queue = batch.queue
    if queue.intent or not queue.stack or not batch.merges:
        return
    if not batch.config.verify_commands:
        yield _accept(batch, len(queue.stack) - 1, Judgement("unverified"))
        return
    for level, candidate in enumerate(queue.stack):
        if judgement := queue.judgement(candidate, batch.config):
            # Where the checks do not work at all, bisecting would only wait for them again and again.
            unusable = any(result.status == "broken" for result in queue.results[candidate.task_id])
            if judgement.lands:
                yield _accept(batch, level, judgement)
            elif judgement.kind == "inconclusive" and (unusable or level == 0):
                for each in queue.stack[: level + 1]:
                    yield e.TaskHeld(task_id=each.task_id, cause="checks", reason=_explain(judgement))
            elif level == 0:
                yield from _blame(batch, batch.tasks[candidate.task_id], judgement)
            return


def _accept(batch: Batch, level: int, judgement: Judgement) -> e.StackAccepted:
    landing = batch.queue.stack[: level + 1]
    return e.StackAccepted(
        task_ids=tuple(each.task_id for each in landing),
        commits=landing[-1].commits,
        verified=judgement.kind == "verified",
        reason=judgement.reason,
    )


def _blame(batch: Batch, state: TaskState, judgement: Judgement) -> Iterator[e.Event]:
    if state.resolution:
        yield from _unresolved(batch, state, f"the merger's resolution {_explain(judgement)}")
    else:
        yield e.MergeRejected(task_id=state.task.id, reason=judgement.reason, output=judgement.output)
        yield retry_or_fail(batch, state, _explain(judgement))


def _explain(judgement: Judgement) -> str:
    what = "breaks the merged tree" if judgement.kind == "red" else "cannot be verified"
    return "\n".join([f"{what}: {judgement.reason}", *judgement.output.splitlines()[-_REASON_LINES:]])


def _unresolved(batch: Batch, state: TaskState, why: str) -> Iterator[e.Event]:
    files = listed(state.conflicts or state.resolved_files, most=30)
    reason = f"conflicts with {batch.names.orch_branch} in {files}\n{why}"
    yield e.TaskHeld(task_id=state.task.id, cause="conflict", reason=reason)
    if batch.config.orchestrator.failure.on_merge_failure == "abort" and not batch.abort:
        yield e.BatchAborted(reason=f"the conflict of {state.task.id} is unresolved (onMergeFailure)")


def _checks_may_work_now(batch: Batch) -> Iterator[e.Event]:
    for id, state in batch.tasks.items():
        if state.stage == "held" and state.hold == "checks":
            yield e.MergeRequeued(task_id=id)
