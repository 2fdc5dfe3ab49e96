"""How a landed task is reopened for a revision, and how that ends."""

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import LandedWork, Revision, SuiteReviewState, TaskState, WorkerHandoff
from taskplane.core.state.work_item import MergeProgress
from taskplane.tasks.task import Step
from taskplane.util.text import shortened

_ITEM_LENGTH = 200


def open_revision(batch: BatchState, request: e.RevisionRequested) -> None:
    """The request becomes a message and a last step. With no saved work, the worker starts at the tip."""
    state = batch.tasks[request.task_id]
    task, handoff = state.task, state.handoff
    state.revisions.append(Revision(request, _landed_work(state)))
    step = Step(
        number=task.next_step_number,
        name=f"Revision {len(state.revisions)}",
        items=(shortened(" ".join(request.text.partition("\n")[0].split()), _ITEM_LENGTH),),
        repo=task.steps[-1].repo,
        added=True,
    )
    state.replace_task(task.with_step(step, len(task.steps)))
    state.add_message(request.text, request.time)
    state.void_reviews(unless=lambda review: review.passed)
    state.work, state.saved, state.boxes, state.suite = {}, None, None, SuiteReviewState()
    state.merge = MergeProgress(landed=state.merge.landed)
    state.handoff = WorkerHandoff(trace=handoff.trace, revision=handoff.revision)
    state.retries, state.remedies, state.referral, state.failed_on = 0, [], None, frozenset()
    batch.move(state, "pending")
    batch.queue.recheck_if_red()


def drop_revision(batch: BatchState, event: e.RevisionDropped) -> None:
    state = batch.tasks[event.task_id]
    revision = state.revisions[-1]
    revision.outcome, revision.reason = "failed" if event.has_failed else "cancelled", event.reason
    before = revision.before
    state.replace_task(before.task)
    state.work, state.boxes, state.suite = before.work, before.boxes, before.suite
    state.messages, state.reviews = list(before.messages), list(before.reviews)
    state.remarks = dict(before.remarks)
    state.handoff.trace = None  # That conversation is about work that the branch does not have.
    batch.move(state, "succeeded", before.reason, before.ended_at)


def forget_revisions(state: TaskState) -> None:
    """The task is off the branch, so its revisions are now part of the work to redo. Their messages stay."""
    if state.revisions:
        state.summary = state.whole_summary
        state.replace_task(state.revisions[0].before.task)
        state.revisions = []


def _landed_work(state: TaskState) -> LandedWork:
    return LandedWork(
        task=state.task,
        work=state.work,
        reason=state.reason,
        ended_at=state.ended_at,
        boxes=state.boxes,
        messages=tuple(state.messages),
        reviews=tuple(state.reviews),
        remarks=dict(state.remarks),
        suite=state.suite,
    )
