"""What follows when an attempt ends without bringing its work closer to landing."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.decisions.holds import hold_after
from taskplane.core.decisions.recovery import act_or_ask, conflict_trouble, recover
from taskplane.core.decisions.suite_review import send_back
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, MergeItem
from taskplane.util.text import listed
from taskplane_supervisor.playbooks import PLAYBOOKS
from taskplane_supervisor.policy import costs_retry, from_advice, without_advice
from taskplane_supervisor.symptoms import Symptom

_MOST_CONSULTATION_ATTEMPTS = 10  # Up to this number, a lost runner costs no retry.


def after_work(batch: BatchState, item: MergeItem, ending: e.AttemptEnded) -> Iterator[e.Event]:
    """For the attempt of a worker, a merger, a reviewer or the supervisor agent."""
    if item.stage != "running" and not item.awaits_agent:
        return  # It has finished, or something else was decided meanwhile.
    if batch.lost_prerequisite(item):
        return  # It was stopped for that, and `early_starts` requeues it.
    outcome, state = ending.outcome, batch.tasks.get(item.id)
    review = state.suite.request if state else None
    was_stopped = not (batch.may_start_work or item.id in batch.exempt) or item.id in batch.withheld
    if state and review and state.suite.verdict:
        yield from send_back(batch, review, state.suite.verdict)
    elif hold := hold_after(batch, item, ending):
        yield hold
    elif outcome == "out_of_money":
        what = "the batch's budget" if batch.over_budget else "its share of the batch's budget"
        yield from _requeue(item, f"stopped: {what} is spent")
    elif outcome == "stopped" and batch.may_finish_work and batch.deadline.is_reached:
        yield from _requeue(item, ending.reason)
    elif (
        outcome == "stopped" or outcome == "held" or (outcome in ("interrupted", "lost_node") and was_stopped)
    ):
        yield from _requeue(item, "stopped before it finished")
    elif outcome == "finished" or (item.last_attempt.role == "supervisor" and costs_retry(outcome)):
        yield from _after_advice(batch, batch.tasks[item.id], ending)
    elif review:
        yield from recover(batch, _review_trouble(review, outcome, ending.reason))
    elif item.merge.conflicts:
        symptom = PLAYBOOKS[outcome].merger_symptom or outcome
        yield from recover(batch, conflict_trouble(batch, item, symptom, ending.reason))
    else:
        trouble = e.Trouble(task_id=item.id, place="work", symptom=outcome, evidence=ending.reason)
        yield from recover(batch, trouble)


def after_consultation(
    batch: BatchState, item: ConsultationState, ending: e.AttemptEnded
) -> Iterator[e.Event]:
    """The supervisor agent is never asked: there is no work to save, and the request would be the same."""
    id, outcome = item.id, ending.outcome
    if item.stage != "running":
        return
    if hold := hold_after(batch, item, ending):
        yield hold
    elif outcome in ("finished", "held", "stopped", "out_of_money") or not batch.may_start_work:
        yield e.TaskRequeued(task_id=id, reason="stopped before it answered", cost="nothing")
    elif not costs_retry(outcome) and item.last_attempt.number < _MOST_CONSULTATION_ATTEMPTS:
        yield e.TaskRequeued(task_id=id, reason=ending.reason, cost="loss")
    elif outcome != "gave_up" and item.retries < batch.config.orchestrator.failure.max_retries:
        yield e.TaskRequeued(task_id=id, reason=ending.reason, cost="retry")
    else:
        yield e.TaskFailed(task_id=id, reason=ending.reason)


def _review_trouble(request: e.SuiteReviewRequested, symptom: Symptom, details: str) -> e.Trouble:
    if costs_retry(symptom):  # Any other symptom, such as a lost worktree, has a playbook that fits.
        symptom = "reviewer_failed"
    evidence = f"its changes to {listed(list(request.edits))} need a review, which failed\n{details}"
    return e.Trouble(task_id=request.task_id, place="merge", symptom=symptom, evidence=evidence)


def _requeue(item: MergeItem, reason: str) -> Iterator[e.Event]:
    if item.stage == "running":  # After a merger or a reviewer, it keeps its place in the merge queue.
        yield e.TaskRequeued(task_id=item.id, reason=reason, cost="nothing")


def _after_advice(batch: BatchState, state: TaskState, ending: e.AttemptEnded) -> Iterator[e.Event]:
    referral, advice = state.referral, state.handoff.advice
    assert referral
    trouble = e.Trouble(**referral.facts())
    if ending.outcome == "finished" and advice:
        recommendation = from_advice(advice.remedy, advice.cause, guiding=referral.remedy == "guide")
        yield from act_or_ask(batch, trouble, recommendation, e.SUPERVISOR)
    else:
        evidence = f"{trouble.evidence}\nThe supervisor gave no advice: {ending.reason}"
        trouble = trouble.model_copy(update={"evidence": evidence})
        yield from act_or_ask(batch, trouble, without_advice(trouble.symptom), e.PLAYBOOK)
