"""Applying the playbooks. A recovery action is taken if the autonomy allows it, and asked about otherwise."""

from collections import Counter
from collections.abc import Iterator
from typing import cast

from taskplane.core import events as e
from taskplane.core.crossrepo.coordinator_answers import CoordinatorQuestion
from taskplane.core.projects.request import Consultation
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import MergeItem, OperatorMergeState
from taskplane.util.text import listed
from taskplane_supervisor.autonomy import allows
from taskplane_supervisor.playbooks import PLAYBOOKS
from taskplane_supervisor.policy import (
    Incident,
    Recommendation,
    operator_choices,
    recommend,
    restart_is_free,
)
from taskplane_supervisor.remedies import Remedy
from taskplane_supervisor.symptoms import Symptom

_MERGE_REMEDIES = ("merge", "merge-longer", "wait")
_LAST_WAVES = {"skip-dependents": None, "stop-all": -1}  # By `onTaskFailure`. Otherwise it is the task's own.


def with_playbook_flags(ending: e.AttemptEnded) -> e.AttemptEnded:
    playbook = PLAYBOOKS.get(cast(Symptom, ending.outcome))
    if not playbook:
        return ending
    flags = e.PlaybookFlags(warns_worker=playbook.warns_worker, blames_node=playbook.blames_node)
    return ending.model_copy(update={"playbook_flags": flags})


def conflict_trouble(batch: BatchState, item: MergeItem, symptom: Symptom, details: str = "") -> e.Trouble:
    files = listed(item.merge.conflicts or item.merge.resolved_files, most=30)
    evidence = f"conflicts with {batch.names.orch_branch} in {files}\n{details}".strip()
    return e.Trouble(task_id=item.id, place="merge", symptom=symptom, evidence=evidence)


def recover(batch: BatchState, trouble: e.Trouble) -> Iterator[e.Event]:
    """Follow the playbook for the trouble's symptom."""
    recommendation = recommend(_incident(batch, trouble))
    if trouble.task_id not in batch.operator_merges:
        yield from act_or_ask(batch, trouble, recommendation, e.PLAYBOOK)
    elif recommendation.remedy in _MERGE_REMEDIES and recommendation.tier != "operator":
        # At any autonomy, as the operator has asked for this merge.
        yield from _act(batch, trouble, recommendation.remedy, e.PLAYBOOK, recommendation.why)
    else:  # A sync or a rejection has no worker to go back to.
        cause: e.HoldCause = PLAYBOOKS[trouble.symptom].hold or "error"
        yield e.TaskHeld(task_id=trouble.task_id, cause=cause, reason=trouble.evidence)


def recover_action(batch: BatchState, failure: e.ActionFailed) -> Iterator[e.Event]:
    is_dealt_with = batch.recovery.repairing or batch.recovery.question_about(None)
    if failure.symptom and not is_dealt_with:
        yield from recover(batch, e.Trouble(symptom=failure.symptom, evidence=failure.reason))


def follow_answer(batch: BatchState, answer: e.QuestionAnswered) -> Iterator[e.Event]:
    question = batch.recovery.questions[answer.id]
    if answer.text and question.task_id:
        yield e.WorkersSteered(task_ids=(question.task_id,), text=answer.text, by=answer.by)
    yield from _act(batch, question, answer.choice, answer.by, answer.why or f"answers {answer.id}")


def answer_allowed_questions(batch: BatchState) -> Iterator[e.Event]:
    """Take the recommended action for each open question that the autonomy now allows."""
    recovery = batch.recovery
    allowed = [asked for asked in recovery.questions.values() if allows(recovery.autonomy, asked.tier)]
    for question in allowed:
        yield from _act(batch, question, question.recommended, question.by, question.why)


def act_or_ask(
    batch: BatchState, trouble: e.Trouble, recommendation: Recommendation, by: str
) -> Iterator[e.Event]:
    if allows(batch.recovery.autonomy, recommendation.tier):
        yield from _act(batch, trouble, recommendation.remedy, by, recommendation.why)
        return
    if trouble.task_id and batch.crossrepo.is_unattended:
        yield from _act(batch, trouble, "fail", by, f"{recommendation.why}; nobody is asked")
        return
    cause: e.HoldCause = PLAYBOOKS[trouble.symptom].hold or "approval"
    if trouble.task_id:
        yield e.TaskHeld(task_id=trouble.task_id, cause=cause, reason=trouble.evidence)
    yield e.QuestionAsked(
        **trouble.facts(),
        id=f"Q{batch.recovery.asked + 1}",
        recommended=recommendation.remedy,
        tier=recommendation.tier,
        options=operator_choices(trouble.place, recommendation.remedy),
        by=by,
        why=recommendation.why,
    )
    ends_batch = batch.config.orchestrator.failure.on_merge_failure == "abort" and not batch.abort
    if ends_batch and cause == "conflict" and recommendation.tier != "safe":
        reason = f"the conflict of {trouble.task_id} is unresolved (onMergeFailure)"
        yield e.BatchAborted(reason=reason, by=e.PLAYBOOK)


def _incident(batch: BatchState, trouble: e.Trouble) -> Incident:
    if trouble.task_id is None:
        return Incident(trouble.symptom, trouble.place, past_recoveries=Counter(batch.recovery.repairs))
    item, max_retries = batch.merge_item(trouble.task_id), batch.config.orchestrator.failure.max_retries
    return Incident(
        trouble.symptom,
        trouble.place,
        has_retries=item.retries < max_retries,
        may_guide=max_retries > 0 and all(earlier.remedy != "guide" for earlier in item.remedies),
        past_recoveries=Counter(earlier.symptom for earlier in item.remedies),
        has_coordinator=batch.crossrepo.is_unattended,
    )


def _act(batch: BatchState, trouble: e.Trouble, remedy: Remedy, by: str, why: str) -> Iterator[e.Event]:
    """Take a recovery action. The reducer does the part of it that needs no further event."""
    chosen = e.RemedyChosen(**trouble.facts(), remedy=remedy, by=by, why=why)
    yield chosen
    if trouble.task_id:
        yield from _move_item(batch, batch.merge_item(trouble.task_id), chosen)
    elif remedy == "reload":
        yield e.SettingsChanged(config=batch.recovery.edited_config, by=by)


def _move_item(batch: BatchState, item: MergeItem, chosen: e.RemedyChosen) -> Iterator[e.Event]:
    id, reason = item.id, chosen.evidence
    match chosen.remedy:
        case "guide" | "consult":
            yield e.TaskRequeued(task_id=id, reason=f"goes to the supervisor: {reason}", cost="nothing")
        case "refer":
            yield e.TaskRequeued(task_id=id, reason=f"waits for the coordinator: {reason}", cost="nothing")
            yield _ask_coordinator(batch, batch.tasks[id], batch.tasks[id].question or reason)
        case "add-segment":
            yield e.TaskRequeued(task_id=id, reason=f"gets another segment: {reason}", cost="nothing")
        case remedy if remedy in _MERGE_REMEDIES and chosen.place == "merge":
            # A rejection may have further conflicts, and keeps what the merger has resolved so far.
            keeps_resolution = isinstance(item, OperatorMergeState) and item.merge.conflicts
            if item.stage != "merging" or (item.merge.resolution and not keeps_resolution):
                yield e.MergeRequeued(task_id=id)
        case "restart" | "start-over" | "wait":
            earlier_uses = sum(earlier.symptom == chosen.symptom for earlier in item.remedies[:-1])
            is_free = restart_is_free(chosen.symptom, earlier_uses)
            yield e.TaskRequeued(task_id=id, reason=reason, cost="loss" if is_free else "retry")
        case "skip":
            yield e.TaskSkipped(task_id=id, by=chosen.by, why=chosen.why)
        case "fail":
            yield _failure(batch, batch.tasks[id], reason)


def _failure(batch: BatchState, state: TaskState, reason: str) -> e.TaskFailed:
    if advice := state.handoff.advice:
        reason += f"\nThe supervisor's diagnosis: {advice.cause}"
    last_wave = None
    if batch.crossrepo.failure_stops_others and not state.open_revision:
        last_wave = _LAST_WAVES.get(batch.config.orchestrator.failure.on_task_failure, state.wave)
    return e.TaskFailed(task_id=state.id, reason=reason, last_wave=last_wave)


def _ask_coordinator(batch: BatchState, state: TaskState, question: str) -> e.ConsultationsOpened:
    assert batch.project
    task, id = state.task, batch.new_consultation_id(e.COORDINATOR)
    child = state.child_link.child if state.child_link else ""
    asked = Consultation(
        id=id,
        key=id,
        role=e.COORDINATOR,
        goal="settle",
        title=f"Answer a question of {task.id}",
        matter={
            "The spec": batch.project.spec,
            f"What the worker of {task.id} ({task.title}) asks": question,
        },
        language=batch.project.request.language,
        child=child,
        inquiry=CoordinatorQuestion(question=question, child=child, task_id=task.id),
    )
    return e.ConsultationsOpened(key=id, consultations=(asked,), commits=batch.commits)
