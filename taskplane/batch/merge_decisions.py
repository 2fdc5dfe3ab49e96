"""What lands, what goes back to its worker, what needs the merger, and what waits for the operator."""

from collections.abc import Iterator

from taskplane.batch import events as e
from taskplane.batch.checks import Judgement
from taskplane.batch.recovery import treat
from taskplane.batch.setbacks import in_conflict
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState
from taskplane_supervisor.playbooks import Symptom

_REASON_LINES = 12


def react(batch: Batch, event: e.Event) -> Iterator[e.Event]:
    match event:
        case e.StackBuilt():
            for id, error in event.errors.items():
                yield from treat(batch, _in_queue(id, "merge_error", f"cannot be merged: {error}"))
            for id in event.conflicts:
                if not batch.tasks[id].merge_wanted:
                    yield from treat(batch, in_conflict(batch, batch.tasks[id], "conflict"))
        case e.BranchesMoved():
            yield from _believe_git(batch, event)
        case e.StackLanded():
            for id in event.task_ids:
                yield e.TaskLanded(task_id=id, verified=event.verified, reason=event.reason)
            yield from _checks_may_work_now(batch)
        case e.TaskRetried(fresh=False, revision=None) if batch.tasks[event.task_id].held_in_queue:
            yield e.MergeRequeued(task_id=event.task_id)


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
        details = f"the merger's resolution {_explain(judgement)}"
        yield from treat(batch, in_conflict(batch, state, "unresolved", details))
    else:
        id, evidence = state.task.id, _explain(judgement)
        yield e.MergeRejected(task_id=id, reason=judgement.reason, output=judgement.output)
        yield from treat(batch, e.Trouble(task_id=id, place="work", symptom="red_merge", evidence=evidence))


def _explain(judgement: Judgement) -> str:
    what = "breaks the merged tree" if judgement.kind == "red" else "cannot be verified"
    return "\n".join([f"{what}: {judgement.reason}", *judgement.output.splitlines()[-_REASON_LINES:]])


def _believe_git(batch: Batch, moved: e.BranchesMoved) -> Iterator[e.Event]:
    branch = batch.names.orch_branch
    for id in moved.landed:
        if batch.tasks[id].stage != "succeeded":
            yield e.TaskLanded(
                task_id=id, verified=False, reason=f"found on {branch}, with no record of checks"
            )
    for id in moved.unlanded:
        if batch.tasks[id].stage == "succeeded":
            yield from treat(batch, _in_queue(id, "unlanded", f"had landed, but is no longer on {branch}"))
    for id in moved.reverted:
        if batch.tasks[id].stage == "succeeded":
            yield from treat(batch, _in_queue(id, "reverted", f"had landed, but is reverted on {branch}"))


def _in_queue(task_id: str, symptom: Symptom, evidence: str) -> e.Trouble:
    return e.Trouble(task_id=task_id, place="merge", symptom=symptom, evidence=evidence)


def _checks_may_work_now(batch: Batch) -> Iterator[e.Event]:
    for id, state in batch.tasks.items():
        if state.stage == "held" and state.hold == "checks":
            yield e.MergeRequeued(task_id=id)
