"""What an attempt's end means for a task that it did not bring closer to landing."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.decisions.holds import hold_after
from taskplane.core.decisions.recovery import follow, treat
from taskplane.core.decisions.suite_review import send_back
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.util.text import listed
from taskplane_supervisor.playbooks import PLAYBOOKS
from taskplane_supervisor.policy import costs_retry, weigh, without_advice
from taskplane_supervisor.symptoms import Symptom


def after_attempt(batch: BatchState, state: TaskState, ending: e.AttemptEnded) -> Iterator[e.Event]:
    id, outcome = state.task.id, ending.outcome
    if state.stage != "running" and not (state.conflicts or state.suite_review):
        return  # It has finished, or something else was decided meanwhile.
    was_stopped = not (batch.starts_work or id in batch.exempt) or id in batch.withheld
    if state.suite_review and state.suite_verdict:
        yield from send_back(batch, state, state.suite_review, state.suite_verdict)
    elif hold := hold_after(batch, state, ending):
        yield hold
    elif outcome == "out_of_money":
        what = "the batch's budget" if batch.over_budget else "its share of the batch's budget"
        yield from _stand_by(state, f"stopped: {what} is spent")
    elif outcome == "stopped" and batch.finishes_work and batch.deadline.is_reached:
        yield from _stand_by(state, ending.reason)
    elif (
        outcome == "stopped" or outcome == "held" or (outcome in ("interrupted", "lost_node") and was_stopped)
    ):
        yield from _stand_by(state, "stopped before it finished")
    elif outcome == "finished" or (state.role == "supervisor" and costs_retry(outcome)):
        yield from _after_advice(batch, state, ending)
    elif state.suite_review:
        yield from treat(batch, _unreviewed(state.suite_review, outcome, ending.reason))
    elif state.conflicts:
        symptom = PLAYBOOKS[outcome].in_merger or outcome
        yield from treat(batch, in_conflict(batch, state, symptom, ending.reason))
    else:
        yield from treat(batch, e.Trouble(task_id=id, place="work", symptom=outcome, evidence=ending.reason))


def in_conflict(batch: BatchState, state: TaskState, symptom: Symptom, details: str = "") -> e.Trouble:
    files = listed(state.conflicts or state.resolved_files, most=30)
    evidence = f"conflicts with {batch.names.orch_branch} in {files}\n{details}".strip()
    return e.Trouble(task_id=state.task.id, place="merge", symptom=symptom, evidence=evidence)


def _unreviewed(request: e.SuiteReviewRequested, symptom: Symptom, details: str) -> e.Trouble:
    if costs_retry(symptom):  # Otherwise it is a loss, as of its worktree, with a playbook of its own.
        symptom = "reviewer_failed"
    evidence = f"its changes to {listed(list(request.edits))} need a review, which failed\n{details}"
    return e.Trouble(task_id=request.task_id, place="merge", symptom=symptom, evidence=evidence)


def _stand_by(state: TaskState, reason: str) -> Iterator[e.Event]:
    """The task of a merger or a reviewer keeps its place in the queue."""
    if state.stage == "running":
        yield e.TaskRequeued(task_id=state.task.id, reason=reason, cost="nothing")


def _after_advice(batch: BatchState, state: TaskState, ending: e.AttemptEnded) -> Iterator[e.Event]:
    referral, advice = state.referral, state.advice
    assert referral
    trouble = e.Trouble(**referral.facts())
    if ending.outcome == "finished" and advice:
        prescription = weigh(advice.remedy, advice.cause, guiding=referral.remedy == "guide")
        yield from follow(batch, trouble, prescription, e.SUPERVISOR)
    else:
        evidence = f"{trouble.evidence}\nThe supervisor gave no advice: {ending.reason}"
        prescription = without_advice(trouble.symptom)
        yield from follow(batch, trouble.model_copy(update={"evidence": evidence}), prescription, e.PLAYBOOK)


_MOST_ATTEMPTS = 10  # Up to here, a lost runner costs no retry.


def after_consultation(batch: BatchState, state: TaskState, ending: e.AttemptEnded) -> Iterator[e.Event]:
    """No supervisor is asked: there is no work to save, and the matter would be the same."""
    id, outcome = state.task.id, ending.outcome
    if state.stage != "running":
        return
    if hold := hold_after(batch, state, ending):
        yield hold
    elif outcome in ("finished", "held", "stopped", "out_of_money") or not batch.starts_work:
        yield e.TaskRequeued(task_id=id, reason="stopped before it answered", cost="nothing")
    elif not costs_retry(outcome) and state.attempt < _MOST_ATTEMPTS:
        yield e.TaskRequeued(task_id=id, reason=ending.reason, cost="loss")
    elif outcome != "gave_up" and state.retries < batch.config.orchestrator.failure.max_retries:
        yield e.TaskRequeued(task_id=id, reason=ending.reason, cost="retry")
    else:
        yield e.TaskFailed(task_id=id, reason=ending.reason)
